/* Layers of recent language models that ONNX has operators for. */
#include "ops/compose/composite.h"
#include "ops/compose/experts.h"

/* The copies of the rows are sorted by group, multiplied, and put back. */
static hc_status grouped_product(hc_emitter *e, hc_operation *c) {
    enum { ROWS, WEIGHTS, CHOSEN, BIAS };
    hc_value x = c->in[ROWS], weights = c->in[WEIGHTS], chosen = c->in[CHOSEN];
    HC_TRY(hc_check_dtype(chosen, "the groups", HC_INDICES));
    HC_CHECK(x->rank == 2 && weights->rank == 3 && chosen->rank == 2 &&
                 chosen->dims[0] == x->dims[0],
             "the rows %s, the weights %s and the groups %s do not fit", HC_SHAPE(x),
             HC_SHAPE(weights), HC_SHAPE(chosen));
    if (hc_attr_int(c->attrs, "transB", 0)) weights = hc_emit_move_axis(e, weights, 2, 1);

    const int64_t copies = chosen->dims[1], dims[] = {x->dims[0], copies, weights->dims[2]};
    if (hc_elements(chosen) == 0) {
        c->out[0] = hc_emit_filled(e, x->dtype, HC_COUNT(dims), dims, 0);
        return HC_OK;
    }

    hc_value order = hc_ascending(e, chosen).places;
    hc_value sorted = HC_OP(e, Gather, x, HC_OP(e, Div, order, hc_emit_integer(e, copies)));
    hc_value ends = hc_running_total(e, hc_count_copies(e, chosen, weights->dims[0]));
    hc_value products = HC_OP(e, RaggedMatMul, sorted, weights, ends, c->in[BIAS]);
    hc_value restored = HC_OP(e, Gather, products, hc_ascending(e, order).places);
    c->out[0] = hc_emit_reshape(e, restored, HC_COUNT(dims), dims);
    return HC_OK;
}

/* A depthwise convolution of [batch, channels, positions], which keeps its last samples. */
static hc_status causal_convolution(hc_emitter *e, hc_operation *c) {
    enum { INPUT, WEIGHTS, BIAS, PAST };
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    hc_value x = c->in[INPUT], weights = c->in[WEIGHTS], past = c->in[PAST];
    int64_t dilation = hc_attr_int(c->attrs, "dilation", 1), kept;
    int activation;
    HC_TRY(hc_attr_choice(c->attrs, "activation", activations, &activation));
    HC_CHECK(x->rank == 3 && weights->rank == 3 && weights->dims[2] > 0 && dilation > 0 &&
                 !__builtin_mul_overflow(weights->dims[2] - 1, dilation, &kept),
             "cannot convolve %s with %s at a dilation of %lld", HC_SHAPE(x), HC_SHAPE(weights),
             (long long)dilation);

    if (!past) past = hc_emit_filled(e, x->dtype, HC_LIST(x->dims[0], x->dims[1], kept), 0);
    hc_value whole = HC_OP_WITH(e, Concat, HC_INT("axis", 2), past, x);
    HC_TRY(e->status);
    HC_CHECK(past->dims[2] == kept, "the state is %s, and must have %lld samples", HC_SHAPE(past),
             (long long)kept);
    c->out[1] = hc_emit_slice(e, whole, 2, x->dims[2], INT64_MAX);

    hc_attrs attrs = HC_ATTRS(HC_INT("group", x->dims[1]), HC_INT("dilations", dilation));
    hc_value y = x;
    if (hc_elements(x) > 0)
        y = hc_emit_op(e, &hc_op_Conv, attrs, HC_VALUES(whole, weights, c->in[BIAS]));
    c->out[0] = activation ? HC_OP(e, Silu, y) : y;
    return HC_OK;
}

static bool varies_between_rows(hc_value parameter, int row_rank) {
    int leading_axes = parameter ? parameter->rank - row_rank : 0;
    return leading_axes > 0 && hc_extent(parameter, 0, leading_axes) != 1;
}

/* The kernels take one scale and bias for all the rows, and ONNX lets each row have its own. */
static hc_status normalize_rows(hc_emitter *e, hc_operation *c) {
    hc_value x = c->in[0], scale = c->in[1], bias = c->input_count > 2 ? c->in[2] : NULL;
    int axis;
    HC_TRY(hc_operation_axis(c, -1, x->rank, &axis));
    if (!varies_between_rows(scale, x->rank - axis) && !varies_between_rows(bias, x->rank - axis)) {
        hc_emit_outputs(e, c->op->extends, c->attrs, hc_all_inputs(c), c->out, c->output_count);
        return HC_OK;
    }

    for (int i = 1; i < c->input_count; i++)
        HC_CHECK(!c->in[i] || hc_broadcasts_to(c->in[i], x), "the %s %s does not fit %s",
                 i == 1 ? "scale" : "bias", HC_SHAPE(c->in[i]), HC_SHAPE(x));
    hc_emit_outputs(e, c->op->extends, c->attrs, HC_VALUES(hc_emit_widened(e, x)), c->out,
                    c->output_count);
    hc_value y = scale ? HC_OP(e, Mul, c->out[0], scale) : c->out[0];
    c->out[0] = hc_emit_cast(e, bias ? HC_OP(e, Add, y, bias) : y, x->dtype);
    return HC_OK;
}

const hc_op hc_composite_GroupedMatMul = {
    .name = "GroupedMatMul",
    .min_inputs = 3,
    .max_inputs = 4,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "transB:i",
    .compose = grouped_product,
};

const hc_op hc_composite_CausalConvWithState = {
    .name = "CausalConvWithState",
    .min_inputs = 2,
    .max_inputs = 4,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "activation:s dilation:i",
    .widens = true,
    .compose = causal_convolution,
};

#define ROW_NORM(op_name, operands)                                                                \
    const hc_op hc_composite_##op_name = {.name = #op_name,                                        \
                                          .min_inputs = 1,                                         \
                                          .max_inputs = (operands),                                \
                                          .max_outputs = (operands),                               \
                                          .dtypes = HC_FLOATS,                                     \
                                          .attributes = "axis:i epsilon:f stash_type:i",           \
                                          .extends = &hc_op_##op_name,                             \
                                          .compose = normalize_rows}

ROW_NORM(LayerNormalization, 3);
ROW_NORM(RMSNormalization, 2);
