#include "ops/tensor.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hc_status hc_shape_check(size_t rank, const int64_t *dims) {
    HC_REQUIRE(rank <= HC_MAX_RANK, HC_INVALID, "a tensor has %zu dimensions, and the limit is %d",
               rank, HC_MAX_RANK);

    int64_t count = 1;
    for (size_t d = 0; d < rank; d++) {
        HC_REQUIRE(dims[d] >= 0, HC_INVALID, "the shape %s has a negative dimension",
                   HC_DIMS(dims, rank));
        bool overflows = __builtin_mul_overflow(count, HC_MAX(dims[d], 1), &count);
        HC_REQUIRE(!overflows && count <= HC_MAX_ELEMENTS, HC_INVALID, "the shape %s is too large",
                   HC_DIMS(dims, rank));
    }
    return HC_OK;
}

hc_tensor hc_dense(hc_dtype dtype, int rank, const int64_t *dims) {
    assert(rank <= HC_MAX_RANK);
    hc_tensor t = {.dtype = dtype, .rank = rank};
    for (int d = 0; d < rank; d++) t.dims[d] = dims[d];
    hc_lay_out(&t, hc_order_row_major());
    return t;
}

hc_tensor hc_dense_like(const hc_tensor *t, hc_dtype dtype) {
    return hc_dense(dtype, t->rank, t->dims);
}

hc_order hc_order_row_major(void) {
    return (hc_order){{0, 1, 2, 3, 4, 5, 6, 7}};
}

hc_order hc_order_with_last(int rank, unsigned axes) {
    hc_order order = {0};
    int next = 0;
    for (int d = 0; d < rank; d++)
        if (!(axes >> d & 1)) order.axes[next++] = d;
    for (int d = 0; d < rank; d++)
        if (axes >> d & 1) order.axes[next++] = d;
    return order;
}

hc_order hc_order_channels_last(int rank) {
    return hc_order_with_last(rank, 1U << 1);
}

/* An insertion sort by the strides' sizes, so that axes with equal ones keep their order. */
hc_order hc_order_of(const hc_tensor *t) {
    hc_order order = hc_order_row_major();
    for (int axis = 1; axis < t->rank; axis++) {
        int64_t stride = llabs(t->strides[axis]);
        int place = axis;
        while (place > 0 && llabs(t->strides[order.axes[place - 1]]) < stride) {
            order.axes[place] = order.axes[place - 1];
            place--;
        }
        order.axes[place] = axis;
    }
    return order;
}

void hc_lay_out(hc_tensor *t, hc_order order) {
    uint64_t stride = 1; /* unsigned, since a shape may be laid out before it is checked */
    for (int i = t->rank; i-- > 0;) {
        t->strides[order.axes[i]] = (int64_t)stride;
        stride *= (uint64_t)HC_MAX(t->dims[order.axes[i]], 1);
    }
}

bool hc_is_laid_out(const hc_tensor *t, hc_order order) {
    hc_tensor wanted = *t;
    hc_lay_out(&wanted, order);
    return hc_same_layout(t, &wanted);
}

bool hc_is_dense(const hc_tensor *t) {
    return hc_is_laid_out(t, hc_order_row_major());
}

