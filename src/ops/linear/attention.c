/* softmax(scale * q * k' + bias) * v, a block of scores at a time, so that memory does not grow
 * with the product of the lengths.
 *
 * Tensors are [batch, heads, positions, features], and several query heads may share one of k and
 * v. Query i sees key j unless the mask is nonzero there, or j is outside [i - behind, i + ahead].
 * The second output is the log of softmax's divisor.
 *
 * Softmax gives NaN for a query that sees nothing, or whose scores hold a NaN or plus infinity. The
 * attribute "guard" says which of those rows of weights become zeros. */
#include <math.h>
#include <string.h>

#include "ops/define.h"
#include "ops/elementwise/map.h"
#include "ops/linear/amx.h"
#include "ops/linear/product.h"
#include "ops/transfer.h"

enum { QUERY, KEY, VALUE, BIAS, MASK, RESULT, LOG_SUM, OPERANDS };
enum { BATCH, HEAD, POSITION, FEATURE };
/* The pitch is not a power of two, so that rows do not share cache sets. */
enum { QUERIES = 192, KEYS = 256, SCORE_PITCH = KEYS + 16 };

typedef enum guard { GUARDS_HIDDEN_ROWS, GUARDS_NAN, GUARDS_NOTHING } guard;
static const char *const guard_names[] = {"hidden_rows", "nan", "none", NULL};

typedef struct state {
    float scale;
    guard guard;
    bool is_key_transposed; /* given as [batch, heads, features, positions] */
    int64_t behind, ahead;
    hc_tensor scores; /* their shape */
    int64_t block_height, blocks;
    bool uses_matrix_unit;
    /* Queries by keys, and weights by values. The last never uses the matrix unit. */
    hc_product scoring, mixing, plain_mixing;
    hc_thread_scratch product_scratch, queries, weights, sums;
} state;

static int64_t read_reach(const hc_kernel *k, const char *name) {
    int64_t reach = hc_attr_int(k->attrs, name, HC_MAX_ELEMENTS);
    return HC_MAX(HC_MIN(reach, HC_MAX_ELEMENTS), -HC_MAX_ELEMENTS);
}

static hc_tensor upright_key(const state *s, hc_tensor key) {
    return s->is_key_transposed && key.rank == 4 ? hc_view_swap(&key, POSITION, FEATURE) : key;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    s->is_key_transposed = hc_attr_int(k->attrs, "transposed_key", 0);
    const hc_tensor upright = upright_key(s, k->in[KEY]), *q = &k->in[QUERY], *key = &upright,
                    *v = &k->in[VALUE];
    for (int i = KEY; i <= BIAS; i++)
        HC_TRY(hc_check_dtype(&k->in[i], "the key, value or bias", HC_NARROW_FLOATS));
    HC_TRY(hc_check_dtype(&k->in[MASK], "the mask",
                          HC_TYPE(ACL_BOOL) | HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8)));
    HC_CHECK(q->rank == 4 && key->rank == 4 && v->rank == 4 && key->dims[BATCH] == q->dims[BATCH] &&
                 key->dims[HEAD] > 0 && q->dims[HEAD] % key->dims[HEAD] == 0 &&
                 q->dims[FEATURE] > 0 && key->dims[FEATURE] == q->dims[FEATURE] &&
                 memcmp(key->dims, v->dims, FEATURE * sizeof(int64_t)) == 0,
             "as [batch, heads, positions, features], the query %s, key %s and value %s do not fit",
             HC_SHAPE(q), HC_SHAPE(key), HC_SHAPE(v));
    s->scores = *q;
    s->scores.dims[FEATURE] = key->dims[POSITION];
    for (int i = BIAS; i <= MASK; i++)
        HC_CHECK(hc_broadcasts_to(&k->in[i], &s->scores), "the %s %s does not fit scores of %s",
                 i == BIAS ? "bias" : "mask", HC_SHAPE(&k->in[i]), HC_SHAPE(&s->scores));
    s->scale = (float)hc_attr_real(k->attrs, "scale", 1 / sqrt((double)q->dims[FEATURE]));
    int choice;
    HC_TRY(hc_attr_choice(k->attrs, "guard", guard_names, &choice));
    s->guard = (guard)choice;
    s->behind = read_reach(k, "behind");
    s->ahead = read_reach(k, "ahead");
    for (int i = 0; i < k->output_count; i++) {
        hc_tensor shape = *q;
        shape.dims[FEATURE] = i ? 1 : v->dims[FEATURE];
        k->out[i] = hc_dense_like(&shape, i ? ACL_FLOAT : q->dtype);
    }
    /* Heads that were cut from a row go back into one, and then joining them is only a view. */
    if (q->strides[FEATURE] == 1) hc_lay_out(&k->out[0], hc_order_of(q));
    return HC_OK;
}

