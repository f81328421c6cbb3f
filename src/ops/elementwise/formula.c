#include "ops/elementwise/formula.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "ops/define.h"

enum { SCALE, ZERO, IS_SIGNED }; /* parameters */
enum { VALUES = HC_FORMULA_INPUTS + HC_FORMULA_STEPS };
/* Every step's results for this many elements fit the first-level cache together. */
enum { STRETCH = 384 };

#define X(name, arity, ...) {#name, arity},
static const struct {
    const char *name;
    int arity;
} kinds[HC_STEP_KINDS] = {HC_FUNCTIONS(X, X, X){"Constant", 0}, {"Quantize", 1}, {"Dequantize", 1}};
#undef X

int hc_formula_arity(int kind) {
    return kinds[kind].arity;
}

bool hc_is_plain_scale(double scale) {
    return scale >= 0x1p-60 && scale <= 0x1p60;
}

static hc_status check_levels(double scale, double zero, hc_dtype dtype) {
    HC_CHECK(hc_dtype_in(dtype, HC_BYTES), "levels cannot be %s", hc_dtype_name(dtype));
    HC_CHECK(hc_is_plain_scale(scale), "the scale is %g", scale);
    HC_CHECK(zero >= (double)hc_dtype_limit(dtype, false) &&
                 zero <= (double)hc_dtype_limit(dtype, true),
             "the zero point is %g, which is not %s", zero, hc_dtype_name(dtype));
    return HC_OK;
}

hc_status hc_levels_read(hc_attrs attrs, hc_dtype dtype, hc_levels *levels) {
    double scale = hc_attr_real(attrs, "scale", 1);
    int64_t zero = hc_attr_int(attrs, "zero", 0);
    HC_TRY(check_levels(scale, (double)zero, dtype));
    *levels = (hc_levels){.scale = (float)scale, .zero = (int)zero, .is_signed = dtype == ACL_INT8};
    return HC_OK;
}

/* ---- As attributes ---- */

hc_status hc_formula_write(hc_arena *arena, const hc_formula *formula, hc_attrs *attrs) {
    enum { LONGEST_NAME = 40 };
    char names[HC_FORMULA_STEPS * LONGEST_NAME], *end = names;
    int64_t operands[HC_FORMULA_STEPS * HC_MAP_INPUTS];
    double parameters[HC_FORMULA_STEPS][HC_MAP_PARAMETERS];
    size_t operand_count = 0;

    for (int s = 0; s < formula->step_count; s++) {
        const hc_formula_step *step = &formula->steps[s];
        assert(strlen(kinds[step->kind].name) < LONGEST_NAME);
        if (s > 0) *end++ = ',';
        end = stpcpy(end, kinds[step->kind].name);
        for (int i = 0; i < kinds[step->kind].arity; i++)
            operands[operand_count++] = step->operands[i];
        for (int i = 0; i < HC_MAP_PARAMETERS; i++) parameters[s][i] = step->parameters[i];
    }

    hc_attr reals = {.name = "parameters",
                     .kind = HC_ATTR_REALS,
                     .count = (size_t)formula->step_count * HC_MAP_PARAMETERS,
                     .data = parameters};
    hc_attrs all =
        HC_ATTRS(HC_STRING("steps", names), HC_INTS("operands", operands, operand_count), reals);
    return hc_attrs_merge(arena, all, HC_NO_ATTRS, attrs);
}

static hc_status find_kind(const char *name, size_t length, int *kind) {
    for (*kind = 0; *kind < HC_STEP_KINDS; ++*kind) {
        const char *known = kinds[*kind].name;
        bool takes_floats = *kind >= HC_FUNCTION_COUNT || hc_simd_get()->map[*kind][HC_F32];
        if (strncmp(known, name, length) == 0 && !known[length] && takes_floats) return HC_OK;
    }
    return hc_fail(HC_INVALID, "a formula cannot have the step \"%.*s\"", (int)length, name);
}

static hc_status read_names(const char *names, hc_formula *formula) {
    do {
        size_t length = strcspn(names, ",");
        HC_CHECK(formula->step_count < HC_FORMULA_STEPS, "a formula has at most %d steps",
                 HC_FORMULA_STEPS);
        HC_TRY(find_kind(names, length, &formula->steps[formula->step_count++].kind));
        names += length;
    } while (*names++);
    return HC_OK;
}

static hc_dtype type_of_levels(const hc_formula_step *step) {
    return step->parameters[IS_SIGNED] != 0 ? ACL_INT8 : ACL_UINT8;
}

static hc_dtype operand_type(const hc_formula_step *step) {
    return step->kind == HC_DEQUANTIZE_STEP ? type_of_levels(step) : ACL_FLOAT;
}

static hc_dtype result_type(const hc_formula_step *step) {
    return step->kind == HC_QUANTIZE_STEP ? type_of_levels(step) : ACL_FLOAT;
}

