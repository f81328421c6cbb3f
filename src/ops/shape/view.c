/* Operators whose result is another view of their input. A planner that can use the view needs
 * no kernel at all, and for any other the kernel copies it. Cast is that copy on its own. */
#include "ops/define.h"
#include "ops/transfer.h"

typedef struct state {
    hc_tensor view; /* of the input or, for a reshape that copies, of the output */
} state;

static hc_status set_view(hc_kernel *k, hc_tensor view, int64_t offset) {
    ((state *)k->state)->view = k->out[0] = view;
    k->is_view = true;
    k->view_offset = offset;
    return HC_OK;
}

static hc_status infer_identity(hc_kernel *k) {
    return set_view(k, k->in[0], 0);
}

static hc_status infer_cast(hc_kernel *k) {
    const hc_tensor *x = &k->in[0];
    int64_t to = hc_attr_int(k->attrs, "to", -1);
    hc_dtypes allowed = hc_dtype_is_complex(x->dtype) ? HC_STORABLE | HC_COMPLEX : HC_MODEL_TYPES;
    HC_CHECK(to >= 0 && to < HC_DTYPE_LIMIT && hc_dtype_in((hc_dtype)to, allowed),
             "cannot cast to type %lld", (long long)to);
    if (to == x->dtype) return set_view(k, *x, 0);

    ((state *)k->state)->view = *x;
    k->out[0] = hc_dense_like(x, (hc_dtype)to);
    if (hc_is_laid_out(x, hc_order_of(x))) hc_lay_out(&k->out[0], hc_order_of(x));
    return HC_OK;
}

/* Whether the output's elements, in row-major order, can be seen with the input's shape. */
static bool view_output_as_input(const hc_tensor *x, const hc_tensor *y, hc_tensor *view) {
    return hc_view_reshape(y, x->rank, x->dims, view);
}

/* Whether it only rearranges the channels of images that have them last, as a shuffle does. */
static bool keeps_channels_last(const hc_tensor *x, const hc_tensor *channels_last) {
    enum { IMAGE, CHANNEL, SPATIAL };
    const hc_tensor *y = channels_last;
    if (y->rank <= SPATIAL || x->rank <= SPATIAL || x->dims[IMAGE] != y->dims[IMAGE]) return false;

    int64_t pixels = hc_extent(y, SPATIAL, y->rank);
    bool has_unit_channel = false;
    for (int d = CHANNEL; d < x->rank && hc_extent(x, d + 1, x->rank) >= pixels; d++)
        has_unit_channel |= x->dims[d] > 1 && x->strides[d] == 1;
    return pixels > 1 && has_unit_channel && view_output_as_input(x, y, &(hc_tensor){0});
}

static hc_status reshape_to(hc_kernel *k, size_t rank, const int64_t *dims) {
    HC_TRY(hc_shape_check(rank, dims));
    hc_tensor view = hc_dense(k->in[0].dtype, (int)rank, dims);
    HC_CHECK(hc_elements(&view) == hc_elements(&k->in[0]), "cannot reshape %s to %s",
             HC_SHAPE(&k->in[0]), HC_SHAPE(&view));

    if (hc_view_reshape(&k->in[0], (int)rank, dims, &view)) return set_view(k, view, 0);
    k->out[0] = view;
    hc_lay_out(&view, hc_order_channels_last(view.rank));
    if (keeps_channels_last(&k->in[0], &view)) k->out[0] = view;
    return HC_OK;
}

/* A 0 copies the input's size, unless "allowzero" is set. One -1 takes what is left. */
static hc_status infer_reshape(hc_kernel *k) {
    const hc_tensor *x = &k->in[0];
    hc_int_list shape;
    HC_TRY(hc_kernel_ints(k, "shape", 1, &shape));
    HC_CHECK(shape.given, "the shape is missing");

    int64_t *free_dim = NULL;
    for (size_t d = 0; d < shape.count; d++) {
        int64_t *dim = &shape.values[d];
        if (*dim == 0 && !hc_attr_int(k->attrs, "allowzero", 0)) {
            HC_CHECK(d < (size_t)x->rank, "a 0 copies axis %zu, which %s lacks", d, HC_SHAPE(x));
            *dim = x->dims[d];
        } else if (*dim == -1 && !free_dim) {
            free_dim = dim;
            *dim = 1;
        }
    }

    if (free_dim) {
        HC_TRY(hc_shape_check(shape.count, shape.values));
        hc_tensor known = hc_dense(x->dtype, (int)shape.count, shape.values);
        HC_CHECK(hc_elements(&known) > 0,
                 "the size for a -1 cannot be worked out from %s, since another is 0", HC_SHAPE(x));
        *free_dim = hc_elements(x) / hc_elements(&known);
    }
    return reshape_to(k, shape.count, shape.values);
}

