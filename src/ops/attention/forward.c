/* dropout(softmax(scores)) * v. scores.h describes the first inputs. The last is the sinks: for
 * each head, one more score, which takes a share of softmax's weight and has no value.
 *
 * The outputs after the first have a number for each query: the log of the sum of exp(score), the
 * top score, and the sum of exp(score - top). A query that is in no sequence sees nothing.
 *
 * Softmax gives NaN for a query that sees nothing, or whose scores hold a NaN or plus infinity. The
 * attribute "guard" says which of those rows of weights become zeros. */
#include <math.h>
#include <string.h>

#include "ops/attention/scores.h"
#include "ops/linear/amx.h"
#include "ops/transfer.h"

enum { SINKS = SHARED_INPUTS, RESULT, LOG_SUM, TOP, SUM };

typedef enum guard { GUARDS_HIDDEN_ROWS, GUARDS_NAN, GUARDS_NOTHING } guard;
static const char *const guard_names[] = {"hidden_rows", "nan", "none", NULL};

typedef struct state {
    hc_scores scores;
    guard guard;
    int64_t block_heads;
    bool uses_matrix_unit;
    /* Queries by keys, and weights by values. The last never uses the matrix unit. */
    hc_product scoring, mixing, plain_mixing;
    hc_thread_scratch product_scratch, queries, weights, sums;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *q = &k->in[QUERY], *sinks = &k->in[SINKS];
    HC_TRY(hc_scores_infer(k, &s->scores));
    HC_TRY(hc_check_dtype(sinks, "the sinks", HC_NARROW_FLOATS));
    HC_CHECK(!hc_present(sinks) || (sinks->rank == 1 && sinks->dims[0] == q->dims[HC_HEAD]),
             "the sinks are %s, and there must be one for each head", HC_SHAPE(sinks));

    int choice;
    HC_TRY(hc_attr_choice(k->attrs, "guard", guard_names, &choice));
    s->guard = (guard)choice;

    hc_tensor shape = *q;
    shape.dims[HC_FEATURE] = k->in[VALUE].dims[HC_FEATURE];
    k->out[0] = hc_laid_out_like(q, &shape, q->dtype);
    shape.dims[HC_FEATURE] = 1;
    for (int i = 1; i < k->output_count; i++) k->out[i] = hc_dense_like(&shape, ACL_FLOAT);
    return HC_OK;
}

/* With few queries, a block takes several heads, so that their keys and values are read once. */
static int64_t choose_block_heads(const hc_scores *scores) {
    int64_t heads = HC_MIN(scores->sharing_heads, QUERIES / scores->block_height);
    while (scores->sharing_heads % heads != 0) heads--;
    return heads;
}

static void plan_products(hc_kernel *k, int64_t rows) {
    state *s = k->state;
    const hc_tensor *q = &k->in[QUERY], *v = &k->in[VALUE], key = hc_scores_key(k, &s->scores);
    int64_t keys = HC_MIN(KEYS, v->dims[HC_POSITION]);
    int64_t features = q->dims[HC_FEATURE], width = v->dims[HC_FEATURE];
    hc_left queries = hc_plain_left(ACL_FLOAT, rows, features, features, SCORE_PITCH);
    hc_left weights = hc_plain_left(ACL_FLOAT, rows, keys, SCORE_PITCH, width);

    hc_product_options options = {.may_specialize = k->may_specialize};
    s->mixing = s->plain_mixing = hc_plan_block_product(weights, hc_matrix_of(v), width, options);
    if (!s->uses_matrix_unit) {
        s->scoring = hc_plan_block_product(queries, hc_transposed_matrix_of(&key), keys, options);
        return;
    }

    /* Queries stay exact, so the scale comes after. Weights are split, to keep their precision. */
    options.unit_dtype = q->dtype;
    options.unit_parts = 1;
    s->scoring = hc_plan_block_product(queries, hc_transposed_matrix_of(&key), keys, options);
    s->scoring.epilogue.alpha = s->scores.scale;
    options.unit_parts = q->dtype == ACL_BF16 ? 3 : 2;
    s->mixing = hc_plan_block_product(weights, hc_matrix_of(v), width, options);
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *q = &k->in[QUERY];
    hc_scores_stage(k);
    hc_kernel_stage_dense(k, &k->in[SINKS], ACL_FLOAT);

    s->block_heads = choose_block_heads(&s->scores);
    int64_t rows = s->block_heads * s->scores.block_height;
    s->uses_matrix_unit = rows >= HC_AMX_STEP / 2 && k->in[KEY].dtype == q->dtype &&
                          k->in[VALUE].dtype == q->dtype && hc_amx_has(q->dtype);
    plan_products(k, rows);

    size_t mixing = HC_MAX(s->mixing.plan.scratch_size, s->plain_mixing.plan.scratch_size);
    size_t column = (size_t)rows * sizeof(float);
    s->product_scratch = hc_kernel_thread_scratch(k, HC_MAX(s->scoring.plan.scratch_size, mixing));
    s->queries = hc_kernel_thread_scratch(k, column * (size_t)q->dims[HC_FEATURE]);
    s->weights = hc_kernel_thread_scratch(k, column * SCORE_PITCH);
    s->sums = hc_kernel_thread_scratch(k, column * (size_t)k->in[VALUE].dims[HC_FEATURE]);
    return HC_OK;
}

