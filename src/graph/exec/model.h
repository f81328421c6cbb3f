/* A loaded model. A closed graph has one plan. An open one has a stage for each shape. */
#pragma once

#include "graph/exec/binding.h"
#include "graph/exec/stage.h"
#include "graph/om/om.h"
#include "memory/pool.h"
#include "runtime/context.h"

typedef struct hc_model {
    hc_object object;
    hc_signature *signature;
    int device;
    const void *context_handle;
    pthread_mutex_t lock;
    hc_pool *pool;

    /* If it is closed. One that runs on several streams has a pool, and no work area until a
     * capture needs one. */
    hc_plan plan;
    hc_place work;
    hc_results *results;
    hc_stream *lanes[HC_MAX_LANES]; /* lane 0 serves only blocking calls */

    /* If it is open. The graph and cache go once every gear has a stage that needs no more. */
    hc_graph *graph;
    hc_stage_cache *stages;
    hc_stage *gear_stages[HC_MAX_GEARS];
} hc_model;

/* A NULL address has the model allocate its own. */
typedef struct hc_model_memory {
    hc_area work, weights;
} hc_model_memory;

/* `memory` may be NULL. If it is given, a closed model keeps to its static plan on one stream.
 * Weights leave an `om` that came from a file, so its models are loaded once each, and in order. */
hc_status hc_model_load(hc_om *om, size_t index, const hc_context *context,
                        const hc_model_memory *memory, hc_model **model);
hc_status hc_model_measure(hc_om *om, size_t *work_size, size_t *weight_size);
hc_status hc_model_execute(hc_model *model, hc_request *request);

/* ---- The ways of running ---- */

/* Submits the steps one by one to the lanes, with lane 0 on `stream`. */
hc_status hc_model_spread(hc_model *model, const hc_task *launch, hc_stream *stream);
hc_status hc_model_prepare_gears(hc_model *model);
hc_status hc_model_execute_open(hc_model *model, hc_request *request);
/* A task that plans as it goes, for a model whose data decides shapes or control flow. It has an
 * access for each port, which the caller opens. An output with no place gets memory of its own. */
hc_task *hc_staged_launch(const hc_model *model, const hc_tensor *inputs, hc_results *results);

/* Queues a launch, or runs it to the end. */
hc_status hc_request_start(const hc_request *request, hc_task *launch, int device);
