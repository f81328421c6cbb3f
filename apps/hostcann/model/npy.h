/* NumPy's .npy files. A failure's message names the file. */
#pragma once

#include "model/array.h"

/* The caller destroys the array. A file in column-major order is transposed as it is read. */
hc_status npy_read(const char *path, array *result);
/* NumPy must have the array's type. Blocks until the disk has the file. */
hc_status npy_write(const char *path, const array *a);
