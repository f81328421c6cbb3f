#include "aclnn/executor.h"

#include <string.h>

#include "aclnn/arguments.h"
#include "aclnn/rules.h"
#include "ops/eager/sink.h"

static void destroy_executor(void *self) {
    hc_executor *executor = self;
    hc_eager_program_clear(&executor->program);
    hc_free(executor);
}

/* The name without its prefix, such as aclnn. */
static const char *label_of(const hc_aclnn_op *op) {
    return op->name + strspn(op->name, "abcdefghijklmnopqrstuvwxyz");
}

static hc_status translate(const hc_aclnn_call *call) {
    _Alignas(max_align_t) char decoded[HC_MAX_ARGUMENTS_SIZE];
    hc_eager_sink sink;
    hc_eager_sink_begin(&sink, call->program);

    hc_arguments_decode(call, &sink.emitter, decoded);
    if (hc_emitting(&sink.emitter)) call->op->translate(&sink.emitter, decoded);
    hc_status status = hc_eager_sink_finish(&sink, label_of(call->op));

    hc_eager_sink_clear(&sink);
    return status;
}

static hc_status prepare(hc_executor *executor, const hc_argument *arguments) {
    hc_aclnn_call call; /* large, and binding fills in what is used */
    call.op = executor->op;
    call.arguments = arguments;
    call.program = &executor->program;
    HC_TRY(hc_program_create(executor->op->name, HC_KERNEL_FAILED, &executor->program.steps));
    HC_TRY(hc_arguments_bind(&call));

    hc_status status = translate(&call);
    if (status == HC_INVALID) hc_arguments_explain(&call);
    return status;
}

hc_status hc_executor_create(const hc_aclnn_op *op, const hc_argument *arguments,
                             hc_executor **result) {
    HC_TRY(hc_operator_rules_check(op, arguments));
    hc_executor *executor = hc_object_create(sizeof *executor, destroy_executor);
    if (!executor) return HC_NO_MEMORY;
    executor->op = op;

    hc_status status = prepare(executor, arguments);
    if (status == HC_OK)
        *result = executor;
    else
        hc_release(executor);
    return status;
}

/* ---- Rebinding ---- */

typedef struct binding_range {
    hc_binding *first;
    size_t count;
} binding_range;

static binding_range bindings_on(const hc_executor *executor, hc_side side) {
    hc_binding *all = executor->program.bindings.items;
    size_t count = executor->program.bindings.count, inputs = 0;
    if (side == HC_BOTH_SIDES) return (binding_range){all, count};

    while (inputs < count && !all[inputs].is_output) inputs++;
    return side == HC_INPUT_SIDE ? (binding_range){all, inputs}
                                 : (binding_range){all + inputs, count - inputs};
}

hc_status hc_executor_find_member(const hc_executor *executor, hc_side side, size_t argument,
                                  size_t member, size_t *index) {
    binding_range range = bindings_on(executor, side);
    size_t arguments_seen = 0;
    for (*index = 0; *index < range.count; ++*index) {
        const hc_binding *binding = &range.first[*index];
        if (binding->member == 0) arguments_seen++;
        bool is_in_list = executor->op->parameters[binding->argument].kind == HC_PARAMETER_TENSORS;
        if (arguments_seen == argument + 1 && is_in_list && binding->member == member) return HC_OK;
    }
    return hc_fail(HC_INVALID, "tensor argument %zu of %s is not a list with a member %zu",
                   argument, executor->op->name, member);
}

hc_status hc_executor_rebind(hc_executor *executor, hc_side side, size_t index,
                             hc_descriptor *descriptor, void *storage) {
    binding_range range = bindings_on(executor, side);
    const char *name = executor->op->name;
    HC_CHECK(index < range.count, "the index is %zu, and %s has %zu such tensors", index, name,
             range.count);

    const hc_binding *chosen = &range.first[index];
    const hc_tensor *planned = &chosen->view;
    hc_tensor view;
    int64_t start;
    HC_TRY(hc_descriptor_view(descriptor, &view, &start));
    hc_view_as_storable(&view);
    HC_CHECK(view.dtype == planned->dtype && hc_same_layout(&view, planned),
             "tensor %zu of %s is %s, planned as %s %s with strides %s, and this is %s %s with %s",
             index, name, chosen->name, hc_dtype_name(planned->dtype), HC_SHAPE(planned),
             HC_DIMS(planned->strides, planned->rank), hc_dtype_name(view.dtype), HC_SHAPE(&view),
             HC_DIMS(view.strides, view.rank));

    /* One that is changed in place has two bindings. */
    HC_FOREACH (binding, &executor->program.bindings) {
        if (binding->argument != chosen->argument || binding->member != chosen->member) continue;
        binding->storage = storage;
        binding->start = start;
    }
    executor->program.was_rebound = true;
    descriptor->storage = storage;
    return HC_OK;
}
