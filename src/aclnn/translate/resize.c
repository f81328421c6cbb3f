/* Resizing images, and sampling them on a grid. */
#include "ops/compose/resize.h"

#include <math.h>

#include "aclnn/arguments/resize.h"
#include "ops/compose/warp.h"

enum { BATCH, CHANNEL, SPATIAL };
enum { MOST_AXES = 3 };

static hc_resize_method read_method(const hc_upsample_arguments *a) {
    if (a->degree == 0)
        return (hc_resize_method){.mode = HC_NEAREST,
                                  .mapping =
                                      a->exact ? HC_PYTORCH_NEAREST_EXACT : HC_PYTORCH_NEAREST};

    /* With antialiasing, aligning the corners changes only the scale. */
    bool aligns_corners = a->align_corners && !a->antialias;
    return (hc_resize_method){.mode = a->degree == 1 ? HC_LINEAR_BLEND : HC_CUBIC_BLEND,
                              .mapping = aligns_corners ? HC_ALIGN_CORNERS : HC_HALF_PIXEL,
                              .antialias = a->antialias,
                              .excludes_outside = a->antialias,
                              .cubic = a->antialias ? -0.5 : -0.75};
}

/* Some operators get a scale as a float, and their gradients get it as a double. Both must pick the
 * same neighbours, so a float that is a short decimal stands for that decimal. */
static double as_written(double scale) {
    double decimal = round(scale * 1e6) / 1e6;
    return (float)decimal == scale ? decimal : scale;
}

/* A scale that is not positive was not given. */
static double choose_scale(const hc_upsample_arguments *a, int64_t from, int64_t to, double given) {
    bool is_plain_cubic = a->degree == 3 && !a->antialias;
    if (from == to && !a->exact && !is_plain_cubic) return 1;
    if (a->align_corners && a->antialias)
        return from > 1 && to > 1 ? (double)(to - 1) / (double)(from - 1) : INFINITY;
    return given > 0 && !a->align_corners ? as_written(given) : (double)to / (double)from;
}

static bool demand_listed(hc_emitter *e, const char *name, hc_ints list, const hc_tensor *t,
                          int first) {
    bool fits = list.count == (size_t)(t->rank - first);
    for (size_t i = 0; fits && i < list.count; i++)
        fits = list.values[i] == t->dims[(size_t)first + i];
    return HC_DEMAND(e, fits, "%s does not describe %s", name, HC_SHAPE(t));
}

/* It is the backward operator if there is a gradient. */
void hc_translate_upsample(hc_emitter *e, const hc_upsample_arguments *a) {
    const hc_tensor *x = a->grad_output ? &a->out->view : a->self;
    const hc_tensor *y = a->grad_output ? a->grad_output : &a->out->view;
    int count = (int)a->axes, rank = SPATIAL + count;
    HC_ENSURE(e,
              x->rank == rank && y->rank == rank && hc_extent(x, SPATIAL, rank) > 0 &&
                  hc_extent(y, SPATIAL, rank) > 0,
              "the tensors must be batches of images, with %d dimensions", rank);
    if (!demand_listed(e, "outputSize", a->output_size, y, SPATIAL)) return;
    if (a->grad_output && !demand_listed(e, "inputSize", a->input_size, x, 0)) return;

    const double scales[MOST_AXES] = {a->scales_d, a->scales_h, a->scales_w};
    hc_resized_axis axes[MOST_AXES];
    for (int d = 0; d < count; d++) {
        int64_t from = x->dims[SPATIAL + d], to = y->dims[SPATIAL + d];
        double scale = choose_scale(a, from, to, scales[MOST_AXES - count + d]);
        HC_ENSURE(e, scale * (double)from >= 0.5, "a scale of %g leaves nothing of %lld places",
                  scale, (long long)from);
        axes[d] = (hc_resized_axis){
            .axis = SPATIAL + d, .from = from, .to = to, .scale = scale, .end = 1};
    }

    hc_resize_method method = read_method(a);
    if (a->grad_output)
        hc_give(e, a->out, hc_resize_gradient(e, a->grad_output, &method, axes, count));
    else if (hc_demand_dtype(e, a->out, x->dtype))
        hc_give(e, a->out, hc_resize(e, hc_emit_widened(e, a->self), &method, axes, count));
}

/* It is the backward operator if there is a gradient. */
void hc_translate_grid_sample(hc_emitter *e, const hc_grid_sample_arguments *a) {
    static const char *const modes[] = {"linear", "nearest", "cubic"};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    HC_ENSURE(e, a->input->rank == SPATIAL + a->axes, "input must have %d dimensions",
              SPATIAL + (int)a->axes);
    hc_attrs attrs = HC_ATTRS(HC_STRING("mode", modes[a->interpolation_mode]),
                              HC_STRING("padding_mode", paddings[a->padding_mode]),
                              HC_INT("align_corners", a->align_corners));
    if (!a->grad_output) {
        hc_give(e, a->out, hc_emit_op(e, &hc_op_GridSample, attrs, HC_VALUES(a->input, a->grid)));
        return;
    }

    hc_value gradients[2];
    HC_ENSURE(e, a->output_mask.count == 2, "outputMask must have 2 values");
    hc_emit_outputs(e, &hc_op_GridSampleGradient, attrs,
                    HC_VALUES(a->input, a->grid, a->grad_output), gradients, 2);
    hc_give_wanted(e, a->output_mask.values[0], "gradInput", a->grad_input, gradients[0]);
    hc_give_wanted(e, a->output_mask.values[1], "gradGrid", a->grad_grid, gradients[1]);
}

/* In PyTorch a lone pixel lies at 0, whether or not the corners are aligned. */
void hc_translate_affine_grid(hc_emitter *e, const hc_affine_grid_arguments *a) {
    unsigned aligned_axes = 0;
    for (size_t d = 0; d < MOST_AXES && SPATIAL + d < a->size.count; d++)
        if (a->align_corners && a->size.values[SPATIAL + d] > 1) aligned_axes |= 1U << d;

    hc_value matrices = hc_emit_widened(e, a->theta);
    hc_give(e, a->out, hc_affine_grid(e, matrices, a->size.values, a->size.count, aligned_axes));
}
