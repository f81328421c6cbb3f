#include "runtime/copy.h"

#include <string.h>

#include "base/alloc.h"
#include "base/settings.h"
#include "runtime/capture.h"
#include "runtime/stream.h"

enum { DESTINATION, SOURCE };
enum { BRIEF_BYTES = 16384 };

typedef struct transfer {
    hc_task task;
    int value;
    void *staging; /* a pageable source, as it was at the call */
} transfer;

/* For middling sizes glibc uses `rep movsb`. On AMD's Zen 3, that is ten times slower if the target
 * is just past the source within a page, as a large block from malloc is past device memory. */
static void move_bytes(char *to, const char *from, size_t size) {
    enum { PAGE = 4096, SLOW_DISTANCE = 32, LARGEST_SLOW = 2 << 20, SHORT_COPY = 2048 };
    uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
    bool would_be_slow = distance % PAGE > 0 && distance % PAGE < SLOW_DISTANCE;
    bool can_go_forwards = distance >= size;

    size_t step = would_be_slow && can_go_forwards && size <= LARGEST_SLOW ? SHORT_COPY : size;
    for (size_t done = 0; done < size; done += step)
        memmove(to + done, from + done, HC_MIN(step, size - done));
}

static hc_status run_copy(hc_task *task, hc_run *run) {
    (void)run;
    const hc_access *to = &task->accesses[DESTINATION], *from = &task->accesses[SOURCE];
    for (int64_t row = 0; row < to->dims[0]; row++)
        move_bytes((char *)hc_place_data(to->place) + row * to->strides[0],
                   (char *)hc_place_data(from->place) + row * from->strides[0],
                   (size_t)to->dims[1]);
    return HC_OK;
}

static hc_status run_fill(hc_task *task, hc_run *run) {
    (void)run;
    const hc_access *to = &task->accesses[DESTINATION];
    memset(hc_place_data(to->place), ((transfer *)task)->value, (size_t)to->dims[1]);
    return HC_OK;
}

static void destroy_transfer(hc_task *task) {
    hc_free(((transfer *)task)->staging);
    hc_task_free(task);
}

static const hc_task_type copy_type = {
    .name = "copy", .run = run_copy, .destroy = destroy_transfer};
static const hc_task_type fill_type = {.name = "fill", .run = run_fill};

bool hc_task_is_transfer(const hc_task *task) {
    return task->type == &copy_type || task->type == &fill_type;
}

static hc_status open_rows(hc_access *access, hc_access_mode mode, const void *address,
                           size_t width, size_t height, size_t pitch) {
    HC_REQUIRE(width <= pitch, HC_BAD_ARGUMENT, "rows of %zu bytes do not fit a pitch of %zu",
               width, pitch);
    size_t span;
    bool overflows = __builtin_mul_overflow(height - 1, pitch, &span) ||
                     __builtin_add_overflow(span, width, &span);
    HC_REQUIRE(!overflows, HC_BAD_ARGUMENT, "%zu rows with a pitch of %zu overflow", height, pitch);

    access->mode = mode;
    access->rank = 2;
    access->element_size = 1;
    access->dims[0] = (int64_t)height;
    access->dims[1] = (int64_t)width;
    access->strides[0] = (int64_t)pitch;
    access->strides[1] = 1;
    return hc_place_open(address, span, &access->place);
}

static hc_status open_side(hc_task *task, int side, const hc_copy *copy) {
    /* For each kind: is the destination on a device, and is the source? */
    static const bool on_device[][2] = {
        [ACL_MEMCPY_HOST_TO_HOST] = {false, false},
        [ACL_MEMCPY_HOST_TO_DEVICE] = {true, false},
        [ACL_MEMCPY_DEVICE_TO_HOST] = {false, true},
        [ACL_MEMCPY_DEVICE_TO_DEVICE] = {true, true},
        [ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE] = {true, false},
        [ACL_MEMCPY_INNER_DEVICE_TO_DEVICE] = {true, true},
        [ACL_MEMCPY_INTER_DEVICE_TO_DEVICE] = {true, true},
    };
    hc_access *access = &task->accesses[side];
    const void *address = side == SOURCE ? copy->source : copy->destination;
    size_t pitch = side == SOURCE ? copy->source_pitch : copy->destination_pitch;
    hc_access_mode mode = side == SOURCE ? HC_READ : HC_WRITE;
    HC_TRY(open_rows(access, mode, address, copy->width, copy->height, pitch));

    const hc_allocation *a = access->place.allocation;
    bool has_one_memory = hc_settings_get()->is_board;
    if (copy->kind == ACL_MEMCPY_DEFAULT || has_one_memory || (a && a->device_mapped)) return HC_OK;
    bool expected = on_device[copy->kind][side];
    if (!expected && copy->host_may_be_device) return HC_OK;
    HC_REQUIRE(hc_place_on_device(access->place) == expected, HC_BAD_ARGUMENT,
               "kind %d needs %s memory, and %p is not", copy->kind,
               expected ? "live device" : "host", address);
    return HC_OK;
}

