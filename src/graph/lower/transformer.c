/* Attention and rotary embedding. */
#include <math.h>

#include "graph/lower/lower.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

/* To [batch, heads, length, size], unless it is that already. */
static hc_status split_heads(hc_lowering *l, const char *attribute, hc_value **x) {
    const hc_tensor *t = &(*x)->tensor;
    int64_t heads = hc_attr_int(l->attrs, attribute, 0);
    if (t->rank == 4) return HC_OK;
    HC_CHECK(t->rank == 3 && heads > 0 && t->dims[2] % heads == 0,
             "%s does not divide into %lld heads", HC_SHAPE(t), (long long)heads);
    *x = hc_emit_move_axis(
        l, hc_emit_reshape(l, *x, HC_LIST(t->dims[0], t->dims[1], heads, t->dims[2] / heads)), 2,
        1);
    return l->status;
}

static hc_value *join_heads(hc_lowering *l, hc_value *x) {
    const int64_t *dims = x->tensor.dims;
    return l->in[0]->tensor.rank == 4
               ? x
               : hc_emit_reshape(l, hc_emit_move_axis(l, x, 1, 2),
                                 HC_LIST(dims[0], dims[2], dims[1] * dims[3]));
}

static hc_value *share_heads(hc_lowering *l, hc_value *x, int64_t heads) {
    const int64_t *d = x->tensor.dims;
    if (d[1] == heads || d[1] == 0) return x;
    x = hc_emit_expand(l, hc_emit_on_axis(l, "Unsqueeze", x, 2), HC_LIST(1, 1, heads / d[1], 1, 1));
    return hc_emit_reshape(l, x, HC_LIST(d[0], heads, d[2], d[3]));
}

static hc_value *forbid_unless(hc_lowering *l, hc_value *bias, hc_value *allowed) {
    hc_dtype dtype = l->in[QUERY]->tensor.dtype;
    return HC_OP(l, "Where", allowed, bias ? bias : hc_emit_number(l, dtype, 0),
                 hc_emit_number(l, dtype, -INFINITY));
}

/* What the masks add to the scores, or NULL. */
static hc_value *emit_bias(hc_lowering *l, int64_t queries, int64_t keys) {
    hc_value *bias = l->in[MASK],
             *lengths = l->in[KEY_LENGTHS] ? hc_emit_along(l, l->in[KEY_LENGTHS], 0, 4) : NULL;
    if (bias && bias->tensor.dtype == ACL_BOOL) bias = forbid_unless(l, NULL, bias);
    int64_t missing =
        bias && bias->tensor.rank ? keys - bias->tensor.dims[bias->tensor.rank - 1] : 0;
    bool broadcasts = missing == keys - 1 && hc_attr_int(l->attrs, "broadcasts_keys", 0);
    if (missing > 0 && !broadcasts)
        bias = HC_OP_WITH(l, "Pad", HC_INTS("pads", ((int64_t[]){0, missing}), 2), bias, NULL,
                          hc_emit_number(l, bias->tensor.dtype, -INFINITY), hc_emit_integer(l, -1));
    hc_value *columns = hc_emit_positions(l, keys, 0, 1);
    hc_value *offset =
        lengths ? hc_emit_by(l, "Sub", lengths, (double)queries)
                : hc_emit_integer(l, l->in[PAST_KEY] ? l->in[PAST_KEY]->tensor.dims[2] : 0);
    hc_value *behind =
        HC_OP(l, "Sub", HC_OP(l, "Add", hc_emit_positions(l, queries, 0, 2), offset), columns);
    int64_t left = hc_attr_int(l->attrs, "left_window_size", -1);
    int64_t right =
        hc_attr_int(l->attrs, "is_causal", 0) ? 0 : hc_attr_int(l->attrs, "right_window_size", -1);
    if (left >= 0)
        bias = forbid_unless(l, bias, HC_OP(l, "LessOrEqual", behind, hc_emit_integer(l, left)));
    if (right >= 0)
        bias =
            forbid_unless(l, bias, HC_OP(l, "GreaterOrEqual", behind, hc_emit_integer(l, -right)));
    return lengths ? forbid_unless(l, bias, HC_OP(l, "Less", columns, lengths)) : bias;
}

