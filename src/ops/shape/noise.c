/* Normally distributed noise. Each run draws new numbers, unless there is a "seed". */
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
    *(state *)k->state =
        (state){hc_attr_real(k->attrs, "mean", 0), hc_attr_real(k->attrs, "scale", 1),
                hc_attr_find(k->attrs, "seed"), XXH3_64bits(&seed, sizeof seed)};
    k->out[0] = hc_dense_like(&k->in[0], k->in[0].dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->out[0], ACL_DOUBLE);
    return HC_OK;
}

/* The Box-Muller transform of a hash of each element's position. */
static hc_status run(const hc_args *args) {
    static _Atomic uint64_t draws;
    const state *s = args->kernel->state;
    hc_tensor y = hc_output(args, 0);
    uint64_t key[] = {s->is_seeded ? s->seed : draws++, 0};
    for (uint64_t count = (uint64_t)hc_elements(&y); key[1] < count; key[1]++) {
        uint64_t bits = XXH3_64bits(key, sizeof key);
        double radius = sqrt(-2 * log(((double)(bits >> 32) + 0.5) * 0x1p-32));
        ((double *)y.data)[key[1]] =
            s->mean + s->scale * radius * cos(2 * M_PI * (uint32_t)bits * 0x1p-32);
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
