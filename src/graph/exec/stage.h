/* A stage is as much of an open graph as can be planned for some inputs. If that is not all of it,
 * the rest is another open graph, the tail, which takes over once the stage has run:
 *
 *     inputs -> plan -> [loop] -> tail
 *
 * Each step adds its results to one list of values, which begins with the inputs. */
#pragma once

#include "graph/exec/plan.h"

typedef struct hc_stage_loop {
    hc_graph *body;   /* NULL if there is no loop */
    hc_graph *copier; /* an identity, named after the loop, for stacking its outputs */
    const char *name;
    size_t *sources; /* for each of the body's inputs: a place in the list, or HC_NONE_SUCH */
    size_t carried;
} hc_stage_loop;

typedef struct hc_stage {
    hc_object object;
    hc_arena arena;
    hc_plan plan;
    size_t input_count, output_count;
    hc_tensor *ports; /* the plan's inputs, then its outputs */
    hc_stage_loop loop;
    hc_graph *tail; /* NULL if the plan's outputs are the graph's */
    size_t *tail_sources;
} hc_stage;

/* Inputs that steer must have data, unless there is to be a tail that reads them. */
hc_status hc_stage_create(hc_graph *graph, const hc_tensor *inputs, hc_weight_store *store,
                          hc_stage **stage);

/* ---- The stages of one model ---- */

typedef struct hc_stage_cache hc_stage_cache;

/* Moves the graph's constants out of the file. The cache needs releasing whatever the outcome. */
hc_status hc_stage_cache_create(hc_graph *graph, int device, const hc_bytes *file,
                                hc_stage_cache **cache);
/* Gives a reference, for the model's graph or for a tail or body that came from it. */
hc_status hc_stage_cache_get(hc_stage_cache *cache, hc_graph *graph, const hc_tensor *inputs,
                             hc_stage **stage);
