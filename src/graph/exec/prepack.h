/* An open graph keeps its constants, for the shapes that are yet to be planned. A matrix product
 * packs its weights alike for every shape, so the graph can keep those packed, and nothing else. */
#pragma once

#include "graph/exec/weights.h"

/* Rewrites the products whose weights nothing else reads. Their constants must have been claimed in
 * the file, and are afterwards in the store. */
hc_status hc_prepack(hc_graph *graph, hc_weight_store *store, const hc_bytes *file);
