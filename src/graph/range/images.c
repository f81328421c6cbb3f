/* Range rules for windows, resizing, sampling and AIPP. */
#include <math.h>
#include <string.h>

#include "graph/range/rule.h"
#include "ops/vision/aipp.h"
#include "ops/window.h"

/* Longer than any window reaches, and short enough for the windows' arithmetic. */
#define LONG_SIDE (INT64_C(1) << 38)

typedef struct window_kind {
    hc_attrs attrs;
    int rank;            /* of the input */
    const int64_t *size; /* or NULL, if the attributes give it */
    bool transposed;
} window_kind;

/* The output's size along one axis, as the operator itself works it out. 0 if the window does not
 * fit. */
static int64_t output_size(const window_kind *kind, int axis, int64_t input_size, int64_t *stride) {
    hc_tensor x = {.dtype = ACL_FLOAT, .rank = kind->rank}, y;
    hc_window window;
    for (int d = 0; d < x.rank; d++) x.dims[d] = d == axis ? input_size : LONG_SIDE;
    if (hc_window_infer(kind->attrs, &x, kind->size, kind->transposed, &window, &y) != HC_OK)
        return 0;
    *stride = window.stride[axis - 2];
    return y.dims[axis];
}

static const hc_term *windowed_size(hc_terms *t, const window_kind *kind, int axis,
                                    const hc_term *size) {
    int64_t stride = 1, at_long_side = output_size(kind, axis, LONG_SIDE, &stride);
    if (!at_long_side) return &hc_any_size;
    /* With these, each step of the input adds one stride to the output. */
    if (kind->transposed || stride == 1)
        return hc_term_plus(t, hc_term_times(t, size, (double)stride),
                            (double)(at_long_side - LONG_SIDE * stride));

    /* A longer input never gives a shorter output. */
    double low = (double)output_size(kind, axis, (int64_t)fmin(size->low, LONG_SIDE), &stride);
    double high = size->high <= LONG_SIDE
                      ? (double)output_size(kind, axis, (int64_t)size->high, &stride)
                      : INFINITY;
    return hc_term_between(t, fmax(low, 1), high);
}

/* `weights` is NULL for pooling. */
static hc_facts windowed(hc_rule_call *c, const hc_facts *weights, bool transposed) {
    const hc_facts *x = hc_input_facts(c, 0);
    if (x->rank < 3) return HC_NO_FACTS;
    int64_t size[HC_MAX_RANK];
    bool has_size = weights;
    for (int d = 2; d < x->rank && has_size; d++) {
        const hc_term *side = hc_dim(weights, d);
        has_size = hc_term_is_constant(side) && side->low <= INT32_MAX;
        size[d - 2] = has_size ? (int64_t)side->low : 0;
    }

    window_kind kind = {c->attrs, x->rank, has_size ? size : NULL, transposed};
    hc_facts y = hc_facts_shape(x);
    for (int d = 2; d < x->rank; d++) y.dims[d] = windowed_size(c->t, &kind, d, x->dims[d]);
    return y;
}

static void pool(hc_rule_call *c) {
    c->out[0] = windowed(c, NULL, false);
    hc_set_output(c, 1, c->out[0]);
}

static void unpool(hc_rule_call *c) {
    c->out[0] = windowed(c, NULL, true);
}

/* The variant is the index of the weights. */
static void convolution(hc_rule_call *c) {
    const hc_facts *weights = hc_input_facts(c, c->variant);
    c->out[0] = windowed(c, weights, false);
    c->out->dims[1] = hc_dim(weights, 0);
}

static void transposed_convolution(hc_rule_call *c) {
    const hc_facts *weights = hc_input_facts(c, 1);
    hc_term_list wanted = hc_read_terms(c, "output_shape", -1);
    hc_facts y = windowed(c, weights, true);
    y.dims[1] = hc_term_times(c->t, hc_dim(weights, 1), (double)hc_attr_int(c->attrs, "group", 1));
    for (int back = 1; back <= HC_MIN(wanted.count, y.rank - 2); back++)
        y.dims[y.rank - back] = wanted.items[wanted.count - back];
    c->out[0] = y;
}

