/* UniquePadded finds the distinct rows of a matrix, in sorted order. With "consecutive" it only
 * merges equal neighbours. NaN equals nothing. The lists have room for every row, and end in
 * zeros. */
#include "ops/define.h"
#include "ops/reduce/sort.h"

enum { FIRST_ROWS, INVERSE, COUNTS, FOUND, OUTPUTS };

/* How a row compares with the one before it, in the columns seen so far. Rows that both have a NaN
 * are distinct, but still tied for their order. */
enum { DIFFERS = 1, HAS_NAN = 2 };

typedef struct state {
    bool is_consecutive;
    size_t entries; /* in the workspace: one for each row, and as many spare to sort them */
    size_t marks;   /* likewise, one for each row */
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

    size_t count = (size_t)k->in[0].dims[0];
    s->entries = hc_kernel_scratch(k, (s->is_consecutive ? 1 : 2) * count * sizeof(hc_sort_entry));
    s->marks = hc_kernel_scratch(k, count);
    return HC_OK;
}

typedef struct ranking {
    hc_tensor x;
    hc_sort_entry *order, *spare; /* there is no spare if the rows stay as they are */
    uint8_t *marks;
} ranking;

/* Tells apart, by one more column, the rows from `first` up to `end`, which are tied so far. */
static void break_ties(const ranking *r, int64_t first, int64_t end, int64_t column) {
    const hc_compute compute = hc_compute_for(r->x.dtype);
    const int64_t width = r->x.dims[1];
    const void *numbers = hc_element(&r->x, column);
    hc_sort_entry *order = r->order;
    uint8_t *marks = r->marks;
    for (int64_t i = first; i < end; i++)
        order[i].key = hc_sort_key(compute, numbers, order[i].index * width);
    if (r->spare) hc_sort_entries(order + first, r->spare, end - first);

    for (int64_t i = first + 1; i < end; i++) {
        if (hc_is_nan_key(compute, order[i].key)) marks[i] |= HAS_NAN;
        marks[i] |= (order[i].key != order[i - 1].key) * DIFFERS;
    }
}

static void rank_rows(const ranking *r) {
    int64_t count = r->x.dims[0];
    for (int64_t i = 0; i < count; i++) {
        r->order[i].index = i;
        r->marks[i] = i == 0 ? DIFFERS : 0;
    }

    bool has_ties = true;
    for (int64_t column = 0; column < r->x.dims[1] && has_ties; column++) {
        has_ties = false;
        for (int64_t first = 0, end = 0; first < count; first = end) {
            for (end = first + 1; end < count && !(r->marks[end] & DIFFERS);) end++;
            if (end - first == 1) continue;
            break_ties(r, first, end, column);
            has_ties = true;
        }
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, 0);
    ranking r = {
        .x = x, .order = hc_scratch(args, s->entries), .marks = hc_scratch(args, s->marks)};
    if (!s->is_consecutive && x.dims[0] > 0) r.spare = r.order + x.dims[0];
    rank_rows(&r);

    int64_t *first_rows = hc_output(args, FIRST_ROWS).data;
    int64_t *inverse = hc_output(args, INVERSE).data;
    int64_t *counts = hc_output(args, COUNTS).data;

    /* Each row is stored as if it began a group, since a branch would be mispredicted. */
    int64_t found = 0;
    for (int64_t i = 0; i < x.dims[0]; i++) {
        int64_t row = r.order[i].index;
        first_rows[found] = row;
        counts[found] = 0;
        found += r.marks[i] != 0;
        counts[found - 1]++;
        inverse[row] = found - 1;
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
