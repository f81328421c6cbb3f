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
    if (s->is_consecutive) return HC_OK;
    s->entries = hc_kernel_scratch(k, 2 * count * sizeof(hc_sort_entry));
    s->marks = hc_kernel_scratch(k, count);
    return HC_OK;
}

typedef struct ranking {
    hc_tensor x;
    hc_sort_entry *order, *spare;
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
    hc_sort_entries(order + first, r->spare, end - first);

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

/* Each row is stored as if it began a group, since a branch would be mispredicted. Until the end,
 * `counts` has the place in the order at which each group begins. */
typedef struct groups {
    int64_t *first_rows, *inverse, *counts;
    int64_t found;
} groups;

static inline void add_row(groups *g, int64_t place, int64_t row, bool is_new) {
    g->first_rows[g->found] = row;
    g->counts[g->found] = place;
    g->found += is_new;
    g->inverse[row] = g->found - 1;
}

static groups group_sorted(const hc_args *args, groups g) {
    const state *s = args->kernel->state;
    ranking r = {.x = hc_input(args, 0),
                 .order = hc_scratch(args, s->entries),
                 .marks = hc_scratch(args, s->marks)};
    int64_t count = r.x.dims[0];
    r.spare = r.order + count;
    rank_rows(&r);
    for (int64_t i = 0; i < count; i++) add_row(&g, i, r.order[i].index, r.marks[i] != 0);
    return g;
}

#define DEFINE_GROUP_NEIGHBOURS(T)                                                                 \
    static groups group_neighbours_##T(const T *x, int64_t count, int64_t width, groups g) {       \
        add_row(&g, 0, 0, true);                                                                   \
        for (int64_t row = 1; row < count; row++) {                                                \
            bool differs = width > 0 && x[row * width] != x[(row - 1) * width];                    \
            for (int64_t i = row * width + 1; i < (row + 1) * width; i++)                          \
                differs |= x[i] != x[i - width];                                                   \
            add_row(&g, row, row, differs);                                                        \
        }                                                                                          \
        return g;                                                                                  \
    }

DEFINE_GROUP_NEIGHBOURS(float)
DEFINE_GROUP_NEIGHBOURS(double)
DEFINE_GROUP_NEIGHBOURS(int64_t)

static groups group_neighbours(const hc_tensor *x, groups g) {
    if (x->dtype == ACL_FLOAT) return group_neighbours_float(x->data, x->dims[0], x->dims[1], g);
    if (x->dtype == ACL_DOUBLE) return group_neighbours_double(x->data, x->dims[0], x->dims[1], g);
    return group_neighbours_int64_t(x->data, x->dims[0], x->dims[1], g);
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor x = hc_input(args, 0);
    int64_t count = x.dims[0];
    groups g = {.first_rows = hc_output(args, FIRST_ROWS).data,
                .inverse = hc_output(args, INVERSE).data,
                .counts = hc_output(args, COUNTS).data};
    if (count > 0) g = s->is_consecutive ? group_neighbours(&x, g) : group_sorted(args, g);

    for (int64_t i = 0; i < g.found; i++)
        g.counts[i] = (i + 1 < g.found ? g.counts[i + 1] : count) - g.counts[i];
    for (int64_t i = g.found; i < count; i++) g.first_rows[i] = g.counts[i] = 0;
    *(int64_t *)hc_output(args, FOUND).data = g.found;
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
