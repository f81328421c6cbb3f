/* Operators that rank the elements along an axis. Ties go to the lower index. NaN sorts as the
 * greatest value, and wins both ArgMax and ArgMin. A row is read a part at a time, so the workspace
 * grows only with the result. */
#include "ops/reduce/sort.h"
#include "ops/rows.h"
#include "ops/transfer.h"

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
    s->x = hc_rows_split(k, &k->in[0], 1U << s->axis, hc_compute_for(k->in[0].dtype));
}

/* The key of a part's greatest or least element, or of NaN if it has one. Vector instructions find
 * it, and then most parts need no closer look. */
static uint64_t extreme_key(const state *s, const void *x, int64_t count) {
    hc_compute compute = s->x.compute;
    hc_total extreme =
        hc_simd_get()->fold[s->descending ? HC_FOLD_MAX : HC_FOLD_MIN][compute](x, count);
    if (compute == HC_F32) return hc_sort_key(HC_F32, &(float){(float)extreme.real}, 0);
    return hc_sort_key(compute, &extreme, 0);
}

/* Sorts the first `wanted` of a row. Whenever the buffer fills, only its best are kept, and the
 * last of those sets the bar for the rest. */
static void select_best(const state *s, void *row, int64_t wanted, hc_sort_entry *best) {
    const hc_compute compute = s->x.compute;
    const uint64_t flip = s->descending ? UINT64_MAX : 0;
    const int64_t capacity = s->capacity;
    uint64_t bar = UINT64_MAX;
    int64_t count = 0;

    for (int64_t first = 0; first < s->x.length; first += HC_CHUNK) {
        hc_chunk buffer;
        hc_row_part part = hc_row_part_at(&s->x, row, first);
        const void *x = hc_row_part_read(&s->x, part, &buffer);
        if (bar != UINT64_MAX) {
            uint64_t extreme = extreme_key(s, x, part.count);
            if ((extreme ^ flip) > bar && !hc_is_nan_key(compute, extreme)) continue;
        }

        for (int64_t i = 0; i < part.count; i++) {
            uint64_t key = hc_sort_key(compute, x, i) ^ flip;
            if (key > bar) continue;
            if (count == capacity) {
                hc_sort_entries(best, best + capacity, count);
                count = wanted;
                bar = best[wanted - 1].key;
            }
            best[count++] = (hc_sort_entry){.key = key, .index = first + i};
        }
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
    s->values = hc_rows_split(k, &k->out[0], 1U << s->axis, s->x.compute);
    s->indices = hc_rows_split(k, &k->out[1], 1U << s->axis, HC_I64);
    s->capacity = HC_MIN(HC_MAX(2 * s->values.length, LEAST_CAPACITY), s->x.length);
    s->entries = hc_kernel_thread_scratch(k, 2 * (size_t)s->capacity * sizeof(hc_sort_entry));
    return HC_OK;
}

static inline __attribute__((always_inline)) void pick_sized(char *to, const char *row,
                                                             int64_t stride,
                                                             const hc_sort_entry *entries,
                                                             int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, row + entries[i].index * stride * size, (size_t)size);
}

/* Copies the elements that the entries name, as they are stored. */
static void pick(const state *s, void *to, const void *row, const hc_sort_entry *entries,
                 int64_t count) {
    switch (hc_dtype_size(s->x.dtype)) {
    case 1: pick_sized(to, row, s->x.stride, entries, count, 1); break;
    case 2: pick_sized(to, row, s->x.stride, entries, count, 2); break;
    case 4: pick_sized(to, row, s->x.stride, entries, count, 4); break;
    default: pick_sized(to, row, s->x.stride, entries, count, 8);
    }
}

