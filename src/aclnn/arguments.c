#include "aclnn/arguments.h"

#include <stdio.h>
#include <string.h>

#include "aclnn/descriptor.h"
#include "aclnn/translate.h"
#include "ops/eager/sink.h"
#include "ops/transfer.h"

enum { LONGEST_LIST = 1 << 16 };

hc_handle_kind hc_parameter_handle_kind(const hc_parameter *p) {
    static const hc_handle_kind kinds[] = {[HC_PARAMETER_TENSOR] = HC_HANDLE_TENSOR,
                                           [HC_PARAMETER_TENSORS] = HC_HANDLE_TENSOR_LIST,
                                           [HC_PARAMETER_SCALAR] = HC_HANDLE_SCALAR,
                                           [HC_PARAMETER_SCALARS] = HC_HANDLE_SCALAR_LIST,
                                           [HC_PARAMETER_BOOLS] = HC_HANDLE_BOOL_ARRAY,
                                           [HC_PARAMETER_INTS] = HC_HANDLE_INT_ARRAY,
                                           [HC_PARAMETER_FLOATS] = HC_HANDLE_FLOAT_ARRAY};
    assert(p->kind < HC_COUNT(kinds));
    return kinds[p->kind];
}

/* ---- Tensors ---- */

static hc_status check_tensor(const hc_parameter *p, const hc_binding *binding, aclFormat format) {
    const hc_tensor *view = &binding->view;
    HC_CHECK(!hc_dtype_in(view->dtype, (HC_COMPLEX | HC_ONLY_MOVABLE) & ~p->dtypes),
             "%s is not supported", hc_dtype_name(view->dtype));
    HC_CHECK(hc_dtype_in(view->dtype, p->dtypes), "it cannot be %s", hc_dtype_name(view->dtype));
    bool has_channels_elsewhere =
        format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_HWCN;
    HC_CHECK(!p->is_image || !has_channels_elsewhere,
             "it has format %d, and its channels must come second", format);

    for (int d = 0; d < view->rank && binding->is_output; d++)
        HC_CHECK(view->strides[d] != 0, "the strides %s would write one element many times",
                 HC_DIMS(view->strides, view->rank));
    return HC_OK;
}

static hc_status bind_tensor(hc_aclnn_call *call, hc_binding binding) {
    binding.view = HC_ABSENT;
    if (!binding.descriptor) return HC_PUSH(&call->program->bindings, binding);

    const hc_descriptor *descriptor = hc_handle_pin(HC_HANDLE_TENSOR, binding.descriptor);
    if (!descriptor) return HC_INVALID;
    hc_status status = hc_descriptor_view(descriptor, &binding.view, &binding.start);
    aclFormat format = descriptor->format;
    binding.storage = descriptor->storage;
    hc_handle_unpin(binding.descriptor);
    HC_TRY(status);

    HC_TRY(check_tensor(&call->op->parameters[binding.argument], &binding, format));
    return HC_PUSH(&call->program->bindings, binding);
}

static hc_status bind_members(hc_aclnn_call *call, hc_binding binding, const hc_array *list) {
    HC_CHECK(list->count >= 1 && list->count <= LONGEST_LIST,
             "it has %zu tensors, and must have from 1 to %d", list->count, LONGEST_LIST);
    for (size_t i = 0; i < list->count; i++) {
        binding.member = i;
        binding.descriptor = hc_list_member(list, i);
        HC_REQUIRE(binding.descriptor, HC_NULL_ARGUMENT, "member %zu is NULL", i);
        HC_TRY(bind_tensor(call, binding));
    }
    return HC_OK;
}

