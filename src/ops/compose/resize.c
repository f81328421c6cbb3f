#include "ops/compose/resize.h"

#include <float.h>
#include <math.h>

#include "ops/compose/composite.h"
#include "ops/compose/taps.h"
#include "ops/vision/cubic.h"

enum { X, REGION, SCALES, SIZES };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

static int64_t length_of(hc_value list) {
    return list ? hc_elements(list) : 0;
}

static hc_status read_method(const hc_operation *c, hc_resize_method *m) {
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    static const char *const mappings[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    int mode, mapping, rounding;
    HC_TRY(hc_attr_choice(c->attrs, "mode", modes, &mode));
    HC_TRY(hc_attr_choice(c->attrs, "coordinate_transformation_mode", mappings, &mapping));
    HC_TRY(hc_attr_choice(c->attrs, "nearest_mode", roundings, &rounding));

    *m =
        (hc_resize_method){.mode = (hc_resize_mode)mode,
                           .mapping = (hc_resize_mapping)mapping,
                           .rounding = (hc_resize_rounding)rounding,
                           .antialias = hc_attr_int(c->attrs, "antialias", 0) && mode != HC_NEAREST,
                           .excludes_outside = hc_attr_int(c->attrs, "exclude_outside", 0),
                           .has_sizes = length_of(c->in[SIZES]) > 0,
                           .cubic = hc_attr_real(c->attrs, "cubic_coeff_a", -0.75),
                           .extrapolation = hc_attr_real(c->attrs, "extrapolation_value", 0)};
    return HC_OK;
}

static hc_resized_axis read_axis(const hc_operation *c, const hc_resize_method *m, int axis, int i,
                                 int count) {
    hc_resized_axis a = {.axis = axis, .from = c->in[X]->dims[axis], .end = 1};
    a.scale = m->has_sizes ? hc_real_at(c->in[SIZES], i) / (double)HC_MAX(a.from, 1)
                           : hc_real_at(c->in[SCALES], i);
    if (m->mapping == HC_CROP_AND_RESIZE) {
        a.start = hc_real_at(c->in[REGION], i);
        a.end = hc_real_at(c->in[REGION], count + i);
    }
    return a;
}

static void keep_aspect_ratio(int policy, hc_resized_axis *axes, int count) {
    for (int i = 1; i < count; i++)
        axes[0].scale = (policy == NOT_LARGER ? fmin : fmax)(axes[0].scale, axes[i].scale);
    for (int i = 1; i < count; i++) axes[i].scale = axes[0].scale;
}

static hc_status read_axes(const hc_operation *c, const hc_resize_method *m, hc_resized_axis *axes,
                           int *count) {
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    const hc_tensor *x = c->in[X];
    hc_int_list listed;
    int policy;
    unsigned mask;
    HC_TRY(hc_operation_ints(c, "axes", HC_NO_INPUT, &listed));
    HC_TRY(hc_axes_resolve(listed.values, listed.count, x->rank, &mask));
    HC_TRY(hc_attr_choice(c->attrs, "keep_aspect_ratio_policy", policies, &policy));

    int n = listed.given ? (int)listed.count : x->rank;
    HC_CHECK(!m->has_sizes || !length_of(c->in[SCALES]), "it has both scales and sizes");
    HC_CHECK(length_of(c->in[m->has_sizes ? SIZES : SCALES]) == n &&
                 (m->mapping != HC_CROP_AND_RESIZE || length_of(c->in[REGION]) == 2 * n),
             "it needs a scale or a size, and to crop a start and an end, for each of %d axes", n);

    for (int i = 0; i < n; i++) {
        int axis = listed.given ? (int)(listed.values[i] + x->rank) % x->rank : i;
        axes[i] = read_axis(c, m, axis, i, n);
    }
    if (m->has_sizes && policy != STRETCH) keep_aspect_ratio(policy, axes, n);

    for (hc_resized_axis *a = axes; a < axes + n; a++) {
        /* In float32, since that is how exporters choose a scale to reach a size. */
        double size = m->has_sizes ? round(a->scale * (double)a->from)
                                   : floorf((float)a->scale * (float)a->from);
        HC_CHECK(size >= 0 && size <= (double)HC_MAX_ELEMENTS,
                 "axis %d of %s cannot be resized to %g", a->axis, HC_SHAPE(x), size);
        a->to = (int64_t)size;
    }
    *count = n;
    return HC_OK;
}

static double source_of(const hc_resize_method *m, const hc_resized_axis *a, int64_t index) {
    double i = (double)index, from = (double)a->from, to = (double)a->to, exact = a->scale * from;
    double centred = (i + 0.5) / a->scale - 0.5;
    switch (m->mapping) {
    case HC_HALF_PIXEL_SYMMETRIC: return from / 2 * (1 - to / exact) + centred;
    case HC_PYTORCH_HALF_PIXEL: return a->to > 1 ? centred : 0;
    case HC_ALIGN_CORNERS: return a->to > 1 ? i * (from - 1) / (to - 1) : 0;
    case HC_ASYMMETRIC: return i / a->scale;
    case HC_TF_HALF_PIXEL: return centred + 0.5;
    case HC_CROP_AND_RESIZE:
        return (from - 1) * (a->start + (a->end - a->start) * (a->to > 1 ? i / (to - 1) : 0.5));
    default: return centred;
    }
}

/* A float32 scale or region such as 1.1 is a little off, so whether a place is a tie or an edge is
 * a matter of rounding. These are the steps of ONNX Runtime, and of PyTorch's mapping too, in
 * float32. */
static float source_in_float32(const hc_resize_method *m, const hc_resized_axis *a, int64_t index) {
    float i = (float)index, scale = (float)a->scale, from = (float)a->from, to = (float)a->to;
    float centre = (i + 0.5F) / scale, start = (float)a->start, end = (float)a->end;
    switch (m->mapping) {
    case HC_HALF_PIXEL_SYMMETRIC:
        return (float)(from / 2 * (1 - to / (scale * from)) + (i + 0.5) / scale - 0.5);
    case HC_PYTORCH_HALF_PIXEL: return a->to > 1 ? centre - 0.5F : 0;
    case HC_ASYMMETRIC: return i / scale;
    case HC_TF_HALF_PIXEL: return centre;
    case HC_CROP_AND_RESIZE:
        return a->to > 1 ? start * (from - 1) + i * (end - start) * (from - 1) / (to - 1)
                         : 0.5F * (start + end) * (from - 1);
    default: return centre - 0.5F;
    }
}

static double pytorch_nearest_source(const hc_resized_axis *a, int64_t index, bool from_centre) {
    if (a->to == 2 * a->from && !from_centre) return floor((double)index / 2);

    bool is_ratio = a->scale == (double)a->to / (double)a->from;
    float step = is_ratio ? (float)a->from / (float)a->to : (float)(1 / a->scale);
    return floorf(((float)index + (from_centre ? 0.5F : 0)) * step);
}

static double nearest_source(const hc_resize_method *m, const hc_resized_axis *a, int64_t index) {
    if (m->mapping == HC_PYTORCH_NEAREST || m->mapping == HC_PYTORCH_NEAREST_EXACT)
        return pytorch_nearest_source(a, index, m->mapping == HC_PYTORCH_NEAREST_EXACT);

    bool is_exact =
        m->mapping == HC_ALIGN_CORNERS || (m->has_sizes && m->mapping != HC_CROP_AND_RESIZE);
    double at = is_exact ? source_of(m, a, index) : source_in_float32(m, a, index);
    /* Sizes give an exact ratio, and the last bits of a double must not tip its ties. */
    double slack = 16 * DBL_EPSILON * (fabs(at) + 1);
    double tie_slack = is_exact ? slack : 1e-6; /* as in ONNX Runtime */
    hc_resize_rounding rounding = m->rounding;
    if (rounding == HC_CEIL_IF_SHRINKING) rounding = a->scale < 1 ? HC_CEIL : HC_FLOOR;
    switch (rounding) {
    case HC_FLOOR: return floor(at + slack);
    case HC_CEIL: return ceil(at - slack);
    case HC_PREFER_CEIL: return floor(at + 0.5 + tie_slack);
    default: return ceil(at - 0.5 - tie_slack);
    }
}

static int64_t clamped(const hc_resized_axis *a, double place) {
    return place > 0 ? (int64_t)HC_MIN(place, (double)a->from - 1) : 0;
}

/* Antialiasing stretches the filter by 1 / `shrink`. */
static double filter_weight(const hc_resize_method *m, const hc_resized_axis *a, double place,
                            double at, double shrink) {
    if (m->excludes_outside && (place < 0 || place > (double)a->from - 1)) return 0;
    double distance = (place - at) * shrink;
    if (m->mode == HC_CUBIC_BLEND) return hc_cubic_weight(distance, m->cubic);
    return HC_MAX(1 - fabs(distance), 0);
}

static void set_blend(const hc_resize_method *m, const hc_resized_axis *a, int64_t index,
                      double shrink, const hc_taps *taps) {
    double at = source_of(m, a, index), first = floor(at) + 1 - (double)taps->count / 2;
    double total = 0;
    for (int64_t t = 0; t < taps->count; t++)
        total += filter_weight(m, a, first + (double)t, at, shrink);

    for (int64_t t = 0; t < taps->count; t++) {
        double place = first + (double)t, weight = filter_weight(m, a, place, at, shrink);
        hc_taps_set(taps, index, t, clamped(a, place), total != 0 ? weight / total : weight);
    }
}

static hc_status list_taps(hc_emitter *e, hc_dtype dtype, const hc_resize_method *m,
                           const hc_resized_axis *a, hc_taps *taps) {
    double shrink = m->antialias && a->to > 0 ? fmin(a->scale, 1) : 1;
    double radius = (m->mode == HC_CUBIC_BLEND ? 2 : 1) / shrink;
    int64_t count = m->mode == HC_NEAREST ? 1 : 2 * (int64_t)ceil(radius);
    HC_TRY(hc_taps_create(e, dtype, a->to, count, taps));

    for (int64_t i = 0; i < a->to; i++) {
        if (m->mode == HC_NEAREST)
            hc_taps_set(taps, i, 0, clamped(a, nearest_source(m, a, i)), 1);
        else
            set_blend(m, a, i, shrink, taps);
    }
    return HC_OK;
}

static bool changes(const hc_resized_axis *a) {
    return a->to != a->from || a->scale != 1 || a->start != 0 || a->end != 1;
}

static hc_value resize_axis(hc_emitter *e, hc_value x, const hc_resize_method *m,
                            const hc_resized_axis *a) {
    hc_taps taps;
    if (!HC_ATTEMPT(e, list_taps(e, x->dtype, m, a, &taps))) return &hc_stand_in;
    if (hc_dtype_is_float(x->dtype)) return hc_taps_apply(e, &taps, x, a->axis);

    assert(m->mode == HC_NEAREST);
    return HC_OP_WITH(e, Gather, HC_INT("axis", a->axis), x, hc_emit_flattened(e, taps.places));
}

/* Replaces the places of a crop that lie outside the input. */
static hc_value extrapolate(hc_emitter *e, hc_value y, const hc_resize_method *m,
                            const hc_resized_axis *a) {
    hc_value table;
    bool *is_inside;
    if (!HC_ATTEMPT(e, hc_emit_table(e, ACL_BOOL, HC_LIST(a->to), &table, &is_inside)))
        return &hc_stand_in;
    for (int64_t i = 0; i < a->to; i++) {
        float at = source_in_float32(m, a, i);
        is_inside[i] = at >= 0 && at <= (float)(a->from - 1);
    }

    return HC_OP(e, Where, hc_emit_along(e, table, a->axis, y->rank), y,
                 hc_emit_number(e, y->dtype, m->extrapolation));
}

/* ONNX Runtime drops the fraction of a plain linear blend, and rounds the others. What should be
 * whole may be just under in float32, so the last bits are rounded away first. */
static hc_value emit_whole(hc_emitter *e, const hc_resize_method *m, hc_value blend) {
    enum { STEPS = 4096 };
    if (m->mode != HC_LINEAR_BLEND || m->antialias) return HC_OP(e, Round, blend);
    hc_value steps = HC_OP(e, Round, hc_emit_by(e, &hc_op_Mul, blend, STEPS));
    return HC_OP(e, Trunc, hc_emit_by(e, &hc_op_Div, steps, STEPS));
}

hc_value hc_resize(hc_emitter *e, hc_value x, const hc_resize_method *m,
                   const hc_resized_axis *axes, int count) {
    hc_dtype dtype = x->dtype;
    bool blends_integers = m->mode != HC_NEAREST && !hc_dtype_is_float(dtype);
    hc_value y = blends_integers ? hc_emit_cast(e, x, ACL_FLOAT) : x;

    /* Inner axes have the short lines, so they go while it is small: last if it shrinks. */
    for (int i = 0; i < count; i++)
        if (axes[i].to < axes[i].from) y = resize_axis(e, y, m, &axes[i]);
    for (int i = count - 1; i >= 0; i--)
        if (axes[i].to >= axes[i].from && changes(&axes[i])) y = resize_axis(e, y, m, &axes[i]);

    for (int i = 0; i < count && m->mapping == HC_CROP_AND_RESIZE; i++)
        if (changes(&axes[i])) y = extrapolate(e, y, m, &axes[i]);
    if (!blends_integers) return y;

    y = hc_emit_by(e, &hc_op_Max, emit_whole(e, m, y), (double)hc_dtype_limit(dtype, false));
    y = hc_emit_by(e, &hc_op_Min, y, (double)hc_dtype_limit(dtype, true));
    return hc_emit_cast(e, y, dtype);
}

hc_value hc_resize_gradient(hc_emitter *e, hc_value gradient, const hc_resize_method *m,
                            const hc_resized_axis *axes, int count) {
    assert(m->mapping != HC_CROP_AND_RESIZE);
    for (const hc_resized_axis *a = axes; a < axes + count; a++) {
        hc_taps taps;
        if (changes(a) && HC_ATTEMPT(e, list_taps(e, gradient->dtype, m, a, &taps)))
            gradient = hc_taps_gradient(e, &taps, gradient, a->axis, a->from);
    }
    return gradient;
}

/* ---- By name ---- */

static hc_status resize_by(hc_emitter *e, hc_operation *c, hc_resize_method m) {
    hc_resized_axis axes[HC_MAX_RANK] = {0};
    int count;
    HC_TRY(read_axes(c, &m, axes, &count));
    c->out[0] = hc_resize(e, c->in[X], &m, axes, count);
    return HC_OK;
}

static hc_status resize(hc_emitter *e, hc_operation *c) {
    hc_resize_method m;
    HC_TRY(read_method(c, &m));
    return resize_by(e, c, m);
}

/* Also Resize before opset 11. Their text leaves the mapping open, and this is ONNX Runtime's. */
static hc_status upsample(hc_emitter *e, hc_operation *c) {
    const hc_attr *listed = hc_attr_find(c->attrs, "scales");
    double *scales;
    if (listed)
        HC_TRY(hc_emit_table(e, ACL_DOUBLE, HC_LIST((int64_t)listed->count), &c->in[1], &scales));
    for (size_t i = 0; listed && i < listed->count; i++) scales[i] = hc_attr_real_at(listed, i);

    int mode;
    HC_TRY(hc_attr_choice(c->attrs, "mode", (const char *[]){"nearest", "linear", NULL}, &mode));
    hc_resize_method m = {
        .mode = (hc_resize_mode)mode, .mapping = HC_ASYMMETRIC, .rounding = HC_CEIL_IF_SHRINKING};

    hc_operation as_resize = *c;
    as_resize.in = (hc_value[]){[X] = c->in[X], [SCALES] = c->in[1], [SIZES] = NULL};
    return resize_by(e, &as_resize, m);
}

const hc_op hc_composite_Resize = {
    .name = "Resize",
    .min_inputs = 1,
    .max_inputs = 4,
    .dtypes = HC_ARITHMETIC,
    .attributes =
        "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f exclude_outside:i "
        "extrapolation_value:f keep_aspect_ratio_policy:s mode:s nearest_mode:s",
    .shape_inputs = HC_INPUT(1) | HC_INPUT(2) | HC_INPUT(3),
    .widens = true,
    .compose = resize,
};

const hc_op hc_composite_Upsample = {
    .name = "Upsample",
    .min_inputs = 1,
    .max_inputs = 2,
    .dtypes = HC_ARITHMETIC,
    .attributes = "mode:s scales:F",
    .shape_inputs = HC_INPUT(1),
    .widens = true,
    .compose = upsample,
};
