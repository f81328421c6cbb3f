/* EmbeddingBag: the sum, mean or maximum of each bag of a table's rows. A bag is the indices from
 * one offset to the next, or to the end. The row "padding" belongs to no bag. */
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/rows.h"

enum { TABLE, INDICES, OFFSETS, WEIGHTS };
enum { RESULT, BAG_OF_INDEX, BAG_SIZES, BEST_ROWS, OUTPUTS };
enum { SUM, MEAN, MAX };
enum { ROWS_AHEAD = 8 };

typedef struct state {
    int mode;
    int64_t padding;
    hc_rows table, result;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *table = &k->in[TABLE], *indices = &k->in[INDICES], *offsets = &k->in[OFFSETS];
    const hc_tensor *weights = &k->in[WEIGHTS];
    HC_TRY(
        hc_attr_choice(k->attrs, "mode", (const char *[]){"sum", "mean", "max", NULL}, &s->mode));
    s->padding = hc_attr_int(k->attrs, "padding", -1);

    HC_TRY(hc_check_dtype(indices, "the indices", HC_INDICES));
    HC_TRY(hc_check_dtype(offsets, "the offsets", HC_INDICES));
    HC_TRY(hc_check_dtype(weights, "the weights", HC_FLOATS));
    HC_CHECK(k->output_count == OUTPUTS, "it has %d outputs", OUTPUTS);
    HC_CHECK(table->rank == 2 && indices->rank == 1 && offsets->rank == 1,
             "the table must be a matrix, and the indices and offsets vectors");
    HC_CHECK(!hc_present(weights) || (s->mode == SUM && hc_same_shape(weights, indices)),
             "only a sum takes weights, and it takes one for each index");

    int64_t bags = offsets->dims[0], width = table->dims[1];
    HC_CHECK(width > 0, "the table has no columns");
    HC_TRY(hc_shape_check(2, (int64_t[]){bags, width}));
    k->out[RESULT] = hc_dense(table->dtype, 2, (int64_t[]){bags, width});
    k->out[BAG_OF_INDEX] = hc_dense_like(indices, ACL_INT64);
    k->out[BAG_SIZES] = hc_dense_like(offsets, ACL_INT64);
    k->out[BEST_ROWS] = hc_dense(ACL_INT64, 2, (int64_t[]){bags, s->mode == MAX ? width : 0});
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_compute compute = hc_compute_for(k->in[TABLE].dtype);
    s->table = hc_rows_plan(k, &k->in[TABLE], 1U << 1, compute);
    s->result = hc_rows_plan(k, &k->out[RESULT], 1U << 1, compute);

    hc_kernel_stage_dense(k, &k->in[INDICES], ACL_INT64);
    hc_kernel_stage_dense(k, &k->in[OFFSETS], ACL_INT64);
    hc_kernel_stage_dense(k, &k->in[WEIGHTS], ACL_DOUBLE);
    for (int i = BAG_OF_INDEX; i < OUTPUTS; i++) hc_kernel_stage_dense(k, &k->out[i], ACL_INT64);
    return HC_OK;
}

static hc_status check_indices(const hc_args *args) {
    const hc_tensor *in = args->kernel->in;
    const int64_t *indices = hc_operand_data(args, INDICES);
    const int64_t *offsets = hc_operand_data(args, OFFSETS);
    int64_t count = in[INDICES].dims[0], rows = in[TABLE].dims[0];

    for (int64_t i = 0; i < count; i++)
        HC_CHECK(indices[i] >= 0 && indices[i] < rows,
                 "index %lld, at position %lld, is out of range for a table of %lld rows",
                 (long long)indices[i], (long long)i, (long long)rows);
    for (int64_t bag = 0; bag < in[OFFSETS].dims[0]; bag++) {
        bool is_in_order = bag == 0 ? offsets[bag] == 0 : offsets[bag] >= offsets[bag - 1];
        HC_CHECK(is_in_order && offsets[bag] <= count,
                 "offset %lld is %lld, and the offsets must rise from 0 to at most %lld",
                 (long long)bag, (long long)offsets[bag], (long long)count);
    }
    return HC_OK;
}

/* What was checked is clamped too, since a racing stream could change it in between. */
static int64_t clamped(int64_t value, int64_t highest) {
    return HC_MIN(HC_MAX(value, 0), highest);
}

static void add_row(const state *s, void *total, const void *row, double weight) {
    hc_map_loop *add = hc_simd_get()->map[HC_FN_Add][s->table.compute];
    add(total, (const void *[]){total, row}, s->table.length,
        (hc_scalar[HC_MAP_PARAMETERS]){{.real = weight}});
}

