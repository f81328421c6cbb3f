#include "aclnn/rules.h"

#include "aclnn/arguments.h"
#include "aclnn/descriptor.h"

_Static_assert(HC_MAX_PARAMETERS <= 64, "a rule has a bit for each parameter");

/* One rule's walk over a call's arguments. */
typedef struct walk {
    const hc_operator_rule *rule;
    const char *first_name; /* NULL until an argument has been seen */
    hc_dtype first_type;
} walk;

static bool is_in_range(const hc_operator_rule *r, int64_t number) {
    for (const hc_rule_range *range = r->ranges; range->step; range++)
        if (number >= range->low && number <= range->high && number % range->step == 0) return true;
    return false;
}

static hc_status check_type(walk *w, const char *name, hc_dtype type) {
    const hc_operator_rule *r = w->rule;
    if (!w->first_name) {
        w->first_name = name;
        w->first_type = type;
    }

    bool is_listed = hc_dtype_in(type, r->types);
    if (r->condition == (is_listed ? HC_CONDITION_LACKS : HC_CONDITION_TAKES))
        return hc_rule_refuse(r->rule, "%s is %s", name, hc_dtype_name(type));
    if (r->condition == HC_CONDITION_SAME_TYPE && type != w->first_type && !is_listed)
        return hc_rule_refuse(r->rule, "%s is %s, and %s is %s", w->first_name,
                              hc_dtype_name(w->first_type), name, hc_dtype_name(type));
    return HC_OK;
}

static hc_status check_descriptor(walk *w, const char *name, const hc_descriptor *d) {
    enum { IMAGE_RANK = 4 };
    const hc_operator_rule *r = w->rule;
    if (r->condition == HC_CONDITION_LABELLED && d->rank == IMAGE_RANK &&
        d->format == ACL_FORMAT_ND)
        return hc_rule_refuse(r->rule, "%s is %s in ND", name, HC_DIMS(d->dims, d->rank));

    for (size_t i = 1; r->condition == HC_CONDITION_SIZES && i <= HC_MIN(r->axes, d->rank); i++)
        if (!is_in_range(r, d->dims[d->rank - i]))
            return hc_rule_refuse(r->rule, "%s is %s", name, HC_DIMS(d->dims, d->rank));
    return check_type(w, name, d->dtype);
}

static hc_status check_integers(const walk *w, const char *name, const int64_t *values,
                                size_t count) {
    assert(w->rule->condition == HC_CONDITION_INTEGERS);
    for (size_t i = 0; i < count; i++)
        if (!is_in_range(w->rule, values[i]))
            return hc_rule_refuse(w->rule->rule, "%s has %lld", name, (long long)values[i]);
    return HC_OK;
}

static hc_status check_tensor(walk *w, const char *name, const void *handle) {
    const hc_descriptor *descriptor = hc_handle_pin(HC_HANDLE_TENSOR, handle);
    if (!descriptor) return HC_OK;
    hc_status status = check_descriptor(w, name, descriptor);
    hc_handle_unpin(handle);
    return status;
}

static hc_status check_array(walk *w, const hc_parameter *p, const hc_array *array) {
    if (p->kind == HC_PARAMETER_SCALAR) return check_type(w, p->name, array->dtype);
    if (p->kind == HC_PARAMETER_INTS) return check_integers(w, p->name, array->items, array->count);

    assert(p->kind == HC_PARAMETER_TENSORS);
    const hc_operator_rule *r = w->rule;
    if (r->condition == HC_CONDITION_MEMBERS && !is_in_range(r, (int64_t)array->count))
        return hc_rule_refuse(r->rule, "%s has %zu", p->name, array->count);
    for (size_t i = 0; i < array->count; i++)
        HC_TRY(check_tensor(w, p->name, hc_list_member(array, i)));
    return HC_OK;
}

static hc_status check_argument(walk *w, const hc_parameter *p, hc_argument argument) {
    if (p->kind == HC_PARAMETER_DTYPE) return check_type(w, p->name, (hc_dtype)argument.integer);
    if (p->kind == HC_PARAMETER_INTEGER) return check_integers(w, p->name, &argument.integer, 1);
    if (!argument.pointer) return HC_OK;
    if (p->kind == HC_PARAMETER_TENSOR) return check_tensor(w, p->name, argument.pointer);

    const hc_array *array = hc_handle_pin(hc_parameter_handle_kind(p), argument.pointer);
    if (!array) return HC_OK;
    hc_status status = check_array(w, p, array);
    hc_handle_unpin(argument.pointer);
    return status;
}

static hc_status check_rule(const hc_operator_rule *r, const hc_aclnn_op *op,
                            const hc_argument *arguments) {
    if (r->when && arguments[r->when->parameter].integer != r->when->value) return HC_OK;
    if (r->condition == HC_CONDITION_OFFERED) return hc_rule_refuse(r->rule, "it has no kernel");

    walk w = {.rule = r};
    for (size_t i = 0; i < op->parameter_count; i++)
        if (r->parameters >> i & 1) HC_TRY(check_argument(&w, &op->parameters[i], arguments[i]));
    return HC_OK;
}

hc_status hc_operator_rules_check(const hc_aclnn_op *op, const hc_argument *arguments) {
    for (const hc_operator_rule *r = op->rules; r->rule; r++)
        if (hc_rule_applies(r->rule)) HC_TRY(check_rule(r, op, arguments));
    return HC_OK;
}

hc_status hc_operator_rules_check_repeat(const hc_aclnn_op *op) {
    for (const hc_operator_rule *r = op->rules; r->rule; r++)
        HC_OBEY(r->rule, r->condition != HC_CONDITION_REPEATS, "this is one of %s", op->name);
    return HC_OK;
}
