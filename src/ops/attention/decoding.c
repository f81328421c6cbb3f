/* What a decoder does around attention, where each sequence of a batch has its own length. A model
 * plans these for every token, so each is one kernel and not many small operators.
 *
 *   PlaceQueries      from the sequences' lengths to the new tokens' positions, and a mask
 *   RotateByPosition  rotary embedding, with its angles looked up in tables
 *   ExtendCache       the keys or values so far, and then those of the new tokens */
#include <string.h>

#include "ops/attention/sequence.h"
#include "ops/define.h"
#include "ops/transfer.h"

/* From [batch, positions, heads * features] to attention's four axes, as a view. */
static hc_tensor by_heads(const hc_tensor *t, int64_t heads) {
    if (t->rank == 4) return *t;
    hc_tensor view = hc_view_insert(t, HC_HEAD);
    view.dims[HC_HEAD] = heads;
    view.dims[HC_FEATURE] /= heads;
    view.strides[HC_HEAD] = view.dims[HC_FEATURE] * view.strides[HC_FEATURE];
    return view;
}

/* ---- PlaceQueries ----
 * The input has the position of each sequence's last token. The outputs are the positions,
 * [batch, queries], and the keys that each query cannot see, [batch, 1, queries, keys]. If there
 * are as many queries as keys, they are a prompt, and a shorter sequence is padded at its end. */

typedef struct placing {
    int64_t queries, keys;
    int64_t window; /* how many keys a query sees, with its own */
    bool is_causal;
} placing;

static hc_status infer_places(hc_kernel *k) {
    placing *s = k->state;
    int64_t window = hc_attr_int(k->attrs, "window", -1);
    *s = (placing){.queries = hc_attr_int(k->attrs, "queries", 0),
                   .keys = hc_attr_int(k->attrs, "keys", 0),
                   .window = window < 0 ? HC_MAX_ELEMENTS : HC_MIN(window, HC_MAX_ELEMENTS),
                   .is_causal = hc_attr_int(k->attrs, "causal", 1) != 0};
    const int64_t batch = hc_elements(&k->in[0]), dims[] = {batch, 1, s->queries, s->keys};
    HC_TRY(hc_shape_check(HC_COUNT(dims), dims));
    HC_CHECK(k->output_count == 2, "it has two outputs");
    HC_CHECK(s->queries <= s->keys, "the total length, %lld, is less than the %lld new tokens",
             (long long)s->keys, (long long)s->queries);

    k->out[0] = hc_dense(ACL_INT64, 2, (int64_t[]){batch, s->queries});
    k->out[1] = hc_dense(ACL_BOOL, HC_COUNT(dims), dims);
    return HC_OK;
}

static hc_status plan_places(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], ACL_INT64);
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    hc_kernel_stage_dense(k, &k->out[1], ACL_BOOL);
    return HC_OK;
}

static hc_status run_places(const hc_args *args) {
    const placing *s = args->kernel->state;
    const int64_t *lasts = hc_input(args, 0).data;
    int64_t *positions = hc_output(args, 0).data;
    uint8_t *hidden = hc_output(args, 1).data;
    bool is_prompt = s->queries == s->keys;
    int64_t least = is_prompt ? 0 : s->queries - 1;

    for (int64_t b = 0; b < hc_elements(&args->kernel->in[0]); b++) {
        int64_t last = lasts[b];
        HC_CHECK(last >= least && last < s->keys,
                 "seqlens_k is %lld for sequence %lld, and must be from %lld to %lld",
                 (long long)last, (long long)b, (long long)least, (long long)s->keys - 1);

        for (int64_t q = 0; q < s->queries; q++, hidden += s->keys) {
            int64_t position = is_prompt ? q : last + 1 - s->queries + q;
            int64_t end = 1 + (s->is_causal ? HC_MIN(position, last) : last);
            int64_t start = HC_MAX(end - s->window, 0);
            *positions++ = position;
            memset(hidden, true, (size_t)s->keys);
            memset(hidden + start, false, (size_t)(end - start));
        }
    }
    return HC_OK;
}

/* ---- RotateByPosition ----
 * This is ONNX Runtime's RotaryEmbedding. The positions are [batch, positions], or one number from
 * which they count. The tables have a row for each position, with an entry for each pair. */

enum { ROTATED, POSITIONS, COSINES, SINES };

typedef struct rotation {
    int64_t heads, features, pairs;
    bool is_interleaved;
    hc_thread_scratch lines;
} rotation;

