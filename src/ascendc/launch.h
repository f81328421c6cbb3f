/* A launch of a user's Ascend C kernel, as a task. docs/kernels.md describes the language.
 *
 * What a kernel touches is known only once it has run. So the task's accesses have no size, and
 * only hold the allocations that its arguments point into. Tools hear of the real ones as it ends.
 *
 * The files of this folder call only those on later lines:
 *
 *     launch                       the task
 *     grid                         sharing the blocks among the chip's cores, and those among
 * threads cast, select, reduce, arrays, sort, matmul, cube, copy, print, queue, peers what kernels
 * call global                       reaching global memory, and what the checker remembers of it
 *     map                          elementwise calls
 *     lanes                        the elements of one repeat of a vector call
 *     local                        reaching local memory, and what the checker remembers of it
 *     order                        flags, and the clocks of a core's pipes
 *     core                         one core, and how it fails
 *     fibre, spans, number
 */
#pragma once

#include "ascendc/parts/core.h"
#include "runtime/task.h"

enum { HC_MOST_BLOCKS = 65535 };

/* An hc_object: a kernel and its arguments. */
typedef struct hc_launch hc_launch;

/* What all the cores did in one run. */
typedef struct hc_launch_usage {
    uint32_t blocks;
    uint64_t calls[HC_PIPE_ALL], bytes[HC_PIPE_ALL], operations[HC_PIPE_ALL];
    uint64_t ub_bytes;    /* of the core that reached furthest */
    bool wrote_elsewhere; /* to memory that no argument points into */
} hc_launch_usage;

typedef struct hc_kernel_site {
    const char *call; /* NULL if there is no such site */
    const void *instruction;
} hc_kernel_site;

/* A fault in a kernel, for the checker. It lasts for the event. */
typedef struct hc_hazard {
    const char *kind, *message, *advice;
    bool is_warning;
    hc_kernel_site sites[2];
    const char *roles[2];
} hc_hazard;

typedef enum hc_touch {
    HC_TOUCH_READ,
    HC_TOUCH_INPUT, /* a read of what the launch had not written */
    HC_TOUCH_WRITE,
    HC_TOUCH_UNSEEN, /* it may have been written, through a pointer or a reference */
} hc_touch;

/* A launch runs under checks, which slow it many times, only while there is one of these. So it is
 * apart from base/observer.h, whose tools must not change what they see. */
typedef struct hc_kernel_checker {
    /* It may narrow [*low, *high) to the part that the program has at that place. */
    void (*narrow_extent)(hc_place place, size_t *low, size_t *high, const hc_run *run);
    void (*hazard_found)(const hc_hazard *hazard, const hc_run *run);
    /* As the launch ends, with the reads first. */
    void (*touched)(hc_place place, size_t size, hc_touch how, const hc_run *run);
} hc_kernel_checker;

/* Set as the library loads, or NULL. */
extern const hc_kernel_checker *hc_kernels_checked_by;

hc_status hc_launch_task_create(const hc_asc_kernel *kernel, const hc_asc_request *request,
                                hc_task **task);
/* NULL unless the task is a launch. */
hc_launch *hc_task_launch(const hc_task *task);
/* Of the task's latest run. */
hc_launch_usage hc_launch_usage_of(hc_launch *launch);
/* Runs it once more, with no printing and no checks. */
hc_status hc_launch_repeat(const hc_launch *launch);

const char *hc_pipe_name(hc_asc_pipe pipe);
