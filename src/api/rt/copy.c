#include "runtime/copy.h"

#include "api/call.h"
#include "base/alloc.h"

/* Where a transfer runs: on a stream, or, with none, on the calling thread. */
typedef struct venue {
    hc_call call;
    hc_context *context;
    hc_stream *stream;
} venue;

static venue now(const char *name) {
    venue v = {.call = hc_call_begin(name)};
    v.context = hc_arg_context(&v.call);
    return v;
}

static venue queued(const char *name, aclrtStream stream) {
    venue v = now(name);
    v.stream = hc_arg_stream(&v.call, stream);
    return v;
}

static hc_status start(const venue *v, hc_task *task) {
    return hc_transfer_start(task, v->call.thread, v->context->device, v->stream);
}

static hc_status prepare_1d(void *dst, size_t capacity, const void *src, size_t count,
                            aclrtMemcpyKind kind, hc_task **task) {
    HC_REQUIRE(count <= capacity, HC_INVALID, "%zu bytes do not fit a destination of %zu", count,
               capacity);
    return hc_copy_prepare(&(hc_copy){dst, src, count, 1, count, count, kind}, task);
}

static aclError copy_1d(venue v, void *dst, size_t capacity, const void *src, size_t count,
                        aclrtMemcpyKind kind) {
    hc_task *task = NULL;
    HC_STEP(&v.call, prepare_1d(dst, capacity, src, count, kind, &task));
    return HC_FINISH(&v.call, start(&v, task));
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind) {
    return copy_1d(now(__func__), dst, destMax, src, count, kind);
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
    return copy_1d(queued(__func__, stream), dst, destMax, src, count, kind);
}

aclError aclrtMemcpyAsyncWithCondition(void *dst, size_t destMax, const void *src, size_t count,
                                       aclrtMemcpyKind kind, aclrtStream stream) {
    venue v = queued(__func__, stream);
    hc_task *task = NULL;
    HC_STEP(&v.call, prepare_1d(dst, destMax, src, count, kind, &task));
    bool pageable =
        task && !(task->accesses[0].place.allocation && task->accesses[1].place.allocation);
    HC_STEP(&v.call, start(&v, task));
    return HC_FINISH(&v.call, pageable && !v.stream->diverted ? hc_stream_finish(v.stream, HC_NEVER)
                                                              : HC_OK);
}

static aclError copy_2d(venue v, hc_copy copy) {
    hc_task *task = NULL;
    HC_STEP(&v.call, hc_copy_prepare(&copy, &task));
    return HC_FINISH(&v.call, start(&v, task));
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
    return copy_2d(now(__func__), (hc_copy){dst, src, width, height, dpitch, spitch, kind});
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
    return copy_2d(queued(__func__, stream),
                   (hc_copy){dst, src, width, height, dpitch, spitch, kind});
}

static aclError fill(venue v, void *destination, size_t capacity, int32_t value, size_t count) {
    hc_task *task = NULL;
    HC_EXPECT(&v.call, count <= capacity, "%zu bytes do not fit a destination of %zu", count,
              capacity);
    HC_STEP(&v.call, hc_fill_prepare(destination, value, count, &task));
    return HC_FINISH(&v.call, start(&v, task));
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count) {
    return fill(now(__func__), devPtr, maxCount, value, count);
}

aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
    return fill(queued(__func__, stream), devPtr, maxCount, value, count);
}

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
    for (size_t i = 0; i < b->attr_count; i++)
        HC_REQUIRE(
            i == 0 ? b->attr_starts[0] == 0
                   : b->attr_starts[i] > b->attr_starts[i - 1] && b->attr_starts[i] < b->count,
            HC_INVALID, "attrsIndexes must rise from 0 and stay below %zu, and entry %zu is %zu",
            b->count, i, b->attr_starts[i]);
    return HC_OK;
}

static aclrtMemcpyKind kind_of(const aclrtMemcpyBatchAttr *attr) {
    bool to_device = attr->dstLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE;
    if (attr->srcLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE)
        return to_device ? ACL_MEMCPY_DEVICE_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
    return to_device ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_HOST_TO_HOST;
}

/* Every copy is checked before any starts. */
static hc_status run_batch(const venue *v, const batch *b, size_t *failed) {
    HC_TRY(check_batch(b));
    hc_task **tasks = hc_alloc_array(b->count, sizeof(hc_task *));
    if (!tasks) return HC_NO_MEMORY;
    hc_status status = HC_OK;
    for (size_t i = 0, attr = 0; i < b->count && status == HC_OK; i++) {
        attr += attr + 1 < b->attr_count && b->attr_starts[attr + 1] == i;
        status = prepare_1d(b->dsts[i], b->capacities[i], b->srcs[i], b->sizes[i],
                            kind_of(&b->attrs[attr]), &tasks[i]);
        if (status != HC_OK) hc_message_prefix("copy %zu", *failed = i);
    }
    for (size_t i = 0; i < b->count; i++) {
        if (status == HC_OK)
            status = start(v, tasks[i]);
        else if (tasks[i])
            hc_task_destroy(tasks[i]);
    }
    hc_free(tasks);
    return status;
}

static aclError copy_batch(venue v, batch b, size_t *failIndex) {
    HC_NOT_NULL(&v.call, failIndex);
    if (failIndex) *failIndex = SIZE_MAX;
    return HC_FINISH(&v.call, run_batch(&v, &b, failIndex));
}

aclError aclrtMemcpyBatch(void **dsts, size_t *destMax, void **srcs, size_t *sizes,
                          size_t numBatches, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
                          size_t numAttrs, size_t *failIndex) {
    return copy_batch(
        now(__func__),
        (batch){dsts, srcs, destMax, sizes, numBatches, attrs, attrsIndexes, numAttrs}, failIndex);
}

aclError aclrtMemcpyBatchAsync(void **dsts, size_t *destMax, void **srcs, size_t *sizes,
                               size_t numBatches, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
                               size_t numAttrs, size_t *failIndex, aclrtStream stream) {
    return copy_batch(
        queued(__func__, stream),
        (batch){dsts, srcs, destMax, sizes, numBatches, attrs, attrsIndexes, numAttrs}, failIndex);
}
