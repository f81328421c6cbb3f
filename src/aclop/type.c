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

hc_status hc_aclop_type_check(const hc_aclop_type *type, const hc_aclop_call *call) {
    HC_CHECK(call->input_count <= type->max_inputs, "it has %d inputs, and takes at most %d",
             call->input_count, type->max_inputs);
    int required = type->max_inputs == HC_ANY_COUNT ? HC_MAX(call->input_count, type->min_inputs)
                                                    : type->min_inputs;
    for (int i = 0; i < required; i++)
        HC_CHECK(i < call->input_count && hc_present(&call->inputs[i].view), "input %d is missing",
                 i);

    int max_outputs = HC_MAX(type->max_outputs, 1);
    HC_CHECK(call->output_count <= max_outputs, "it has %d outputs, and gives at most %d",
             call->output_count, max_outputs);
    HC_CHECK(call->output_count > 0 && hc_present(&call->outputs[0].view), "output 0 is missing");
    return hc_attrs_check(call->attrs, type->attributes);
}

void hc_aclop_apply(hc_emitter *e, hc_aclop_operation *c) {
    c->out[0] = hc_emit_op(e, c->type->op, c->attrs, hc_first_values(c->in, c->call->input_count));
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
