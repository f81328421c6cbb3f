/* A formula as an operator, on inputs that broadcast. Quantize and Dequantize are formulas of one
 * step, for a whole tensor whose "scale" and "zero" are known. */
#include <assert.h>
#include <string.h>

#include "ops/define.h"
#include "ops/elementwise/formula.h"
#include "ops/transfer.h"
#include "ops/walk.h"

enum { OUTPUT, FIRST_INPUT };
/* So many elements are evaluated at a time, if any operand has to be gathered. */
enum { BATCH = 1536 };

typedef struct state {
    hc_formula formula;
    bool has_table; /* it takes one byte to another, so it has been evaluated for all of them */
    uint8_t table[UINT8_MAX + 1];
    bool adds_levels;
    hc_level_sum level_sum;
} state;

hc_formula_step hc_formula_step_of(const hc_kernel *k) {
    if (k->op == &hc_op_Quantize || k->op == &hc_op_Dequantize)
        return ((const state *)k->state)->formula.steps[0];

    assert(hc_is_elementwise(k->op));
    const hc_mapping *mapping = k->state;
    hc_formula_step step = {.kind = (int)mapping->function};
    for (int i = 0; i < HC_MAP_PARAMETERS; i++)
        step.parameters[i] = (float)hc_scalar_real(mapping->parameters[i]);
    return step;
}

/* The result is in the order of the first input that has its shape. */
static hc_status describe_result(hc_kernel *k, hc_dtype dtype) {
    const int count = ((const state *)k->state)->formula.input_count;
    hc_tensor shape = k->in[0];
    for (int i = 1; i < count; i++) HC_TRY(hc_broadcast_shapes(&shape, &k->in[i]));
    k->out[0] = hc_dense_like(&shape, dtype);

    for (int i = count - 1; i >= 0; i--) {
        const hc_tensor *x = &k->in[i];
        if (!hc_same_shape(x, &shape) || !hc_is_laid_out(x, hc_order_of(x))) continue;
        hc_lay_out(&k->out[0], hc_order_of(x));
        k->overwrites = i;
    }
    return HC_OK;
}

static hc_status infer_formula(hc_kernel *k) {
    state *s = k->state;
    hc_dtype types[HC_FORMULA_INPUTS], result;
    int count = 0;
    for (; count < HC_FORMULA_INPUTS && hc_present(&k->in[count]); count++) {
        HC_TRY(hc_check_dtype(&k->in[count], "an input", k->op->dtypes));
        types[count] = k->in[count].dtype;
    }
    HC_TRY(hc_formula_read(k->attrs, types, count, &s->formula, &result));
    return describe_result(k, result);
}

static hc_status infer_conversion(hc_kernel *k) {
    state *s = k->state;
    bool quantizes = k->op->variant == HC_QUANTIZE_STEP;
    hc_dtype bytes = k->in[0].dtype;
    hc_levels levels;
    if (quantizes) HC_TRY(hc_kernel_dtype(k, ACL_UINT8, &bytes));
    HC_TRY(hc_levels_read(k->attrs, bytes, &levels));

    hc_formula_step step = {.kind = k->op->variant,
                            .parameters = {levels.scale, (float)levels.zero, levels.is_signed}};
    s->formula = (hc_formula){.input_count = 1, .step_count = 1, .steps = {step}};
    return describe_result(k, quantizes ? bytes : ACL_FLOAT);
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_tensor *y = &k->out[0];
    hc_kernel_stage(k, y, y->dtype, hc_order_of(y));

    /* A large input that lies across the result is quicker to transpose than to gather. */
    for (int i = 0; i < s->formula.input_count; i++) {
        hc_tensor *x = &k->in[i];
        if (!hc_same_shape(x, y)) continue;
        hc_walk walk = hc_walk_plan((hc_tensor[]){*y, *x}, 2);
        if (walk.strides[0][FIRST_INPUT] > 1) hc_kernel_stage(k, x, x->dtype, hc_order_of(y));
    }

    s->has_table = s->formula.input_count == 1 && hc_dtype_in(k->in[0].dtype, HC_BYTES) &&
                   hc_dtype_in(y->dtype, HC_BYTES);
    if (s->has_table) {
        for (size_t i = 0; i < sizeof s->table; i++) s->table[i] = (uint8_t)i;
        hc_formula_evaluate(&s->formula, s->table, (const void *[]){s->table}, sizeof s->table);
    }
    s->adds_levels = k->may_specialize && hc_formula_adds_levels(&s->formula, &s->level_sum);
    return HC_OK;
}

/* A batch is a part of one line of the walk, or several short lines. */
typedef struct job {
    const state *s;
    hc_tensor operands[HC_WALK_OPERANDS];
    hc_walk walk;
    int64_t batch_lines, batches_along, batches_down;
} job;

