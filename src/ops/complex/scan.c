/* Running sums and products of complex numbers, kept in double precision. */
#include <complex.h>

#include "ops/complex/kernels.h"
#include "ops/define.h"
#include "ops/simd/simd.h"
#include "ops/transfer.h"

enum { CHUNK = HC_CHUNK / HC_PARTS };

typedef struct state {
    bool adds, last_only;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    assert(shape.rank > 0);
    s->last_only = hc_attr_int(k->attrs, "last_only", 0);
    s->adds = hc_attr_int(k->attrs, "adds", 0);
    assert(!s->adds || !s->last_only);
    if (s->last_only) shape.rank--;
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], k->in[0].dtype);
    hc_kernel_stage_dense(k, &k->out[0], k->out[0].dtype);
    return HC_OK;
}

/* In pairs, so that one multiplication need not wait for another. */
static double complex product_of(double complex *values, int64_t count) {
    for (; count > 1; count -= count / 2)
        for (int64_t i = 0; i < count / 2; i++) values[i] *= values[count - 1 - i];
    return values[0];
}

static void scan_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    int64_t length = x.dims[x.rank - 1];

    for (int64_t row = begin; row < end; row++) {
        double complex total = s->adds ? 0 : 1, values[CHUNK];
        for (int64_t done = 0; done < length; done += CHUNK) {
            int64_t count = HC_MIN(length - done, CHUNK), start = row * length + done;
            hc_convert(values, ACL_COMPLEX128, 1, hc_element(&x, start), x.dtype, 1, count);
            if (s->last_only) {
                total *= product_of(values, count);
                continue;
            }
            if (s->adds)
                for (int64_t i = 0; i < count; i++) values[i] = total += values[i];
            else
                for (int64_t i = 0; i < count; i++) values[i] = total *= values[i];
            hc_convert(hc_element(&y, start), y.dtype, 1, values, ACL_COMPLEX128, 1, count);
        }
        if (s->last_only) hc_convert(hc_element(&y, row), y.dtype, 1, &total, ACL_COMPLEX128, 1, 1);
    }
}

static hc_status run(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[0];
    int last = x->rank - 1;
    hc_parallel_for(hc_extent(x, 0, last), 4 * x->dims[last] + 1, scan_rows, (void *)args);
    return HC_OK;
}

const hc_op hc_op_ComplexScan = {
    .name = "ComplexScan",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_COMPLEX,
    .attributes = "adds:i last_only:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
