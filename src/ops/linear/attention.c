/* softmax(scale * q * k' + bias) * v, a block of scores at a time, so that memory does not grow
 * with the product of the lengths.
 *
 * Tensors are [batch, heads, positions, features], and several query heads may share one of k and
 * v. Query i sees key j unless the mask is nonzero there, or j is outside [i - behind, i + ahead].
 * A query that sees nothing gives zeros. The second output is the log of softmax's divisor. */
#include <math.h>
#include <string.h>

#include "ops/define.h"
#include "ops/elementwise/map.h"
#include "ops/linear/amx.h"
#include "ops/transfer.h"

enum { QUERY, KEY, VALUE, BIAS, MASK, RESULT, LOG_SUM, OPERANDS };
enum { BATCH, HEAD, POSITION, FEATURE };
/* The pitch is not a power of two, so that rows do not share cache sets. */
enum { QUERIES = 192, KEYS = 256, SCORE_PITCH = KEYS + 16 };

typedef struct state {
    float scale;
    bool is_key_transposed; /* given as [batch, heads, features, positions] */
    int64_t behind, ahead;
    hc_tensor scores; /* their shape */
    int64_t block_height, blocks, sum_pitch;
    hc_thread_scratch panel, queries, block, sums, weights;
    hc_amx_block query_layout, weight_layout; /* with no parts, unless the matrix unit is used */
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

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    int64_t length = k->in[QUERY].dims[POSITION];
    s->blocks = (length + QUERIES - 1) / QUERIES;
    s->block_height = (length + s->blocks - 1) / s->blocks;
    s->sum_pitch = (int64_t)hc_round_up((size_t)k->in[VALUE].dims[FEATURE], HC_PANEL_WIDTH);
    size_t column = hc_round_up((size_t)s->block_height, HC_AMX_STEP) * sizeof(float);
    size_t query_bytes = column * (size_t)k->in[QUERY].dims[FEATURE];
    hc_dtype dtype = k->in[QUERY].dtype;
    if (length >= HC_AMX_STEP / 2 && k->in[KEY].dtype == dtype && k->in[VALUE].dtype == dtype &&
        hc_amx_has(dtype)) {
        s->query_layout = hc_amx_layout(s->block_height, k->in[QUERY].dims[FEATURE], 1);
        s->weight_layout = hc_amx_layout(s->block_height, KEYS, dtype == ACL_BF16 ? 3 : 2);
        s->weights = hc_kernel_thread_scratch(k, hc_amx_bytes(s->weight_layout));
        query_bytes = hc_amx_bytes(s->query_layout);
    }
    s->panel = hc_kernel_thread_scratch(k, HC_PANEL_BYTES);
    s->queries = hc_kernel_thread_scratch(k, query_bytes);
    s->block = hc_kernel_thread_scratch(k, column * SCORE_PITCH);
    s->sums = hc_kernel_thread_scratch(k, column * (size_t)s->sum_pitch);
    return HC_OK;
}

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
    return hc_element(t, p->batch * t->strides[BATCH] + p->head * t->strides[HEAD] +
                             (p->first + row) * t->strides[POSITION] +
                             column * t->strides[FEATURE]);
}

static void read_line(const job *j, float *to, int operand, const part *p, int64_t row,
                      int64_t column, int64_t count) {
    const hc_tensor *t = &j->operands[operand];
    j->simd->load[HC_F32][t->dtype](to, query_line(j, operand, p, row, column), t->strides[FEATURE],
                                    count);
}

static hc_factor keys_or_values(const job *j, int operand, const part *p, int64_t first,
                                int64_t count) {
    hc_tensor t = j->operands[operand];
    int64_t head = p->head / (j->s->scores.dims[HEAD] / t.dims[HEAD]);
    int64_t offset =
        p->batch * t.strides[BATCH] + head * t.strides[HEAD] + first * t.strides[POSITION];
    t.dims[POSITION] = count;
    if (operand == KEY) t = hc_view_swap(&t, POSITION, FEATURE);
    return (hc_factor){hc_matrix_of(&t, offset), .count = {t.dims[2], t.dims[3]}};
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
    for (int64_t i = 0; i < HC_MIN(diagonal - j->s->behind, count); i++) scores[i] = -INFINITY;
    for (int64_t i = HC_MAX(diagonal + j->s->ahead + 1, 0); i < count; i++) scores[i] = -INFINITY;
}

static void write_line(const job *j, const part *p, int64_t row, float *sums,
                       hc_running_softmax running) {
    const hc_tensor *y = &j->operands[RESULT], *log_sum = &j->operands[LOG_SUM];
    j->simd->scale(sums, y->dims[FEATURE], running.sum == 0 ? 0 : 1 / running.sum);
    if (y->data)
        hc_convert(query_line(j, RESULT, p, row, 0), y->dtype, y->strides[FEATURE], sums, ACL_FLOAT,
                   1, y->dims[FEATURE]);
    if (log_sum->data)
        hc_convert(query_line(j, LOG_SUM, p, row, 0), log_sum->dtype, 1,
                   &(float){running.top + logf(running.sum)}, ACL_FLOAT, 1, 1);
}

