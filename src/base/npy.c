#include "base/npy.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

enum { LENGTH_OFFSET = 8, ALIGNMENT = 64, ROOM_FOR_WORDS = 256, ROOM_FOR_A_DIMENSION = 24 };

/* Writes all that comes before the data, in version 1, and gives its size. */
static size_t write_header(char *file, const hc_npy_array *array) {
    uint16_t header_size;
    char *header = file + LENGTH_OFFSET + sizeof header_size, *end = header;
    end += sprintf(end, "{'descr': '<%s', 'fortran_order': False, 'shape': (", array->type_code);
    for (size_t d = 0; d < array->rank; d++)
        end += sprintf(end, "%lld,", (long long)array->dims[d]);
    end = stpcpy(end, ")}");

    while ((end + 1 - file) % ALIGNMENT != 0) *end++ = ' ';
    *end++ = '\n';

    header_size = (uint16_t)(end - header);
    memcpy(file, HC_NPY_MAGIC "\1\0", LENGTH_OFFSET);
    memcpy(file + LENGTH_OFFSET, &header_size, sizeof header_size);
    return (size_t)(end - file);
}

hc_status hc_npy_format(const hc_npy_array *array, char **file, size_t *size) {
    *file =
        hc_alloc_uninitialized(ROOM_FOR_WORDS + array->rank * ROOM_FOR_A_DIMENSION + array->size);
    if (!*file) return HC_NO_MEMORY;

    size_t start = write_header(*file, array);
    if (array->size) memcpy(*file + start, array->data, array->size);
    *size = start + array->size;
    return HC_OK;
}

hc_status hc_npy_write(const char *path, const hc_npy_array *array) {
    char *file;
    size_t size;
    HC_TRY(hc_npy_format(array, &file, &size));
    hc_status status = hc_file_replace(path, file, size);
    hc_free(file);
    return status;
}
