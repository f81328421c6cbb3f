#include "ops/linear/conv.h"

#include <assert.h>
#include <math.h>

#include "ops/linear/phases.h"
#include "ops/simd/simd.h"

/* The axes of the caller's tensors. */
enum { BATCH, CHANNEL, SPATIAL };
enum { OUTPUT_GRADIENT = 1 }; /* an input of the weights' gradient */

/* ---- Inference ---- */

static hc_status check_types(const hc_kernel *k) {
    hc_compute compute = hc_compute_for(k->in[HC_SOURCE].dtype);
    for (int i = HC_WEIGHTS; i < k->input_count; i++) {
        hc_dtype dtype = k->in[i].dtype;
        HC_TRY(hc_check_dtype(&k->in[i], "an input", k->op->dtypes));
        HC_CHECK(!hc_present(&k->in[i]) || hc_compute_for(dtype) == compute,
                 "an input of %s does not go with one of %s", hc_dtype_name(dtype),
                 hc_dtype_name(k->in[HC_SOURCE].dtype));
    }
    return HC_OK;
}

static hc_status begin_inference(hc_kernel *k) {
    hc_conv *c = k->state;
    c->kind = (hc_conv_kind)k->op->variant;
    c->product.compute = hc_compute_for(k->in[HC_SOURCE].dtype);
    c->product.epilogue.alpha = 1;
    return check_types(k);
}

hc_status hc_conv_infer_result(hc_kernel *k) {
    hc_conv *c = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *w = &k->in[HC_WEIGHTS], *bias = &k->in[HC_BIAS];
    c->groups = hc_attr_int(k->attrs, "group", 1);
    bool is_transposed = c->kind == HC_TRANSPOSED;

    hc_tensor y;
    HC_CHECK(w->rank == x->rank && hc_elements(w) > 0, "the weights %s do not fit the input %s",
             HC_SHAPE(w), HC_SHAPE(x));
    HC_TRY(hc_window_infer(k->attrs, x, w->dims + SPATIAL, is_transposed, &c->window, &y));
    HC_CHECK(c->groups >= 1 && w->dims[0] % c->groups == 0 &&
                 x->dims[CHANNEL] == (is_transposed ? w->dims[0] : w->dims[1] * c->groups),
             "the weights %s in %lld groups do not fit the input %s", HC_SHAPE(w),
             (long long)c->groups, HC_SHAPE(x));
    y.dims[CHANNEL] = is_transposed ? w->dims[1] * c->groups : w->dims[0];
    HC_CHECK(!hc_present(bias) || (bias->rank == 1 && bias->dims[0] == y.dims[CHANNEL]),
             "the bias is %s, and there are %lld output channels", HC_SHAPE(bias),
             (long long)y.dims[CHANNEL]);

    k->out[0] = y;
    hc_lay_out(&k->out[0], hc_order_channels_last(y.rank));
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    hc_conv *c = k->state;
    HC_TRY(begin_inference(k));
    HC_TRY(hc_conv_infer_result(k));
    return hc_linear_infer_epilogue(k, &c->product, &c->formula);
}

/* The gradient may leave out the last windows, as a transposed convolution's input does. */
static hc_status infer_weight_gradient(hc_kernel *k) {
    hc_conv *c = k->state;
    const hc_tensor *x = &k->in[HC_SOURCE], *gradient = &k->in[OUTPUT_GRADIENT];
    hc_tensor y;
    c->groups = hc_attr_int(k->attrs, "group", 1);
    HC_TRY(begin_inference(k));
    HC_TRY(hc_window_infer(k->attrs, x, NULL, false, &c->window, &y));

    bool fits = gradient->rank == y.rank && gradient->dims[BATCH] == y.dims[BATCH] &&
                c->groups >= 1 && x->dims[CHANNEL] % c->groups == 0 &&
                gradient->dims[CHANNEL] % c->groups == 0;
    for (int d = SPATIAL; d < y.rank && fits; d++)
        fits = gradient->dims[d] >= 1 && gradient->dims[d] <= y.dims[d];
    HC_CHECK(fits, "the gradient %s in %lld groups does not fit the input %s", HC_SHAPE(gradient),
             (long long)c->groups, HC_SHAPE(x));

    hc_tensor w = {x->dtype, x->rank, {gradient->dims[CHANNEL], x->dims[CHANNEL] / c->groups}};
    for (int d = 0; d < c->window.rank; d++) {
        w.dims[SPATIAL + d] = c->window.size[d];
        int64_t stride = c->window.stride[d];
        c->window.size[d] = gradient->dims[SPATIAL + d];
        c->window.stride[d] = c->window.dilation[d];
        c->window.dilation[d] = stride;
    }
    HC_TRY(hc_shape_check((size_t)w.rank, w.dims));
    k->out[0] = hc_dense_like(&w, w.dtype);
    return HC_OK;
}

