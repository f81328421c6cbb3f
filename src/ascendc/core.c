#include "ascendc/core.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS_BETWEEN_CLOCK_READS = 1024 };

_Thread_local hc_core *hc_current_core;
const hc_kernel_checker *hc_kernels_checked_by;

static const struct {
    const char *name;
    bool is_warning;
    const char *advice;
} hazards[] = {
    [HC_PIPE_RACE] = {"pipe-race", false,
                      "Pass the tensor through a queue, or put SetFlag and WaitFlag between the "
                      "two. On one pipe, use PipeBarrier."},
    [HC_OVERLAPPING_COPIES] = {"pipe-race", true,
                               "Copies on one pipe can overlap in time. Put PipeBarrier between "
                               "them if they write different values."},
    [HC_CORE_RACE] = {"core-race", false,
                      "Give each core its own bytes, use atomic copies, or put SyncAll between "
                      "the two."},
    [HC_CORE_READ_RACE] = {"core-race", true,
                           "Put SyncAll between the two, unless the value is not used or is a "
                           "flag that is polled."},
    [HC_SHARED_LINE] = {"cache-line", false,
                        "Each core caches whole lines, so one store is lost. Keep the cores 64 "
                        "bytes apart, or write with DataCopyPad."},
    [HC_OUT_OF_BOUNDS] = {"out-of-bounds", false, "Check the count, the offset and the strides."},
    [HC_PAST_END_IN_BLOCK] = {"out-of-bounds", true,
                              "Copy the last part with DataCopyPad, or allocate whole blocks."},
    [HC_MISALIGNED] = {"misaligned", false, "Start each operand at a multiple of 32 bytes."},
    [HC_UNWRITTEN] = {"uninitialized", true, "Write it first, unless it is only padding."},
    [HC_FREED_TENSOR] = {"use-after-free", false, "Call FreeTensor once, after the last use."},
    [HC_UNFREED_TENSOR] = {"unfreed-tensor", true, "Call FreeTensor after its last use."},
    [HC_MISUSED_QUEUE] = {"bad-call", false,
                          "Give each tensor to EnQue once, and keep within the queue's depth."},
    [HC_UNPAIRED_FLAG] = {"unpaired-flag", false, "Follow each SetFlag with one WaitFlag."},
    [HC_NEVER_FINISHES] = {"deadlock", false,
                           "See that every path makes the call that this one waits for."},
    [HC_BAD_CALL] = {"bad-call", false, "Check the call's arguments."},
};

