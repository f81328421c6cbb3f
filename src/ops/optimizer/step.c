/* An optimiser's step for one weight, in one pass over its arrays. */
#include "ops/optimizer/step.h"

#include <math.h>

#include "ops/flat.h"
#include "ops/transfer.h"

typedef struct state {
    hc_step_factors factors; /* before Adam's corrections for bias */
    double beta1, beta2;
} state;

static hc_status check_operands(const hc_kernel *k) {
    const hc_tensor *weight = &k->in[HC_STEP_WEIGHT];
    for (int i = 0; i < HC_STEP_ARRAYS; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "a gradient or an optimiser's state", HC_NARROW_FLOATS));
        HC_CHECK(!hc_present(&k->in[i]) || hc_same_shape(&k->in[i], weight),
                 "a weight is %s, and its gradient or state is %s", HC_SHAPE(weight),
                 HC_SHAPE(&k->in[i]));
    }

    for (int i = HC_STEP_ARRAYS; i < HC_STEP_INPUTS; i++) {
        HC_TRY(hc_check_dtype(&k->in[i], "a step or a scale", HC_ARITHMETIC));
        HC_CHECK(!hc_present(&k->in[i]) || hc_elements(&k->in[i]) == 1,
                 "a step or a scale is %s, and must be one number", HC_SHAPE(&k->in[i]));
    }
    return HC_OK;
}

static hc_status infer_outputs(hc_kernel *k, int count) {
    HC_TRY(check_operands(k));
    HC_CHECK(k->output_count == count, "it must have %d outputs", count);

    const hc_tensor *weight = &k->in[HC_STEP_WEIGHT];
    for (int i = 0; i < count; i++) {
        k->out[i] = hc_dense_like(weight, hc_present(&k->in[i]) ? k->in[i].dtype : weight->dtype);
        hc_lay_out(&k->out[i], hc_order_of(weight));
    }

    /* An empty output takes no memory and no time. */
    if (!hc_present(&k->in[HC_STEP_GRADIENT_SCALE]))
        k->out[HC_STEP_GRADIENT] = hc_dense(ACL_FLOAT, 1, &(int64_t){0});
    return HC_OK;
}

static float gradient_sign(const hc_kernel *k) {
    return hc_attr_int(k->attrs, "maximize", 0) ? -1 : 1;
}

static hc_status infer_adam(hc_kernel *k) {
    state *s = k->state;
    HC_CHECK(hc_present(&k->in[HC_STEP_NUMBER]), "the step is missing");
    double rate = hc_attr_real(k->attrs, "lr", 1e-3);
    double decay = hc_attr_real(k->attrs, "weight_decay", 0);

    s->beta1 = hc_attr_real(k->attrs, "beta1", 0.9);
    s->beta2 = hc_attr_real(k->attrs, "beta2", 0.999);
    s->factors = (hc_step_factors){.sign = gradient_sign(k),
                                   .momentum_kept = (float)s->beta1,
                                   .momentum_gain = (float)(1 - s->beta1),
                                   .rate = (float)rate,
                                   .weight_kept = (float)(1 - rate * decay),
                                   .variance_kept = (float)s->beta2,
                                   .variance_gain = (float)(1 - s->beta2),
                                   .epsilon = (float)hc_attr_real(k->attrs, "eps", 1e-8)};

    bool has_peak = hc_present(&k->in[HC_STEP_PEAK_VARIANCE]);
    return infer_outputs(k, has_peak ? HC_STEP_ARRAYS : HC_STEP_PEAK_VARIANCE);
}

static hc_status infer_sgd(hc_kernel *k) {
    state *s = k->state;
    bool is_first = !hc_present(&k->in[HC_STEP_MOMENTUM]);
    float momentum = (float)hc_attr_real(k->attrs, "momentum", 0);
    double dampening = is_first ? 0 : hc_attr_real(k->attrs, "dampening", 0);

    s->factors = (hc_step_factors){.sign = gradient_sign(k),
                                   .decay = (float)hc_attr_real(k->attrs, "weight_decay", 0),
                                   .momentum_kept = momentum,
                                   .momentum_gain = (float)(1 - dampening),
                                   .rate = (float)hc_attr_real(k->attrs, "lr", 1e-3),
                                   .is_nesterov = hc_attr_int(k->attrs, "nesterov", 0),
                                   .lookahead = momentum};
    return infer_outputs(k, HC_STEP_VARIANCE);
}