static hc_status infer_flatten(hc_kernel *k) {
    const hc_tensor *x = &k->in[0];
    int64_t given = hc_attr_int(k->attrs, "axis", 1);
    int axis = x->rank;
    if (given != x->rank) HC_TRY(hc_axis_resolve(given, x->rank, &axis));
    return reshape_to(k, 2, (int64_t[]){hc_extent(x, 0, axis), hc_extent(x, axis, x->rank)});
}

/* A reshape that the strides do not allow copies into the output seen with the input's shape. */
static hc_status plan_reshape(hc_kernel *k) {
    hc_tensor *y = &k->out[0], *target = &((state *)k->state)->view;
    if (k->is_view || view_output_as_input(&k->in[0], y, target)) return HC_OK;

    hc_kernel_stage_dense(k, y, y->dtype);
    *target = hc_dense_like(&k->in[0], y->dtype);
    return HC_OK;
}

static hc_status infer_squeeze(hc_kernel *k) {
    hc_tensor view = k->in[0];
    hc_int_list axes;
    unsigned mask;
    HC_TRY(hc_kernel_ints(k, "axes", 1, &axes));
    HC_TRY(hc_axes_resolve(axes.values, axes.count, view.rank, &mask));

    for (int d = view.rank; d-- > 0;) {
        bool is_removed = axes.count ? mask >> d & 1 : view.dims[d] == 1;
        if (!is_removed) continue;
        HC_CHECK(view.dims[d] == 1, "axis %d of %s is not of size 1", d, HC_SHAPE(&k->in[0]));
        view = hc_view_remove(&view, d);
    }
    return set_view(k, view, 0);
}

static hc_status infer_unsqueeze(hc_kernel *k) {
    hc_tensor view = k->in[0];
    hc_int_list axes;
    unsigned mask;
    HC_TRY(hc_kernel_ints(k, "axes", 1, &axes));
    int rank = view.rank + (int)axes.count;
    HC_CHECK(rank <= HC_MAX_RANK, "the result would have %d dimensions, and the limit is %d", rank,
             HC_MAX_RANK);
    HC_TRY(hc_axes_resolve(axes.values, axes.count, rank, &mask));

    for (int d = 0; d < rank; d++)
        if (mask >> d & 1) view = hc_view_insert(&view, d);
    return set_view(k, view, 0);
}

static hc_status infer_transpose(hc_kernel *k) {
    const hc_tensor *x = &k->in[0];
    hc_tensor view = *x;
    hc_int_list perm;
    unsigned mask;
    HC_TRY(hc_kernel_ints(k, "perm", HC_NO_INPUT, &perm));
    HC_CHECK(!perm.given || perm.count == (size_t)x->rank, "the permutation %s does not fit %s",
             HC_DIMS(perm.values, perm.count), HC_SHAPE(x));
    HC_TRY(hc_axes_resolve(perm.values, perm.count, x->rank, &mask));

    for (int d = 0; d < x->rank; d++) {
        int64_t from = perm.given ? (perm.values[d] + x->rank) % x->rank : x->rank - 1 - d;
        view.dims[d] = x->dims[from];
        view.strides[d] = x->strides[from];
    }
    return set_view(k, view, 0);
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t low, int64_t high) {
    if (bound < 0) bound += size;
    return HC_MIN(HC_MAX(bound, low), high);
}

/* Narrows one axis of a view, and gives how far its first element has moved. */
static int64_t slice_axis(hc_tensor *view, int axis, int64_t start, int64_t end, int64_t step) {
    int64_t size = view->dims[axis], stride = view->strides[axis], distance;
    step = HC_MIN(HC_MAX(step, -size - 1), size + 1);
    if (step > 0) {
        start = clamp_bound(start, size, 0, size);
        distance = clamp_bound(end, size, 0, size) - start;
    } else {
        start = clamp_bound(start, size, 0, size - 1);
        distance = start - clamp_bound(end, size, -1, size - 1);
    }

    view->dims[axis] = hc_divide_up(HC_MAX(distance, 0), step > 0 ? step : -step);
    if (view->dims[axis] > 1) view->strides[axis] *= step;
    return start * stride;
}

