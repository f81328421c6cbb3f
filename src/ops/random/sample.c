/* Random indices: a permutation, and draws from rows of weights. */
#include <math.h>
#include <string.h>

#include "ops/random/key.h"
#include "ops/rows.h"

static hc_status infer_permutation(hc_kernel *k) {
    int64_t count = hc_attr_int(k->attrs, "count", 0);
    HC_TRY(hc_shape_check(1, &count));
    k->out[0] = hc_dense(ACL_INT64, 1, &count);
    return hc_check_key(k, 0);
}

static hc_status plan_permutation(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    return HC_OK;
}

/* The inside-out form of the Fisher-Yates shuffle. */
static hc_status run_permutation(const hc_args *args) {
    hc_tensor out = hc_output(args, 0);
    hc_random_reader reader = hc_random_seek(hc_read_key(args, 0), 0);
    int64_t *order = out.data;
    for (int64_t i = 0; i < out.dims[0]; i++) {
        uint64_t other = hc_random_below(hc_random_next(&reader), (uint64_t)i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    return HC_OK;
}

/* ---- Categories ----
 *
 * A row's n weights are nodes n to 2n - 1 of a tree, where node i is the sum of nodes 2i and
 * 2i + 1. So drawing a category, or taking it out, needs about log n steps. */

enum { WEIGHTS, SEED };
enum { ROOT = 1 };

typedef struct state {
    bool replaces;
    hc_rows weights, samples;
    hc_thread_scratch tree;
} state;

static hc_status infer_categories(hc_kernel *k) {
    state *s = k->state;
    hc_tensor shape = k->in[WEIGHTS];
    HC_CHECK(shape.rank == 1 || shape.rank == 2, "the weights are %s, and must have 1 or 2 axes",
             HC_SHAPE(&shape));

    int64_t categories = shape.dims[shape.rank - 1], count = hc_attr_int(k->attrs, "count", 1);
    s->replaces = hc_attr_int(k->attrs, "replacement", 0);
    HC_CHECK(count > 0 && categories > 0 && (s->replaces || count <= categories),
             "%lld samples cannot be drawn from %lld categories", (long long)count,
             (long long)categories);

    shape.dims[shape.rank - 1] = count;
    HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    k->out[0] = hc_dense_like(&shape, ACL_INT64);
    return hc_check_key(k, SEED);
}

static hc_status plan_categories(hc_kernel *k) {
    state *s = k->state;
    unsigned last = 1U << (k->out[0].rank - 1);
    s->weights = hc_rows_plan(k, &k->in[WEIGHTS], last, HC_F64);
    s->samples = hc_rows_plan(k, &k->out[0], last, HC_I64);
    s->tree = hc_kernel_thread_scratch(k, 2 * (size_t)s->weights.length * sizeof(double));
    return HC_OK;
}

/* False if the weights are not those of a distribution. */
static bool build_tree(double *tree, const double *weights, int64_t count) {
    bool has_negative = false;
    for (int64_t i = 0; i < count; i++) has_negative |= weights[i] < 0;

    memcpy(tree + count, weights, (size_t)count * sizeof *tree);
    for (int64_t node = count - 1; node >= ROOT; node--)
        tree[node] = tree[2 * node] + tree[2 * node + 1];
    return !has_negative && isfinite(tree[ROOT]) && tree[ROOT] > 0;
}

/* However the sums were rounded, it never gives a category with no weight. */
static int64_t draw_category(const double *tree, int64_t count, uint64_t bits) {
    double target = (double)(bits >> 11) * 0x1p-53 * tree[ROOT];
    int64_t node = ROOT;
    while (node < count) {
        int64_t left = 2 * node, right = left + 1;
        bool goes_left = target < tree[left] || tree[right] == 0;
        if (!goes_left) target -= tree[left];
        node = goes_left ? left : right;
    }
    return node - count;
}

static void remove_category(double *tree, int64_t count, int64_t category) {
    tree[count + category] = 0;
    for (int64_t node = (count + category) / 2; node >= ROOT; node /= 2)
        tree[node] = tree[2 * node] + tree[2 * node + 1];
}

static void draw_row(const state *s, const double *weights, double *tree, hc_random_reader *reader,
                     int64_t *samples) {
    int64_t count = s->weights.length, drawn = 0;
    for (; drawn < s->samples.length && tree[ROOT] > 0; drawn++) {
        samples[drawn] = draw_category(tree, count, hc_random_next(reader));
        if (!s->replaces) remove_category(tree, count, samples[drawn]);
    }

    /* As in PyTorch, those with no weight follow once the others are used up. */
    for (int64_t category = 0; drawn < s->samples.length; category++)
        if (weights[category] == 0) samples[drawn++] = category;
}

typedef struct job {
    const hc_args *args;
    hc_random_key key;
    atomic_bool has_bad_row;
} job;

static void draw_rows(void *context, int64_t begin, int64_t end, int thread) {
    job *j = context;
    const state *s = j->args->kernel->state;
    double *tree = hc_scratch_of(j->args, s->tree, thread);
    for (int64_t row = begin; row < end; row++) {
        const double *weights = hc_row_read(j->args, &s->weights, row, thread);
        if (!build_tree(tree, weights, s->weights.length)) {
            j->has_bad_row = true;
            return;
        }

        hc_random_reader reader = hc_random_seek(j->key, (uint64_t)(row * s->samples.length));
        draw_row(s, weights, tree, &reader, hc_row_target(j->args, &s->samples, row, thread));
        hc_row_commit(j->args, &s->samples, row, thread);
    }
}

static hc_status run_categories(const hc_args *args) {
    const state *s = args->kernel->state;
    job j = {.args = args, .key = hc_read_key(args, SEED)};
    hc_parallel_for(s->weights.count, 4 * s->weights.length + 32 * s->samples.length, draw_rows,
                    &j);
    HC_CHECK(!j.has_bad_row,
             "a row of weights has a negative number, an infinity, NaN or only zeros");
    return HC_OK;
}

const hc_op hc_op_RandomPermutation = {
    .name = "RandomPermutation",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_TYPE(ACL_INT64),
    .attributes = "count:i",
    .is_random = true,
    .infer = infer_permutation,
    .plan = plan_permutation,
    .run = run_permutation,
};

const hc_op hc_op_RandomCategories = {
    .name = "RandomCategories",
    .min_inputs = 3,
    .max_inputs = 3,
    .dtypes = HC_FLOATS,
    .attributes = "count:i replacement:i",
    .is_random = true,
    .state_size = sizeof(state),
    .infer = infer_categories,
    .plan = plan_categories,
    .run = run_categories,
};
