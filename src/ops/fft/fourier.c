/* The signals are dealt out in shares, each with a transform of its own. */
#include "ops/fft/fourier.h"

#include <kissfft/kiss_fftr.h>
#include <math.h>
#include <string.h>

#include "ops/define.h"
#include "ops/fft/transform.h"
#include "ops/linear/left.h"
#include "ops/transfer.h"

enum { OF_PAIRS, OF_COMPLEX };

/* An operand's signals, as they lie once it is staged. */
typedef struct side {
    hc_dtype dtype; /* complex for pairs too */
    int64_t count;  /* in each signal */
} side;

typedef struct state {
    hc_transform transform;
    side in, out;
    bool is_hermitian;
    bool halves_the_work; /* KISS FFT's transform of real samples, or to them, serves */
    int64_t signals, shares;
    size_t scratch, share_size;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    bool has_pairs = k->op->variant == OF_PAIRS;
    int last = shape.rank - 1, axis = has_pairs ? last - 1 : last;
    int64_t points = hc_attr_int(k->attrs, "points", 0);
    HC_CHECK(axis >= 0 && points >= HC_MAX(shape.dims[axis], 1) && points <= HC_MOST_FFT_POINTS &&
                 (!has_pairs || shape.dims[last] == 1 || shape.dims[last] == HC_PARTS),
             "cannot transform %s over %lld points", HC_SHAPE(&shape), (long long)points);

    hc_dtype part = hc_real_dtype(shape.dtype), real = hc_dtype_promote(part, ACL_FLOAT);
    bool is_complex = has_pairs ? shape.dims[last] == HC_PARTS : part != shape.dtype;
    s->transform = (hc_transform){.dtype = hc_complex_dtype(real),
                                  .points = (int)points,
                                  .is_inverse = hc_attr_int(k->attrs, "inverse", 0)};
    s->is_hermitian = hc_attr_int(k->attrs, "hermitian", 0);
    s->signals = hc_extent(&shape, 0, axis);
    s->in = (side){.dtype = is_complex ? s->transform.dtype : real, .count = shape.dims[axis]};
    s->out = (side){.dtype = s->is_hermitian ? real : s->transform.dtype,
                    .count = hc_attr_int(k->attrs, "onesided", 0) ? points / 2 + 1 : points};
    HC_CHECK(!s->is_hermitian || (is_complex && s->in.count == points / 2 + 1),
             "%s is not half of a spectrum of %lld points", HC_SHAPE(&shape), (long long)points);

    shape.dims[axis] = s->out.count;
    if (has_pairs) shape.dims[last] = HC_PARTS;
    k->out[0] = hc_dense_like(&shape, has_pairs || s->is_hermitian ? part : hc_complex_dtype(part));
    return HC_OK;
}

static bool can_halve_the_work(const state *s) {
    const hc_transform *t = &s->transform;
    if (t->dtype != ACL_COMPLEX64 || t->points % 2 || !hc_kiss_suits(t->points / 2)) return false;
    if (t->is_inverse) return s->is_hermitian;
    return s->in.dtype == ACL_FLOAT && s->in.count == t->points;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    bool has_pairs = k->op->variant == OF_PAIRS;
    hc_kernel_stage_dense(k, &k->in[0], has_pairs ? hc_real_dtype(s->in.dtype) : s->in.dtype);
    hc_kernel_stage_dense(k, &k->out[0], has_pairs ? hc_real_dtype(s->out.dtype) : s->out.dtype);

    s->halves_the_work = can_halve_the_work(s);
    if (s->halves_the_work)
        kiss_fftr_alloc(s->transform.points, 0, NULL, &s->share_size); /* only gives the size */
    else
        s->share_size = hc_transform_plan(&s->transform);

    s->share_size = hc_round_up(s->share_size, 64);
    s->shares = HC_MIN(s->signals, hc_thread_count());
    s->scratch = hc_kernel_scratch(k, (size_t)s->shares * s->share_size);
    return HC_OK;
}

/* Makes the second half of a signal of `points` complex numbers the conjugate of the first. */
static void mirror(void *signal, hc_dtype dtype, int64_t points) {
    for (int64_t n = 1; n < points - n; n++) {
        int64_t to = HC_PARTS * (points - n), from = HC_PARTS * n;
        if (dtype == ACL_COMPLEX64) {
            float *parts = signal;
            parts[to] = parts[from];
            parts[to + 1] = -parts[from + 1];
        } else {
            double *parts = signal;
            parts[to] = parts[from];
            parts[to + 1] = -parts[from + 1];
        }
    }
}

static void transform_in_half(const state *s, kiss_fftr_cfg table, const void *x, void *y) {
    if (s->is_hermitian) {
        kiss_fftri(table, x, y);
        return;
    }
    kiss_fftr(table, x, y);
    if (s->out.count == s->transform.points) mirror(y, ACL_COMPLEX64, s->out.count);
}

static void transform_in_full(const state *s, const hc_transform *t, const void *x, void *y) {
    size_t size = hc_dtype_size(t->dtype), given = (size_t)s->in.count * size;
    if (given) hc_convert(t->samples, t->dtype, 1, x, s->in.dtype, 1, s->in.count);
    if (s->is_hermitian)
        mirror(t->samples, t->dtype, t->points);
    else
        memset((char *)t->samples + given, 0, (size_t)t->points * size - given);

    hc_transform_run(t);
    hc_convert(y, s->out.dtype, 1, t->bins, t->dtype, 1, s->out.count);
}

static void *signal_at(const hc_args *args, int operand, side s, int64_t index) {
    return hc_advance(hc_operand_data(args, operand),
                      index * s.count * (int64_t)hc_dtype_size(s.dtype));
}

static void transform_shares(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    size_t size = s->share_size;
    void *memory = hc_scratch(args, s->scratch + (size_t)begin * size);

    hc_transform t = s->transform;
    if (s->halves_the_work)
        kiss_fftr_alloc(t.points, t.is_inverse, memory, &size);
    else
        hc_transform_prepare(&t, memory);

    int64_t each = hc_divide_up(s->signals, s->shares);
    for (int64_t i = begin * each; i < HC_MIN(end * each, s->signals); i++) {
        void *x = signal_at(args, 0, s->in, i), *y = signal_at(args, 1, s->out, i);
        if (s->halves_the_work)
            transform_in_half(s, memory, x, y);
        else
            transform_in_full(s, &t, x, y);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    int64_t share_cost = 8 * hc_divide_up(s->signals, s->shares) * s->transform.points;
    hc_parallel_for(s->shares, share_cost, transform_shares, (void *)args);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    return 5 * (double)s->signals * s->transform.points * log2(s->transform.points);
}

#define FOURIER_OP(op_name, form, types, spec)                                                     \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 1,                                                \
                                   .dtypes = (types),                                              \
                                   .attributes = (spec),                                           \
                                   .variant = (form),                                              \
                                   .state_size = sizeof(state),                                    \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run,                                                     \
                                   .cost = cost}

FOURIER_OP(Fourier, OF_PAIRS, HC_FLOATS, "points:i onesided:i");
FOURIER_OP(ComplexFourier, OF_COMPLEX, HC_FLOATS | HC_COMPLEX,
           "points:i onesided:i inverse:i hermitian:i");
