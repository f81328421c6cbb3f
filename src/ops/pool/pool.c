/* Pooling. Each step of a window is one vector operation across the channels, so channels last
 * is quickest. Any other layout is read where it lies, and needs no workspace. */
#include <math.h>

#include "ops/elementwise/map.h"
#include "ops/pool/pooling.h"
#include "ops/transfer.h"

enum { BATCH, CHANNEL, SPATIAL };
enum { MAXIMUM, AVERAGE, ADAPTIVE_AVERAGE };

typedef struct state {
    hc_pooling pooling;
    hc_compute compute;
    bool counts_padding;
    int64_t divisor; /* if not 0, it replaces the window's size */
} state;

static hc_status check_overhang(const hc_pooling *p) {
    const hc_window *w = &p->window;
    for (int d = 0; d < w->rank; d++) {
        int64_t last_tap = (p->to[d] - 1) * w->stride[d] + (w->size[d] - 1) * w->dilation[d];
        HC_REQUIRE(w->dilation[d] == 1 || last_tap < p->from[d] + w->lead[d] + w->trail[d],
                   HC_UNSUPPORTED,
                   "a dilated window that counts padding and overhangs it is not supported, since "
                   "ONNX and ONNX Runtime disagree on its divisor");
    }
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    HC_CHECK(k->op->variant != ADAPTIVE_AVERAGE || hc_attr_find(k->attrs, "output_size"),
             "output_size is missing");
    HC_TRY(hc_pooling_infer(k->attrs, &k->in[0], &s->pooling, &k->out[0]));
    hc_lay_out(&k->out[0], hc_order_channels_last(k->in[0].rank));

    s->compute = hc_compute_for(k->in[0].dtype);
    s->counts_padding = hc_attr_int(k->attrs, "count_include_pad", 0);
    s->divisor = hc_attr_int(k->attrs, "divisor", 0);
    return s->counts_padding ? check_overhang(&s->pooling) : HC_OK;
}

/* An average of integers drops its fraction. */
static void divide(hc_chunk *totals, int64_t count, hc_compute compute, int64_t divisor) {
    static const hc_scalar no_parameters[HC_MAP_PARAMETERS];
    const hc_simd *simd = hc_simd_get();
    hc_chunk divisors;
    simd->load[compute][ACL_INT64](&divisors, &divisor, 0, count);
    simd->map[HC_FN_Div][compute](totals, (const void *[]){totals, &divisors}, count,
                                  no_parameters);
}

static int64_t divisor_of(const state *s, const hc_reach *r) {
    int64_t taps = 1;
    for (int d = 0; d < HC_MAX_SPATIAL; d++)
        taps *= s->counts_padding ? r[d].padded_count : r[d].count;
    return s->divisor ? s->divisor : HC_MAX(taps, 1);
}

/* Pools `count` channels of one window, whose first element is `corner` elements into x. The steps
 * of the reaches count elements too. */
static void pool_window(const hc_kernel *k, const hc_tensor *x, int64_t corner, const hc_reach *r,
                        int64_t count, hc_chunk *totals) {
    const state *s = k->state;
    const hc_simd *simd = hc_simd_get();
    bool is_maximum = k->op->variant == MAXIMUM;
    bool is_direct = x->strides[CHANNEL] == 1 && x->dtype == hc_compute_dtype(s->compute);
    hc_map_loop *combine = simd->map[is_maximum ? HC_FN_Max : HC_FN_Add][s->compute];

    int64_t taken = 0;
    hc_chunk buffer;
    for (int64_t a = 0; a < r[0].count; a++) {
        for (int64_t b = 0; b < r[1].count; b++) {
            for (int64_t c = 0; c < r[2].count; c++, taken++) {
                void *in = hc_element(x, corner + a * r[0].step + b * r[1].step + c * r[2].step);
                if (taken == 0 || !is_direct) {
                    hc_chunk *loaded = taken == 0 ? totals : &buffer;
                    simd->load[s->compute][x->dtype](loaded, in, x->strides[CHANNEL], count);
                    in = loaded;
                }
                if (taken > 0) hc_accumulate(combine, totals, in, count);
            }
        }
    }
    if (taken == 0)
        simd->load[s->compute][ACL_DOUBLE](totals, &(double){is_maximum ? -INFINITY : 0}, 0, count);
    if (!is_maximum) divide(totals, count, s->compute, divisor_of(s, r));
}

/* Neighbouring windows that cover the same taps of the image. */
typedef struct stretch {
    hc_reach reaches[HC_MAX_SPATIAL]; /* of the first. Their steps count elements. */
    int64_t corner, place;            /* its offsets in the input and in the output */
    int64_t windows;
} stretch;

