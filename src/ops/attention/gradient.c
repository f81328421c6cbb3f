/* The gradients of attention, with the weights made anew from the scores. After the inputs that
 * scores.h describes come the result's gradient, the result, and softmax's tops and sums.
 *
 * One thread takes each head of each sequence, so that no sum is shared. The gradients of k and v
 * therefore have the batch and heads of q, and the caller adds up those that belong together. The
 * fourth output is the gradient of the scores, summed over the queries if the bias is. */
#include <string.h>

#include "ops/attention/scores.h"
#include "ops/elementwise/map.h"
#include "ops/transfer.h"

enum { UPSTREAM = SHARED_INPUTS, RESULT, TOP, SUM, OF_QUERY, OF_KEY, OF_VALUE, OF_SCORES };

/* There is a side for the queries and keys, and a side for the upstream gradient and the values.
 * Each has rows for the queries, and a right factor with a line for each key. */
enum { KEY_SIDE, VALUE_SIDE, SIDES };

typedef struct side_plan {
    int64_t features;
    hc_product by_right;  /* rows * right' */
    hc_product gathering; /* rows' * a block of scores, which adds to the right's gradient */
    hc_thread_scratch rows, columns, products, sums;
} side_plan;

typedef struct state {
    hc_scores scores;
    side_plan sides[SIDES];
    hc_product by_keys; /* the scores' gradient * k */
    int64_t sum_pitch;
    hc_thread_scratch product_scratch, query_sums, result;
} state;

static hc_status check_saved(const hc_kernel *k) {
    static const char *const roles[] = {"the result's gradient", "the result", "softmax's tops",
                                        "softmax's sums"};
    for (int i = UPSTREAM; i <= SUM; i++) {
        const char *role = roles[i - UPSTREAM];
        hc_tensor shape = k->in[QUERY];
        shape.dims[HC_FEATURE] = i <= RESULT ? k->in[VALUE].dims[HC_FEATURE] : 1;
        HC_TRY(hc_check_dtype(&k->in[i], role, HC_NARROW_FLOATS));
        HC_CHECK(hc_present(&k->in[i]) && hc_same_shape(&k->in[i], &shape),
                 "%s must be %s, and not %s", role, HC_SHAPE(&shape), HC_SHAPE(&k->in[i]));
    }
    return HC_OK;
}

static hc_status check_keys_are_apart(const hc_kernel *k) {
    const hc_tensor *table = &k->in[SEQUENCES];
    const hc_sequence *sequences = table->data;
    HC_CHECK(hc_present(table) && !hc_present(&k->in[PAGES]),
             "it needs a table of sequences, and takes no pages");

    for (int64_t i = 1; i < table->dims[0] && k->in[QUERY].dims[HC_BATCH] == 1; i++)
        HC_CHECK(sequences[i].first_key >= sequences[i - 1].first_key + sequences[i - 1].keys,
                 "sequence %lld shares keys with the one before it", (long long)i);
    return HC_OK;
}

/* It stays float32 if the caller has yet to add it up. */
static hc_tensor gradient_for_each_head(const hc_tensor *t, const hc_tensor *q) {
    hc_tensor shape = *t;
    shape.dims[HC_BATCH] = q->dims[HC_BATCH];
    shape.dims[HC_HEAD] = q->dims[HC_HEAD];
    return hc_same_shape(&shape, t) ? hc_laid_out_like(t, t, t->dtype)
                                    : hc_dense_like(&shape, ACL_FLOAT);
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    HC_TRY(hc_scores_infer(k, &s->scores));
    HC_TRY(check_saved(k));
    HC_TRY(check_keys_are_apart(k));
    HC_CHECK(k->output_count > OF_VALUE - OF_QUERY, "it has at least three outputs");

    const hc_tensor *q = &k->in[QUERY], *bias = &k->in[BIAS], key = hc_scores_key(k, &s->scores);
    k->in[OF_QUERY] = hc_laid_out_like(q, q, q->dtype);
    k->in[OF_KEY] = gradient_for_each_head(&key, q);
    k->in[OF_VALUE] = gradient_for_each_head(&k->in[VALUE], q);
    if (hc_operand_count(k) <= OF_SCORES) return HC_OK;

    hc_tensor shape = s->scores.shape;
    if (bias->rank < 2 || bias->dims[bias->rank - 2] == 1) shape.dims[HC_POSITION] = 1;
    HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    k->in[OF_SCORES] = hc_dense_like(&shape, ACL_FLOAT);
    return HC_OK;
}

