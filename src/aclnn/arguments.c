/* Copying a call's arguments out of their handles, and looking them up by name. */
#include <stdio.h>
#include <string.h>

#include "aclnn/builder.h"
#include "ops/define.h"
#include "ops/transfer.h"

/* Symbolic addresses have 16 bits for the slot. */
enum { LONGEST_LIST = 16384 };

static hc_status bind_tensor(hc_builder *b, hc_binding binding, bool is_output) {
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
        HC_REQUIRE(hc_list_member(list, i), HC_ACLNN_NULL, "member %zu is NULL", i);
        HC_TRY(bind_tensor(b, (hc_binding){p, i, hc_list_member(list, i)}, is_output));
    }
    return HC_OK;
}

static hc_status bind_argument(hc_builder *b, const hc_parameter *p, hc_given *given,
                               bool is_output) {
    const void *handle = given->argument.pointer;
    *(is_output ? &given->output : &given->input) = b->executor->bindings.count;
    given->count = handle != NULL;
    if (p->kind == HC_PARAMETER_TENSOR || !handle)
        return bind_tensor(b, (hc_binding){p, 0, handle}, is_output);
    const hc_array *list = hc_handle_pin(HC_HANDLE_TENSOR_LIST, handle);
    if (!list) return HC_INVALID;
    given->count = list->count;
    hc_status status = bind_members(b, p, list, is_output);
    hc_handle_unpin(handle);
    return status;
}

static hc_status copy_values(hc_builder *b, const hc_parameter *p, hc_given *given) {
    bool is_scalar = p->kind == HC_PARAMETER_SCALAR;
    const void *handle = given->argument.pointer;
    const hc_array *array =
        hc_handle_pin(is_scalar ? HC_HANDLE_SCALAR : HC_HANDLE_INT_ARRAY, handle);
    if (!array) return HC_INVALID;
    if (!is_scalar)
        given->ints = (hc_ints){
            array->count,
            hc_constant(b, ACL_INT64, 1, &(int64_t){(int64_t)array->count}, array->items).data};
    else if (HC_DEMAND(b, hc_dtype_in(array->dtype, HC_STORABLE), "%s is not supported",
                       hc_dtype_name(array->dtype)))
        given->scalar = hc_constant(b, array->dtype, 0, NULL, array->items);
    hc_handle_unpin(handle);
    return b->status;
}

