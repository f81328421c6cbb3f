#include "model/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

/* A file has the magic, two bytes of version, the header's length, the header and the data. The
 * length takes 2 bytes in version 1, and 4 in later ones. The header is a dictionary in Python.
 * The longest header is the one that NumPy itself reads. */
enum { MAGIC_SIZE = 6, LENGTH_OFFSET = 8, LONGEST_HEADER = 10000 };

/* What follows a key of the header, less any opening quote. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found) return "";
    const char *after = found + strlen(key);
    return after + strspn(after, "'\": ");
}

/* How a file holds its elements. */
typedef struct storage {
    size_t item_size;
    bool is_big_endian, is_long_double;
} storage;

/* As in "<f4": the byte order, the kind of number, and its size. ml_dtypes saves its types as
 * opaque bytes, or as a float of one byte, so they are taken for `opaque_type` if that is their
 * size. */
static hc_status parse_type(const char *text, aclDataType opaque_type, aclDataType *type,
                            storage *stored) {
    int length = (int)strcspn(text, "'\"");
    const char *kind = text + strspn(text, "<>|=");
    char code[8];
    snprintf(code, sizeof code, "%.*s", (int)(text + length - kind), kind);
    *stored = (storage){.item_size = *code ? strtoul(code + 1, NULL, 10) : 0,
                        .is_big_endian = *text == '>'};

    const element_type *opaque = element_type_of(opaque_type);
    if (*code == 'V' || strcmp(code, "f1") == 0) {
        *type = opaque_type;
        bool suits = opaque && (opaque->is_opaque || !opaque->npy_code);
        if (suits && stored->item_size == aclDataTypeSize(opaque_type)) return HC_OK;
    } else if (*code == 'f' && stored->item_size == sizeof(long double)) {
        *type = ACL_DOUBLE;
        stored->is_long_double = true;
        return HC_OK;
    } else {
        for (const element_type *known = element_types; known->name; known++) {
            *type = known->type;
            if (known->npy_code && strcmp(code, known->npy_code) == 0) return HC_OK;
        }
    }
    return hc_fail(HC_INVALID, "its type, %.*s, is not a real number or bool", length, text);
}

/* As in "(2, 3)", or "(2L,)" from Python 2. */
static hc_status parse_shape(const char *text, hcValueInfo *info) {
    HC_REQUIRE(*text == '(', HC_INVALID, "its header has no shape");
    for (const char *at = text + 1;;) {
        at += strspn(at, ", L");
        if (*at == ')') return HC_OK;
        HC_REQUIRE(info->rank < HC_VALUE_MAX_RANK, HC_INVALID, "it has more than %d dimensions",
                   HC_VALUE_MAX_RANK);

        char *end;
        info->dims[info->rank++] = strtoll(at, &end, 10);
        HC_REQUIRE(end != at, HC_INVALID, "its shape cannot be read");
        at = end;
    }
}

/* Gives the offset of the data too. */
static hc_status find_header(const hc_bytes *file, char header[LONGEST_HEADER + 1], size_t *end) {
    uint32_t length = 0;
    bool has_magic = file->size >= LENGTH_OFFSET + sizeof length &&
                     memcmp(file->data, HC_NPY_MAGIC, MAGIC_SIZE) == 0;
    HC_REQUIRE(has_magic, HC_INVALID, "it is not a .npy file; write it with numpy.save");

    size_t length_size = file->data[MAGIC_SIZE] == 1 ? 2 : 4;
    size_t start = LENGTH_OFFSET + length_size;
    memcpy(&length, file->data + LENGTH_OFFSET, length_size);
    HC_REQUIRE(length <= LONGEST_HEADER && length <= file->size - start, HC_INVALID,
               "its header is truncated or damaged");

    memcpy(header, file->data + start, length);
    header[length] = 0;
    *end = start + length;
    return HC_OK;
}

static void read_item(uint8_t *to, const uint8_t *from, const storage *stored) {
    uint8_t bytes[sizeof(long double)];
    for (size_t i = 0; i < stored->item_size; i++)
        bytes[i] = from[stored->is_big_endian ? stored->item_size - 1 - i : i];
    if (!stored->is_long_double) {
        memcpy(to, bytes, stored->item_size);
        return;
    }

    long double wide;
    memcpy(&wide, bytes, sizeof wide);
    memcpy(to, &(double){(double)wide}, sizeof(double));
}

/* The source's coordinates, from its fastest axis, which is the target's slowest. */
static size_t row_major_index(const hcValueInfo *info, size_t column_major_index) {
    size_t rest = column_major_index, index = 0;
    for (size_t d = 0; d < info->rank; d++) {
        size_t extent = (size_t)info->dims[d];
        index = index * extent + rest % extent;
        rest /= extent;
    }
    return index;
}

static void read_items(array *to, const uint8_t *from, const storage *stored,
                       bool is_column_major) {
    size_t item_size = aclDataTypeSize(to->info.type), length = array_length(&to->info);
    if (!is_column_major && !stored->is_big_endian && !stored->is_long_double) {
        memcpy(to->data, from, length * item_size);
        return;
    }

    for (size_t i = 0; i < length; i++) {
        size_t target = is_column_major ? row_major_index(&to->info, i) : i;
        read_item((uint8_t *)to->data + target * item_size, from + i * stored->item_size, stored);
    }
}

hc_status npy_parse_for(const hc_bytes *file, aclDataType opaque_type, array *result) {
    char header[LONGEST_HEADER + 1];
    size_t start;
    hcValueInfo info = {0};
    storage stored;
    HC_TRY(find_header(file, header, &start));
    HC_TRY(parse_type(value_of(header, "descr"), opaque_type, &info.type, &stored));
    HC_TRY(parse_shape(value_of(header, "shape"), &info));

    size_t room = file->size - start;
    HC_REQUIRE(array_bytes(&info) <= room && array_length(&info) * stored.item_size <= room,
               HC_INVALID, "it is truncated or damaged: %zu bytes cannot hold %s %s", room,
               element_type_of(info.type)->name, format_shape(&info).text);
    HC_TRY(array_create(&info, result));
    read_items(result, file->data + start, &stored, *value_of(header, "fortran_order") == 'T');
    return HC_OK;
}

hc_status npy_parse(const hc_bytes *file, array *result) {
    return npy_parse_for(file, ACL_DT_UNDEFINED, result);
}

bool npy_is_one(const hc_bytes *file) {
    return file->size >= MAGIC_SIZE && memcmp(file->data, HC_NPY_MAGIC, MAGIC_SIZE) == 0;
}

hc_status npy_read(const char *path, array *result) {
    hc_bytes *file;
    HC_TRY(hc_bytes_map(path, &file));
    hc_status status = npy_parse(file, result);
    hc_release(file);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

hc_status npy_write(const char *path, const array *a) {
    const char *code = element_type_of(a->info.type)->npy_code;
    assert(code);
    return hc_npy_write(path, &(hc_npy_array){.type_code = code,
                                              .rank = a->info.rank,
                                              .dims = a->info.dims,
                                              .data = a->data,
                                              .size = array_bytes(&a->info)});
}
