#include "ops/compose/composite.h"

#include <assert.h>

static hc_status read_inputs(hc_emitter *e, hc_operation *c, hc_values inputs) {
    const hc_op *op = c->op;
    for (int i = 0; i < hc_required_inputs(op, inputs.count); i++)
        HC_CHECK(i < inputs.count && inputs.items[i], "input %d is missing", i);
    if (op->dtypes) HC_TRY(hc_check_dtype(inputs.items[0], "the input", op->dtypes));

    for (int i = 0; i < inputs.count; i++) {
        bool widens = op->widens && !hc_is_shape_input(op, i);
        c->in[i] = widens ? hc_emit_widened(e, inputs.items[i]) : inputs.items[i];
    }
    return e->status;
}

hc_status hc_compose(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                     hc_value *outputs, int output_count) {
    assert(op->compose);
    int input_room = op->max_inputs >= HC_MAX_PORTS ? inputs.count : op->max_inputs;
    int output_room = op->max_outputs == HC_ANY_COUNT ? output_count : HC_MAX(op->max_outputs, 1);
    hc_operation c = {.op = op,
                      .attrs = attrs,
                      .input_count = inputs.count,
                      .output_count = output_count,
                      .in = hc_value_list(e, input_room),
                      .out = hc_value_list(e, output_room)};
    HC_TRY(e->status);
    HC_TRY(read_inputs(e, &c, inputs));

    hc_status status = op->compose(e, &c);
    HC_TRY(e->status); /* which came first */
    HC_TRY(status);

    bool rounds = op->widens && hc_dtype_in(inputs.items[0]->dtype, HC_HALVES);
    for (int i = 0; i < output_count; i++) {
        bool is_wide = rounds && c.out[i] && c.out[i]->dtype == ACL_FLOAT;
        outputs[i] = is_wide ? hc_emit_cast(e, c.out[i], inputs.items[0]->dtype) : c.out[i];
    }
    return e->status;
}

hc_status hc_operation_ints(const hc_operation *c, const char *name, int input, hc_int_list *list) {
    hc_value given = input == HC_NO_INPUT ? NULL : c->in[input];
    return hc_int_list_read(c->attrs, name, given ? *given : HC_ABSENT, list);
}

hc_status hc_operation_axis(const hc_operation *c, int64_t fallback, int rank, int *axis) {
    return hc_axis_resolve(hc_attr_int(c->attrs, "axis", fallback), rank, axis);
}

hc_status hc_operation_number(const hc_operation *c, int input, double fallback, double *number) {
    hc_value value = c->in[input];
    HC_CHECK(!value || hc_elements(value) == 1, "input %d is %s, and must be one number", input,
             HC_SHAPE(value));
    *number = value ? hc_real_at(value, 0) : fallback;
    return HC_OK;
}
