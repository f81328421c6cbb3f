/* A program: kernels in order, whose operands lie at fixed offsets in a few slots of memory. A
 * loaded model is one, and so is an aclnn executor. Each launch binds the slots anew.
 *
 * A program is an hc_object. It owns its kernels, and each of its tasks holds a reference to it.
 * One thread builds it, and after that any may launch it. Making a task does not block, and gives
 * NULL if there is no memory. Running a launch of an exclusive program waits for `turn`. */
#pragma once

#include "base/alloc.h"
#include "ops/op.h"

typedef struct hc_operand {
    size_t slot;
    int64_t offset; /* in bytes */
} hc_operand;

typedef struct hc_program_step {
    hc_kernel *kernel;
    const char *label;
    hc_operand *operands; /* as hc_args has them */
} hc_program_step;

typedef struct hc_program {
    hc_object object;
    hc_arena arena;
    const char *name;
    hc_status failure_code; /* what the device reports when a kernel fails */
    size_t slot_count;
    HC_VECTOR(hc_program_step) steps;
    HC_VECTOR(void *) kept; /* objects that its kernels point to */
    int widest_step;        /* the most operands that a step has, with its workspace */
    bool exclusive;         /* all launches share memory, so they take turns */
    pthread_mutex_t turn;
    hc_spinlock spares_lock;
    hc_task *spares; /* finished launches, so that a warm one allocates nothing */
} hc_program;

hc_status hc_program_create(const char *name, hc_status failure_code, hc_program **program);
/* Takes over a kernel even if it fails, and gives its operands to be filled in. */
hc_status hc_program_append(hc_program *program, hc_kernel *kernel, const char *label,
                            hc_operand **operands);

/* Adds a reference to an object for the program's lifetime. */
hc_status hc_program_keep(hc_program *program, void *object);

/* A task that runs the whole program. Its accesses are the slots, and the caller fills them in. */
hc_task *hc_program_launch(hc_program *program);
/* Runs and destroys a launch as a part of another task, so that its steps nest no deeper. */
hc_status hc_program_run_within(hc_task *launch, const hc_task *parent, hc_run *run);
/* A task that runs one step. The caller opens a place for each operand that the kernel uses. */
hc_task *hc_program_launch_step(hc_program *program, size_t step);

/* NULL unless the task is a step. */
const hc_kernel *hc_task_kernel(const hc_task *task);
hc_program *hc_task_program(const hc_task *step);