static hc_thread_scratch reserve_floats(hc_kernel *k, int64_t count) {
    return hc_kernel_thread_scratch(k, (size_t)count * sizeof(float));
}

/* A left factor must lie in rows. So the right's gradient is gathered transposed, from the rows
 * transposed, which are far fewer numbers than the scores. */
static side_plan plan_side(hc_kernel *k, const hc_tensor *right, int64_t keys) {
    const state *s = k->state;
    int64_t height = s->scores.block_height, features = right->dims[HC_FEATURE];
    hc_product_options options = {.may_specialize = k->may_specialize};
    hc_left rows = hc_plain_left(ACL_FLOAT, height, features, features, SCORE_PITCH);
    hc_left columns = hc_plain_left(ACL_FLOAT, features, height, height, s->sum_pitch);
    hc_matrix block = {.dtype = ACL_FLOAT, .strides = {SCORE_PITCH, 1}};

    side_plan side = {
        .features = features,
        .by_right = hc_plan_block_product(rows, hc_transposed_matrix_of(right), keys, options),
        .gathering = hc_plan_block_product(columns, block, keys, options)};
    side.rows = reserve_floats(k, height * features);
    side.columns = reserve_floats(k, height * features);
    side.products = reserve_floats(k, height * SCORE_PITCH);
    side.sums = reserve_floats(k, features * s->sum_pitch);
    return side;
}

static hc_status plan(hc_kernel *k) {
    enum { LINE = 16 }; /* floats in a cache line */
    state *s = k->state;
    const hc_tensor key = hc_scores_key(k, &s->scores);
    hc_scores_stage(k);
    if (hc_operand_count(k) > OF_SCORES) hc_kernel_stage_dense(k, &k->in[OF_SCORES], ACL_FLOAT);

    /* An odd number of lines, so that rows do not share cache sets. */
    int64_t most_keys = s->scores.shape.dims[HC_FEATURE], keys = HC_MIN(KEYS, most_keys);
    s->sum_pitch = (hc_divide_up(most_keys, LINE) | 1) * LINE;
    s->sides[KEY_SIDE] = plan_side(k, &key, keys);
    s->sides[VALUE_SIDE] = plan_side(k, &k->in[VALUE], keys);

    int64_t height = s->scores.block_height, features = key.dims[HC_FEATURE];
    hc_left gradients = hc_plain_left(ACL_FLOAT, height, keys, SCORE_PITCH, features);
    s->by_keys = hc_plan_block_product(gradients, hc_matrix_of(&key), features,
                                       (hc_product_options){.may_specialize = k->may_specialize});
    s->query_sums = reserve_floats(k, height * features);
    s->result = reserve_floats(k, s->sides[VALUE_SIDE].features);

    size_t size = s->by_keys.plan.scratch_size;
    for (int i = 0; i < SIDES; i++) {
        size = HC_MAX(size, s->sides[i].by_right.plan.scratch_size);
        size = HC_MAX(size, s->sides[i].gathering.plan.scratch_size);
    }
    s->product_scratch = hc_kernel_thread_scratch(k, size);
    return HC_OK;
}

/* ---- Running ---- */

typedef struct side_work {
    const side_plan *plan;
    int right, gradient;   /* operands */
    float *rows, *columns; /* the same numbers, both ways round */
    float *products;       /* [queries][SCORE_PITCH] */
    float *sums;           /* [features][sum_pitch], for all of a sequence's keys */
} side_work;

/* A block of queries, with the working memory of the thread that has it. */
typedef struct work {
    const hc_attention_run *run;
    const state *s;
    hc_query_block block;
    side_work keys, values;
    void *product_scratch;
    float *query_sums, *result;
    hc_softmax_row softmax[QUERIES];
} work;

static void read_rows(const work *w, const side_work *side, int operand) {
    if (side->plan->features > 0)
        hc_read_query_lines(w->run, operand, &w->block, 0, w->block.rows, side->rows);
}

static void transpose_rows(const work *w, const side_work *side) {
    int64_t features = side->plan->features;
    w->run->simd->transpose[__builtin_ctz(sizeof(float))](
        side->columns, w->s->scores.block_height, side->rows, features, features, w->block.rows);
}

/* The weighted mean of a row's gradients is its result times the upstream gradient. */
static float mean_gradient(const work *w, int64_t row) {
    const hc_simd *simd = w->run->simd;
    int64_t width = w->values.plan->features;
    if (width == 0) return 0;

    hc_read_query_lines(w->run, RESULT, &w->block, row, 1, w->result);
    hc_accumulate(simd->map[HC_FN_Mul][HC_F32], w->result, w->values.rows + row * width, width);
    return (float)simd->fold[HC_FOLD_SUM][HC_F32](w->result, width).real;
}

