/* ONNX's Attention and RotaryEmbedding. Attention is spelled out, since it can give its scores. */
#include <math.h>

#include "ops/compose/attention.h"
#include "ops/compose/composite.h"
#include "ops/compose/rotary.h"

/* To [batch, heads, positions, features], unless it is that already. */
static hc_value split_heads(hc_emitter *e, const hc_operation *c, const char *attribute,
                            hc_value x) {
    return hc_separate_heads(e, x, hc_attr_int(c->attrs, attribute, 0));
}

/* To the rank of the first input. */
static hc_value join_heads(hc_emitter *e, const hc_operation *c, hc_value x) {
    return c->in[0]->rank == 4 ? x : hc_merge_heads(e, x);
}

/* ---- Attention ---- */

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };
enum { RESULT, PRESENT_KEY, PRESENT_VALUE, SHOWN_SCORES };
enum { PRODUCTS, CAPPED, BIASED, WEIGHTS, STEPS };

static hc_value append_to_past(hc_emitter *e, const hc_operation *c, hc_value past, hc_value x) {
    x = split_heads(e, c, "kv_num_heads", x);
    return past ? HC_OP_WITH(e, Concat, HC_INT("axis", HC_POSITION), past, x) : x;
}

/* Repeats each head of a key or value for the query's heads that share it. */
static hc_value share_heads(hc_emitter *e, hc_value x, int64_t heads) {
    const int64_t *dims = x->dims;
    if (dims[HC_HEAD] == heads || dims[HC_HEAD] == 0) return x;

    x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, HC_HEAD + 1);
    x = hc_emit_expand(e, x, HC_LIST(1, 1, heads / dims[HC_HEAD], 1, 1));
    return hc_emit_reshape(e, x,
                           HC_LIST(dims[HC_BATCH], heads, dims[HC_POSITION], dims[HC_FEATURE]));
}

static hc_value forbid_unless(hc_emitter *e, const hc_operation *c, hc_value bias,
                              hc_value allowed) {
    hc_dtype dtype = c->in[QUERY]->dtype;
    return HC_OP(e, Where, allowed, bias ? bias : hc_emit_number(e, dtype, 0),
                 hc_emit_number(e, dtype, -INFINITY));
}

/* A mask that is too short hides the keys after it. */
static hc_value bias_of_mask(hc_emitter *e, const hc_operation *c, int64_t keys) {
    hc_value bias = c->in[MASK];
    if (!bias) return NULL;
    if (bias->dtype == ACL_BOOL) bias = forbid_unless(e, c, NULL, bias);

    int64_t covered = bias->rank > 0 ? bias->dims[bias->rank - 1] : keys;
    bool broadcasts = covered == 1 && hc_attr_int(c->attrs, "broadcasts_keys", 0);
    if (covered >= keys || broadcasts) return bias;

    const int64_t pads[] = {0, keys - covered};
    return HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2), bias, NULL,
                      hc_emit_number(e, bias->dtype, -INFINITY), hc_emit_integer(e, -1));
}

/* What the mask, the window and the lengths add to the scores, or NULL. */
static hc_value emit_bias(hc_emitter *e, const hc_operation *c, int64_t queries, int64_t keys) {
    hc_value bias = bias_of_mask(e, c, keys);
    hc_value lengths = c->in[KEY_LENGTHS] ? hc_emit_along(e, c->in[KEY_LENGTHS], 0, 4) : NULL;
    int64_t past = c->in[PAST_KEY] ? c->in[PAST_KEY]->dims[HC_POSITION] : 0;

    hc_value columns = hc_emit_positions(e, keys, 0, 1);
    hc_value first_row =
        lengths ? hc_emit_by(e, &hc_op_Sub, lengths, (double)queries) : hc_emit_integer(e, past);
    hc_value rows = HC_OP(e, Add, hc_emit_positions(e, queries, 0, 2), first_row);
    hc_value behind = HC_OP(e, Sub, rows, columns);

    int64_t left = hc_attr_int(c->attrs, "left_window_size", -1);
    int64_t right = hc_attr_int(c->attrs, "right_window_size", -1);
    if (hc_attr_int(c->attrs, "is_causal", 0)) right = 0;
    if (left >= 0)
        bias = forbid_unless(e, c, bias, HC_OP(e, LessOrEqual, behind, hc_emit_integer(e, left)));
    if (right >= 0)
        bias =
            forbid_unless(e, c, bias, HC_OP(e, GreaterOrEqual, behind, hc_emit_integer(e, -right)));
    return lengths ? forbid_unless(e, c, bias, HC_OP(e, Less, columns, lengths)) : bias;
}

