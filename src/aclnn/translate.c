#include "aclnn/translate.h"

#include "aclnn/descriptor.h"
#include "ops/compose/complex.h"
#include "ops/eager/sink.h"
#include "ops/elementwise/map.h"

/* ---- Results ---- */

static void write_length(void *descriptor, int axis, int64_t length) {
    hc_descriptor_set_length(descriptor, axis, length);
}

static void write_packed_length(void *descriptor, int axis, int64_t length) {
    hc_descriptor_set_length(descriptor, axis, length);
    hc_descriptor_make_dense(descriptor);
}

/* A dense output stays dense, since clients read its new shape and not its strides. */
static void give_trimmed(hc_emitter *e, hc_out out, hc_value value, hc_trim trim) {
    bool packs = hc_is_dense(&out->view) && hc_extent(value, 0, trim.axis) > 1;
    hc_eager_output(e, out, packs ? hc_eager_packed(e, value) : value, false);

    hc_descriptor *descriptor = hc_handle_pin(HC_HANDLE_TENSOR, out->descriptor);
    if (!descriptor) {
        hc_emitter_note(e, HC_INVALID);
        return;
    }
    hc_eager_report(e, trim, packs ? write_packed_length : write_length, descriptor);
    hc_handle_unpin(out->descriptor);
}

void hc_give(hc_emitter *e, hc_out out, hc_value value) {
    if (!out || !hc_emitting(e)) return;
    const hc_tensor *view = &out->view;
    hc_trim trim = hc_eager_trim_of(value);

    /* ggml gives a vector of one for a result with no axes. */
    if (!trim.count && hc_elements(value) == 1 && hc_elements(view) == 1)
        value = hc_emit_reshape(e, value, view->rank, view->dims);
    HC_ENSURE(e, hc_same_shape(view, value), "%s is %s, and the result is %s", out->name,
              HC_SHAPE(view), HC_SHAPE(value));
    HC_ENSURE(e, hc_traits(value->dtype)->category <= hc_traits(view->dtype)->category,
              "the result is %s, and cannot go in %s, which is %s", hc_dtype_name(value->dtype),
              out->name, hc_dtype_name(view->dtype));

    if (trim.count)
        give_trimmed(e, out, value, trim);
    else
        hc_eager_output(e, out, value, false);
}

bool hc_demand_dtype(hc_emitter *e, hc_out out, int64_t dtype) {
    return HC_DEMAND(e, !out || out->view.dtype == dtype, "%s is %s, and must be %s", out->name,
                     hc_dtype_name(out->view.dtype), hc_dtype_name((hc_dtype)dtype));
}

hc_dtype hc_level_type(hc_emitter *e, hc_out out) {
    hc_dtype dtype = out->view.dtype;
    (void)HC_DEMAND(e, dtype == ACL_INT8 || dtype == ACL_INT32,
                    "%s must be int8, or int32 to hold int4", out->name);
    return dtype == ACL_INT32 ? ACL_INT4 : ACL_INT8;
}

void hc_give_exactly(hc_emitter *e, hc_out out, hc_value value) {
    if (hc_demand_dtype(e, out, value->dtype)) hc_give(e, out, value);
}

void hc_give_wanted(hc_emitter *e, bool is_wanted, const char *name, hc_out out, hc_value value) {
    HC_ENSURE(e, out || !is_wanted, "%s is NULL, and the call asks for it", name);
    if (is_wanted) hc_give(e, out, value);
}

void hc_give_converted(hc_emitter *e, hc_out out, hc_value value) {
    if (!out) return;
    const hc_tensor *view = &out->view;
    HC_ENSURE(e, hc_broadcasts_to(value, view), "%s does not broadcast to %s, which is %s",
              HC_SHAPE(value), out->name, HC_SHAPE(view));

    if (!hc_same_shape(value, view)) value = hc_emit_expand(e, value, view->rank, view->dims);
    hc_eager_output(e, out, value, false);
}

void hc_give_statistic(hc_emitter *e, hc_out out, hc_value value) {
    if (!out || hc_elements(&out->view) == 0) return;
    HC_ENSURE(e, hc_elements(&out->view) == hc_elements(value), "%s must have %lld elements",
              out->name, (long long)hc_elements(value));
    hc_eager_output(e, out, hc_emit_reshape(e, value, out->view.rank, out->view.dims), true);
}

/* ---- Arguments ---- */

int hc_axis(hc_emitter *e, const char *name, int64_t axis, int rank) {
    int64_t limit = HC_MAX(rank, 1);
    if (!HC_DEMAND(e, axis >= -limit && axis < limit, "%s is %lld, and must be from %lld to %lld",
                   name, (long long)axis, (long long)-limit, (long long)limit - 1))
        return 0;
    return (int)(axis < 0 ? axis + limit : axis);
}

unsigned hc_axes(hc_emitter *e, const char *name, hc_ints axes, int rank) {
    unsigned mask = 0;
    for (size_t i = 0; i < axes.count; i++) {
        int axis = hc_axis(e, name, axes.values[i], rank);
        if (!HC_DEMAND(e, !(mask >> axis & 1), "%s names axis %d twice", name, axis)) return 0;
        mask |= 1U << axis;
    }
    return mask & hc_axes_from(0, rank);
}

int hc_choice(hc_emitter *e, const char *name, const char *text, const char *const *choices) {
    hc_attrs given = text ? HC_ATTRS(HC_STRING(name, text)) : HC_NO_ATTRS;
    int choice = 0;
    return HC_ATTEMPT(e, hc_attr_choice(given, name, choices, &choice)) ? choice : 0;
}

