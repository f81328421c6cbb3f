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

static hc_status plan_dense_integers(hc_kernel *k) {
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

/* Gives how many it found. Each column is stored, and then kept or not, since a branch on the data
 * would be mispredicted. */
static int64_t list_nonzero(const hc_tensor *x, const hc_tensor *y) {
    const uint8_t *is_set = x->data;
    if (x->rank == 0) return *is_set != 0;

    int last = x->rank - 1;
    int64_t *coordinates = y->data, index[HC_MAX_RANK] = {0}, found = 0;
    int64_t *columns = coordinates + last * y->strides[0];
    const int64_t step = y->strides[1], width = x->dims[last], total = hc_elements(x);
    for (int64_t start = 0; start < total; start += width) {
        int64_t first = found;
        for (int64_t column = 0; column < width; column++) {
            columns[found * step] = column;
            found += is_set[start + column] != 0;
        }

        for (int d = 0; d < last; d++)
            for (int64_t i = first; i < found; i++)
                coordinates[d * y->strides[0] + i * step] = index[d];
        for (int d = last - 1; d >= 0 && ++index[d] == x->dims[d]; d--) index[d] = 0;
    }
    return found;
}

static hc_status run_nonzero(const hc_args *args) {
    hc_tensor x = hc_input(args, 0), y = hc_output(args, 0);
    int64_t total = hc_elements(&x), found = total ? list_nonzero(&x, &y) : 0;

    hc_tensor padding = hc_view_range(&y, 1, found, total - found);
    hc_fill(&padding, 0);
    *(int64_t *)hc_output(args, 1).data = found;
    return HC_OK;
}

/* RepeatPositions lists each position of a vector as many times as the vector says there. The
 * repeats must add up to "total". */
static hc_status infer_repeat(hc_kernel *k) {
    int64_t total = hc_attr_int(k->attrs, "total", 0);
    HC_CHECK(k->in[0].rank == 1, "the repeats are %s, and must be a vector", HC_SHAPE(&k->in[0]));
    HC_TRY(hc_shape_check(1, &total));
    k->out[0] = hc_dense(ACL_INT64, 1, &total);
    return HC_OK;
}

static hc_status run_repeat(const hc_args *args) {
    hc_tensor repeats = hc_input(args, 0), y = hc_output(args, 0);
    int64_t *positions = y.data, total = y.dims[0], done = 0;
    for (int64_t i = 0; i < repeats.dims[0]; i++) {
        int64_t times = ((const int64_t *)repeats.data)[i];
        HC_CHECK(times >= 0, "repeat %lld is %lld, which is negative", (long long)i,
                 (long long)times);
        HC_CHECK(times <= total - done, "the repeats add up to more than %lld", (long long)total);
        for (int64_t end = done + times; done < end; done++) positions[done] = i;
    }

    HC_CHECK(done == total, "the repeats add up to %lld, and not to %lld", (long long)done,
             (long long)total);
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
    .plan = plan_dense_integers,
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

const hc_op hc_op_RepeatPositions = {
    .name = "RepeatPositions",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_INDICES,
    .attributes = "total:i",
    .infer = infer_repeat,
    .plan = plan_dense_integers,
    .run = run_repeat,
};