/* Of a whole block of queries and of keys. */
static hc_product plan_product(hc_left left, const hc_tensor *right, int64_t columns,
                               hc_product_options options) {
    hc_product p = {.compute = HC_F32,
                    .left = left,
                    .right.values = hc_matrix_of(right),
                    .columns = columns,
                    .result_dtype = ACL_FLOAT,
                    .epilogue.alpha = 1};
    hc_product_make_plan(&p, options);
    return p;
}

static void plan_products(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *q = &k->in[QUERY], *v = &k->in[VALUE];
    hc_tensor key = upright_key(s, k->in[KEY]);
    key = hc_view_swap(&key, POSITION, FEATURE);
    int64_t keys = HC_MIN(KEYS, v->dims[POSITION]), features = q->dims[FEATURE];
    hc_left queries = hc_plain_left(ACL_FLOAT, s->block_height, features, features, SCORE_PITCH);
    hc_left weights =
        hc_plain_left(ACL_FLOAT, s->block_height, keys, SCORE_PITCH, v->dims[FEATURE]);

    hc_product_options options = {.may_specialize = k->may_specialize};
    s->mixing = s->plain_mixing = plan_product(weights, v, v->dims[FEATURE], options);
    if (!s->uses_matrix_unit) {
        s->scoring = plan_product(queries, &key, keys, options);
        return;
    }

    /* Queries stay exact, so the scale comes after. Weights are split, to keep their precision. */
    options.unit_dtype = q->dtype;
    options.unit_parts = 1;
    s->scoring = plan_product(queries, &key, keys, options);
    s->scoring.epilogue.alpha = s->scale;
    options.unit_parts = q->dtype == ACL_BF16 ? 3 : 2;
    s->mixing = plan_product(weights, v, v->dims[FEATURE], options);
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *q = &k->in[QUERY];
    s->blocks = hc_divide_up(q->dims[POSITION], QUERIES);
    s->block_height = hc_divide_up(q->dims[POSITION], s->blocks);
    s->uses_matrix_unit = q->dims[POSITION] >= HC_AMX_STEP / 2 && k->in[KEY].dtype == q->dtype &&
                          k->in[VALUE].dtype == q->dtype && hc_amx_has(q->dtype);
    plan_products(k);

    size_t mixing = HC_MAX(s->mixing.plan.scratch_size, s->plain_mixing.plan.scratch_size);
    size_t column = (size_t)s->block_height * sizeof(float);
    s->product_scratch = hc_kernel_thread_scratch(k, HC_MAX(s->scoring.plan.scratch_size, mixing));
    s->queries = hc_kernel_thread_scratch(k, column * (size_t)q->dims[FEATURE]);
    s->weights = hc_kernel_thread_scratch(k, column * SCORE_PITCH);
    s->sums = hc_kernel_thread_scratch(k, column * (size_t)k->in[VALUE].dims[FEATURE]);
    return HC_OK;
}

/* ---- Running ---- */

typedef struct job {
    const hc_args *args;
    const state *s;
    const hc_simd *simd;
    hc_tensor operands[OPERANDS];
} job;

/* Some consecutive queries of one head. */
typedef struct part {
    int64_t batch, head, first, count;
} part;

static void *query_line(const job *j, int operand, const part *p, int64_t row, int64_t column) {
    const hc_tensor *t = &j->operands[operand];
    int64_t head = p->batch * t->strides[BATCH] + p->head * t->strides[HEAD];
    int64_t line = head + (p->first + row) * t->strides[POSITION];
    return hc_element(t, line + column * t->strides[FEATURE]);
}

static void read_line(const job *j, float *to, int operand, const part *p, int64_t row,
                      int64_t column, int64_t count) {
    const hc_tensor *t = &j->operands[operand];
    j->simd->load[HC_F32][t->dtype](to, query_line(j, operand, p, row, column), t->strides[FEATURE],
                                    count);
}

static const void *keys_or_values(const job *j, int operand, const part *p, int64_t first) {
    const hc_tensor *t = &j->operands[operand];
    int64_t sharing_heads = j->s->scores.dims[HEAD] / t->dims[HEAD];
    int64_t head = p->head / sharing_heads;
    int64_t offset =
        p->batch * t->strides[BATCH] + head * t->strides[HEAD] + first * t->strides[POSITION];
    return hc_advance(t->data, offset * (int64_t)hc_dtype_size(t->dtype));
}

