#include "ops/eager/program.h"

#include "memory/heap.h"
#include "memory/pool.h"
#include "ops/define.h"
#include "ops/eager/overlap.h"
#include "ops/memory_plan.h"
#include "runtime/context.h"
#include "runtime/stream.h"

static hc_status open_memory(uintptr_t address, size_t span, hc_access_mode mode, const char *name,
                             hc_access *access) {
    if (hc_place_open_device((void *)address, span, &access->place) != HC_OK)
        return hc_fail_within(HC_INVALID, "%s", name);
    hc_access_set_bytes(access, mode, span);
    return HC_OK;
}

static hc_status open_binding(const hc_binding *binding, hc_access *access) {
    if (!binding->alignment) return HC_OK;
    uintptr_t address = hc_binding_address(binding);
    HC_REQUIRE(binding->storage, HC_NULL_ARGUMENT, "the data of %s is NULL", binding->name);
    HC_CHECK(address % binding->alignment == 0, "%s, at %p, is not aligned for %s", binding->name,
             (void *)address, hc_dtype_name(binding->view.dtype));

    size_t span;
    uintptr_t lowest = hc_binding_lowest_address(binding, &span);
    return open_memory(lowest, span, binding->is_output ? HC_WRITE : HC_READ, binding->name,
                       access);
}

static hc_status open_workspace(const hc_eager_program *p, uintptr_t start, hc_access *access) {
    HC_TRY(open_memory(start, p->workspace, HC_WRITE, "workspace", access));
    size_t skipped = hc_round_up(start, HC_BUFFER_ALIGNMENT) - start;
    access->place.offset += skipped;
    access->element_size -= skipped;
    access->is_workspace = true;

    HC_FOREACH (binding, &p->bindings) {
        if (binding->is_output || !binding->alignment) continue;
        size_t span;
        uintptr_t lowest = hc_binding_lowest_address(binding, &span);
        bool is_apart = lowest + span <= start || lowest >= start + p->workspace;
        HC_CHECK(is_apart, "the workspace overlaps %s", binding->name);
    }
    return HC_OK;
}

static hc_status check_step(const hc_eager_program *p, const hc_overlap *overlaps,
                            size_t position) {
    const hc_program_step *step = &p->steps->steps.items[position];
    const hc_kernel *k = step->kernel;
    for (int i = k->input_count; i < hc_operand_count(k); i++) {
        hc_operand output = step->operands[i];
        if (output.slot < HC_FIRST_BINDING || !hc_kernel_uses(k, i)) continue;

        hc_write write = {.step = position,
                          .kernel = k,
                          .inputs = step->operands,
                          .place = output,
                          .view = &k->operands[i]};
        const hc_binding *spoiled = hc_overlap_spoiled_input(p, overlaps, &write);
        HC_CHECK(!spoiled, "%s now overlaps %s, which it did not when planned: plan it again",
                 p->bindings.items[output.slot - HC_FIRST_BINDING].name, spoiled->name);
    }
    return HC_OK;
}

static hc_status check_overlaps(const hc_eager_program *p) {
    hc_arena arena = {0};
    hc_overlap *overlaps = hc_overlaps_find(p, &arena);
    hc_status status = overlaps ? HC_OK : HC_NO_MEMORY;
    for (size_t s = 0; s < p->steps->steps.count && status == HC_OK; s++)
        status = check_step(p, overlaps, s);
    hc_arena_free(&arena);
    return status;
}

static hc_status open_bindings(const hc_eager_program *p, hc_task *task) {
    for (size_t i = 0; i < task->access_count; i++) task->accesses[i] = (hc_access){0};
    for (size_t i = 0; i < p->bindings.count; i++)
        HC_TRY(open_binding(&p->bindings.items[i], &task->accesses[HC_FIRST_BINDING + i]));
    return p->was_rebound ? check_overlaps(p) : HC_OK;
}

/* With no workspace yet. */
static hc_status create_launch(const hc_eager_program *p, hc_task **task) {
    *task = hc_program_launch(p->steps);
    if (!*task) return HC_NO_MEMORY;
    hc_status status = open_bindings(p, *task);
    if (status != HC_OK) hc_task_destroy(*task);
    return status;
}

hc_status hc_eager_launch(const hc_eager_program *p, void *workspace, size_t size, hc_task **task) {
    HC_CHECK(size >= p->workspace, "workspaceSize is %zu, and %zu bytes are needed", size,
             p->workspace);
    HC_REQUIRE(workspace || !p->workspace, HC_NULL_ARGUMENT,
               "workspace is NULL, and %zu bytes are needed", p->workspace);

    HC_TRY(create_launch(p, task));
    if (!p->workspace) return HC_OK;
    hc_status status =
        open_workspace(p, (uintptr_t)workspace, &(*task)->accesses[HC_WORKSPACE_SLOT]);
    if (status != HC_OK) hc_task_destroy(*task);
    return status;
}

/* It takes over the workspace. */
static hc_status launch_in(const hc_eager_program *p, hc_place workspace, hc_task **task) {
    assert(workspace.offset % HC_BUFFER_ALIGNMENT == 0);
    hc_status status = create_launch(p, task);
    if (status != HC_OK) {
        hc_place_close(&workspace);
        return status;
    }

    hc_access *access = &(*task)->accesses[HC_WORKSPACE_SLOT];
    access->place = workspace;
    if (p->workspace) hc_access_set_bytes(access, HC_WRITE, p->workspace);
    return HC_OK;
}

/* A captured launch may be replayed on any stream, so it has a workspace to itself. */
static hc_status take_workspace(size_t size, hc_stream *stream, hc_lease *lease, hc_place *place) {
    if (!size) return HC_OK;
    if (stream->diverted) return hc_heap_alloc_place(stream->device, size, place);

    hc_pool *pool;
    HC_TRY(hc_context_workspace_pool(stream->context, &pool));
    HC_TRY(hc_pool_alloc(pool, size, &stream->timeline, NULL, lease));
    *place = hc_place_copy(hc_lease_place(*lease), 0);
    return HC_OK;
}

hc_status hc_eager_submit(const hc_eager_program *program, hc_stream *stream) {
    hc_lease lease = {0};
    hc_place workspace = {0};
    HC_TRY(take_workspace(program->workspace, stream, &lease, &workspace));

    hc_task *task;
    hc_status status = launch_in(program, workspace, &task);
    if (status == HC_OK) status = hc_stream_submit(stream, task);
    if (lease.block) hc_lease_release(lease, &stream->timeline);
    return status;
}

void hc_eager_program_clear(hc_eager_program *program) {
    hc_release(program->steps);
    hc_free(program->bindings.items);
}
