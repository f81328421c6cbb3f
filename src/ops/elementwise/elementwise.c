/* Turns each row of functions.h into an operator. The attribute "dtype" overrides the type that
 * the inputs promote to, for front ends with rules of their own. */
#include <assert.h>
#include <complex.h>

#include "ops/define.h"
#include "ops/elementwise/map.h"
#include "ops/transfer.h"

#define SPEC(spec, ...) spec "dtype:i"
#define DEFAULTS(spec, ...) __VA_ARGS__

static const struct {
    hc_type_rule rule;
    const char *names[HC_MAP_PARAMETERS];
    double defaults[HC_MAP_PARAMETERS];
} functions[] = {
#define X(name, arity, rule, parameters, ...) {HC_##rule, DEFAULTS parameters},
    HC_FUNCTIONS(X, X, X)
#undef X
};

static hc_status complex_type(const hc_kernel *k, hc_dtype *common) {
    HC_CHECK(hc_simd_get()->complex_map[k->op->variant][HC_F32], "the inputs cannot be %s",
             hc_dtype_name(*common));
    int64_t chosen = hc_attr_int(k->attrs, "dtype", *common);
    HC_CHECK(hc_dtype_is_complex((hc_dtype)chosen), "an input is %s, and the result is not",
             hc_dtype_name(*common));
    *common = (hc_dtype)chosen;
    return HC_OK;
}

static hc_status common_type(const hc_kernel *k, hc_dtype *common) {
    int first_with_a_say = functions[k->op->variant].rule == HC_SELECTS ? 1 : 0;
    if (first_with_a_say) HC_TRY(hc_check_dtype(&k->in[0], "the condition", HC_ARITHMETIC));
    *common = k->in[first_with_a_say].dtype;
    for (int i = first_with_a_say; i < k->input_count; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "an input", k->op->dtypes));
        *common = hc_dtype_promote(*common, k->in[i].dtype);
    }
    if (hc_dtype_is_complex(*common)) return complex_type(k, common);
    HC_TRY(hc_kernel_dtype(k, *common, common));

    hc_map_loop *const *loops = hc_simd_get()->map[k->op->variant];
    if (!loops[HC_I64] && !hc_dtype_is_float(*common)) *common = ACL_FLOAT;
    HC_CHECK(loops[hc_compute_for(*common)], "the inputs must be integers, and one is %s",
             hc_dtype_name(*common));
    return HC_OK;
}

/* The result lies as the first input does that has its shape and no gaps. That lets channels-last
 * pass through. */
static void follow_layout(hc_kernel *k) {
    for (int i = 0; i < k->input_count; i++) {
        if (!hc_same_shape(&k->in[i], &k->out[0])) continue;
        hc_order order = hc_order_of(&k->in[i]);
        if (!hc_is_laid_out(&k->in[i], order)) continue;

        hc_lay_out(&k->out[0], order);
        return;
    }
}

/* pow() takes ten to fifty times as long as these. */
static void specialize_power(const hc_tensor *exponent, hc_mapping *mapping) {
    static const struct {
        double exponent;
        hc_function function;
    } powers[] = {{-2, HC_FN_InverseSquare},
                  {-1, HC_FN_Reciprocal},
                  {-0.5, HC_FN_MinusHalfPower},
                  {0.5, HC_FN_HalfPower},
                  {1, HC_FN_FirstPower},
                  {2, HC_FN_Square},
                  {3, HC_FN_Cube}};
    if (mapping->compute == HC_I64 || !exponent->data || hc_elements(exponent) != 1) return;

    double complex value;
    hc_convert(&value, ACL_COMPLEX128, 1, exponent->data, exponent->dtype, 1, 1);
    for (size_t i = 0; i < HC_COUNT(powers); i++) {
        if (powers[i].exponent != value) continue;
        mapping->function = powers[i].function;
        mapping->input_count = 1;
    }
}

static hc_status infer(hc_kernel *k) {
    hc_mapping *mapping = k->state;
    hc_dtype common;
    HC_TRY(common_type(k, &common));

    *mapping = (hc_mapping){.function = (hc_function)k->op->variant,
                            .compute = hc_compute_for(common),
                            .input_count = k->input_count,
                            .is_complex = hc_dtype_is_complex(common)};
    for (int i = 0; i < HC_MAP_PARAMETERS && functions[mapping->function].names[i]; i++)
        mapping->parameters[i] = hc_attr_scalar(k->attrs, functions[mapping->function].names[i],
                                                functions[mapping->function].defaults[i]);

    hc_tensor shape = k->in[0];
    for (int i = 1; i < k->input_count; i++) HC_TRY(hc_broadcast_shapes(&shape, &k->in[i]));

    hc_type_rule rule = functions[mapping->function].rule;
    if (rule == HC_KEEPS_FIRST && !hc_attr_find(k->attrs, "dtype")) common = k->in[0].dtype;
    if (mapping->function == HC_FN_Abs) common = hc_real_dtype(common);
    k->out[0] = hc_dense_like(&shape, rule == HC_COMPARES ? ACL_BOOL : common);
    follow_layout(k);
    k->overwrites = 0;

    if (mapping->function == HC_FN_Pow) specialize_power(&k->in[1], mapping);
    return HC_OK;
}

static hc_status run(const hc_args *args) {
    hc_tensor inputs[HC_MAP_INPUTS], out = hc_output(args, 0);
    for (int i = 0; i < args->kernel->input_count; i++) inputs[i] = hc_input(args, i);
    return hc_map(args->kernel->state, &out, inputs);
}

#define X(op_name, arity, rule, parameters, ...)                                                   \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = (arity),                                          \
                                   .max_inputs = (arity),                                          \
                                   .dtypes = HC_ARITHMETIC | HC_COMPLEX,                           \
                                   .attributes = SPEC parameters,                                  \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(hc_mapping),                               \
                                   .variant = HC_FN_##op_name,                                     \
                                   .infer = infer,                                                 \
                                   .run = run};
HC_FUNCTIONS(X, X, X)
#undef X

bool hc_function_is_real_valued(hc_function function) {
    return function == HC_FN_Abs || functions[function].rule == HC_COMPARES;
}

bool hc_is_elementwise(const hc_op *op) {
    return op->run == run;
}

const char *hc_elementwise_parameter(const hc_op *op, int index) {
    assert(hc_is_elementwise(op));
    return index < HC_MAP_PARAMETERS ? functions[op->variant].names[index] : NULL;
}
