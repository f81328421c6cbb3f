#include "ops/compose/attention.h"

#include "ops/compose/broadcast.h"

#define SCORE_ATTRS(a)                                                                             \
    HC_ATTRS(HC_REAL("scale", (a)->scale), HC_REAL("bias_scale", (a)->bias_scale),                 \
             HC_REAL("keep", (a)->keep))
#define SCORE_INPUTS(a)                                                                            \
    (a)->query, (a)->key, (a)->value, (a)->bias, (a)->mask, (a)->kept, (a)->sequences, (a)->pages

hc_value hc_separate_heads(hc_emitter *e, hc_value x, int64_t heads) {
    if (x->rank == 4) return x;
    HC_NEED(e, x->rank == 3 && heads > 0 && x->dims[2] % heads == 0,
            "%s does not divide into %lld heads", HC_SHAPE(x), (long long)heads);

    x = hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1], heads, x->dims[2] / heads));
    return hc_emit_move_axis(e, x, HC_POSITION, HC_HEAD);
}

hc_value hc_merge_heads(hc_emitter *e, hc_value x) {
    x = hc_emit_move_axis(e, x, HC_HEAD, HC_POSITION);
    return hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1], hc_extent(x, 2, 4)));
}

hc_attended hc_attend(hc_emitter *e, const hc_attention *attention, bool wants_statistics) {
    hc_value outputs[4] = {0};
    hc_emit_outputs(e, &hc_op_FlashAttention, SCORE_ATTRS(attention),
                    HC_VALUES(SCORE_INPUTS(attention), attention->sinks), outputs,
                    wants_statistics ? 4 : 1);
    return (hc_attended){
        .result = outputs[0], .log_sum = outputs[1], .top = outputs[2], .sum = outputs[3]};
}

/* From a gradient for each query head to one for each head of the key or the value. */
static hc_value sum_sharing_heads(hc_emitter *e, hc_value gradient, hc_value shared) {
    if (!hc_emitting(e) || hc_same_shape(gradient, shared)) return gradient;
    const int64_t *dims = gradient->dims;
    int64_t heads = shared->dims[HC_HEAD];
    hc_value grouped = hc_emit_reshape(
        e, gradient,
        HC_LIST(dims[HC_BATCH], heads, dims[HC_HEAD] / heads, dims[HC_POSITION], dims[HC_FEATURE]));

    unsigned axes = 1U << (HC_HEAD + 1);
    if (shared->dims[HC_BATCH] == 1) axes |= 1U << HC_BATCH;
    hc_value sum = hc_emit_reduced(e, &hc_op_ReduceSum, grouped, axes, true);
    return hc_emit_reshape(e, sum, shared->rank, shared->dims);
}

/* A sink has no value, so it only takes weight from the rest. */
static hc_value sinks_gradient(hc_emitter *e, hc_value sinks, hc_attended saved,
                               hc_value upstream) {
    hc_value scores = hc_emit_along(e, hc_emit_widened(e, sinks), HC_HEAD, 4);
    hc_value weights = HC_OP(e, Div, HC_OP(e, Exp, HC_OP(e, Sub, scores, saved.top)), saved.sum);
    hc_value sees_nothing = hc_emit_by(e, &hc_op_Equal, saved.sum, 0);
    weights = HC_OP(e, Where, sees_nothing, hc_emit_number(e, ACL_FLOAT, 0), weights);

    hc_value products =
        HC_OP(e, Mul, hc_emit_widened(e, upstream), hc_emit_widened(e, saved.result));
    hc_value shares = HC_OP(e, Mul, weights, hc_emit_on_axis(e, &hc_op_ReduceSum, products, -1));
    unsigned all_but_heads = hc_axes_from(0, 4) & ~(1U << HC_HEAD);
    return HC_OP(e, Neg, hc_emit_reduced(e, &hc_op_ReduceSum, shares, all_but_heads, false));
}

hc_attention_gradients hc_differentiate_attention(hc_emitter *e, const hc_attention *attention,
                                                  hc_attended saved, hc_value upstream,
                                                  bool wants_bias) {
    assert(attention->bias || !wants_bias);
    hc_value outputs[4];
    hc_values inputs =
        HC_VALUES(SCORE_INPUTS(attention), upstream, saved.result, saved.top, saved.sum);
    hc_emit_outputs(e, &hc_op_FlashAttentionGradient, SCORE_ATTRS(attention), inputs, outputs,
                    wants_bias ? 4 : 3);

    hc_attention_gradients gradients = {.query = outputs[0]};
    gradients.key = sum_sharing_heads(e, outputs[1], attention->key);
    gradients.value = sum_sharing_heads(e, outputs[2], attention->value);
    if (wants_bias) {
        hc_value sum = hc_sum_to_shape(e, outputs[3], attention->bias);
        gradients.bias = hc_emit_by(e, &hc_op_Mul, sum, attention->bias_scale);
    }
    if (attention->sinks) gradients.sinks = sinks_gradient(e, attention->sinks, saved, upstream);
    return gradients;
}
