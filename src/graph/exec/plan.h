/* Planning a graph for this CPU: kernels, layouts, buffers, streams and addresses.
 * A plan owns its program and its weights, and does not change once they are uploaded. Planning
 * takes no lock of its own, so the caller guards a store that plans share. */
#pragma once

#include "graph/exec/weights.h"
#include "ops/memory_plan.h"
#include "ops/program.h"

/* A model's slots: these two, then its inputs, its outputs, and any shared weights. */
enum { HC_SLOT_WEIGHTS, HC_SLOT_WORK, HC_SLOT_PORTS };
/* Few real graphs have more branches that are worth running at once. */
enum { HC_MAX_MODEL_STREAMS = 4 };

/* A stretch of memory that steps write and read. Views and in-place results share one. */
typedef struct hc_buffer {
    size_t slot;
    size_t offset, size;
    size_t first_step, last_step;
    size_t last_step_on[HC_MAX_MODEL_STREAMS]; /* HC_NO_INDEX for a stream that does not use it */
    size_t writer;                             /* the latest step planned to write it */
    size_t reads_left; /* of a work buffer, by nodes that are yet to be planned */
} hc_buffer;

typedef struct hc_step_plan {
    int stream;
    size_t *buffers;                        /* for each operand, or HC_NO_INDEX */
    size_t waits_for[HC_MAX_MODEL_STREAMS]; /* a step on each other stream, or HC_NO_INDEX */
    bool is_awaited;
} hc_step_plan;

typedef struct hc_plan {
    hc_program *program;
    int stream_count;
    HC_VECTOR(hc_buffer) buffers;
    HC_VECTOR(hc_step_plan) steps; /* beside the program's */
    HC_VECTOR(hc_upload) uploads;  /* these point into the graph */
    HC_VECTOR(hc_weight *) shared;
    size_t weight_size, work_size;
    hc_place weights; /* for the caller to open */
} hc_plan;

/* `plan` starts zeroed, and needs hc_plan_clear whatever the outcome. With a store, large weights
 * come from there, and are not counted in `weight_size`. */
hc_status hc_plan_graph(const hc_graph *graph, int max_streams, hc_weight_store *store,
                        hc_plan *plan);
/* Fills the weights, after which the plan no longer needs the graph. */
hc_status hc_plan_upload(hc_plan *plan, const hc_bytes *file);
/* A launch with the weights bound. The caller opens the work area and the ports. */
hc_task *hc_plan_launch(const hc_plan *plan);
void hc_plan_clear(hc_plan *plan);
