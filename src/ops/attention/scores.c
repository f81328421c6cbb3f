#include "ops/attention/scores.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/transfer.h"

/* ---- Inferring ---- */

static int64_t clamp_reach(int64_t reach) {
    return HC_MAX(HC_MIN(reach, HC_MAX_ELEMENTS), -HC_MAX_ELEMENTS);
}

static hc_tensor upright(const hc_scores *s, hc_tensor key) {
    bool swaps = s->is_key_transposed && key.rank == 4;
    return swaps ? hc_view_swap(&key, HC_POSITION, HC_FEATURE) : key;
}

hc_tensor hc_scores_key(const hc_kernel *k, const hc_scores *s) {
    return upright(s, k->in[KEY]);
}

static hc_status check_types(const hc_kernel *k) {
    for (int i = KEY; i <= BIAS; i++)
        HC_TRY(hc_check_dtype(&k->in[i], "the key, value or bias", HC_NARROW_FLOATS));
    HC_TRY(hc_check_dtype(&k->in[MASK], "the mask",
                          HC_TYPE(ACL_BOOL) | HC_TYPE(ACL_INT8) | HC_TYPE(ACL_UINT8)));
    HC_TRY(hc_check_dtype(&k->in[KEPT], "the dropout mask", HC_TYPE(ACL_UINT8)));
    HC_TRY(hc_check_dtype(&k->in[SEQUENCES], "the table of sequences", HC_TYPE(ACL_INT64)));
    return hc_check_dtype(&k->in[PAGES], "the table of pages", HC_INDICES);
}

static hc_status count_sequences(const hc_kernel *k, int64_t *count) {
    const hc_tensor *table = &k->in[SEQUENCES];
    *count = k->in[QUERY].dims[HC_BATCH];
    if (!hc_present(table)) return HC_OK;

    bool is_table = table->rank == 2 && table->dims[1] == HC_SEQUENCE_FIELDS;
    HC_CHECK(is_table && (hc_elements(table) == 0 || (table->data && hc_is_dense(table))),
             "the table of sequences must be a constant with %d columns", HC_SEQUENCE_FIELDS);
    *count = table->dims[0];
    return HC_OK;
}

static bool has_batch_of(const hc_tensor *t, int64_t sequences) {
    return t->dims[HC_BATCH] == sequences || t->dims[HC_BATCH] == 1;
}

static hc_status check_shapes(const hc_kernel *k, const hc_tensor *key, int64_t sequences) {
    const hc_tensor *q = &k->in[QUERY], *v = &k->in[VALUE], *pages = &k->in[PAGES];
    bool heads_fit = q->rank == 4 && key->rank == 4 && v->rank == 4 && key->dims[HC_HEAD] > 0 &&
                     q->dims[HC_HEAD] % key->dims[HC_HEAD] == 0;
    bool features_fit = q->dims[HC_FEATURE] > 0 && key->dims[HC_FEATURE] == q->dims[HC_FEATURE];
    bool batches_fit =
        has_batch_of(q, sequences) && (hc_present(pages) || has_batch_of(key, sequences));
    bool values_fit = memcmp(key->dims, v->dims, HC_FEATURE * sizeof(int64_t)) == 0;
    HC_CHECK(heads_fit && features_fit && batches_fit && values_fit,
             "as [batch, heads, positions, features], the query %s, key %s and value %s do not fit",
             HC_SHAPE(q), HC_SHAPE(key), HC_SHAPE(v));

    HC_CHECK(!hc_present(pages) || (pages->rank == 2 && pages->dims[0] >= sequences),
             "the table of pages is %s, and must have a row for each of %lld sequences",
             HC_SHAPE(pages), (long long)sequences);
    return HC_OK;
}

/* The most keys that a sequence could have. */
static int64_t room_for_keys(const hc_kernel *k) {
    int64_t positions = k->in[VALUE].dims[HC_POSITION], room;
    if (!hc_present(&k->in[PAGES])) return positions;
    bool overflows = __builtin_mul_overflow(positions, k->in[PAGES].dims[1], &room);
    return overflows ? HC_MAX_ELEMENTS : HC_MIN(room, HC_MAX_ELEMENTS);
}

