/* Operators that give positions. */
#include <string.h>

#include "ops/define.h"

/* LinearIndex turns each row of coordinates into one row-major position within "dims". */
static hc_status infer_linear(hc_kernel *k) {
    hc_int_list *dims = k->state;
    const hc_tensor *x = &k->in[0];
    HC_TRY(hc_kernel_ints(k, "dims", -1, dims));
    HC_TRY(hc_shape_check(dims->count, dims->values));
    HC_CHECK(x->rank >= 1 && x->dims[x->rank - 1] == (int64_t)dims->count,
             "the indices %s do not fit %s", HC_SHAPE(x), HC_DIMS(dims->values, dims->count));
    k->out[0] = hc_dense(ACL_INT64, x->rank - 1, x->dims);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], k->op->variant);
    for (int i = 0; i < k->output_count; i++) hc_kernel_stage_dense(k, &k->out[i], ACL_INT64);
    return HC_OK;
}

static hc_status run_linear(const hc_args *args) {
    const hc_int_list *dims = args->kernel->state;
    const int64_t *next = hc_operand_data(args, 0);
    hc_tensor y = hc_output(args, 0);
    for (int64_t i = 0, count = hc_elements(&y); i < count; i++) {
        int64_t position = 0;
        for (size_t d = 0; d < dims->count; d++) {
            int64_t index = *next++, size = dims->values[d];
            HC_CHECK(index >= -size && index < size,
                     "index %lld, in row %lld, is out of range for an axis of size %lld",
                     (long long)index, (long long)i, (long long)size);
            position = position * size + (index < 0 ? index + size : index);
        }
        ((int64_t *)y.data)[i] = position;
    }
    return HC_OK;
}

/* NonZeroPadded has room for every element's coordinates, and says how many it found. */
static hc_status infer_nonzero(hc_kernel *k) {
    HC_CHECK(k->output_count == 2, "it has two outputs, the coordinates and their count");
    k->out[0] = hc_dense(ACL_INT64, 2, (int64_t[]){k->in[0].rank, hc_elements(&k->in[0])});
    k->out[1] = hc_dense(ACL_INT64, 1, &(int64_t){1});
    return HC_OK;
}

static hc_status run_nonzero(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    int64_t total = hc_elements(&x), found = 0;
    if (y.data) memset(y.data, 0, hc_dense_bytes(&y));
    for (int64_t i = 0; i < total; i++) {
        if (!((const uint8_t *)x.data)[i]) continue;
        for (int64_t d = x.rank, rest = i; y.data && d-- > 0; rest /= x.dims[d])
            ((int64_t *)y.data)[d * total + found] = rest % x.dims[d];
        found++;
    }
    *(int64_t *)hc_output(args, 1).data = found;
    return HC_OK;
}

const hc_op hc_locate_ops[] = {
    {"LinearIndex", 1, 1, 1, HC_INDICES, "dims:I", .state_size = sizeof(hc_int_list),
     .variant = ACL_INT64, .infer = infer_linear, .plan = plan, .run = run_linear},
    {"NonZeroPadded", 1, 1, 2, HC_STORABLE, .variant = ACL_BOOL, .infer = infer_nonzero,
     .plan = plan, .run = run_nonzero},
    {0},
};
