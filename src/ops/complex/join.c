/* A complex tensor, from its real and imaginary parts. */
#include "ops/complex/kernels.h"
#include "ops/define.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"
#include "ops/walk.h"

static hc_status infer_complex(hc_kernel *k) {
    hc_tensor shape = k->in[HC_REAL_PART];
    HC_TRY(hc_check_dtype(&k->in[HC_IMAGINARY_PART], "the imaginary part", HC_STORABLE));
    HC_TRY(hc_broadcast_shapes(&shape, &k->in[HC_IMAGINARY_PART]));

    hc_dtype dtype = (hc_dtype)hc_attr_int(k->attrs, "dtype", ACL_COMPLEX64);
    assert(hc_dtype_is_complex(dtype));
    k->out[0] = hc_dense_like(&shape, dtype);
    return HC_OK;
}

enum { RESULT, FIRST_PART, OPERANDS = FIRST_PART + HC_PARTS };

typedef struct job {
    hc_tensor operands[OPERANDS];
    hc_walk walk;
} job;

/* A piece at a time, so that the result passes through the cache once. */
static void join_line(void *context, const int64_t *offsets, int64_t length) {
    const job *j = context;
    const int64_t *strides = j->walk.strides[0];
    const hc_tensor *z = &j->operands[RESULT];
    hc_dtype real = hc_real_dtype(z->dtype);

    for (int64_t done = 0; done < length; done += HC_CHUNK) {
        char *to = hc_element(z, offsets[RESULT] + done * strides[RESULT]);
        for (int i = FIRST_PART; i < OPERANDS; i++, to += hc_dtype_size(real)) {
            const hc_tensor *part = &j->operands[i];
            hc_convert(to, real, HC_PARTS * strides[RESULT],
                       hc_element(part, offsets[i] + done * strides[i]), part->dtype, strides[i],
                       HC_MIN(length - done, HC_CHUNK));
        }
    }
}

static hc_status run_complex(const hc_args *args) {
    job j = {.operands = {hc_output(args, 0)}};
    for (int part = 0; part < HC_PARTS; part++) {
        hc_tensor given = hc_input(args, part);
        j.operands[FIRST_PART + part] = hc_view_broadcast(&given, &j.operands[RESULT]);
    }
    j.walk = hc_walk_plan(j.operands, OPERANDS);
    hc_walk_parallel(&j.walk, HC_PARTS, join_line, &j);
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
