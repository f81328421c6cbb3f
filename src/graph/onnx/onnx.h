/* Importing an ONNX model. */
#pragma once

#include "graph/graph.h"

typedef struct hc_input_shape {
    const char *name;
    size_t rank;
    int64_t dims[HC_MAX_RANK];
} hc_input_shape;

typedef struct hc_onnx_options {
    const hc_input_shape *shapes;
    size_t shape_count;
    /* Hears of every unsupported node, before the import fails with ACL_ERROR_OP_NOT_FOUND. The
     * type is written as domain::opset::name. */
    void (*on_unsupported)(void *context, const char *node, const char *type);
    void *context;
} hc_onnx_options;

hc_status hc_onnx_import(const char *path, const hc_onnx_options *options, hc_graph **graph);
