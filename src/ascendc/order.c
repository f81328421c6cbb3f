#include "ascendc/order.h"

#include <stdio.h>

void hc_clock_merge_pipes(hc_pipe_clock *clock, const hc_pipe_clock *other) {
    for (int pipe = 0; pipe < HC_PIPES; pipe++)
        clock->of[pipe] = HC_MAX(clock->of[pipe], other->of[pipe]);
}

void hc_order_acquire(hc_core *core, hc_asc_pipe pipe, const hc_pipe_clock *clock) {
    if (core->grid->is_checked) hc_clock_merge_pipes(&core->clocks[pipe], clock);
}

hc_pipe_clock hc_order_release(hc_core *core, hc_asc_pipe pipe) {
    hc_pipe_clock *clock = &core->clocks[pipe];
    if (!core->grid->is_checked) return *clock;

    hc_clock_merge_pipes(clock, &core->clocks[HC_PIPE_S]);
    clock->of[HC_PIPE_S] = core->epochs[HC_PIPE_S]++;
    if (pipe != HC_PIPE_S) clock->of[pipe] = core->epochs[pipe];
    return *clock;
}

void hc_order_all(hc_core *core) {
    for (hc_asc_pipe pipe = 0; pipe < HC_PIPE_ALL; pipe++) {
        hc_pipe_clock clock = hc_order_release(core, pipe);
        hc_order_acquire(core, HC_PIPE_S, &clock);
    }
}

static bool is_synchronised_by_compiler(const hc_core *core, hc_asc_pipe earlier) {
    if (earlier == HC_PIPE_M && core->pipe == HC_PIPE_M) return true;
    bool are_both_vector = earlier == HC_PIPE_V && core->pipe == HC_PIPE_V;
    return core->grid->plan->kernel.auto_sync && (are_both_vector || core->pipe == HC_PIPE_S);
}

void hc_order_judge(hc_core *core, bool writes, hc_call_use earlier, const char *memory,
                    size_t byte) {
    if (is_synchronised_by_compiler(core, earlier.pipe)) {
        /* The current call is not among those that the compiler's flag waits for. */
        hc_pipe_clock clock = core->clocks[earlier.pipe];
        clock.of[earlier.pipe] = core->epochs[earlier.pipe] - (earlier.pipe == core->pipe ? 1 : 0);
        hc_order_acquire(core, core->pipe, &clock);
        return;
    }

    bool are_both_copies = earlier.pipe == core->pipe && core->pipe != HC_PIPE_V;
    hc_hazard_kind kind = are_both_copies ? HC_OVERLAPPING_COPIES : HC_PIPE_RACE;
    if (core->raised & 1U << kind) return;

    char role[32];
    const char *call = core->grid->sites[earlier.site].call;
    snprintf(role, sizeof role, "earlier, on pipe %s", hc_pipe_name(earlier.pipe));
    hc_core_raise(core, kind, (hc_earlier){earlier.site, role},
                  "%s byte %zu of %s on pipe %s, and %s %s it on pipe %s, with no order between "
                  "them",
                  writes ? "writes" : "reads", byte, memory, hc_pipe_name(core->pipe),
                  call ? call : "another call", earlier.writes ? "writes" : "reads",
                  hc_pipe_name(earlier.pipe));
}

/* ---- Flags and barriers ---- */

static hc_flag *find_flag(hc_core *core, hc_asc_pipe from, hc_asc_pipe to, int32_t id) {
    HC_CORE_REQUIRE(core, (unsigned)from < HC_PIPES && (unsigned)to < HC_PIPES,
                    "must name two single pipes");
    HC_CORE_REQUIRE(core, id >= 0 && id < HC_ASC_FLAG_IDS, "names event %d, and the last is %d", id,
                    HC_ASC_FLAG_IDS - 1);
    return &core->flags[from][to][id];
}

void hc_asc_flag_set(hc_asc_pipe from, hc_asc_pipe to, int32_t id) {
    hc_core *core = HC_CORE_BEGIN("SetFlag", HC_PIPE_S);
    hc_flag *flag = find_flag(core, from, to, id);
    if (flag->pending)
        hc_core_raise(core, HC_UNPAIRED_FLAG, (hc_earlier){flag->set_at, "it was set"},
                      "sets event %d of %s_%s again before any WaitFlag", id, hc_pipe_name(from),
                      hc_pipe_name(to));
    flag->pending++;
    flag->set_at = core->site;
    flag->clock = hc_order_release(core, from);
}

void hc_asc_flag_wait(hc_asc_pipe from, hc_asc_pipe to, int32_t id) {
    hc_core *core = HC_CORE_BEGIN("WaitFlag", HC_PIPE_S);
    hc_flag *flag = find_flag(core, from, to, id);
    if (!flag->pending)
        hc_core_stop(core, HC_UNPAIRED_FLAG,
                     "waits for ever for event %d of %s_%s, which no SetFlag has set", id,
                     hc_pipe_name(from), hc_pipe_name(to));
    flag->pending--;
    hc_order_acquire(core, to, &flag->clock);
}

void hc_asc_barrier(hc_asc_pipe pipe) {
    hc_core *core = HC_CORE_BEGIN("PipeBarrier", HC_PIPE_S);
    if ((unsigned)pipe >= HC_PIPES)
        hc_order_all(core);
    else
        hc_order_release(core, pipe);
}

void hc_flags_check_paired(hc_core *core) {
    for (hc_asc_pipe from = 0; from < HC_PIPE_ALL; from++) {
        for (hc_asc_pipe to = 0; to < HC_PIPE_ALL; to++) {
            for (int id = 0; id < HC_ASC_FLAG_IDS; id++) {
                if (!core->flags[from][to][id].pending) continue;
                hc_core_revisit(core, core->flags[from][to][id].set_at);
                hc_core_raise(core, HC_UNPAIRED_FLAG, HC_NO_EARLIER,
                              "sets event %d of %s_%s, and no WaitFlag takes it", id,
                              hc_pipe_name(from), hc_pipe_name(to));
            }
        }
    }
}