/* ---- Seeing the operands with six axes ---- */

/* Which of a tensor's first two axes is split into groups, and which is innermost. */
typedef struct roles {
    int grouped, inner;
} roles;

static const struct {
    roles source, filters, result;
} roles_by_kind[] = {
    [HC_FORWARD] = {.source = {.grouped = 1, .inner = 1},
                    .filters = {.grouped = 0, .inner = 1},
                    .result = {.grouped = 1, .inner = 1}},
    [HC_TRANSPOSED] = {.source = {.grouped = 1, .inner = 1},
                       .filters = {.grouped = 0, .inner = 0},
                       .result = {.grouped = 1, .inner = 1}},
    [HC_WEIGHT_GRADIENT] = {.source = {.grouped = 1, .inner = 0},
                            .filters = {.grouped = 1, .inner = 0},
                            .result = {.grouped = 0, .inner = 0}},
};

static hc_tensor with_six_axes(hc_tensor t, roles r, int64_t groups) {
    t.dims[r.grouped] /= groups;
    hc_tensor view = {.dtype = t.dtype, .rank = HC_CONV_RANK, .data = t.data};
    view.dims[HC_GROUP_AXIS] = groups;
    view.strides[HC_GROUP_AXIS] = t.dims[r.grouped] * t.strides[r.grouped];

    int outer = r.inner == CHANNEL ? BATCH : CHANNEL;
    view.dims[HC_OUTER_AXIS] = t.dims[outer];
    view.strides[HC_OUTER_AXIS] = t.strides[outer];
    view.dims[HC_INNER_AXIS] = t.dims[r.inner];
    view.strides[HC_INNER_AXIS] = t.strides[r.inner];

    for (int axis = HC_FIRST_SPATIAL_AXIS; axis < HC_INNER_AXIS; axis++) {
        int from = t.rank - (HC_INNER_AXIS - axis);
        bool is_missing = from < SPATIAL;
        view.dims[axis] = is_missing ? 1 : t.dims[from];
        view.strides[axis] = is_missing ? 0 : t.strides[from];
    }
    return view;
}

