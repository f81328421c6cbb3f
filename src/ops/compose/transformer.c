#include "ops/compose/transformer.h"

#include <math.h>

#include "ops/compose/arrange.h"
#include "ops/compose/composite.h"

/* One of the two elements of each pair. A table with an entry for each pair serves both. */
static hc_value side_of_pairs(hc_emitter *e, hc_value x, int64_t pairs, bool is_interleaved,
                              int side) {
    if (x->dims[x->rank - 1] != 2 * pairs) return x;
    if (!is_interleaved) return hc_emit_slice(e, x, -1, side * pairs, (side + 1) * pairs);
    hc_attrs attrs = HC_ATTRS(HC_INT("starts", side), HC_INT("ends", 2 * pairs), HC_INT("axes", -1),
                              HC_INT("steps", 2));
    return hc_emit_op(e, &hc_op_Slice, attrs, HC_VALUES(x));
}

hc_value hc_rotate_pairs(hc_emitter *e, hc_value x, hc_value cosines, hc_value sines,
                         bool is_interleaved) {
    HC_NEED(e, x->rank > 0 && x->dims[x->rank - 1] % 2 == 0 && cosines->rank > 0 && sines->rank > 0,
            "the last axis of %s does not divide into pairs", HC_SHAPE(x));
    int64_t pairs = x->dims[x->rank - 1] / 2;
    hc_value turned[2];
    for (int side = 0; side < 2; side++) {
        hc_value own = side_of_pairs(e, x, pairs, is_interleaved, side);
        hc_value other = side_of_pairs(e, x, pairs, is_interleaved, 1 - side);
        hc_value cosine = side_of_pairs(e, cosines, pairs, is_interleaved, side);
        hc_value sine = side_of_pairs(e, sines, pairs, is_interleaved, side);
        turned[side] =
            HC_OP_WITH(e, TwoProducts, HC_REAL("alpha", side ? 1 : -1), own, cosine, other, sine);
    }

    if (!is_interleaved) return HC_OP_WITH(e, Concat, HC_INT("axis", -1), turned[0], turned[1]);
    return hc_emit_reshape(e, hc_stack(e, hc_first_values(turned, 2), x->rank), x->rank, x->dims);
}

/* ---- By name ---- */

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

/* To [batch, heads, length, size], unless it is that already. */
static hc_status split_heads(hc_emitter *e, hc_operation *c, const char *attribute, hc_value *x) {
    const hc_tensor *t = (*x);
    int64_t heads = hc_attr_int(c->attrs, attribute, 0);
    if (t->rank == 4) return HC_OK;
    HC_CHECK(t->rank == 3 && heads > 0 && t->dims[2] % heads == 0,
             "%s does not divide into %lld heads", HC_SHAPE(t), (long long)heads);
    *x = hc_emit_move_axis(
        e, hc_emit_reshape(e, *x, HC_LIST(t->dims[0], t->dims[1], heads, t->dims[2] / heads)), 2,
        1);
    return e->status;
}

static hc_value join_heads(hc_emitter *e, hc_operation *c, hc_value x) {
    const int64_t *dims = x->dims;
    return c->in[0]->rank == 4 ? x
                               : hc_emit_reshape(e, hc_emit_move_axis(e, x, 1, 2),
                                                 HC_LIST(dims[0], dims[2], dims[1] * dims[3]));
}

static hc_value share_heads(hc_emitter *e, hc_value x, int64_t heads) {
    const int64_t *d = x->dims;
    if (d[1] == heads || d[1] == 0) return x;
    x = hc_emit_expand(e, hc_emit_on_axis(e, &hc_op_Unsqueeze, x, 2),
                       HC_LIST(1, 1, heads / d[1], 1, 1));
    return hc_emit_reshape(e, x, HC_LIST(d[0], heads, d[2], d[3]));
}

static hc_value forbid_unless(hc_emitter *e, hc_operation *c, hc_value bias, hc_value allowed) {
    hc_dtype dtype = c->in[QUERY]->dtype;
    return HC_OP(e, Where, allowed, bias ? bias : hc_emit_number(e, dtype, 0),
                 hc_emit_number(e, dtype, -INFINITY));
}

/* What the masks add to the scores, or NULL. */
static hc_value emit_bias(hc_emitter *e, hc_operation *c, int64_t queries, int64_t keys) {
    hc_value bias = c->in[MASK],
             lengths = c->in[KEY_LENGTHS] ? hc_emit_along(e, c->in[KEY_LENGTHS], 0, 4) : NULL;
    if (bias && bias->dtype == ACL_BOOL) bias = forbid_unless(e, c, NULL, bias);
    int64_t missing = bias && bias->rank ? keys - bias->dims[bias->rank - 1] : 0;
    bool broadcasts = missing == keys - 1 && hc_attr_int(c->attrs, "broadcasts_keys", 0);
    if (missing > 0 && !broadcasts)
        bias = HC_OP_WITH(e, Pad, HC_INTS("pads", ((int64_t[]){0, missing}), 2), bias, NULL,
                          hc_emit_number(e, bias->dtype, -INFINITY), hc_emit_integer(e, -1));
    hc_value columns = hc_emit_positions(e, keys, 0, 1);
    hc_value offset = lengths ? hc_emit_by(e, &hc_op_Sub, lengths, (double)queries)
                              : hc_emit_integer(e, c->in[PAST_KEY] ? c->in[PAST_KEY]->dims[2] : 0);
    hc_value behind =
        HC_OP(e, Sub, HC_OP(e, Add, hc_emit_positions(e, queries, 0, 2), offset), columns);
    int64_t left = hc_attr_int(c->attrs, "left_window_size", -1);
    int64_t right =
        hc_attr_int(c->attrs, "is_causal", 0) ? 0 : hc_attr_int(c->attrs, "right_window_size", -1);
    if (left >= 0)
        bias = forbid_unless(e, c, bias, HC_OP(e, LessOrEqual, behind, hc_emit_integer(e, left)));
    if (right >= 0)
        bias =
            forbid_unless(e, c, bias, HC_OP(e, GreaterOrEqual, behind, hc_emit_integer(e, -right)));
    return lengths ? forbid_unless(e, c, bias, HC_OP(e, Less, columns, lengths)) : bias;
}

