#include "ops/program.h"

#include <assert.h>
#include <string.h>

typedef struct step_task {
    hc_task task;
    hc_program *program;
    const hc_kernel *kernel;
} step_task;

typedef struct launch {
    hc_task task;
    hc_program *program;
    step_task current; /* its accesses follow the launch's own */
} launch;

static void destroy_program(void *self) {
    hc_program *program = self;
    while (program->spares) {
        hc_task *spare = program->spares;
        program->spares = spare->next;
        hc_task_free(spare);
    }

    HC_FOREACH (step, &program->steps) hc_release(step->kernel);
    HC_FOREACH (object, &program->kept) hc_release(*object);
    hc_free(program->kept.items);
    hc_free(program->steps.items);
    hc_arena_free(&program->arena);
    pthread_mutex_destroy(&program->turn);
    hc_free(program);
}

hc_status hc_program_create(const char *name, hc_status failure_code, hc_program **result) {
    hc_program *program = hc_object_create(sizeof *program, destroy_program);
    if (!program) return HC_NO_MEMORY;

    pthread_mutex_init(&program->turn, NULL);
    program->failure_code = failure_code;
    program->name = hc_arena_copy(&program->arena, name, strlen(name) + 1);
    if (!program->name) {
        hc_release(program);
        return HC_NO_MEMORY;
    }
    *result = program;
    return HC_OK;
}

/* One for each operand, and one for the workspace. */
static size_t access_count_of(const hc_kernel *kernel) {
    return (size_t)hc_operand_count(kernel) + 1;
}

hc_status hc_program_append(hc_program *program, hc_kernel *kernel, const char *label,
                            hc_operand **operands) {
    size_t width = access_count_of(kernel);
    hc_program_step step = {.kernel = kernel,
                            .label = hc_arena_copy(&program->arena, label, strlen(label) + 1),
                            .operands = hc_arena_alloc(&program->arena, width, sizeof(hc_operand))};
    if (!step.label || !step.operands || HC_PUSH(&program->steps, step) != HC_OK) {
        hc_release(kernel);
        return HC_NO_MEMORY;
    }

    program->widest_step = HC_MAX(program->widest_step, (int)width);
    *operands = step.operands;
    return HC_OK;
}

hc_status hc_program_keep(hc_program *program, void *object) {
    HC_TRY(HC_PUSH(&program->kept, object));
    hc_retain(object);
    return HC_OK;
}

static hc_status run_step(hc_task *task, hc_run *run) {
    (void)run;
    step_task *self = (step_task *)task;
    hc_status status = hc_kernel_run(self->kernel, task->accesses);
    return status == HC_OK ? HC_OK : self->program->failure_code;
}

static void destroy_step(hc_task *task) {
    hc_release(((step_task *)task)->program);
    hc_task_free(task);
}

static const hc_task_type step_type = {"operator", HC_TASK_COMPUTES, run_step, destroy_step};

const hc_kernel *hc_task_kernel(const hc_task *task) {
    return task->type == &step_type ? ((const step_task *)task)->kernel : NULL;
}

hc_program *hc_task_program(const hc_task *step) {
    assert(step->type == &step_type);
    return ((const step_task *)step)->program;
}

static void describe_step(step_task *self, const hc_program_step *step) {
    self->kernel = step->kernel;
    self->task.label = step->label;
    self->task.access_count = access_count_of(step->kernel);
    for (size_t i = 0; i < self->task.access_count; i++)
        hc_kernel_describe(step->kernel, (int)i, &self->task.accesses[i]);
}

hc_task *hc_program_launch_step(hc_program *program, size_t index) {
    const hc_program_step *step = &program->steps.items[index];
    step_task *self = hc_task_create(&step_type, sizeof *self, access_count_of(step->kernel));
    if (!self) return NULL;

    self->program = hc_retain(program);
    describe_step(self, step);
    return &self->task;
}

/* Borrowed: the launch holds it open. */
static hc_place place_of(const launch *self, hc_operand operand) {
    hc_place place = self->task.accesses[operand.slot].place;
    place.offset += (size_t)operand.offset;
    return place;
}

/* A model's data pushes its kernels out of the cache, and one would be read a miss at a time. */
static void prefetch_kernel(const hc_program_step *step) {
    enum { USUAL_BYTES = 4096 };
    for (uintptr_t at = 0; at < USUAL_BYTES; at += HC_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)step->kernel + at), 0, 2);
    __builtin_prefetch(step->operands, 0, 2);
}

static hc_status run_steps(launch *self, const hc_task *owner, hc_run *run) {
    hc_task *current = &self->current.task;
    current->thread_id = owner->thread_id;
    current->moment.stamp = owner->moment.stamp;

    for (size_t s = 0; s < self->program->steps.count; s++) {
        const hc_program_step *step = &self->program->steps.items[s];
        describe_step(&self->current, step);
        for (size_t i = 0; i < current->access_count; i++) {
            bool is_used = current->accesses[i].element_size > 0;
            current->accesses[i].place =
                is_used ? place_of(self, step->operands[i]) : (hc_place){0};
        }
        if (s + 1 < self->program->steps.count) prefetch_kernel(step + 1);
        HC_TRY(hc_task_execute(current, run));
    }
    return HC_OK;
}

static hc_status run_launch(hc_task *task, hc_run *run) {
    launch *self = (launch *)task;
    if (self->program->exclusive) pthread_mutex_lock(&self->program->turn);
    hc_status status = run_steps(self, task, run);
    if (self->program->exclusive) pthread_mutex_unlock(&self->program->turn);
    return status;
}

hc_status hc_program_run_within(hc_task *task, const hc_task *parent, hc_run *run) {
    hc_status status = run_steps((launch *)task, parent, run);
    hc_task_destroy(task);
    return status;
}

static void recycle_launch(hc_task *task) {
    hc_program *program = ((launch *)task)->program;
    hc_spin_lock(&program->spares_lock);
    task->next = program->spares;
    program->spares = task;
    hc_spin_unlock(&program->spares_lock);
    hc_release(program);
}

static const hc_task_type launch_type = {"launch", HC_TASK_COMPOSITE, run_launch, recycle_launch};

static launch *take_spare(hc_program *program) {
    hc_spin_lock(&program->spares_lock);
    hc_task *spare = program->spares;
    if (spare) program->spares = spare->next;
    hc_spin_unlock(&program->spares_lock);
    return (launch *)spare;
}

hc_task *hc_program_launch(hc_program *program) {
    size_t slots = program->slot_count;
    launch *self = take_spare(program);
    if (!self)
        self = hc_task_create(&launch_type, sizeof *self, slots + (size_t)program->widest_step);
    if (!self) return NULL;

    self->task.label = program->name;
    self->task.access_count = slots;
    self->program = hc_retain(program);
    self->current = (step_task){
        .task = {.type = &step_type, .accesses = self->task.accesses + slots}, .program = program};
    return &self->task;
}
