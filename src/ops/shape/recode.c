/* Changes of type that a Cast does not make.
 *
 *   BitCast      the same bits, as the type "to"
 *   FloatBits    likewise from float32 to int32, or back
 *   NarrowFloat  ONNX's Cast to a float of 8 bits or fewer, which by default saturates */
#include <string.h>

#include "ops/define.h"
#include "ops/low_bit.h"

typedef struct state {
    hc_dtype to;
    hc_narrowing narrowing;
} state;

static hc_status read_target(hc_kernel *k, int64_t fallback, hc_dtypes allowed) {
    state *s = k->state;
    int64_t to = hc_attr_int(k->attrs, "to", fallback);
    HC_CHECK(to >= 0 && to < HC_DTYPE_LIMIT && hc_dtype_in((hc_dtype)to, allowed),
             "cannot cast to type %lld", (long long)to);
    s->to = (hc_dtype)to;
    k->out[0] = hc_dense_like(&k->in[0], s->to);
    return HC_OK;
}

static hc_status infer_float_bits(hc_kernel *k) {
    return read_target(k, k->in[0].dtype == ACL_FLOAT ? ACL_INT32 : ACL_FLOAT, k->op->dtypes);
}

static hc_status infer_bit_cast(hc_kernel *k) {
    HC_TRY(read_target(k, ACL_DT_UNDEFINED, k->op->dtypes));
    hc_dtype from = k->in[0].dtype, to = k->out[0].dtype;
    HC_CHECK(hc_traits(from)->bits == hc_traits(to)->bits, "%s and %s differ in width",
             hc_dtype_name(from), hc_dtype_name(to));
    return HC_OK;
}

static hc_status plan_bits(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], k->in[0].dtype);
    hc_kernel_stage_dense(k, &k->out[0], ((const state *)k->state)->to);
    return HC_OK;
}

static hc_status copy_bits(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    memcpy(y.data, x.data, hc_dense_bytes(&x));
    return HC_OK;
}

static hc_status infer_narrowing(hc_kernel *k) {
    static const char *const modes[] = {
        [HC_POWER_ABOVE] = "up", [HC_POWER_BELOW] = "down", [HC_POWER_NEAREST] = "nearest", NULL};
    int mode;
    HC_TRY(hc_attr_choice(k->attrs, "round_mode", modes, &mode));
    ((state *)k->state)->narrowing =
        (hc_narrowing){.saturates = hc_attr_int(k->attrs, "saturate", 1) != 0,
                       .power_rounding = (hc_power_rounding)mode};
    return read_target(k, ACL_DT_UNDEFINED, HC_LOW_BIT_FLOATS);
}

static hc_status plan_narrowing(hc_kernel *k) {
    bool is_single = hc_compute_for(k->in[0].dtype) == HC_F32;
    hc_kernel_stage_dense(k, &k->in[0], is_single ? ACL_FLOAT : ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->out[0], ((const state *)k->state)->to);
    return HC_OK;
}

static void narrow_part(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const hc_tensor x = hc_input(args, 0);
    uint8_t *y = hc_output(args, 0).data;
    for (int64_t i = begin; i < end; i++) {
        double number = x.dtype == ACL_FLOAT ? ((float *)x.data)[i] : ((double *)x.data)[i];
        y[i] = hc_narrow_float(number, s->to, s->narrowing);
    }
}

static hc_status run_narrowing(const hc_args *args) {
    enum { COST = 16 };
    hc_parallel_for(hc_elements(&args->kernel->in[0]), COST, narrow_part, (void *)args);
    return HC_OK;
}

const hc_op hc_op_BitCast = {
    .name = "BitCast",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_MODEL_TYPES,
    .attributes = "to:i",
    .state_size = sizeof(state),
    .infer = infer_bit_cast,
    .plan = plan_bits,
    .run = copy_bits,
};

const hc_op hc_op_FloatBits = {
    .name = "FloatBits",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_TYPE(ACL_FLOAT) | HC_TYPE(ACL_INT32),
    .state_size = sizeof(state),
    .infer = infer_float_bits,
    .plan = plan_bits,
    .run = copy_bits,
};

const hc_op hc_op_NarrowFloat = {
    .name = "NarrowFloat",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_MODEL_TYPES,
    .attributes = "to:i saturate:i round_mode:s",
    .state_size = sizeof(state),
    .infer = infer_narrowing,
    .plan = plan_narrowing,
    .run = run_narrowing,
};
