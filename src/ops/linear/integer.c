#include "ops/linear/integer.h"

#include <math.h>
#include <string.h>

#include "ops/elementwise/formula.h"
#include "ops/linear/phases.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { PRODUCT, CONVOLUTION };
/* A segment's sums stay in the first-level cache until they are finished. */
enum { SEGMENT_SUMS = 4096 };

typedef struct state {
    hc_conv conv; /* of which a product uses only `filters` and `groups` */
    bool transposes_weights, is_depthwise, has_levels;
    hc_levels levels;
    int64_t columns; /* of all the groups */
    hc_left windows;
    hc_integer_product_plan product;
    hc_thread_scratch segment_sums;
    size_t centred_at;
} state;

/* ---- Inference ---- */

/* The padding is stored, so there must not be far more of it than of the image. */
static bool has_modest_padding(hc_attrs attrs, const hc_tensor *x, const hc_tensor *w) {
    enum { LARGEST_GROWTH = 8, ALWAYS_MODEST = 1 << 16 };
    hc_window window;
    hc_tensor y;
    if (hc_window_infer(attrs, x, w->dims + 2, false, &window, &y) != HC_OK) return false;

    double pixels = 1, padded = 1;
    for (int d = 0; d < window.rank; d++) {
        pixels *= (double)x->dims[2 + d];
        padded *= (double)(x->dims[2 + d] + window.lead[d] + window.trail[d]);
    }
    return padded <= HC_MAX(LARGEST_GROWTH * pixels, ALWAYS_MODEST);
}

bool hc_integer_layer_suits(const hc_op *op, hc_attrs attrs, const hc_tensor *x,
                            const hc_tensor *w) {
    bool are_bytes = hc_dtype_in(x->dtype, HC_BYTES) && hc_dtype_in(w->dtype, HC_BYTES);
    if (!are_bytes || hc_elements(w) == 0) return false;
    if (op->variant == PRODUCT) return x->rank >= 1 && w->rank == 2;
    return w->rank == x->rank && has_modest_padding(attrs, x, w);
}

static hc_status infer_product(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS];
    s->conv.groups = 1;
    s->transposes_weights = hc_attr_int(k->attrs, "transB", 0);
    HC_CHECK(x->dims[x->rank - 1] == w->dims[s->transposes_weights ? 1 : 0],
             "cannot multiply %s by %s", HC_SHAPE(x), HC_SHAPE(w));

    hc_tensor y = *x;
    y.dims[y.rank - 1] = w->dims[s->transposes_weights ? 0 : 1];
    k->out[0] = hc_dense_like(&y, y.dtype);
    return HC_OK;
}

static hc_status check_list(const hc_tensor *list, const char *role, hc_dtypes dtypes,
                            int64_t count) {
    HC_TRY(hc_check_dtype(list, role, dtypes));
    bool fits = hc_elements(list) == 1 || (list->rank == 1 && list->dims[0] == count);
    HC_CHECK(!hc_present(list) || fits, "%s is %s, and must be one number or a list of %lld", role,
             HC_SHAPE(list), (long long)count);
    return HC_OK;
}

static hc_status check_lists(const hc_kernel *k, int64_t columns) {
    const hc_tensor *in = k->in;
    hc_dtypes reals = hc_present(&in[HC_SUM_SCALE]) ? HC_TYPE(ACL_FLOAT) : 0;
    HC_TRY(check_list(&in[HC_SOURCE_ZERO], "the input's zero point", HC_BYTES, 1));
    HC_TRY(check_list(&in[HC_WEIGHT_ZERO], "the weights' zero point", HC_BYTES, columns));
    HC_TRY(check_list(&in[HC_SUM_SCALE], "the scale", HC_TYPE(ACL_FLOAT), columns));
    HC_TRY(check_list(&in[HC_BIAS], "the bias", HC_TYPE(ACL_INT32) | reals, columns));
    HC_TRY(hc_check_dtype(&in[HC_SOURCE_ZERO], "the input's zero point",
                          HC_TYPE(in[HC_SOURCE].dtype)));
    HC_TRY(hc_check_dtype(&in[HC_WEIGHT_ZERO], "the weights' zero point",
                          HC_TYPE(in[HC_WEIGHTS].dtype)));
    return hc_check_dtype(&in[HC_RESIDUAL], "the residual", reals);
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS];
    hc_tensor *y = &k->out[0];
    HC_CHECK(hc_integer_layer_suits(k->op, k->attrs, x, w), "it cannot take %s of %s and %s of %s",
             HC_SHAPE(x), hc_dtype_name(x->dtype), HC_SHAPE(w), hc_dtype_name(w->dtype));
    HC_TRY(k->op->variant == PRODUCT ? infer_product(k) : hc_conv_infer_result(k));
    s->columns = y->dims[k->op->variant == PRODUCT ? y->rank - 1 : 1];
    HC_TRY(check_lists(k, s->columns));

    y->dtype = hc_present(&k->in[HC_SUM_SCALE]) ? ACL_FLOAT : ACL_INT32;
    HC_TRY(hc_linear_infer_epilogue(k, &s->conv.product, &s->conv.formula));

    s->has_levels = hc_attr_find(k->attrs, "dtype");
    if (!s->has_levels) return HC_OK;
    HC_CHECK(y->dtype == ACL_FLOAT, "the scale is missing");
    HC_TRY(hc_kernel_dtype(k, ACL_UINT8, &y->dtype));
    return hc_levels_read(k->attrs, y->dtype, &s->levels);
}

