#include "model/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

/* A file has the magic, two bytes of version, the header's length, the header and the data. The
 * length takes 2 bytes in version 1, and 4 in later ones. The header is a dictionary in Python. */
#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = 6, LENGTH_OFFSET = 8, LONGEST_HEADER = 1024, ALIGNMENT = 64 };

/* What follows a key of the header, less any opening quote. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found) return "";
    const char *after = found + strlen(key);
    return after + strspn(after, "'\": ");
}

/* As in "<f4", where the first character is the byte order. */
static hc_status parse_type(const char *text, aclDataType *type) {
    int length = (int)strcspn(text, "'\"");
    bool is_little_endian = length == 3 && strchr("<|=", text[0]);
    for (const element_type *known = element_types; is_little_endian && known->name; known++) {
        if (!known->npy_code || strncmp(text + 1, known->npy_code, 2) != 0) continue;
        *type = known->type;
        return HC_OK;
    }
    return hc_fail(HC_INVALID, "its type, %.*s, is not a little-endian number or bool", length,
                   text);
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
    bool has_magic =
        file->size >= LENGTH_OFFSET + sizeof length && memcmp(file->data, MAGIC, MAGIC_SIZE) == 0;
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

static void copy_from_column_major(array *to, const uint8_t *from) {
    const hcValueInfo *info = &to->info;
    size_t item_size = aclDataTypeSize(info->type), length = array_length(info);
    for (size_t source = 0; source < length; source++) {
        /* The source's coordinates, from its fastest axis, which is the target's slowest. */
        size_t rest = source, target = 0;
        for (size_t d = 0; d < info->rank; d++) {
            size_t extent = (size_t)info->dims[d];
            target = target * extent + rest % extent;
            rest /= extent;
        }
        memcpy((uint8_t *)to->data + target * item_size, from + source * item_size, item_size);
    }
}

static hc_status parse(const hc_bytes *file, array *result) {
    char header[LONGEST_HEADER + 1];
    size_t start;
    hcValueInfo info = {0};
    HC_TRY(find_header(file, header, &start));
    HC_TRY(parse_type(value_of(header, "descr"), &info.type));
    HC_TRY(parse_shape(value_of(header, "shape"), &info));

    size_t size = array_bytes(&info);
    HC_REQUIRE(size <= file->size - start, HC_INVALID,
               "it is truncated or damaged: %zu bytes cannot hold %s %s", file->size - start,
               element_type_of(info.type)->name, format_shape(&info).text);
    HC_TRY(array_create(&info, result));

    if (*value_of(header, "fortran_order") == 'T')
        copy_from_column_major(result, file->data + start);
    else
        memcpy(result->data, file->data + start, size);
    return HC_OK;
}

hc_status npy_read(const char *path, array *result) {
    hc_bytes *file;
    HC_TRY(hc_bytes_map(path, &file));
    hc_status status = parse(file, result);
    hc_release(file);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

/* Writes all that comes before the data, in version 1, and gives its size. */
static size_t write_header(char *file, const hcValueInfo *info) {
    uint16_t header_size;
    char *header = file + LENGTH_OFFSET + sizeof header_size, *end = header;
    end += sprintf(end, "{'descr': '<%s', 'fortran_order': False, 'shape': (",
                   element_type_of(info->type)->npy_code);
    for (size_t d = 0; d < info->rank; d++) end += sprintf(end, "%lld,", (long long)info->dims[d]);
    end = stpcpy(end, ")}");

    while ((end + 1 - file) % ALIGNMENT != 0) *end++ = ' ';
    *end++ = '\n';

    header_size = (uint16_t)(end - header);
    memcpy(file, MAGIC "\1\0", LENGTH_OFFSET);
    memcpy(file + LENGTH_OFFSET, &header_size, sizeof header_size);
    return (size_t)(end - file);
}

hc_status npy_write(const char *path, const array *a) {
    assert(element_type_of(a->info.type)->npy_code);
    size_t size = array_bytes(&a->info);
    char *file = hc_alloc_uninitialized(LONGEST_HEADER + size);
    if (!file) return HC_NO_MEMORY;

    size_t start = write_header(file, &a->info);
    memcpy(file + start, a->data, size);
    hc_status status = hc_file_replace(path, file, start + size);
    hc_free(file);
    return status;
}
