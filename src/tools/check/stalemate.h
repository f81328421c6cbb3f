/* Stuck processes, as the JSON that they exchange, and which of them can never move again. */
#pragma once

#include "base/wait.h"
#include "tools/check/finding.h"
#include "tools/check/waits.h"

typedef struct hc_stuck_stream {
    uint32_t id;
    hc_actor actor;
    hc_wait_kind kind;

    uint32_t other_stream; /* that has the mark, or with `has_writer`, the store */
    bool has_writer;

    hc_meeting meeting; /* whose name may have gone, so here is a copy */
    char group_name[65], call[32];
    uint64_t entered;
} hc_stuck_stream;

/* This process, for the next three to fill. NULL if memory has run out. */
json_t *hc_stalemate_process(void);
void hc_stalemate_add_stream(json_t *process, const hc_stuck_stream *stream);
void hc_stalemate_add_host(json_t *process, hc_actor waiter, const hc_host_wait *wait);
void hc_stalemate_add_rank(json_t *process, const hc_membership *membership);

/* Removes each process that one outside the array might yet set going. */
void hc_stalemate_narrow(json_t *processes);
/* Only the first of them reports. */
bool hc_stalemate_is_ours_to_report(const json_t *processes);
void hc_stalemate_report(const json_t *processes);
