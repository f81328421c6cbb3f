/* Elementwise operators. */
#include "aclnn/arguments/elementwise.h"
#include "ops/compose/pointwise.h"

static hc_value map(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values operands,
                    hc_dtypes dtypes) {
    hc_dtype dtype = hc_result_type(hc_first_values(operands.items, op->max_inputs));
    HC_NEED(e, hc_dtype_in(hc_real_dtype(dtype), dtypes), "the operands cannot be %s",
            hc_dtype_name(dtype));
    return attrs.count ? hc_apply(e, op, attrs, operands, dtype)
                       : hc_apply_promoted(e, op, operands);
}

void hc_translate_map(hc_emitter *e, const hc_map_arguments *a) {
    hc_give(e, a->out, map(e, a->op, a->attrs, a->operands, HC_ARITHMETIC));
}

void hc_translate_map_numbers(hc_emitter *e, const hc_map_numbers_arguments *a) {
    hc_give(e, a->out, map(e, a->op, a->attrs, a->operands, HC_NUMBERS));
}

void hc_translate_map_floats(hc_emitter *e, const hc_map_floats_arguments *a) {
    hc_give(e, a->out, map(e, a->op, a->attrs, a->operands, HC_FLOATS));
}

/* A float16 0.1 equals the scalar 0.1, so both sides are rounded first. */
void hc_translate_map_compare(hc_emitter *e, const hc_map_compare_arguments *a) {
    hc_value left = a->operands.items[0], right = a->operands.items[1];
    hc_dtype dtype = hc_result_type(a->operands);
    if (hc_dtype_in(dtype, HC_HALVES)) {
        left = hc_emit_cast(e, left, dtype);
        right = hc_emit_cast(e, right, dtype);
    }
    hc_give(e, a->out, hc_apply(e, a->op, HC_NO_ATTRS, HC_VALUES(left, right), dtype));
}

void hc_translate_invert(hc_emitter *e, const hc_invert_arguments *a) {
    hc_give(e, a->out,
            a->self->dtype == ACL_BOOL ? HC_OP(e, Not, a->self) : HC_OP(e, BitwiseNot, a->self));
}

void hc_translate_subtract_from(hc_emitter *e, const hc_subtract_from_arguments *a) {
    hc_give(e, a->out, hc_apply_promoted(e, &hc_op_Sub, HC_VALUES(a->other, a->self, a->alpha)));
}

void hc_translate_divide(hc_emitter *e, const hc_divide_arguments *a) {
    enum { EXACT, TOWARD_ZERO, DOWN };
    hc_values operands = HC_VALUES(a->self, a->other);
    HC_ENSURE(e, a->mode == EXACT || (a->self->dtype != ACL_BOOL && a->other->dtype != ACL_BOOL),
              "bool cannot be divided with rounding");
    hc_dtype dtype = hc_result_type(operands);
    HC_ENSURE(e, a->mode == EXACT || !hc_dtype_is_complex(dtype),
              "complex numbers cannot be divided with rounding");
    if (a->mode == EXACT && !hc_dtype_is_float(hc_real_dtype(dtype))) dtype = ACL_FLOAT;

    if (a->mode == TOWARD_ZERO && hc_dtype_is_float(dtype)) {
        hc_value ratio = hc_apply(e, &hc_op_Div, HC_NO_ATTRS, operands, hc_working_dtype(dtype));
        hc_give(e, a->out, HC_OP(e, Trunc, ratio));
    } else {
        const hc_op *op = a->mode == DOWN ? &hc_op_FloorDiv : &hc_op_Div;
        hc_give(e, a->out, hc_apply(e, op, HC_NO_ATTRS, operands, dtype));
    }
}

void hc_translate_clamp(hc_emitter *e, const hc_clamp_arguments *a) {
    HC_ENSURE(e, a->min || a->max, "min and max are both NULL");
    if (a->min && a->max)
        hc_give(e, a->out, hc_apply_promoted(e, &hc_op_Clip, HC_VALUES(a->self, a->min, a->max)));
    else if (a->min)
        hc_give(e, a->out, hc_apply_promoted(e, &hc_op_Max, HC_VALUES(a->self, a->min)));
    else
        hc_give(e, a->out, hc_apply_promoted(e, &hc_op_Min, HC_VALUES(a->self, a->max)));
}

void hc_translate_where(hc_emitter *e, const hc_where_arguments *a) {
    hc_dtype dtype = hc_result_type(HC_VALUES(a->self, a->other));
    hc_give(
        e, a->out,
        hc_apply(e, &hc_op_Where, HC_NO_ATTRS, HC_VALUES(a->condition, a->self, a->other), dtype));
}

void hc_translate_masked_fill(hc_emitter *e, const hc_masked_fill_arguments *a) {
    hc_value value = hc_emit_cast(e, hc_single(e, "value", a->value), a->self->dtype);
    hc_give(e, a->out, HC_OP(e, Where, a->mask, value, a->self));
}

void hc_translate_sum_list(hc_emitter *e, const hc_sum_list_arguments *a) {
    hc_dtype dtype = hc_result_type(a->tensors);
    hc_value *terms = hc_value_list(e, a->tensors.count);
    for (int i = 0; i < a->tensors.count && hc_emitting(e); i++)
        terms[i] = hc_emit_widened(e, hc_emit_cast(e, a->tensors.items[i], dtype));
    if (hc_emitting(e))
        hc_give(e, a->out, hc_chain(e, &hc_op_Add, hc_first_values(terms, a->tensors.count)));
}