hc_status hc_formula_read(hc_attrs attrs, const hc_dtype *inputs, int input_count,
                          hc_formula *formula, hc_dtype *result) {
    assert(input_count <= HC_FORMULA_INPUTS);
    const hc_attr *operands = hc_attr_find(attrs, "operands");
    const hc_attr *parameters = hc_attr_find(attrs, "parameters");
    *formula = (hc_formula){.input_count = input_count};
    HC_TRY(read_names(hc_attr_string(attrs, "steps", ""), formula));
    HC_CHECK(operands && parameters &&
                 parameters->count == (size_t)formula->step_count * HC_MAP_PARAMETERS,
             "a formula needs operands, and %d parameters for each step", HC_MAP_PARAMETERS);

    hc_dtype types[VALUES];
    memcpy(types, inputs, (size_t)input_count * sizeof *inputs);
    size_t next = 0;
    for (int s = 0; s < formula->step_count; s++) {
        hc_formula_step *step = &formula->steps[s];
        for (int i = 0; i < HC_MAP_PARAMETERS; i++)
            step->parameters[i] =
                (float)hc_attr_real_at(parameters, (size_t)s * HC_MAP_PARAMETERS + i);
        if (step->kind == HC_QUANTIZE_STEP || step->kind == HC_DEQUANTIZE_STEP)
            HC_TRY(check_levels(step->parameters[SCALE], step->parameters[ZERO],
                                type_of_levels(step)));

        for (int i = 0; i < kinds[step->kind].arity; i++, next++) {
            int64_t value = next < operands->count ? ((const int64_t *)operands->data)[next] : -1;
            HC_CHECK(value >= 0 && value < input_count + s && types[value] == operand_type(step),
                     "step %d of the formula lacks an earlier value of %s", s,
                     hc_dtype_name(operand_type(step)));
            step->operands[i] = (uint8_t)value;
        }
        *result = types[input_count + s] = result_type(step);
    }
    HC_CHECK(next == operands->count, "the formula has too many operands");
    return HC_OK;
}

/* ---- Evaluating ---- */

static hc_levels levels_of(const hc_formula_step *step) {
    const float *p = step->parameters;
    return (hc_levels){.scale = p[SCALE], .zero = (int)p[ZERO], .is_signed = p[IS_SIGNED] != 0};
}

/* The step that gives one of another's operands, if it is of this kind. Either may be NULL. */
static const hc_formula_step *step_before(const hc_formula *formula, const hc_formula_step *user,
                                          int operand, int kind) {
    int index = user ? user->operands[operand] - formula->input_count : -1;
    return index >= 0 && formula->steps[index].kind == kind ? &formula->steps[index] : NULL;
}

bool hc_formula_adds_levels(const hc_formula *formula, hc_level_sum *sum) {
    const hc_formula_step *last = &formula->steps[formula->step_count - 1];
    if (formula->input_count != 2 || last->kind != HC_QUANTIZE_STEP) return false;

    const hc_formula_step *relu = step_before(formula, last, 0, HC_FN_Relu);
    const hc_formula_step *add = step_before(formula, relu ? relu : last, 0, HC_FN_Add);
    const hc_formula_step *a = step_before(formula, add, 0, HC_DEQUANTIZE_STEP);
    const hc_formula_step *b = step_before(formula, add, 1, HC_DEQUANTIZE_STEP);
    if (!a || !b || add->parameters[0] != 1) return false;

    const hc_formula_step *first = a->operands[0] == 0 ? a : b, *second = first == a ? b : a;
    *sum = (hc_level_sum){.a = levels_of(first),
                          .b = levels_of(second),
                          .result = levels_of(last),
                          .low = relu ? 0 : -INFINITY};
    return first->operands[0] == 0 && second->operands[0] == 1;
}

static void take_step(const hc_simd *simd, const hc_formula_step *step, void *to,
                      const void *const *values, int64_t count) {
    const float *p = step->parameters;
    const void *in[HC_MAP_INPUTS];
    for (int i = 0; i < HC_MAP_INPUTS; i++) in[i] = values[step->operands[i]];

    if (step->kind < HC_FUNCTION_COUNT) {
        const hc_scalar parameters[] = {{.real = p[0]}, {.real = p[1]}, {.real = p[2]}};
        simd->map[step->kind][HC_F32](to, in, count, parameters);
    } else if (step->kind == HC_CONSTANT_STEP) {
        simd->load[HC_F32][ACL_FLOAT](to, p, 0, count);
    } else {
        hc_levels levels = levels_of(step);
        if (step->kind == HC_QUANTIZE_STEP)
            simd->bytes.quantize(to, in[0], count, &levels);
        else
            simd->bytes.dequantize(to, in[0], count, &levels);
    }
}

void hc_formula_evaluate(const hc_formula *formula, void *result, const void *const *inputs,
                         int64_t count) {
    const hc_simd *simd = hc_simd_get();
    const int first_step = formula->input_count, last = formula->step_count - 1;
    _Alignas(64) float results[HC_FORMULA_STEPS][STRETCH];

    size_t sizes[VALUES] = {0};
    for (const hc_formula_step *step = formula->steps; step <= formula->steps + last; step++)
        for (int i = 0; i < kinds[step->kind].arity; i++)
            sizes[step->operands[i]] = hc_dtype_size(operand_type(step));
    size_t result_size = hc_dtype_size(result_type(&formula->steps[last]));

    const void *values[VALUES] = {0};
    for (int64_t done = 0; done < count; done += STRETCH) {
        for (int i = 0; i < first_step; i++) values[i] = (const char *)inputs[i] + done * sizes[i];
        for (int s = 0; s <= last; s++) {
            void *to = s == last ? (void *)((char *)result + done * result_size) : results[s];
            bool is_still_there =
                formula->steps[s].kind == HC_CONSTANT_STEP && done > 0 && s < last;
            if (!is_still_there)
                take_step(simd, &formula->steps[s], to, values, HC_MIN(STRETCH, count - done));
            values[first_step + s] = to;
        }
    }
}