static hc_status bind_argument(hc_aclnn_call *call, size_t index, bool is_output) {
    const hc_parameter *p = &call->op->parameters[index];
    const void *handle = call->arguments[index].pointer;
    struct hc_argument_bindings *bound = &call->bindings[index];
    *(is_output ? &bound->first_output : &bound->first_input) = call->program->bindings.count;
    bound->count = handle ? 1 : 0;

    hc_binding binding = {
        .name = p->name, .is_output = is_output, .descriptor = handle, .argument = index};
    if (p->kind == HC_PARAMETER_TENSOR || !handle) return bind_tensor(call, binding);

    const hc_array *list = hc_handle_pin(HC_HANDLE_TENSOR_LIST, handle);
    if (!list) return HC_INVALID;
    bound->count = list->count;

    /* An optional list that is empty counts as NULL. */
    bool is_absent = p->is_optional && list->count == 0;
    if (is_absent) binding.descriptor = NULL;
    hc_status status = is_absent ? bind_tensor(call, binding) : bind_members(call, binding, list);
    hc_handle_unpin(handle);
    return status;
}

static hc_status bind_side(hc_aclnn_call *call, bool is_output) {
    for (size_t i = 0; i < call->op->parameter_count; i++) {
        const hc_parameter *p = &call->op->parameters[i];
        if (!hc_takes_tensors(p) || !(is_output ? p->is_written : p->is_read)) continue;
        hc_status status = bind_argument(call, i, is_output);
        if (status != HC_OK) return hc_fail_within(status, "%s", p->name);
    }
    return HC_OK;
}

/* Only an operator that just moves elements lets such types this far. */
static hc_status view_movable_types(hc_aclnn_call *call) {
    const hc_binding *movable = NULL;
    HC_FOREACH (binding, &call->program->bindings)
        if (hc_dtype_in(binding->view.dtype, HC_ONLY_MOVABLE)) movable = binding;
    if (!movable) return HC_OK;

    HC_FOREACH (binding, &call->program->bindings)
        HC_CHECK(binding->view.dtype == movable->view.dtype, "%s: %s is not supported beside %s",
                 movable->name, hc_dtype_name(movable->view.dtype),
                 hc_dtype_name(binding->view.dtype));

    HC_FOREACH (binding, &call->program->bindings) hc_view_as_storable(&binding->view);
    return HC_OK;
}

hc_status hc_arguments_bind(hc_aclnn_call *call) {
    for (size_t i = 0; i < call->op->parameter_count; i++) {
        const hc_parameter *p = &call->op->parameters[i];
        bool is_missing = hc_takes_pointer(p) && !p->is_optional && !call->arguments[i].pointer;
        HC_REQUIRE(!is_missing, HC_NULL_ARGUMENT, "%s is NULL", p->name);
    }
    HC_TRY(bind_side(call, false));
    HC_TRY(bind_side(call, true));
    return view_movable_types(call);
}

/* ---- Scalars and arrays ---- */

/* NULL after a failure. Otherwise the caller unpins the handle. */
static const hc_array *pin_array(hc_emitter *e, const hc_parameter *p, hc_handle_kind kind,
                                 const void *handle) {
    const hc_array *array = hc_emitting(e) ? hc_handle_pin(kind, handle) : NULL;
    if (!array && hc_emitting(e)) e->status = hc_fail_within(HC_INVALID, "%s", p->name);
    return array;
}

static hc_value read_scalar(hc_emitter *e, const hc_parameter *p, const void *handle) {
    const hc_array *scalar = pin_array(e, p, HC_HANDLE_SCALAR, handle);
    if (!scalar) return &hc_stand_in;

    hc_value value = &hc_stand_in;
    if (HC_DEMAND(e, hc_dtype_in(scalar->dtype, p->dtypes), "%s: %s is not supported", p->name,
                  hc_dtype_name(scalar->dtype)))
        value = hc_emit_scalar(e, scalar->dtype, scalar->items, scalar->dtype);
    hc_handle_unpin(handle);
    return value;
}

static hc_values read_scalars(hc_emitter *e, const hc_parameter *p, const void *handle) {
    const hc_array *list = pin_array(e, p, HC_HANDLE_SCALAR_LIST, handle);
    if (!list) return (hc_values){0};

    int count = (int)list->count;
    hc_value *values = hc_value_list(e, count);
    for (int i = 0; i < count && hc_emitting(e); i++)
        values[i] = read_scalar(e, p, hc_list_member(list, (size_t)i));
    hc_handle_unpin(handle);
    return hc_first_values(values, count);
}

