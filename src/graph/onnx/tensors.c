/* ONNX tensors: inline, as typed lists, or in files beside the model. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/onnx/importer.h"
#include "ops/low_bit.h"
#include "ops/transfer.h"

enum { STORED_EXTERNALLY = 1 };

hc_status hc_onnx_dtype(int64_t onnx_type, hc_dtype *dtype) {
    // clang-format off
    static const hc_dtype types[] = {
        ACL_DT_UNDEFINED, ACL_FLOAT, ACL_UINT8, ACL_INT8, ACL_UINT16, ACL_INT16, ACL_INT32,
        ACL_INT64, ACL_STRING, ACL_BOOL, ACL_FLOAT16, ACL_DOUBLE, ACL_UINT32, ACL_UINT64,
        ACL_COMPLEX64, ACL_COMPLEX128, ACL_BF16, ACL_FLOAT8_E4M3FN, HC_FLOAT8_E4M3FNUZ,
        ACL_FLOAT8_E5M2, HC_FLOAT8_E5M2FNUZ, HC_UINT4, HC_INT4, HC_FLOAT4_E2M1, ACL_FLOAT8_E8M0,
        HC_UINT2, HC_INT2, HC_FLOAT6_E2M3, HC_FLOAT6_E3M2};
    // clang-format on

    *dtype = (uint64_t)onnx_type < HC_COUNT(types) ? types[onnx_type] : ACL_DT_UNDEFINED;
    HC_REQUIRE(hc_dtype_in(*dtype, HC_MODEL_TYPES), HC_UNSUPPORTED,
               "ONNX element type %lld (%s) is not supported", (long long)onnx_type,
               hc_dtype_name(*dtype));
    return HC_OK;
}

static bool is_under(const char *path, const char *folder) {
    size_t length = strlen(folder);
    bool is_root = length == 1;
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || is_root);
}

/* The model's folder is the one it was named in or, if it is a link, the one it really lies in.
 * Download caches link both the model and its data into one store. */
static hc_status resolve_location(const char *model, const char *location, char *resolved) {
    char named[PATH_MAX], folder[PATH_MAX], real_model[PATH_MAX], joined[2 * PATH_MAX];
    snprintf(named, sizeof named, "%s", model);
    HC_REQUIRE(realpath(dirname(named), folder) && realpath(model, real_model), HC_CANNOT_READ,
               "cannot resolve %s: %s", model, strerror(errno));

    snprintf(joined, sizeof joined, "%s/%s", folder, location);
    HC_REQUIRE(location[0] != '/', HC_INVALID,
               "the external data %s is not relative to the model's folder", location);
    HC_REQUIRE(realpath(joined, resolved), HC_CANNOT_READ, "cannot read the external data %s: %s",
               joined, strerror(errno));
    HC_REQUIRE(is_under(resolved, folder) || is_under(resolved, dirname(real_model)), HC_INVALID,
               "the external data %s is outside the model's folder", location);
    return HC_OK;
}

typedef struct hc_external_file {
    const char *location;
    hc_bytes *bytes; /* the graph keeps it */
    RB_ENTRY(hc_external_file) link;
} hc_external_file;

static int by_location(const hc_external_file *a, const hc_external_file *b) {
    return strcmp(a->location, b->location);
}

RB_GENERATE_INTERNAL(hc_external_files, hc_external_file, link, by_location,
                     __attribute__((unused)) static)

static hc_status map_external(hc_importer *importer, const char *path, hc_bytes **bytes) {
    hc_graph *graph = importer->graph;
    hc_external_file *file = hc_arena_alloc(&graph->arena, 1, sizeof *file);
    if (!file) return HC_NO_MEMORY;
    file->location = hc_graph_copy_text(graph, path);
    if (!file->location) return HC_NO_MEMORY;

    HC_TRY(hc_bytes_map(path, &file->bytes));
    hc_status status = hc_graph_keep(graph, file->bytes);
    hc_release(file->bytes);
    HC_TRY(status);

    graph->budget.source_size += (double)file->bytes->size;
    RB_INSERT(hc_external_files, &importer->files, file);
    *bytes = file->bytes;
    return HC_OK;
}

/* Files are known by their real paths, so that spelling one in many ways earns no budget. */
static hc_status open_external(hc_importer *importer, const char *location, hc_bytes **bytes) {
    HC_REQUIRE(importer->path, HC_INVALID,
               "it is in the external data %s, and a model that is given as bytes has no folder; "
               "give the model's path instead",
               location);
    char path[PATH_MAX];
    HC_TRY(resolve_location(importer->path, location, path));

    hc_external_file wanted = {.location = path};
    const hc_external_file *known = RB_FIND(hc_external_files, &importer->files, &wanted);
    if (!known) return map_external(importer, path, bytes);
    *bytes = known->bytes;
    return HC_OK;
}

