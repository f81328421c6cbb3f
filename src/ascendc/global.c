#include "ascendc/global.h"

#include <stdio.h>
#include <string.h>

#include "ascendc/map.h"
#include "ascendc/order.h"

enum { CACHE_LINE = 64, IDLE_READS_PER_TURN = 1024, LONGEST_CYCLE = 255 };

/* ---- Windows ---- */

void hc_window_set(hc_window *window, hc_place place) {
    window->place = place;
    window->start = (uintptr_t)place.allocation->data;
    window->address = (uintptr_t)place.allocation->address;
    window->size = place.allocation->size;
}

static const hc_window *window_at(const hc_grid *grid, uintptr_t start) {
    const hc_window *window = grid->windows;
    while (window && start - window->start >= window->size) window = window->next;
    return window;
}

/* For an address that was kept in memory, or passed as a number. */
static const hc_window *open_window(hc_core *core, uintptr_t address) {
    hc_grid *grid = core->grid;
    for (const hc_window *known = grid->windows; known; known = known->next)
        if (address - known->address < known->size) return known;

    hc_window *window = hc_core_alloc(core, sizeof *window);
    hc_place place;
    if (hc_place_open_device((const void *)address, 0, &place) != HC_OK) {
        hc_free(window);
        return NULL;
    }

    hc_window_set(window, place);
    window->was_found_late = true;
    pthread_mutex_lock(&grid->lock);
    window->next = grid->windows;
    grid->windows = window;
    pthread_mutex_unlock(&grid->lock);
    return window;
}

uint64_t hc_asc_translate(uint64_t address) {
    hc_core *core = hc_core_get("SetGlobalBuffer");
    if (!address || window_at(core->grid, address)) return address;
    const hc_window *window = open_window(core, address);
    return window ? window->start + (address - window->address) : address;
}

size_t hc_global_extent(hc_core *core, uintptr_t address) {
    const hc_window *window = window_at(core->grid, address);
    return window ? window->start + window->size - address : 0;
}

static const hc_window *window_of(hc_core *core, const hc_asc_tensor *tensor, uintptr_t low) {
    const hc_window *window = core->last_window;
    if (window && tensor->origin - window->start < window->size) return window;

    window = window_at(core->grid, tensor->origin);
    if (!window) window = window_at(core->grid, low);
    if (!window)
        hc_core_stop(core, HC_OUT_OF_BOUNDS,
                     "reaches %p on pipe %s, which is not device memory: it is on the host, has "
                     "been freed, or is past the end of an allocation",
                     (void *)low, hc_pipe_name(core->pipe));
    return core->last_window = window;
}

#define OVERRUN "%s %zu bytes at offset %td of an allocation of %zu bytes, on pipe %s"

static void check_bounds(hc_core *core, const hc_window *window, uintptr_t origin, uintptr_t low,
                         size_t size, const char *verb) {
    hc_allocation *allocation = window->place.allocation;
    size_t offset = low - window->start, first = 0, end = window->size;
    if (core->grid->is_checked && allocation)
        hc_kernels_checked_by->narrow_extent((hc_place){allocation, origin - window->start}, &first,
                                             &end, core->grid->run);

    bool is_mapped = offset <= window->size && size <= window->size - offset;
    if (is_mapped && allocation && allocation->hooks)
        is_mapped = allocation->hooks->check(allocation, offset, size) == HC_OK;
    if (!is_mapped)
        hc_core_stop(core, HC_OUT_OF_BOUNDS, OVERRUN, verb, size, (ptrdiff_t)(offset - first),
                     end - first, hc_pipe_name(core->pipe));
    if (offset >= first && offset + size <= end) return;

    bool is_near = offset >= first && offset < end && offset + size < end + HC_ASC_BLOCK_BYTES;
    hc_core_raise(core, is_near ? HC_PAST_END_IN_BLOCK : HC_OUT_OF_BOUNDS, HC_NO_EARLIER, OVERRUN,
                  verb, size, (ptrdiff_t)(offset - first), end - first, hc_pipe_name(core->pipe));
}

/* ---- Races ---- */

static bool comes_after(const hc_core *core, hc_call_use other) {
    if (!core->peer_clocks) return false;
    return other.core >= HC_CLOCKED_CORES ||
           other.epoch <= core->peer_clocks[other.core].of[other.pipe];
}