static hc_status measure_heads(const hc_kernel *k, rotation *s) {
    const hc_tensor *x = &k->in[ROTATED];
    int64_t entries = k->in[COSINES].dims[1];
    int64_t heads = hc_attr_int(k->attrs, "num_heads", 0);
    int64_t turned = hc_attr_int(k->attrs, "rotary_embedding_dim", 0);
    if (x->rank == 4) heads = x->dims[HC_HEAD];
    if (x->rank == 3 && (turned == 0 || heads == 0)) heads = x->dims[2] / (2 * entries);
    HC_CHECK(heads > 0 && (x->rank == 4 || (x->rank == 3 && x->dims[2] % heads == 0)),
             "%s does not divide into heads", HC_SHAPE(x));

    s->heads = heads;
    s->features = by_heads(x, heads).dims[HC_FEATURE];
    if (turned == 0) turned = s->features;
    s->pairs = turned / 2;
    HC_CHECK(turned > 0 && turned % 2 == 0 && turned <= s->features && s->pairs <= entries,
             "tables of %s cannot turn %lld of a head's %lld features", HC_SHAPE(&k->in[COSINES]),
             (long long)turned, (long long)s->features);
    return HC_OK;
}

static hc_status infer_rotation(hc_kernel *k) {
    rotation *s = k->state;
    const hc_tensor *x = &k->in[ROTATED], *positions = &k->in[POSITIONS], *table = &k->in[COSINES];
    HC_TRY(hc_check_dtype(positions, "the positions", HC_INDICES));
    for (int i = COSINES; i <= SINES; i++)
        HC_TRY(hc_check_dtype(&k->in[i], "a table", HC_NARROW_FLOATS));
    HC_CHECK(table->rank == 2 && table->dims[1] > 0 && hc_same_shape(table, &k->in[SINES]),
             "the tables are %s and %s, and must be matrices of one shape", HC_SHAPE(table),
             HC_SHAPE(&k->in[SINES]));
    HC_TRY(measure_heads(k, s));

    hc_tensor heads = by_heads(x, s->heads);
    bool lists_all = positions->rank == 2 && positions->dims[0] == heads.dims[HC_BATCH] &&
                     positions->dims[1] == heads.dims[HC_POSITION];
    HC_CHECK(lists_all || (positions->rank <= 1 && hc_elements(positions) == 1),
             "the positions %s do not fit %s", HC_SHAPE(positions), HC_SHAPE(x));
    s->is_interleaved = hc_attr_int(k->attrs, "interleaved", 0) != 0;
    k->out[0] = hc_dense_like(x, x->dtype);
    return HC_OK;
}

static hc_status plan_rotation(hc_kernel *k) {
    rotation *s = k->state;
    hc_kernel_stage_dense(k, &k->in[POSITIONS], ACL_INT64);
    s->lines = hc_kernel_thread_scratch(k, (size_t)(s->features + 2 * s->pairs) * sizeof(float));
    return HC_OK;
}

/* Tokens are counted through the whole batch. */
static int64_t position_of(const hc_args *args, int64_t token, int64_t length) {
    const int64_t *positions = hc_operand_data(args, POSITIONS);
    if (args->kernel->in[POSITIONS].rank == 2) return positions[token];
    return HC_MIN(positions[0], HC_MAX_ELEMENTS) + token % length;
}

/* The position is clamped as well as checked, since a racing stream could change it in between. */
static void read_angles(const hc_args *args, int table, int64_t position, float *line) {
    const hc_tensor t = hc_input(args, table);
    position = HC_MAX(HC_MIN(position, t.dims[0] - 1), 0);
    hc_convert(line, ACL_FLOAT, 1, hc_element(&t, position * t.strides[0]), t.dtype, t.strides[1],
               ((const rotation *)args->kernel->state)->pairs);
}

static inline void turn_pairs(float *first, float *second, int64_t step, const float *cosines,
                              const float *sines, int64_t pairs) {
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        float a = first[i * step], b = second[i * step];
        first[i * step] = a * cosines[i] - b * sines[i];
        second[i * step] = b * cosines[i] + a * sines[i];
    }
}

static void *head_at(const hc_tensor *t, int64_t token, int64_t head) {
    int64_t batch = token / t->dims[HC_POSITION], position = token % t->dims[HC_POSITION];
    return hc_element(t, batch * t->strides[HC_BATCH] + head * t->strides[HC_HEAD] +
                             position * t->strides[HC_POSITION]);
}

static void rotate_tokens(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const rotation *s = args->kernel->state;
    const hc_tensor input = hc_input(args, ROTATED), output = hc_output(args, 0);
    const hc_tensor x = by_heads(&input, s->heads), y = by_heads(&output, s->heads);
    float *line = hc_scratch_of(args, s->lines, thread);
    float *cosines = line + s->features, *sines = cosines + s->pairs;

    for (int64_t token = begin; token < end; token++) {
        int64_t position = position_of(args, token, x.dims[HC_POSITION]);
        read_angles(args, COSINES, position, cosines);
        read_angles(args, SINES, position, sines);
        for (int64_t head = 0; head < s->heads; head++) {
            hc_convert(line, ACL_FLOAT, 1, head_at(&x, token, head), x.dtype, x.strides[HC_FEATURE],
                       s->features);
            if (s->is_interleaved)
                turn_pairs(line, line + 1, 2, cosines, sines, s->pairs);
            else
                turn_pairs(line, line + s->pairs, 1, cosines, sines, s->pairs);
            hc_convert(head_at(&y, token, head), y.dtype, y.strides[HC_FEATURE], line, ACL_FLOAT, 1,
                       s->features);
        }
    }
}

