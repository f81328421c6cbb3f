/* Operators that rank the elements along an axis. Ties go to the lower index. NaN sorts as the
 * greatest value, and wins both ArgMax and ArgMin. */
#include "ops/reduce/sort.h"
#include "ops/rows.h"

enum { LEAST_CAPACITY = 256 };
enum { LEAST, GREATEST };
enum { KTH, MEDIAN, MEDIAN_OF_NUMBERS };

typedef struct state {
    int axis;
    bool descending, last_wins;
    int choice;    /* of ArgKth */
    int64_t place; /* in sorted order, for KTH */
    hc_rows x, values, indices;
    int64_t capacity;
    hc_thread_scratch entries; /* `capacity` of them, and as many spare */
} state;

static void plan_input(hc_kernel *k) {
    state *s = k->state;
    s->x = hc_rows_plan(k, &k->in[0], 1U << s->axis, hc_compute_for(k->in[0].dtype));
}

static void plan_entries(hc_kernel *k, int64_t capacity) {
    state *s = k->state;
    s->capacity = capacity;
    s->entries = hc_kernel_thread_scratch(k, 2 * (size_t)capacity * sizeof(hc_sort_entry));
}

/* Sorts the first `wanted` of a row. Whenever the buffer fills, only its best are kept, and the
 * last of those sets the bar for the rest. */
static void select_best(const state *s, const void *row, int64_t wanted, hc_sort_entry *best) {
    const hc_compute compute = s->x.compute;
    const uint64_t flip = s->descending ? UINT64_MAX : 0;
    const int64_t length = s->x.length, capacity = s->capacity;
    uint64_t bar = UINT64_MAX;
    int64_t count = 0;

    for (int64_t i = 0; i < length; i++) {
        uint64_t key = hc_sort_key(compute, row, i) ^ flip;
        if (key > bar) continue;
        if (count == capacity) {
            hc_sort_entries(best, best + capacity, count);
            count = wanted;
            bar = best[wanted - 1].key;
        }
        best[count++] = (hc_sort_entry){.key = key, .index = i};
    }
    hc_sort_entries(best, best + capacity, count);
}

/* ---- TopK ---- */

static hc_status infer_top(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    hc_int_list wanted;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), shape.rank, &s->axis));
    HC_TRY(hc_kernel_ints(k, "k", 1, &wanted));
    HC_CHECK(k->output_count == 2, "it has two outputs, the values and the indices");
    HC_CHECK(wanted.count == 1 && wanted.values[0] >= 0 && wanted.values[0] <= shape.dims[s->axis],
             "k is %s, and axis %d has %lld elements", HC_DIMS(wanted.values, wanted.count),
             s->axis, (long long)shape.dims[s->axis]);
    s->descending = hc_attr_int(k->attrs, "largest", 1);

    shape.dims[s->axis] = wanted.values[0];
    k->out[0] = hc_dense_like(&shape, shape.dtype);
    k->out[1] = hc_dense_like(&shape, ACL_INT64);
    return HC_OK;
}

static hc_status plan_top(hc_kernel *k) {
    state *s = k->state;
    plan_input(k);
    s->values = hc_rows_plan(k, &k->out[0], 1U << s->axis, s->x.compute);
    s->indices = hc_rows_plan(k, &k->out[1], 1U << s->axis, HC_I64);
    plan_entries(k, HC_MIN(HC_MAX(2 * s->values.length, LEAST_CAPACITY), s->x.length));
    return HC_OK;
}

static void top_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_sort_entry *best = hc_scratch_of(args, s->entries, thread);

    for (int64_t row = begin; row < end; row++) {
        const void *x = hc_row_read(args, &s->x, row, thread);
        void *values = hc_row_target(args, &s->values, row, thread);
        int64_t *indices = hc_row_target(args, &s->indices, row, thread);
        select_best(s, x, s->values.length, best);

        for (int64_t i = 0; i < s->values.length; i++) {
            indices[i] = best[i].index;
            if (s->x.compute == HC_F32)
                ((float *)values)[i] = ((const float *)x)[indices[i]];
            else
                memcpy((int64_t *)values + i, (const int64_t *)x + indices[i], sizeof(int64_t));
        }
        hc_row_commit(args, &s->values, row, thread);
        hc_row_commit(args, &s->indices, row, thread);
    }
}

static hc_status run_top(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 8 * s->x.length, top_rows, (void *)args);
    return HC_OK;
}

/* The result is always sorted, which "sorted" = 0 allows too. */
const hc_op hc_op_TopK = {
    .name = "TopK",
    .min_inputs = 1,
    .max_inputs = 2,
    .max_outputs = 2,
    .dtypes = HC_ARITHMETIC,
    .attributes = "axis:i k:i largest:i sorted:i",
    .shape_inputs = HC_INPUT(1),
    .state_size = sizeof(state),
    .infer = infer_top,
    .plan = plan_top,
    .run = run_top,
};

