/* From an imported or built graph to what an .om file stores. */
#pragma once

#include "graph/options.h"

/* The result is closed and optimised if the shapes allow. Otherwise it stays open, and is
 * specialised and optimised for each shape that it meets. It is the caller's to release, and keeps
 * the source, which owns its constants. */
hc_status hc_compile(hc_graph *source, hc_compile_options *options, hc_graph **compiled);
hc_status hc_compile_onnx(const char *path, hc_compile_options *options, hc_graph **compiled);

/* The two steps of that. The first gives the model's *source graph*: an open one with a node for
 * each of the model's, with its precision, between the inputs and outputs that the options ask for.
 */
hc_status hc_compile_open(hc_graph *source, hc_compile_options *options, hc_graph **open);
/* Leaves *closed alone if something has to wait for run time. */
hc_status hc_try_to_close(hc_graph *open, hc_graph **closed);