const char *hc_pipe_name(hc_asc_pipe pipe) {
    static const char *const names[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"};
    return names[pipe];
}

hc_core_name hc_core_name_of(const hc_grid *grid, uint32_t number) {
    uint32_t per_block = grid->cubes_per_block + grid->vectors_per_block;
    uint32_t block = number / per_block, part = number % per_block;
    hc_core_name name;
    if (per_block == 1)
        snprintf(name.text, sizeof name.text, "block %u", block);
    else if (part == 0)
        snprintf(name.text, sizeof name.text, "the cube core of block %u", block);
    else
        snprintf(name.text, sizeof name.text, "vector core %u of block %u", part - 1, block);
    return name;
}

/* ---- Calls ---- */

bool hc_asc_is_on_core(void) {
    return hc_current_core != NULL;
}

hc_core *hc_core_get(const char *call) {
    if (hc_current_core) return hc_current_core;
    fprintf(stderr, "hostcann: host code calls %s, which only a launched kernel may call\n", call);
    abort();
}

hc_asc_state *hc_asc_state_get(void) {
    return &hc_core_get("a function of Ascend C")->state;
}

int64_t hc_asc_cycles(void) {
    enum { NANOSECONDS_PER_CYCLE = 20 };
    return hc_now() / NANOSECONDS_PER_CYCLE;
}

/* 0 once the table is half full. */
static uint16_t number_site(hc_grid *grid, hc_kernel_site site) {
    size_t slot = (uintptr_t)site.instruction % HC_SITE_LIMIT;
    for (;; slot = (slot + 1) % HC_SITE_LIMIT) {
        if (slot == 0) continue;
        if (grid->sites[slot].instruction == site.instruction) return (uint16_t)slot;
        if (!grid->sites[slot].call) break;
    }

    if (grid->site_count == HC_SITE_LIMIT / 2) return 0;
    grid->site_count++;
    grid->sites[slot] = site;
    return (uint16_t)slot;
}

/* The scalar pipe issues every call, so what it has done or waited for comes first. */
static void issue(hc_core *core, hc_asc_pipe pipe) {
    if (pipe == HC_PIPE_S) return;
    hc_pipe_clock *clock = &core->clocks[pipe];
    for (int other = 0; other < HC_PIPES; other++)
        clock->of[other] = HC_MAX(clock->of[other], core->clocks[HC_PIPE_S].of[other]);
    clock->of[HC_PIPE_S] = core->epochs[HC_PIPE_S]++;
    core->epochs[pipe]++;
}

static void stop_if_too_late(hc_core *core) {
    if (core->grid->status != HC_OK) hc_core_abandon(core, core->grid->status);
    if (hc_now() > core->grid->deadline)
        hc_core_abandon(core, hc_fail(HC_KERNEL_TIMEOUT, "it ran past the operator timeout"));
}

hc_core *hc_core_begin(const char *call, hc_asc_pipe pipe, const void *return_address) {
    hc_core *core = hc_core_get(call);
    core->call = (hc_kernel_site){.call = call, .instruction = (const char *)return_address - 1};
    core->pipe = HC_PIPE_S;
    core->raised = 0;
    HC_CORE_REQUIRE(core, (unsigned)pipe < HC_PIPES, "names a pipe that does not exist");
    core->pipe = pipe;
    core->usage.calls[pipe]++;
    if (++core->call_count % CALLS_BETWEEN_CLOCK_READS == 0) stop_if_too_late(core);

    if (core->grid->is_checked) {
        core->site = number_site(core->grid, core->call);
        issue(core, pipe);
    }
    return core;
}

void hc_core_revisit(hc_core *core, uint16_t site) {
    core->call = core->grid->sites[site];
    core->raised = 0;
}

void hc_core_yield(hc_core *core, hc_core_state why) {
    core->status = why;
    hc_fibre_suspend(&core->fibre);
}

void *hc_core_scratch(hc_core *core, size_t size) {
    if (HC_RESERVE(&core->scratch, size + 1) != HC_OK) hc_core_abandon(core, HC_NO_MEMORY);
    return core->scratch.items;
}

void *hc_core_alloc(hc_core *core, size_t size) {
    void *memory = hc_alloc(size);
    if (!memory) hc_core_abandon(core, HC_NO_MEMORY);
    return memory;
}

/* ---- Faults ---- */

void hc_grid_fail(hc_grid *grid, hc_status status) {
    pthread_mutex_lock(&grid->lock);
    if (grid->status == HC_OK) {
        snprintf(grid->message, sizeof grid->message, "%s", hc_message());
        grid->status = status;
    }
    pthread_mutex_unlock(&grid->lock);
}

void hc_core_abandon(hc_core *core, hc_status status) {
    hc_grid_fail(core->grid, status);
    hc_core_yield(core, HC_CORE_DONE);
    abort(); /* a fibre that is done is restarted, never resumed */
}

/* Leaves the description in this thread's message. */
HC_PRINTF(4, 0)
static void describe_and_raise(hc_core *core, hc_hazard_kind kind, hc_earlier earlier,
                               const char *format, va_list arguments) {
    const hc_grid *grid = core->grid;
    char what[HC_MESSAGE_SIZE / 2], message[HC_MESSAGE_SIZE], role[96];
    hc_core_name name = hc_core_name_of(grid, core->number);
    vsnprintf(what, sizeof what, format, arguments);
    hc_message_set("in %s, %s %s", name.text, core->call.call ? core->call.call : "a call", what);
    if (!grid->is_checked) return;

    snprintf(message, sizeof message, "%s: %.900s", grid->plan->kernel.name, hc_message());
    snprintf(role, sizeof role, "in %s", name.text);
    hc_hazard hazard = {.kind = hazards[kind].name,
                        .message = message,
                        .advice = hazards[kind].advice,
                        .is_warning = hazards[kind].is_warning,
                        .sites = {core->call, grid->sites[earlier.site]},
                        .roles = {role, earlier.role}};
    hc_kernels_checked_by->hazard_found(&hazard, grid->run);
}

void hc_core_raise(hc_core *core, hc_hazard_kind kind, hc_earlier earlier, const char *format,
                   ...) {
    if (!core->grid->is_checked || core->raised & 1U << kind) return;
    core->raised |= 1U << kind;
    va_list arguments;
    va_start(arguments, format);
    describe_and_raise(core, kind, earlier, format, arguments);
    va_end(arguments);
}

static hc_status status_of(const hc_core *core, hc_hazard_kind kind) {
    if (kind == HC_NEVER_FINISHES || kind == HC_UNPAIRED_FLAG) return HC_KERNEL_TIMEOUT;
    return core->state.is_cube ? HC_KERNEL_FAILED : HC_VECTOR_CORE_FAILED;
}

void hc_core_fail(hc_core *core, hc_hazard_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe_and_raise(core, kind, HC_NO_EARLIER, format, arguments);
    va_end(arguments);
    hc_grid_fail(core->grid, status_of(core, kind));
}

void hc_core_stop(hc_core *core, hc_hazard_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe_and_raise(core, kind, HC_NO_EARLIER, format, arguments);
    va_end(arguments);
    hc_core_abandon(core, status_of(core, kind));
}
