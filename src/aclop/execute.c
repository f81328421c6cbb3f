#include "aclop/execute.h"

#include "aclop/cache.h"
#include "runtime/context.h"
#include "runtime/copy.h"

static hc_status check_buffer(const hc_aclop_tensor *tensor, const char *side, int index) {
    const hc_tensor *view = &tensor->view;
    if (!hc_present(view) || view->data || !hc_aclop_shape_is_known(tensor)) return HC_OK;
    HC_CHECK(tensor->size >= hc_dense_bytes(view),
             "the buffer of %s %d has %zu bytes, and %zu are needed", side, index, tensor->size,
             hc_dense_bytes(view));
    return HC_OK;
}

static hc_status fetch_shape_input(hc_aclop_tensor *input, hc_stream *stream, hc_arena *arena) {
    size_t size = hc_dense_bytes(&input->view);
    void *data = hc_arena_alloc(arena, size + 1, 1);
    if (!data) return HC_NO_MEMORY;
    input->view.data = data;
    if (!size) return HC_OK;

    HC_TRY(hc_stream_require_uncaptured(stream));
    hc_thread *thread;
    HC_TRY(hc_thread_get(&thread));

    hc_task *task;
    HC_TRY(hc_copy_prepare_bytes(data, input->address, size, ACL_MEMCPY_DEVICE_TO_HOST, &task));
    return hc_transfer_start(task, thread, stream->device, stream);
}

static hc_status read_inputs(const hc_aclop_type *type, hc_aclop_call *call, hc_stream *stream,
                             hc_arena *arena) {
    for (int i = 0; i < call->input_count; i++) {
        hc_aclop_tensor *input = &call->inputs[i];
        HC_TRY(check_buffer(input, "input", i));

        if (!hc_aclop_needs_value(type, call, i)) continue;
        HC_CHECK(hc_aclop_shape_is_known(input), "the shape of input %d is unknown", i);
        hc_status status = fetch_shape_input(input, stream, arena);
        if (status != HC_OK) return hc_fail_within(status, "input %d decides a shape", i);
    }
    return HC_OK;
}

/* Gives the program a list of bindings of its own, with this call's memory. */
static hc_status rebind(hc_eager_program *program, hc_aclop_call *call, hc_arena *arena) {
    hc_binding *bindings =
        hc_arena_copy(arena, program->bindings.items, program->bindings.count * sizeof *bindings);
    if (!bindings) return HC_NO_MEMORY;
    program->bindings.items = bindings;

    for (int i = 0; i < call->input_count; i++) bindings[i].storage = call->inputs[i].address;
    for (int i = 0; i < call->output_count; i++) {
        hc_binding *binding = &bindings[call->input_count + i];
        if (!hc_present(&binding->view)) continue;
        binding->storage = call->outputs[i].address;
        call->outputs[i].view = binding->view;
        HC_TRY(check_buffer(&call->outputs[i], "output", i));
    }
    return HC_OK;
}

static hc_status execute(const hc_aclop_type *type, hc_aclop_call *call, hc_stream *stream,
                         hc_arena *arena) {
    HC_TRY(hc_aclop_type_check(type, call));
    HC_TRY(read_inputs(type, call, stream, arena));

    hc_aclop_compiled *compiled;
    HC_TRY(hc_aclop_cache_get(type, call, &compiled));
    hc_eager_program program = compiled->program;
    hc_status status = rebind(&program, call, arena);
    if (status == HC_OK) status = hc_eager_submit(&program, stream);
    hc_release(compiled);
    return status;
}

hc_status hc_aclop_execute(hc_aclop_call *call, hc_stream *stream, hc_arena *arena) {
    const hc_aclop_type *type;
    HC_TRY(hc_aclop_type_find(call->type, &type));

    hc_status status = execute(type, call, stream, arena);
    if (status != HC_OK) hc_aclop_explain(call);
    return status;
}
