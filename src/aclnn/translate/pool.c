/* Pooling and unpooling. A translation here is the backward operator if there is a gradient. */
#include "aclnn/arguments/pool.h"

#include "aclnn/windows.h"
#include "ops/compose/fold.h"
#include "ops/pool/pooling.h"

enum { SPATIAL = 2 };
enum { MOST_ATTRIBUTES = 7 };

/* A kernel's attributes, with the lists that they point to. It must not be moved. */
typedef struct settings {
    int64_t size[HC_MAX_SPATIAL];
    hc_convolution window;
    hc_attr items[MOST_ATTRIBUTES];
    size_t count;
} settings;

static void add_attribute(settings *s, const char *name, const int64_t *values, size_t count) {
    assert(s->count < MOST_ATTRIBUTES);
    s->items[s->count++] = HC_INTS(name, values, count);
}

static hc_attrs attributes_of(const settings *s) {
    return (hc_attrs){s->count, s->items};
}

/* The stride is the window's size unless it is given. */
static void read_windows(hc_emitter *e, const hc_pool_arguments *a, settings *s) {
    size_t axes = (size_t)a->axes;
    hc_read_per_axis(e, "kernelSize", a->kernel_size, (int)axes, 0, s->size);
    s->window = hc_read_window(e, (int)axes, a->stride.count ? a->stride : a->kernel_size,
                               a->padding, a->dilation);

    add_attribute(s, "kernel_shape", s->size, axes);
    add_attribute(s, "strides", s->window.stride, axes);
    add_attribute(s, "pads", s->window.pads, 2 * axes);
    add_attribute(s, "dilations", s->window.dilation, axes);
    add_attribute(s, "ceil_mode", &a->ceil_mode, 1);
}

/* A gradient has the output's size. */
static void read_settings(hc_emitter *e, const hc_pool_arguments *a, hc_value gradient,
                          settings *s) {
    s->count = 0;
    if (!a->is_adaptive)
        read_windows(e, a, s);
    else if (gradient)
        add_attribute(s, "output_size", gradient->dims + SPATIAL, (size_t)a->axes);
    else
        add_attribute(s, "output_size", a->output_size.values, a->output_size.count);

    if (a->op == &hc_op_AveragePool) {
        add_attribute(s, "count_include_pad", &a->count_include_pad, 1);
        add_attribute(s, "divisor", &a->divisor_override, 1);
    }
}

static hc_value scatter_planes(hc_emitter *e, hc_value values, hc_value indices,
                               const int64_t *size, int axes, bool accumulates) {
    hc_attrs attrs =
        HC_ATTRS(HC_INTS("output_size", size, axes), HC_INT("accumulate", accumulates));
    return hc_emit_op(e, &hc_op_ScatterPlanes, attrs, HC_VALUES(values, indices));
}

static hc_value max_pool_gradient(hc_emitter *e, const hc_pool_arguments *a, const settings *s,
                                  hc_value x, hc_value gradient) {
    int axes = (int)a->axes;
    hc_pooling pooling;
    hc_tensor y;
    if (!HC_ATTEMPT(e, hc_pooling_infer(attributes_of(s), x, &pooling, &y))) return &hc_stand_in;
    HC_NEED(e, hc_same_shape(gradient, &y), "the gradient is %s, and the result is %s",
            HC_SHAPE(gradient), HC_SHAPE(&y));
    HC_NEED(e, !a->has_mask || a->indices->dtype == ACL_INT8, "indices must be int8");

    /* A mask may have no room for windows of one element, and each of those is its own average. */
    if (a->has_mask && s->size[0] == 1 && s->size[1] == 1)
        return hc_average_pool_gradient(e, attributes_of(s), x, gradient);
    hc_value indices = hc_as_batch(e, "indices", a->indices, axes);
    return scatter_planes(e, gradient, indices, x->dims + SPATIAL, axes, true);
}

/* torch_npu gives a mask a row for each element of the window, and 32 bytes in a row for each 16
 * windows, with 32 more. */
static void size_mask(hc_emitter *e, const settings *s, hc_value x, int64_t shape[2]) {
    enum { WINDOWS_IN_BLOCK = 16, BLOCK_BYTES = 32 };
    hc_pooling pooling;
    hc_tensor y;
    if (!HC_ATTEMPT(e, hc_pooling_infer(attributes_of(s), x, &pooling, &y))) return;
    shape[0] = s->size[0] * s->size[1];
    shape[1] = (hc_divide_up(hc_extent(&y, SPATIAL, y.rank), WINDOWS_IN_BLOCK) + 1) * BLOCK_BYTES;
}

void hc_translate_pool(hc_emitter *e, const hc_pool_arguments *a) {
    int axes = (int)a->axes;
    hc_value x = hc_as_batch(e, "self", a->self, axes);
    hc_value gradient = a->grad_output ? hc_as_batch(e, "gradOutput", a->grad_output, axes) : NULL;
    settings s;
    read_settings(e, a, gradient, &s);

    if (gradient) {
        gradient = a->indices ? max_pool_gradient(e, a, &s, x, gradient)
                              : hc_average_pool_gradient(e, attributes_of(&s), x, gradient);
        hc_give(e, a->out, hc_batched_like(e, gradient, a->self, axes));
        return;
    }

    if (a->op == &hc_op_AdaptiveAveragePool) {
        const hc_tensor *out = &a->out->view;
        bool fits = out->rank >= axes && a->output_size.count == (size_t)axes;
        for (int d = 0; fits && d < axes; d++)
            fits = a->output_size.values[d] == out->dims[out->rank - axes + d];
        HC_ENSURE(e, fits, "outputSize does not describe %s", HC_SHAPE(out));

        hc_value y = hc_adaptive_average_pool(e, attributes_of(&s), x);
        if (hc_demand_dtype(e, a->out, x->dtype))
            hc_give(e, a->out, hc_batched_like(e, y, a->self, axes));
        return;
    }

    int64_t mask_shape[2] = {0};
    if (a->has_mask && hc_demand_dtype(e, a->indices_out, ACL_INT8)) {
        size_mask(e, &s, x, mask_shape);
        add_attribute(&s, "mask_shape", mask_shape, HC_COUNT(mask_shape));
    }

    hc_value results[2];
    hc_emit_outputs(e, a->op, attributes_of(&s), HC_VALUES(x), results, a->indices_out ? 2 : 1);
    hc_give_exactly(e, a->out, hc_batched_like(e, results[0], a->self, axes));
    if (a->indices_out) hc_give(e, a->indices_out, hc_batched_like(e, results[1], a->self, axes));
}

/* The stride and the padding have no effect, as in PyTorch. */
void hc_translate_unpool(hc_emitter *e, const hc_unpool_arguments *a) {
    int axes = (int)a->axes;
    HC_ENSURE(e, a->output_size.count == (size_t)axes, "outputSize must have %d values", axes);
    hc_value values = hc_as_batch(e, "self", a->self, axes);
    hc_value indices = hc_as_batch(e, "indices", a->indices, axes);

    hc_value y = scatter_planes(e, values, indices, a->output_size.values, axes, false);
    hc_give_exactly(e, a->out, hc_batched_like(e, y, a->self, axes));
}