/* ---- One index for each row ---- */

static hc_status infer_one_index(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), shape.rank, &s->axis));
    HC_CHECK(shape.dims[s->axis] > 0, "axis %d of %s is empty", s->axis, HC_SHAPE(&shape));

    shape.dims[s->axis] = 1;
    if (!hc_attr_int(k->attrs, "keepdims", 1)) shape = hc_view_remove(&shape, s->axis);
    k->out[0] = hc_dense_like(&shape, ACL_INT64);
    return HC_OK;
}

static hc_status plan_one_index(hc_kernel *k) {
    plan_input(k);
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    return HC_OK;
}

static hc_status infer_best(hc_kernel *k) {
    state *s = k->state;
    s->descending = k->op->variant == GREATEST;
    s->last_wins = hc_attr_int(k->attrs, "select_last_index", 0);
    return infer_one_index(k);
}

/* Inlined, so that the type is not looked at for each element. */
static inline __attribute__((always_inline)) int64_t find_best(const state *s, hc_compute compute,
                                                               const void *row) {
    const uint64_t flip = s->descending ? UINT64_MAX : 0;
    hc_sort_entry best = {.key = UINT64_MAX};
    for (int64_t i = 0; i < s->x.length; i++) {
        uint64_t key = hc_is_nan_at(compute, row, i) ? 0 : hc_sort_key(compute, row, i) ^ flip;
        if (key < best.key || (key == best.key && s->last_wins))
            best = (hc_sort_entry){.key = key, .index = i};
    }
    return best.index;
}

static void best_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t *indices = hc_output(args, 0).data;
    for (int64_t row = begin; row < end; row++) {
        const void *x = hc_row_read(args, &s->x, row, thread);
        indices[row] =
            s->x.compute == HC_F32 ? find_best(s, HC_F32, x) : find_best(s, s->x.compute, x);
    }
}

static hc_status run_best(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 4 * s->x.length, best_rows, (void *)args);
    return HC_OK;
}

#define BEST_OP(op_name, which)                                                                    \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 1,                                                \
                                   .dtypes = HC_ARITHMETIC,                                        \
                                   .attributes = "axis:i keepdims:i select_last_index:i",          \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (which),                                             \
                                   .infer = infer_best,                                            \
                                   .plan = plan_one_index,                                         \
                                   .run = run_best}

BEST_OP(ArgMax, GREATEST);
BEST_OP(ArgMin, LEAST);

/* ---- ArgKth: where the k-th least element is, counting from 1, or the lower median ---- */

static hc_status infer_kth(hc_kernel *k) {
    static const char *const choices[] = {"kth", "median", "nanmedian", NULL};
    state *s = k->state;
    HC_TRY(infer_one_index(k));
    HC_TRY(hc_attr_choice(k->attrs, "choice", choices, &s->choice));
    if (s->choice != KTH) return HC_OK;

    int64_t ordinal = hc_attr_int(k->attrs, "k", 1), length = k->in[0].dims[s->axis];
    HC_CHECK(ordinal >= 1 && ordinal <= length, "k is %lld, and must be from 1 to %lld",
             (long long)ordinal, (long long)length);
    s->place = ordinal - 1;
    return HC_OK;
}

static hc_status plan_kth(hc_kernel *k) {
    plan_entries(k, k->in[0].dims[((const state *)k->state)->axis]);
    return plan_one_index(k);
}

/* The median of a row with a NaN is its first NaN, which sorts just after the numbers. */
static int64_t chosen_place(const state *s, const void *row, const hc_sort_entry *sorted) {
    if (s->choice == KTH) return s->place;
    int64_t length = s->x.length, numbers = length;
    while (numbers > 0 && hc_is_nan_at(s->x.compute, row, sorted[numbers - 1].index)) numbers--;

    if (s->choice == MEDIAN && numbers < length) return numbers;
    return ((numbers ? numbers : length) - 1) / 2;
}

static void kth_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_sort_entry *sorted = hc_scratch_of(args, s->entries, thread);
    int64_t *indices = hc_output(args, 0).data;

    for (int64_t row = begin; row < end; row++) {
        const void *x = hc_row_read(args, &s->x, row, thread);
        select_best(s, x, s->x.length, sorted);
        indices[row] = sorted[chosen_place(s, x, sorted)].index;
    }
}

static hc_status run_kth(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 8 * s->x.length, kth_rows, (void *)args);
    return HC_OK;
}

const hc_op hc_op_ArgKth = {
    .name = "ArgKth",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_ARITHMETIC,
    .attributes = "axis:i keepdims:i choice:s k:i",
    .state_size = sizeof(state),
    .infer = infer_kth,
    .plan = plan_kth,
    .run = run_kth,
};