hc_status hc_copy_prepare(const hc_copy *copy, hc_task **result) {
    *result = NULL;
    HC_REQUIRE((unsigned)copy->kind <= ACL_MEMCPY_INTER_DEVICE_TO_DEVICE, HC_BAD_ARGUMENT,
               "%d is not a kind of copy", copy->kind);
    if (copy->width == 0 || copy->height == 0) return HC_OK;

    hc_task *task = hc_task_create(&copy_type, sizeof(transfer), 2);
    if (!task) return HC_NO_MEMORY;
    for (int side = DESTINATION; side <= SOURCE; side++) {
        hc_status status = open_side(task, side, copy);
        if (status == HC_OK) continue;
        hc_task_destroy(task);
        return hc_fail_within(status, side == SOURCE ? "source" : "destination");
    }

    task->brief = copy->width * copy->height <= BRIEF_BYTES;
    *result = task;
    return HC_OK;
}

hc_status hc_copy_prepare_bytes(void *destination, const void *source, size_t size,
                                aclrtMemcpyKind kind, hc_task **task) {
    hc_copy copy = {.destination = destination,
                    .source = source,
                    .width = size,
                    .height = 1,
                    .destination_pitch = size,
                    .source_pitch = size,
                    .kind = kind};
    return hc_copy_prepare(&copy, task);
}

hc_status hc_fill_prepare(void *destination, int value, size_t size, hc_task **result) {
    *result = NULL;
    if (size == 0) return HC_OK;
    transfer *fill = hc_task_create(&fill_type, sizeof *fill, 1);
    if (!fill) return HC_NO_MEMORY;

    fill->value = value;
    fill->task.brief = size <= BRIEF_BYTES;
    hc_status status = open_rows(fill->task.accesses, HC_WRITE, destination, size, 1, size);
    if (status == HC_OK)
        *result = &fill->task;
    else
        hc_task_destroy(&fill->task);
    return status;
}

static hc_status stage_source(transfer *copy) {
    hc_access *from = &copy->task.accesses[SOURCE];
    size_t height = (size_t)from->dims[0], width = (size_t)from->dims[1];
    char *staging = hc_alloc_uninitialized(height * width);
    if (!staging) return HC_NO_MEMORY;
    copy->staging = staging;

    for (size_t row = 0; row < height; row++)
        memcpy(staging + row * width,
               (char *)hc_place_data(from->place) + row * (size_t)from->strides[0], width);
    from->place.offset = (uintptr_t)staging;
    from->strides[0] = from->dims[1];
    return HC_OK;
}

static bool writes_pageable(const hc_task *task) {
    return !task->accesses[DESTINATION].place.allocation;
}

static hc_status make_queueable(hc_task *task, const hc_thread *thread, hc_stream *stream) {
    if (writes_pageable(task)) {
        HC_REQUIRE(!stream->diverted, HC_STREAM_CAPTURING,
                   "a write to pageable memory cannot be captured; use aclrtMallocHost");
        HC_REQUIRE(thread->serving != stream, HC_BAD_ARGUMENT,
                   "a callback cannot queue a write to pageable memory on its own stream");
        return HC_OK;
    }
    bool pageable_source = task->type == &copy_type && !task->accesses[SOURCE].place.allocation;
    return pageable_source ? stage_source((transfer *)task) : HC_OK;
}

hc_status hc_transfer_start(hc_task *task, hc_thread *thread, int device, hc_stream *stream) {
    if (!task) return HC_OK;
    bool blocks_on_stream = stream && writes_pageable(task);
    hc_status status =
        stream ? make_queueable(task, thread, stream) : hc_capture_refuse_blocking(thread);
    /* Once the write is queued the call cannot be interrupted, so the long wait comes first. */
    if (status == HC_OK && blocks_on_stream) status = hc_stream_finish(stream, HC_NEVER);
    if (status != HC_OK) {
        hc_task_destroy(task);
        return status;
    }

    if (!stream) return hc_task_run_now(task, thread, device);
    HC_TRY(hc_stream_submit(stream, task));
    return blocks_on_stream ? hc_stream_finish_uninterrupted(stream) : HC_OK;
}
