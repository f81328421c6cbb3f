/* Writes tokens into a paged cache. Its first axis is the pages, and "axis" is the places in a
 * page. Slots number the places of all the pages. A token whose slot is negative is padding. */
#include "ops/define.h"
#include "ops/transfer.h"

enum { CACHE, SLOTS, TOKENS };

typedef struct state {
    int axis;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *cache = &k->in[CACHE], *slots = &k->in[SLOTS], *tokens = &k->in[TOKENS];
    HC_TRY(hc_check_dtype(slots, "the slots", HC_INDICES));
    HC_TRY(hc_check_dtype(tokens, "the tokens", HC_TYPE(cache->dtype)));
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 1), cache->rank, &s->axis));
    HC_CHECK(s->axis > 0 && slots->rank == 1, "the slots must be a vector, and the axis not 0");

    hc_tensor shape = hc_view_remove(cache, s->axis);
    shape.dims[0] = slots->dims[0];
    HC_CHECK(hc_same_shape(tokens, &shape), "the tokens are %s, and must be %s", HC_SHAPE(tokens),
             HC_SHAPE(&shape));

    k->overwrites = CACHE;
    k->only_replaces = true;
    k->out[0] = hc_dense_like(cache, cache->dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[SLOTS], ACL_INT64);
    return HC_OK;
}

static hc_status run(const hc_args *args) {
    const int axis = ((const state *)args->kernel->state)->axis;
    const hc_tensor before = hc_input(args, CACHE), cache = hc_output(args, 0);
    const hc_tensor slots = hc_input(args, SLOTS), tokens = hc_input(args, TOKENS);
    const int64_t page_size = cache.dims[axis], room = cache.dims[0] * page_size;
    hc_transfer(&cache, &before);

    for (int64_t i = 0; i < slots.dims[0]; i++) {
        int64_t slot = ((const int64_t *)slots.data)[i];
        HC_CHECK(slot < room, "slot %lld, at position %lld, is out of range for a cache of %lld",
                 (long long)slot, (long long)i, (long long)room);
        if (slot < 0) continue;

        hc_tensor place = hc_view_range(&cache, 0, slot / page_size, 1);
        place = hc_view_range(&place, axis, slot % page_size, 1);
        place = hc_view_remove(&place, axis);
        hc_tensor token = hc_view_range(&tokens, 0, i, 1);
        hc_transfer(&place, &token);
    }
    return HC_OK;
}

const hc_op hc_op_WriteCache = {
    .name = "WriteCache",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_STORABLE,
    .attributes = "axis:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