static hc_sequence sequence_at(const hc_scores *s, const hc_sequence *table, int64_t index) {
    hc_sequence sequence = table ? table[index] : s->whole;
    sequence.behind = clamp_reach(sequence.behind);
    sequence.ahead = clamp_reach(sequence.ahead);
    return sequence;
}

static bool lies_within(int64_t first, int64_t count, int64_t room) {
    return first >= 0 && count >= 0 && first <= room && count <= room - first;
}

static hc_status check_bits(const hc_kernel *k, const hc_sequence *sequence) {
    const int64_t dims[] = {k->in[QUERY].dims[HC_HEAD], sequence->queries, sequence->keys};
    HC_TRY(hc_shape_check(HC_COUNT(dims), dims));
    int64_t bits = hc_elements(&k->in[KEPT]) * CHAR_BIT;
    HC_CHECK(lies_within(sequence->first_bit, dims[0] * dims[1] * dims[2], bits),
             "the dropout mask %s does not have a bit for each score", HC_SHAPE(&k->in[KEPT]));
    return HC_OK;
}

static hc_status measure_table(const hc_kernel *k, hc_scores *s) {
    const hc_tensor *q = &k->in[QUERY];
    int64_t *dims = s->shape.dims, end = 0;
    dims[HC_POSITION] = dims[HC_FEATURE] = 0;

    for (int64_t i = 0; i < dims[HC_BATCH]; i++) {
        hc_sequence one = sequence_at(s, k->in[SEQUENCES].data, i);
        HC_CHECK(lies_within(one.first_query, one.queries, s->whole.queries) &&
                     lies_within(one.first_key, one.keys, s->whole.keys) && one.prefix >= 0,
                 "sequence %lld, with %lld queries and %lld keys, does not fit in the tensors",
                 (long long)i, (long long)one.queries, (long long)one.keys);
        HC_CHECK(q->dims[HC_BATCH] > 1 || one.first_query >= end,
                 "sequence %lld starts before the one before it ends", (long long)i);
        if (hc_present(&k->in[KEPT])) HC_TRY(check_bits(k, &one));

        end = one.first_query + one.queries;
        dims[HC_POSITION] = HC_MAX(dims[HC_POSITION], one.queries);
        dims[HC_FEATURE] = HC_MAX(dims[HC_FEATURE], one.keys);
        s->total_queries += one.queries;
        s->total_keys = HC_MIN(s->total_keys + one.keys, HC_MAX_ELEMENTS);
    }
    return HC_OK;
}

static hc_status measure(const hc_kernel *k, hc_scores *s, int64_t sequences) {
    const hc_tensor *q = &k->in[QUERY];
    s->whole = (hc_sequence){.queries = q->dims[HC_POSITION],
                             .keys = room_for_keys(k),
                             .behind = hc_attr_int(k->attrs, "behind", HC_MAX_ELEMENTS),
                             .ahead = hc_attr_int(k->attrs, "ahead", HC_MAX_ELEMENTS)};
    s->shape = *q;
    s->shape.dims[HC_BATCH] = sequences;
    s->shape.dims[HC_FEATURE] = s->whole.keys;
    if (hc_present(&k->in[SEQUENCES])) return measure_table(k, s);

    HC_CHECK(!hc_present(&k->in[KEPT]), "dropout needs a table of sequences");
    s->total_queries = sequences * s->whole.queries;
    return HC_OK;
}

hc_status hc_scores_infer(const hc_kernel *k, hc_scores *s) {
    s->is_key_transposed = hc_attr_int(k->attrs, "transposed_key", 0);
    const hc_tensor *q = &k->in[QUERY], key = hc_scores_key(k, s);
    int64_t sequences;
    HC_TRY(check_types(k));
    HC_TRY(count_sequences(k, &sequences));
    HC_TRY(check_shapes(k, &key, sequences));
    HC_TRY(measure(k, s, sequences));
    for (int i = BIAS; i <= MASK; i++)
        HC_CHECK(hc_broadcasts_to(&k->in[i], &s->shape), "the %s %s does not fit scores of %s",
                 i == BIAS ? "bias" : "mask", HC_SHAPE(&k->in[i]), HC_SHAPE(&s->shape));

    double keep = hc_attr_real(k->attrs, "keep", 1);
    HC_CHECK(keep >= 0 && keep <= 1, "the probability of keeping a weight is %g", keep);
    s->kept_scale = keep > 0 ? (float)(1 / keep) : 0;
    s->scale = (float)hc_attr_real(k->attrs, "scale", 1 / sqrt((double)q->dims[HC_FEATURE]));
    s->bias_scale = (float)hc_attr_real(k->attrs, "bias_scale", 1);

    int64_t longest = HC_MAX(s->shape.dims[HC_POSITION], 1);
    s->sharing_heads = q->dims[HC_HEAD] / key.dims[HC_HEAD];
    s->blocks = hc_divide_up(longest, QUERIES);
    s->block_height = hc_divide_up(longest, s->blocks);
    return HC_OK;
}

