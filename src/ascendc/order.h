/* The order between a core's pipes.
 *
 * A pipe's time is counted in epochs: one for each call, except that the scalar pipe's lasts until
 * it issues a call. Each pipe has a clock. A flag or a queue carries one pipe's clock to another.
 */
#pragma once

#include "ascendc/core.h"

/* Cores with higher numbers are taken to be ordered, once they have waited for any other. */
enum { HC_CLOCKED_CORES = 256 };

void hc_clock_merge_pipes(hc_pipe_clock *clock, const hc_pipe_clock *other);
/* What is known to have finished once the pipe's calls so far have. */
hc_pipe_clock hc_order_release(hc_core *core, hc_asc_pipe pipe);
void hc_order_acquire(hc_core *core, hc_asc_pipe pipe, const hc_pipe_clock *clock);
/* All calls so far come before all later ones. */
void hc_order_all(hc_core *core);

static inline hc_call_use hc_call_use_now(const hc_core *core, bool writes) {
    return (hc_call_use){.core = core->number,
                         .epoch = core->epochs[core->pipe],
                         .site = core->site,
                         .pipe = (uint8_t)core->pipe,
                         .writes = writes};
}

/* Whether the current call may overlap one that this core made in that epoch of that pipe. */
static inline bool hc_order_may_overlap(const hc_core *core, hc_asc_pipe pipe, uint32_t epoch) {
    if (pipe == core->pipe && (pipe == HC_PIPE_S || epoch == core->epochs[pipe])) return false;
    return epoch > core->clocks[core->pipe].of[pipe];
}

/* The current call conflicts with an earlier one of this core that it may overlap. This raises the
 * hazard, unless the compiler would have ordered the two. */
void hc_order_judge(hc_core *core, bool writes, hc_call_use earlier, const char *memory,
                    size_t byte);
/* As a block ends. */
void hc_flags_check_paired(hc_core *core);
