/* Loss scaling's one pass over a gradient. It gives the gradient times a factor, and a flag that
 * becomes 1 if the gradient has an infinity or NaN, and is otherwise passed on. */
#include "ops/flat.h"
#include "ops/transfer.h"

enum { GRADIENT, FLAG, FACTOR };

static hc_status infer(hc_kernel *k) {
    HC_CHECK(k->output_count == 2, "it has two outputs, the gradient and the flag");
    for (int i = FLAG; i <= FACTOR; i++)
        HC_CHECK(k->in[i].dtype == ACL_FLOAT && hc_elements(&k->in[i]) == 1,
                 "the flag and the factor must each be one float32");

    const hc_tensor *gradient = &k->in[GRADIENT];
    k->out[GRADIENT] = hc_dense_like(gradient, gradient->dtype);
    hc_lay_out(&k->out[GRADIENT], hc_order_of(gradient));
    k->out[FLAG] = hc_dense_like(&k->in[FLAG], ACL_FLOAT);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_tensor *in = &k->in[GRADIENT], *out = &k->out[GRADIENT];
    if (hc_elements(in) == 0) return HC_OK;

    hc_order order = hc_order_of(in);
    hc_kernel_stage(k, in, in->dtype, order);
    hc_kernel_stage(k, out, out->dtype, order);
    return HC_OK;
}

typedef struct job {
    hc_tensor in, out;
    float factor;
    atomic_bool has_overflowed;
} job;

static void unscale_part(void *context, hc_flat_part part) {
    job *j = context;
    hc_chunk buffer;
    const float *x = hc_flat_read(&j->in, part, &buffer);
    float *y = hc_flat_target(&j->out, part, &buffer);

    if (!hc_simd_get()->optimizers.unscale(y, x, part.count, j->factor)) j->has_overflowed = true;
    hc_flat_commit(&j->out, part, &buffer);
}

static hc_status run(const hc_args *args) {
    const float *factor = hc_operand_data(args, FACTOR), *old_flag = hc_operand_data(args, FLAG);
    float flag = *old_flag;
    job j = {.in = hc_input(args, GRADIENT), .out = hc_output(args, GRADIENT), .factor = *factor};
    hc_flat_parallel(hc_elements(&j.in), HC_F32, 2, unscale_part, &j);

    hc_tensor new_flag = hc_output(args, FLAG);
    hc_fill(&new_flag, j.has_overflowed ? 1 : flag);
    return HC_OK;
}

const hc_op hc_op_Unscale = {
    .name = "Unscale",
    .min_inputs = 3,
    .max_inputs = 3,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .works_in_place = true,
    .infer = infer,
    .plan = plan,
    .run = run,
};