void hc_scores_stage(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[KEPT], ACL_UINT8);
    hc_kernel_stage_dense(k, &k->in[PAGES], ACL_INT64);
}

hc_tensor hc_laid_out_like(const hc_tensor *model, const hc_tensor *shape, hc_dtype dtype) {
    hc_tensor t = hc_dense_like(shape, dtype);
    if (model->strides[HC_FEATURE] == 1) hc_lay_out(&t, hc_order_of(model));
    return t;
}

/* ---- Products ---- */

hc_product hc_plan_block_product(hc_left left, hc_matrix right, int64_t columns,
                                 hc_product_options options) {
    hc_product p = {.compute = HC_F32,
                    .left = left,
                    .right.values = right,
                    .columns = columns,
                    .result_dtype = ACL_FLOAT,
                    .epilogue.alpha = 1};
    hc_product_make_plan(&p, options);
    return p;
}

hc_matrix hc_transposed_matrix_of(const hc_tensor *t) {
    hc_tensor transposed = hc_view_swap(t, HC_POSITION, HC_FEATURE);
    return hc_matrix_of(&transposed);
}

void hc_multiply_blocks(const hc_product *planned, hc_factors factors, void *scratch) {
    hc_product product = *planned;
    product.left.axes[HC_ACROSS].count = factors.rows;
    product.left.channels = factors.depth;
    product.columns = factors.columns;
    product.left_data = factors.left;
    product.right.values.data = factors.right;
    product.result = factors.result;
    product.epilogue.bias = factors.bias;
    product.epilogue.addend = factors.accumulates ? factors.result : NULL;
    hc_product_run_here(&product, scratch);
}

/* ---- Running ---- */

static int64_t page_at(const hc_attention_run *run, int64_t sequence, int64_t place) {
    const hc_tensor *pages = &run->operands[PAGES];
    return ((const int64_t *)pages->data)[sequence * pages->dims[1] + place];
}

/* Entries past the end of a sequence may hold anything. */
static hc_status check_pages(const hc_attention_run *run) {
    const int64_t *pool = run->operands[VALUE].dims;
    for (int64_t i = 0; i < run->scores->shape.dims[HC_BATCH]; i++) {
        hc_sequence sequence = sequence_at(run->scores, run->operands[SEQUENCES].data, i);
        int64_t end = sequence.first_key + sequence.keys;
        for (int64_t place = 0; place * pool[HC_POSITION] < end; place++) {
            int64_t page = page_at(run, i, place);
            HC_CHECK(page >= 0 && page < pool[HC_BATCH],
                     "page %lld, of sequence %lld, is out of range for a cache of %lld pages",
                     (long long)page, (long long)i, (long long)pool[HC_BATCH]);
        }
    }
    return HC_OK;
}

hc_status hc_attention_begin(hc_attention_run *run, const hc_args *args, const hc_scores *scores) {
    assert(hc_operand_count(args->kernel) <= MOST_OPERANDS);
    *run = (hc_attention_run){.args = args, .scores = scores, .simd = hc_simd_get()};
    for (int i = 0; i < hc_operand_count(args->kernel); i++) run->operands[i] = hc_input(args, i);

    run->operands[KEY] = upright(scores, run->operands[KEY]);
    for (int i = BIAS; i <= MASK; i++)
        run->operands[i] = hc_view_broadcast(&run->operands[i], &scores->shape);
    return hc_present(&run->operands[PAGES]) ? check_pages(run) : HC_OK;
}

