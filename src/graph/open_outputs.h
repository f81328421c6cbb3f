/* Describing the outputs of an open graph. */
#pragma once

#include "graph/options.h"

/* Fills in the outputs' types and ranges, for the whole graph and for each gear. The ranges are
 * only for describing the model: a run goes by the shapes that it really finds. `source` is the
 * graph before the options shaped it. */
hc_status hc_describe_open_outputs(hc_graph *graph, const hc_graph *source,
                                   const hc_compile_options *options);
