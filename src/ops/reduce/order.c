/* Operators that rank the elements along an axis. Ties go to the lower index. NaN sorts as the
 * greatest value, and wins both ArgMax and ArgMin. */
#include <math.h>
#include <string.h>

#include "ops/rows.h"

enum { LEAST_CAPACITY = 256 };

/* The lowest key comes first. */
typedef struct entry {
    uint64_t key;
    int64_t index;
} entry;

typedef struct state {
    int axis;
    bool descending, last_wins;
    hc_rows x, values, indices;
    int64_t capacity;
    hc_thread_scratch entries;
} state;

static double real_at(const state *s, const void *row, int64_t i) {
    return s->x.compute == HC_F32 ? ((const float *)row)[i] : ((const double *)row)[i];
}

static uint64_t key_at(const state *s, const void *row, int64_t i) {
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t key;
    if (s->x.compute == HC_I64) {
        key = ((const uint64_t *)row)[i] ^ sign;
    } else {
        double value = real_at(s, row, i) + 0.0; /* which makes -0 into 0 */
        memcpy(&key, &value, sizeof key);
        key = isnan(value) ? UINT64_MAX : key & sign ? ~key : key | sign;
    }
    return s->descending ? ~key : key;
}

/* A merge sort, since it must be stable and qsort may allocate. */
static void sort(entry *items, entry *spare, int64_t count) {
    if (count < 2) return;
    int64_t half = count / 2, left = 0, right = half;
    sort(items, spare, half);
    sort(items + half, spare, count - half);
    memcpy(spare, items, (size_t)half * sizeof *items);
    for (entry *next = items; left < half; next++)
        *next =
            right < count && items[right].key < spare[left].key ? items[right++] : spare[left++];
}

/* Whenever the buffer fills, only its best are kept, and they set the bar for the rest. */
static void select_best(const state *s, const void *row, entry *best) {
    int64_t count = 0, wanted = s->values.length;
    bool has_bar = false;
    for (int64_t i = 0; i < s->x.length; i++) {
        uint64_t key = key_at(s, row, i);
        if (has_bar && key >= best[wanted - 1].key) continue;
        if (count == s->capacity) {
            sort(best, best + s->capacity, count);
            count = wanted;
            has_bar = true;
        }
        best[count++] = (entry){key, i};
    }
    sort(best, best + s->capacity, count);
}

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
    hc_compute compute = hc_compute_for(k->in[0].dtype);
    s->x = hc_rows_plan(k, &k->in[0], 1U << s->axis, compute);
    s->values = hc_rows_plan(k, &k->out[0], 1U << s->axis, compute);
    s->indices = hc_rows_plan(k, &k->out[1], 1U << s->axis, HC_I64);
    s->capacity = HC_MIN(HC_MAX(2 * s->values.length, LEAST_CAPACITY), s->x.length);
    s->entries = hc_kernel_thread_scratch(k, (size_t)(s->capacity * 3 / 2) * sizeof(entry));
    return HC_OK;
}

static void top_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    entry *best = hc_scratch_of(args, s->entries, thread);
    int64_t size = hc_compute_size(s->x.compute);
    for (int64_t row = begin; row < end; row++) {
        const char *x = hc_row_read(args, &s->x, row, thread);
        char *values = hc_row_target(args, &s->values, row, thread);
        int64_t *indices = hc_row_target(args, &s->indices, row, thread);
        select_best(s, x, best);
        for (int64_t i = 0; i < s->values.length; i++) {
            memcpy(values + i * size, x + best[i].index * size, (size_t)size);
            indices[i] = best[i].index;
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

static hc_status infer_best(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[0];
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), shape.rank, &s->axis));
    HC_CHECK(shape.dims[s->axis] > 0, "axis %d of %s is empty", s->axis, HC_SHAPE(&shape));
    s->descending = k->op->variant;
    s->last_wins = hc_attr_int(k->attrs, "select_last_index", 0);
    shape.dims[s->axis] = 1;
    if (!hc_attr_int(k->attrs, "keepdims", 1)) shape = hc_view_remove(&shape, s->axis);
    k->out[0] = hc_dense_like(&shape, ACL_INT64);
    return HC_OK;
}

static hc_status plan_best(hc_kernel *k) {
    state *s = k->state;
    s->x = hc_rows_plan(k, &k->in[0], 1U << s->axis, hc_compute_for(k->in[0].dtype));
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    return HC_OK;
}

static void best_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t *indices = hc_output(args, 0).data;
    for (int64_t row = begin; row < end; row++) {
        const void *x = hc_row_read(args, &s->x, row, thread);
        entry best = {UINT64_MAX, 0};
        for (int64_t i = 0; i < s->x.length; i++) {
            uint64_t key = s->x.compute != HC_I64 && isnan(real_at(s, x, i)) ? 0 : key_at(s, x, i);
            if (key < best.key || (key == best.key && s->last_wins)) best = (entry){key, i};
        }
        indices[row] = best.index;
    }
}

static hc_status run_best(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 4 * s->x.length, best_rows, (void *)args);
    return HC_OK;
}

#define BEST_OP(op_name, greatest)                                                                 \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 1,                                                \
                                   .dtypes = HC_ARITHMETIC,                                        \
                                   .attributes = "axis:i keepdims:i select_last_index:i",          \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (greatest),                                          \
                                   .infer = infer_best,                                            \
                                   .plan = plan_best,                                              \
                                   .run = run_best}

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

BEST_OP(ArgMax, true);
BEST_OP(ArgMin, false);
