/* A tensor is a typed, strided view. It owns nothing, and is passed by value freely. */
#pragma once

#include "ops/dtype.h"
#include "runtime/task.h"

typedef struct hc_tensor {
    hc_dtype dtype; /* ACL_DT_UNDEFINED for an optional operand that is absent */
    int rank;
    int64_t dims[HC_MAX_RANK], strides[HC_MAX_RANK]; /* in elements */
    void *data; /* before a run, NULL unless it is a constant */
} hc_tensor;

#define HC_ABSENT ((hc_tensor){.dtype = ACL_DT_UNDEFINED})

static inline bool hc_present(const hc_tensor *t) {
    return t->dtype != ACL_DT_UNDEFINED;
}

/* Of the axes from `first` up to, but not including, `end`. */
static inline int64_t hc_extent(const hc_tensor *t, int first, int end) {
    int64_t count = 1;
    for (int d = first; d < end; d++) count *= t->dims[d];
    return count;
}

static inline int64_t hc_elements(const hc_tensor *t) {
    return hc_extent(t, 0, t->rank);
}

static inline size_t hc_dense_bytes(const hc_tensor *t) {
    return (size_t)hc_elements(t) * hc_dtype_size(t->dtype);
}

static inline void *hc_element(const hc_tensor *t, int64_t offset) {
    return (char *)t->data + offset * (int64_t)hc_dtype_size(t->dtype);
}

/* Refuses a negative dimension, or too many dimensions or elements. */
hc_status hc_shape_check(size_t rank, const int64_t *dims);
/* A row-major tensor with no data, of a shape that passes that check. */
hc_tensor hc_dense(hc_dtype dtype, int rank, const int64_t *dims);
hc_tensor hc_dense_like(const hc_tensor *t, hc_dtype dtype);

/* An order lists the axes from the outermost in memory to the innermost. */
typedef struct hc_order {
    int axes[HC_MAX_RANK];
} hc_order;

hc_order hc_order_row_major(void);
hc_order hc_order_channels_last(int rank);
/* The axes whose bits are set go innermost. */
hc_order hc_order_with_last(int rank, unsigned axes);
hc_order hc_order_of(const hc_tensor *t);
void hc_lay_out(hc_tensor *t, hc_order order);
bool hc_is_laid_out(const hc_tensor *t, hc_order order);
bool hc_is_dense(const hc_tensor *t);

bool hc_same_shape(const hc_tensor *a, const hc_tensor *b);
bool hc_same_layout(const hc_tensor *a, const hc_tensor *b);
/* The bytes that the view reaches: `before` its first element, and in all. */
size_t hc_span(const hc_tensor *t, size_t *before);

/* Widens `shape` so that `t` broadcasts to it. Leaves its strides meaningless. */
hc_status hc_broadcast_shapes(hc_tensor *shape, const hc_tensor *t);
bool hc_broadcasts_to(const hc_tensor *t, const hc_tensor *shape);

/* Views. Each keeps the data pointer, unless it says otherwise. */
hc_tensor hc_view_broadcast(const hc_tensor *t, const hc_tensor *shape);
hc_tensor hc_view_swap(const hc_tensor *t, int a, int b);
hc_tensor hc_view_insert(const hc_tensor *t, int axis);
hc_tensor hc_view_remove(const hc_tensor *t, int axis);
/* Moves the data pointer. */
hc_tensor hc_view_range(const hc_tensor *t, int axis, int64_t start, int64_t count);
/* Of a complex tensor. Moves the data pointer, if there is one. */
typedef enum hc_part { HC_REAL_PART, HC_IMAGINARY_PART, HC_PARTS } hc_part;
hc_tensor hc_view_part(const hc_tensor *t, hc_part part);
/* False if the strides do not allow it. The element counts must match. */
bool hc_view_reshape(const hc_tensor *t, int rank, const int64_t *dims, hc_tensor *view);

/* The axes from `first` to the last, as a bit mask. */
static inline unsigned hc_axes_from(int first, int rank) {
    return (1U << rank) - (1U << first);
}

/* Counts a negative axis from the end. */
hc_status hc_axis_resolve(int64_t axis, int rank, int *resolved);
/* The same for a list, as a bit mask. */
hc_status hc_axes_resolve(const int64_t *axes, size_t count, int rank, unsigned *mask);

/* For messages: HC_SHAPE(t) is a string like "[2, 3]" that lasts to the end of the statement. */
typedef struct hc_dims_text {
    char text[200];
} hc_dims_text;

hc_dims_text hc_dims_format(const int64_t *dims, size_t count);
#define HC_DIMS(dims, count) (hc_dims_format(dims, (size_t)(count)).text)
#define HC_SHAPE(t) HC_DIMS((t)->dims, (t)->rank)