static void bias_and_hide(const job *j, float *scores, const part *p, int64_t row, int64_t first,
                          int64_t count) {
    float line[KEYS];
    if (j->operands[BIAS].data) {
        read_line(j, line, BIAS, p, row, first, count);
        hc_accumulate(j->simd->map[HC_FN_Add][HC_F32], scores, line, count);
    }
    if (j->operands[MASK].data) {
        read_line(j, line, MASK, p, row, first, count);
        for (int64_t i = 0; i < count; i++) scores[i] = line[i] != 0 ? -INFINITY : scores[i];
    }

    int64_t diagonal = p->first + row - first;
    int64_t first_seen = diagonal - j->s->behind, last_seen = diagonal + j->s->ahead;
    for (int64_t i = 0; i < HC_MIN(first_seen, count); i++) scores[i] = -INFINITY;
    for (int64_t i = HC_MAX(last_seen + 1, 0); i < count; i++) scores[i] = -INFINITY;
}

/* One thread's working memory. */
typedef struct blocks {
    void *product_scratch;
    float *queries, *weights, *sums;
    int64_t width; /* of the sums */
    hc_running_softmax running[QUERIES];
} blocks;

static void begin_part(const job *j, const part *p, int thread, blocks *m) {
    const state *s = j->s;
    m->product_scratch = hc_scratch_of(j->args, s->product_scratch, thread);
    m->queries = hc_scratch_of(j->args, s->queries, thread);
    m->weights = hc_scratch_of(j->args, s->weights, thread);
    m->sums = hc_scratch_of(j->args, s->sums, thread);
    m->width = j->operands[VALUE].dims[FEATURE];

    int64_t features = j->operands[QUERY].dims[FEATURE];
    for (int64_t row = 0; row < p->count; row++) {
        read_line(j, m->queries + row * features, QUERY, p, row, 0, features);
        m->running[row] = (hc_running_softmax){.top = -INFINITY, .sum = 0};
    }
    if (!s->uses_matrix_unit) j->simd->scale(m->queries, p->count * features, s->scale);
}

/* Some consecutive keys. */
typedef struct stretch {
    int64_t first, count;
} stretch;

/* Its count is not positive once there are no more keys that the queries can see. */
static stretch stretch_from(const job *j, const part *p, int64_t first) {
    int64_t end = HC_MIN(p->first + p->count + j->s->ahead, j->s->scores.dims[FEATURE]);
    first = HC_MAX(first, p->first - j->s->behind);
    return (stretch){.first = first, .count = HC_MIN(KEYS, end - first)};
}

static void score(const job *j, const part *p, const blocks *m, stretch keys) {
    hc_product product = j->s->scoring;
    product.left.axes[HC_ACROSS].count = p->count;
    product.left_data = m->queries;
    product.right.values.data = keys_or_values(j, KEY, p, keys.first);
    product.columns = keys.count;
    product.result = m->weights;
    hc_product_run_here(&product, m->product_scratch);
}

static void mix(const job *j, const part *p, const blocks *m, stretch keys, hc_product product) {
    product.left.axes[HC_ACROSS].count = p->count;
    product.left.channels = keys.count;
    product.left_data = m->weights;
    product.right.values.data = keys_or_values(j, VALUE, p, keys.first);
    product.epilogue.addend = product.result = m->sums;
    hc_product_run_here(&product, m->product_scratch);
}

/* Softmax's top and divisor are kept up as the keys go by, and the sums are rescaled to match. */
static void attend_in_one_pass(const job *j, const part *p, blocks *m) {
    memset(m->sums, 0, (size_t)(p->count * m->width) * sizeof(float));
    for (stretch keys = stretch_from(j, p, 0); keys.count > 0;
         keys = stretch_from(j, p, keys.first + keys.count)) {
        score(j, p, m, keys);
        for (int64_t row = 0; row < p->count; row++) {
            float *line = m->weights + row * SCORE_PITCH;
            bool has_sums = m->running[row].sum != 0;
            bias_and_hide(j, line, p, row, keys.first, keys.count);
            float decay = j->simd->extend_softmax(line, keys.count, &m->running[row]);
            if (has_sums && decay != 1) j->simd->scale(m->sums + row * m->width, m->width, decay);
        }
        mix(j, p, m, keys, j->s->mixing);
    }

    for (int64_t row = 0; row < p->count; row++)
        if (m->running[row].sum != 0)
            j->simd->scale(m->sums + row * m->width, m->width, 1 / m->running[row].sum);
}

static bool is_guarded(const state *s, hc_running_softmax softmax) {
    if (softmax.sum == 0) return s->guard != GUARDS_NOTHING;
    return isnan(softmax.sum) && s->guard == GUARDS_NAN;
}

/* With the tops and divisors known, the weights are those of the spelled-out softmax. So a NaN or
 * an infinity ends where it does there. */