/* ---- Packing ---- */

/* The packed weights follow each column's sum. */
static size_t sums_bytes(const state *s) {
    return hc_round_up((size_t)s->columns * sizeof(int32_t), 64);
}

static int64_t tap_count(const state *s) {
    return hc_extent(&s->conv.filters, HC_FIRST_SPATIAL_AXIS, HC_INNER_AXIS);
}

static size_t packed_bytes(const state *s) {
    if (!s->is_depthwise) return sums_bytes(s) + hc_integer_packed_bytes(&s->product);
    return sums_bytes(s) + (size_t)(tap_count(s) * s->columns) * sizeof(int32_t);
}

static void pack(const state *s, const hc_tensor *filters, int32_t *sums) {
    void *packed = hc_advance(sums, (int64_t)sums_bytes(s));
    if (!s->is_depthwise) {
        hc_integer_pack(&s->product, filters, packed, sums);
        return;
    }

    int32_t *weights = packed;
    memset(sums, 0, sums_bytes(s));
    for (int64_t tap = 0; tap < tap_count(s); tap++, weights += s->columns) {
        int64_t offset = hc_tap_offset(filters, tap);
        for (int64_t c = 0; c < s->columns; c++) {
            weights[c] = hc_signed_weight(filters, offset + c * filters->strides[HC_GROUP_AXIS]);
            sums[c] += weights[c];
        }
    }
}

static hc_status pack_constant(const hc_kernel *k, void *destination) {
    const state *s = k->state;
    pack(s, &s->conv.filters, destination);
    return HC_OK;
}

/* ---- Planning ---- */

static void describe_product(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS];
    int depth_axis = s->transposes_weights ? 1 : 0, column_axis = 1 - depth_axis;
    int64_t depth = w->dims[depth_axis];
    s->windows = hc_plain_left(x->dtype, hc_elements(x) / depth, depth, depth, s->columns);

    hc_tensor *filters = &s->conv.filters;
    *filters = hc_dense(w->dtype, HC_CONV_RANK, (int64_t[]){1, s->columns, 1, 1, 1, depth});
    filters->strides[HC_OUTER_AXIS] = w->strides[column_axis];
    filters->strides[HC_INNER_AXIS] = w->strides[depth_axis];
    filters->data = w->data;
}

static void stage_operands(hc_kernel *k) {
    hc_tensor *in = k->in, *y = &k->out[0];
    hc_order order =
        k->op->variant == PRODUCT ? hc_order_row_major() : hc_order_channels_last(y->rank);
    hc_kernel_stage(k, &in[HC_SOURCE], in[HC_SOURCE].dtype, order);
    hc_kernel_stage(k, &in[HC_RESIDUAL], ACL_FLOAT, order);
    hc_kernel_stage(k, y, y->dtype, order);
    hc_kernel_stage_dense(k, &in[HC_BIAS], in[HC_BIAS].dtype);
    hc_kernel_stage_dense(k, &in[HC_WEIGHT_ZERO], ACL_INT32);
    hc_kernel_stage_dense(k, &in[HC_SUM_SCALE], ACL_FLOAT);
    if (hc_present(&in[HC_RESIDUAL])) k->overwrites = HC_RESIDUAL;
}

