/* From float32 to the int32 with the same bits, or back. Quantised products take their scales
 * so. */
#include <string.h>

#include "ops/define.h"

static hc_dtype other_type(const hc_kernel *k) {
    return k->in[0].dtype == ACL_FLOAT ? ACL_INT32 : ACL_FLOAT;
}

static hc_status infer(hc_kernel *k) {
    k->out[0] = hc_dense_like(&k->in[0], other_type(k));
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], k->in[0].dtype);
    hc_kernel_stage_dense(k, &k->out[0], other_type(k));
    return HC_OK;
}

static hc_status run(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    memcpy(y.data, x.data, hc_dense_bytes(&x));
    return HC_OK;
}

const hc_op hc_op_FloatBits = {
    .name = "FloatBits",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_TYPE(ACL_FLOAT) | HC_TYPE(ACL_INT32),
    .infer = infer,
    .plan = plan,
    .run = run,
};