static void raise_between_cores(hc_core *core, hc_hazard_kind kind, hc_call_use now,
                                hc_call_use earlier, size_t byte) {
    if (core->raised & 1U << kind) return;
    hc_core_name other = hc_core_name_of(core->grid, earlier.core);
    char role[96];
    snprintf(role, sizeof role, "in %s, on pipe %s", other.text, hc_pipe_name(earlier.pipe));
    hc_earlier call = {earlier.site, role};

    if (kind == HC_SHARED_LINE)
        hc_core_raise(core, kind, call,
                      "stores to byte %zu of an allocation on pipe S, and %s stores a scalar in "
                      "the same cache line",
                      byte, other.text);
    else
        hc_core_raise(core, kind, call,
                      "%s byte %zu of an allocation on pipe %s, and %s %s it on pipe %s, with no "
                      "order between them",
                      now.writes ? "writes" : "reads", byte, hc_pipe_name(core->pipe), other.text,
                      earlier.writes ? "writes" : "reads", hc_pipe_name(earlier.pipe));
}

/* Gives how many of the bytes had an earlier use. */
static size_t check_against(hc_core *core, hc_spans *spans, const hc_window *window, uintptr_t low,
                            uintptr_t high, hc_call_use now) {
    size_t covered = 0;
    for (const hc_used_span *span; (span = hc_spans_find(spans, low, high)); low = span->high) {
        hc_call_use earlier = span->use;
        low = HC_MAX(low, span->low);
        covered += HC_MIN(high, span->high) - low;
        if (now.is_atomic && earlier.is_atomic) continue;

        size_t byte = low - window->start;
        hc_hazard_kind kind = now.writes && earlier.writes ? HC_CORE_RACE : HC_CORE_READ_RACE;
        if (earlier.core != core->number) {
            if (!comes_after(core, earlier)) raise_between_cores(core, kind, now, earlier, byte);
        } else if (hc_order_may_overlap(core, earlier.pipe, earlier.epoch)) {
            hc_order_judge(core, now.writes, earlier, "an allocation", byte);
        }
    }
    return covered;
}

static void remember(hc_core *core, hc_spans *spans, uintptr_t low, uintptr_t high,
                     hc_call_use use) {
    if (hc_spans_put(spans, low, high, use) != HC_OK) hc_core_abandon(core, HC_NO_MEMORY);
}

static void check_line(hc_core *core, const hc_window *window, uintptr_t low, hc_call_use now) {
    uintptr_t line = low - low % CACHE_LINE;
    const hc_used_span *span = hc_spans_find(&core->grid->stored_lines, line, line + CACHE_LINE);
    bool is_shared = span && span->use.core != core->number && !comes_after(core, span->use);
    if (is_shared && !(core->raised & 1U << HC_CORE_RACE))
        raise_between_cores(core, HC_SHARED_LINE, now, span->use, low - window->start);
    remember(core, &core->grid->stored_lines, line, line + CACHE_LINE, now);
}

static void check_races(hc_core *core, const hc_window *window, uintptr_t low, size_t size,
                        hc_global_mode mode) {
    hc_grid *grid = core->grid;
    hc_call_use now = hc_call_use_now(core, mode >= HC_GLOBAL_WRITE);
    now.is_atomic = mode == HC_GLOBAL_ATOMIC;

    size_t written = check_against(core, &grid->writes, window, low, low + size, now);
    if (now.writes) check_against(core, &grid->reads, window, low, low + size, now);
    if (now.writes && core->pipe == HC_PIPE_S) check_line(core, window, low, now);

    now.is_input = mode == HC_GLOBAL_READ && written == 0;
    remember(core, now.writes ? &grid->writes : &grid->reads, low, low + size, now);
    if (mode == HC_GLOBAL_EITHER) remember(core, &grid->references, low, low + size, now);
}

/* ---- Uses ---- */

static void count_idle_read(hc_core *core) {
    if (++core->idle_reads % IDLE_READS_PER_TURN == 0) hc_core_yield(core, HC_CORE_POLLING);
}

void hc_asc_poll(void) {
    count_idle_read(HC_CORE_BEGIN("DataCacheCleanAndInvalid", HC_PIPE_S));
}

/* A core that only reads the same addresses over and over may be waiting for another to write one.
 * As in Brent's search for a cycle, it marks one address, and marks another ever less often. */