/* As int64_t or as double. */
static void *read_numbers(hc_emitter *e, const hc_parameter *p, const void *handle, size_t *count) {
    const hc_array *array = pin_array(e, p, hc_parameter_handle_kind(p), handle);
    if (!array) return NULL;

    bool are_reals = p->kind == HC_PARAMETER_FLOATS;
    hc_dtype given = are_reals ? ACL_FLOAT : p->kind == HC_PARAMETER_BOOLS ? ACL_BOOL : ACL_INT64;
    void *numbers = hc_arena_alloc(e->arena, array->count, sizeof(int64_t));
    if (HC_ATTEMPT(e, numbers ? HC_OK : HC_NO_MEMORY)) {
        hc_convert(numbers, are_reals ? ACL_DOUBLE : ACL_INT64, 1, array->items, given, 1,
                   (int64_t)array->count);
        *count = array->count;
    }
    hc_handle_unpin(handle);
    return numbers;
}

/* ---- The struct ---- */

static hc_value read_value(const hc_aclnn_call *call, hc_emitter *e, size_t index) {
    const hc_parameter *p = &call->op->parameters[index];
    const hc_argument *argument = &call->arguments[index];
    if (p->kind == HC_PARAMETER_REAL) return hc_emit_number(e, ACL_DOUBLE, argument->real);
    if (!argument->pointer) return NULL;
    if (p->kind == HC_PARAMETER_SCALAR) return read_scalar(e, p, argument->pointer);
    return hc_eager_input(e, &call->program->bindings.items[call->bindings[index].first_input]);
}

static hc_values read_values(const hc_aclnn_call *call, hc_emitter *e, size_t index) {
    const hc_parameter *p = &call->op->parameters[index];
    if (p->kind == HC_PARAMETER_SCALARS) return read_scalars(e, p, call->arguments[index].pointer);

    const hc_binding *members = &call->program->bindings.items[call->bindings[index].first_input];
    int count = (int)call->bindings[index].count;
    hc_value *values = hc_value_list(e, count);
    for (int i = 0; i < count && hc_emitting(e); i++) values[i] = hc_eager_input(e, &members[i]);
    return hc_first_values(values, count);
}

static void append_operand(const hc_aclnn_call *call, hc_emitter *e, size_t index,
                           hc_values *operands) {
    if (!operands->items) operands->items = hc_value_list(e, (int)call->op->parameter_count);
    if (operands->items)
        ((hc_value *)operands->items)[operands->count++] = read_value(call, e, index);
}

static void decode_input(const hc_aclnn_call *call, hc_emitter *e, size_t index, void *field) {
    const hc_parameter *p = &call->op->parameters[index];
    const hc_argument *argument = &call->arguments[index];
    HC_ENSURE(e, !p->choices || (argument->integer >= 0 && argument->integer < p->choices),
              "%s is %lld, and only 0 to %d are supported", p->name, (long long)argument->integer,
              p->choices - 1);
    if (hc_takes_pointer(p) && !argument->pointer && p->field_kind != HC_FIELD_OPERAND) return;

    hc_ints *ints = field;
    hc_reals *reals = field;
    switch (p->field_kind) {
    case HC_FIELD_NONE:
        HC_ENSURE(e, argument->integer == 0, "%s is not supported here, and must be NULL or 0",
                  p->name);
        break;
    case HC_FIELD_VALUE: *(hc_value *)field = read_value(call, e, index); break;
    case HC_FIELD_VALUES: *(hc_values *)field = read_values(call, e, index); break;
    case HC_FIELD_OPERAND: append_operand(call, e, index, field); break;
    case HC_FIELD_INTS:
        if (p->kind == HC_PARAMETER_INTEGER)
            *ints = (hc_ints){.count = 1, .values = &argument->integer};
        else
            ints->values = read_numbers(e, p, argument->pointer, &ints->count);
        break;
    case HC_FIELD_REALS:
        reals->values = read_numbers(e, p, argument->pointer, &reals->count);
        break;
    case HC_FIELD_TEXT: *(const char **)field = argument->pointer; break;
    case HC_FIELD_INTEGER: *(int64_t *)field = argument->integer; break;
    case HC_FIELD_REAL: *(double *)field = argument->real; break;
    }
}