hc_query_block hc_query_block_at(const hc_attention_run *run, int64_t sequence, int64_t head,
                                 int64_t heads, int64_t block) {
    const hc_scores *s = run->scores;
    hc_query_block queries = {.index = sequence,
                              .sequence = sequence_at(s, run->operands[SEQUENCES].data, sequence),
                              .head = head,
                              .first = block * s->block_height};
    queries.count = HC_MAX(HC_MIN(s->block_height, queries.sequence.queries - queries.first), 0);
    queries.rows = heads * queries.count;
    return queries;
}

hc_key_block hc_next_keys(const hc_attention_run *run, const hc_query_block *queries,
                          hc_key_block before) {
    const hc_sequence *sequence = &queries->sequence;
    int64_t first = before.first + before.count;
    if (first >= sequence->prefix) first = HC_MAX(first, queries->first - sequence->behind);

    int64_t end_of_band = queries->first + queries->count + sequence->ahead;
    int64_t end = HC_MIN(HC_MAX(end_of_band, sequence->prefix), sequence->keys);
    int64_t count = HC_MIN(KEYS, end - first);
    if (count > 0 && run->operands[PAGES].data) {
        int64_t page_size = run->operands[VALUE].dims[HC_POSITION];
        count = HC_MIN(count, page_size - (sequence->first_key + first) % page_size);
    }
    return (hc_key_block){.first = first, .count = count};
}

static void *element_at(const hc_tensor *t, int64_t batch, int64_t head, int64_t position,
                        int64_t feature) {
    int64_t offset = head * t->strides[HC_HEAD] + position * t->strides[HC_POSITION] +
                     feature * t->strides[HC_FEATURE];
    if (t->dims[HC_BATCH] > 1) offset += batch * t->strides[HC_BATCH];
    return hc_advance(t->data, offset * (int64_t)hc_dtype_size(t->dtype));
}

const void *hc_keys_at(const hc_attention_run *run, int operand, const hc_query_block *queries,
                       hc_key_block keys) {
    const hc_tensor *t = &run->operands[operand];
    int64_t head = queries->head / run->scores->sharing_heads;
    int64_t position = queries->sequence.first_key + keys.first;
    if (!run->operands[PAGES].data) return element_at(t, queries->index, head, position, 0);

    /* Clamped as well as checked, since a racing stream could change a page in between. */
    int64_t page_size = t->dims[HC_POSITION];
    int64_t page = page_at(run, queries->index, position / page_size);
    page = HC_MAX(HC_MIN(page, t->dims[HC_BATCH] - 1), 0);
    return element_at(t, page, head, position % page_size, 0);
}

typedef struct query_place {
    int64_t head, position;
} query_place;

static query_place place_of(const hc_query_block *queries, int64_t row) {
    /* Most blocks have one head, and dividing is slow. */
    int64_t later_heads = row < queries->count ? 0 : row / queries->count;
    return (query_place){.head = queries->head + later_heads,
                         .position = queries->first + row - later_heads * queries->count};
}

void *hc_scores_at(const hc_attention_run *run, int operand, const hc_query_block *queries,
                   int64_t row, hc_key_block keys) {
    query_place at = place_of(queries, row);
    return element_at(&run->operands[operand], queries->index, at.head, at.position, keys.first);
}

static void *query_line(const hc_tensor *t, const hc_query_block *queries, int64_t row) {
    query_place at = place_of(queries, row);
    return element_at(t, queries->index, at.head, queries->sequence.first_query + at.position, 0);
}

static bool has_plain_lines(const hc_tensor *t) {
    int64_t bytes = t->dims[HC_FEATURE] * (int64_t)sizeof(float);
    return t->dtype == ACL_FLOAT && t->strides[HC_FEATURE] == 1 && bytes >= HC_SHORTEST_LINE;
}

/* Of the rows from this one on, how many are of its head. */
static int64_t rows_of_one_head(const hc_query_block *queries, int64_t row, int64_t count) {
    return HC_MIN(count, queries->first + queries->count - place_of(queries, row).position);
}

void hc_read_query_lines(const hc_attention_run *run, int operand, const hc_query_block *queries,
                         int64_t row, int64_t count, float *lines) {
    const hc_tensor *t = &run->operands[operand];
    const int64_t width = t->dims[HC_FEATURE], size = sizeof *lines;
    for (int64_t done = 0, step; done < count; done += step, lines += step * width) {
        const void *from = query_line(t, queries, row + done);
        step = has_plain_lines(t) ? rows_of_one_head(queries, row + done, count - done) : 1;
        if (step == 1)
            run->simd->load[HC_F32][t->dtype](lines, from, t->strides[HC_FEATURE], width);
        else
            run->simd->copy_lines(lines, width * size, from, t->strides[HC_POSITION] * size, step,
                                  width * size);
    }
}

