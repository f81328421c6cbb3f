/* Pooling. Each step of a window is one vector operation across the channels, so channels last
 * is quickest. Any other layout is read where it lies, and needs no workspace. */
#include <math.h>

#include "ops/elementwise/map.h"
#include "ops/transfer.h"
#include "ops/window.h"

enum { MAXIMUM, AVERAGE, ADAPTIVE_AVERAGE };

typedef struct state {
    hc_window window;
    hc_compute compute;
    bool counts_padding;
    int64_t divisor; /* if not 0, it replaces the window's size */
} state;

/* The part of one axis that one window covers. */
typedef struct reach {
    int64_t first, count, step;
    int64_t padded_count;
} reach;

static hc_status infer_adaptive(const hc_kernel *k, hc_window *window, hc_tensor *shape) {
    hc_int_list size;
    HC_TRY(hc_kernel_ints(k, "output_size", HC_NO_INPUT, &size));
    *shape = k->in[0];
    window->rank = shape->rank - 2;
    HC_CHECK(
        window->rank >= 1 && window->rank <= HC_MAX_SPATIAL && (int64_t)size.count == window->rank,
        "the output size %s does not fit %s", HC_DIMS(size.values, size.count), HC_SHAPE(shape));
    for (int d = 0; d < window->rank; d++) {
        HC_CHECK(shape->dims[2 + d] > 0 && shape->dims[2 + d] <= INT32_MAX &&
                     size.values[d] <= INT32_MAX,
                 "cannot pool %s to %s", HC_SHAPE(&k->in[0]), HC_DIMS(size.values, size.count));
        shape->dims[2 + d] = size.values[d];
    }
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape;
    HC_TRY(k->op->variant == ADAPTIVE_AVERAGE
               ? infer_adaptive(k, &s->window, &shape)
               : hc_window_infer(k->attrs, &k->in[0], NULL, false, &s->window, &shape));
    s->compute = hc_compute_for(shape.dtype);
    s->counts_padding = hc_attr_int(k->attrs, "count_include_pad", 0);
    s->divisor = hc_attr_int(k->attrs, "divisor", 0);
    for (int d = 0; s->counts_padding && d < s->window.rank; d++) {
        const hc_window *w = &s->window;
        int64_t end = (shape.dims[2 + d] - 1) * w->stride[d] + (w->size[d] - 1) * w->dilation[d];
        HC_REQUIRE(w->dilation[d] == 1 || end < k->in[0].dims[2 + d] + w->lead[d] + w->trail[d],
                   HC_UNSUPPORTED,
                   "a dilated window that counts padding and overhangs it is not supported, since "
                   "ONNX and ONNX Runtime disagree on its divisor");
    }
    k->out[0] = shape;
    hc_lay_out(&k->out[0], hc_order_channels_last(shape.rank));
    return HC_OK;
}

static reach reach_of(const hc_kernel *k, int d, int64_t position) {
    const hc_window *w = &((const state *)k->state)->window;
    int64_t size = k->in[0].dims[2 + d], outputs = k->out[0].dims[2 + d];
    if (k->op->variant == ADAPTIVE_AVERAGE) {
        int64_t first = position * size / outputs,
                count = ((position + 1) * size + outputs - 1) / outputs - first;
        return (reach){first, count, 1, count};
    }
    int64_t start = position * w->stride[d] - w->lead[d], step = w->dilation[d];
    int64_t skipped = start < 0 ? (step - 1 - start) / step : 0;
    int64_t inside = HC_MIN(w->size[d], (size - start + step - 1) / step);
    return (reach){start + skipped * step, HC_MAX(inside - skipped, 0), step,
                   HC_MIN(w->size[d], (size + w->trail[d] - start + step - 1) / step)};
}

static void divide(void *values, int64_t count, hc_compute compute, int64_t divisor) {
    for (int64_t i = 0; compute == HC_F32 && i < count; i++) ((float *)values)[i] /= (float)divisor;
    for (int64_t i = 0; compute == HC_F64 && i < count; i++)
        ((double *)values)[i] /= (double)divisor;
}

