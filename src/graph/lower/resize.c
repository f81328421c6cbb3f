/* Resizing, as one Resample for each axis that changes. */
#include <float.h>
#include <math.h>

#include "graph/lower/lower.h"
#include "ops/vision/cubic.h"

enum { X, REGION, SCALES, SIZES };
enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_NEAREST, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, CEIL_IF_SHRINKING };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

typedef struct method {
    int mode, mapping, rounding;
    bool antialias, excludes_outside;
    bool has_sizes; /* and not scales */
    double cubic;
} method;

typedef struct resized_axis {
    int axis;
    int64_t from, to;
    double scale, start, end;
} resized_axis;

static int64_t length_of(const hc_value *list) {
    return list ? hc_elements(&list->tensor) : 0;
}

static hc_status read_method(const hc_lowering *l, method *m) {
    HC_TRY(hc_attr_choice(l->attrs, "mode", (const char *[]){"nearest", "linear", "cubic", NULL},
                          &m->mode));
    HC_TRY(hc_attr_choice(l->attrs, "coordinate_transformation_mode",
                          (const char *[]){"half_pixel", "half_pixel_symmetric",
                                           "pytorch_half_pixel", "align_corners", "asymmetric",
                                           "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL},
                          &m->mapping));
    m->antialias = hc_attr_int(l->attrs, "antialias", 0) && m->mode != NEAREST;
    m->has_sizes = length_of(l->in[SIZES]) > 0;
    m->excludes_outside = hc_attr_int(l->attrs, "exclude_outside", 0);
    m->cubic = hc_attr_real(l->attrs, "cubic_coeff_a", -0.75);
    return hc_attr_choice(
        l->attrs, "nearest_mode",
        (const char *[]){"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL},
        &m->rounding);
}

static hc_status read_axes(const hc_lowering *l, const method *m, resized_axis *axes, int *count) {
    const hc_tensor *x = &l->in[X]->tensor;
    hc_int_list listed;
    int policy;
    unsigned mask;
    HC_TRY(hc_lowering_ints(l, "axes", -1, &listed));
    HC_TRY(hc_axes_resolve(listed.values, listed.count, x->rank, &mask));
    HC_TRY(hc_attr_choice(l->attrs, "keep_aspect_ratio_policy",
                          (const char *[]){"stretch", "not_larger", "not_smaller", NULL}, &policy));
    int n = *count = listed.given ? (int)listed.count : x->rank;
    bool sized = m->has_sizes;
    HC_CHECK(!sized || !length_of(l->in[SCALES]), "it has both scales and sizes");
    HC_CHECK(length_of(l->in[sized ? SIZES : SCALES]) == n &&
                 (m->mapping != CROP || length_of(l->in[REGION]) == 2 * n),
             "it needs a scale or a size, and to crop a start and an end, for each of %d axes", n);
    double common = 0;
    for (int i = 0; i < n; i++) {
        resized_axis *a = &axes[i];
        a->axis = listed.given ? (int)(listed.values[i] + x->rank) % x->rank : i;
        a->from = x->dims[a->axis];
        a->scale = sized ? hc_real_at(l->in[SIZES], i) / (double)HC_MAX(a->from, 1)
                         : hc_real_at(l->in[SCALES], i);
        a->start = m->mapping == CROP ? hc_real_at(l->in[REGION], i) : 0;
        a->end = m->mapping == CROP ? hc_real_at(l->in[REGION], n + i) : 1;
        common = i == 0                 ? a->scale
                 : policy == NOT_LARGER ? fmin(common, a->scale)
                                        : fmax(common, a->scale);
    }
    for (resized_axis *a = axes; a < axes + n; a++) {
        if (sized && policy != STRETCH) a->scale = common;
        /* In float32, since that is how exporters choose a scale to reach a size. */
        double size =
            sized ? round(a->scale * (double)a->from) : floorf((float)a->scale * (float)a->from);
        HC_CHECK(size >= 0 && size <= (double)HC_MAX_ELEMENTS,
                 "axis %d of %s cannot be resized to %g", a->axis, HC_SHAPE(x), size);
        a->to = (int64_t)size;
    }
    return HC_OK;
}

static double source_of(const method *m, const resized_axis *a, int64_t index) {
    double i = (double)index, from = (double)a->from, to = (double)a->to, exact = a->scale * from;
    double centred = (i + 0.5) / a->scale - 0.5;
    switch (m->mapping) {
    case SYMMETRIC: return from / 2 * (1 - to / exact) + centred;
    case PYTORCH: return a->to > 1 ? centred : 0;
    case ALIGN_CORNERS: return a->to > 1 ? i * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC: return i / a->scale;
    case TF_NEAREST: return centred + 0.5;
    case CROP:
        return (from - 1) * (a->start + (a->end - a->start) * (a->to > 1 ? i / (to - 1) : 0.5));
    default: return centred;
    }
}

/* A float32 scale or region such as 1.1 is a little off, so whether a place is a tie or an edge is
 * a matter of rounding. These are the steps of ONNX Runtime, and of PyTorch's mapping too, in
 * float32. */
static float source_in_float32(const method *m, const resized_axis *a, int64_t index) {
    float i = (float)index, scale = (float)a->scale, from = (float)a->from, to = (float)a->to;
    float centre = (i + 0.5F) / scale, start = (float)a->start, end = (float)a->end;
    switch (m->mapping) {
    case SYMMETRIC: return (float)(from / 2 * (1 - to / (scale * from)) + (i + 0.5) / scale - 0.5);
    case PYTORCH: return a->to > 1 ? centre - 0.5F : 0;
    case ASYMMETRIC: return i / scale;
    case TF_NEAREST: return centre;
    case CROP:
        return a->to > 1 ? start * (from - 1) + i * (end - start) * (from - 1) / (to - 1)
                         : 0.5F * (start + end) * (from - 1);
    default: return centre - 0.5F;
    }
}

static double nearest_source(const method *m, const resized_axis *a, int64_t index) {
    bool is_exact = m->mapping == ALIGN_CORNERS || (m->has_sizes && m->mapping != CROP);
    double at = is_exact ? source_of(m, a, index) : source_in_float32(m, a, index);
    /* Sizes give an exact ratio, and the last bits of a double must not tip its ties. */
    double slack = 16 * DBL_EPSILON * (fabs(at) + 1);
    double tie_slack = is_exact ? slack : 1e-6; /* as in ONNX Runtime */
    int rounding = m->rounding;
    if (rounding == CEIL_IF_SHRINKING) rounding = a->scale < 1 ? CEIL : FLOOR;
    switch (rounding) {
    case FLOOR: return floor(at + slack);
    case CEIL: return ceil(at - slack);
    case PREFER_CEIL: return floor(at + 0.5 + tie_slack);
    default: return ceil(at - 0.5 - tie_slack);
    }
}

/* `at` has been rounded for the nearest neighbour. Antialiasing stretches the filter by
 * 1 / `shrink`. */
static void fill_taps(const method *m, const resized_axis *a, double at, double shrink,
                      int64_t count, int64_t *taps, float *weights) {
    double first = m->mode == NEAREST ? at : floor(at) + 1 - (double)count / 2,
           last = (double)a->from - 1, total = 0;
    for (int64_t t = 0; t < count; t++) {
        double place = first + (double)t, distance = (place - at) * shrink;
        double weight = m->mode == NEAREST  ? 1
                        : m->mode == LINEAR ? fmax(1 - fabs(distance), 0)
                                            : hc_cubic_weight(distance, m->cubic);
        if (m->excludes_outside && m->mode != NEAREST && (place < 0 || place > last)) weight = 0;
        taps[t] = (int64_t)fmin(fmax(place, 0), last);
        total += weights[t] = (float)weight;
    }
    for (int64_t t = 0; t < count && total != 0; t++) weights[t] = (float)(weights[t] / total);
}

/* Leaves in *inside whether each place of a crop comes from within the input. */
static hc_status resize_axis(hc_lowering *l, const method *m, const resized_axis *a,
                             hc_value **inside) {
    double shrink = m->antialias && a->to > 0 ? fmin(a->scale, 1) : 1;
    int64_t count = m->mode == NEAREST ? 1 : 2 * (int64_t)ceil((m->mode == CUBIC ? 2 : 1) / shrink),
            *taps;
    hc_value *tap_table, *weight_table, *x = l->out[0];
    float *weights;
    bool *within;
    HC_TRY(hc_emit_table(l, ACL_INT64, HC_LIST(a->to, count), &tap_table, &taps));
    HC_TRY(hc_emit_table(l, ACL_FLOAT, HC_LIST(a->to, count), &weight_table, &weights));
    HC_TRY(hc_emit_table(l, ACL_BOOL, HC_LIST(a->to), inside, &within));
    for (int64_t i = 0; i < a->to; i++) {
        float cropped_at = source_in_float32(m, a, i);
        within[i] = cropped_at >= 0 && cropped_at <= (float)(a->from - 1);
        double at = m->mode == NEAREST ? nearest_source(m, a, i) : source_of(m, a, i);
        fill_taps(m, a, at, shrink, count, taps + i * count, weights + i * count);
    }
    l->out[0] =
        m->mode == NEAREST && !hc_dtype_in(x->tensor.dtype, HC_NARROW_FLOATS)
            ? HC_OP_WITH(l, "Gather", HC_INT("axis", a->axis), x, hc_emit_along(l, tap_table, 0, 1))
            : HC_OP_WITH(l, "Resample", HC_INT("axis", a->axis), x, tap_table, weight_table);
    return HC_OK;
}

/* ONNX Runtime drops the fraction of a plain linear blend, and rounds the others. What should be
 * whole may be just under in float32, so the last bits are rounded away first. */
static hc_value *emit_whole(hc_lowering *l, const method *m, hc_value *blend) {
    enum { STEPS = 4096 };
    if (m->mode != LINEAR || m->antialias) return HC_OP(l, "Round", blend);
    hc_value *steps = HC_OP(l, "Round", hc_emit_by(l, "Mul", blend, STEPS));
    return HC_OP(l, "Trunc", hc_emit_by(l, "Div", steps, STEPS));
}

static hc_status resize_by(hc_lowering *l, method m) {
    resized_axis axes[HC_MAX_RANK];
    hc_value *inside[HC_MAX_RANK] = {0};
    int count, rank = l->in[X]->tensor.rank;
    HC_TRY(read_axes(l, &m, axes, &count));
    hc_dtype dtype = l->in[X]->tensor.dtype;
    bool blends_integers = m.mode != NEAREST && !hc_dtype_is_float(dtype);
    l->out[0] = blends_integers ? hc_emit_cast(l, l->in[X], ACL_FLOAT) : l->in[X];
    for (int i = count;
         i-- > 0;) /* inner axes have the short lines, so they go while it is small */
        if (axes[i].scale != 1 || axes[i].start != 0 || axes[i].end != 1)
            HC_TRY(resize_axis(l, &m, &axes[i], &inside[i]));
    for (int i = 0; i < count && m.mapping == CROP; i++)
        if (inside[i])
            l->out[0] =
                HC_OP(l, "Where", hc_emit_along(l, inside[i], axes[i].axis, rank), l->out[0],
                      hc_emit_number(l, l->out[0]->tensor.dtype,
                                     hc_attr_real(l->attrs, "extrapolation_value", 0)));
    if (!blends_integers) return HC_OK;
    hc_value *y =
        hc_emit_by(l, "Max", emit_whole(l, &m, l->out[0]), (double)hc_dtype_limit(dtype, false));
    l->out[0] =
        hc_emit_cast(l, hc_emit_by(l, "Min", y, (double)hc_dtype_limit(dtype, true)), dtype);
    return HC_OK;
}

static hc_status resize(hc_lowering *l) {
    method m;
    HC_TRY(read_method(l, &m));
    return resize_by(l, m);
}

/* Also Resize before opset 11. Their text leaves the mapping open, and this is ONNX Runtime's. */
static hc_status upsample(hc_lowering *l) {
    const hc_attr *listed = hc_attr_find(l->attrs, "scales");
    double *scales;
    if (listed)
        HC_TRY(hc_emit_table(l, ACL_DOUBLE, HC_LIST((int64_t)listed->count), &l->in[1], &scales));
    for (size_t i = 0; listed && i < listed->count; i++) scales[i] = hc_attr_real_at(listed, i);

    method m = {.mapping = ASYMMETRIC, .rounding = CEIL_IF_SHRINKING};
    HC_TRY(hc_attr_choice(l->attrs, "mode", (const char *[]){"nearest", "linear", NULL}, &m.mode));
    hc_value *inputs[] = {[X] = l->in[X], [SCALES] = l->in[1], [SIZES] = NULL}, **own = l->in;
    l->in = inputs;
    hc_status status = resize_by(l, m);
    l->in = own;
    return status;
}

const hc_composite hc_resize_composites[] = {
    {{"Resize", 1, 4, 1, HC_ARITHMETIC,
      "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f exclude_outside:i "
      "extrapolation_value:f keep_aspect_ratio_policy:s mode:s nearest_mode:s",
      .shape_inputs = 2 | 4 | 8},
     resize,
     .widens = true},
    {{"Upsample", 1, 2, 1, HC_ARITHMETIC, "mode:s scales:F", .shape_inputs = 2},
     upsample,
     .widens = true},
    {{0}},
};