/* ---- Running ---- */

/* A block of queries, with the working memory of the thread that has it. */
typedef struct work {
    const hc_attention_run *run;
    const state *s;
    hc_query_block block;
    int64_t features, width; /* of the queries, and of the sums */
    void *product_scratch;
    float *queries, *weights, *sums;
    hc_running_softmax running[QUERIES];
} work;

static void begin_block(work *w) {
    const float *sinks = w->run->operands[SINKS].data;
    hc_read_query_lines(w->run, QUERY, &w->block, 0, w->block.rows, w->queries);
    for (int64_t row = 0; row < w->block.rows; row++) {
        float sink = sinks ? sinks[w->block.head + row / w->block.count] : -INFINITY;
        w->running[row] = (hc_running_softmax){.top = sink, .sum = sink == -INFINITY ? 0 : 1};
    }
    if (!w->s->uses_matrix_unit)
        w->run->simd->scale(w->queries, w->block.rows * w->features, w->s->scores.scale);
}

static void make_scores(const work *w, hc_key_block keys) {
    hc_factors factors = {.left = w->queries,
                          .right = hc_keys_at(w->run, KEY, &w->block, keys),
                          .result = w->weights,
                          .rows = w->block.rows,
                          .depth = w->features,
                          .columns = keys.count};
    hc_make_scores(w->run, &w->block, keys, &w->s->scoring, factors, w->product_scratch);
}

static void mix_values(const work *w, hc_key_block keys, const hc_product *product) {
    hc_factors factors = {.left = w->weights,
                          .right = hc_keys_at(w->run, VALUE, &w->block, keys),
                          .result = w->sums,
                          .rows = w->block.rows,
                          .depth = keys.count,
                          .columns = w->width,
                          .accumulates = true};
    hc_multiply_blocks(product, factors, w->product_scratch);
}

/* Softmax's top and divisor are kept up as the keys go by, and the sums are rescaled to match. */
static void attend_in_one_pass(work *w) {
    const hc_simd *simd = w->run->simd;
    const int64_t rows = w->block.rows;
    const hc_float_rows sums = {
        .data = w->sums, .count = rows, .length = w->width, .pitch = w->width};
    float factors[QUERIES];

    bool has_sums = false;
    memset(w->sums, 0, (size_t)(rows * w->width) * sizeof(float));
    HC_FOR_EACH_KEY_BLOCK(keys, w->run, &w->block) {
        hc_float_rows scores = {
            .data = w->weights, .count = rows, .length = keys.count, .pitch = SCORE_PITCH};
        make_scores(w, keys);
        simd->extend_softmax(&scores, w->running, factors);
        if (has_sums) simd->scale_rows(&sums, factors);

        for (int64_t row = 0; row < rows && w->run->operands[KEPT].data; row++)
            hc_drop_weights(w->run, &w->block, row, keys, w->weights + row * SCORE_PITCH);
        mix_values(w, keys, &w->s->mixing);
        has_sums = true;
    }

    for (int64_t row = 0; row < rows; row++)
        factors[row] = w->running[row].sum == 0 ? 1 : 1 / w->running[row].sum;
    simd->scale_rows(&sums, factors);
}

static bool is_guarded(const state *s, hc_running_softmax softmax) {
    if (softmax.sum == 0) return s->guard != GUARDS_NOTHING;
    return isnan(softmax.sum) && s->guard == GUARDS_NAN;
}

/* With the tops and divisors known, the weights are those of the spelled-out softmax. So a NaN or
 * an infinity ends where it does there. */
static void attend_again(const work *w) {
    memset(w->sums, 0, (size_t)(w->block.rows * w->width) * sizeof(float));
    HC_FOR_EACH_KEY_BLOCK(keys, w->run, &w->block) {
        make_scores(w, keys);
        for (int64_t row = 0; row < w->block.rows; row++) {
            float *line = w->weights + row * SCORE_PITCH;
            w->run->simd->exponentiate(line, keys.count, w->running[row].top);
            w->run->simd->scale(line, keys.count, 1 / w->running[row].sum);
            if (is_guarded(w->s, w->running[row]))
                memset(line, 0, (size_t)keys.count * sizeof *line);
            hc_drop_weights(w->run, &w->block, row, keys, line);
        }
        mix_values(w, keys, &w->s->plain_mixing);
    }
}