/* Pools `count` channels of one window, whose first element is `corner` elements into x. */
static void pool_window(const hc_kernel *k, const hc_tensor *x, int64_t corner, const reach *r,
                        int64_t count, hc_chunk *totals) {
    const state *s = k->state;
    const hc_simd *simd = hc_simd_get();
    bool maximum = k->op->variant == MAXIMUM;
    bool direct = x->strides[1] == 1 && x->dtype == hc_compute_dtype(s->compute);
    int64_t taken = 0;
    hc_chunk buffer;
    for (int64_t a = 0; a < r[0].count; a++) {
        for (int64_t b = 0; b < r[1].count; b++) {
            for (int64_t c = 0; c < r[2].count; c++, taken++) {
                void *in = hc_element(x, corner + a * r[0].step + b * r[1].step + c * r[2].step);
                if (!taken || !direct)
                    simd->load[s->compute][x->dtype](taken ? &buffer : totals, in, x->strides[1],
                                                     count);
                if (taken)
                    hc_accumulate(simd->map[maximum ? HC_FN_Max : HC_FN_Add][s->compute], totals,
                                  direct ? in : &buffer, count);
            }
        }
    }
    if (!taken)
        simd->load[s->compute][ACL_DOUBLE](totals, &(double){maximum ? -INFINITY : 0}, 0, count);
    if (s->counts_padding) taken = r[0].padded_count * r[1].padded_count * r[2].padded_count;
    if (!maximum) divide(totals, count, s->compute, s->divisor ? s->divisor : HC_MAX(taken, 1));
}

static void pool_positions(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    for (int64_t position = begin; position < end; position++) {
        reach r[HC_MAX_SPATIAL] = {{0, 1, 0, 1}, {0, 1, 0, 1}, {0, 1, 0, 1}};
        int64_t rest = position, corner = 0, place = 0;
        for (int d = (int)s->window.rank; d-- > 0; rest /= y.dims[2 + d]) {
            r[d] = reach_of(args->kernel, d, rest % y.dims[2 + d]);
            r[d].step *= x.strides[2 + d];
            corner += r[d].first * x.strides[2 + d];
            place += rest % y.dims[2 + d] * y.strides[2 + d];
        }
        for (int64_t channel = 0; channel < x.dims[1]; channel += HC_CHUNK) {
            int64_t count = HC_MIN(HC_CHUNK, x.dims[1] - channel);
            hc_chunk totals;
            pool_window(args->kernel, &x, corner + rest * x.strides[0] + channel * x.strides[1], r,
                        count, &totals);
            hc_convert(hc_element(&y, place + rest * y.strides[0] + channel * y.strides[1]),
                       y.dtype, y.strides[1], &totals, hc_compute_dtype(s->compute), 1, count);
        }
    }
}

static hc_status run(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[0], *y = &args->kernel->out[0];
    int64_t positions = hc_elements(y) / y->dims[1];
    hc_parallel_for(positions, 2 * hc_elements(x) / positions, pool_positions, (void *)args);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const hc_window *w = &((const state *)k->state)->window;
    const hc_tensor *x = &k->operands[0];
    double taps = (double)hc_elements(hc_kernel_output(k, 0));
    for (int d = 0; d < w->rank && k->op->variant != ADAPTIVE_AVERAGE; d++)
        taps *= (double)HC_MIN(w->size[d], x->dims[2 + d]);
    return fmax(taps, (double)hc_elements(x));
}

#define POOL_OP(op_name, kind, types, spec)                                                        \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 1,                                                \
                                   .dtypes = (types),                                              \
                                   .attributes = spec,                                             \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (kind),                                              \
                                   .infer = infer,                                                 \
                                   .run = run,                                                     \
                                   .cost = cost}

POOL_OP(MaxPool, MAXIMUM, HC_NUMBERS, HC_WINDOW_ATTRIBUTES " ceil_mode:i storage_order:i");
POOL_OP(AveragePool, AVERAGE, HC_FLOATS,
        HC_WINDOW_ATTRIBUTES " ceil_mode:i count_include_pad:i divisor:i");
POOL_OP(AdaptiveAveragePool, ADAPTIVE_AVERAGE, HC_FLOATS, "output_size:I");