/* An input's elements, gathered. They serve again if the next batch starts at the same place. */
typedef struct gathered {
    _Alignas(64) float elements[BATCH];
    const void *from;
    int64_t count;
} gathered;

static const void *gather(const job *j, int operand, int64_t offset, int64_t lines, int64_t length,
                          gathered *buffer) {
    const hc_tensor *x = &j->operands[operand];
    const int64_t along = j->walk.strides[0][operand], down = j->walk.strides[1][operand];
    const void *from = hc_element(x, offset);
    if (along == 1 && (lines == 1 || down == length)) return from;
    if (buffer->from == from && buffer->count == lines * length) return buffer->elements;

    hc_tensor to = {.dtype = x->dtype, .data = buffer->elements};
    for (int64_t line = 0; line < lines; line++)
        hc_convert(hc_element(&to, line * length), x->dtype, 1, hc_element(x, offset + line * down),
                   x->dtype, along, length);
    buffer->from = from;
    buffer->count = lines * length;
    return buffer->elements;
}

static void evaluate_batches(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const hc_walk *walk = &j->walk;
    gathered buffers[HC_FORMULA_INPUTS];
    for (int i = 0; i < HC_FORMULA_INPUTS; i++) buffers[i].from = NULL;

    for (int64_t batch = begin; batch < end; batch++) {
        int64_t start = batch % j->batches_along * BATCH, band = batch / j->batches_along;
        int64_t first_line = band % j->batches_down * j->batch_lines;
        int64_t length = HC_MIN(BATCH, walk->dims[0] - start);
        int64_t lines = HC_MIN(j->batch_lines, walk->dims[1] - first_line);
        hc_cursor cursor = hc_walk_seek(walk, band / j->batches_down * walk->dims[1] + first_line);

        const void *inputs[HC_FORMULA_INPUTS] = {0};
        for (int i = FIRST_INPUT; i < walk->count; i++)
            inputs[i - FIRST_INPUT] = gather(j, i, cursor.offsets[i] + start * walk->strides[0][i],
                                             lines, length, &buffers[i - FIRST_INPUT]);

        void *result = hc_element(&j->operands[OUTPUT], cursor.offsets[OUTPUT] + start);
        const hc_byte_loops *loops = &hc_simd_get()->bytes;
        if (j->s->has_table)
            loops->look_up(result, inputs[0], lines * length, j->s->table);
        else if (j->s->adds_levels)
            loops->add_levels(result, inputs[0], inputs[1], lines * length, &j->s->level_sum);
        else
            hc_formula_evaluate(&j->s->formula, result, inputs, lines * length);
    }
}

static hc_status run(const hc_args *args) {
    job j = {.s = args->kernel->state, .operands = {hc_output(args, 0)}};
    const hc_formula *formula = &j.s->formula;
    for (int i = 0; i < formula->input_count; i++) {
        hc_tensor x = hc_input(args, i);
        j.operands[FIRST_INPUT + i] = hc_view_broadcast(&x, &j.operands[OUTPUT]);
    }
    j.walk = hc_walk_plan(j.operands, FIRST_INPUT + formula->input_count);
    if (j.walk.rank == 1) j.walk.dims[j.walk.rank++] = 1;

    int64_t length = j.walk.dims[0];
    j.batch_lines = HC_MAX(BATCH / length, 1);
    j.batches_along = hc_divide_up(length, BATCH);
    j.batches_down = hc_divide_up(j.walk.dims[1], j.batch_lines);

    int64_t batches = hc_walk_lines(&j.walk) / j.walk.dims[1] * j.batches_down * j.batches_along;
    int64_t passes = j.s->has_table || j.s->adds_levels ? 1 : 1 + formula->step_count / 2;
    hc_parallel_for(batches, passes * (hc_elements(&j.operands[OUTPUT]) / batches),
                    evaluate_batches, &j);
    return HC_OK;
}

#define FORMULA_OP(op_name, inputs, types, spec, ...)                                              \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = (inputs),                                         \
                                   .dtypes = (types),                                              \
                                   .attributes = (spec),                                           \
                                   .state_size = sizeof(state),                                    \
                                   .plan = plan,                                                   \
                                   .run = run,                                                     \
                                   __VA_ARGS__}

FORMULA_OP(Formula, HC_FORMULA_INPUTS, HC_TYPE(ACL_FLOAT) | HC_BYTES, HC_FORMULA_ATTRIBUTES,
           .infer = infer_formula);
FORMULA_OP(Quantize, 1, HC_TYPE(ACL_FLOAT), "scale:f zero:i dtype:i", .variant = HC_QUANTIZE_STEP,
           .infer = infer_conversion);
FORMULA_OP(Dequantize, 1, HC_BYTES, "scale:f zero:i", .variant = HC_DEQUANTIZE_STEP,
           .infer = infer_conversion);
