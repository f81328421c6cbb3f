#include "models.h"

#include <math.h>

static aclError destroy_image(void *image) {
    return hcModelDestroy(image);
}

static aclError unload(void *id) {
    return aclmdlUnload((uint32_t)(uintptr_t)id);
}

static aclError destroy_dataset(void *set) {
    return aclmdlDestroyDataset(set);
}

static aclError destroy_buffer(void *buffer) {
    return aclDestroyDataBuffer(buffer);
}

static aclError destroy_graph(void *graph) {
    return hcGraphDestroy(graph);
}

static aclError destroy_description(void *description) {
    return aclmdlDestroyDesc(description);
}

static aclError destroy_shape(void *shape) {
    aclDestroyTensorDesc(shape);
    return ACL_SUCCESS;
}

uint32_t load_image(test_scope *t, hcModelImage image) {
    const void *data = NULL;
    size_t size = 0;
    uint32_t id = 0;
    STEP(t, hcModelGetData(image, &data, &size));
    MAKE(t, aclmdlLoadFromMem(data, size, &id), unload, (void *)(uintptr_t)id);
    return id;
}

static hcModelImage convert(test_scope *t, const char *name, const hcOption *options,
                            size_t count) {
    hcModelImage image = NULL;
    data_path path = stored(name);
    return MAKE(t, hcModelConvertOnnx(path.text, options, count, &image), destroy_image, image);
}

aclmdlDataset *scope_dataset(test_scope *t) {
    return TAKE(t, aclmdlCreateDataset(), destroy_dataset);
}

void *add_buffer(test_scope *t, aclmdlDataset *set, size_t size) {
    void *memory = scope_memory(t, size);
    aclDataBuffer *buffer = TAKE(t, aclCreateDataBuffer(memory, size), destroy_buffer);
    STEP(t, aclmdlAddDatasetBuffer(set, buffer));
    return is_going(t) ? memset(memory, 0, size) : NULL;
}

static hcValue add_node(test_scope *t, hcGraph graph, const char *op, hcValue a, hcValue b) {
    hcNode node = {op, op, (hcValue[]){a, b}, b == HC_NO_VALUE ? 1 : 2, .outputCount = 1};
    hcValue result = 0;
    STEP(t, hcGraphAddNode(graph, &node, &result));
    return result;
}

hcModelImage build_branches(test_scope *t, bool single_stream) {
    enum { ROWS = BRANCH_ROWS, WIDTH = BRANCH_WIDTH };
    float weights[WIDTH * WIDTH] = {0};
    for (int i = 0; i < WIDTH; i++) weights[i * WIDTH + i] = 2;
    hcGraph graph = NULL;
    hcValue x = 0, indices = 0, twice = 0;
    MAKE(t, hcGraphCreate("branches", &graph), destroy_graph, graph);
    STEP(t, hcGraphAddInput(graph, 0, "x", &(hcValueInfo){ACL_FLOAT, 2, {ROWS, WIDTH}},
                            ACL_FORMAT_ND, &x));
    STEP(t, hcGraphAddInput(graph, 1, "indices", &(hcValueInfo){ACL_INT32, 1, {ROWS}},
                            ACL_FORMAT_ND, &indices));
    STEP(t, hcGraphAddConstant(graph, &(hcValueInfo){ACL_FLOAT, 2, {WIDTH, WIDTH}}, weights,
                               sizeof weights, &twice));
    hcValue left = add_node(t, graph, "Relu", add_node(t, graph, "MatMul", x, twice), HC_NO_VALUE);
    hcValue right =
        add_node(t, graph, "Abs", add_node(t, graph, "Gather", x, indices), HC_NO_VALUE);
    hcValue y = add_node(t, graph, "Add", left, add_node(t, graph, "Mul", right, x));
    STEP(t, hcGraphSetOutput(graph, 0, y));
    hcOption option = {"ge.enableSingleStream", single_stream ? "true" : "false"};
    hcModelImage image = NULL;
    return MAKE(t, hcModelBuild(&(hcBuildItem){graph, &option, 1}, &image), destroy_image, image);
}

branch_io prepare_branch_io(test_scope *t) {
    branch_io io = {.inputs = scope_dataset(t), .outputs = scope_dataset(t)};
    io.x = add_buffer(t, io.inputs, BRANCH_COUNT * sizeof *io.x);
    io.indices = add_buffer(t, io.inputs, BRANCH_ROWS * sizeof *io.indices);
    io.y = add_buffer(t, io.outputs, BRANCH_COUNT * sizeof *io.y);
    for (int i = 0; io.x && i < BRANCH_COUNT; i++) io.x[i] = (float)(i - 10);
    for (int i = 0; io.indices && i < BRANCH_ROWS; i++) io.indices[i] = BRANCH_ROWS - 1 - i;
    return io;
}