#define KEEP_GREATER(T)                                                                            \
    for (int64_t i = 0; i < s->table.length; i++) {                                                \
        T value = ((const T *)row)[i];                                                             \
        bool wins = is_first || value > ((T *)best)[i];                                            \
        ((T *)best)[i] = wins ? value : ((T *)best)[i];                                            \
        best_rows[i] = wins ? index : best_rows[i];                                                \
    }

static void keep_greater(const state *s, void *best, int64_t *best_rows, const void *row,
                         int64_t index, bool is_first) {
    if (s->table.compute == HC_F32) {
        KEEP_GREATER(float)
    } else {
        KEEP_GREATER(double)
    }
}

static void divide_row(const state *s, void *row, int64_t size) {
    for (int64_t i = 0; i < s->table.length; i++) {
        if (s->table.compute == HC_F32)
            ((float *)row)[i] /= (float)size;
        else
            ((double *)row)[i] /= (double)size;
    }
}

/* The processor cannot foresee which row comes next. */
static void prefetch_row(const hc_args *args, int64_t position) {
    enum { LINE = 64, MOST_BYTES = 512 };
    const state *s = args->kernel->state;
    if (position >= args->kernel->in[INDICES].dims[0]) return;

    int64_t index = ((const int64_t *)hc_operand_data(args, INDICES))[position];
    const char *row = hc_row_start(args, &s->table, clamped(index, s->table.count - 1));
    size_t bytes = HC_MIN((size_t)s->table.length * hc_dtype_size(s->table.dtype), MOST_BYTES);
    for (size_t at = 0; at < bytes; at += LINE) __builtin_prefetch(row + at);
}

/* Gives the size of the bag, whose indices are those from `first` up to `last`. */
static int64_t reduce_bag(const hc_args *args, int64_t bag, int64_t first, int64_t last,
                          int thread) {
    const state *s = args->kernel->state;
    const int64_t *indices = hc_operand_data(args, INDICES);
    const double *weights = hc_operand_data(args, WEIGHTS);
    int64_t width = s->table.length, size = 0, *best_rows = NULL;

    void *total = hc_row_target(args, &s->result, bag, thread);
    memset(total, 0, (size_t)(width * hc_compute_size(s->table.compute)));
    if (s->mode == MAX) {
        best_rows = (int64_t *)hc_output(args, BEST_ROWS).data + bag * width;
        memset(best_rows, 0, (size_t)width * sizeof *best_rows);
    }

    for (int64_t i = first; i < last; i++) {
        int64_t index = clamped(indices[i], s->table.count - 1);
        prefetch_row(args, i + ROWS_AHEAD);
        if (index == s->padding) continue;
        const void *row = hc_row_read(args, &s->table, index, thread);
        if (best_rows)
            keep_greater(s, total, best_rows, row, index, size == 0);
        else
            add_row(s, total, row, weights ? weights[i] : 1);
        size++;
    }

    if (s->mode == MEAN && size > 0) divide_row(s, total, size);
    hc_row_commit(args, &s->result, bag, thread);
    return size;
}

static void reduce_bags(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const int64_t *offsets = hc_operand_data(args, OFFSETS);
    int64_t *bag_of_index = hc_output(args, BAG_OF_INDEX).data;
    int64_t *sizes = hc_output(args, BAG_SIZES).data;
    int64_t count = args->kernel->in[INDICES].dims[0];

    for (int64_t bag = begin; bag < end; bag++) {
        int64_t first = clamped(offsets[bag], count);
        int64_t last = bag + 1 < s->result.count ? clamped(offsets[bag + 1], count) : count;
        for (int64_t i = first; i < last; i++) bag_of_index[i] = bag;
        sizes[bag] = reduce_bag(args, bag, first, last, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    int64_t bags = s->result.count, count = args->kernel->in[INDICES].dims[0];
    HC_CHECK(bags > 0, "there are %lld indices, and no bag for them", (long long)count);
    HC_TRY(check_indices(args));

    hc_parallel_for(bags, (count / bags + 1) * s->table.length, reduce_bags, (void *)args);
    return HC_OK;
}

const hc_op hc_op_EmbeddingBag = {
    .name = "EmbeddingBag",
    .min_inputs = 3,
    .max_inputs = 4,
    .max_outputs = OUTPUTS,
    .dtypes = HC_FLOATS,
    .attributes = "mode:s padding:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