static void columns_to_image(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list image = hc_read_terms(c, "", 1), block = hc_read_terms(c, "", 2);
    if (image.count < 0 || block.count != image.count) return;
    const hc_term *taps = hc_term_constant(c->t, 1);
    for (int i = 0; i < block.count; i++) taps = hc_term_product(c->t, taps, block.items[i]);
    c->out[0] = HC_FACTS(hc_dim(x, 0), hc_term_quotient(c->t, hc_dim(x, 1), taps));
    for (int i = 0; i < image.count; i++) hc_facts_insert(c->out, 2 + i, image.items[i]);
}

enum { TO_SPACE, TO_DEPTH };

static void shuffle_pixels(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    const hc_term *block = hc_read_term(c, "blocksize", -1, &hc_any_size);
    const hc_term *area = hc_term_product(c->t, block, block);
    if (c->variant == TO_SPACE)
        c->out[0] = HC_FACTS(hc_dim(x, 0), hc_term_quotient(c->t, hc_dim(x, 1), area),
                             hc_term_product(c->t, hc_dim(x, 2), block),
                             hc_term_product(c->t, hc_dim(x, 3), block));
    else
        c->out[0] = HC_FACTS(hc_dim(x, 0), hc_term_product(c->t, hc_dim(x, 1), area),
                             hc_term_quotient(c->t, hc_dim(x, 2), block),
                             hc_term_quotient(c->t, hc_dim(x, 3), block));
}

static const hc_term *scaled_size(hc_terms *t, const hc_term *size, const hc_term *scale) {
    if (scale->low == 1 && scale->high == 1) return size;
    if (scale->low < 0) return &hc_any_size;
    return hc_term_between(t, floorf((float)scale->low * (float)size->low),
                           floorf((float)scale->high * (float)size->high));
}

/* All the axes take the least or the greatest of the scales that the sizes ask for. */
static void keep_aspect_ratio(hc_rule_call *c, const hc_term_list *sizes, const int *axes,
                              bool takes_least) {
    double (*choose)(double, double) = takes_least ? fmin : fmax;
    double low = takes_least ? INFINITY : 0, high = low;
    for (int i = 0; i < sizes->count; i++) {
        const hc_term *from = c->out->dims[axes[i]];
        low = choose(low, fmax(sizes->items[i]->low, 0) / fmax(from->high, 1));
        high = choose(high, sizes->items[i]->high / fmax(from->low, 1));
    }
    for (int i = 0; i < sizes->count; i++) {
        const hc_term **size = &c->out->dims[axes[i]];
        double most = round(high * (*size)->high);
        if (takes_least) most = fmin(most, sizes->items[i]->high);
        *size = hc_term_between(c->t, round(low * (*size)->low), most);
    }
}

/* The variant is the index of the scales. */
static void resize(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list list = hc_read_terms(c, "axes", -1), sizes = hc_read_terms(c, "", 3);
    hc_term_list scales = hc_read_terms(c, "scales", c->variant);
    const char *policy = hc_attr_string(c->attrs, "keep_aspect_ratio_policy", "stretch");
    int axes[HC_MAX_RANK], count = list.given ? list.count : x->rank;
    unsigned mask;
    if (!hc_resolve_axes(&list, x->rank, axes, &mask)) return;

    c->out[0] = hc_facts_shape(x);
    if (sizes.count == count && strcmp(policy, "stretch") != 0) {
        keep_aspect_ratio(c, &sizes, axes, strcmp(policy, "not_larger") == 0);
        return;
    }
    for (int i = 0; i < count; i++) {
        const hc_term **size = &c->out->dims[axes[i]];
        if (sizes.count == count)
            *size = sizes.items[i];
        else
            *size =
                scales.count == count ? scaled_size(c->t, *size, scales.items[i]) : &hc_any_size;
    }
}