static hc_status infer_slice(hc_kernel *k) {
    hc_tensor view = k->in[0];
    hc_int_list starts, ends, axes, steps;
    unsigned mask;
    HC_TRY(hc_kernel_ints(k, "starts", 1, &starts));
    HC_TRY(hc_kernel_ints(k, "ends", 2, &ends));
    HC_TRY(hc_kernel_ints(k, "axes", 3, &axes));
    HC_TRY(hc_kernel_ints(k, "steps", 4, &steps));

    size_t count = starts.count;
    HC_CHECK(starts.given && ends.count == count && (!axes.given || axes.count == count) &&
                 (!steps.given || steps.count == count),
             "starts, ends, axes and steps must be lists of one length");
    for (size_t i = 0; i < count && !axes.given; i++) axes.values[i] = (int64_t)i;
    HC_TRY(hc_axes_resolve(axes.values, count, view.rank, &mask));

    int64_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        int axis = (int)(axes.values[i] < 0 ? axes.values[i] + view.rank : axes.values[i]);
        int64_t step = steps.given ? steps.values[i] : 1;
        HC_CHECK(step != 0, "a step is 0");
        offset += slice_axis(&view, axis, starts.values[i], ends.values[i], step);
    }
    return set_view(k, view, hc_elements(&view) ? offset : 0);
}

static hc_status infer_expand(hc_kernel *k) {
    hc_int_list dims;
    HC_TRY(hc_kernel_ints(k, "shape", 1, &dims));
    HC_TRY(hc_shape_check(dims.count, dims.values));
    hc_tensor shape = hc_dense(k->in[0].dtype, (int)dims.count, dims.values);
    HC_TRY(hc_broadcast_shapes(&shape, &k->in[0]));
    return set_view(k, hc_view_broadcast(&k->in[0], &shape), 0);
}

/* The axis counts the windows along it, and a new last axis the places in each. */
static hc_status infer_unfold(hc_kernel *k) {
    const hc_tensor *x = &k->in[0];
    int axis;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), x->rank, &axis));
    HC_CHECK(x->rank < HC_MAX_RANK, "the result would have more than %d dimensions", HC_MAX_RANK);

    int64_t size = hc_attr_int(k->attrs, "size", 1), step = hc_attr_int(k->attrs, "step", 1);
    int64_t dilation = hc_attr_int(k->attrs, "dilation", 1), length = x->dims[axis], reach;
    HC_CHECK(size > 0 && step > 0 && dilation > 0 &&
                 !__builtin_mul_overflow(size - 1, dilation, &reach) && reach < length,
             "the window's size, dilation and stride must be positive, and it must fit in %s",
             HC_SHAPE(x));

    hc_tensor view = hc_view_insert(x, x->rank);
    view.dims[axis] = (length - 1 - reach) / step + 1;
    view.strides[axis] = x->strides[axis] * HC_MIN(step, length);
    view.dims[x->rank] = size;
    view.strides[x->rank] = x->strides[axis] * HC_MIN(dilation, length);
    return set_view(k, view, 0);
}

static hc_status run(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    bool reshapes_by_copying = args->kernel->op->plan == plan_reshape && !args->kernel->is_view;

    hc_tensor view = ((const state *)args->kernel->state)->view;
    if (reshapes_by_copying) {
        view.data = y.data;
        hc_transfer(&view, &x);
    } else {
        view.data = hc_element(&x, args->kernel->view_offset);
        hc_transfer(&y, &view);
    }
    return HC_OK;
}

#define VIEW_OP(op_name, inputs, spec, ...)                                                        \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = inputs,                                           \
                                   .dtypes = HC_MODEL_TYPES | HC_COMPLEX,                          \
                                   .attributes = spec,                                             \
                                   .shape_inputs = ~1U,                                            \
                                   .state_size = sizeof(state),                                    \
                                   .run = run,                                                     \
                                   __VA_ARGS__}

VIEW_OP(Identity, 1, NULL, .infer = infer_identity, .works_in_place = true);
VIEW_OP(Cast, 1, "to:i", .infer = infer_cast, .works_in_place = true);
VIEW_OP(Reshape, 2, "shape:I allowzero:i", .infer = infer_reshape, .plan = plan_reshape);
VIEW_OP(Flatten, 1, "axis:i", .infer = infer_flatten, .plan = plan_reshape);
VIEW_OP(Squeeze, 2, "axes:I", .infer = infer_squeeze);
VIEW_OP(Unsqueeze, 2, "axes:I", .infer = infer_unsqueeze);
VIEW_OP(Transpose, 1, "perm:I", .infer = infer_transpose);
VIEW_OP(Slice, 5, "starts:I ends:I axes:I steps:I", .infer = infer_slice);
VIEW_OP(Expand, 2, "shape:I", .infer = infer_expand);
VIEW_OP(Unfold, 1, "axis:i size:i step:i dilation:i", .infer = infer_unfold);
