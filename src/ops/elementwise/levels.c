/* Converting levels whose scale is a tensor. fused.c has those whose scale is an attribute. */
#include "ops/define.h"
#include "ops/elementwise/formula.h"
#include "ops/transfer.h"

enum { LEVELS, SCALE, ZERO };

/* ---- DynamicQuantize: ONNX's DynamicQuantizeLinear, whose range is its input's and 0 ---- */

static hc_status infer_dynamic(hc_kernel *k) {
    HC_CHECK(k->output_count == 3, "it must have 3 outputs");
    k->out[LEVELS] = hc_dense_like(&k->in[0], ACL_UINT8);
    hc_lay_out(&k->out[LEVELS], hc_order_of(&k->in[0]));
    k->out[SCALE] = hc_dense(ACL_FLOAT, 0, NULL);
    k->out[ZERO] = hc_dense(ACL_UINT8, 0, NULL);
    return HC_OK;
}

static hc_status plan_dynamic(hc_kernel *k) {
    hc_order order = hc_order_of(&k->out[LEVELS]);
    hc_kernel_stage(k, &k->in[0], ACL_FLOAT, order);
    hc_kernel_stage(k, &k->out[LEVELS], ACL_UINT8, order);
    *(hc_thread_scratch *)k->state = hc_kernel_thread_scratch(k, sizeof(hc_span_of_values));
    return HC_OK;
}

typedef struct job {
    const hc_args *args;
    const float *x;
    uint8_t *y;
    hc_levels levels;
} job;

static hc_span_of_values *span_of(const job *j, int thread) {
    return hc_scratch_of(j->args, *(const hc_thread_scratch *)j->args->kernel->state, thread);
}

static void measure_part(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    hc_simd_get()->bytes.widen_span(span_of(j, thread), j->x + begin, end - begin);
}

static void quantize_part(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    hc_simd_get()->bytes.quantize(j->y + begin, j->x + begin, end - begin, &j->levels);
}

static hc_status run_dynamic(const hc_args *args) {
    const hc_byte_loops *loops = &hc_simd_get()->bytes;
    const int64_t count = hc_elements(&args->kernel->in[0]);
    job j = {.args = args, .x = hc_input(args, 0).data, .y = hc_output(args, LEVELS).data};

    hc_span_of_values span = {0};
    for (int thread = 0; thread < hc_thread_count(); thread++) *span_of(&j, thread) = span;
    hc_parallel_for(count, 1, measure_part, &j);
    for (int thread = 0; thread < hc_thread_count(); thread++)
        loops->widen_span(&span, (float[]){span_of(&j, thread)->low, span_of(&j, thread)->high}, 2);

    uint8_t *zero = hc_output(args, ZERO).data;
    j.levels.scale = span.high == span.low ? 1 : (span.high - span.low) / UINT8_MAX;
    loops->quantize(zero, &(float){-span.low}, 1, &j.levels);
    j.levels.zero = *zero;
    *(float *)hc_output(args, SCALE).data = j.levels.scale;

    hc_parallel_for(count, 1, quantize_part, &j);
    return HC_OK;
}

const hc_op hc_op_DynamicQuantize = {
    .name = "DynamicQuantize",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 3,
    .dtypes = HC_TYPE(ACL_FLOAT),
    .state_size = sizeof(hc_thread_scratch),
    .infer = infer_dynamic,
    .plan = plan_dynamic,
    .run = run_dynamic,
};

/* ---- DequantizeWeights: (levels - zero) * scale, where those two broadcast ----
 *
 * It is never folded, so that the layer that reads it can take the levels themselves. */

static hc_status infer_weights(hc_kernel *k) {
    const hc_tensor *levels = &k->in[LEVELS];
    HC_TRY(hc_check_dtype(&k->in[SCALE], "the scale", HC_TYPE(ACL_FLOAT)));
    HC_TRY(hc_check_dtype(&k->in[ZERO], "the zero point", HC_TYPE(levels->dtype)));
    for (int i = SCALE; i <= ZERO; i++)
        HC_CHECK(!hc_present(&k->in[i]) || hc_broadcasts_to(&k->in[i], levels),
                 "%s does not broadcast to %s", HC_SHAPE(&k->in[i]), HC_SHAPE(levels));
    k->out[0] = hc_dense_like(levels, ACL_FLOAT);
    return HC_OK;
}

static hc_status run_weights(const hc_args *args) {
    hc_tensor y = hc_output(args, 0), levels = hc_input(args, LEVELS), zero = hc_input(args, ZERO);
    hc_mapping mapping = {HC_FN_Sub, HC_F32, .input_count = 2, .parameters = {{.real = 1}}};
    hc_transfer(&y, &levels);
    if (hc_present(&zero)) HC_TRY(hc_map(&mapping, &y, (hc_tensor[]){y, zero}));

    mapping.function = HC_FN_Mul;
    return hc_map(&mapping, &y, (hc_tensor[]){y, hc_input(args, SCALE)});
}

const hc_op hc_op_DequantizeWeights = {
    .name = "DequantizeWeights",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_BYTES,
    .infer = infer_weights,
    .run = run_weights,
};
