/* Range inference: proving what shapes an open graph's outputs can take, without knowing those of
 * its inputs. Each node's sizes are worked out as terms (term.h), and so are the numbers in small
 * tensors, since models compute their shapes with them. What cannot be proved is left free. */
#pragma once

#include "graph/graph.h"

/* Gives a range for each output that holds in every run that succeeds on inputs within `inputs`.
 * One thing is assumed: that a Reshape of an empty tensor does not mean a length of 0 as "copy". */
hc_status hc_infer_ranges(const hc_graph *graph, const hc_shape_range *inputs,
                          hc_shape_range *outputs);
