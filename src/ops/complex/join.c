/* A complex tensor, from its real and imaginary parts. */
#include "ops/complex/kernels.h"
#include "ops/define.h"
#include "ops/transfer.h"

static hc_status infer_complex(hc_kernel *k) {
    hc_tensor shape = k->in[HC_REAL_PART];
    HC_TRY(hc_check_dtype(&k->in[HC_IMAGINARY_PART], "the imaginary part", HC_STORABLE));
    HC_TRY(hc_broadcast_shapes(&shape, &k->in[HC_IMAGINARY_PART]));

    hc_dtype dtype = (hc_dtype)hc_attr_int(k->attrs, "dtype", ACL_COMPLEX64);
    assert(hc_dtype_is_complex(dtype));
    k->out[0] = hc_dense_like(&shape, dtype);
    return HC_OK;
}

static hc_status run_complex(const hc_args *args) {
    hc_tensor z = hc_output(args, 0);
    for (hc_part part = HC_REAL_PART; part < HC_PARTS; part++) {
        hc_tensor from = hc_input(args, (int)part), to = hc_view_part(&z, part);
        hc_transfer(&to, &from);
    }
    return HC_OK;
}

const hc_op hc_op_Complex = {
    .name = "Complex",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_STORABLE,
    .attributes = "dtype:i",
    .infer = infer_complex,
    .run = run_complex,
};
