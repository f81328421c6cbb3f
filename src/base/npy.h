/* Writing NumPy's .npy files. */
#pragma once

#include "base/status.h"

#define HC_NPY_MAGIC "\x93NUMPY"

/* A dense, row-major, little-endian array. */
typedef struct hc_npy_array {
    const char *type_code; /* such as "f4" */
    size_t rank;
    const int64_t *dims;
    const void *data;
    size_t size; /* in bytes */
} hc_npy_array;

/* The bytes of its file, to be freed with hc_free. */
hc_status hc_npy_format(const hc_npy_array *array, char **file, size_t *size);
/* By hc_file_replace. */
hc_status hc_npy_write(const char *path, const hc_npy_array *array);