bool hc_demand_members(hc_emitter *e, const char *name, int count, int wanted) {
    return HC_DEMAND(e, count == wanted, "%s has %d members, and must have %d", name, count,
                     wanted);
}

double hc_real_or(hc_value scalar, double fallback) {
    return scalar ? hc_real_at(scalar, 0) : fallback;
}

hc_value hc_single(hc_emitter *e, const char *name, hc_value x) {
    HC_NEED(e, hc_elements(x) == 1, "%s is %s, and must be one number", name, HC_SHAPE(x));
    return hc_emit_reshape(e, x, 0, NULL);
}

/* ---- Type promotion ---- */

/* Each outranks the next, which has a say only if it is of a higher category. */
typedef enum tier { WITH_AXES, WITHOUT_AXES, SCALAR, TIERS } tier;

static tier tier_of(hc_value operand) {
    return operand->data ? SCALAR : operand->rank == 0 ? WITHOUT_AXES : WITH_AXES;
}

/* Of a scalar, whose own width does not count. */
static hc_dtype default_dtype(hc_dtype dtype) {
    switch (hc_traits(dtype)->category) {
    case HC_CATEGORY_COMPLEX: return ACL_COMPLEX64;
    case HC_CATEGORY_FLOAT: return ACL_FLOAT;
    case HC_CATEGORY_INTEGER: return ACL_INT64;
    default: return dtype;
    }
}

hc_dtype hc_result_type(hc_values operands) {
    hc_dtype common[TIERS] = {ACL_BOOL, ACL_BOOL, ACL_BOOL};
    for (int i = 0; i < operands.count; i++) {
        hc_value operand = operands.items[i];
        if (!operand) continue;
        hc_dtype *so_far = &common[tier_of(operand)];
        *so_far = hc_dtype_promote(*so_far, operand->dtype);
    }
    common[SCALAR] = default_dtype(common[SCALAR]);

    hc_dtype result = ACL_BOOL;
    for (tier t = WITH_AXES; t < TIERS; t++) {
        if (hc_traits(common[t])->category <= hc_traits(result)->category) continue;
        result = hc_dtype_is_float(result) ? hc_complex_dtype(result) : common[t];
    }
    return result;
}

hc_value hc_apply(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values operands,
                  hc_dtype dtype) {
    assert(attrs.count <= HC_MAP_PARAMETERS && operands.count <= HC_MAP_INPUTS);
    hc_attr all[HC_MAP_PARAMETERS + 1] = {HC_INT("dtype", dtype)};
    for (size_t i = 0; i < attrs.count; i++) all[1 + i] = attrs.items[i];

    /* Integers are computed in 64 bits, so an operand that is too wide must be made to wrap. */
    hc_value inputs[HC_MAP_INPUTS];
    for (int i = 0; i < operands.count; i++) {
        hc_value operand = operands.items[i];
        bool fits = hc_dtype_is_float(dtype) || hc_dtype_promote(operand->dtype, dtype) == dtype;
        inputs[i] = fits ? operand : hc_emit_cast(e, operand, dtype);
    }
    /* A kernel gives a complex result only for a complex input. */
    int last = operands.count - 1;
    if (hc_dtype_is_complex(dtype) && !hc_any_complex(hc_first_values(inputs, operands.count)))
        inputs[last] = hc_emit_cast(e, inputs[last], dtype);

    return hc_emit_op(e, op, (hc_attrs){1 + attrs.count, all},
                      hc_first_values(inputs, operands.count));
}

/* A kernel's parameters are real. Each that can be complex scales the second input. */
static hc_value apply_complex_factor(hc_emitter *e, const hc_op *op, hc_values inputs,
                                     hc_value factor, hc_dtype dtype) {
    HC_NEED(e, hc_dtype_is_complex(dtype), "%s is complex, and the operands are %s",
            hc_elementwise_parameter(op, 0), hc_dtype_name(dtype));
    assert(inputs.count >= 2 && inputs.count <= HC_MAP_INPUTS);
    hc_value scaled[HC_MAP_INPUTS] = {0};
    for (int i = 0; i < inputs.count; i++) scaled[i] = inputs.items[i];
    scaled[1] = hc_apply(e, &hc_op_Mul, HC_NO_ATTRS, HC_VALUES(scaled[1], factor), dtype);
    return hc_apply(e, op, HC_NO_ATTRS, hc_first_values(scaled, inputs.count), dtype);
}

hc_value hc_apply_promoted(hc_emitter *e, const hc_op *op, hc_values operands) {
    assert(operands.count >= op->max_inputs &&
           operands.count <= op->max_inputs + HC_MAP_PARAMETERS);
    hc_values inputs = hc_first_values(operands.items, op->max_inputs);
    hc_dtype dtype = hc_result_type(inputs);

    hc_scalar parameters[HC_MAP_PARAMETERS];
    hc_attr attrs[HC_MAP_PARAMETERS];
    int count = operands.count - inputs.count;
    if (count == 1 && hc_dtype_is_complex(operands.items[inputs.count]->dtype))
        return apply_complex_factor(e, op, inputs, operands.items[inputs.count], dtype);

    for (int i = 0; i < count; i++) {
        const char *name = hc_elementwise_parameter(op, i);
        parameters[i] = hc_scalar_of(operands.items[inputs.count + i]);
        HC_NEED(e, parameters[i].is_integer || hc_dtype_is_float(hc_real_dtype(dtype)),
                "%s is a float, and the operands are %s", name, hc_dtype_name(dtype));
        attrs[i] = HC_SCALAR(name, parameters[i]);
    }
    return hc_apply(e, op, (hc_attrs){(size_t)count, attrs}, inputs, dtype);
}
