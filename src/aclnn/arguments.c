/* Copying a call's arguments out of their handles. */
#include "aclnn/builder.h"
#include "ops/define.h"
#include "ops/transfer.h"

/* Symbolic addresses have 16 bits for the slot. */
enum { LONGEST_LIST = 16384 };

static hc_status bind_tensor(hc_builder *b, hc_bound_tensor binding, bool is_output) {
    binding.view = HC_ABSENT;
    if (!binding.handle) return HC_PUSH(&b->executor->bindings, binding);
    const hc_descriptor *descriptor = hc_handle_pin(HC_HANDLE_TENSOR, binding.handle);
    if (!descriptor) return HC_INVALID;
    hc_status status = hc_descriptor_view(descriptor, &binding.view, &binding.start);
    binding.storage = descriptor->storage;
    binding.format = descriptor->format;
    hc_handle_unpin(binding.handle);
    HC_TRY(status);
    const hc_tensor *view = &binding.view;
    for (int d = 0; d < view->rank && is_output; d++)
        HC_CHECK(view->strides[d] != 0, "the strides %s would write one element many times",
                 HC_DIMS(view->strides, view->rank));
    return HC_PUSH(&b->executor->bindings, binding);
}

static hc_status bind_members(hc_builder *b, const hc_parameter *p, const hc_array *list,
                              bool is_output) {
    HC_CHECK(list->count >= 1 && list->count <= LONGEST_LIST,
             "it has %zu tensors, and must have from 1 to %d", list->count, LONGEST_LIST);
    for (size_t i = 0; i < list->count; i++) {
        HC_REQUIRE(hc_list_member(list, i), HC_NULL_ARGUMENT, "member %zu is NULL", i);
        HC_TRY(bind_tensor(b, (hc_bound_tensor){p, i, hc_list_member(list, i)}, is_output));
    }
    return HC_OK;
}

static hc_status bind_argument(hc_builder *b, const hc_parameter *p, hc_given *given,
                               bool is_output) {
    const void *handle = given->argument.pointer;
    *(is_output ? &given->output : &given->input) = b->executor->bindings.count;
    given->count = handle != NULL;
    if (p->kind == HC_PARAMETER_TENSOR || !handle)
        return bind_tensor(b, (hc_bound_tensor){p, 0, handle}, is_output);
    const hc_array *list = hc_handle_pin(HC_HANDLE_TENSOR_LIST, handle);
    if (!list) return HC_INVALID;
    given->count = list->count;
    hc_status status = bind_members(b, p, list, is_output);
    hc_handle_unpin(handle);
    return status;
}

static hc_ints copy_list(hc_builder *b, const hc_array *array, hc_dtype dtype) {
    int64_t count = (int64_t)array->count,
            *values = hc_constant(b, ACL_INT64, 1, &count, NULL).data;
    if (values) hc_convert(values, ACL_INT64, 1, array->items, dtype, 1, count);
    return (hc_ints){array->count, values};
}

static hc_status copy_values(hc_builder *b, const hc_parameter *p, hc_given *given) {
    static const hc_handle_kind handle_kinds[] = {[HC_PARAMETER_SCALAR] = HC_HANDLE_SCALAR,
                                                  [HC_PARAMETER_BOOLS] = HC_HANDLE_BOOL_ARRAY,
                                                  [HC_PARAMETER_INTS] = HC_HANDLE_INT_ARRAY};
    const void *handle = given->argument.pointer;
    const hc_array *array = hc_handle_pin(handle_kinds[p->kind], handle);
    if (!array) return HC_INVALID;

    if (p->kind != HC_PARAMETER_SCALAR)
        given->ints = copy_list(b, array, p->kind == HC_PARAMETER_BOOLS ? ACL_BOOL : ACL_INT64);
    else if (HC_DEMAND(b, hc_dtype_in(array->dtype, HC_STORABLE), "%s is not supported",
                       hc_dtype_name(array->dtype)))
        given->scalar = hc_constant(b, array->dtype, 0, NULL, array->items);
    hc_handle_unpin(handle);
    return b->status;
}

static hc_status read_argument(hc_builder *b, const hc_parameter *p, hc_given *given,
                               bool is_output) {
    if (!(is_output ? p->is_written : p->is_read)) return HC_OK;
    if (p->kind <= HC_PARAMETER_TENSORS) return bind_argument(b, p, given, is_output);
    return p->kind <= HC_PARAMETER_INTS && given->argument.pointer ? copy_values(b, p, given)
                                                                   : HC_OK;
}

hc_status hc_builder_read_arguments(hc_builder *b, const hc_argument *arguments) {
    const hc_parameter *parameters = b->op->parameters;
    for (size_t i = 0; i < b->op->parameter_count; i++) {
        b->arguments[i] = (hc_given){arguments[i], .scalar = HC_ABSENT};
        HC_REQUIRE(!hc_parameter_is_pointer(parameters[i].kind) || parameters[i].is_optional ||
                       arguments[i].pointer,
                   HC_NULL_ARGUMENT, "%s is NULL", parameters[i].name);
    }
    for (int is_output = 0; is_output <= 1; is_output++) {
        b->executor->input_count = b->executor->bindings.count;
        for (size_t i = 0; i < b->op->parameter_count; i++) {
            hc_status status = read_argument(b, &parameters[i], &b->arguments[i], is_output);
            if (status != HC_OK) return hc_fail_within(status, "%s", parameters[i].name);
        }
    }
    return HC_OK;
}
