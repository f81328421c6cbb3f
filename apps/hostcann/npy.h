/* NumPy's .npy files. */
#pragma once

#include "base/file.h"
#include "ops/tensor.h"

/* The tensor's data lies in *file, which is a reference. It may be in column-major order. */
hc_status npy_read(const char *path, hc_bytes **file, hc_tensor *tensor);
/* The tensor is dense. bfloat16, which NumPy lacks, is saved as float32. */
hc_status npy_write(const char *path, const hc_tensor *tensor);