static void attend_again(const job *j, const part *p, blocks *m) {
    memset(m->sums, 0, (size_t)(p->count * m->width) * sizeof(float));
    for (stretch keys = stretch_from(j, p, 0); keys.count > 0;
         keys = stretch_from(j, p, keys.first + keys.count)) {
        score(j, p, m, keys);
        for (int64_t row = 0; row < p->count; row++) {
            float *line = m->weights + row * SCORE_PITCH;
            bias_and_hide(j, line, p, row, keys.first, keys.count);
            j->simd->exponentiate(line, keys.count, m->running[row].top);
            j->simd->scale(line, keys.count, 1 / m->running[row].sum);
            if (is_guarded(j->s, m->running[row]))
                memset(line, 0, (size_t)keys.count * sizeof *line);
        }
        mix(j, p, m, keys, j->s->plain_mixing);
    }
}

static bool are_finite(const job *j, const float *values, int64_t count) {
    return isfinite(j->simd->fold[HC_FOLD_ABS][HC_F32](values, count).real);
}

static void write_result(const job *j, const part *p, const blocks *m, int64_t row) {
    const hc_tensor *y = &j->operands[RESULT];
    hc_convert(query_line(j, RESULT, p, row, 0), y->dtype, y->strides[FEATURE],
               m->sums + row * m->width, ACL_FLOAT, 1, m->width);
}

static void write_log_sums(const job *j, const part *p, const blocks *m) {
    for (int64_t row = 0; row < p->count; row++) {
        float log_sum = m->running[row].top + logf(m->running[row].sum);
        hc_convert(query_line(j, LOG_SUM, p, row, 0), j->operands[LOG_SUM].dtype, 1, &log_sum,
                   ACL_FLOAT, 1, 1);
    }
}

static void attend(const job *j, const part *p, int thread) {
    blocks m;
    begin_part(j, p, thread, &m);
    attend_in_one_pass(j, p, &m);
    if (j->operands[LOG_SUM].data) write_log_sums(j, p, &m);
    if (!j->operands[RESULT].data) return;

    /* One pass settles a row unless it has met a NaN or an infinity, or lacks a guard. */
    bool is_settled[QUERIES], are_all_settled = true;
    bool are_all_finite = are_finite(j, m.sums, p->count * m.width);
    for (int64_t row = 0; row < p->count; row++) {
        bool has_weights = m.running[row].sum != 0 || is_guarded(j->s, m.running[row]);
        is_settled[row] =
            has_weights && (are_all_finite || are_finite(j, m.sums + row * m.width, m.width));
        if (is_settled[row]) write_result(j, p, &m, row);
        are_all_settled &= is_settled[row];
    }
    if (are_all_settled) return;

    attend_again(j, p, &m);
    for (int64_t row = 0; row < p->count; row++)
        if (!is_settled[row]) write_result(j, p, &m, row);
}

static void attend_parts(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const state *s = j->s;
    for (int64_t item = begin; item < end; item++) {
        int64_t head = item / s->blocks, first = item % s->blocks * s->block_height;
        part p = {.batch = head / s->scores.dims[HEAD],
                  .head = head % s->scores.dims[HEAD],
                  .first = first,
                  .count = HC_MIN(s->block_height, s->scores.dims[POSITION] - first)};
        if (p.count > 0) attend(j, &p, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    job j = {.args = args, .s = s, .simd = hc_simd_get()};
    for (int i = 0; i < hc_operand_count(args->kernel); i++) j.operands[i] = hc_input(args, i);
    j.operands[KEY] = upright_key(s, j.operands[KEY]);
    for (int i = BIAS; i <= MASK; i++)
        j.operands[i] = hc_view_broadcast(&j.operands[i], &s->scores);

    /* A score costs as much as touching so many elements, and reading a key as so many scores. */
    enum { ELEMENTS_PER_SCORE = 16, SCORES_PER_KEY = 8 };
    int64_t heads = hc_extent(&s->scores, BATCH, POSITION), keys = s->scores.dims[FEATURE];
    int64_t cost = (s->block_height + SCORES_PER_KEY) * keys * ELEMENTS_PER_SCORE;
    hc_parallel_for(heads * s->blocks, cost, attend_parts, &j);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    int64_t features = hc_elements(&k->operands[QUERY]) + hc_elements(hc_kernel_output(k, 0));
    return 2 * (double)features * (double)k->operands[VALUE].dims[POSITION];
}

const hc_op hc_op_FlashAttention = {
    .name = "FlashAttention",
    .min_inputs = 3,
    .max_inputs = 5,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "scale:f behind:i ahead:i transposed_key:i guard:s",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
