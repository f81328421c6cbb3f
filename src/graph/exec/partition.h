/* A partition is as much of an open graph as can be planned for some inputs. If that is not all of
 * it, the rest is another open graph, the tail, which takes over once the partition has run:
 *
 *     inputs -> plan -> [loop] -> [sections] -> tail
 *
 * Making a tail copies all the rest, so a graph of many stages would cost their square. There the
 * rest is cut into short open graphs, the sections, of which the last is the tail.
 *
 * Each step adds its results to one list of values, which begins with the inputs. A partition is an
 * hc_object, and never changes once it is made. */
#pragma once

#include "graph/exec/plan.h"

typedef struct hc_partition_loop {
    hc_graph *body; /* NULL if there is no loop */
    const char *name;
    size_t *sources; /* for each of the body's inputs: a position in the list, or HC_NO_INDEX */
    size_t carried;  /* how many values pass from one trip to the next */
} hc_partition_loop;

typedef struct hc_section {
    hc_graph *graph;
    size_t *sources; /* a position in the list for each of its inputs */
} hc_section;

typedef struct hc_partition {
    hc_object object;
    hc_arena arena;
    hc_plan plan;
    size_t input_count, output_count;
    hc_tensor *ports; /* the plan's inputs, then its outputs */
    hc_partition_loop loop;
    HC_VECTOR(hc_section) sections;
    hc_section tail;    /* with no graph if the plan's outputs are the graph's */
    size_t graph_bytes; /* that it keeps for its sections and tail */
} hc_partition;

/* An input that decides a shape and has no data leaves the nodes that need it to the tail. Shapes
 * that the graph refuses give HC_INVALID. */
hc_status hc_partition_create(hc_graph *graph, const hc_tensor *inputs, hc_weight_store *store,
                              hc_partition **partition);

/* ---- The partitions of one model ---- */

/* An hc_object. */
typedef struct hc_partition_cache hc_partition_cache;

/* Moves the graph's constants out of the file. The cache needs releasing whatever the outcome. */
hc_status hc_partition_cache_create(hc_graph *graph, int device, const hc_bytes *file,
                                    hc_partition_cache **cache);
/* Makes room for a run that goes through so many partitions. */
void hc_partition_cache_expect(hc_partition_cache *cache, size_t stage_count);
/* Gives a reference, for the model's graph or for a tail or body that came from it. Holds the
 * cache's lock while it plans, so it blocks while another thread does. */
hc_status hc_partition_cache_get(hc_partition_cache *cache, hc_graph *graph,
                                 const hc_tensor *inputs, hc_partition **partition);
