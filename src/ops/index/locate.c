/* Operators that give positions. */
#include "ops/define.h"
#include "ops/transfer.h"

/* LinearIndex turns each row of coordinates into one row-major position within "dims". */
static hc_status infer_linear(hc_kernel *k) {
    hc_int_list *dims = k->state;
    const hc_tensor *x = &k->in[0];
    HC_TRY(hc_kernel_ints(k, "dims", HC_NO_INPUT, dims));
    HC_TRY(hc_shape_check(dims->count, dims->values));
    HC_CHECK(x->rank >= 1 && x->dims[x->rank - 1] == (int64_t)dims->count,
             "the indices %s do not fit %s", HC_SHAPE(x), HC_DIMS(dims->values, dims->count));
    k->out[0] = hc_dense(ACL_INT64, x->rank - 1, x->dims);
    return HC_OK;
}

static hc_status plan_linear(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], ACL_INT64);
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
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

static hc_status plan_nonzero(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], ACL_BOOL);
    if (k->out[0].dtype != ACL_INT64) hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    hc_kernel_stage_dense(k, &k->out[1], ACL_INT64);
    return HC_OK;
}

static hc_status run_nonzero(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    const uint8_t *is_set = x.data;
    int64_t *coordinates = y.data, index[HC_MAX_RANK] = {0};
    int64_t total = hc_elements(&x), found = 0;
    for (int64_t i = 0; i < total; i++) {
        if (is_set[i]) {
            for (int d = 0; d < x.rank; d++)
                coordinates[d * y.strides[0] + found * y.strides[1]] = index[d];
            found++;
        }
        for (int d = x.rank - 1; d >= 0 && ++index[d] == x.dims[d]; d--) index[d] = 0;
    }

    hc_tensor padding = hc_view_range(&y, 1, found, total - found);
    hc_fill(&padding, 0);
    *(int64_t *)hc_output(args, 1).data = found;
    return HC_OK;
}

const hc_op hc_op_LinearIndex = {
    .name = "LinearIndex",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_INDICES,
    .attributes = "dims:I",
    .state_size = sizeof(hc_int_list),
    .infer = infer_linear,
    .plan = plan_linear,
    .run = run_linear,
};

const hc_op hc_op_NonZeroPadded = {
    .name = "NonZeroPadded",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 2,
    .dtypes = HC_STORABLE,
    .infer = infer_nonzero,
    .plan = plan_nonzero,
    .run = run_nonzero,
};
