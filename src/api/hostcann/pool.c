#include "memory/pool.h"

#include "api/call.h"
#include "runtime/capture.h"
#include "runtime/stream_set.h"

aclError hcPoolCreate(hcPool *pool) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    hc_pool *p = NULL;
    void *handle = NULL;
    HC_NOT_NULL(&call, pool);
    if (HC_STEP(&call, hc_pool_create(context->device, &p)) != HC_OK) return hc_call_end(&call);
    if (HC_STEP(&call, hc_handle_open(HC_HANDLE_POOL, hc_retain(p), &handle)) != HC_OK)
        hc_pool_close(p);
    hc_release(p);
    return HC_FINISH_WITH(&call, pool, handle);
}

aclError hcPoolDestroy(hcPool pool) {
    hc_call call = hc_call_begin(__func__);
    hc_pool *p = hc_arg(&call, HC_HANDLE_POOL, pool);
    HC_STEP(&call, hc_handle_close(HC_HANDLE_POOL, pool) ? HC_OK : HC_BAD_HANDLE);
    if (hc_call_ok(&call)) hc_pool_close(p);
    return hc_call_end(&call);
}

/* A block that a capturing stream uses belongs to the graph too. */
static hc_status note_capture(hc_lease lease, hc_stream *stream) {
    if (!stream->diverted) return HC_OK;
    void *hold;
    HC_TRY(hc_lease_hold(lease, &hold));
    return hc_capture_keep(stream, hold);
}

aclError hcPoolAlloc(hcPool pool, size_t size, aclrtStream stream, hcBlock *block) {
    hc_call call = hc_call_begin(__func__);
    hc_pool *p = hc_arg(&call, HC_HANDLE_POOL, pool);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    hc_lease lease = {0};
    HC_NOT_NULL(&call, block);
    HC_EXPECT(&call, size > 0, "the size is 0");
    HC_VERIFY(&call, s->device == hc_pool_device(p), HC_FOREIGN_STREAM,
              "the pool is on device %d, and the stream on device %d", hc_pool_device(p),
              s->device);

    if (HC_STEP(&call, hc_pool_alloc(p, size, &s->timeline, stream, &lease)) != HC_OK)
        return hc_call_end(&call);
    if (HC_STEP(&call, note_capture(lease, s)) != HC_OK) hc_lease_release(lease, &s->timeline);
    return HC_FINISH_WITH(&call, block, lease.handle);
}

aclError hcPoolTrim(hcPool pool, size_t keep) {
    hc_call call = hc_call_begin(__func__);
    hc_pool *p = hc_arg(&call, HC_HANDLE_POOL, pool);
    if (p) hc_pool_trim(p, keep);
    return hc_call_end(&call);
}

aclError hcPoolGetStats(hcPool pool, hcPoolStats *stats) {
    hc_call call = hc_call_begin(__func__);
    hc_pool *p = hc_arg(&call, HC_HANDLE_POOL, pool);
    return HC_FINISH_WITH(&call, stats, hc_pool_stats(p));
}

static hc_lease arg_lease(hc_call *call, hcBlock block) {
    return (hc_lease){.block = hc_arg(call, HC_HANDLE_BLOCK, block), .handle = block};
}

static aclError count_use(const char *name, hc_status change(hc_lease, hc_timeline *),
                          hcBlock block, aclrtStream stream) {
    hc_call call = hc_call_begin(name);
    hc_lease lease = arg_lease(&call, block);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    HC_STEP(&call, note_capture(lease, s));
    return HC_FINISH(&call, change(lease, &s->timeline));
}

aclError hcBlockRetain(hcBlock block, aclrtStream stream) {
    return count_use(__func__, hc_lease_retain, block, stream);
}

aclError hcBlockRelease(hcBlock block, aclrtStream stream) {
    return count_use(__func__, hc_lease_release, block, stream);
}

aclError hcBlockShrink(hcBlock block, size_t size) {
    hc_call call = hc_call_begin(__func__);
    hc_lease lease = arg_lease(&call, block);
    return HC_FINISH(&call, hc_lease_shrink(lease, size, hc_stream_set_stamp));
}

void *hcBlockAddress(hcBlock block) {
    hc_call call = hc_call_begin(__func__);
    hc_lease lease = arg_lease(&call, block);
    void *address = lease.block ? hc_lease_address(lease) : NULL;
    hc_call_end(&call);
    return address;
}

aclError hcBlockGetInfo(hcBlock block, hcBlockInfo *info) {
    hc_call call = hc_call_begin(__func__);
    hc_lease lease = arg_lease(&call, block);
    HC_NOT_NULL(&call, info);
    return HC_FINISH(&call, hc_lease_describe(lease, NULL, info));
}

aclError hcBlockGetCount(hcBlock block, aclrtStream stream, size_t *count) {
    hc_call call = hc_call_begin(__func__);
    hc_lease lease = arg_lease(&call, block);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    hcBlockInfo info = {0};
    HC_STEP(&call, hc_lease_describe(lease, &s->timeline, &info));
    return HC_FINISH_WITH(&call, count, info.useCount);
}
