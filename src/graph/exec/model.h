/* A loaded model. A closed graph has one plan, made at load. An open one is planned for each set of
 * shapes that it meets (partition.h).
 *
 * A model is an hc_object, and any number of threads may execute it at once. A launch holds all
 * that it needs, so a model may be released while its launches are queued. */
#pragma once

#include "graph/exec/partition.h"
#include "graph/exec/request.h"
#include "graph/exec/work_pool.h"
#include "graph/inspect/inspection.h"
#include "runtime/context.h"

typedef struct hc_model {
    hc_object object;
    hc_signature *signature;
    hc_inspection *inspection;
    int device;
    const void *context_handle;
    pthread_mutex_t lock; /* guards `work`, and is held while steps are submitted to `streams` */
    hc_pool *pool;        /* of work memory, unless it is closed and runs on one stream */

    /* If it is closed. One that runs on several streams has no work area until it is captured. */
    hc_plan plan;
    hc_place work;
    hc_results *results;                      /* the same for every execution */
    hc_stream *streams[HC_MAX_MODEL_STREAMS]; /* the first serves only blocking calls */

    /* If it is open. The graph and the cache go once every gear has a plan for all of it. */
    hc_graph *graph;
    hc_partition_cache *partitions;
    hc_partition *gear_partitions[HC_MAX_GEARS];
} hc_model;

/* A NULL address has the model allocate its own. */
typedef struct hc_model_memory {
    hc_area work, weights;
} hc_model_memory;

/* `memory` may be NULL. If it is given, a closed model keeps to its static plan on one stream.
 * Weights leave an `om` that came from a file, so all its models are created first, and then loaded
 * once each, and in order. After a failure to load one, it is only released. */
hc_status hc_model_create(hc_om *om, size_t index, const hc_context *context, hc_model **model);
hc_status hc_model_load(hc_model *model, hc_om *om, size_t index, const hc_model_memory *memory);
hc_status hc_model_measure(hc_om *om, size_t *work_size, size_t *weight_size);
/* Blocks until the model has run, unless the request has a stream. */
hc_status hc_model_execute(hc_model *model, hc_request *request);

/* ---- The two kinds, for model.c. After a failure to set one up, it is only released. ---- */

hc_status hc_closed_model_set_up(hc_model *model, const hc_om *om, const hc_graph *graph,
                                 const hc_model_memory *memory);
hc_status hc_closed_model_execute(hc_model *model, hc_request *request);

hc_status hc_open_model_set_up(hc_model *model, const hc_om *om, hc_graph *graph);
hc_status hc_open_model_execute(hc_model *model, hc_request *request);

/* Never 0, since callers pass the sizes straight to aclrtMalloc. */
static inline size_t hc_model_area_size(size_t needed) {
    return HC_MAX(needed, HC_BUFFER_ALIGNMENT);
}