void hc_write_query_lines(const hc_attention_run *run, int operand, const hc_query_block *queries,
                          int64_t row, int64_t count, const float *lines) {
    const hc_tensor *t = &run->operands[operand];
    const int64_t width = t->dims[HC_FEATURE], size = sizeof *lines;
    for (int64_t done = 0, step; done < count; done += step, lines += step * width) {
        void *to = query_line(t, queries, row + done);
        step = has_plain_lines(t) ? rows_of_one_head(queries, row + done, count - done) : 1;
        if (step == 1)
            hc_convert(to, t->dtype, t->strides[HC_FEATURE], lines, ACL_FLOAT, 1, width);
        else
            run->simd->copy_lines(to, t->strides[HC_POSITION] * size, lines, width * size, step,
                                  width * size);
    }
}

static void read_bias(const hc_attention_run *run, const hc_query_block *queries, int64_t row,
                      hc_key_block keys, float *line) {
    const hc_tensor *t = &run->operands[BIAS];
    run->simd->load[HC_F32][t->dtype](line, hc_scores_at(run, BIAS, queries, row, keys),
                                      t->strides[HC_FEATURE], keys.count);
    if (run->scores->bias_scale != 1) run->simd->scale(line, keys.count, run->scores->bias_scale);
}

/* As that of a padded batch is. */
static bool is_bias_alike_in_all_rows(const hc_attention_run *run, const hc_query_block *queries) {
    const int64_t *strides = run->operands[BIAS].strides;
    bool has_one_head = queries->rows == queries->count;
    return (queries->count == 1 || strides[HC_POSITION] == 0) &&
           (has_one_head || strides[HC_HEAD] == 0);
}

static void hide_scores(const hc_attention_run *run, const hc_query_block *queries, int64_t row,
                        hc_key_block keys, float *scores) {
    if (run->operands[MASK].data)
        run->simd->hide(scores, keys.count, hc_scores_at(run, MASK, queries, row, keys),
                        run->operands[MASK].strides[HC_FEATURE]);

    const hc_sequence *sequence = &queries->sequence;
    int64_t diagonal = place_of(queries, row).position - keys.first;
    int64_t end_of_prefix = HC_MAX(sequence->prefix - keys.first, 0);
    int64_t start_of_band = HC_MIN(diagonal - sequence->behind, keys.count);
    int64_t end_of_band = HC_MAX(diagonal + sequence->ahead + 1, end_of_prefix);
    for (int64_t i = end_of_prefix; i < start_of_band; i++) scores[i] = -INFINITY;
    for (int64_t i = end_of_band; i < keys.count; i++) scores[i] = -INFINITY;
}

void hc_make_scores(const hc_attention_run *run, const hc_query_block *queries, hc_key_block keys,
                    const hc_product *planned, hc_factors factors, void *scratch) {
    float bias[KEYS];
    bool has_bias = run->operands[BIAS].data;
    if (has_bias && is_bias_alike_in_all_rows(run, queries)) {
        read_bias(run, queries, 0, keys, bias);
        factors.bias = bias;
    }
    hc_multiply_blocks(planned, factors, scratch);

    for (int64_t row = 0; row < queries->rows; row++) {
        float *scores = factors.result + row * SCORE_PITCH;
        if (has_bias && !factors.bias) {
            read_bias(run, queries, row, keys, bias);
            hc_accumulate(run->simd->map[HC_FN_Add][HC_F32], scores, bias, keys.count);
        }
        hide_scores(run, queries, row, keys, scores);
    }
}

void hc_drop_weights(const hc_attention_run *run, const hc_query_block *queries, int64_t row,
                     hc_key_block keys, float *weights) {
    if (!run->operands[KEPT].data) return;
    const hc_sequence *sequence = &queries->sequence;
    query_place at = place_of(queries, row);
    int64_t line = at.head * sequence->queries + at.position;
    int64_t first_bit = sequence->first_bit + line * sequence->keys + keys.first;
    run->simd->drop(weights, keys.count, run->operands[KEPT].data, first_bit,
                    run->scores->kept_scale);
}