bool hc_same_shape(const hc_tensor *a, const hc_tensor *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool hc_same_layout(const hc_tensor *a, const hc_tensor *b) {
    if (!hc_same_shape(a, b)) return false;
    for (int d = 0; d < a->rank; d++)
        if (a->dims[d] > 1 && a->strides[d] != b->strides[d]) return false;
    return true;
}

size_t hc_span(const hc_tensor *t, size_t *before) {
    *before = 0;
    if (hc_elements(t) == 0) return 0;

    int64_t behind = 0, ahead = 0; /* of the first element */
    for (int d = 0; d < t->rank; d++) {
        int64_t reach = (t->dims[d] - 1) * t->strides[d];
        if (reach < 0)
            behind -= reach;
        else
            ahead += reach;
    }

    /* Two of these share a byte, and their strides are never negative. */
    if (t->dtype == ACL_INT4) return (size_t)ahead / 2 + 1;

    *before = (size_t)behind * hc_dtype_size(t->dtype);
    return (size_t)(behind + 1 + ahead) * hc_dtype_size(t->dtype);
}

hc_status hc_broadcast_shapes(hc_tensor *shape, const hc_tensor *t) {
    hc_tensor wide = *shape;
    while (wide.rank < t->rank) wide = hc_view_insert(&wide, 0);
    for (int d = 0; d < t->rank; d++) {
        int64_t *dim = &wide.dims[wide.rank - t->rank + d];
        HC_REQUIRE(*dim == t->dims[d] || *dim == 1 || t->dims[d] == 1, HC_INVALID,
                   "the shapes %s and %s do not broadcast", HC_SHAPE(shape), HC_SHAPE(t));
        if (*dim == 1) *dim = t->dims[d];
    }

    *shape = wide;
    return hc_shape_check((size_t)wide.rank, wide.dims);
}

bool hc_broadcasts_to(const hc_tensor *t, const hc_tensor *shape) {
    if (t->rank > shape->rank) return false;
    for (int d = 0; d < t->rank; d++)
        if (t->dims[d] != 1 && t->dims[d] != shape->dims[shape->rank - t->rank + d]) return false;
    return true;
}

hc_tensor hc_view_broadcast(const hc_tensor *t, const hc_tensor *shape) {
    hc_tensor view = {.dtype = t->dtype, .rank = shape->rank, .data = t->data};
    for (int d = 0; d < shape->rank; d++) {
        int from = d - (shape->rank - t->rank);
        view.dims[d] = shape->dims[d];
        view.strides[d] = from >= 0 && t->dims[from] == shape->dims[d] ? t->strides[from] : 0;
    }
    return view;
}

hc_tensor hc_view_swap(const hc_tensor *t, int a, int b) {
    hc_tensor view = *t;
    view.dims[a] = t->dims[b];
    view.dims[b] = t->dims[a];
    view.strides[a] = t->strides[b];
    view.strides[b] = t->strides[a];
    return view;
}

hc_tensor hc_view_insert(const hc_tensor *t, int axis) {
    assert(t->rank < HC_MAX_RANK && axis <= t->rank);
    hc_tensor view = *t;
    view.rank++;
    for (int d = t->rank; d > axis; d--) {
        view.dims[d] = t->dims[d - 1];
        view.strides[d] = t->strides[d - 1];
    }

    view.dims[axis] = 1;
    view.strides[axis] = axis < t->rank ? t->strides[axis] * t->dims[axis] : 1;
    return view;
}

hc_tensor hc_view_remove(const hc_tensor *t, int axis) {
    hc_tensor view = *t;
    view.rank--;
    for (int d = axis; d < view.rank; d++) {
        view.dims[d] = t->dims[d + 1];
        view.strides[d] = t->strides[d + 1];
    }
    return view;
}

hc_tensor hc_view_part(const hc_tensor *t, hc_part part) {
    assert(hc_dtype_is_complex(t->dtype));
    hc_tensor view = *t;
    view.dtype = hc_real_dtype(t->dtype);
    for (int d = 0; d < t->rank; d++) view.strides[d] *= HC_PARTS;
    if (t->data) view.data = hc_element(&view, part);
    return view;
}

hc_tensor hc_view_range(const hc_tensor *t, int axis, int64_t start, int64_t count) {
    hc_tensor view = *t;
    view.dims[axis] = count;
    if (t->data && count > 0) view.data = hc_element(t, start * t->strides[axis]);
    return view;
}

/* From the innermost axis outwards, each evenly strided stretch of `t` is dealt out to the view's
 * axes. False if one of those would span two stretches. */
static bool deal_strides(const hc_tensor *t, int rank, const int64_t *dims, int64_t *strides) {
    int from = t->rank - 1;
    int64_t left = 1, stride = 1; /* what remains of the stretch */
    for (int d = rank - 1; d >= 0; d--) {
        for (; left % dims[d] != 0; from--) {
            if (from < 0) return false;
            if (t->dims[from] == 1) continue;

            if (left == 1) stride = t->strides[from];
            if (t->strides[from] != stride * left) return false;
            left *= t->dims[from];
        }

        strides[d] = stride;
        stride *= dims[d];
        left /= dims[d];
    }
    return true;
}

bool hc_view_reshape(const hc_tensor *t, int rank, const int64_t *dims, hc_tensor *result) {
    hc_tensor view = hc_dense(t->dtype, rank, dims);
    view.data = t->data;
    if (hc_elements(t) > 0 && !deal_strides(t, rank, dims, view.strides)) return false;

    *result = view;
    return true;
}

hc_status hc_axis_resolve(int64_t axis, int rank, int *resolved) {
    HC_REQUIRE(axis >= -rank && axis < rank, HC_INVALID,
               "axis %lld is out of range for %d dimensions", (long long)axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return HC_OK;
}

hc_status hc_axes_resolve(const int64_t *axes, size_t count, int rank, unsigned *mask) {
    *mask = 0;
    for (size_t i = 0; i < count; i++) {
        int axis;
        HC_TRY(hc_axis_resolve(axes[i], rank, &axis));
        HC_REQUIRE(!(*mask >> axis & 1), HC_INVALID, "the axes %s name axis %d twice",
                   HC_DIMS(axes, count), axis);
        *mask |= 1U << axis;
    }
    return HC_OK;
}

hc_dims_text hc_dims_format(const int64_t *dims, size_t count) {
    hc_dims_text out = {"["};
    size_t used = 1;
    for (size_t i = 0; i < HC_MIN(count, HC_MAX_RANK); i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%lld", i ? ", " : "",
                                 (long long)dims[i]);
    snprintf(out.text + used, sizeof out.text - used, "%s]", count > HC_MAX_RANK ? ", ..." : "");
    return out;
}
