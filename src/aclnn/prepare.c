/* The first phase of a call: from arguments to an executor. */
#include "aclnn/builder.h"

static void destroy_executor(void *self) {
    hc_executor *executor = self;
    hc_release(executor->program);
    hc_free(executor->bindings.items);
    hc_free(executor);
}

static void refuse_unread_arguments(hc_builder *b) {
    for (size_t i = 0; i < b->op->parameter_count; i++)
        HC_ENSURE(b, b->arguments[i].was_read || b->arguments[i].argument.whole == 0,
                  "%s is not supported here, and must be NULL or 0", b->op->parameters[i].name);
}

/* Steps run one after another, so they share the scratch memory that follows the temporaries. */
static void lay_out_workspace(const hc_builder *b) {
    hc_program *program = b->executor->program;
    for (size_t i = 0; i < program->steps.count; i++) {
        const hc_program_step *step = &program->steps.items[i];
        step->operands[hc_operand_count(step->kernel)] =
            (hc_operand){HC_WORKSPACE_SLOT, (int64_t)b->temporaries};
    }
    size_t size = b->temporaries + b->scratch;
    b->executor->workspace = size ? size + HC_WORKSPACE_ALIGNMENT : 0;
}

static hc_status build(hc_builder *b) {
    hc_executor *e = b->executor;
    hc_program_clear(e->program);
    b->temporaries = b->scratch = 0;
    b->deferred_count = 0;
    for (size_t i = 0; i < e->bindings.count; i++) {
        b->tensors[i] = hc_builder_bound(b, i);
        if (e->bindings.items[i].is_copied) b->tensors[i] = hc_copy(b, b->tensors[i], HC_NEW);
    }
    if (hc_building(b)) b->op->translate(b);
    for (int i = 0; i < b->deferred_count; i++) hc_copy(b, b->deferred[i][0], b->deferred[i][1]);
    refuse_unread_arguments(b);
    if (b->status == HC_INVALID) hc_builder_explain(b);
    if (hc_building(b)) lay_out_workspace(b);
    return b->status;
}

static hc_status prepare(hc_executor *e, const hc_argument *arguments) {
    hc_given given[HC_MAX_PARAMETERS];
    HC_TRY(hc_program_create(e->op->name, HC_KERNEL_FAILED, &e->program));
    hc_builder b = {.op = e->op, .executor = e, .arena = &e->program->arena, .arguments = given};
    HC_TRY(hc_builder_read_arguments(&b, arguments));
    e->program->slot_count = HC_FIRST_BINDING + e->bindings.count;
    b.tensors = hc_arena_alloc(b.arena, e->bindings.count, sizeof *b.tensors);
    if (!b.tensors) return HC_NO_MEMORY;
    /* Whether an overlap does harm depends on the steps, so build first and look afterwards. */
    for (;;) {
        HC_TRY(build(&b));
        const hc_bound_tensor *output;
        hc_bound_tensor *input = hc_executor_find_overlap(e, &output);
        if (!input) return HC_OK;
        input->is_copied = true;
    }
}

hc_status hc_executor_create(const hc_aclnn_op *op, const hc_argument *arguments,
                             hc_executor **result) {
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
