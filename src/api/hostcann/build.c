#include "api/call.h"
#include "graph/compile.h"
#include "graph/om/om.h"
#include "graph/onnx/onnx.h"
#include "hostcann/graph.h"

static hc_status parse_options(const hcOption *options, size_t count, hc_compile_options *parsed) {
    for (size_t i = 0; i < count; i++) {
        HC_REQUIRE(options && options[i].key && options[i].value, HC_INVALID, "option %zu is NULL",
                   i);
        HC_TRY(hc_compile_option(parsed, options[i].key, options[i].value));
    }
    return HC_OK;
}

aclError hcModelCheckOptions(const hcOption *options, size_t count) {
    hc_call call = hc_call_begin(__func__);
    hc_compile_options parsed = {0};
    HC_STEP(&call, parse_options(options, count, &parsed));
    hc_compile_options_clear(&parsed);
    return hc_call_end(&call);
}

static hc_status compile_graph(hcGraph graph, hc_compile_options *options, hc_graph **compiled) {
    hc_graph *source = hc_handle_pin(HC_HANDLE_GRAPH, graph);
    if (!source) return HC_BAD_HANDLE;
    hc_status status = hc_compile(source, options, compiled);
    hc_handle_unpin(graph);
    return status;
}

/* An ONNX model: a file or, with no path, bytes. */
typedef struct onnx_source {
    const char *path;
    const void *data;
    size_t size;
} onnx_source;

static hc_status compile_onnx(const onnx_source *onnx, hc_compile_options *options,
                              hc_graph **compiled) {
    if (onnx->path) return hc_compile_onnx(onnx->path, options, compiled);

    hc_graph *source;
    HC_TRY(hc_onnx_import_memory(onnx->data, onnx->size, options, &source));
    hc_status status = hc_compile(source, options, compiled);
    hc_release(source);
    return status;
}

/* The ONNX model or, if that is NULL, the item's graph. */
static hc_status compile_item(const hcBuildItem *item, const onnx_source *onnx,
                              hc_graph **compiled) {
    hc_compile_options options = {0};
    hc_status status = parse_options(item->options, item->optionCount, &options);
    if (status == HC_OK)
        status = onnx ? compile_onnx(onnx, &options, compiled)
                      : compile_graph(item->graph, &options, compiled);
    hc_compile_options_clear(&options);
    return status;
}

static hc_status build_image(const hcBuildItem *items, size_t count, const onnx_source *onnx,
                             bool bundle, hc_om_image **image) {
    hc_graph **graphs = hc_alloc_array(count, sizeof(hc_graph *));
    if (!graphs) return HC_NO_MEMORY;

    hc_status status = HC_OK;
    for (size_t i = 0; i < count && status == HC_OK; i++)
        status = compile_item(&items[i], onnx, &graphs[i]);
    if (status == HC_OK) status = hc_om_write(graphs, count, bundle, image);

    for (size_t i = 0; i < count; i++) hc_release(graphs[i]);
    hc_free(graphs);
    return status;
}

static aclError build(hc_call *call, const hcBuildItem *items, size_t count,
                      const onnx_source *onnx, bool bundle, hcModelImage *image) {
    HC_EXPECT(call, items && count > 0, "there is no graph to build");
    HC_NOT_NULL(call, image);

    hc_om_image *built = NULL;
    void *handle = NULL;
    HC_STEP(call, build_image(items, count, onnx, bundle, &built));
    HC_STEP(call, hc_handle_open(HC_HANDLE_MODEL_IMAGE, built, &handle));
    return HC_FINISH_WITH(call, image, handle);
}

aclError hcModelBuild(const hcBuildItem *item, hcModelImage *image) {
    hc_call call = hc_call_begin(__func__);
    return build(&call, item, 1, NULL, false, image);
}

aclError hcModelBuildBundle(const hcBuildItem *items, size_t count, hcModelImage *image) {
    hc_call call = hc_call_begin(__func__);
    return build(&call, items, count, NULL, true, image);
}

aclError hcModelConvertOnnx(const char *path, const hcOption *options, size_t count,
                            hcModelImage *image) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, path);

    hcBuildItem item = {.options = options, .optionCount = count};
    onnx_source onnx = {.path = path};
    return build(&call, &item, 1, &onnx, false, image);
}

aclError hcModelConvertOnnxFromMem(const void *model, size_t modelSize, const hcOption *options,
                                   size_t count, hcModelImage *image) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, model);

    hcBuildItem item = {.options = options, .optionCount = count};
    onnx_source onnx = {.data = model, .size = modelSize};
    return build(&call, &item, 1, &onnx, false, image);
}

aclError hcModelGetData(hcModelImage image, const void **data, size_t *size) {
    hc_call call = hc_call_begin(__func__);
    const hc_om_image *built = hc_arg(&call, HC_HANDLE_MODEL_IMAGE, image);
    HC_NOT_NULL(&call, size);
    if (hc_call_ok(&call)) *size = built->size;
    return HC_FINISH_WITH(&call, data, built->data);
}

aclError hcModelSave(hcModelImage image, const char *path) {
    hc_call call = hc_call_begin(__func__);
    const hc_om_image *built = hc_arg(&call, HC_HANDLE_MODEL_IMAGE, image);
    HC_NOT_NULL(&call, path);
    return HC_FINISH(&call, hc_file_replace(path, built->data, built->size));
}

aclError hcModelDestroy(hcModelImage image) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_MODEL_IMAGE, image);
}
