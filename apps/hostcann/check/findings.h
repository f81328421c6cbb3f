/* The findings of one run: read from its log, folded, suppressed and printed. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/alloc.h"

typedef struct suppression {
    const char *kind, *pattern;
} suppression;

typedef HC_VECTOR(suppression) suppression_list;

/* False, having said why, if the file cannot be used. */
bool read_suppressions(const char *path, suppression_list *list);
bool is_suppressed(const suppression_list *list, const json_t *finding);

typedef struct findings {
    suppression_list suppressions;
    FILE *output; /* where each is printed as it comes, or NULL */
    json_t *list, *by_place, *by_origin;
    size_t suppressed, checked, unchecked, faults;
} findings;

/* Something that was not checked. */
typedef struct gap {
    const char *advice;
    bool is_warning;
    int pid;             /* 0 if it is about the whole run */
    const char *program; /* of that process: a suppression can name it */
} gap;

void findings_begin(findings *all);
/* Takes a line of the log, which is NULL if it was damaged. */
void findings_take_line(findings *all, json_t *line);
/* Adds a finding of the kind "incomplete". */
void findings_add_gap(findings *all, gap about, const char *message, ...) HC_PRINTF(3, 4);
/* How many have that value for that key. With `repeats`, each counts as often as it happened. */
size_t findings_count(const findings *all, const char *key, const char *value, bool repeats);
void findings_end(findings *all);

static inline const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline long long number_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}
