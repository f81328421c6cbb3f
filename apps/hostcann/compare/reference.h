/* What each value of a model's source graph is expected to be. */
#pragma once

#include "base/json.h"
#include "graph/inspect/evaluate.h"

/* Zeroed at first. It also serves any graph that differs from its own only in precision. */
typedef struct reference {
    const char *title;
    size_t count;
    hc_datum *values; /* by index, and absent where it has none */
} reference;

/* The model itself, with nothing rounded. */
hc_status reference_evaluate(reference *r, const hc_graph *graph, const hc_tensor *inputs);
/* ONNX Runtime, in a Python process. */
hc_status reference_ask_onnx_runtime(reference *r, const hc_graph *graph, const hc_tensor *inputs,
                                     const char *model);
/* The .npy files in a folder, or below it. */
hc_status reference_read_folder(reference *r, const hc_graph *graph, const char *folder);
void reference_clear(reference *r);

/* ---- For those three ---- */

struct array;

hc_status reference_begin(reference *r, const hc_graph *graph, const char *title);
/* Takes over the array. */
hc_status reference_set(reference *r, const hc_graph_value *value, struct array *given);