static void decode_output(const hc_aclnn_call *call, size_t index, void *field) {
    const struct hc_argument_bindings *bound = &call->bindings[index];
    const hc_binding *first = &call->program->bindings.items[bound->first_output];
    if (call->op->parameters[index].kind == HC_PARAMETER_TENSORS)
        *(hc_outs *)field = (hc_outs){.count = (int)bound->count, .items = first};
    else
        *(hc_out *)field = bound->count ? first : NULL;
}

void hc_arguments_decode(const hc_aclnn_call *call, hc_emitter *e, void *decoded) {
    memcpy(decoded, call->op->settings, call->op->struct_size);
    for (size_t i = 0; i < call->op->parameter_count; i++) {
        const hc_parameter *p = &call->op->parameters[i];
        if (p->is_read) decode_input(call, e, i, (char *)decoded + p->field);
        if (p->is_written) decode_output(call, i, (char *)decoded + p->output_field);
    }
}

/* ---- Explaining ---- */

static void describe_array(const hc_parameter *p, const hc_array *array, char *text, size_t size) {
    if (p->kind == HC_PARAMETER_INTS)
        snprintf(text, size, "%s", HC_DIMS(array->items, array->count));
    else if (p->kind != HC_PARAMETER_SCALAR)
        snprintf(text, size, "%zu values", array->count);
    else if (hc_dtype_in(array->dtype, HC_STORABLE))
        snprintf(text, size, "%g",
                 hc_first_real(&(hc_tensor){.dtype = array->dtype, .data = (void *)array->items}));
}

/* Leaves the text empty for a NULL argument. */
static void describe(const hc_aclnn_call *call, size_t index, char *text, size_t size) {
    const hc_parameter *p = &call->op->parameters[index];
    const hc_argument *argument = &call->arguments[index];
    *text = 0;
    if (hc_takes_pointer(p) && !argument->pointer) return;

    if (hc_takes_tensors(p)) {
        const struct hc_argument_bindings *bound = &call->bindings[index];
        const hc_tensor *t =
            &call->program->bindings.items[p->is_read ? bound->first_input : bound->first_output]
                 .view;
        snprintf(text, size, "%s%s%s", hc_dtype_name(t->dtype), HC_SHAPE(t),
                 bound->count > 1 ? " and more" : "");
    } else if (p->kind == HC_PARAMETER_TEXT) {
        snprintf(text, size, "\"%.32s\"", (const char *)argument->pointer);
    } else if (p->kind == HC_PARAMETER_DTYPE) {
        snprintf(text, size, "%s", hc_dtype_name((hc_dtype)argument->integer));
    } else if (p->kind == HC_PARAMETER_INTEGER) {
        snprintf(text, size, "%lld", (long long)argument->integer);
    } else if (p->kind == HC_PARAMETER_REAL) {
        snprintf(text, size, "%g", argument->real);
    } else {
        const hc_array *array = hc_handle_pin(hc_parameter_handle_kind(p), argument->pointer);
        if (!array) return;
        describe_array(p, array, text, size);
        hc_handle_unpin(argument->pointer);
    }
}

void hc_arguments_explain(const hc_aclnn_call *call) {
    char message[HC_MESSAGE_SIZE], value[256];
    size_t used = (size_t)snprintf(message, sizeof message, "%s. Given:", hc_message());
    for (size_t i = 0; i < call->op->parameter_count && used < sizeof message; i++) {
        describe(call, i, value, sizeof value);
        if (!*value) continue;
        used += (size_t)snprintf(message + used, sizeof message - used, " %s=%s",
                                 call->op->parameters[i].name, value);
    }
    hc_message_set("%s", message);
}
