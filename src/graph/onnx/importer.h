/* What the parts of the ONNX importer share. */
#pragma once

#include "base/file.h"
#include "graph/onnx/onnx.h"
#include "graph/proto.h"
#include "onnx.pb-c.h"

typedef Hc__Onnx__AttributeProto onnx_attribute;
typedef Hc__Onnx__GraphProto onnx_graph;
typedef Hc__Onnx__NodeProto onnx_node;
typedef Hc__Onnx__TensorProto onnx_tensor;
typedef Hc__Onnx__ValueInfoProto onnx_value_info;

typedef struct hc_external_file {
    const char *location;
    hc_bytes *bytes; /* the graph keeps it */
} hc_external_file;

typedef struct hc_importer {
    const char *path;
    const hc_onnx_options *options;
    hc_graph *graph; /* its arena also holds the parsed model */
    int64_t opset;
    RB_HEAD(hc_onnx_names, hc_onnx_name) names;
    HC_VECTOR(hc_external_file) files;
    size_t unsupported_count;
} hc_importer;

hc_status hc_onnx_dtype(int64_t onnx_type, hc_dtype *dtype);
hc_status hc_onnx_constant(hc_importer *importer, const onnx_tensor *tensor, const char *name,
                           hc_value **value);

bool hc_onnx_supports(const char *op_type);
/* `spec` comes with the name, inputs and counts filled in. */
hc_status hc_onnx_translate(hc_importer *importer, const onnx_node *node, hc_node_spec spec,
                            hc_value **outputs);
