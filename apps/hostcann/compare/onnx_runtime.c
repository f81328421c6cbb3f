/* Asking ONNX Runtime. Tensors pass both ways in files that have no name, so nothing is ever left
 * behind. Each is a name, a zero byte, a 64-bit size, and that many bytes of a .npy file. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"
#include "compare/reference.h"
#include "model/npy.h"
#include "tools/child.h"
#include "tree.h"

#define SCRIPT "python/site-packages/hostcann/_onnx_runtime.py"

/* A child inherits the descriptor, so the path serves it too. */
typedef struct shared_file {
    FILE *stream;
    char path[32];
} shared_file;

static hc_status create_shared(shared_file *file) {
    int fd = memfd_create("tensors", 0);
    HC_REQUIRE(fd >= 0, HC_SYSTEM_CALL_FAILED, "cannot make a file: %s", strerror(errno));
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", fd);
    file->stream = fdopen(fd, "w");
    if (!file->stream) close(fd);
    return file->stream ? HC_OK : hc_fail(HC_NO_MEMORY, "out of host memory");
}

static hc_status write_input(FILE *stream, const char *name, const hc_tensor *t) {
    const element_type *type = element_type_of(t->dtype);
    HC_REQUIRE(type && type->npy_code, HC_UNSUPPORTED, "ONNX Runtime cannot be given %s",
               hc_dtype_name(t->dtype));

    hc_npy_array view = {.type_code = type->npy_code,
                         .rank = (size_t)t->rank,
                         .dims = t->dims,
                         .data = t->data,
                         .size = hc_dense_bytes(t)};
    char *file;
    size_t size;
    HC_TRY(hc_npy_format(&view, &file, &size));
    fwrite(name, strlen(name) + 1, 1, stream);
    fwrite(&(uint64_t){size}, sizeof(uint64_t), 1, stream);
    fwrite(file, size, 1, stream);
    hc_free(file);

    HC_REQUIRE(fflush(stream) == 0 && !ferror(stream), HC_CANNOT_WRITE,
               "cannot pass the inputs to ONNX Runtime: %s", strerror(errno));
    return HC_OK;
}

/* What pip installs says which Python it belongs to. */
static hc_status run_script(const char *model, shared_file *inputs, shared_file *results) {
    char root[PATH_MAX], script[PATH_MAX + sizeof SCRIPT];
    HC_TRY(tree_root(root));
    snprintf(script, sizeof script, "%s/" SCRIPT, root);

    char *python = getenv("HOSTCANN_PYTHON");
    char *command[] = {
        python ? python : "python3", script, (char *)model, inputs->path, results->path, NULL};
    int status, signal_number;
    fflush(stdout);
    int error = hc_child_run(command, NULL, &status, &signal_number);
    HC_REQUIRE(!error, HC_SYSTEM_CALL_FAILED, "ONNX Runtime needs %s, which cannot be run: %s",
               command[0], strerror(error));
    HC_REQUIRE(status == 0, HC_INVALID, "ONNX Runtime gave no reference");
    return HC_OK;
}

/* Maps each name to the offset of its size. */
static hc_status index_results(const hc_bytes *file, json_t *offsets) {
    for (size_t at = 0; at < file->size;) {
        const char *name = (const char *)file->data + at;
        at += strnlen(name, file->size - at) + 1;
        uint64_t size = UINT64_MAX;
        bool has_size = at + sizeof size <= file->size;
        if (has_size) memcpy(&size, file->data + at, sizeof size);
        HC_REQUIRE(has_size && size <= file->size - at - sizeof size, HC_INVALID,
                   "ONNX Runtime's results are cut short");

        if (json_object_set_new_nocheck(offsets, name, json_integer((json_int_t)at)) != 0)
            return HC_NO_MEMORY;
        at += sizeof size + size;
    }
    return HC_OK;
}

static hc_status take_result(reference *r, const hc_graph_value *value, const hc_bytes *file,
                             const json_t *offsets) {
    const json_t *offset = json_object_get(offsets, value->name);
    if (!offset) return HC_OK;

    const uint8_t *at = file->data + json_integer_value(offset);
    uint64_t size;
    memcpy(&size, at, sizeof size);
    array result;
    HC_TRY(npy_parse(&(hc_bytes){.data = at + sizeof size, .size = size}, &result));
    return reference_set(r, value, &result);
}

/* Where several nodes give one name, as the parts of one operator do, the last is the model's. */
static hc_status take_results(reference *r, const hc_graph *graph, const hc_bytes *file,
                              json_t *offsets) {
    HC_TRY(index_results(file, offsets));
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const hc_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->output_count && node->op != &hc_composite_RoundToHalf; i++) {
            HC_TRY(take_result(r, node->outputs[i], file, offsets));
            json_object_del(offsets, node->outputs[i]->name);
        }
    }
    return HC_OK;
}

static hc_status exchange(reference *r, const hc_graph *graph, const hc_tensor *tensors,
                          const char *model, shared_file *inputs, shared_file *results) {
    HC_TRY(create_shared(inputs));
    HC_TRY(create_shared(results));
    for (size_t i = 0; i < graph->inputs.count; i++)
        HC_TRY(write_input(inputs->stream, graph->inputs.items[i].name, &tensors[i]));
    HC_TRY(run_script(model, inputs, results));

    hc_bytes *file;
    HC_TRY(hc_bytes_map(results->path, &file));
    json_t *offsets = json_object();
    hc_status status = take_results(r, graph, file, offsets);
    json_decref(offsets);
    hc_release(file);
    return status;
}

hc_status reference_ask_onnx_runtime(reference *r, const hc_graph *graph, const hc_tensor *tensors,
                                     const char *model) {
    HC_TRY(reference_begin(r, graph, "ONNX Runtime"));
    shared_file inputs = {0}, results = {0};
    hc_status status = exchange(r, graph, tensors, model, &inputs, &results);
    if (inputs.stream) fclose(inputs.stream);
    if (results.stream) fclose(results.stream);
    return status;
}
