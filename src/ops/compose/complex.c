#include "ops/compose/complex.h"

#include <string.h>

#include "ops/complex/kernels.h"
#include "ops/transfer.h"

bool hc_is_number(hc_value constant, double number) {
    double parts[HC_PARTS];
    if (!constant->data) return false; /* the stand-in */
    hc_convert(parts, ACL_COMPLEX128, 1, constant->data, constant->dtype, 1, 1);
    return parts[HC_REAL_PART] == number && parts[HC_IMAGINARY_PART] == 0;
}

hc_value hc_part_of(hc_emitter *e, hc_value z, hc_part part) {
    if (!hc_emitting(e)) return &hc_stand_in;
    if (hc_dtype_is_complex(z->dtype)) return e->sink->part(e, z, part);
    return part == HC_REAL_PART ? z : hc_emit_filled(e, z->dtype, z->rank, z->dims, 0);
}

hc_value hc_complex(hc_emitter *e, hc_value real, hc_value imaginary, hc_dtype dtype) {
    HC_NEED(e, e->sink->part, "tensors of %s are not supported", hc_dtype_name(dtype));
    return HC_OP_WITH(e, Complex, HC_INT("dtype", dtype), real, imaginary);
}

/* ---- Kernels for real numbers ---- */

typedef struct call {
    const hc_op *op;
    hc_attrs attrs;
    hc_values inputs;
    unsigned values; /* HC_INPUT(i) holds numbers, and not indices or a shape */
    hc_dtype dtype;  /* of the result */
} call;

/* complex32 computes in float32, as float16 does. */
static hc_value wide_part(hc_emitter *e, hc_value z, hc_part part) {
    return hc_emit_widened(e, hc_part_of(e, z, part));
}

/* For kernels that only move and add. */
static hc_value each_part(hc_emitter *e, const call *c) {
    const char *reduction = hc_attr_string(c->attrs, "reduction", "none");
    HC_NEED(e, strcmp(reduction, "none") == 0 || strcmp(reduction, "add") == 0,
            "complex numbers cannot be scattered with the reduction '%s'", reduction);

    hc_attrs attrs = c->attrs;
    if (hc_attr_find(attrs, "dtype")) {
        hc_attrs real = HC_ATTRS(HC_INT("dtype", hc_real_dtype(c->dtype)));
        hc_emitter_note(e, hc_attrs_merge(e->arena, c->attrs, real, &attrs));
    }

    hc_value *inputs = hc_value_list(e, c->inputs.count), results[HC_PARTS];
    if (!inputs) return &hc_stand_in;
    for (hc_part part = HC_REAL_PART; part < HC_PARTS; part++) {
        for (int i = 0; i < c->inputs.count; i++) {
            hc_value input = c->inputs.items[i];
            inputs[i] = input && (c->values & HC_INPUT(i)) ? hc_part_of(e, input, part) : input;
        }
        results[part] = hc_emit_op(e, c->op, attrs, hc_first_values(inputs, c->inputs.count));
    }
    return hc_complex(e, results[HC_REAL_PART], results[HC_IMAGINARY_PART], c->dtype);
}

static hc_value of_magnitudes(hc_emitter *e, const call *c) {
    assert(c->inputs.count == 1);
    return hc_emit_op(e, c->op, c->attrs, HC_VALUES(HC_OP(e, Abs, c->inputs.items[0])));
}

/* Four real products, of which two add to the others. */
static hc_value multiply_matrices(hc_emitter *e, const call *c) {
    HC_NEED(e, c->inputs.count == 2 && !hc_attr_find(c->attrs, "alpha"),
            "a complex product has no epilogue");
    hc_value a[HC_PARTS], b[HC_PARTS];
    for (hc_part part = HC_REAL_PART; part < HC_PARTS; part++) {
        a[part] = wide_part(e, c->inputs.items[0], part);
        b[part] = wide_part(e, c->inputs.items[1], part);
    }

    hc_attrs subtracting = HC_NO_ATTRS;
    hc_emitter_note(
        e, hc_attrs_merge(e->arena, c->attrs, HC_ATTRS(HC_REAL("alpha", -1)), &subtracting));

    enum { RE = HC_REAL_PART, IM = HC_IMAGINARY_PART };
    hc_value real = hc_emit_op(e, c->op, c->attrs, HC_VALUES(a[RE], b[RE]));
    real = hc_emit_op(e, c->op, subtracting, HC_VALUES(a[IM], b[IM], NULL, real));
    hc_value imaginary = hc_emit_op(e, c->op, c->attrs, HC_VALUES(a[RE], b[IM]));
    imaginary = hc_emit_op(e, c->op, c->attrs, HC_VALUES(a[IM], b[RE], NULL, imaginary));
    return hc_complex(e, real, imaginary, c->dtype);
}

