/* Launching, and the overlaps that forbid it. Planning is in prepare.c. */
#include "aclnn/executor.h"

#include "ops/define.h"

static hc_bound_tensor *binding_of(const hc_executor *e, const hc_program_step *step, int operand) {
    size_t slot = step->operands[operand].slot;
    return slot >= HC_FIRST_BINDING && hc_kernel_uses(step->kernel, operand)
               ? &e->bindings.items[slot - HC_FIRST_BINDING]
               : NULL;
}

static uintptr_t address_of(const hc_bound_tensor *binding) {
    return (uintptr_t)binding->storage + (uintptr_t)binding->start;
}

/* Steps address a binding from the lowest byte of its view. */
static uintptr_t lowest_address(const hc_bound_tensor *binding, size_t *span) {
    size_t before;
    *span = hc_span(&binding->view, &before);
    return address_of(binding) - before;
}

typedef struct reach {
    uintptr_t origin, low, high;
} reach;

static reach reach_of(const hc_executor *e, const hc_program_step *step, int operand) {
    size_t whole, before, span = hc_span(&step->kernel->operands[operand], &before);
    uintptr_t origin = lowest_address(binding_of(e, step, operand), &whole) +
                       (uintptr_t)step->operands[operand].offset;
    return (reach){origin, origin - before, origin - before + span};
}

static bool can_share(const hc_kernel *k, int input, int output) {
    const hc_tensor *in = &k->operands[input], *out = &k->operands[output];
    return (k->op->works_in_place || k->overwrites == input) && output == k->input_count &&
           in->dtype == out->dtype && hc_same_layout(in, out);
}

static hc_bound_tensor *find_late_read(const hc_executor *e, const hc_program_step *writer,
                                       int output) {
    const hc_bound_tensor *target = binding_of(e, writer, output);
    const hc_program_step *end = e->program->steps.items + e->program->steps.count;
    reach written = reach_of(e, writer, output);
    for (const hc_program_step *step = writer; step < end; step++) {
        for (int i = 0; i < step->kernel->input_count; i++) {
            hc_bound_tensor *source = binding_of(e, step, i);
            if (!source || source >= e->bindings.items + e->input_count) continue;
            /* Tensors with no data yet are apart, unless one descriptor is given twice. */
            if ((!source->storage || !target->storage) && source->handle != target->handle)
                continue;
            reach read = reach_of(e, step, i);
            bool apart = read.high <= written.low || written.high <= read.low;
            bool shared = step == writer && read.origin == written.origin &&
                          can_share(step->kernel, i, output);
            if (!apart && !shared) return source;
        }
    }
    return NULL;
}

hc_bound_tensor *hc_executor_find_overlap(const hc_executor *e, const hc_bound_tensor **output) {
    for (size_t s = 0; s < e->program->steps.count; s++) {
        const hc_program_step *step = &e->program->steps.items[s];
        for (int i = step->kernel->input_count; i < hc_operand_count(step->kernel); i++) {
            *output = binding_of(e, step, i);
            hc_bound_tensor *input = *output ? find_late_read(e, step, i) : NULL;
            if (input) return input;
        }
    }
    return NULL;
}

static hc_status open_memory(uintptr_t address, size_t span, hc_access_mode mode, const char *name,
                             hc_access *access) {
    if (hc_place_open_device((void *)address, span, &access->place) != HC_OK)
        return hc_fail_within(HC_INVALID, "%s", name);
    hc_access_set_bytes(access, mode, span);
    return HC_OK;
}

static hc_status open_operand(const hc_executor *e, const hc_program_step *step, int operand,
                              hc_task *task) {
    const hc_bound_tensor *binding = binding_of(e, step, operand);
    if (!binding) return HC_OK;
    const char *name = binding->parameter->name;
    hc_dtype dtype = step->kernel->operands[operand].dtype;
    HC_REQUIRE(binding->storage, HC_NULL_ARGUMENT, "the data of %s is NULL", name);
    HC_CHECK(address_of(binding) % hc_dtype_size(dtype) == 0, "%s, at %p, is not aligned for %s",
             name, (void *)address_of(binding), hc_dtype_name(dtype));
    hc_access *access = &task->accesses[step->operands[operand].slot];
    if (access->place.allocation) return HC_OK;
    size_t span;
    uintptr_t address = lowest_address(binding, &span);
    return open_memory(address, span,
                       binding < e->bindings.items + e->input_count ? HC_READ : HC_WRITE, name,
                       access);
}

static hc_status open_slots(const hc_executor *e, void *workspace, hc_task *task) {
    for (size_t i = 0; i < task->access_count; i++) task->accesses[i] = (hc_access){0};
    for (size_t s = 0; s < e->program->steps.count; s++)
        for (int i = 0; i < hc_operand_count(e->program->steps.items[s].kernel); i++)
            HC_TRY(open_operand(e, &e->program->steps.items[s], i, task));
    const hc_bound_tensor *output, *input = hc_executor_find_overlap(e, &output);
    HC_CHECK(!input, "%s now overlaps %s, which it did not when planned: plan it again",
             output->parameter->name, input->parameter->name);
    if (!e->workspace) return HC_OK;
    hc_access *access = &task->accesses[HC_WORKSPACE_SLOT];
    HC_TRY(open_memory((uintptr_t)workspace, e->workspace, HC_WRITE, "workspace", access));
    size_t skipped = -(uintptr_t)workspace % HC_WORKSPACE_ALIGNMENT;
    access->place.offset += skipped;
    access->element_size -= skipped;
    for (size_t i = 0; i < e->input_count; i++) {
        size_t span;
        uintptr_t low = lowest_address(&e->bindings.items[i], &span), start = (uintptr_t)workspace;
        HC_CHECK(span == 0 || low + span <= start || low >= start + e->workspace,
                 "the workspace overlaps %s", e->bindings.items[i].parameter->name);
    }
    return HC_OK;
}

hc_status hc_executor_launch(const hc_executor *e, void *workspace, size_t size, hc_task **task) {
    HC_CHECK(size >= e->workspace, "workspaceSize is %zu, and %zu bytes are needed", size,
             e->workspace);
    HC_REQUIRE(workspace || !e->workspace, HC_NULL_ARGUMENT,
               "workspace is NULL, and %zu bytes are needed", e->workspace);
    *task = hc_program_launch(e->program);
    if (!*task) return HC_NO_MEMORY;
    hc_status status = open_slots(e, workspace, *task);
    if (status != HC_OK) hc_task_destroy(*task);
    return status;
}
