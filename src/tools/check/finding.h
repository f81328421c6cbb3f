/* Findings, written at once to the log in the command's folder so that a crash loses none. */
#pragma once

#include "tools/check/channel.h"
#include "tools/check/site.h"

enum { HC_HOST = UINT32_MAX };

/* Who did something, and where the program asked for it. */
typedef struct hc_actor {
    const hc_site *site;
    const hc_site *captured_at; /* if `site` replays a graph */
    uint32_t stream;            /* or HC_HOST */
    uint32_t thread;
    uint64_t sequence; /* the order of the calls */
} hc_actor;

typedef struct hc_text {
    char text[160];
} hc_text;

/* Such as "aclrtMemcpyAsync on stream 3". */
hc_text hc_actor_name(hc_actor actor);
json_t *hc_actor_json(hc_actor actor, const char *role);

/* The kind is one of kinds.h. NULL for a repeat, which is only counted. The others accept that. */
json_t *hc_finding_begin(const char *kind, hc_actor first, hc_actor second);
/* The same, where findings at one place are repeats only if they have one subject. */
json_t *hc_finding_begin_about(const char *kind, const char *subject, hc_actor first,
                               hc_actor second);
void hc_finding_add(json_t *finding, hc_actor actor, const char *role, ...) HC_PRINTF(3, 4);
/* "error" or "warning", in place of its kind's. */
void hc_finding_set_severity(json_t *finding, const char *severity);
void hc_finding_end(json_t *finding, const char *suggestion, const char *message, ...)
    HC_PRINTF(3, 4);

void hc_findings_flush_counts(void);
/* Ends this process. Unless it is part of a test, the others then end themselves. */
_Noreturn void hc_check_end_program(void);