bool take_branch_result(const branch_io *io) {
    bool is_right = true;
    for (int i = 0; i < BRANCH_COUNT; i++) {
        int x = i - 10;
        int mirrored = (BRANCH_ROWS - 1 - i / BRANCH_WIDTH) * BRANCH_WIDTH + i % BRANCH_WIDTH - 10;
        is_right &= io->y[i] == (float)((x > 0 ? 2 * x : 0) + abs(mirrored) * x);
        io->y[i] = 0;
    }
    return is_right;
}

hcModelImage convert_layers(test_scope *t) {
    return convert(t, "layers.onnx", NULL, 0);
}

void run_layers(test_scope *t, uint32_t model) {
    aclmdlDesc *description = TAKE(t, aclmdlCreateDesc(), destroy_description);
    STEP(t, aclmdlGetDesc(description, model));
    if (!is_going(t)) return;
    size_t input_size = aclmdlGetInputSizeByIndex(description, 0);
    size_t output_size = aclmdlGetOutputSizeByIndex(description, 0);
    aclmdlDataset *inputs = scope_dataset(t), *outputs = scope_dataset(t);
    float *x = add_buffer(t, inputs, input_size), *y = add_buffer(t, outputs, output_size);
    const float *expected = add_buffer(t, outputs, output_size);
    for (size_t i = 0; x && i < input_size / sizeof *x; i++) x[i] = (float)(i % 17) / 8 - 1;
    STEP(t, aclmdlExecute(model, inputs, outputs));
    for (size_t i = 0; i < output_size / sizeof *y; i++)
        EXPECT(t, y && expected && fabsf(y[i] - expected[i]) < 1e-4F * expected[i]);
}

hcModelImage convert_wide(test_scope *t) {
    return convert(t, "wide.onnx", &(hcOption){"input_shape", "x:-1,1,82,82"}, 1);
}

void run_wide(test_scope *t, uint32_t model) {
    enum { SIDE = 82, COLUMNS = 64, TAPS = 9 };
    aclmdlDataset *inputs = scope_dataset(t), *outputs = scope_dataset(t);
    float *x = add_buffer(t, inputs, sizeof(float) * SIDE * SIDE);
    const float *y = add_buffer(t, outputs, sizeof(float) * COLUMNS);
    for (int i = 0; x && i < SIDE * SIDE; i++) x[i] = 1;
    int64_t dims[] = {1, 1, SIDE, SIDE};
    aclTensorDesc *shape =
        TAKE(t, aclCreateTensorDesc(ACL_FLOAT, 4, dims, ACL_FORMAT_ND), destroy_shape);
    STEP(t, aclmdlSetDatasetTensorDesc(inputs, shape, 0));
    STEP(t, aclmdlExecute(model, inputs, outputs));
    for (int i = 0; i < COLUMNS; i++) EXPECT(t, y && y[i] == (float)(TAPS * i));
}

hcModelImage convert_open(test_scope *t, const open_model *model) {
    hcOption options[] = {{"input_shape", "input0:-1,4"},
                          {"out_nodes", model->output},
                          {"dynamic_batch_size", "1,3"}};
    return convert(t, "open.onnx", options, 2 + model->has_gears);
}

/* Row r sums to r + 1, negated if r is odd. */
static float row_sum(int64_t row) {
    return (float)(row % 2 ? -row - 1 : row + 1);
}

void run_open(test_scope *t, const open_model *model, int64_t rows, aclrtStream stream) {
    enum { WIDTH = 4 };
    aclmdlDataset *inputs = scope_dataset(t), *outputs = scope_dataset(t);
    float *x = add_buffer(t, inputs, (size_t)rows * WIDTH * sizeof *x);
    const float *y = add_buffer(t, outputs, (size_t)rows * sizeof *y);
    for (int64_t i = 0; x && i < rows * WIDTH; i++) x[i] = row_sum(i / WIDTH) / WIDTH;
    int64_t dims[] = {rows, WIDTH};
    aclTensorDesc *shape =
        TAKE(t, aclCreateTensorDesc(ACL_FLOAT, 2, dims, ACL_FORMAT_ND), destroy_shape);
    STEP(t, aclmdlSetDatasetTensorDesc(inputs, shape, 0));
    if (model->has_gears) {
        add_buffer(t, inputs, sizeof(int32_t));
        STEP(t, aclmdlSetDynamicBatchSize(model->id, inputs, 1, (uint64_t)rows));
    }
    STEP(t, stream ? aclmdlExecuteAsync(model->id, inputs, outputs, stream)
                   : aclmdlExecute(model->id, inputs, outputs));
    if (stream) STEP(t, aclrtSynchronizeStream(stream));
    aclTensorDesc *found = TAKE(t, aclmdlGetDatasetTensorDesc(outputs, 0), destroy_shape);
    bool sifts = strcmp(model->output, "kept") == 0;
    int64_t count = sifts ? (rows + 1) / 2 : rows;
    EXPECT(t, aclGetTensorDescDim(found, 0) == count);
    for (int64_t i = 0; i < count; i++)
        EXPECT(t, y && y[i] == (sifts ? 5 * row_sum(2 * i) : row_sum(i)));
}