static hc_value scan(hc_emitter *e, const call *c) {
    hc_value z = hc_emit_cast(e, c->inputs.items[0], c->dtype);
    int axis = 0, last = z->rank - 1;
    if (!HC_ATTEMPT(e, hc_axis_resolve(hc_attr_int(c->attrs, "axis", 0), z->rank, &axis)))
        return &hc_stand_in;

    hc_value rows = hc_emit_move_axis(e, z, axis, last);
    hc_value totals = HC_OP_WITH(e, ComplexScan, HC_INT("adds", c->op == &hc_op_CumSum), rows);
    return hc_emit_move_axis(e, totals, last, axis);
}

/* Over each axis in turn, from the last. No axes means all. */
static hc_value multiply_all(hc_emitter *e, const call *c) {
    hc_value z = hc_emit_cast(e, c->inputs.items[0], c->dtype);
    hc_int_list listed;
    unsigned axes = 0;
    if (!HC_ATTEMPT(e, hc_int_list_read(c->attrs, "axes", HC_ABSENT, &listed)) ||
        !HC_ATTEMPT(e, hc_axes_resolve(listed.values, listed.count, z->rank, &axes)))
        return &hc_stand_in;

    for (int d = z->rank - 1; d >= 0 && hc_emitting(e); d--) {
        if (axes && !(axes >> d & 1)) continue;
        hc_value rows = hc_emit_move_axis(e, z, d, z->rank - 1);
        z = HC_OP_WITH(e, ComplexScan, HC_INT("last_only", 1), rows);
        if (hc_attr_int(c->attrs, "keepdims", 1)) z = hc_emit_on_axis(e, &hc_op_Unsqueeze, z, d);
    }
    return z;
}

static const struct rule {
    const hc_op *op;
    hc_value (*emit)(hc_emitter *e, const call *c);
    unsigned values;
} rules[] = {
    {&hc_op_ScatterSlices, each_part, HC_INPUT(0) | HC_INPUT(2)},
    {&hc_op_ScatterElements, each_part, HC_INPUT(0) | HC_INPUT(2)},
    {&hc_op_IndexPut, each_part, HC_INPUT(0) | HC_INPUT(1)},
    {&hc_op_ResampleGradient, each_part, HC_INPUT(0)},
    {&hc_op_Trilu, each_part, HC_INPUT(0)},
    {&hc_op_ReduceSum, each_part, HC_INPUT(0)},
    {&hc_op_ReduceMean, each_part, HC_INPUT(0)},
    {&hc_op_ReduceSumSquare, of_magnitudes, HC_INPUT(0)},
    {&hc_op_ReduceProd, multiply_all, HC_INPUT(0)},
    {&hc_op_CumSum, scan, HC_INPUT(0)},
    {&hc_op_CumProd, scan, HC_INPUT(0)},
    {&hc_op_MatMul, multiply_matrices, HC_INPUT(0) | HC_INPUT(1)},
};

hc_status hc_compose_complex(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                             hc_value *outputs, int output_count) {
    const struct rule *rule = NULL;
    for (size_t i = 0; i < HC_COUNT(rules); i++)
        if (rules[i].op == op) rule = &rules[i];
    HC_CHECK(rule && output_count == 1, "%s does not take complex numbers", op->name);

    call c = {.op = op, .attrs = attrs, .inputs = inputs, .values = rule->values};
    c.dtype = ACL_BOOL;
    for (int i = 0; i < inputs.count; i++) {
        hc_value input = inputs.items[i];
        if (!input) continue;
        if (rule->values & HC_INPUT(i))
            c.dtype = hc_dtype_promote(c.dtype, input->dtype);
        else
            HC_CHECK(!hc_dtype_is_complex(input->dtype), "input %d of %s cannot be complex", i,
                     op->name);
    }
    c.dtype = (hc_dtype)hc_attr_int(attrs, "dtype", c.dtype);
    HC_CHECK(hc_dtype_is_complex(c.dtype), "an input is complex, and the result is not");

    outputs[0] = rule->emit(e, &c);
    return e->status;
}
