/* A formula is several elementwise steps in float32, done on a few elements at a time so that what
 * lies between the steps never reaches memory. It is an operator of its own, or an epilogue.
 *
 * Its values are numbered: first the inputs, then each step's result. The last is the formula's.
 * It is stored in three attributes:
 *
 *     steps        names, joined by commas: elementwise operators, Quantize, Dequantize, Constant
 *     operands     the values that each step reads
 *     parameters   three for each step. Quantize and Dequantize have a scale, a zero, and 1 if
 *                  the levels are signed. Constant has its number. */
#pragma once

#include "ops/elementwise/map.h"

#define HC_FORMULA_ATTRIBUTES "steps:s operands:I parameters:F"
#define HC_BYTES (HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8))

enum { HC_FORMULA_INPUTS = 4, HC_FORMULA_STEPS = 12 };
/* The steps that are not an hc_function. */
enum { HC_CONSTANT_STEP = HC_FUNCTION_COUNT, HC_QUANTIZE_STEP, HC_DEQUANTIZE_STEP, HC_STEP_KINDS };

typedef struct hc_formula_step {
    int kind;
    uint8_t operands[HC_MAP_INPUTS];
    float parameters[HC_MAP_PARAMETERS];
} hc_formula_step;

struct hc_formula {
    int input_count, step_count;
    hc_formula_step steps[HC_FORMULA_STEPS];
};

/* How many values a kind of step reads. */
int hc_formula_arity(int kind);
/* The step that an elementwise, Quantize or Dequantize kernel is, but for its operands. */
hc_formula_step hc_formula_step_of(const hc_kernel *k);

hc_status hc_formula_write(hc_arena *arena, const hc_formula *formula, hc_attrs *attrs);
/* Checks it against the types of its inputs, and gives that of its result. */
hc_status hc_formula_read(hc_attrs attrs, const hc_dtype *inputs, int input_count,
                          hc_formula *formula, hc_dtype *result);

/* On any number of contiguous elements, and this thread. The result may be one of the inputs. */
void hc_formula_evaluate(const hc_formula *formula, void *result, const void *const *inputs,
                         int64_t count);

/* Whether all that it does is add two inputs' levels, perhaps with Relu, as a residual block does.
 */
bool hc_formula_adds_levels(const hc_formula *formula, hc_level_sum *sum);

/* From the attributes "scale" and "zero". */
hc_status hc_levels_read(hc_attrs attrs, hc_dtype dtype, hc_levels *levels);
/* Whether quantising with it keeps the order of numbers, and undoes dequantising. */
bool hc_is_plain_scale(double scale);