static hc_softmax_row read_softmax(const work *w, int64_t row) {
    float top, sum;
    hc_read_query_lines(w->run, TOP, &w->block, row, 1, &top);
    hc_read_query_lines(w->run, SUM, &w->block, row, 1, &sum);
    if (sum == 0) return (hc_softmax_row){0}; /* it sees nothing, and its weights are zeros */
    return (hc_softmax_row){
        .top = top, .reciprocal_sum = 1 / sum, .mean_gradient = mean_gradient(w, row)};
}

static hc_factors rows_by_right(const work *w, const side_work *side, hc_key_block keys) {
    return (hc_factors){.left = side->rows,
                        .right = hc_keys_at(w->run, side->right, &w->block, keys),
                        .result = side->products,
                        .rows = w->block.rows,
                        .depth = side->plan->features,
                        .columns = keys.count};
}

static void gather(const work *w, const side_work *side, hc_key_block keys, const float *block) {
    hc_factors factors = {.left = side->columns,
                          .right = block,
                          .result = side->sums + keys.first,
                          .rows = side->plan->features,
                          .depth = w->block.rows,
                          .columns = keys.count,
                          .accumulates = true};
    hc_multiply_blocks(&side->plan->gathering, factors, w->product_scratch);
}

static void differentiate_keys(const work *w, hc_key_block keys) {
    const hc_attention_run *run = w->run;
    hc_make_scores(run, &w->block, keys, &w->keys.plan->by_right, rows_by_right(w, &w->keys, keys),
                   w->product_scratch);
    hc_multiply_blocks(&w->values.plan->by_right, rows_by_right(w, &w->values, keys),
                       w->product_scratch);

    /* Scores become weights, and the weights' gradients become the scores'. */
    float *weights = w->keys.products, *gradients = w->values.products;
    for (int64_t row = 0; row < w->block.rows; row++) {
        float *weight = weights + row * SCORE_PITCH, *gradient = gradients + row * SCORE_PITCH;
        hc_drop_weights(run, &w->block, row, keys, gradient);
        run->simd->differentiate_softmax(weight, gradient, keys.count, &w->softmax[row]);
        hc_drop_weights(run, &w->block, row, keys, weight);
        if (run->operands[OF_SCORES].data)
            hc_accumulate(run->simd->map[HC_FN_Add][HC_F32],
                          hc_scores_at(run, OF_SCORES, &w->block, row, keys), gradient, keys.count);
    }

    gather(w, &w->values, keys, weights);
    gather(w, &w->keys, keys, gradients);
    hc_factors factors = {.left = gradients,
                          .right = hc_keys_at(run, KEY, &w->block, keys),
                          .result = w->query_sums,
                          .rows = w->block.rows,
                          .depth = keys.count,
                          .columns = w->keys.plan->features,
                          .accumulates = true};
    hc_multiply_blocks(&w->s->by_keys, factors, w->product_scratch);
}

static void differentiate_block(work *w) {
    const int64_t rows = w->block.rows, features = w->keys.plan->features;
    read_rows(w, &w->keys, QUERY);
    w->run->simd->scale(w->keys.rows, rows * features, w->s->scores.scale);
    transpose_rows(w, &w->keys);
    read_rows(w, &w->values, UPSTREAM);
    transpose_rows(w, &w->values);
    for (int64_t row = 0; row < rows; row++) w->softmax[row] = read_softmax(w, row);

    memset(w->query_sums, 0, (size_t)(rows * features) * sizeof(float));
    HC_FOR_EACH_KEY_BLOCK(keys, w->run, &w->block) differentiate_keys(w, keys);

    w->run->simd->scale(w->query_sums, rows * features, w->s->scores.scale);
    hc_write_query_lines(w->run, OF_QUERY, &w->block, 0, rows, w->query_sums);
}

static void clear_sums(const work *w, const side_work *side) {
    for (int64_t feature = 0; feature < side->plan->features; feature++)
        memset(side->sums + feature * w->s->sum_pitch, 0,
               (size_t)w->block.sequence.keys * sizeof(float));
}

