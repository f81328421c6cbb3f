#include "ascendc/launch.h"

#include <string.h>

#include "ascendc/grid.h"
#include "base/arena.h"

struct hc_launch {
    hc_object object;
    hc_arena arena;
    hc_grid_plan plan;
    hc_spinlock usage_lock;
    hc_launch_usage usage;
};

typedef struct launch_task {
    hc_task task;
    hc_launch *launch;
} launch_task;

static void destroy_launch(void *self) {
    hc_launch *launch = self;
    for (hc_window *window = launch->plan.windows; window; window = window->next)
        hc_place_close(&window->place);
    hc_arena_free(&launch->arena);
    hc_free(launch);
}

static hc_window *add_window(hc_launch *launch) {
    hc_window *window = hc_arena_alloc(&launch->arena, 1, sizeof *window);
    if (!window) return NULL;
    window->next = launch->plan.windows;
    launch->plan.windows = window;
    return window;
}

/* A pointer to anything but device memory stays as it is. As on a chip, only using it fails. */
static hc_status hold_memory(hc_launch *launch, char **pointer) {
    hc_place place;
    if (!*pointer || hc_place_open_device(*pointer, 0, &place) != HC_OK) return HC_OK;
    *pointer = hc_place_data(place);

    hc_window *window = add_window(launch);
    if (!window) {
        hc_place_close(&place);
        return HC_NO_MEMORY;
    }
    hc_window_set(window, place);
    return HC_OK;
}

static hc_status copy_to_global(hc_launch *launch, const hc_asc_argument *argument, void **value) {
    /* Kernels copy whole blocks. */
    size_t size = hc_round_up(argument->size + 1, HC_ASC_BLOCK_BYTES);
    char *copy = hc_arena_alloc(&launch->arena, 1, size);
    hc_window *window = add_window(launch);
    *value = hc_arena_copy(&launch->arena, &copy, sizeof copy);
    if (!copy || !window || !*value) return HC_NO_MEMORY;

    if (argument->size) memcpy(copy, argument->value, argument->size);
    window->start = window->address = (uintptr_t)copy;
    window->size = size;
    return HC_OK;
}

static hc_status copy_argument(hc_launch *launch, const hc_asc_argument *argument, void **value) {
    if (argument->kind == HC_BY_COPY) return copy_to_global(launch, argument, value);

    enum { STRICTEST_ALIGNMENT = 64 };
    char *room = hc_arena_alloc(&launch->arena, 1, argument->size + STRICTEST_ALIGNMENT);
    if (!room) return HC_NO_MEMORY;
    *value = (void *)hc_round_up((uintptr_t)room, STRICTEST_ALIGNMENT);
    memcpy(*value, argument->value, argument->size);
    return argument->kind == HC_BY_ADDRESS ? hold_memory(launch, *value) : HC_OK;
}

static hc_status describe(hc_launch *launch, const hc_asc_kernel *kernel,
                          const hc_asc_request *request) {
    hc_grid_plan *plan = &launch->plan;
    plan->kernel = *kernel;
    plan->blocks = request->blocks;
    plan->tiling_key = request->tiling_key;
    plan->kernel.name = hc_arena_printf(&launch->arena, "%s", kernel->name);
    plan->values = hc_arena_alloc(&launch->arena, request->argument_count + 1, sizeof(void *));
    if (!plan->kernel.name || !plan->values) return HC_NO_MEMORY;

    for (size_t i = 0; i < request->argument_count; i++)
        HC_TRY(copy_argument(launch, &request->arguments[i], &plan->values[i]));
    return HC_OK;
}

static hc_status run_launch(hc_task *task, hc_run *run) {
    hc_launch *launch = ((launch_task *)task)->launch;
    hc_launch_usage usage = {0};
    hc_status status = hc_grid_run(&launch->plan, run, &usage);

    hc_spin_lock(&launch->usage_lock);
    launch->usage = usage;
    hc_spin_unlock(&launch->usage_lock);
    return status;
}

static void destroy_task(hc_task *task) {
    hc_release(((launch_task *)task)->launch);
    hc_task_free(task);
}

static const hc_task_type launch_type = {
    .name = "kernel", .traits = HC_TASK_COMPUTES, .run = run_launch, .destroy = destroy_task};

static hc_status create_task(hc_launch *launch, hc_task **task) {
    size_t count = 0;
    for (const hc_window *window = launch->plan.windows; window; window = window->next)
        if (window->place.allocation) count++;
    launch_task *self = hc_task_create(&launch_type, sizeof *self, count);
    if (!self) return HC_NO_MEMORY;

    for (const hc_window *window = launch->plan.windows; window; window = window->next)
        if (window->place.allocation)
            self->task.accesses[--count] =
                (hc_access){.place = hc_place_copy(window->place, 0), .mode = HC_READ};
    self->launch = hc_retain(launch);
    self->task.label = launch->plan.kernel.name;
    *task = &self->task;
    return HC_OK;
}

hc_status hc_launch_task_create(const hc_asc_kernel *kernel, const hc_asc_request *request,
                                hc_task **task) {
    HC_REQUIRE(kernel->version == HC_ASC_VERSION, HC_UNSUPPORTED,
               "the kernel was built with another release of hostcann; build it again");
    HC_REQUIRE(request->blocks >= 1 && request->blocks <= HC_MOST_BLOCKS, HC_INVALID,
               "%s is launched with %u blocks, and may have from 1 to %d", kernel->name,
               request->blocks, HC_MOST_BLOCKS);

    hc_launch *launch = hc_object_create(sizeof *launch, destroy_launch);
    if (!launch) return HC_NO_MEMORY;
    hc_status status = describe(launch, kernel, request);
    if (status == HC_OK) status = create_task(launch, task);
    hc_release(launch);
    return status;
}

hc_launch *hc_task_launch(const hc_task *task) {
    return task->type == &launch_type ? ((const launch_task *)task)->launch : NULL;
}

hc_launch_usage hc_launch_usage_of(hc_launch *launch) {
    hc_spin_lock(&launch->usage_lock);
    hc_launch_usage usage = launch->usage;
    hc_spin_unlock(&launch->usage_lock);
    return usage;
}

hc_status hc_launch_repeat(const hc_launch *launch) {
    hc_launch_usage usage;
    return hc_grid_run(&launch->plan, NULL, &usage);
}