static int64_t sum_pitch(const state *s) {
    return (int64_t)hc_round_up((size_t)s->columns, (size_t)hc_simd_get()->byte_product.lanes);
}

static void plan_depthwise(hc_kernel *k) {
    state *s = k->state;
    hc_depthwise_plan *plan = &s->conv.depthwise;
    *plan = hc_depthwise_make_plan(k, &s->windows, s->columns, SEGMENT_SUMS / s->columns);
    s->segment_sums = hc_kernel_thread_scratch(k, (size_t)(plan->segment_length * sum_pitch(s)) *
                                                      sizeof(int32_t));
    s->centred_at = hc_kernel_scratch(k, packed_bytes(s));
}

static hc_status plan(hc_kernel *k) {
    enum { MOST_DEPTHWISE_TAPS = 1 << 20 }; /* so that a column's sum cannot overflow */
    state *s = k->state;
    hc_conv *c = &s->conv;
    stage_operands(k);
    if (k->op->variant == PRODUCT) {
        describe_product(k);
    } else {
        hc_conv_view_operands(k);
        s->windows = hc_forward_windows(c);
        hc_left_simplify(&s->windows);
    }

    s->is_depthwise = k->may_specialize && c->groups > 1 && c->groups == s->columns &&
                      s->windows.channels == 1 && tap_count(s) <= MOST_DEPTHWISE_TAPS;
    if (s->is_depthwise)
        plan_depthwise(k);
    else
        s->product =
            hc_integer_product_make_plan(k, &s->windows, c->groups, s->columns / c->groups);

    c->packs_in_each_run = !hc_linear_is_fixed(k, HC_WEIGHTS);
    if (c->packs_in_each_run) {
        c->packed_at = hc_kernel_scratch(k, packed_bytes(s));
        return HC_OK;
    }

    const int64_t form[] = {s->is_depthwise, s->transposes_weights, c->groups,
                            s->product.runs.count};
    k->packing = (hc_packing){.input = HC_WEIGHTS,
                              .size = packed_bytes(s),
                              .pack = pack_constant,
                              .form = hc_linear_form(k, &c->product, form, HC_COUNT(form))};
    return HC_OK;
}

/* ---- Running ---- */

typedef struct depthwise_operands {
    const int32_t *weights;
    int64_t sum_pitch;
    hc_sum_epilogue epilogue;
} depthwise_operands;

static void filter_levels(const hc_depthwise_job *job, hc_depthwise_line *line,
                          int64_t result_offset, int thread) {
    const state *s = job->args->kernel->state;
    const depthwise_operands *operands = job->context;
    const hc_simd *simd = hc_simd_get();
    hc_sum_block block = {.sums = hc_scratch_of(job->args, s->segment_sums, thread),
                          .rows = line->windows,
                          .columns = s->columns,
                          .sum_pitch = operands->sum_pitch,
                          .result_offset = result_offset};

    line->weights = operands->weights;
    line->flip = hc_flip_to_unsigned(job->windows.dtype);
    line->result = block.sums;
    line->result_step = block.sum_pitch;
    simd->byte_product.filter_depthwise(line);
    simd->bytes.finish_sums(&operands->epilogue, &block);
}

/* A depthwise layer has so few weights that it is quickest to take their zeros from them. */
static void centre_weights(const hc_args *args, depthwise_operands *operands) {
    const state *s = args->kernel->state;
    hc_sum_epilogue *epilogue = &operands->epilogue;
    const int32_t *zeros = epilogue->weight_zeros.data, *given_sums = epilogue->weight_sums.data;
    int32_t *sums = hc_scratch(args, s->centred_at);
    int32_t *weights = hc_advance(sums, (int64_t)sums_bytes(s));

    const int64_t taps = tap_count(s);
    for (int64_t c = 0; c < s->columns; c++) {
        int32_t zero =
            (zeros ? zeros[c * epilogue->weight_zeros.stride] : 0) + epilogue->weight_shift;
        sums[c] = given_sums[c] - (int32_t)taps * zero;
        for (int64_t at = c; at < taps * s->columns; at += s->columns)
            weights[at] = operands->weights[at] - zero;
    }
    epilogue->weight_sums.data = sums;
    operands->weights = weights;
}