static void write_sums(const work *w, const side_work *side) {
    const hc_sequence *sequence = &w->block.sequence;
    if (sequence->keys == 0 || side->plan->features == 0) return;

    hc_tensor to = w->run->operands[side->gradient];
    if (to.dims[HC_BATCH] > 1) to = hc_view_range(&to, HC_BATCH, w->block.index, 1);
    to = hc_view_range(&to, HC_HEAD, w->block.head, 1);
    to = hc_view_range(&to, HC_POSITION, sequence->first_key, sequence->keys);

    hc_tensor from = {.dtype = ACL_FLOAT,
                      .rank = 2,
                      .dims = {sequence->keys, side->plan->features},
                      .strides = {1, w->s->sum_pitch},
                      .data = side->sums};
    hc_transfer(&to, &from);
}

static void differentiate_head(work *w, int64_t sequence, int64_t head) {
    w->block = hc_query_block_at(w->run, sequence, head, 1, 0);
    clear_sums(w, &w->keys);
    clear_sums(w, &w->values);

    for (int64_t block = 0; w->block.rows > 0;) {
        differentiate_block(w);
        w->block = hc_query_block_at(w->run, sequence, head, 1, ++block);
    }
    write_sums(w, &w->keys);
    write_sums(w, &w->values);
}

static side_work side_for(const hc_args *args, int which, int thread) {
    const side_plan *plan = &((const state *)args->kernel->state)->sides[which];
    return (side_work){.plan = plan,
                       .right = which == KEY_SIDE ? KEY : VALUE,
                       .gradient = which == KEY_SIDE ? OF_KEY : OF_VALUE,
                       .rows = hc_scratch_of(args, plan->rows, thread),
                       .columns = hc_scratch_of(args, plan->columns, thread),
                       .products = hc_scratch_of(args, plan->products, thread),
                       .sums = hc_scratch_of(args, plan->sums, thread)};
}

static void differentiate_heads(void *context, int64_t begin, int64_t end, int thread) {
    const hc_attention_run *run = context;
    const state *s = run->args->kernel->state;
    work w = {.run = run,
              .s = s,
              .keys = side_for(run->args, KEY_SIDE, thread),
              .values = side_for(run->args, VALUE_SIDE, thread),
              .product_scratch = hc_scratch_of(run->args, s->product_scratch, thread),
              .query_sums = hc_scratch_of(run->args, s->query_sums, thread),
              .result = hc_scratch_of(run->args, s->result, thread)};

    const int64_t heads = s->scores.shape.dims[HC_HEAD];
    for (int64_t item = begin; item < end; item++)
        differentiate_head(&w, item / heads, item % heads);
}

/* Positions that are in no sequence have a gradient of zero. */
static void clear_unless_covered(const hc_tensor *gradient, int64_t covered) {
    if (covered < gradient->dims[HC_BATCH] * gradient->dims[HC_POSITION]) hc_fill(gradient, 0);
}

static hc_status run(const hc_args *args) {
    enum { ELEMENTS_PER_SCORE = 40 }; /* that could be touched in the same time */
    const hc_scores *scores = &((const state *)args->kernel->state)->scores;
    hc_attention_run attention;
    HC_TRY(hc_attention_begin(&attention, args, scores));

    hc_tensor *operands = attention.operands;
    clear_unless_covered(&operands[OF_QUERY], scores->total_queries);
    clear_unless_covered(&operands[OF_KEY], scores->total_keys);
    clear_unless_covered(&operands[OF_VALUE], scores->total_keys);
    if (operands[OF_SCORES].data) {
        hc_fill(&operands[OF_SCORES], 0);
        operands[OF_SCORES] = hc_view_broadcast(&operands[OF_SCORES], &scores->shape);
    }

    const int64_t *dims = scores->shape.dims;
    double cost = (double)dims[HC_POSITION] * (double)dims[HC_FEATURE] * ELEMENTS_PER_SCORE;
    hc_parallel_for(dims[HC_BATCH] * dims[HC_HEAD], (int64_t)HC_MIN(cost, (double)HC_MAX_ELEMENTS),
                    differentiate_heads, &attention);
    return HC_OK;
}

/* Three products have the queries' features, and two have the values'. */
static double cost(const hc_kernel *k) {
    const state *s = k->state;
    int64_t features = 3 * hc_elements(&k->in[QUERY]) + 2 * hc_elements(&k->in[RESULT]);
    return 2 * (double)features * (double)s->scores.shape.dims[HC_FEATURE];
}

const hc_op hc_op_FlashAttentionGradient = {
    .name = "FlashAttentionGradient",
    .min_inputs = VALUE + 1,
    .max_inputs = OF_QUERY,
    .max_outputs = 4,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = HC_SCORE_ATTRIBUTES,
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
