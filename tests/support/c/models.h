/* The models that the C tests run. A model is unloaded when its scope ends. */
#pragma once

#include "hostcann/graph.h"
#include "scope.h"

uint32_t load_image(test_scope *t, hcModelImage image);

/* An empty dataset, and a way to give it a buffer of new device memory. */
aclmdlDataset *scope_dataset(test_scope *t);
void *add_buffer(test_scope *t, aclmdlDataset *set, size_t size);

/* ---- From the graph builder, with two branches: y = relu(x * 2I) + |x[indices]| * x ---- */

enum { BRANCH_ROWS = 4, BRANCH_WIDTH = 8, BRANCH_COUNT = BRANCH_ROWS * BRANCH_WIDTH };

typedef struct branch_io {
    float *x, *y;
    int32_t *indices;
    aclmdlDataset *inputs, *outputs;
} branch_io;

hcModelImage build_branches(test_scope *t, bool single_stream);
branch_io prepare_branch_io(test_scope *t);
/* Clears the result, so that each run must give it anew. */
bool take_branch_result(const branch_io *io);

/* ---- layers.onnx, of fixed shapes. tests/data/layers.py describes it. ---- */

hcModelImage convert_layers(test_scope *t);
void run_layers(test_scope *t, uint32_t model);

/* ---- wide.onnx, with a free batch. tests/data/wide.py describes it. ---- */

hcModelImage convert_wide(test_scope *t);
void run_wide(test_scope *t, uint32_t model);

/* ---- open.onnx. For x of [n, 4] it gives "sums", of each row, and through a Loop, an If and a
 * Compress "kept": five times each of those sums that is positive. ---- */

typedef struct open_model {
    const char *output;
    bool has_gears; /* for 1 and 3 rows */
    uint32_t id;
} open_model;

hcModelImage convert_open(test_scope *t, const open_model *model);
/* A NULL stream means a blocking call. */
void run_open(test_scope *t, const open_model *model, int64_t rows, aclrtStream stream);
