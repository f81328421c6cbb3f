/* Convolution and unfolding. */
#include "aclnn/arguments/window.h"

#include "aclnn/windows.h"
#include "base/rules.h"
#include "ops/compose/fold.h"

enum { BATCH, CHANNEL, SPATIAL };
enum { IMAGE_AXES = 2 };

static hc_status check_transposed_kernel(const hc_convolution *c, hc_value weight) {
    if (!c->is_transposed || c->axes != 1 || weight->rank != SPATIAL + 1) return HC_OK;
    int64_t reach;
    if (__builtin_mul_overflow(weight->dims[SPATIAL] - 1, c->dilation[0], &reach) ||
        __builtin_sub_overflow(reach, c->pads[0], &reach))
        reach = INT64_MAX;
    return hc_rule_at_most(&hc_rule_transposed_kernel, "that", reach);
}

/* It is the backward operator if there is a gradient. biasSizes only repeats the shape of gradBias,
 * and kernelSize that of the weight. */
void hc_translate_convolution(hc_emitter *e, const hc_convolution_arguments *a) {
    int axes = a->self->rank - SPATIAL;
    HC_ENSURE(e, axes >= 1 && axes <= HC_MAX_SPATIAL, "the input must have from 3 to 5 dimensions");
    hc_convolution c = hc_read_window(e, axes, a->stride, a->padding, a->dilation);
    c.groups = a->is_depthwise ? a->self->dims[CHANNEL] : a->groups;
    c.is_transposed = a->transposed;
    hc_read_per_axis(e, "outputPadding", a->output_padding, axes, 0, c.output_padding);
    if (!a->grad_output) {
        if (HC_ATTEMPT(e, check_transposed_kernel(&c, a->weight)))
            hc_give(e, a->out, hc_convolve(e, &c, a->self, a->weight, a->bias));
        return;
    }

    HC_ENSURE(e, a->output_mask.count == 3, "outputMask must have 3 values");
    hc_convolution_gradients gradients =
        hc_convolve_backward(e, &c, a->self, a->weight, a->grad_output);
    hc_give_wanted(e, a->output_mask.values[0], "gradInput", a->grad_input, gradients.x);
    hc_give_wanted(e, a->output_mask.values[1], "gradWeight", a->grad_weight, gradients.weights);
    hc_give_wanted(e, a->output_mask.values[2], "gradBias", a->grad_bias, gradients.bias);
}

static hc_value reversed_axes(hc_emitter *e, hc_value weights) {
    return hc_emit_transpose(e, weights, HC_LIST(2, 1, 0));
}

/* The data is [time, batch, channels], and the weight [window, channels in, channels out]. It is
 * the backward operator if there is a gradient. */
void hc_translate_time_convolution(hc_emitter *e, const hc_time_convolution_arguments *a) {
    HC_ENSURE(e,
              a->self->rank == 3 && a->weight->rank == 3 &&
                  (!a->grad_output || a->grad_output->rank == 3),
              "the input, the weight and any gradient must have 3 dimensions");
    hc_convolution c = {
        .axes = 1, .stride = {1}, .dilation = {1}, .pads = {a->pad, a->pad}, .groups = 1};
    hc_value x = hc_emit_move_axis(e, a->self, 0, SPATIAL), weights = reversed_axes(e, a->weight);
    if (!a->grad_output) {
        hc_value y = hc_convolve(e, &c, x, weights, a->bias);
        hc_give(e, a->out, hc_emit_move_axis(e, y, SPATIAL, 0));
        return;
    }

    hc_convolution_gradients gradients =
        hc_convolve_backward(e, &c, x, weights, hc_emit_move_axis(e, a->grad_output, 0, SPATIAL));
    hc_give(e, a->grad_input, hc_emit_move_axis(e, gradients.x, SPATIAL, 0));
    hc_give(e, a->grad_weight, reversed_axes(e, gradients.weights));
    hc_give(e, a->grad_bias, gradients.bias);
}

