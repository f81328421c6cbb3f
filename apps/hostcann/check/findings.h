/* The findings of one run: read from its log, folded, suppressed and printed. A finding is a JSON
 * object, as docs/checking.md describes it. All this is for one thread. */
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "check/issue_order.h"
#include "check/suppressions.h"

typedef struct findings {
    suppression_list suppressions;
    FILE *output; /* where each is printed as it comes, or NULL */
    bool fails_on_warnings;
    json_t *list;      /* each once, without those that are suppressed */
    json_t *by_place;  /* all of them, by what a repeat would share */
    json_t *by_origin; /* by pid and id, which is how a process counts its own repeats */
    json_t *by_runner; /* those that fail a test, until its runner has asked */
    issue_order issue_order;
    size_t suppressed;
    size_t checked, unchecked; /* processes */
    size_t faults;             /* that were injected */
} findings;

/* Something that was not checked. */
typedef struct gap {
    const char *advice;
    bool is_warning;
    int pid;             /* 0 if it is about the whole run */
    const char *program; /* of that process: a suppression can name it */
} gap;

/* Keeps the first three members. findings_end frees the rest. */
void findings_begin(findings *all);
/* Takes over a line of the log, which is NULL if it was damaged. */
void findings_take_line(findings *all, json_t *line);
/* Adds a finding of the kind "incomplete". */
void findings_add_gap(findings *all, gap about, const char *message, ...) HC_PRINTF(3, 4);
/* Adds what only the log as a whole shows: ranks whose orders of collectives disagree. */
void findings_compare_ranks(findings *all);
/* Prints those that should fail the runner's current test. */
void findings_answer(findings *all, long long runner, FILE *answer);
/* How many have that value for that key. */
size_t findings_count(const findings *all, const char *key, const char *value);
void findings_end(findings *all);

static inline const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline long long number_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline bool is_of_kind(const json_t *finding, const char *kind) {
    return strcmp(text_of(finding, "kind"), kind) == 0;
}

static inline bool is_gap(const json_t *finding) {
    return is_of_kind(finding, "incomplete");
}

static inline bool is_error(const json_t *finding) {
    return strcmp(text_of(finding, "severity"), "error") == 0;
}
