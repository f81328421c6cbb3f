#include "ops/compose/random.h"

#include <math.h>

#include "ops/compose/composite.h"

hc_value hc_noise(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_dtype dtype,
                  const hc_tensor *shape, hc_key key) {
    hc_value like = hc_emit_filled(e, dtype, shape->rank, shape->dims, 0);
    return hc_emit_op(e, op, attrs, HC_VALUES(like, key.seed, key.offset));
}

hc_value hc_dropout_mask(hc_emitter *e, int64_t bytes, double ratio, hc_key key) {
    return hc_emit_op(e, &hc_op_DropoutBits,
                      HC_ATTRS(HC_INT("bytes", bytes), HC_REAL("ratio", ratio)),
                      HC_VALUES(key.seed, key.offset));
}

hc_value hc_dropout(hc_emitter *e, hc_value x, hc_value mask, double ratio) {
    HC_NEED(e, ratio >= 0 && ratio <= 1, "the probability is %g, and must be from 0 to 1", ratio);
    hc_value flags = mask;
    if (mask->dtype != ACL_BOOL)
        flags = HC_OP_WITH(e, UnpackBits, HC_INT("count", hc_elements(x)), mask);
    hc_value is_kept = hc_emit_reshape(e, flags, x->rank, x->dims);

    double scale = ratio < 1 ? 1 / (1 - ratio) : 0;
    return HC_OP_WITH(e, ScaledProduct, HC_REAL("alpha", scale), x, is_kept);
}

/* ---- Filtering logits. These see each row sorted, the least first. ---- */

static hc_value keep_top_k(hc_emitter *e, hc_value sorted, hc_value k) {
    hc_value width = hc_emit_integer(e, sorted->dims[1]), zero = hc_emit_integer(e, 0);
    hc_value is_in_range = HC_OP(e, And, HC_OP(e, Greater, k, zero), HC_OP(e, Less, k, width));
    hc_value place = HC_OP(e, Where, is_in_range, HC_OP(e, Sub, width, k), zero);

    hc_value least_kept = HC_OP_WITH(e, GatherElements, HC_INT("axis", 1), sorted, place);
    hc_value hidden = hc_emit_number(e, sorted->dtype, -INFINITY);
    return HC_OP(e, Where, HC_OP(e, Less, sorted, least_kept), hidden, sorted);
}

static hc_value keep_top_p(hc_emitter *e, hc_value sorted, hc_value p) {
    hc_value probabilities = HC_OP(e, Softmax, hc_emit_widened(e, sorted));
    hc_value running = HC_OP_WITH(e, CumSum, HC_INT("axis", 1), probabilities);
    hc_value excess = HC_OP(e, Sub, hc_emit_number(e, ACL_FLOAT, 1), p);

    int64_t width = sorted->dims[1];
    hc_value is_before_last =
        hc_emit_by(e, &hc_op_Less, hc_emit_positions(e, width, 1, 2), (double)(width - 1));
    hc_value is_hidden = HC_OP(e, And, HC_OP(e, LessOrEqual, running, excess), is_before_last);
    return HC_OP(e, Where, is_hidden, hc_emit_number(e, sorted->dtype, -INFINITY), sorted);
}

hc_value hc_top_k_top_p(hc_emitter *e, hc_value logits, hc_value k, hc_value p) {
    assert(logits->rank == 2);
    if (hc_elements(logits) == 0) return logits;

    hc_value sorted_and_order[2];
    hc_emit_outputs(e, &hc_op_TopK, HC_ATTRS(HC_INT("k", logits->dims[1]), HC_INT("largest", 0)),
                    HC_VALUES(logits), sorted_and_order, 2);
    hc_value sorted = sorted_and_order[0], order = sorted_and_order[1];

    if (k) sorted = keep_top_k(e, sorted, hc_emit_along(e, k, 0, 2));
    if (p) sorted = keep_top_p(e, sorted, hc_emit_along(e, p, 0, 2));
    return HC_OP_WITH(e, ScatterElements, HC_INT("axis", 1), logits, order, sorted);
}

/* ---- By name ---- */

static hc_status random_normal(hc_emitter *e, hc_operation *c) {
    hc_int_list shape;
    HC_TRY(hc_operation_ints(c, "shape", HC_NO_INPUT, &shape));
    hc_value given = c->input_count ? c->in[0] : NULL;
    hc_dtype dtype = (hc_dtype)hc_attr_int(c->attrs, "dtype", given ? given->dtype : ACL_FLOAT);
    hc_value like = given ? hc_emit_filled(e, dtype, given->rank, given->dims, 0)
                          : hc_emit_filled(e, dtype, (int)shape.count, shape.values, 0);

    static const char *const names[] = {"mean", "scale", "seed"};
    hc_attr passed_on[HC_COUNT(names)];
    size_t count = 0;
    for (size_t i = 0; i < HC_COUNT(names); i++) {
        const hc_attr *attr = hc_attr_find(c->attrs, names[i]);
        if (attr) passed_on[count++] = *attr;
    }

    c->out[0] = hc_emit_op(e, &hc_op_NormalNoise, (hc_attrs){count, passed_on}, HC_VALUES(like));
    return HC_OK;
}

const hc_op hc_composite_RandomNormal = {
    .name = "RandomNormal",
    .min_inputs = 0,
    .max_inputs = 0,
    .attributes = "dtype:i mean:f scale:f seed:f shape:I",
    .compose = random_normal,
};

const hc_op hc_composite_RandomNormalLike = {
    .name = "RandomNormalLike",
    .min_inputs = 1,
    .max_inputs = 1,
    .attributes = "dtype:i mean:f scale:f seed:f",
    .compose = random_normal,
};