static void write_statistics(const work *w) {
    for (int64_t row = 0; row < w->block.rows; row++) {
        hc_running_softmax softmax = w->running[row];
        const float statistics[] = {softmax.top + logf(softmax.sum), softmax.top, softmax.sum};
        for (int i = LOG_SUM; i <= SUM && w->run->operands[i].data; i++)
            hc_write_query_lines(w->run, i, &w->block, row, 1, &statistics[i - LOG_SUM]);
    }
}

static bool are_finite(const work *w, const float *values, int64_t count) {
    return isfinite(w->run->simd->fold[HC_FOLD_ABS][HC_F32](values, count).real);
}

static void attend(work *w) {
    const int64_t rows = w->block.rows;
    begin_block(w);
    attend_in_one_pass(w);
    if (w->run->operands[LOG_SUM].data) write_statistics(w);
    if (w->width == 0) return;

    /* One pass settles a row unless it has met a NaN or an infinity, or lacks a guard. */
    bool is_settled[QUERIES], are_all_settled = true;
    bool are_all_finite = are_finite(w, w->sums, rows * w->width);
    for (int64_t row = 0; row < rows; row++) {
        const float *line = w->sums + row * w->width;
        bool has_weights = w->running[row].sum != 0 || is_guarded(w->s, w->running[row]);
        is_settled[row] = has_weights && (are_all_finite || are_finite(w, line, w->width));
        are_all_settled &= is_settled[row];
    }
    hc_write_query_lines(w->run, RESULT, &w->block, 0, rows, w->sums);
    if (are_all_settled) return;

    attend_again(w);
    for (int64_t row = 0; row < rows; row++)
        if (!is_settled[row])
            hc_write_query_lines(w->run, RESULT, &w->block, row, 1, w->sums + row * w->width);
}

static void attend_blocks(void *context, int64_t begin, int64_t end, int thread) {
    const hc_attention_run *run = context;
    const state *s = run->args->kernel->state;
    work w = {.run = run,
              .s = s,
              .features = run->operands[QUERY].dims[HC_FEATURE],
              .width = run->operands[VALUE].dims[HC_FEATURE],
              .product_scratch = hc_scratch_of(run->args, s->product_scratch, thread),
              .queries = hc_scratch_of(run->args, s->queries, thread),
              .weights = hc_scratch_of(run->args, s->weights, thread),
              .sums = hc_scratch_of(run->args, s->sums, thread)};

    const int64_t heads = s->scores.shape.dims[HC_HEAD], blocks = s->scores.blocks;
    for (int64_t item = begin; item < end; item++) {
        int64_t head = item / blocks * s->block_heads;
        w.block = hc_query_block_at(run, head / heads, head % heads, s->block_heads, item % blocks);
        if (w.block.rows > 0) attend(&w);
    }
}

static void clear_outputs(const hc_args *args) {
    const double of_nothing[] = {0, -INFINITY, -INFINITY, 0};
    for (int i = 0; i < args->kernel->output_count; i++) {
        hc_tensor output = hc_output(args, i);
        hc_fill(&output, of_nothing[i]);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    const hc_scores *scores = &s->scores;
    hc_attention_run attention;
    HC_TRY(hc_attention_begin(&attention, args, scores));

    const int64_t *dims = attention.operands[QUERY].dims;
    if (scores->total_queries < dims[HC_BATCH] * dims[HC_POSITION]) clear_outputs(args);

    /* A score costs as much as touching so many elements, and reading a key as so many scores. */
    enum { ELEMENTS_PER_SCORE = 16, SCORES_PER_KEY = 8 };
    int64_t rows = s->block_heads * scores->block_height;
    int64_t cost = (rows + SCORES_PER_KEY) * scores->shape.dims[HC_FEATURE] * ELEMENTS_PER_SCORE;
    int64_t head_groups = hc_extent(&scores->shape, HC_BATCH, HC_POSITION) / s->block_heads;
    hc_parallel_for(head_groups * scores->blocks, cost, attend_blocks, &attention);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    int64_t features = hc_elements(&k->operands[QUERY]) + hc_elements(hc_kernel_output(k, 0));
    return 2 * (double)features * (double)s->scores.shape.dims[HC_FEATURE];
}

const hc_op hc_op_FlashAttention = {
    .name = "FlashAttention",
    .min_inputs = VALUE + 1,
    .max_inputs = RESULT,
    .max_outputs = 4,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = HC_SCORE_ATTRIBUTES " guard:s",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
