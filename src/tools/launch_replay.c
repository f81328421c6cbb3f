#include "tools/launch_replay.h"

#include "base/json.h"
#include "tools/trace.h"

/* The allocation, or the part of it that is in use there. */
static hc_status find_extent(hc_place place, hc_access *access) {
    hc_allocation *allocation = place.allocation;
    *access = (hc_access){.place = {.allocation = allocation}, .mode = HC_READ};
    if (!allocation->hooks) {
        access->element_size = allocation->size;
        return HC_OK;
    }

    hc_regions regions = {0};
    hc_status status = allocation->hooks->list(allocation, &regions);
    for (const hc_region *r = regions.items; r && r < regions.items + regions.count; r++) {
        if (place.offset - r->place.offset >= r->size) continue;
        access->place.offset = r->place.offset;
        access->element_size = r->size;
    }
    hc_regions_close(&regions);
    return status;
}

hc_status hc_launch_accesses(const hc_task *task, hc_access *accesses, size_t *count) {
    *count = 0;
    for (size_t i = 0; i < task->access_count; i++) {
        hc_access whole;
        HC_TRY(find_extent(task->accesses[i].place, &whole));
        bool is_listed = false;
        for (size_t j = 0; j < *count; j++)
            is_listed |= accesses[j].place.allocation == whole.place.allocation &&
                         accesses[j].place.offset == whole.place.offset;
        if (is_listed) continue;

        accesses[(*count)++] = whole;
        whole.mode = HC_WRITE;
        accesses[(*count)++] = whole;
    }
    return HC_OK;
}

size_t hc_access_narrow(hc_access *write, const char *before, const char *after) {
    assert(write->rank == 0);
    size_t low = 0, high = write->element_size;
    while (low < high && before[low] == after[low]) low++;
    while (low < high && before[high - 1] == after[high - 1]) high--;
    write->place.offset += low;
    write->element_size = high - low;
    return low;
}

uint64_t hc_usage_text(const hc_launch_usage *usage) {
    json_t *pipes = json_object();
    for (hc_asc_pipe pipe = 0; pipe < HC_PIPE_ALL; pipe++)
        json_object_set_new(pipes, hc_pipe_name(pipe),
                            json_pack("[III]", (json_int_t)usage->calls[pipe],
                                      (json_int_t)usage->bytes[pipe],
                                      (json_int_t)usage->operations[pipe]));
    json_t *all = json_pack("{sisIsiso}", "blocks", (int)usage->blocks, "ub_bytes",
                            (json_int_t)usage->ub_bytes, "ub_size", (int)hc_asc_memory_size(HC_UB),
                            "pipes", pipes);

    char text[1024];
    size_t length = json_dumpb(all, text, sizeof text, JSON_COMPACT);
    json_decref(all);
    return length && length <= sizeof text ? hc_trace_bytes(text, length, NULL) : 0;
}
