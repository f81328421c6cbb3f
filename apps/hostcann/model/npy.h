/* NumPy's .npy files. A failure's message names the file. */
#pragma once

#include "base/bytes.h"
#include "base/npy.h"
#include "model/array.h"

/* The caller destroys the array. A file in column-major order is transposed as it is read. */
hc_status npy_read(const char *path, array *result);
hc_status npy_parse(const hc_bytes *file, array *result);
/* The same for a model's input, whose type a file of opaque bytes may have. */
hc_status npy_parse_for(const hc_bytes *file, aclDataType opaque_type, array *result);
/* Whether it begins as a .npy file does. */
bool npy_is_one(const hc_bytes *file);
/* NumPy must have the array's type. Blocks until the disk has the file. */
hc_status npy_write(const char *path, const array *a);