typedef struct external_extent {
    const char *location;
    size_t offset, length;
} external_extent;

static hc_status parse_size(const char *key, const char *text, size_t *size) {
    char *end;
    *size = strtoull(text, &end, 10);
    HC_REQUIRE(!*end, HC_INVALID, "its external %s, \"%s\", is not a number", key, text);
    return HC_OK;
}

/* Leaves alone what the tensor does not give. */
static hc_status read_extent(const onnx_tensor *source, external_extent *extent) {
    for (size_t i = 0; i < source->n_external_data; i++) {
        const char *key = hc_proto_text(source->external_data[i]->key);
        const char *text = hc_proto_text(source->external_data[i]->value);
        if (strcmp(key, "location") == 0) extent->location = text;
        if (strcmp(key, "offset") == 0) HC_TRY(parse_size(key, text, &extent->offset));
        if (strcmp(key, "length") == 0) HC_TRY(parse_size(key, text, &extent->length));
    }
    return HC_OK;
}

static hc_status read_external(const hc_onnx_scope *scope, const onnx_tensor *source,
                               hc_tensor *t) {
    size_t size = hc_dense_bytes(t);
    external_extent extent = {.location = "", .length = size};
    hc_bytes *file;
    HC_TRY(read_extent(source, &extent));
    HC_TRY(open_external(scope->importer, extent.location, &file));

    HC_REQUIRE(extent.length == size, HC_INVALID,
               "its shape %s needs %zu bytes, and %zu are stored", HC_SHAPE(t), size,
               extent.length);
    HC_REQUIRE(extent.offset <= file->size && size <= file->size - extent.offset, HC_INVALID,
               "%s is truncated: it has %zu bytes, and %zu are needed at offset %zu",
               extent.location, file->size, size, extent.offset);

    const uint8_t *data = file->data + extent.offset;
    bool is_aligned = extent.offset % hc_dtype_size(t->dtype) == 0;
    t->data = is_aligned ? (void *)data : hc_arena_copy(&scope->graph->arena, data, size);
    return t->data ? HC_OK : HC_NO_MEMORY;
}

typedef struct typed_list {
    hc_dtype dtype;
    size_t count;
    const void *data;
} typed_list;

/* The field in which ONNX keeps numbers of this type. */
static typed_list list_for(const onnx_tensor *source, hc_dtype dtype) {
    switch (dtype) {
    case ACL_FLOAT: return (typed_list){ACL_FLOAT, source->n_float_data, source->float_data};
    case ACL_DOUBLE: return (typed_list){ACL_DOUBLE, source->n_double_data, source->double_data};
    case ACL_INT64: return (typed_list){ACL_INT64, source->n_int64_data, source->int64_data};
    case ACL_UINT32:
    case ACL_UINT64: return (typed_list){ACL_UINT64, source->n_uint64_data, source->uint64_data};
    default: return (typed_list){ACL_INT32, source->n_int32_data, source->int32_data};
    }
}

static hc_status read_list(const hc_onnx_scope *scope, const onnx_tensor *source, hc_tensor *t) {
    typed_list list = list_for(source, t->dtype);
    HC_REQUIRE(list.count == (size_t)hc_elements(t), HC_INVALID,
               "its shape is %s, and it has %zu values", HC_SHAPE(t), list.count);
    t->data = hc_arena_alloc(&scope->graph->arena, hc_dense_bytes(t), 1);
    if (!t->data) return HC_NO_MEMORY;

    /* A float of 16 bits or fewer is listed as its bits. */
    hc_dtype stored = t->dtype;
    if (hc_dtype_in(t->dtype, HC_HALVES)) stored = ACL_UINT16;
    if (hc_dtype_in(t->dtype, HC_LOW_BIT)) stored = ACL_UINT8;
    if (list.count > 0)
        hc_convert(t->data, stored, 1, list.data, list.dtype, 1, (int64_t)list.count);
    return HC_OK;
}

static hc_status read_elements(const hc_onnx_scope *scope, const onnx_tensor *source,
                               hc_tensor *t) {
    if (source->data_location == STORED_EXTERNALLY) return read_external(scope, source, t);
    if (source->raw_data.len == 0) return read_list(scope, source, t);

    HC_REQUIRE(source->raw_data.len == hc_dense_bytes(t), HC_INVALID,
               "its shape %s needs %zu bytes, and it has %zu", HC_SHAPE(t), hc_dense_bytes(t),
               source->raw_data.len);
    t->data = source->raw_data.data;
    return HC_OK;
}

/* Elements that are narrower than a byte share bytes, except for 6-bit ones in a list. */
static bool is_packed(const onnx_tensor *source, int bits) {
    bool is_listed = source->data_location != STORED_EXTERNALLY && source->raw_data.len == 0;
    return bits < CHAR_BIT && !(is_listed && CHAR_BIT % bits != 0);
}

