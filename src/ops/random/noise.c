/* Independent random numbers, in the type and shape of the first input. An element depends only on
 * the key and on its position in row-major order. */
#include <math.h>

#include "ops/flat.h"
#include "ops/random/key.h"
#include "ops/transfer.h"

enum { LIKE, SEED };
enum { MOST_WORDS_EACH = 4, COST = 8 };

typedef struct state {
    hc_distribution distribution;
    uint64_t low, range; /* of integers */
} state;

static double rounded_to(hc_dtype dtype, double x) {
    uint64_t stored;
    hc_convert(&stored, dtype, 1, &x, ACL_DOUBLE, 1, 1);
    return hc_first_real(&(hc_tensor){.dtype = dtype, .data = &stored});
}

/* The greatest number of a type that is below `high`, so that rounding cannot reach that. */
static double ceiling_below(hc_dtype dtype, double low, double high) {
    double gap = (high - low) * 0x1p-60;
    while (gap > 0 && gap < high - low) {
        double candidate = rounded_to(dtype, high - gap);
        if (candidate < high) return candidate;
        gap *= 2;
    }
    return low;
}

static hc_status infer_like(hc_kernel *k) {
    k->out[0] = hc_dense_like(&k->in[LIKE], k->in[LIKE].dtype);
    return hc_check_key(k, SEED);
}

static hc_status infer_uniform(hc_kernel *k) {
    state *s = k->state;
    hc_dtype dtype = k->in[LIKE].dtype;
    double low = hc_attr_real(k->attrs, "low", 0), high = hc_attr_real(k->attrs, "high", 1);
    double largest = hc_traits(dtype)->largest_finite;
    HC_CHECK(-largest <= low && low <= high && high <= largest && high - low <= largest,
             "from %g to %g is not a range of %s", low, high, hc_dtype_name(dtype));

    s->distribution = (hc_distribution){
        .shift = low, .scale = high - low, .ceiling = ceiling_below(dtype, low, high)};
    return infer_like(k);
}

static hc_status infer_normal(hc_kernel *k) {
    state *s = k->state;
    s->distribution = (hc_distribution){.shift = hc_attr_real(k->attrs, "mean", 0),
                                        .scale = hc_attr_real(k->attrs, "scale", 1)};
    return infer_like(k);
}

static hc_status infer_exponential(hc_kernel *k) {
    state *s = k->state;
    double rate = hc_attr_real(k->attrs, "rate", 1);
    HC_CHECK(rate > 0, "the rate is %g, and must be positive", rate);
    s->distribution = (hc_distribution){.scale = 1 / rate};
    return infer_like(k);
}

/* Moves an integer up or down to one that a float type holds. One that cannot be is left. */
static int64_t held_by(hc_dtype dtype, int64_t x, bool upwards) {
    int digits = dtype == ACL_BF16 ? 8 : dtype == ACL_FLOAT16 ? 11 : dtype == ACL_FLOAT ? 24 : 53;
    int lost_bits = 63 - __builtin_clrsbll(x) - digits;
    if (!hc_dtype_is_float(dtype) || lost_bits <= 0) return x;

    int64_t unit = INT64_C(1) << lost_bits, below = x & -unit;
    if (!upwards || below == x) return below;
    return below <= INT64_MAX - unit ? below + unit : x;
}

static hc_status infer_integers(hc_kernel *k) {
    state *s = k->state;
    hc_dtype dtype = k->in[LIKE].dtype;
    int64_t low = hc_attr_int(k->attrs, "low", 0), high = hc_attr_int(k->attrs, "high", 2);
    HC_CHECK(low < high, "there is no integer from %lld up to %lld", (long long)low,
             (long long)high);
    HC_CHECK(hc_dtype_is_float(dtype) ||
                 (low >= hc_dtype_limit(dtype, false) && high - 1 <= hc_dtype_limit(dtype, true)),
             "%s cannot hold the integers from %lld up to %lld", hc_dtype_name(dtype),
             (long long)low, (long long)high);

    /* So that rounding a draw cannot take it out of the range. */
    int64_t least = held_by(dtype, low, true), greatest = held_by(dtype, high - 1, false);
    HC_CHECK(least <= greatest, "%s holds no integer from %lld up to %lld", hc_dtype_name(dtype),
             (long long)low, (long long)high);
    s->low = (uint64_t)least;
    s->range = (uint64_t)greatest - (uint64_t)least + 1;
    return infer_like(k);
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->out[0], k->out[0].dtype);
    return HC_OK;
}

typedef struct job {
    const state *state;
    hc_distribution_kind kind;
    hc_random_key key;
    hc_tensor out;
} job;

static void fill_part(void *context, hc_flat_part part) {
    const job *j = context;
    const hc_random_loops *loops = &hc_simd_get()->random;
    int64_t words_each = hc_compute_size(part.compute) / 4 * (j->kind == HC_NORMAL ? 2 : 1);
    uint32_t words[MOST_WORDS_EACH * HC_CHUNK];
    loops->generate(words, j->key, (uint64_t)(part.start * words_each), part.count * words_each);

    hc_chunk buffer;
    void *values = hc_flat_target(&j->out, part, &buffer);
    if (part.compute == HC_I64) {
        uint64_t *integers = values, low = j->state->low, range = j->state->range;
        for (int64_t i = 0; i < part.count; i++)
            integers[i] = low + hc_random_below(hc_word_pair(words, i), range);
    } else {
        loops->distribute[j->kind][part.compute](values, words, part.count,
                                                 &j->state->distribution);
    }
    hc_flat_commit(&j->out, part, &buffer);
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    job j = {.state = k->state,
             .kind = (hc_distribution_kind)k->op->variant,
             .key = hc_read_key(args, SEED),
             .out = hc_output(args, 0)};
    hc_compute compute = k->op == &hc_op_IntegerNoise ? HC_I64 : hc_compute_for(k->in[LIKE].dtype);
    hc_flat_parallel(hc_elements(&j.out), compute, COST, fill_part, &j);
    return HC_OK;
}

#define NOISE                                                                                      \
    .max_inputs = 3, .shape_inputs = HC_INPUT(LIKE), .ignores_values = true, .is_random = true,    \
    .state_size = sizeof(state), .plan = plan, .run = run

const hc_op hc_op_UniformNoise = {
    .name = "UniformNoise",
    .min_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "low:f high:f",
    .variant = HC_UNIFORM,
    .infer = infer_uniform,
    NOISE,
};

const hc_op hc_op_GaussianNoise = {
    .name = "GaussianNoise",
    .min_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "mean:f scale:f",
    .variant = HC_NORMAL,
    .infer = infer_normal,
    NOISE,
};

const hc_op hc_op_ExponentialNoise = {
    .name = "ExponentialNoise",
    .min_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "rate:f",
    .variant = HC_EXPONENTIAL,
    .infer = infer_exponential,
    NOISE,
};

const hc_op hc_op_IntegerNoise = {
    .name = "IntegerNoise",
    .min_inputs = 3,
    .dtypes = HC_ARITHMETIC,
    .attributes = "low:i high:i",
    .variant = HC_UNIFORM,
    .infer = infer_integers,
    NOISE,
};
