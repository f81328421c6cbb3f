#include "npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/transfer.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = 6, LONGEST_HEADER = 1024, ALIGNMENT = 64 };

static const struct {
    const char *code;
    hc_dtype dtype;
} types[] = {{"f4", ACL_FLOAT}, {"f2", ACL_FLOAT16}, {"f8", ACL_DOUBLE}, {"b1", ACL_BOOL},
             {"i1", ACL_INT8},  {"i2", ACL_INT16},   {"i4", ACL_INT32},  {"i8", ACL_INT64},
             {"u1", ACL_UINT8}, {"u2", ACL_UINT16},  {"u4", ACL_UINT32}, {"u8", ACL_UINT64}};

/* What follows a key of the header's dictionary. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static hc_status parse_header(const char *header, hc_tensor *t) {
    const char *type = value_of(header, "descr"), *shape = value_of(header, "shape");
    size_t i = 0, rank = 0;
    while (i < HC_COUNT(types) &&
           !(*type && strchr("<|=", *type) && strncmp(type + 1, types[i].code, 2) == 0 &&
             strchr("'\"", type[3])))
        i++;
    HC_REQUIRE(i < HC_COUNT(types), HC_INVALID,
               "its type, %.*s, is not a little-endian number or bool", (int)strcspn(type, "'\""),
               type);
    HC_REQUIRE(*shape++ == '(', HC_INVALID, "its header has no shape");
    int64_t dims[HC_MAX_RANK + 1];
    for (char *end; *(shape += strspn(shape, ", L")) != ')' && rank <= HC_MAX_RANK; shape = end) {
        dims[rank++] = strtoll(shape, &end, 10);
        HC_REQUIRE(end != shape, HC_INVALID, "its shape cannot be read");
    }
    HC_TRY(hc_shape_check(rank, dims));
    *t = hc_dense(types[i].dtype, (int)rank, dims);
    hc_order reversed = {0};
    for (int d = 0; d < t->rank; d++) reversed.axes[d] = t->rank - 1 - d;
    if (*value_of(header, "fortran_order") == 'T') hc_lay_out(t, reversed);
    return HC_OK;
}

static hc_status parse(const hc_bytes *file, hc_tensor *t) {
    HC_REQUIRE(file->size >= MAGIC_SIZE + 6 && memcmp(file->data, MAGIC, MAGIC_SIZE) == 0,
               HC_INVALID, "it is not a .npy file; write it with numpy.save");
    uint32_t length = 0;
    size_t width = file->data[MAGIC_SIZE] == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + width;
    char header[LONGEST_HEADER + 1] = "";
    memcpy(&length, file->data + MAGIC_SIZE + 2, width);
    HC_REQUIRE(length <= LONGEST_HEADER && length <= file->size - start, HC_INVALID,
               "its header is truncated or damaged");
    memcpy(header, file->data + start, length);
    HC_TRY(parse_header(header, t));
    start += length;
    HC_REQUIRE(hc_dense_bytes(t) <= file->size - start && start % hc_dtype_size(t->dtype) == 0,
               HC_INVALID, "it is truncated or damaged: %s %s needs %zu bytes",
               hc_dtype_name(t->dtype), HC_SHAPE(t), hc_dense_bytes(t));
    t->data = (void *)(file->data + start);
    return HC_OK;
}

hc_status npy_read(const char *path, hc_bytes **file, hc_tensor *tensor) {
    HC_TRY(hc_bytes_map(path, file));
    if (parse(*file, tensor) == HC_OK) return HC_OK;
    hc_release(*file);
    *file = NULL;
    return hc_fail_within(HC_INVALID, "%s", path);
}

hc_status npy_write(const char *path, const hc_tensor *tensor) {
    size_t type = HC_COUNT(types) - 1;
    while (type > 0 && types[type].dtype != tensor->dtype) type--;
    hc_tensor saved = hc_dense_like(tensor, types[type].dtype);
    hc_dims_text shape = hc_dims_format(saved.dims, (size_t)saved.rank);
    char *file = hc_alloc(LONGEST_HEADER + hc_dense_bytes(&saved)), *header = file + MAGIC_SIZE + 4;
    if (!file) return HC_NO_MEMORY;
    int length = snprintf(
        header, LONGEST_HEADER / 2, "{'descr': '<%s', 'fortran_order': False, 'shape': (%.*s%s)}",
        types[type].code, (int)strlen(shape.text) - 2, shape.text + 1, saved.rank == 1 ? "," : "");
    size_t start = hc_round_up((size_t)(header - file + length + 1), ALIGNMENT);
    uint16_t padded = (uint16_t)(file + start - header);
    memcpy(file, MAGIC "\1", MAGIC_SIZE + 2);
    memcpy(file + MAGIC_SIZE + 2, &padded, sizeof padded);
    memset(header + length, ' ', (size_t)(padded - length));
    file[start - 1] = '\n';
    saved.data = file + start;
    hc_transfer(&saved, tensor);
    hc_status status = hc_file_replace(path, file, start + hc_dense_bytes(&saved));
    hc_free(file);
    return status;
}