static hc_status read_packed(const hc_onnx_scope *scope, const onnx_tensor *source, hc_tensor *t) {
    int bits = hc_traits(t->dtype)->bits;
    hc_tensor bytes = hc_dense(ACL_UINT8, HC_LIST(hc_divide_up(hc_elements(t) * bits, CHAR_BIT)));
    hc_status status = read_elements(scope, source, &bytes);
    if (status != HC_OK)
        return hc_fail_within(status, "as the bytes of %s %s", hc_dtype_name(t->dtype),
                              HC_SHAPE(t));

    t->data = hc_arena_alloc(&scope->graph->arena, hc_dense_bytes(t), 1);
    if (!t->data) return HC_NO_MEMORY;
    hc_unpack_codes(t->data, bytes.data, bits, hc_elements(t));
    return HC_OK;
}

static hc_status read_tensor(const hc_onnx_scope *scope, const onnx_tensor *source, hc_tensor *t) {
    hc_dtype dtype;
    HC_TRY(hc_onnx_dtype(source->data_type, &dtype));
    HC_TRY(hc_shape_check(source->n_dims, source->dims));
    *t = hc_dense(dtype, (int)source->n_dims, source->dims);
    return is_packed(source, hc_traits(dtype)->bits) ? read_packed(scope, source, t)
                                                     : read_elements(scope, source, t);
}

hc_status hc_onnx_constant(const hc_onnx_scope *scope, const onnx_tensor *tensor, const char *name,
                           hc_graph_value **value) {
    hc_tensor t;
    hc_status status = read_tensor(scope, tensor, &t);
    if (status != HC_OK) return hc_fail_within(status, "tensor \"%s\"", name);
    return hc_graph_add_value(scope->graph, name, t.dtype, (size_t)t.rank, t.dims, t.data, value);
}

/* ---- Sparse tensors ---- */

/* An index counts the elements of the whole tensor, or is a row with a place along each axis. */
static hc_status find_place(const hc_tensor *indices, int64_t row, const hc_tensor *t,
                            int64_t *place) {
    int64_t width = indices->rank == 1 ? 1 : t->rank;
    *place = 0;
    for (int64_t d = 0; d < width; d++) {
        int64_t size = indices->rank == 1 ? hc_elements(t) : t->dims[d];
        double index = hc_real_at(indices, row * width + d);
        HC_REQUIRE(index >= 0 && index < (double)size, HC_INVALID,
                   "the index of value %lld is outside %s", (long long)row, HC_SHAPE(t));
        *place = *place * size + (int64_t)index;
    }
    return HC_OK;
}

static hc_status read_sparse(const hc_onnx_scope *scope, const onnx_sparse_tensor *source,
                             hc_tensor *t) {
    hc_tensor values, indices;
    HC_REQUIRE(source->values && source->indices, HC_INVALID, "it lacks values or indices");
    HC_TRY(read_tensor(scope, source->values, &values));
    HC_TRY(read_tensor(scope, source->indices, &indices));
    HC_TRY(hc_check_dtype(&indices, "the indices", HC_INTEGERS));
    HC_TRY(hc_shape_check(source->n_dims, source->dims));
    *t = hc_dense(values.dtype, (int)source->n_dims, source->dims);

    bool has_rows = indices.rank == 1 || (indices.rank == 2 && indices.dims[1] == t->rank);
    HC_REQUIRE(values.rank == 1 && has_rows && indices.dims[0] == values.dims[0], HC_INVALID,
               "its values %s and indices %s do not fit %s", HC_SHAPE(&values), HC_SHAPE(&indices),
               HC_SHAPE(t));
    HC_TRY(hc_graph_afford(scope->graph, hc_dense_bytes(t)));
    t->data = hc_arena_alloc(&scope->graph->arena, hc_dense_bytes(t), 1);
    if (!t->data) return HC_NO_MEMORY;

    for (int64_t i = 0; i < values.dims[0]; i++) {
        int64_t place;
        HC_TRY(find_place(&indices, i, t, &place));
        memcpy(hc_element(t, place), hc_element(&values, i), hc_dtype_size(t->dtype));
    }
    return HC_OK;
}

hc_status hc_onnx_sparse_constant(const hc_onnx_scope *scope, const onnx_sparse_tensor *tensor,
                                  const char *name, hc_graph_value **value) {
    hc_tensor t;
    hc_status status = read_sparse(scope, tensor, &t);
    if (status != HC_OK) return hc_fail_within(status, "sparse tensor \"%s\"", name);
    return hc_graph_add_value(scope->graph, name, t.dtype, (size_t)t.rank, t.dims, t.data, value);
}