/* One thread's working memory. The queries are in one form or the other. */
typedef struct blocks {
    float *panel;
    hc_block queries, scores, sums;
    hc_amx_block narrow_queries, weights;
    hc_running_softmax running[QUERIES];
} blocks;

static void begin_part(const job *j, const part *p, int thread, blocks *m) {
    const state *s = j->s;
    const hc_tensor *q = &j->operands[QUERY];
    m->panel = hc_scratch_of(j->args, s->panel, thread);
    m->queries = (hc_block){hc_scratch_of(j->args, s->queries, thread), q->dims[FEATURE]};
    m->scores = (hc_block){hc_scratch_of(j->args, s->block, thread), SCORE_PITCH};
    m->sums = (hc_block){hc_scratch_of(j->args, s->sums, thread), s->sum_pitch};
    m->narrow_queries = s->query_layout;
    m->narrow_queries.data = hc_scratch_of(j->args, s->queries, thread);
    m->weights = s->weight_layout;
    m->weights.data = hc_scratch_of(j->args, s->weights, thread);
    for (int64_t row = 0; row < p->count; row++) {
        if (m->weights.parts)
            hc_amx_set_row(m->narrow_queries, row, query_line(j, QUERY, p, row, 0),
                           q->strides[FEATURE], q->dims[FEATURE]);
        else
            read_line(j, m->queries.data + row * m->queries.pitch, QUERY, p, row, 0,
                      q->dims[FEATURE]);
        m->running[row] = (hc_running_softmax){-INFINITY, 0};
    }
    if (!m->weights.parts) j->simd->scale(m->queries.data, p->count * m->queries.pitch, s->scale);
    memset(m->sums.data, 0, (size_t)(p->count * m->sums.pitch) * sizeof(float));
}

static void attend_keys(const job *j, const part *p, blocks *m, int64_t first, int64_t count) {
    hc_factor keys = keys_or_values(j, KEY, p, first, count),
              values = keys_or_values(j, VALUE, p, first, count);
    bool uses_amx = m->weights.parts;
    if (uses_amx)
        hc_amx_multiply(m->scores, m->narrow_queries, p->count, &keys, false, m->panel);
    else
        hc_panel_multiply(m->scores, m->queries, p->count, &keys, false, m->panel);
    for (int64_t row = 0; row < p->count; row++) {
        float *line = m->scores.data + row * m->scores.pitch;
        if (uses_amx) j->simd->scale(line, count, j->s->scale);
        bias_and_hide(j, line, p, row, first, count);
        float decay = j->simd->soften(line, count, &m->running[row]);
        if (decay != 1) j->simd->scale(m->sums.data + row * m->sums.pitch, m->sums.pitch, decay);
        if (uses_amx) hc_amx_split_row(m->weights, row, line, values.values.dtype, count);
    }
    if (uses_amx)
        hc_amx_multiply(m->sums, m->weights, p->count, &values, true, m->panel);
    else
        hc_panel_multiply(m->sums, m->scores, p->count, &values, true, m->panel);
}

static void attend(const job *j, const part *p, int thread) {
    blocks m;
    begin_part(j, p, thread, &m);
    int64_t end = HC_MIN(p->first + p->count + j->s->ahead, j->s->scores.dims[FEATURE]);
    for (int64_t first = HC_MAX(p->first - j->s->behind, 0); first < end; first += KEYS)
        attend_keys(j, p, &m, first, HC_MIN(KEYS, end - first));
    for (int64_t row = 0; row < p->count; row++)
        write_line(j, p, row, m.sums.data + row * m.sums.pitch, m.running[row]);
}

static void attend_parts(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const state *s = j->s;
    for (int64_t item = begin; item < end; item++) {
        int64_t head = item / s->blocks, first = item % s->blocks * s->block_height;
        part p = {head / s->scores.dims[HEAD], head % s->scores.dims[HEAD], first,
                  HC_MIN(s->block_height, s->scores.dims[POSITION] - first)};
        if (p.count > 0) attend(j, &p, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    job j = {args, s, hc_simd_get(), {{0}}};
    for (int i = 0; i < hc_operand_count(args->kernel); i++) j.operands[i] = hc_input(args, i);
    j.operands[KEY] = upright_key(s, j.operands[KEY]);
    for (int i = BIAS; i <= MASK; i++)
        j.operands[i] = hc_view_broadcast(&j.operands[i], &s->scores);
    hc_parallel_each(hc_extent(&s->scores, BATCH, POSITION) * s->blocks,
                     (s->block_height + 8) * s->scores.dims[FEATURE] * 16, attend_parts, &j);
    return HC_OK;
}

const hc_op hc_attention_ops[] = {
    {"FlashAttention", 3, 5, 2, HC_NARROW_FLOATS, "scale:f behind:i ahead:i transposed_key:i",
     .state_size = sizeof(state), .infer = infer, .plan = plan, .run = run},
    {0},
};
