#include "aclnn/rules.h"

#include "aclnn/descriptor.h"

_Static_assert(HC_MAX_PARAMETERS <= 64, "a rule has a bit for each parameter");

/* One rule's walk over a call's arguments. */
typedef struct walk {
    const hc_operator_rule *rule;
    const char *first_name; /* NULL until an argument has been seen */
    hc_dtype first_type;
} walk;

static hc_status check_type(walk *w, const char *name, hc_dtype type) {
    const hc_operator_rule *r = w->rule;
    if (!w->first_name) {
        w->first_name = name;
        w->first_type = type;
    }

    if (r->condition == HC_CONDITION_TYPES && !hc_dtype_in(type, r->types))
        return hc_rule_refuse(r->rule, "%s is %s", name, hc_dtype_name(type));
    if (r->condition == HC_CONDITION_SAME_TYPE && type != w->first_type)
        return hc_rule_refuse(r->rule, "%s is %s, and %s is %s", w->first_name,
                              hc_dtype_name(w->first_type), name, hc_dtype_name(type));
    return HC_OK;
}

static hc_status check_tensor(walk *w, const char *name, const void *handle) {
    const hc_descriptor *descriptor = hc_handle_pin(HC_HANDLE_TENSOR, handle);
    if (!descriptor) return HC_OK;
    hc_dtype type = descriptor->dtype;
    size_t rank = descriptor->rank;
    hc_handle_unpin(handle);

    const hc_operator_rule *r = w->rule;
    if (r->condition == HC_CONDITION_RANKS && (rank < r->min_rank || rank > r->max_rank))
        return hc_rule_refuse(r->rule, "%s has %zu dimensions", name, rank);
    return check_type(w, name, type);
}

static hc_status check_list(walk *w, const char *name, const void *handle) {
    const hc_array *list = hc_handle_pin(HC_HANDLE_TENSOR_LIST, handle);
    if (!list) return HC_OK;

    hc_status status = HC_OK;
    for (size_t i = 0; i < list->count && status == HC_OK; i++)
        status = check_tensor(w, name, hc_list_member(list, i));
    hc_handle_unpin(handle);
    return status;
}

static hc_status check_scalar(walk *w, const char *name, const void *handle) {
    const hc_array *scalar = hc_handle_pin(HC_HANDLE_SCALAR, handle);
    if (!scalar) return HC_OK;
    hc_dtype type = scalar->dtype;
    hc_handle_unpin(handle);
    return check_type(w, name, type);
}

static hc_status check_argument(walk *w, const hc_parameter *p, hc_argument argument) {
    if (p->kind == HC_PARAMETER_DTYPE) return check_type(w, p->name, (hc_dtype)argument.integer);
    if (!argument.pointer) return HC_OK;
    if (p->kind == HC_PARAMETER_TENSORS) return check_list(w, p->name, argument.pointer);
    if (p->kind == HC_PARAMETER_SCALAR) return check_scalar(w, p->name, argument.pointer);

    assert(p->kind == HC_PARAMETER_TENSOR);
    return check_tensor(w, p->name, argument.pointer);
}

hc_status hc_operator_rules_check(const hc_aclnn_op *op, const hc_argument *arguments) {
    for (const hc_operator_rule *r = op->rules; r->rule; r++) {
        if (!hc_rule_applies(r->rule)) continue;
        walk w = {.rule = r};
        for (size_t i = 0; i < op->parameter_count; i++)
            if (r->parameters >> i & 1)
                HC_TRY(check_argument(&w, &op->parameters[i], arguments[i]));
    }
    return HC_OK;
}

hc_status hc_operator_rules_check_repeat(const hc_aclnn_op *op) {
    for (const hc_operator_rule *r = op->rules; r->rule; r++)
        HC_OBEY(r->rule, r->condition != HC_CONDITION_NOT_REPEATED, "this is one of %s", op->name);
    return HC_OK;
}
