#include "aclop/compile.h"

#include <string.h>

#include "ops/eager/sink.h"

static void destroy_compiled(void *self) {
    hc_aclop_compiled *compiled = self;
    hc_eager_program_clear(&compiled->program);
    hc_free(compiled);
}

static hc_status bind_tensors(hc_eager_program *program, const hc_aclop_tensor *tensors, int count,
                              bool are_outputs) {
    const char *side = are_outputs ? "output" : "input";
    for (int i = 0; i < count; i++) {
        const hc_aclop_tensor *tensor = &tensors[i];
        HC_CHECK(are_outputs || hc_aclop_shape_is_known(tensor), "the shape of input %d is unknown",
                 i);

        hc_binding binding = {.name = hc_arena_printf(&program->steps->arena, "%s %d", side, i),
                              .view = tensor->view.data ? HC_ABSENT : tensor->view,
                              .storage = tensor->address,
                              .is_output = are_outputs,
                              .descriptor = tensor};
        if (!binding.name) return HC_NO_MEMORY;
        HC_TRY(HC_PUSH(&program->bindings, binding));
    }
    return HC_OK;
}

static hc_value read_input(hc_emitter *e, const hc_tensor *view, const hc_binding *binding) {
    if (!hc_present(view)) return NULL;
    if (!view->data) return hc_eager_input(e, binding);

    hc_value constant;
    void *data;
    if (!HC_ATTEMPT(e, hc_emit_table(e, view->dtype, view->rank, view->dims, &constant, &data)))
        return &hc_stand_in;
    memcpy(data, view->data, hc_dense_bytes(view));
    return constant;
}

/* Clients are loose about an output's rank, so only its number of elements has to agree. */
static void give_output(hc_emitter *e, const hc_aclop_tensor *output, hc_binding *binding,
                        hc_value value) {
    hc_tensor *view = &binding->view;
    if (!hc_present(view) || !hc_emitting(e)) return;
    assert(value);
    if (!hc_aclop_shape_is_known(output)) *view = hc_dense_like(value, view->dtype);

    HC_ENSURE(e, hc_elements(view) == hc_elements(value), "%s is %s, and the result is %s",
              binding->name, HC_SHAPE(view), HC_SHAPE(value));
    hc_eager_output(e, binding, hc_emit_reshape(e, value, view->rank, view->dims), false);
}

static void translate(hc_emitter *e, const hc_aclop_type *type, const hc_aclop_call *call,
                      hc_binding *bindings) {
    int most_inputs = type->max_inputs == HC_ANY_COUNT ? 0 : type->max_inputs;
    int input_room = HC_MAX(call->input_count, most_inputs);
    int output_room = HC_MAX(call->output_count, type->max_outputs);
    hc_aclop_operation c = {.type = type,
                            .call = call,
                            .attrs = call->attrs,
                            .in = hc_value_list(e, input_room),
                            .out = hc_value_list(e, output_room)};

    for (int i = 0; i < call->input_count && hc_emitting(e); i++)
        c.in[i] = read_input(e, &call->inputs[i].view, &bindings[i]);
    if (hc_emitting(e)) type->translate(e, &c);
    for (int i = 0; i < call->output_count && hc_emitting(e); i++)
        give_output(e, &call->outputs[i], &bindings[call->input_count + i], c.out[i]);
}

static hc_status build(hc_eager_program *program, const hc_aclop_type *type,
                       const hc_aclop_call *call) {
    HC_TRY(hc_program_create(type->name, HC_KERNEL_FAILED, &program->steps));
    HC_TRY(bind_tensors(program, call->inputs, call->input_count, false));
    HC_TRY(bind_tensors(program, call->outputs, call->output_count, true));

    hc_eager_sink sink;
    hc_eager_sink_begin(&sink, program);
    translate(&sink.emitter, type, call, program->bindings.items);
    hc_status status = hc_eager_sink_finish(&sink, type->name);
    hc_eager_sink_clear(&sink);
    return status;
}

hc_status hc_aclop_compile(const hc_aclop_type *type, const hc_aclop_call *call,
                           hc_aclop_compiled **result) {
    hc_aclop_compiled *compiled = hc_object_create(sizeof *compiled, destroy_compiled);
    if (!compiled) return HC_NO_MEMORY;

    hc_status status = build(&compiled->program, type, call);
    if (status == HC_OK)
        *result = compiled;
    else
        hc_release(compiled);
    return status;
}
