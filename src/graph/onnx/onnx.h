/* Importing an ONNX model. */
#pragma once

#include "graph/options.h"

/* The graph is open, and has a node for each of the model's that is not constant. An operator that
 * we lack becomes an hc_unknown node, which hc_compile refuses if anything needs it. */
hc_status hc_onnx_import(const char *path, const hc_compile_options *options, hc_graph **graph);
/* Such a model has no folder, so it is refused if it names external data. */
hc_status hc_onnx_import_memory(const void *data, size_t size, const hc_compile_options *options,
                                hc_graph **graph);
