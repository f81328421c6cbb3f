/* UniquePadded finds the distinct rows of a matrix, in sorted order. With "consecutive" it only
 * merges equal neighbours. NaN equals nothing. The lists have room for every row, and end in zeros.
 */
#include "ops/define.h"
#include "ops/reduce/sort.h"

enum { FIRST_ROWS, INVERSE, COUNTS, FOUND, OUTPUTS };

typedef struct state {
    bool is_consecutive;
    size_t entries; /* in the workspace: one for each row, and as many spare */
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[0];
    HC_CHECK(x->rank == 2, "the input is %s, and must be a matrix", HC_SHAPE(x));
    HC_CHECK(k->output_count == OUTPUTS, "it has %d outputs", OUTPUTS);
    s->is_consecutive = hc_attr_int(k->attrs, "consecutive", 0);

    for (int i = 0; i < FOUND; i++) k->out[i] = hc_dense(ACL_INT64, 1, x->dims);
    k->out[FOUND] = hc_dense(ACL_INT64, 1, &(int64_t){1});
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_kernel_stage_dense(k, &k->in[0], hc_compute_dtype(hc_compute_for(k->in[0].dtype)));
    for (int i = 0; i < OUTPUTS; i++) hc_kernel_stage_dense(k, &k->out[i], ACL_INT64);
    if (!s->is_consecutive)
        s->entries = hc_kernel_scratch(k, 2 * (size_t)k->in[0].dims[0] * sizeof(hc_sort_entry));
    return HC_OK;
}

/* A stable sort by each column in turn, from the last. */
static void sort_rows(const hc_tensor *x, hc_sort_entry *order) {
    hc_compute compute = hc_compute_for(x->dtype);
    int64_t count = x->dims[0], width = x->dims[1];
    for (int64_t i = 0; i < count; i++) order[i].index = i;

    for (int64_t column = width; column-- > 0;) {
        for (int64_t i = 0; i < count; i++)
            order[i].key = hc_sort_key(compute, x->data, order[i].index * width + column);
        hc_sort_entries(order, order + count, count);
    }
}

static bool rows_differ(const hc_tensor *x, hc_compute compute, int64_t a, int64_t b) {
    int64_t width = x->dims[1];
    for (int64_t column = 0; column < width; column++) {
        int64_t here = a * width + column, there = b * width + column;
        if (hc_sort_key(compute, x->data, here) != hc_sort_key(compute, x->data, there) ||
            hc_is_nan_at(compute, x->data, here))
            return true;
    }
    return false;
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, 0);
    hc_compute compute = hc_compute_for(x.dtype);
    int64_t *first_rows = hc_output(args, FIRST_ROWS).data;
    int64_t *inverse = hc_output(args, INVERSE).data;
    int64_t *counts = hc_output(args, COUNTS).data;
    hc_sort_entry *order = s->is_consecutive ? NULL : hc_scratch(args, s->entries);
    if (order) sort_rows(&x, order);

    int64_t found = 0, previous = 0;
    for (int64_t i = 0; i < x.dims[0]; i++) {
        int64_t row = order ? order[i].index : i;
        if (i == 0 || rows_differ(&x, compute, row, previous)) {
            first_rows[found] = row;
            counts[found++] = 0;
        }
        counts[found - 1]++;
        inverse[row] = found - 1;
        previous = row;
    }

    for (int64_t i = found; i < x.dims[0]; i++) first_rows[i] = counts[i] = 0;
    *(int64_t *)hc_output(args, FOUND).data = found;
    return HC_OK;
}

const hc_op hc_op_UniquePadded = {
    .name = "UniquePadded",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = OUTPUTS,
    .dtypes = HC_ARITHMETIC,
    .attributes = "consecutive:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
