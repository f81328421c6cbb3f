/* Stuck processes, as the JSON that they exchange, and which of them can never move again. */
#pragma once

#include "tools/check/tasks.h"

/* This process, with two arrays for the caller to fill. */
json_t *hc_stalemate_process(json_t **sites, json_t **waits);
json_t *hc_stalemate_wait(hc_meeting meeting, uint64_t entered);
void hc_stalemate_add_rank(json_t *process, const hc_membership *membership);

/* Removes each process that one outside the array might yet set going. */
void hc_stalemate_narrow(json_t *processes);
/* Only the first of them reports. */
bool hc_stalemate_is_ours_to_report(const json_t *processes);
void hc_stalemate_report(const json_t *processes);
