#include "aclop/type.h"

#include <string.h>

#define X(family) hc_aclop_##family##_types,
static const hc_aclop_type *const families[] = {HC_ACLOP_FAMILIES(X)};
#undef X

hc_status hc_aclop_type_find(const char *name, const hc_aclop_type **type) {
    for (size_t i = 0; i < HC_COUNT(families); i++)
        for (*type = families[i]; (*type)->name; ++*type)
            if (strcmp((*type)->name, name) == 0) return HC_OK;
    return hc_fail(HC_UNKNOWN_OPERATOR, "the operator type \"%s\" is not supported", name);
}

/* Optional tensors that we lack can be listed, if they are left out. */
static hc_status check_tensors(const hc_aclop_tensor *tensors, int count, int most,
                               const char *side) {
    for (int i = 0; i < count; i++) {
        if (!hc_present(&tensors[i].view)) continue;
        HC_CHECK(i < most, "it has an %s %d, and the limit is %d %ss", side, i, most, side);

        aclFormat format = tensors[i].format;
        bool is_tiled = format == ACL_FORMAT_NC1HWC0 || format == ACL_FORMAT_NC1HWC0_C04 ||
                        format == ACL_FORMAT_NDC1HWC0 || format == ACL_FORMAT_FRACTAL_NZ ||
                        format == ACL_FORMAT_FRACTAL_Z || format == ACL_FRACTAL_Z_3D;
        HC_CHECK(!is_tiled, "the original format of %s %d is %d, and tiled ones are not supported",
                 side, i, format);
    }
    return HC_OK;
}

/* C++ turns some of torch_npu's string literals into true. They name the default, so they pass. */
static hc_status check_attrs(hc_attrs attrs, const char *spec) {
    for (size_t i = 0; i < attrs.count; i++) {
        hc_attrs one = {.count = 1, .items = &attrs.items[i]};
        const char *name = one.items->name;
        bool is_lost_literal = hc_attrs_kind(spec, name) == 's' && hc_attr_int(one, name, 0) == 1;
        if (!is_lost_literal) HC_TRY(hc_attrs_check(one, spec));
    }
    return HC_OK;
}

hc_status hc_aclop_type_check(const hc_aclop_type *type, const hc_aclop_call *call) {
    HC_TRY(check_tensors(call->inputs, call->input_count, type->max_inputs, "input"));
    HC_TRY(
        check_tensors(call->outputs, call->output_count, HC_MAX(type->max_outputs, 1), "output"));

    int required = type->max_inputs == HC_ANY_COUNT ? HC_MAX(call->input_count, type->min_inputs)
                                                    : type->min_inputs;
    for (int i = 0; i < required; i++)
        HC_CHECK(i < call->input_count && hc_present(&call->inputs[i].view), "input %d is missing",
                 i);
    HC_CHECK(call->output_count > 0 && hc_present(&call->outputs[0].view), "output 0 is missing");
    return check_attrs(call->attrs, type->attributes);
}

bool hc_aclop_needs_value(const hc_aclop_type *type, const hc_aclop_call *call, int input) {
    const hc_tensor *view = &call->inputs[input].view;
    bool decides_shape = input < 32 && (type->shape_inputs & HC_INPUT(input));
    return decides_shape && hc_present(view) && !view->data;
}

void hc_aclop_apply(hc_emitter *e, hc_aclop_operation *c) {
    assert(c->type->min_inputs == c->type->max_inputs);
    c->out[0] = hc_emit_op(e, c->type->op, c->attrs, hc_first_values(c->in, c->type->min_inputs));
}

hc_int_list hc_aclop_ints(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input) {
    bool is_input = input != HC_NO_INPUT && input < c->call->input_count && c->in[input];
    hc_tensor source = HC_ABSENT;
    if (is_input) {
        source = hc_dense(c->in[input]->dtype, HC_LIST(hc_elements(c->in[input])));
        source.data = c->in[input]->data;
    }

    hc_int_list list = {0};
    if (!HC_ATTEMPT(e, hc_int_list_read(c->attrs, name, source, &list))) return (hc_int_list){0};
    return list;
}

int64_t hc_aclop_int(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input,
                     int64_t fallback) {
    hc_int_list list = hc_aclop_ints(e, c, name, input);
    if (!list.given || !HC_DEMAND(e, list.count == 1, "%s must be one number", name))
        return fallback;
    return list.values[0];
}

int hc_aclop_axis(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input,
                  int64_t fallback, int rank) {
    int64_t given = hc_aclop_int(e, c, name, input, fallback);
    int axis = 0;
    return HC_ATTEMPT(e, hc_axis_resolve(given, rank, &axis)) ? axis : 0;
}

unsigned hc_aclop_axes(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input,
                       int rank) {
    hc_int_list list = hc_aclop_ints(e, c, name, input);
    unsigned axes = 0;
    return HC_ATTEMPT(e, hc_axes_resolve(list.values, list.count, rank, &axes)) ? axes : 0;
}