static bool is_pointer(hc_parameter_kind kind) {
    return kind <= HC_PARAMETER_INTS || kind == HC_PARAMETER_TEXT;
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
        HC_REQUIRE(!is_pointer(parameters[i].kind) || parameters[i].is_optional ||
                       arguments[i].pointer,
                   HC_ACLNN_NULL, "%s is NULL", parameters[i].name);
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

static hc_given *find(hc_builder *b, const char *name) {
    for (size_t i = 0; i < b->op->parameter_count; i++) {
        if (strcmp(b->op->parameters[i].name, name) != 0) continue;
        b->arguments[i].was_read = true;
        return &b->arguments[i];
    }
    return NULL;
}

static hc_parameter_kind kind_of(const hc_builder *b, const hc_given *given) {
    return b->op->parameters[given - b->arguments].kind;
}

static hc_tensor of_types(hc_builder *b, hc_tensor t, const char *name, uint32_t dtypes) {
    if (hc_building(b)) b->status = hc_check_dtype(&t, name, dtypes);
    return t;
}

hc_tensor hc_in_of(hc_builder *b, const char *name, uint32_t dtypes) {
    const hc_given *given = find(b, name);
    if (!given) return HC_ABSENT;
    return of_types(b, given->count ? b->tensors[given->input] : given->scalar, name, dtypes);
}

hc_tensor hc_in(hc_builder *b, const char *name) {
    return hc_in_of(b, name, HC_STORABLE);
}

hc_tensor hc_out_of(hc_builder *b, const char *name, uint32_t dtypes) {
    const hc_given *given = find(b, name);
    if (!given && strcmp(name, "out") == 0 && b->op->parameters[0].is_written)
        given = find(b, name = b->op->parameters[0].name);
    return given ? of_types(b, b->tensors[given->output], name, dtypes) : HC_ABSENT;
}

hc_tensor hc_out(hc_builder *b, const char *name) {
    return hc_out_of(b, name, HC_STORABLE);
}

hc_tensor hc_out_typed(hc_builder *b, const char *name, hc_dtype dtype) {
    hc_tensor t = hc_out(b, name);
    (void)HC_DEMAND(b, !hc_present(&t) || t.dtype == dtype, "%s is %s, and must be %s", name,
                    hc_dtype_name(t.dtype), hc_dtype_name(dtype));
    return t;
}

hc_tensor hc_in_image(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    aclFormat format = b->executor->bindings.items[given->input].format;
    bool channels_second =
        format != ACL_FORMAT_NHWC && format != ACL_FORMAT_NDHWC && format != ACL_FORMAT_HWCN;
    (void)HC_DEMAND(b, channels_second, "%s has format %d, and its channels must come second", name,
                    format);
    return hc_in_of(b, name, HC_FLOATS);
}

hc_tensors hc_in_list(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    return (hc_tensors){(int)given->count, b->tensors + given->input};
}

hc_tensors hc_out_list(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    return (hc_tensors){(int)given->count, b->tensors + given->output};
}

hc_ints hc_in_ints(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    return given ? given->ints : (hc_ints){0};
}

int64_t hc_in_int(hc_builder *b, const char *name, int64_t fallback) {
    const hc_given *given = find(b, name);
    return given ? given->argument.whole : fallback;
}

double hc_in_real(hc_builder *b, const char *name, double fallback) {
    const hc_given *given = find(b, name);
    if (given && kind_of(b, given) == HC_PARAMETER_REAL) return given->argument.real;
    return given && hc_present(&given->scalar) ? hc_first_real(&given->scalar) : fallback;
}

const char *hc_in_text(hc_builder *b, const char *name, const char *fallback) {
    const hc_given *given = find(b, name);
    return given && given->argument.pointer ? given->argument.pointer : fallback;
}

int hc_in_axis(hc_builder *b, const char *name, int rank) {
    int64_t axis = hc_in_int(b, name, 0), limit = HC_MAX(rank, 1);
    if (!HC_DEMAND(b, axis >= -limit && axis < limit, "%s is %lld, and must be from %lld to %lld",
                   name, (long long)axis, (long long)-limit, (long long)limit - 1))
        return 0;
    return (int)(axis < 0 ? axis + limit : axis);
}

unsigned hc_in_axes(hc_builder *b, const char *name, int rank) {
    const hc_given *given = find(b, name);
    unsigned mask = 0;
    if (!given || !hc_building(b)) return mask;
    if (kind_of(b, given) == HC_PARAMETER_WHOLE) return 1U << hc_in_axis(b, name, rank);
    if (hc_axes_resolve(given->ints.values, given->ints.count, HC_MAX(rank, 1), &mask) != HC_OK)
        b->status = hc_fail_within(HC_INVALID, "%s", name);
    return mask;
}

int hc_in_choice(hc_builder *b, const char *name, int limit) {
    int64_t choice = hc_in_int(b, name, 0);
    return HC_DEMAND(b, choice >= 0 && choice < limit, "%s is %lld, and only 0 to %d are supported",
                     name, (long long)choice, limit - 1)
               ? (int)choice
               : 0;
}

void hc_accept_math_type(hc_builder *b) {
    hc_in_choice(b, "cubeMathType", 5);
}

/* Leaves the text empty for a NULL argument. */
static void describe(const hc_builder *b, size_t index, char *text, size_t size) {
    const hc_parameter *p = &b->op->parameters[index];
    const hc_given *given = &b->arguments[index];
    *text = 0;
    if (is_pointer(p->kind) && !given->argument.pointer) return;
    if (p->kind <= HC_PARAMETER_TENSORS) {
        const hc_tensor *t =
            &b->executor->bindings.items[p->is_read ? given->input : given->output].view;
        snprintf(text, size, "%s%s%s", hc_dtype_name(t->dtype), HC_SHAPE(t),
                 given->count > 1 ? " and more" : "");
    } else if (p->kind == HC_PARAMETER_INTS) {
        snprintf(text, size, "%s", HC_DIMS(given->ints.values, given->ints.count));
    } else if (p->kind == HC_PARAMETER_TEXT) {
        snprintf(text, size, "\"%.32s\"", (const char *)given->argument.pointer);
    } else if (p->kind == HC_PARAMETER_DTYPE) {
        snprintf(text, size, "%s", hc_dtype_name((hc_dtype)given->argument.whole));
    } else if (p->kind == HC_PARAMETER_WHOLE) {
        snprintf(text, size, "%lld", (long long)given->argument.whole);
    } else {
        snprintf(text, size, "%g",
                 p->kind == HC_PARAMETER_REAL ? given->argument.real
                                              : hc_first_real(&given->scalar));
    }
}

void hc_builder_explain(const hc_builder *b) {
    char message[HC_MESSAGE_SIZE], value[256];
    size_t used = (size_t)snprintf(message, sizeof message, "%s. Given:", hc_message());
    for (size_t i = 0; i < b->op->parameter_count && used < sizeof message; i++) {
        describe(b, i, value, sizeof value);
        if (*value)
            used += (size_t)snprintf(message + used, sizeof message - used, " %s=%s",
                                     b->op->parameters[i].name, value);
    }
    hc_message_set("%s", message);
}