static hc_status run_rotation(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    const rotation *s = k->state;
    const hc_tensor x = by_heads(&k->in[ROTATED], s->heads);
    const int64_t tokens = x.dims[HC_BATCH] * x.dims[HC_POSITION], rows = k->in[COSINES].dims[0];
    for (int64_t token = 0; token < tokens; token++) {
        int64_t position = position_of(args, token, x.dims[HC_POSITION]);
        HC_CHECK(position >= 0 && position < rows, "position %lld is outside tables of %lld rows",
                 (long long)position, (long long)rows);
    }

    hc_parallel_for(tokens, 3 * s->heads * s->features, rotate_tokens, (void *)args);
    return HC_OK;
}

/* ---- ExtendCache ----
 * The new tokens are [batch, positions, heads * features], and go where PlaceQueries says. The
 * result is [batch, heads, length, features], with zeros after them. */

enum { TOKENS, PLACES, PAST };

static hc_status infer_cache(hc_kernel *k) {
    const hc_tensor *tokens = &k->in[TOKENS], *places = &k->in[PLACES], *past = &k->in[PAST];
    int64_t heads = hc_attr_int(k->attrs, "heads", 0), length = hc_attr_int(k->attrs, "length", 0);
    HC_CHECK(tokens->rank == 3 && heads > 0 && tokens->dims[2] % heads == 0,
             "%s does not divide into %lld heads", HC_SHAPE(tokens), (long long)heads);
    HC_CHECK(places->dtype == ACL_INT64 && places->rank == 2 &&
                 places->dims[0] == tokens->dims[0] && places->dims[1] == tokens->dims[1],
             "the positions %s do not fit the new tokens %s", HC_SHAPE(places), HC_SHAPE(tokens));

    hc_tensor shape = by_heads(tokens, heads);
    if (hc_present(past)) {
        shape.dims[HC_POSITION] = past->dims[HC_POSITION];
        HC_CHECK(past->dtype == tokens->dtype && hc_same_shape(past, &shape),
                 "the cache, %s %s, does not fit %lld heads of %s %s", hc_dtype_name(past->dtype),
                 HC_SHAPE(past), (long long)heads, hc_dtype_name(tokens->dtype), HC_SHAPE(tokens));
    }
    shape.dims[HC_POSITION] = length;
    HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    k->out[0] = hc_dense_like(&shape, tokens->dtype);
    return HC_OK;
}

static hc_tensor stretch_of(const hc_tensor *t, int64_t sequence, int64_t start, int64_t count) {
    hc_tensor one = hc_view_range(t, HC_BATCH, sequence, 1);
    return hc_view_range(&one, HC_POSITION, start, count);
}

static void copy_stretch(const hc_tensor *cache, const hc_tensor *source, int64_t sequence,
                         int64_t start, int64_t count) {
    if (count == 0) return;
    hc_tensor to = stretch_of(cache, sequence, start, count);
    hc_tensor from = stretch_of(source, sequence, 0, count);
    hc_transfer(&to, &from);
}

static hc_status run_cache(const hc_args *args) {
    const hc_tensor cache = hc_output(args, 0), past = hc_input(args, PAST);
    const hc_tensor places = hc_input(args, PLACES), given = hc_input(args, TOKENS);
    const hc_tensor tokens = by_heads(&given, cache.dims[HC_HEAD]);
    const int64_t count = tokens.dims[HC_POSITION], length = cache.dims[HC_POSITION];
    const int64_t kept = hc_present(&past) ? past.dims[HC_POSITION] : 0;

    for (int64_t b = 0; b < cache.dims[HC_BATCH]; b++) {
        int64_t start = count ? *(const int64_t *)hc_element(&places, b * places.strides[0]) : kept;
        HC_CHECK(start >= 0 && start <= kept && start + count <= length,
                 "sequence %lld has %lld earlier tokens, and the cache has %lld", (long long)b,
                 (long long)start, (long long)kept);
        copy_stretch(&cache, &past, b, 0, start);
        copy_stretch(&cache, &tokens, b, start, count);
        if (start + count == length) continue;

        hc_tensor rest = stretch_of(&cache, b, start + count, length - start - count);
        hc_fill(&rest, 0);
    }
    return HC_OK;
}

const hc_op hc_op_PlaceQueries = {
    .name = "PlaceQueries",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = 2,
    .dtypes = HC_INDICES,
    .attributes = "queries:i keys:i window:i causal:i",
    .state_size = sizeof(placing),
    .infer = infer_places,
    .plan = plan_places,
    .run = run_places,
};

const hc_op hc_op_RotateByPosition = {
    .name = "RotateByPosition",
    .min_inputs = 4,
    .max_inputs = 4,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "interleaved:i num_heads:i rotary_embedding_dim:i",
    .state_size = sizeof(rotation),
    .infer = infer_rotation,
    .plan = plan_rotation,
    .run = run_rotation,
};

const hc_op hc_op_ExtendCache = {
    .name = "ExtendCache",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "heads:i length:i",
    .infer = infer_cache,
    .run = run_cache,
};
