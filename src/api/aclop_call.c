#include "api/aclop_call.h"

#include <string.h>

#include "aclop/execute.h"
#include "aclop/model.h"
#include "api/data_buffer.h"
#include "api/tensor_desc.h"

enum { MOST_TENSORS = 1 << 16 };

static hc_status read_buffer(const aclDataBuffer *handle, hc_aclop_tensor *tensor) {
    if (!handle) return HC_OK;
    const hc_data_buffer *buffer = hc_handle_pin(HC_HANDLE_DATA_BUFFER, handle);
    if (!buffer) return HC_BAD_HANDLE;

    tensor->address = buffer->address;
    tensor->size = buffer->size;
    hc_handle_unpin(handle);
    return HC_OK;
}

static hc_status read_constant(const hc_tensor_desc *desc, hc_arena *arena,
                               hc_aclop_tensor *input) {
    bool is_on_host = desc->placement != ACL_MEMTYPE_DEVICE;
    if (!desc->constant && !is_on_host) return HC_OK;
    if (!hc_present(&input->view) || !hc_aclop_shape_is_known(input)) return HC_OK;

    const void *data = desc->constant ? desc->constant : input->address;
    size_t size = desc->constant ? desc->constant_size : input->size;
    size_t needed = hc_dense_bytes(&input->view);
    HC_REQUIRE(size >= needed && (data || !needed), HC_INVALID,
               "its data on the host has %zu bytes, and %zu are needed", data ? size : 0, needed);

    input->view.data = hc_arena_alloc(arena, needed + 1, 1); /* an empty one is a constant too */
    if (!input->view.data) return HC_NO_MEMORY;
    if (needed) memcpy(input->view.data, data, needed);
    input->address = NULL;
    input->size = 0;
    return HC_OK;
}

static hc_status read_ranges(const hc_tensor_desc *desc, hc_arena *arena, hc_aclop_tensor *tensor) {
    if (!desc->range_count) return HC_OK;
    tensor->ranges = hc_arena_copy(arena, desc->ranges, desc->range_count * sizeof *desc->ranges);
    return tensor->ranges ? HC_OK : HC_NO_MEMORY;
}

static hc_status read_tensor(const hc_aclop_side *side, int index, bool is_input, hc_arena *arena,
                             hc_aclop_tensor *tensor) {
    if (side->buffers) HC_TRY(read_buffer(side->buffers[index], tensor));
    const aclTensorDesc *handle = side->descs[index];
    const hc_tensor_desc *desc = hc_handle_pin(HC_HANDLE_TENSOR_DESC, handle);
    if (!desc) return handle ? HC_BAD_HANDLE : HC_NULL_ARGUMENT;

    tensor->format = desc->format;
    hc_status status = hc_aclop_describe(tensor, desc->type, desc->origin.rank, desc->origin.dims);
    if (status == HC_OK && !side->buffers) status = read_ranges(desc, arena, tensor);
    if (status == HC_OK && is_input && (side->buffers || desc->constant))
        status = read_constant(desc, arena, tensor);
    hc_handle_unpin(handle);
    return status;
}

static hc_status read_side(const hc_aclop_side *side, bool is_input, hc_arena *arena,
                           hc_aclop_tensor **tensors) {
    const char *name = is_input ? "input" : "output";
    HC_REQUIRE(side->count >= 0 && side->count <= MOST_TENSORS, HC_INVALID,
               "the number of %ss is %d, and must be 0 to %d", name, side->count, MOST_TENSORS);
    HC_REQUIRE(side->descs || !side->count, HC_NULL_ARGUMENT, "%sDesc is NULL", name);

    *tensors = hc_arena_alloc(arena, (size_t)side->count + 1, sizeof **tensors);
    if (!*tensors) return HC_NO_MEMORY;
    for (int i = 0; i < side->count; i++) {
        hc_status status = read_tensor(side, i, is_input, arena, &(*tensors)[i]);
        if (status != HC_OK) return hc_fail_within(status, "%s %d", name, i);
    }
    return HC_OK;
}

static hc_status read_attrs(const aclopAttr *handle, hc_arena *arena, hc_attrs *attrs) {
    if (!handle) return HC_OK;
    const hc_attr_set *set = hc_handle_pin(HC_HANDLE_ATTR_SET, handle);
    if (!set) return HC_BAD_HANDLE;

    hc_status status = hc_attrs_merge(arena, set->attrs, HC_NO_ATTRS, attrs);
    hc_handle_unpin(handle);
    return status;
}

hc_status hc_aclop_decode(const hc_aclop_arguments *arguments, hc_arena *arena,
                          hc_aclop_call *decoded) {
    HC_REQUIRE(arguments->type, HC_NULL_ARGUMENT, "opType is NULL");
    const char *type = hc_arena_copy(arena, arguments->type, strlen(arguments->type) + 1);
    if (!type) return HC_NO_MEMORY;
    *decoded = (hc_aclop_call){.type = type,
                               .attrs = arguments->own_attrs,
                               .input_count = arguments->inputs.count,
                               .output_count = arguments->outputs.count};

    hc_status status = read_side(&arguments->inputs, true, arena, &decoded->inputs);
    if (status == HC_OK) status = read_side(&arguments->outputs, false, arena, &decoded->outputs);
    if (status == HC_OK) status = read_attrs(arguments->attr, arena, &decoded->attrs);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", arguments->type);
}

static void update_desc(const aclTensorDesc *handle, const hc_tensor *shape) {
    hc_tensor_desc *desc = hc_handle_pin(HC_HANDLE_TENSOR_DESC, handle);
    if (!desc) return;

    if (desc->origin.rank != (size_t)shape->rank) desc->range_count = 0;
    desc->origin.rank = (size_t)shape->rank;
    memcpy(desc->origin.dims, shape->dims, sizeof shape->dims);
    hc_handle_unpin(handle);
}

static hc_status execute(const hc_aclop_arguments *arguments, hc_stream *stream, hc_arena *arena) {
    hc_aclop_call decoded;
    HC_TRY(hc_aclop_decode(arguments, arena, &decoded));
    if (arguments->needs_model) HC_TRY(hc_aclop_model_require(&decoded));
    HC_TRY(hc_aclop_execute(&decoded, stream, arena));

    for (int i = 0; i < decoded.output_count && arguments->updates_outputs; i++)
        update_desc(arguments->outputs.descs[i], &decoded.outputs[i].view);
    return HC_OK;
}

aclError hc_aclop_finish_execute(hc_call *call, const hc_aclop_arguments *arguments,
                                 aclrtStream stream) {
    hc_stream *queue = hc_arg_stream(call, stream);
    HC_VERIFY(call, arguments->inputs.buffers || !arguments->inputs.count, HC_NULL_ARGUMENT,
              "inputs is NULL");
    HC_VERIFY(call, arguments->outputs.buffers || !arguments->outputs.count, HC_NULL_ARGUMENT,
              "outputs is NULL");

    hc_arena arena = {0};
    HC_STEP(call, execute(arguments, queue, &arena));
    hc_arena_free(&arena);

    /* ONNX Runtime takes any message that it finds after an operator for that operator's
     * failure. */
    if (hc_call_ok(call)) hc_recent_message_clear();
    return hc_call_end(call);
}