static stretch stretch_at(const hc_kernel *k, int64_t position, int64_t most_windows) {
    const hc_pooling *pooling = &((const state *)k->state)->pooling;
    const hc_window *w = &pooling->window;
    const hc_tensor *x = &k->in[0], *y = &k->out[0];
    const int last = (int)w->rank - 1;
    stretch s = {.windows = 1};
    for (int d = 0; d < HC_MAX_SPATIAL; d++)
        s.reaches[d] = (hc_reach){.count = 1, .padded_count = 1};

    for (int d = last; d >= 0; d--) {
        int64_t along = position % y->dims[SPATIAL + d];
        position /= y->dims[SPATIAL + d];
        hc_reach r = hc_pooling_reach(pooling, d, along);
        if (d == last && !pooling->is_adaptive && r.count == w->size[d]) {
            int64_t room = pooling->from[d] - 1 - (r.first + (r.count - 1) * r.step);
            s.windows =
                HC_MIN(room / w->stride[d] + 1, HC_MIN(pooling->to[d] - along, most_windows));
        }
        r.step *= x->strides[SPATIAL + d];
        s.reaches[d] = r;
        s.corner += r.first * x->strides[SPATIAL + d];
        s.place += along * y->strides[SPATIAL + d];
    }
    s.corner += position * x->strides[BATCH];
    s.place += position * y->strides[BATCH];
    return s;
}

static bool has_microkernel(const hc_kernel *k) {
    const hc_tensor *x = &k->in[0], *y = &k->out[0];
    return x->strides[CHANNEL] == 1 && y->strides[CHANNEL] == 1 && x->dtype == y->dtype &&
           (x->dtype == ACL_FLOAT || x->dtype == ACL_INT8 || x->dtype == ACL_UINT8);
}

static void pool_stretch(const hc_kernel *k, const hc_tensor *x, const hc_tensor *y,
                         const stretch *windows) {
    const state *s = k->state;
    const int last = (int)s->pooling.window.rank - 1;
    hc_pooled_line line = {.result = hc_element(y, windows->place),
                           .source = hc_element(x, windows->corner),
                           .windows = windows->windows,
                           .channels = x->dims[CHANNEL],
                           .result_step = y->strides[SPATIAL + last],
                           .source_step =
                               s->pooling.window.stride[last] * x->strides[SPATIAL + last],
                           .divisor = (float)divisor_of(s, windows->reaches)};
    for (int d = 0; d < HC_MAX_SPATIAL; d++) {
        int inner_last = (d + HC_MAX_SPATIAL - 1 - last) % HC_MAX_SPATIAL;
        line.taps[inner_last] = windows->reaches[d].count;
        line.tap_steps[inner_last] = windows->reaches[d].step;
    }

    const hc_simd *simd = hc_simd_get();
    if (x->dtype != ACL_FLOAT)
        simd->pool_bytes(&line, x->dtype == ACL_INT8 ? HC_SIGN_BIT : 0);
    else if (k->op->variant == MAXIMUM)
        simd->pool_maximum(&line);
    else
        simd->pool_average(&line);
}

static void pool_in_chunks(const hc_kernel *k, const hc_tensor *x, const hc_tensor *y,
                           const stretch *window) {
    const state *s = k->state;
    for (int64_t channel = 0; channel < x->dims[CHANNEL]; channel += HC_CHUNK) {
        int64_t count = HC_MIN(HC_CHUNK, x->dims[CHANNEL] - channel);
        hc_chunk totals;
        pool_window(k, x, window->corner + channel * x->strides[CHANNEL], window->reaches, count,
                    &totals);
        hc_convert(hc_element(y, window->place + channel * y->strides[CHANNEL]), y->dtype,
                   y->strides[CHANNEL], &totals, hc_compute_dtype(s->compute), 1, count);
    }
}

static void pool_positions(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const hc_kernel *k = args->kernel;
    const hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    const bool is_quick = has_microkernel(k);

    for (int64_t position = begin; position < end;) {
        stretch windows = stretch_at(k, position, is_quick ? end - position : 1);
        if (is_quick)
            pool_stretch(k, &x, &y, &windows);
        else
            pool_in_chunks(k, &x, &y, &windows);
        position += windows.windows;
    }
}

static hc_status run(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[0], *y = &args->kernel->out[0];
    int64_t positions = hc_elements(y) / y->dims[CHANNEL];
    hc_parallel_for(positions, 2 * hc_elements(x) / positions, pool_positions, (void *)args);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    return hc_pooling_cost(&s->pooling, hc_extent(&k->operands[0], 0, SPATIAL));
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

POOL_OP(MaxPool, MAXIMUM, HC_NUMBERS, HC_POOLING_ATTRIBUTES " storage_order:i");
POOL_OP(AveragePool, AVERAGE, HC_FLOATS | HC_TYPE(ACL_INT64),
        HC_POOLING_ATTRIBUTES " count_include_pad:i divisor:i");
POOL_OP(AdaptiveAveragePool, ADAPTIVE_AVERAGE, HC_FLOATS, "output_size:I");