static hc_status attention(hc_lowering *l) {
    hc_value *x[] = {l->in[QUERY], l->in[KEY], l->in[VALUE]}, *stages[4];
    for (int i = QUERY; i <= VALUE; i++) {
        HC_TRY(split_heads(l, i == QUERY ? "q_num_heads" : "kv_num_heads", &x[i]));
        if (i == QUERY) continue;
        hc_value *past = l->in[PAST_KEY + i - KEY];
        l->out[i] = past ? HC_OP_WITH(l, "Concat", HC_INT("axis", 2), past, x[i]) : x[i];
        x[i] = share_heads(l, l->out[i], x[QUERY]->tensor.dims[1]);
    }
    const int64_t *dims = x[QUERY]->tensor.dims;
    double cap = hc_attr_real(l->attrs, "softcap", 0),
           scale = hc_attr_real(l->attrs, "scale", 1 / sqrt((double)dims[3]));
    int64_t shown = hc_attr_int(l->attrs, "qk_matmul_output_mode", 0);
    HC_CHECK(shown >= 0 && shown <= 3, "qk_matmul_output_mode is %lld", (long long)shown);
    hc_value *bias = emit_bias(l, dims[2], x[KEY]->tensor.dims[2]);
    stages[0] =
        hc_emit_op(l, "MatMul", HC_ATTRS(HC_INT("transB", 1), HC_REAL("alpha", scale)), x, 2);
    stages[1] =
        cap > 0 ? hc_emit_by(l, "Mul", HC_OP(l, "Tanh", hc_emit_by(l, "Div", stages[0], cap)), cap)
                : stages[0];
    stages[2] = bias ? HC_OP(l, "Add", stages[1], bias) : stages[1];
    stages[3] = HC_OP(l, "Softmax", stages[2]);
    if (bias) /* a query that may attend to nothing gives zeros */
        stages[3] =
            HC_OP(l, "Where",
                  hc_emit_by(l, "Equal", hc_emit_on_axis(l, "ReduceMax", bias, -1), -INFINITY),
                  hc_emit_number(l, stages[3]->tensor.dtype, 0), stages[3]);
    l->out[0] = join_heads(l, HC_OP(l, "MatMul", stages[3], x[VALUE]));
    l->out[3] = stages[shown];
    return HC_OK;
}

static hc_status rotary_embedding(hc_lowering *l) {
    hc_value *x = l->in[0], *angles[2];
    HC_TRY(split_heads(l, "num_heads", &x));
    const int64_t *d = x->tensor.dims;
    int64_t turned = hc_attr_int(l->attrs, "rotary_embedding_dim", 0);
    if (turned == 0) turned = d[3];
    int pair_axis = hc_attr_int(l->attrs, "interleaved", 0) ? 4 : 3;
    for (int i = 0; i < 2; i++) {
        hc_value *table = l->in[3] ? HC_OP(l, "Gather", l->in[1 + i], l->in[3]) : l->in[1 + i];
        angles[i] = hc_emit_on_axis(l, "Unsqueeze", hc_emit_slice(l, table, -1, 0, turned / 2), 1);
    }
    hc_value *pairs = hc_emit_reshape(l, hc_emit_slice(l, x, 3, 0, turned),
                                      HC_LIST(d[0], d[1], d[2], pair_axis == 3 ? 2 : turned / 2,
                                              pair_axis == 3 ? turned / 2 : 2));
    hc_value *a = hc_emit_pick(l, pairs, pair_axis, 0), *b = hc_emit_pick(l, pairs, pair_axis, 1);
    hc_value *real = HC_OP_WITH(l, "TwoProducts", HC_REAL("alpha", -1), a, angles[0], b, angles[1]);
    hc_value *imaginary = HC_OP(l, "TwoProducts", a, angles[1], b, angles[0]);
    pairs = HC_OP_WITH(l, "Concat", HC_INT("axis", pair_axis),
                       hc_emit_on_axis(l, "Unsqueeze", real, pair_axis),
                       hc_emit_on_axis(l, "Unsqueeze", imaginary, pair_axis));
    hc_value *y = hc_emit_reshape(l, pairs, HC_LIST(d[0], d[1], d[2], turned));
    l->out[0] = join_heads(l, turned < d[3] ? HC_OP_WITH(l, "Concat", HC_INT("axis", 3), y,
                                                         hc_emit_slice(l, x, 3, turned, d[3]))
                                            : y);
    return HC_OK;
}

const hc_composite hc_transformer_composites[] = {
    {{"Attention", 3, 7, 4, HC_FLOATS,
      "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f "
      "softmax_precision:i left_window_size:i right_window_size:i broadcasts_keys:i"},
     attention,
     .widens = true},
    {{"RotaryEmbedding", 3, 4, 1, HC_FLOATS, "interleaved:i num_heads:i rotary_embedding_dim:i"},
     rotary_embedding,
     .widens = true},
    {{0}},
};
