/* Copying between views of any strides and types. Nothing here allocates or fails. */
#pragma once

#include "ops/tensor.h"

/* `from` must broadcast to the shape of `to`. Threaded when large. */
void hc_transfer(const hc_tensor *to, const hc_tensor *from);
void hc_fill(const hc_tensor *to, double value);

/* One line, on this thread. Strides count elements. */
void hc_convert(void *to, hc_dtype to_type, int64_t to_stride, const void *from, hc_dtype from_type,
                int64_t from_stride, int64_t count);

/* The first element of a tensor with data. */
double hc_first_real(const hc_tensor *t);