static void top_rows(void *context, int64_t begin, int64_t end, int thread) {
    enum { ENTRY_WORDS = sizeof(hc_sort_entry) / sizeof(int64_t) };
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const hc_rows *values = &s->values, *indices = &s->indices;
    hc_sort_entry *best = hc_scratch_of(args, s->entries, thread), *spare = best + s->capacity;

    for (int64_t row = begin; row < end; row++) {
        void *x = hc_row_start(args, &s->x, row);
        select_best(s, x, values->length, best);
        pick(s, spare, x, best, values->length);

        hc_convert(hc_row_start(args, values, row), values->dtype, values->stride, spare,
                   s->x.dtype, 1, values->length);
        hc_convert(hc_row_start(args, indices, row), indices->dtype, indices->stride, &best->index,
                   ACL_INT64, ENTRY_WORDS, indices->length);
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

/* Where a key is among `count` elements. A racing stream may have changed it, so one is found
 * regardless. */
static int64_t find_key(const state *s, const void *x, int64_t count, uint64_t key) {
    const hc_compute compute = s->x.compute;
    int64_t step = s->last_wins ? -1 : 1, i = s->last_wins ? count - 1 : 0;
    for (int64_t left = count - 1; left > 0 && hc_sort_key(compute, x, i) != key; left--) i += step;
    return i;
}

static int64_t find_best(const state *s, void *row) {
    const uint64_t flip = s->descending ? UINT64_MAX : 0;
    hc_chunk buffer;
    hc_sort_entry best = {0};
    uint64_t best_rank = UINT64_MAX;

    for (int64_t first = 0; first < s->x.length; first += HC_CHUNK) {
        hc_row_part part = hc_row_part_at(&s->x, row, first);
        uint64_t key = extreme_key(s, hc_row_part_read(&s->x, part, &buffer), part.count);
        uint64_t rank = hc_is_nan_key(s->x.compute, key) ? 0 : key ^ flip;
        if (first > 0 && (rank > best_rank || (rank == best_rank && !s->last_wins))) continue;
        best = (hc_sort_entry){.key = key, .index = first};
        best_rank = rank;
    }

    hc_row_part part = hc_row_part_at(&s->x, row, best.index);
    const void *x = hc_row_part_read(&s->x, part, &buffer);
    return best.index + find_key(s, x, part.count, best.key);
}

static void best_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t *indices = hc_output(args, 0).data;
    for (int64_t row = begin; row < end; row++)
        indices[row] = find_best(s, hc_row_start(args, &s->x, row));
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

/* The elements of a row whose keys are in a range. The one that is sought has `place` of them
 * before it in sorted order. */
typedef struct key_range {
    uint64_t lowest, width; /* the highest is their sum */
    int64_t count, place;
} key_range;

enum { BUCKET_BITS = 8, BUCKETS = 1 << BUCKET_BITS, FEW_ENOUGH_TO_SORT = 48 };

/* Gives their number. */
static int64_t load_keys(const state *s, void *row, int64_t first, uint64_t *keys) {
    hc_chunk buffer;
    hc_row_part part = hc_row_part_at(&s->x, row, first);
    const void *x = hc_row_part_read(&s->x, part, &buffer);
    if (s->x.compute == HC_F32)
        for (int64_t i = 0; i < part.count; i++) keys[i] = hc_sort_key(HC_F32, x, i);
    else
        for (int64_t i = 0; i < part.count; i++) keys[i] = hc_sort_key(s->x.compute, x, i);
    return part.count;
}

/* The median of a row with a NaN is its first NaN, which sorts just after the numbers. */
static key_range whole_range(const state *s, void *row) {
    uint64_t keys[HC_CHUNK], lowest = UINT64_MAX, highest = 0;
    int64_t length = s->x.length, numbers = length;
    for (int64_t first = 0; first < length; first += HC_CHUNK) {
        for (int64_t i = 0, count = load_keys(s, row, first, keys); i < count; i++) {
            lowest = HC_MIN(lowest, keys[i]);
            highest = HC_MAX(highest, keys[i]);
            numbers -= hc_is_nan_key(s->x.compute, keys[i]);
        }
    }

    int64_t place = s->choice == KTH ? s->place : ((numbers ? numbers : length) - 1) / 2;
    if (s->choice == MEDIAN && numbers < length) place = numbers;
    return (key_range){
        .lowest = lowest, .width = highest - lowest, .count = length, .place = place};
}

/* Cuts the range into buckets, and gives the one that has the element. */
static key_range narrowed(const state *s, void *row, key_range range) {
    int width_bits = 64 - __builtin_clzll(range.width), shift = HC_MAX(width_bits - BUCKET_BITS, 0);
    uint64_t keys[HC_CHUNK];
    int64_t sizes[BUCKETS] = {0};
    for (int64_t first = 0; first < s->x.length; first += HC_CHUNK) {
        for (int64_t i = 0, count = load_keys(s, row, first, keys); i < count; i++) {
            uint64_t distance = keys[i] - range.lowest;
            sizes[(distance >> shift) % BUCKETS] += distance <= range.width;
        }
    }

    uint64_t bucket = 0;
    for (; bucket < range.width >> shift && range.place >= sizes[bucket]; bucket++)
        range.place -= sizes[bucket];
    range.lowest += bucket << shift;
    range.width = HC_MIN(range.width - (bucket << shift), (UINT64_C(1) << shift) - 1);
    range.count = sizes[bucket];
    return range;
}

static int64_t find_kth(const state *s, void *row) {
    key_range range = whole_range(s, row);
    while (range.count > FEW_ENOUGH_TO_SORT && range.width > 0) range = narrowed(s, row, range);

    /* Equal keys are in order already, so those before the one that is sought are passed over. */
    int64_t skipped = range.width == 0 ? range.place : 0, place = range.place - skipped, found = 0;
    hc_sort_entry entries[2 * FEW_ENOUGH_TO_SORT];
    uint64_t keys[HC_CHUNK];
    for (int64_t first = 0; first < s->x.length && found < FEW_ENOUGH_TO_SORT; first += HC_CHUNK) {
        for (int64_t i = 0, count = load_keys(s, row, first, keys); i < count; i++) {
            if (keys[i] - range.lowest > range.width || skipped-- > 0) continue;
            if (found < FEW_ENOUGH_TO_SORT)
                entries[found++] = (hc_sort_entry){.key = keys[i], .index = first + i};
        }
    }

    hc_sort_entries(entries, entries + FEW_ENOUGH_TO_SORT, found);
    return place < found ? entries[place].index : 0; /* a racing stream may have changed the row */
}

static void kth_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    int64_t *indices = hc_output(args, 0).data;
    for (int64_t row = begin; row < end; row++)
        indices[row] = find_kth(s, hc_row_start(args, &s->x, row));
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
    .plan = plan_one_index,
    .run = run_kth,
};
