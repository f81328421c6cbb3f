/* From an imported or built graph to what an .om file stores. */
#pragma once

#include "graph/options.h"

/* The result is closed and optimised if the shapes allow. Otherwise it stays open, and is
 * specialised and optimised for each shape that it meets. It is the caller's to release, and keeps
 * the source, which owns its constants. */
hc_status hc_compile(hc_graph *source, hc_compile_options *options, hc_graph **compiled);
hc_status hc_compile_onnx(const char *path, hc_compile_options *options, hc_graph **compiled);
