#include "runtime/copy.h"

#include "api/call.h"
#include "base/alloc.h"
#include "base/rules.h"

/* A NULL stream is now, on the calling thread. Takes over the task. */
static hc_status start(const hc_call *call, hc_stream *stream, hc_task *task) {
    return hc_transfer_start(task, call->thread, call->thread->context->device, stream);
}

/* For a call that has no stream, and still needs a context. */
static hc_stream *arg_no_stream(hc_call *call) {
    hc_arg_context(call);
    return NULL;
}

/* ---- One row ---- */

static hc_status prepare_1d(void *dst, size_t capacity, const void *src, size_t count,
                            aclrtMemcpyKind kind, bool is_lenient, hc_task **task) {
    HC_REQUIRE(count <= capacity, HC_INVALID, "%zu bytes do not fit a destination of %zu", count,
               capacity);

    hc_copy copy = {.destination = dst,
                    .source = src,
                    .width = count,
                    .height = 1,
                    .destination_pitch = count,
                    .source_pitch = count,
                    .kind = kind,
                    .host_may_be_device = is_lenient};
    return hc_copy_prepare(&copy, task);
}

/* ACLLite and the vendor's samples give it device memory where the kind says host. */
aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = arg_no_stream(&call);
    hc_task *task = NULL;
    HC_STEP(&call, prepare_1d(dst, destMax, src, count, kind, true, &task));
    return HC_FINISH(&call, start(&call, s, task));
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    hc_task *task = NULL;
    HC_STEP(&call, prepare_1d(dst, destMax, src, count, kind, false, &task));
    return HC_FINISH(&call, start(&call, s, task));
}

static bool uses_pageable(const hc_task *task) {
    for (size_t i = 0; task && i < task->access_count; i++)
        if (!task->accesses[i].place.allocation) return true;
    return false;
}

aclError aclrtMemcpyAsyncWithCondition(void *dst, size_t destMax, const void *src, size_t count,
                                       aclrtMemcpyKind kind, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    hc_task *task = NULL;
    HC_STEP(&call, prepare_1d(dst, destMax, src, count, kind, false, &task));

    bool waits = uses_pageable(task) && !s->diverted;
    HC_STEP(&call, start(&call, s, task));
    return HC_FINISH(&call, waits ? hc_stream_finish(s, HC_NEVER) : HC_OK);
}

/* ---- Rows ---- */

static aclError copy_2d(hc_call *call, hc_stream *stream, void *dst, size_t dpitch, const void *src,
                        size_t spitch, size_t width, size_t height, aclrtMemcpyKind kind) {
    hc_copy copy = {.destination = dst,
                    .source = src,
                    .width = width,
                    .height = height,
                    .destination_pitch = dpitch,
                    .source_pitch = spitch,
                    .kind = kind};
    hc_task *task = NULL;
    HC_STEP(call, hc_copy_prepare(&copy, &task));
    return HC_FINISH(call, start(call, stream, task));
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = arg_no_stream(&call);
    return copy_2d(&call, s, dst, dpitch, src, spitch, width, height, kind);
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    return copy_2d(&call, s, dst, dpitch, src, spitch, width, height, kind);
}

/* ---- Fills ---- */

static hc_status fill(const hc_call *call, hc_stream *stream, void *destination, size_t capacity,
                      int32_t value, size_t count) {
    HC_REQUIRE(count <= capacity, HC_INVALID, "%zu bytes do not fit a destination of %zu", count,
               capacity);
    hc_task *task;
    HC_TRY(hc_fill_prepare(destination, value, count, &task));
    return start(call, stream, task);
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = arg_no_stream(&call);
    return HC_FINISH(&call, fill(&call, s, devPtr, maxCount, value, count));
}

aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, fill(&call, s, devPtr, maxCount, value, count));
}

/* ---- Batches ---- */

typedef struct batch {
    void **dsts, **srcs;
    size_t *capacities, *sizes, count;
    aclrtMemcpyBatchAttr *attrs;
    size_t *attr_starts, attr_count; /* attribute i applies from copy attr_starts[i] on */
} batch;

