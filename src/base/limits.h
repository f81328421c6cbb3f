/* How large a tensor or a model may be. docs/onnx.md has the same table. */
#pragma once

#include <stdint.h>

enum {
    HC_MAX_RANK = 8,
    HC_MAX_NODES = 1 << 18,    /* of an ONNX model, with its functions expanded */
    HC_MAX_VALUES = 1 << 20,   /* of one graph, with its composites lowered */
    HC_MAX_PORTS = 1 << 18,    /* inputs, or outputs, of a graph or a node */
    HC_MAX_ATTRIBUTES = 256,   /* of a node or a function, and likewise opsets */
    HC_MAX_NESTING = 32,       /* of graphs and functions */
    HC_MAX_PARSED = 512 << 20, /* bytes that a file's structure takes in memory, less its weights */
    /* A graph may take this many bytes, and this many more for each byte of its files. Dequantising
     * and transposing 8-bit weights reaches about that. */
    HC_BASE_BUDGET = 256 << 20,
    HC_BUDGET_PER_BYTE = 16,
};

/* No tensor has more elements, so sizes and offsets never overflow. */
#define HC_MAX_ELEMENTS (INT64_C(1) << 44)