/* It is the backward operator if there is a gradient. */
void hc_translate_im2col(hc_emitter *e, const hc_im2col_arguments *a) {
    int64_t size[IMAGE_AXES];
    hc_read_per_axis(e, "kernelSize", a->kernel_size, IMAGE_AXES, 0, size);
    hc_convolution w = hc_read_window(e, IMAGE_AXES, a->stride, a->padding, a->dilation);
    if (!a->grad_output) {
        hc_value y = hc_image_to_columns(e, &w, hc_as_batch(e, "self", a->self, IMAGE_AXES), size);
        hc_give_exactly(e, a->out, hc_batched_like(e, y, a->self, IMAGE_AXES));
        return;
    }

    int64_t sides[IMAGE_AXES];
    hc_read_per_axis(e, "inputSize", a->input_size, IMAGE_AXES, 0, sides);
    hc_attrs attrs = HC_ATTRS(
        HC_INTS("kernel_shape", size, IMAGE_AXES), HC_INTS("strides", w.stride, IMAGE_AXES),
        HC_INTS("pads", w.pads, 2 * IMAGE_AXES), HC_INTS("dilations", w.dilation, IMAGE_AXES));
    hc_value columns = hc_as_batch(e, "gradOutput", a->grad_output, 1);
    hc_value image = hc_columns_to_image(e, attrs, columns, sides, IMAGE_AXES);
    hc_give(e, a->out, hc_batched_like(e, image, a->grad_output, 1));
}

/* A tensor with no axes unfolds as a vector of one. */
void hc_translate_unfold_backward(hc_emitter *e, const hc_unfold_backward_arguments *a) {
    const hc_tensor *out = &a->out->view;
    bool fits = a->input_sizes.count == (size_t)out->rank && out->rank < HC_MAX_RANK;
    for (int d = 0; fits && d < out->rank; d++) fits = a->input_sizes.values[d] == out->dims[d];
    HC_ENSURE(e, fits, "inputSizes must describe gradInput, with fewer than %d dimensions",
              HC_MAX_RANK);

    hc_tensor x = out->rank ? *out : hc_view_insert(out, 0);
    int axis = hc_axis(e, "dim", a->dim, out->rank);
    HC_ENSURE(e, a->step > 0 && a->size >= 0 && a->size <= x.dims[axis],
              "step must be positive, and size must be from 0 to that of the axis");

    hc_tensor windows = hc_view_insert(&x, x.rank);
    windows.dims[axis] = (x.dims[axis] - a->size) / a->step + 1;
    windows.dims[x.rank] = a->size;
    hc_value gradient = a->grad_output;
    if (out->rank == 0) {
        windows.dims[axis] = 1;
        gradient = hc_emit_at_rank(e, gradient, windows.rank);
    }
    HC_ENSURE(e, hc_same_shape(gradient, &windows), "gradOutput must be %s", HC_SHAPE(&windows));
    hc_give(e, a->out, hc_unfold_gradient(e, gradient, axis, x.dims[axis], a->step));
}

void hc_translate_channel_shuffle(hc_emitter *e, const hc_channel_shuffle_arguments *a) {
    hc_value x = a->self;
    HC_ENSURE(e, x->rank > SPATIAL && a->groups > 0 && x->dims[CHANNEL] % a->groups == 0,
              "self must have at least 3 dimensions, and groups must divide its channels");

    int64_t members = x->dims[CHANNEL] / a->groups, area = hc_extent(x, SPATIAL, x->rank);
    hc_value y = hc_emit_reshape(e, x, HC_LIST(x->dims[BATCH], a->groups, members, area));
    y = hc_emit_move_axis(e, y, CHANNEL, CHANNEL + 1);
    hc_give_exactly(e, a->out, hc_emit_reshape(e, y, x->rank, x->dims));
}