static hc_status attention(hc_emitter *e, hc_operation *c) {
    hc_value x[] = {c->in[QUERY], c->in[KEY], c->in[VALUE]}, stages[4];
    for (int i = QUERY; i <= VALUE; i++) {
        HC_TRY(split_heads(e, c, i == QUERY ? "q_num_heads" : "kv_num_heads", &x[i]));
        if (i == QUERY) continue;
        hc_value past = c->in[PAST_KEY + i - KEY];
        c->out[i] = past ? HC_OP_WITH(e, Concat, HC_INT("axis", 2), past, x[i]) : x[i];
        x[i] = share_heads(e, c->out[i], x[QUERY]->dims[1]);
    }
    const int64_t *dims = x[QUERY]->dims;
    double cap = hc_attr_real(c->attrs, "softcap", 0),
           scale = hc_attr_real(c->attrs, "scale", 1 / sqrt((double)dims[3]));
    int64_t shown = hc_attr_int(c->attrs, "qk_matmul_output_mode", 0);
    HC_CHECK(shown >= 0 && shown <= 3, "qk_matmul_output_mode is %lld", (long long)shown);
    hc_value bias = emit_bias(e, c, dims[2], x[KEY]->dims[2]);
    stages[0] = hc_emit_op(e, &hc_op_MatMul, HC_ATTRS(HC_INT("transB", 1), HC_REAL("alpha", scale)),
                           HC_VALUES(x[QUERY], x[KEY]));
    stages[1] = cap > 0 ? hc_emit_by(e, &hc_op_Mul,
                                     HC_OP(e, Tanh, hc_emit_by(e, &hc_op_Div, stages[0], cap)), cap)
                        : stages[0];
    stages[2] = bias ? HC_OP(e, Add, stages[1], bias) : stages[1];
    stages[3] = HC_OP(e, Softmax, stages[2]);
    if (bias) /* a query that may attend to nothing gives zeros */
        stages[3] = HC_OP(
            e, Where,
            hc_emit_by(e, &hc_op_Equal, hc_emit_on_axis(e, &hc_op_ReduceMax, bias, -1), -INFINITY),
            hc_emit_number(e, stages[3]->dtype, 0), stages[3]);
    c->out[0] = join_heads(e, c, HC_OP(e, MatMul, stages[3], x[VALUE]));
    c->out[3] = stages[shown];
    return HC_OK;
}

static hc_status rotary_embedding(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0], angles[2];
    HC_TRY(split_heads(e, c, "num_heads", &x));
    const int64_t *d = x->dims;
    int64_t turned = hc_attr_int(c->attrs, "rotary_embedding_dim", 0);
    if (turned == 0) turned = d[3];
    for (int i = 0; i < 2; i++) {
        hc_value table = c->in[3] ? HC_OP(e, Gather, c->in[1 + i], c->in[3]) : c->in[1 + i];
        angles[i] =
            hc_emit_on_axis(e, &hc_op_Unsqueeze, hc_emit_slice(e, table, -1, 0, turned / 2), 1);
    }

    bool is_interleaved = hc_attr_int(c->attrs, "interleaved", 0);
    HC_CHECK(turned > 0 && turned <= d[3], "cannot turn %lld features of %s", (long long)turned,
             HC_SHAPE(x));
    hc_value y =
        hc_rotate_pairs(e, hc_emit_slice(e, x, 3, 0, turned), angles[0], angles[1], is_interleaved);
    if (turned < d[3])
        y = HC_OP_WITH(e, Concat, HC_INT("axis", 3), y, hc_emit_slice(e, x, 3, turned, d[3]));
    c->out[0] = join_heads(e, c, y);
    return HC_OK;
}

const hc_op hc_composite_Attention = {
    .name = "Attention",
    .min_inputs = 3,
    .max_inputs = 7,
    .max_outputs = 4,
    .dtypes = HC_FLOATS,
    .attributes =
        "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f "
        "softmax_precision:i left_window_size:i right_window_size:i broadcasts_keys:i",
    .widens = true,
    .compose = attention,
};

const hc_op hc_composite_RotaryEmbedding = {
    .name = "RotaryEmbedding",
    .min_inputs = 3,
    .max_inputs = 4,
    .dtypes = HC_FLOATS,
    .attributes = "interleaved:i num_heads:i rotary_embedding_dim:i",
    .widens = true,
    .compose = rotary_embedding,
};