static hc_status check_batch(const batch *b) {
    HC_REQUIRE(b->dsts && b->srcs && b->capacities && b->sizes && b->attrs && b->attr_starts,
               HC_INVALID, "an array is NULL");
    HC_REQUIRE(b->count > 0 && b->attr_count > 0, HC_INVALID,
               "there are %zu copies and %zu attributes", b->count, b->attr_count);

    for (size_t i = 0; i < b->attr_count; i++) {
        size_t first = b->attr_starts[i];
        bool is_in_order = i == 0 ? first == 0 : first > b->attr_starts[i - 1];
        HC_REQUIRE(is_in_order && first < b->count, HC_INVALID,
                   "attrsIndexes must rise from 0 and stay below %zu, and entry %zu is %zu",
                   b->count, i, first);
    }
    return HC_OK;
}

static aclrtMemcpyKind kind_of(const aclrtMemcpyBatchAttr *attr) {
    bool to_device = attr->dstLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE;
    if (attr->srcLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE)
        return to_device ? ACL_MEMCPY_DEVICE_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
    return to_device ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_HOST_TO_HOST;
}

static hc_status prepare_batch(const batch *b, hc_task **tasks, size_t *failed) {
    size_t attr = 0;
    for (size_t i = 0; i < b->count; i++) {
        bool begins_next_attr = attr + 1 < b->attr_count && b->attr_starts[attr + 1] == i;
        if (begins_next_attr) attr++;

        hc_status status = prepare_1d(b->dsts[i], b->capacities[i], b->srcs[i], b->sizes[i],
                                      kind_of(&b->attrs[attr]), false, &tasks[i]);
        if (status == HC_OK) continue;
        *failed = i;
        return hc_fail_within(status, "copy %zu", i);
    }
    return HC_OK;
}

/* Every copy is checked before any starts. */
static hc_status run_batch(const hc_call *call, hc_stream *stream, const batch *b, size_t *failed) {
    HC_TRY(check_batch(b));
    hc_task **tasks = hc_alloc_array(b->count, sizeof(hc_task *));
    if (!tasks) return HC_NO_MEMORY;

    hc_status status = prepare_batch(b, tasks, failed);
    for (size_t i = 0; i < b->count; i++) {
        if (status == HC_OK)
            status = start(call, stream, tasks[i]);
        else if (tasks[i])
            hc_task_destroy(tasks[i]);
    }
    hc_free(tasks);
    return status;
}

static aclError copy_batch(hc_call *call, hc_stream *stream, const batch *b, size_t *failIndex) {
    HC_NOT_NULL(call, failIndex);
    if (failIndex) *failIndex = SIZE_MAX;
    return HC_FINISH(call, run_batch(call, stream, b, failIndex));
}

aclError aclrtMemcpyBatch(void **dsts, size_t *destMax, void **srcs, size_t *sizes,
                          size_t numBatches, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
                          size_t numAttrs, size_t *failIndex) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = arg_no_stream(&call);
    HC_STEP(&call, hc_rule_at_most(&hc_rule_copy_batch, "numBatches", (int64_t)numBatches));
    batch b = {.dsts = dsts,
               .srcs = srcs,
               .capacities = destMax,
               .sizes = sizes,
               .count = numBatches,
               .attrs = attrs,
               .attr_starts = attrsIndexes,
               .attr_count = numAttrs};
    return copy_batch(&call, s, &b, failIndex);
}

aclError aclrtMemcpyBatchAsync(void **dsts, size_t *destMax, void **srcs, size_t *sizes,
                               size_t numBatches, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
                               size_t numAttrs, size_t *failIndex, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    batch b = {.dsts = dsts,
               .srcs = srcs,
               .capacities = destMax,
               .sizes = sizes,
               .count = numBatches,
               .attrs = attrs,
               .attr_starts = attrsIndexes,
               .attr_count = numAttrs};
    return copy_batch(&call, s, &b, failIndex);
}
