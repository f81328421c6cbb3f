/* ONNX's normal noise, which has no key among its inputs. Each run draws new numbers, unless there
 * is a "seed". Stored models have seeds, so the numbers that one gives may never change. */
#include <math.h>
#include <xxhash.h>

#include "ops/define.h"

typedef struct state {
    double mean, scale;
    bool is_seeded;
    uint64_t seed;
} state;

static hc_status infer(hc_kernel *k) {
    double seed = hc_attr_real(k->attrs, "seed", 0);
    *(state *)k->state = (state){.mean = hc_attr_real(k->attrs, "mean", 0),
                                 .scale = hc_attr_real(k->attrs, "scale", 1),
                                 .is_seeded = hc_attr_find(k->attrs, "seed"),
                                 .seed = XXH3_64bits(&seed, sizeof seed)};
    k->out[0] = hc_dense_like(&k->in[0], k->in[0].dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->out[0], ACL_DOUBLE);
    return HC_OK;
}

/* The Box-Muller transform of a hash of each element's position. */
static hc_status run(const hc_args *args) {
    static _Atomic uint64_t unseeded_runs;
    const state *s = args->kernel->state;
    uint64_t seed = s->is_seeded ? s->seed : unseeded_runs++;
    hc_tensor y = hc_output(args, 0);
    double *values = y.data;

    for (int64_t i = 0, count = hc_elements(&y); i < count; i++) {
        uint64_t key[] = {seed, (uint64_t)i};
        uint64_t bits = XXH3_64bits(key, sizeof key);
        double radius = sqrt(-2 * log(((double)(bits >> 32) + 0.5) * 0x1p-32));
        double angle = 2 * M_PI * (uint32_t)bits * 0x1p-32;
        values[i] = s->mean + s->scale * radius * cos(angle);
    }
    return HC_OK;
}

const hc_op hc_op_NormalNoise = {
    .name = "NormalNoise",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_FLOATS,
    .attributes = "mean:f scale:f seed:f",
    .shape_inputs = HC_INPUT(0),
    .ignores_values = true,
    .is_random = true,
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