static void watch_for_polling(hc_core *core, uintptr_t low, bool writes) {
    hc_read_cycle *cycle = &core->read_cycle;
    cycle->sum += low;
    if (writes) {
        *cycle = (hc_read_cycle){0};
        core->has_worked = true;
    } else if (low == cycle->marked) {
        if (cycle->sum != cycle->previous_sum) core->has_worked = true;
        *cycle =
            (hc_read_cycle){.marked = low, .previous_sum = cycle->sum, .patience = LONGEST_CYCLE};
        count_idle_read(core);
    } else if (++cycle->length > cycle->patience) {
        unsigned patience = HC_MIN(2 * cycle->patience + 1, LONGEST_CYCLE);
        *cycle = (hc_read_cycle){.marked = low, .patience = patience};
        core->has_worked = true;
    }
}

char *hc_global_use(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size,
                    hc_global_mode mode) {
    if (size == 0) return core->memory;
    uintptr_t low = tensor->bufferAddr + (uint64_t)offset;
    bool writes = mode >= HC_GLOBAL_WRITE;
    const hc_window *window = window_of(core, tensor, low);
    check_bounds(core, window, tensor->origin, low, size, writes ? "writes" : "reads");

    core->usage.bytes[core->pipe] += size;
    if (writes && window->was_found_late) core->usage.wrote_elsewhere = true;
    watch_for_polling(core, low, writes);
    if (core->grid->is_checked) check_races(core, window, low, size, mode);
    return (char *)low;
}

void hc_global_write(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, const void *from,
                     size_t size, int32_t function, hc_dtype dtype) {
    if (function == HC_ASC_Move) {
        memcpy(hc_global_use(core, tensor, offset, size, HC_GLOBAL_WRITE), from, size);
        return;
    }

    char *target = hc_global_use(core, tensor, offset, size, HC_GLOBAL_ATOMIC);
    size_t element_size = hc_dtype_size(dtype);
    if ((uintptr_t)target % element_size)
        hc_core_stop(core, HC_MISALIGNED, "makes an atomic write that is not aligned for %s",
                     hc_dtype_name(dtype));

    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all launches */
    const hc_elements inputs[] = {{target, dtype, 1}, {from, dtype, 1}};
    pthread_mutex_lock(&lock);
    bool is_done =
        hc_elements_map(function, target, dtype, inputs, 2, (int64_t)(size / element_size));
    pthread_mutex_unlock(&lock);
    HC_CORE_REQUIRE(core, is_done, "cannot write %s atomically", hc_dtype_name(dtype));
}

static void tell_checker(const hc_grid *grid, hc_spans *spans, hc_touch how) {
    const hc_used_span *span = hc_spans_find(spans, 0, UINTPTR_MAX);
    while (span) {
        const hc_window *window = window_at(grid, span->low);
        uintptr_t low = span->low, high = span->high;
        bool is_input = span->use.is_input;
        while ((span = hc_spans_find(spans, high, UINTPTR_MAX)) && span->low == high &&
               span->use.is_input == is_input && high < window->start + window->size)
            high = span->high;

        hc_place place = {window->place.allocation, low - window->start};
        if (place.allocation)
            hc_kernels_checked_by->touched(place, high - low, is_input ? HC_TOUCH_INPUT : how,
                                           grid->run);
    }
}

/* An argument that no tensor has reached is probably used as a raw pointer. */
static void tell_of_raw_pointers(hc_grid *grid) {
    for (const hc_window *window = grid->windows; window; window = window->next) {
        if (!window->place.allocation) continue;
        size_t first = 0, end = window->size;
        hc_kernels_checked_by->narrow_extent(window->place, &first, &end, grid->run);
        uintptr_t low = window->start + window->place.offset, high = window->start + end;
        if (low < high && !hc_spans_find(&grid->reads, low, high) &&
            !hc_spans_find(&grid->writes, low, high))
            hc_kernels_checked_by->touched(window->place, high - low, HC_TOUCH_UNSEEN, grid->run);
    }
}

void hc_global_conclude(hc_grid *grid) {
    if (grid->is_checked) {
        tell_checker(grid, &grid->reads, HC_TOUCH_READ);
        tell_checker(grid, &grid->writes, HC_TOUCH_WRITE);
        tell_checker(grid, &grid->references, HC_TOUCH_UNSEEN);
        tell_of_raw_pointers(grid);
    }
    hc_spans_clear(&grid->references);
    hc_spans_clear(&grid->reads);
    hc_spans_clear(&grid->writes);
    hc_spans_clear(&grid->stored_lines);

    while (grid->windows != grid->plan->windows) {
        hc_window *window = grid->windows;
        grid->windows = window->next;
        hc_place_close(&window->place);
        hc_free(window);
    }
}