/* Arrays that lie as the weight does, as they nearly always will, are used where they are. */
static hc_status plan(hc_kernel *k) {
    hc_order order = hc_order_of(&k->in[HC_STEP_WEIGHT]);
    for (int i = 0; i < k->output_count; i++) {
        hc_kernel_stage(k, &k->in[i], k->in[i].dtype, order);
        if (hc_elements(&k->out[i]) > 0) hc_kernel_stage(k, &k->out[i], k->out[i].dtype, order);
    }
    return HC_OK;
}

typedef struct job {
    hc_step_loop *loop;
    hc_step_factors factors;
    int array_count;
    hc_tensor old[HC_STEP_ARRAYS], new[HC_STEP_ARRAYS];
    bool unscales;
    float gradient_scale;
} job;

static void update_part(void *context, hc_flat_part part) {
    static const hc_chunk zeros;
    const job *j = context;
    hc_chunk buffers[HC_STEP_ARRAYS];
    hc_step_arrays arrays = {.count = part.count};
    for (int i = 0; i < j->array_count; i++) {
        bool is_given = hc_present(&j->old[i]);
        arrays.old[i] = is_given ? hc_flat_read(&j->old[i], part, &buffers[i]) : zeros.f32;
        if (i != HC_STEP_GRADIENT) arrays.new[i] = hc_flat_target(&j->new[i], part, &buffers[i]);
    }

    float *unscaled = buffers[HC_STEP_GRADIENT].f32;
    if (j->unscales) {
        hc_simd_get()->optimizers.unscale(unscaled, arrays.old[HC_STEP_GRADIENT], part.count,
                                          1 / j->gradient_scale);
        arrays.old[HC_STEP_GRADIENT] = unscaled;
    }
    j->loop(&arrays, &j->factors);

    for (int i = 0; i < j->array_count; i++)
        if (i != HC_STEP_GRADIENT) hc_flat_commit(&j->new[i], part, &buffers[i]);

    const hc_tensor *gradient = &j->new[HC_STEP_GRADIENT];
    if (j->unscales)
        hc_convert(hc_element(gradient, part.start), gradient->dtype, 1, unscaled, ACL_FLOAT, 1,
                   part.count);
}

static double number_or(const hc_args *args, int input, double fallback) {
    hc_tensor t = hc_input(args, input);
    return hc_present(&t) ? hc_first_real(&t) : fallback;
}

static void step(const hc_args *args, hc_step_loop *loop, hc_step_factors factors) {
    const hc_kernel *k = args->kernel;
    job j = {.loop = loop,
             .factors = factors,
             .array_count = k->output_count,
             .unscales = hc_present(&k->in[HC_STEP_GRADIENT_SCALE]),
             .gradient_scale = (float)number_or(args, HC_STEP_GRADIENT_SCALE, 1)};
    for (int i = 0; i < j.array_count; i++) {
        j.old[i] = hc_input(args, i);
        j.new[i] = hc_output(args, i);
    }

    hc_flat_parallel(hc_elements(&j.old[HC_STEP_WEIGHT]), HC_F32, 2 * (int64_t)j.array_count,
                     update_part, &j);
}

static hc_status run_adam(const hc_args *args) {
    const state *s = args->kernel->state;
    double number = number_or(args, HC_STEP_NUMBER, 0) + 1;
    hc_step_factors factors = s->factors;
    factors.rate = (float)(factors.rate / (1 - pow(s->beta1, number)));
    factors.deviation_scale = (float)(1 / sqrt(1 - pow(s->beta2, number)));

    step(args, hc_simd_get()->optimizers.adam, factors);
    return HC_OK;
}

static hc_status run_sgd(const hc_args *args) {
    const state *s = args->kernel->state;
    step(args, hc_simd_get()->optimizers.sgd, s->factors);
    return HC_OK;
}

const hc_op hc_op_AdamWStep = {
    .name = "AdamWStep",
    .min_inputs = HC_STEP_PEAK_VARIANCE,
    .max_inputs = HC_STEP_INPUTS,
    .max_outputs = HC_STEP_ARRAYS,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "lr:f beta1:f beta2:f eps:f weight_decay:f maximize:i",
    .works_in_place = true,
    .state_size = sizeof(state),
    .infer = infer_adam,
    .plan = plan,
    .run = run_adam,
};

const hc_op hc_op_SgdStep = {
    .name = "SgdStep",
    .min_inputs = HC_STEP_MOMENTUM,
    .max_inputs = HC_STEP_INPUTS,
    .max_outputs = HC_STEP_VARIANCE,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "lr:f momentum:f dampening:f weight_decay:f nesterov:i maximize:i",
    .works_in_place = true,
    .state_size = sizeof(state),
    .infer = infer_sgd,
    .plan = plan,
    .run = run_sgd,
};