static void grid_sample(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0), *grid = hc_input_facts(c, 1);
    c->out[0] = HC_FACTS(hc_term_both(hc_dim(x, 0), hc_dim(grid, 0)), hc_dim(x, 1));
    hc_facts_append(c->out, grid, 1, grid->rank - 1);
}

static void affine_grid(hc_rule_call *c) {
    hc_term_list size = hc_read_terms(c, "", 1);
    if (size.count < 2) return;
    c->out[0] = HC_FACTS(hc_dim(hc_input_facts(c, 0), 0));
    for (int d = 2; d < size.count; d++) hc_facts_insert(c->out, d - 1, size.items[d]);
    hc_facts_insert(c->out, size.count - 1, hc_term_constant(c->t, size.count - 2));
}

static void align_regions(hc_rule_call *c) {
    const hc_term *one = hc_term_constant(c->t, 1);
    c->out[0] = HC_FACTS(hc_dim(hc_input_facts(c, 1), 0), hc_dim(hc_input_facts(c, 0), 1),
                         hc_read_term(c, "output_height", -1, one),
                         hc_read_term(c, "output_width", -1, one));
}

static const hc_term *aipp_side(hc_rule_call *c, int side, int format) {
    const hc_term *size = hc_dim(hc_input_facts(c, 0), 1 + side);
    if (format == YUV420SP && side == HEIGHT)
        size = hc_term_times(c->t, hc_term_quotient(c->t, size, hc_term_constant(c->t, 3)), 2);
    if (is_on(c->attrs, "crop")) size = hc_read_term(c, sides[side].crop, -1, size);
    if (is_on(c->attrs, "resize")) size = hc_read_term(c, sides[side].resize, -1, size);
    int64_t padding = amount(c->attrs, "padding", sides[side].lead) +
                      amount(c->attrs, "padding", sides[side].trail);
    return hc_term_plus(c->t, size, (double)padding);
}

static void aipp(hc_rule_call *c) {
    const hc_term *batch = hc_dim(hc_input_facts(c, 0), 0);
    int format;
    if (hc_attr_find(c->attrs, "model_height"))
        c->out[0] = HC_FACTS(batch, hc_read_term(c, "model_height", -1, &hc_any_size),
                             hc_read_term(c, "model_width", -1, &hc_any_size));
    else if (read_format(c->attrs, &format) == HC_OK)
        c->out[0] = HC_FACTS(batch, aipp_side(c, HEIGHT, format), aipp_side(c, WIDTH, format));
    else
        return;
    hc_facts_insert(c->out, is_on(c->attrs, "model_channels_last") ? 3 : 1,
                    hc_read_term(c, "model_channels", -1, &hc_any_size));
}

const hc_range_rule hc_image_rules[] = {
    {.op = &hc_op_Conv, .infer = convolution, .variant = 1},
    {.op = &hc_composite_ConvInteger, .infer = convolution, .variant = 1},
    {.op = &hc_composite_DeformConv, .infer = convolution, .variant = 1},
    {.op = &hc_composite_QLinearConv, .infer = convolution, .variant = 3},
    {.op = &hc_op_ConvTranspose, .infer = transposed_convolution},
    {.op = &hc_op_AveragePool, .infer = pool},
    {.op = &hc_composite_LpPool, .infer = pool},
    {.op = &hc_op_MaxPool, .infer = pool},
    {.op = &hc_composite_MaxUnpool, .infer = unpool},
    {.op = &hc_composite_Col2Im, .infer = columns_to_image},
    {.op = &hc_composite_DepthToSpace, .infer = shuffle_pixels, .variant = TO_SPACE},
    {.op = &hc_composite_SpaceToDepth, .infer = shuffle_pixels, .variant = TO_DEPTH},
    {.op = &hc_composite_Resize, .infer = resize, .variant = 2},
    {.op = &hc_composite_Upsample, .infer = resize, .variant = 1},
    {.op = &hc_op_GridSample, .infer = grid_sample},
    {.op = &hc_composite_AffineGrid, .infer = affine_grid},
    {.op = &hc_op_RoiAlign, .infer = align_regions},
    {.op = &hc_op_Aipp, .infer = aipp},
    {0},
};