static hc_value soft_cap(hc_emitter *e, hc_value scores, double cap) {
    hc_value squashed = HC_OP(e, Tanh, hc_emit_by(e, &hc_op_Div, scores, cap));
    return hc_emit_by(e, &hc_op_Mul, squashed, cap);
}

/* A query that may attend to nothing has weights of zero. */
static hc_value guarded_softmax(hc_emitter *e, hc_value scores, hc_value bias) {
    hc_value weights = HC_OP(e, Softmax, scores);
    if (!bias) return weights;

    hc_value top = hc_emit_on_axis(e, &hc_op_ReduceMax, bias, -1);
    hc_value sees_nothing = hc_emit_by(e, &hc_op_Equal, top, -INFINITY);
    return HC_OP(e, Where, sees_nothing, hc_emit_number(e, weights->dtype, 0), weights);
}

static hc_status attention(hc_emitter *e, hc_operation *c) {
    hc_value query = split_heads(e, c, "q_num_heads", c->in[QUERY]);
    c->out[PRESENT_KEY] = append_to_past(e, c, c->in[PAST_KEY], c->in[KEY]);
    c->out[PRESENT_VALUE] = append_to_past(e, c, c->in[PAST_VALUE], c->in[VALUE]);
    hc_value key = share_heads(e, c->out[PRESENT_KEY], query->dims[HC_HEAD]);
    hc_value value = share_heads(e, c->out[PRESENT_VALUE], query->dims[HC_HEAD]);
    HC_TRY(e->status);

    double cap = hc_attr_real(c->attrs, "softcap", 0);
    double scale = hc_attr_real(c->attrs, "scale", 1 / sqrt((double)query->dims[HC_FEATURE]));
    int64_t shown = hc_attr_int(c->attrs, "qk_matmul_output_mode", PRODUCTS);
    HC_CHECK(shown >= 0 && shown < STEPS, "qk_matmul_output_mode is %lld", (long long)shown);

    hc_value bias = emit_bias(e, c, query->dims[HC_POSITION], key->dims[HC_POSITION]);
    hc_attrs attrs = HC_ATTRS(HC_INT("transB", 1), HC_REAL("alpha", scale));
    hc_value steps[STEPS];
    steps[PRODUCTS] = hc_emit_op(e, &hc_op_MatMul, attrs, HC_VALUES(query, key));
    steps[CAPPED] = cap > 0 ? soft_cap(e, steps[PRODUCTS], cap) : steps[PRODUCTS];
    steps[BIASED] = bias ? HC_OP(e, Add, steps[CAPPED], bias) : steps[CAPPED];
    steps[WEIGHTS] = guarded_softmax(e, steps[BIASED], bias);

    c->out[RESULT] = join_heads(e, c, HC_OP(e, MatMul, steps[WEIGHTS], value));
    c->out[SHOWN_SCORES] = steps[shown];
    return HC_OK;
}

/* ---- Rotary embedding ---- */

/* As [batch, 1, positions, pairs]. */
static hc_value read_table(hc_emitter *e, hc_value table, hc_value positions, int64_t pairs) {
    if (positions) table = HC_OP(e, Gather, table, positions);
    return hc_emit_on_axis(e, &hc_op_Unsqueeze, hc_emit_slice(e, table, -1, 0, pairs), HC_HEAD);
}

static hc_status rotary_embedding(hc_emitter *e, hc_operation *c) {
    enum { INPUT, COSINES, SINES, POSITIONS };
    hc_value x = split_heads(e, c, "num_heads", c->in[INPUT]);
    HC_TRY(e->status);

    const int64_t features = x->dims[HC_FEATURE];
    int64_t turned = hc_attr_int(c->attrs, "rotary_embedding_dim", 0);
    if (turned == 0) turned = features;
    HC_CHECK(turned > 0 && turned <= features, "cannot turn %lld features of %s", (long long)turned,
             HC_SHAPE(x));

    bool is_interleaved = hc_attr_int(c->attrs, "interleaved", 0);
    hc_rotation rotation = {.pairing = is_interleaved ? HC_NEIGHBOURS : HC_HALVES_APART};
    rotation.cosines = read_table(e, c->in[COSINES], c->in[POSITIONS], turned / 2);
    rotation.sines = read_table(e, c->in[SINES], c->in[POSITIONS], turned / 2);

    hc_value y = hc_rotate(e, hc_emit_slice(e, x, HC_FEATURE, 0, turned), rotation);
    if (turned < features)
        y = HC_OP_WITH(e, Concat, HC_INT("axis", HC_FEATURE), y,
                       hc_emit_slice(e, x, HC_FEATURE, turned, features));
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
