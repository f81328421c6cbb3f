/* Applying the options that decide what a model's inputs and outputs are. */
#pragma once

#include "graph/copy.h"
#include "graph/options.h"

/* Gives `to` its gears and open inputs, and what stands for each input of `from`. */
hc_status hc_interface_add_inputs(hc_copier *c, hc_compile_options *options);
/* Once the nodes are copied. Drops those that no output needs. */
hc_status hc_interface_add_outputs(hc_copier *c, const hc_compile_options *options);

size_t hc_interface_output_count(const hc_graph *source, const hc_compile_options *options);
