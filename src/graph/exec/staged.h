/* What the task that runs stages shares with its loops. */
#pragma once

#include "graph/exec/stage.h"

typedef struct hc_runner {
    const hc_task *task;
    hc_run *run;
    hc_stage_cache *stages;
} hc_runner;

/* Tensors in device memory. The list holds their places open. */
typedef struct hc_live_list {
    HC_VECTOR(hc_tensor) tensors;
    HC_VECTOR(hc_place) places;
} hc_live_list;

void hc_live_clear(hc_live_list *list);
hc_status hc_live_append(hc_live_list *list, hc_tensor tensor, hc_place place);
/* These append too. */
hc_status hc_live_copy(hc_live_list *list, const hc_live_list *from, size_t first, size_t count);
hc_status hc_live_allocate(const hc_runner *r, hc_live_list *list, hc_tensor tensor);

/* `ports` has a place for each of the plan's inputs and outputs. */
hc_status hc_run_plan(const hc_runner *r, const hc_stage *stage, const hc_place *ports);
/* Replaces a graph's inputs with its outputs. Those of the model's own graph are delivered. */
hc_status hc_run_graph(const hc_runner *r, hc_graph *graph, hc_live_list *values, bool delivers);
/* Appends the loop's results. */
hc_status hc_run_loop(const hc_runner *r, const hc_stage_loop *loop, hc_live_list *values);