static hc_window with_three_axes(const hc_window *given) {
    hc_window w = {
        .rank = HC_MAX_SPATIAL, .size = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
    for (int64_t from = 0, to = HC_MAX_SPATIAL - given->rank; from < given->rank; from++, to++) {
        w.size[to] = given->size[from];
        w.stride[to] = given->stride[from];
        w.dilation[to] = given->dilation[from];
        w.lead[to] = given->lead[from];
        w.trail[to] = given->trail[from];
    }
    return w;
}

void hc_conv_view_operands(hc_kernel *k) {
    hc_conv *c = k->state;
    c->window = with_three_axes(&c->window);
    c->source = with_six_axes(k->in[HC_SOURCE], roles_by_kind[c->kind].source, c->groups);
    c->result = with_six_axes(k->out[0], roles_by_kind[c->kind].result, c->groups);
    c->filters = with_six_axes(k->in[HC_WEIGHTS], roles_by_kind[c->kind].filters, c->groups);
}

static void stage(hc_kernel *k, hc_tensor *operand, roles r) {
    const hc_conv *c = k->state;
    hc_kernel_stage(k, operand, hc_compute_dtype(c->product.compute),
                    hc_order_with_last(operand->rank, 1U << r.inner));
}

/* Such as some of a larger image's channels. */
static bool can_read_in_place(const hc_conv *c, const hc_tensor *x) {
    enum { LEAST_CHANNELS = 8 }; /* a window's pixels are then read one by one */
    return c->kind != HC_WEIGHT_GRADIENT && x->dtype == hc_compute_dtype(c->product.compute) &&
           x->strides[CHANNEL] == 1 && x->dims[CHANNEL] >= LEAST_CHANNELS;
}

static bool has_epilogue(const hc_conv *c) {
    return c->kind != HC_WEIGHT_GRADIENT;
}

static void stage_operands(hc_kernel *k) {
    hc_conv *c = k->state;
    if (!can_read_in_place(c, &k->in[HC_SOURCE]))
        stage(k, &k->in[HC_SOURCE], roles_by_kind[c->kind].source);
    stage(k, &k->out[0], roles_by_kind[c->kind].result);
    hc_conv_view_operands(k);
    if (!has_epilogue(c)) return;

    hc_kernel_stage_dense(k, &k->in[HC_BIAS], c->result.dtype);
    hc_kernel_stage(k, &k->in[HC_RESIDUAL], c->result.dtype,
                    hc_order_channels_last(k->out[0].rank));
    if (hc_present(&k->in[HC_RESIDUAL])) k->overwrites = HC_RESIDUAL;
}

/* ---- Packing ---- */

static hc_dtype packed_dtype(const hc_conv *c) {
    return c->method == HC_DEPTHWISE ? ACL_FLOAT : hc_product_packed_dtype(&c->product);
}

/* In elements, for all the groups. */
static int64_t packed_size(const hc_conv *c, int64_t taps) {
    if (c->method == HC_DEPTHWISE) return c->groups * taps;
    return c->groups * hc_product_packed_size(&c->product, taps * c->filters.dims[HC_INNER_AXIS]);
}

static int64_t packed_bytes(const hc_conv *c, int64_t taps) {
    return packed_size(c, taps) * (int64_t)hc_dtype_size(packed_dtype(c));
}

static int64_t tap_count(const hc_conv *c) {
    return hc_extent(&c->filters, HC_FIRST_SPATIAL_AXIS, HC_INNER_AXIS);
}

static hc_status pack(const hc_conv *c, const hc_tensor *filters, hc_packed_filters *header) {
    void *packed = header + 1;
    for (int64_t i = 0; i < hc_tap_class_count(c); i++) {
        hc_tap_class class = hc_tap_class_at(c, filters, i);
        void *to = hc_advance(packed, packed_bytes(c, class.taps_before));
        hc_panel_form all_groups = {.dtype = ACL_FLOAT, .width = c->groups, .width_step = 1};
        if (c->method == HC_DEPTHWISE)
            hc_pack_panels(to, all_groups, &class.filters, HC_GROUP_AXIS);
        else
            HC_TRY(hc_product_pack(&c->product, to, &class.filters, HC_OUTER_AXIS));
    }

    hc_compute compute = c->product.compute;
    bool needs_finite_filters = c->method == HC_WINOGRAD || c->kind == HC_TRANSPOSED;
    header->magnitude = 0;
    if (needs_finite_filters && compute != HC_I64)
        header->magnitude =
            hc_simd_get()->fold[HC_FOLD_ABS][compute](packed, packed_size(c, tap_count(c))).real;
    if (c->method == HC_WINOGRAD) hc_winograd_pack(c, packed);
    return HC_OK;
}

static hc_status pack_constant(const hc_kernel *k, void *destination) {
    const hc_conv *c = k->state;
    return pack(c, &c->filters, destination);
}

static void plan_packing(hc_kernel *k, size_t more_bytes) {
    hc_conv *c = k->state;
    size_t bytes = sizeof(hc_packed_filters) + (size_t)packed_bytes(c, tap_count(c)) + more_bytes;
    c->packs_in_each_run = !hc_linear_is_fixed(k, HC_WEIGHTS);
    if (c->packs_in_each_run) {
        c->packed_at = hc_kernel_scratch(k, bytes);
        return;
    }

    uint64_t form = hc_linear_form(k, &c->product, (int64_t[]){c->method, c->groups}, 2);
    if (c->kind == HC_TRANSPOSED) { /* these decide the classes of taps */
        form = hc_linear_extend_form(form, c->window.stride, HC_MAX_SPATIAL);
        form = hc_linear_extend_form(form, c->window.dilation, HC_MAX_SPATIAL);
    }
    k->packing =
        (hc_packing){.input = HC_WEIGHTS, .size = bytes, .pack = pack_constant, .form = form};
}

/* ---- Planning ---- */

static void plan_product(hc_kernel *k) {
    hc_conv *c = k->state;
    hc_product *p = &c->product;
    p->left = hc_forward_windows(c);
    hc_left_simplify(&p->left);
    p->columns = c->result.dims[HC_INNER_AXIS];
    p->result_dtype = c->result.dtype;
    p->batch_rank = 1;
    p->batch[0] = (hc_batch_axis){.count = c->groups,
                                  .left = c->source.strides[HC_GROUP_AXIS],
                                  .result = c->result.strides[HC_GROUP_AXIS],
                                  .bias = p->columns};

    hc_product_options options = {.is_packed = true, .may_specialize = k->may_specialize};
    if (c->kind == HC_FORWARD && c->groups == 1) hc_linear_allow_bfloat16(k, &options);
    hc_product_make_plan(p, options);
    p->right.values.dtype = hc_product_packed_dtype(p);
    c->scratch = hc_kernel_thread_scratch(k, p->plan.scratch_size);
}

static bool is_depthwise(const hc_kernel *k) {
    const hc_conv *c = k->state;
    return k->may_specialize && has_epilogue(c) && c->product.compute == HC_F32 && c->groups > 1 &&
           c->source.dims[HC_INNER_AXIS] == 1 && c->result.dims[HC_INNER_AXIS] == 1;
}

static hc_status plan(hc_kernel *k) {
    enum { LONGEST_SEGMENT = 256 }; /* so that threads can share a single line */
    hc_conv *c = k->state;
    stage_operands(k);

    size_t more_bytes = 0;
    if (is_depthwise(k)) {
        hc_left windows = hc_forward_windows(c);
        c->method = HC_DEPTHWISE;
        c->depthwise = hc_depthwise_make_plan(k, &windows, c->groups, LONGEST_SEGMENT);
    } else {
        plan_product(k);
        c->method = hc_winograd_suits(k) ? HC_WINOGRAD : HC_AS_PRODUCT;
        if (c->method == HC_WINOGRAD) more_bytes = (size_t)hc_winograd_plan(k) * sizeof(float);
    }
    plan_packing(k, more_bytes);
    return HC_OK;
}

/* ---- Running ---- */

static hc_product product_of(const hc_conv_run *run, const hc_phase *phase) {
    const hc_conv *c = run->conv;
    int64_t result_bytes = phase->result_offset * hc_compute_size(c->product.compute);
    hc_product p = c->product;
    p.left = phase->left;
    p.left_data = run->source;
    p.right.values.data = hc_advance(run->filters, packed_bytes(c, phase->taps_before));
    p.right.packed_depth = hc_left_depth(&p.left);
    p.batch[0].right = hc_product_packed_size(&p, p.right.packed_depth);
    p.result = hc_advance(run->result, result_bytes);
    p.epilogue = run->epilogue;
    if (p.epilogue.addend) p.epilogue.addend = hc_advance(p.epilogue.addend, result_bytes);
    return p;
}

/* Narrows a product to one tap, and to the windows in which that is inside the image. */
static hc_product single_tap_of(const hc_product *whole, int64_t tap) {
    hc_product p = *whole;
    p.right.first_row = tap * p.left.channels;
    for (int d = HC_ACROSS; d > HC_IMAGE; d--) {
        hc_row_axis *axis = &p.left.axes[d];
        axis->start += tap % axis->taps * axis->dilation;
        tap /= axis->taps;
        axis->taps = 1;

        hc_inside inside = hc_inside_of(axis->start, axis->stride, axis->count, axis->size);
        axis->start += inside.first * axis->stride;
        axis->count = inside.count;
        p.result =
            hc_advance(p.result, inside.first * axis->result_pitch * hc_compute_size(p.compute));
    }
    p.epilogue = (hc_epilogue){.alpha = 1, .addend = p.result};
    return p;
}

/* The zeros beyond the edges are no part of a transposed convolution, and with an infinite weight
 * they would make a NaN. So each tap is added by itself, just where it reaches. */
static void run_tap_by_tap(const hc_conv_run *run, const hc_product *whole) {
    hc_product start = *whole;
    start.left.channels = 0;
    start.epilogue.activation.kind = HC_LINEAR;
    hc_linear_run(run->args, &start, run->conv->scratch);

    for (int64_t tap = 0; tap * whole->left.channels < whole->right.packed_depth; tap++) {
        hc_product part = single_tap_of(whole, tap);
        hc_linear_run(run->args, &part, run->conv->scratch);
    }

    hc_product end = start;
    end.epilogue =
        (hc_epilogue){.alpha = 1, .addend = end.result, .activation = whole->epilogue.activation};
    hc_linear_run(run->args, &end, run->conv->scratch);
}

static void run_as_product(const hc_conv_run *run) {
    for (int64_t i = 0, count = hc_phase_count(run->conv); i < count; i++) {
        hc_phase phase = hc_phase_at(run->conv, i);
        hc_left_simplify(&phase.left);
        hc_product product = product_of(run, &phase);
        if (isfinite(run->filter_magnitude))
            hc_linear_run(run->args, &product, run->conv->scratch);
        else
            run_tap_by_tap(run, &product);
    }
}

/* Of one phase. */
typedef struct depthwise_operands {
    const float *weights;
    float *result;
    hc_epilogue epilogue;
} depthwise_operands;

static void filter_floats(const hc_depthwise_job *job, hc_depthwise_line *line,
                          int64_t result_offset, int thread) {
    (void)thread;
    const depthwise_operands *operands = job->context;
    const float *addend = operands->epilogue.addend;
    line->weights = operands->weights;
    line->result = operands->result + result_offset;
    line->result_step = job->windows.axes[HC_ACROSS].result_pitch;
    line->bias = operands->epilogue.bias;
    line->addend = addend ? addend + result_offset : NULL;
    line->activation = &operands->epilogue.activation;
    hc_simd_get()->filter_depthwise(line);
}

static hc_depthwise_job depthwise_job_of(const hc_conv_run *run, const hc_phase *phase,
                                         depthwise_operands *operands) {
    const hc_conv *c = run->conv;
    const float *addend = run->epilogue.addend;
    *operands = (depthwise_operands){.weights = (const float *)run->filters +
                                                phase->taps_before * c->groups,
                                     .result = (float *)run->result + phase->result_offset,
                                     .epilogue = run->epilogue};
    if (addend) operands->epilogue.addend = addend + phase->result_offset;

    bool skips_padding = c->kind == HC_TRANSPOSED && !isfinite(run->filter_magnitude);
    return (hc_depthwise_job){.args = run->args,
                              .plan = &c->depthwise,
                              .windows = phase->left,
                              .source = run->source,
                              .skips_padding = skips_padding,
                              .filter = filter_floats,
                              .context = operands};
}

static void run_depthwise(const hc_conv_run *run) {
    for (int64_t i = 0, count = hc_phase_count(run->conv); i < count; i++) {
        hc_phase phase = hc_phase_at(run->conv, i);
        hc_left_simplify(&phase.left);
        depthwise_operands operands;
        hc_depthwise_job job = depthwise_job_of(run, &phase, &operands);
        hc_depthwise_filter(&job);
    }
}

hc_status hc_conv_begin_run(const hc_args *args, hc_conv_run *run) {
    const hc_conv *c = args->kernel->state;
    hc_packed_filters *packed = hc_operand_data(args, HC_WEIGHTS);
    if (c->packs_in_each_run) {
        hc_tensor filters = c->filters;
        filters.data = packed;
        packed = hc_scratch(args, c->packed_at);
        HC_TRY(pack(c, &filters, packed));
    }
    if (c->method == HC_DEPTHWISE) hc_depthwise_fill_padding(args, &c->depthwise, 0);

    *run = (hc_conv_run){.args = args,
                         .conv = c,
                         .source = hc_operand_data(args, HC_SOURCE),
                         .filters = packed + 1,
                         .filter_magnitude = packed->magnitude,
                         .result = hc_operand_data(args, args->kernel->input_count),
                         .epilogue = c->product.epilogue};
    if (has_epilogue(c)) {
        run->epilogue.bias = hc_operand_data(args, HC_BIAS);
        run->epilogue.addend = hc_operand_data(args, HC_RESIDUAL);
    }
    return HC_OK;
}

void hc_conv_run_here(const hc_conv_run *run, const hc_left *windows, int thread) {
    const hc_conv *c = run->conv;
    assert(c->kind == HC_FORWARD);
    if (c->method == HC_WINOGRAD) {
        hc_winograd_run_here(run, windows, thread);
        return;
    }

    hc_phase phase = {.left = *windows};
    hc_left_simplify(&phase.left);
    if (c->method == HC_DEPTHWISE) {
        depthwise_operands operands;
        hc_depthwise_job job = depthwise_job_of(run, &phase, &operands);
        hc_depthwise_filter_here(&job, thread);
    } else {
        hc_product product = product_of(run, &phase);
        product.plan.prefetches_results = false; /* the next are not those that follow these */
        hc_product_run_here(&product, hc_scratch_of(run->args, c->scratch, thread));
    }
}

static hc_status run(const hc_args *args) {
    hc_conv_run this_run;
    HC_TRY(hc_conv_begin_run(args, &this_run));
    switch (this_run.conv->method) {
    case HC_AS_PRODUCT: run_as_product(&this_run); break;
    case HC_DEPTHWISE: run_depthwise(&this_run); break;
    case HC_WINOGRAD: hc_winograd_run(&this_run); break;
    }
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const hc_tensor *result = hc_kernel_output(k, 0);
    const hc_tensor *weights = &k->operands[HC_WEIGHTS], *window_positions = result;
    if (k->op->variant == HC_TRANSPOSED) window_positions = &k->operands[HC_SOURCE];
    if (k->op->variant == HC_WEIGHT_GRADIENT) {
        weights = result;
        window_positions = &k->operands[OUTPUT_GRADIENT];
    }

    int64_t per_image = hc_extent(window_positions, SPATIAL, window_positions->rank);
    return 2 * (double)hc_elements(weights) * (double)(window_positions->dims[BATCH] * per_image);
}

#define CONV_OP(op_name, kind, inputs, inference, more_attributes)                                 \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 2,                                                \
                                   .max_inputs = (inputs),                                         \
                                   .dtypes = HC_NUMBERS,                                           \
                                   .attributes = HC_WINDOW_ATTRIBUTES " group:i" more_attributes,  \
                                   .state_size = sizeof(hc_conv),                                  \
                                   .variant = (kind),                                              \
                                   .infer = (inference),                                           \
                                   .plan = plan,                                                   \
                                   .run = run,                                                     \
                                   .cost = cost}

CONV_OP(Conv, HC_FORWARD, 4, infer, " " HC_EPILOGUE_ATTRIBUTES);
CONV_OP(ConvTranspose, HC_TRANSPOSED, 4, infer, " output_padding:I " HC_EPILOGUE_ATTRIBUTES);
CONV_OP(ConvWeightGradient, HC_WEIGHT_GRADIENT, 2, infer_weight_gradient, "");
