/* Importing an ONNX model. The caller gets a reference to the graph. An import blocks only to read
 * files. It fails with HC_CANNOT_READ, HC_CANNOT_PARSE, HC_INVALID or HC_UNSUPPORTED. */
#pragma once

#include "graph/options.h"

/* The graph is open, and has a node for each of the model's that is not constant. An operator that
 * we lack becomes an Unknown node, which hc_compile refuses if anything needs it. */
hc_status hc_onnx_import(const char *path, const hc_compile_options *options, hc_graph **graph);
/* Such a model has no folder, so it is refused if it names external data. */
hc_status hc_onnx_import_memory(const void *data, size_t size, const hc_compile_options *options,
                                hc_graph **graph);

/* Whether any opset has a standard operator of this name. */
bool hc_onnx_has_operator(const char *type);
