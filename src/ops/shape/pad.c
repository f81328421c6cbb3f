/* Padding with a value, a reflection or the edge. A negative pad crops, before the rest is
 * added. */
#include "ops/define.h"
#include "ops/transfer.h"

enum { X, PADS, VALUE, AXES };
enum { CONSTANT, REFLECT, EDGE };

typedef struct state {
    int mode;
    int64_t lead[HC_MAX_RANK], trail[HC_MAX_RANK];
} state;

static hc_status read_pads(hc_kernel *k) {
    state *s = k->state;
    int rank = k->in[X].rank;
    hc_int_list pads, axes;
    HC_TRY(hc_kernel_ints(k, "pads", PADS, &pads));
    HC_TRY(hc_kernel_ints(k, "axes", AXES, &axes));
    size_t count = axes.given ? axes.count : (size_t)rank;
    HC_CHECK(pads.count == 2 * count, "there are %zu pads for %zu axes", pads.count, count);

    for (size_t i = 0; i < count; i++) {
        int axis = (int)i;
        if (axes.given) HC_TRY(hc_axis_resolve(axes.values[i], rank, &axis));
        s->lead[axis] = pads.values[i];
        s->trail[axis] = pads.values[count + i];
    }
    return HC_OK;
}

/* How many places along an axis are not cropped. */
static int64_t kept_of(const state *s, int axis, int64_t size) {
    return size + HC_MIN(s->lead[axis], 0) + HC_MIN(s->trail[axis], 0);
}

static bool can_pad(const state *s, int axis, int64_t size) {
    int64_t least = HC_MIN(s->lead[axis], s->trail[axis]);
    int64_t most = HC_MAX(s->lead[axis], s->trail[axis]);
    if (least < -size || most > HC_MAX_ELEMENTS) return false;

    int64_t kept = kept_of(s, axis, size);
    if (most <= 0 || s->mode == CONSTANT) return kept >= 0;
    return kept > (s->mode == REFLECT ? most : 0);
}

static hc_status infer(hc_kernel *k) {
    static const char *const modes[] = {"constant", "reflect", "edge", NULL};
    state *s = k->state;
    HC_TRY(hc_attr_choice(k->attrs, "mode", modes, &s->mode));
    HC_TRY(read_pads(k));
    HC_TRY(hc_check_dtype(&k->in[VALUE], "the pad value", k->op->dtypes));
    HC_CHECK(!hc_present(&k->in[VALUE]) || hc_elements(&k->in[VALUE]) == 1,
             "the pad value must be one number");

    hc_tensor shape = k->in[X];
    for (int d = 0; d < shape.rank; d++) {
        HC_CHECK(can_pad(s, d, shape.dims[d]), "axis %d of %s cannot be padded by %lld and %lld", d,
                 HC_SHAPE(&k->in[X]), (long long)s->lead[d], (long long)s->trail[d]);
        shape.dims[d] += s->lead[d] + s->trail[d];
    }
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    return HC_OK;
}

/* Fills `count` places along an axis, beginning next to `edge` and moving in `direction`. */
static void fill_border(const hc_args *args, const hc_tensor *filled, int axis, int64_t edge,
                        int direction, int64_t count) {
    int mode = ((const state *)args->kernel->state)->mode;
    if (count <= 0) return;
    hc_tensor to = hc_view_range(filled, axis, edge + direction, count), from;
    to.strides[axis] *= direction;

    if (mode == REFLECT) {
        from = hc_view_range(filled, axis, edge - direction, count);
        from.strides[axis] *= -direction;
    } else if (mode == EDGE) {
        from = hc_view_range(filled, axis, edge, 1);
    } else {
        from = hc_input(args, VALUE);
        from.rank = 0;
    }

    if (hc_present(&from))
        hc_transfer(&to, &from);
    else
        hc_fill(&to, 0);
}

/* Copies what is kept into the middle, and then widens the filled part along each axis in turn. */
static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, X), y = hc_output(args, 0), filled = y;
    for (int d = 0; d < y.rank; d++) {
        int64_t kept = kept_of(s, d, x.dims[d]);
        x = hc_view_range(&x, d, HC_MAX(-s->lead[d], 0), kept);
        filled = hc_view_range(&filled, d, HC_MAX(s->lead[d], 0), kept);
    }
    hc_transfer(&filled, &x);

    for (int d = y.rank - 1; d >= 0; d--) {
        fill_border(args, &filled, d, 0, -1, s->lead[d]);
        fill_border(args, &filled, d, filled.dims[d] - 1, 1, s->trail[d]);
        filled = hc_view_range(&filled, d, -HC_MAX(s->lead[d], 0), y.dims[d]);
    }
    return HC_OK;
}

const hc_op hc_op_Pad = {
    .name = "Pad",
    .min_inputs = 1,
    .max_inputs = 4,
    .dtypes = HC_MODEL_TYPES | HC_COMPLEX,
    .attributes = "pads:I mode:s",
    .shape_inputs = HC_INPUT(PADS) | HC_INPUT(AXES),
    .state_size = sizeof(state),
    .infer = infer,
    .run = run,
};