static void run_depthwise(const hc_args *args, const int32_t *weights,
                          const hc_sum_epilogue *epilogue) {
    const state *s = args->kernel->state;
    depthwise_operands operands = {
        .weights = weights, .sum_pitch = sum_pitch(s), .epilogue = *epilogue};
    if (epilogue->weight_zeros.data || epilogue->weight_shift) centre_weights(args, &operands);

    uint8_t zero = (uint8_t)epilogue->source_zero ^ hc_flip_to_unsigned(s->windows.dtype);
    hc_depthwise_fill_padding(args, &s->conv.depthwise, zero);
    hc_depthwise_filter(&(hc_depthwise_job){.args = args,
                                            .plan = &s->conv.depthwise,
                                            .windows = s->windows,
                                            .source = hc_operand_data(args, HC_SOURCE),
                                            .filter = filter_levels,
                                            .context = &operands});
}

static hc_column_list list_of(const hc_args *args, int input) {
    return (hc_column_list){.data = hc_operand_data(args, input),
                            .stride = hc_elements(&args->kernel->in[input]) > 1 ? 1 : 0};
}

/* As they are once the source's levels are unsigned, and the weights signed. */
static void read_zeros(const hc_args *args, hc_sum_epilogue *epilogue) {
    const hc_tensor *in = args->kernel->in;
    const uint8_t *source_zero = hc_operand_data(args, HC_SOURCE_ZERO);
    epilogue->source_zero =
        (source_zero ? *source_zero : 0) ^ hc_flip_to_unsigned(in[HC_SOURCE].dtype);

    hc_column_list zeros = list_of(args, HC_WEIGHT_ZERO);
    int32_t shift = in[HC_WEIGHTS].dtype == ACL_UINT8 ? -HC_SIGN_BIT : 0;
    int32_t any_bits = zeros.data ? 0 : shift;
    for (int64_t i = 0, count = hc_elements(&in[HC_WEIGHT_ZERO]); zeros.data && i < count; i++)
        any_bits |= ((const int32_t *)zeros.data)[i] + shift;
    if (!any_bits) return;

    epilogue->weight_zeros = zeros;
    epilogue->weight_shift = shift;
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    const state *s = k->state;
    int32_t *sums = hc_operand_data(args, HC_WEIGHTS);
    if (s->conv.packs_in_each_run) {
        hc_tensor filters = s->conv.filters;
        filters.data = sums;
        sums = hc_scratch(args, s->conv.packed_at);
        pack(s, &filters, sums);
    }

    hc_sum_epilogue epilogue = {.weight_sums = {.data = sums, .stride = 1},
                                .scales = list_of(args, HC_SUM_SCALE),
                                .addend = hc_operand_data(args, HC_RESIDUAL),
                                .activation = s->conv.product.epilogue.activation,
                                .levels = s->has_levels ? &s->levels : NULL,
                                .result = hc_operand_data(args, k->input_count),
                                .result_pitch = s->columns};
    if (k->in[HC_BIAS].dtype == ACL_INT32)
        epilogue.whole_biases = list_of(args, HC_BIAS);
    else
        epilogue.biases = list_of(args, HC_BIAS);
    read_zeros(args, &epilogue);

    const void *weights = hc_advance(sums, (int64_t)sums_bytes(s));
    if (s->is_depthwise)
        run_depthwise(args, weights, &epilogue);
    else
        hc_integer_multiply(args, &s->product, hc_operand_data(args, HC_SOURCE), weights,
                            &epilogue);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    double rows = (double)hc_elements(hc_kernel_output(k, 0)) / (double)s->columns;
    return 2 * rows * (double)hc_elements(&k->operands[HC_WEIGHTS]);
}

#define INTEGER_OP(op_name, kind, spec)                                                            \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 2,                                                \
                                   .max_inputs = HC_INTEGER_INPUTS,                                \
                                   .dtypes = HC_BYTES,                                             \
                                   .attributes =                                                   \
                                       spec " dtype:i scale:f zero:i " HC_EPILOGUE_ATTRIBUTES,     \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run,                                                     \
                                   .cost = cost}

INTEGER_OP(IntegerMatMul, PRODUCT, "transB:i");
INTEGER_OP(IntegerConv, CONVOLUTION, HC_WINDOW_ATTRIBUTES " group:i");
