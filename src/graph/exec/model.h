/* A loaded model. */
#pragma once

#include "graph/exec/plan.h"
#include "graph/exec/signature.h"
#include "graph/om/om.h"
#include "memory/pool.h"
#include "runtime/device.h"

typedef struct hc_model {
    hc_object object;
    hc_signature *signature;
    hc_plan plan;
    int device;
    const void *context_handle;
    hc_place weights, work;
    /* For running on several streams. A model that does has a pool, and no work area until a
     * capture needs one. */
    pthread_mutex_t lock;
    hc_pool *pool;
    hc_stream *lanes[HC_MAX_LANES]; /* lane 0 serves only blocking calls */
} hc_model;

/* Device memory that the caller supplies. A NULL address has the model allocate its own. */
typedef struct hc_area {
    void *address;
    size_t size;
} hc_area;

typedef struct hc_model_memory {
    hc_area work, weights;
} hc_model_memory;

/* `memory` may be NULL. If it is given, the model keeps to its static plan on one stream. */
hc_status hc_model_load(hc_om *om, size_t index, const hc_context *context,
                        const hc_model_memory *memory, hc_model **model);
hc_status hc_model_measure(hc_om *om, size_t *work_size, size_t *weight_size);

/* A launch to be given to hc_model_start once each port is bound, or else to hc_task_destroy. */
hc_task *hc_model_prepare(hc_model *model);
hc_status hc_model_bind(const hc_model *model, hc_task *launch, hc_side side, size_t index,
                        hc_area buffer);
/* Queues the launch, or with no stream runs it to the end. */
hc_status hc_model_start(hc_model *model, hc_task *launch, hc_thread *thread, hc_stream *stream);

/* Submits the steps one by one to the lanes, with lane 0 on `stream`. */
hc_status hc_model_spread(hc_model *model, const hc_task *launch, hc_stream *stream);
