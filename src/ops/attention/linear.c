/* ONNX's LinearAttention. Each head keeps a matrix of [key features, value features] as its state.
 * For each token the state decays and takes the outer product of the key and the value, and the
 * queries then read it. Under the delta rules, the value is first corrected by what the state
 * already gives for the key. Sequences are [batch, positions, heads * features]. */
#include <math.h>
#include <string.h>

#include "ops/define.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA, RESULT, PRESENT_STATE, STATES };
enum { GATED_DELTA, GATED, DELTA, LINEAR };

typedef struct state {
    int64_t query_heads, key_heads, state_heads, result_heads;
    int64_t key_width, value_width;
    float scale;
    hc_thread_scratch update;
} state;

static hc_status count_heads(const hc_kernel *k, state *s) {
    int64_t queries = hc_attr_int(k->attrs, "q_num_heads", 0);
    int64_t keys = hc_attr_int(k->attrs, "kv_num_heads", 0);
    int64_t values = hc_attr_int(k->attrs, "v_num_heads", 0);
    bool divide = queries > 0 && keys > 0 && values >= 0 && queries % keys == 0 &&
                  (values == 0 || (queries == keys && values % keys == 0));
    HC_CHECK(divide, "%lld query, %lld key and %lld value heads do not go together",
             (long long)queries, (long long)keys, (long long)values);

    s->query_heads = queries;
    s->key_heads = keys;
    s->state_heads = values ? values : keys;
    s->result_heads = values ? values : queries;
    return HC_OK;
}

/* It may have either of two widths. */
static hc_status check_sequence(const hc_kernel *k, int input, int64_t width, int64_t other_width) {
    const hc_tensor *t = &k->in[input], *query = &k->in[QUERY];
    if (!hc_present(t)) return HC_OK;

    HC_TRY(hc_check_dtype(t, "an input", HC_NARROW_FLOATS));
    bool has_width = t->rank == 3 && (t->dims[2] == width || t->dims[2] == other_width);
    HC_CHECK(has_width && t->dims[0] == query->dims[0] && t->dims[1] == query->dims[1],
             "input %d, %s, does not fit the query %s and the heads", input, HC_SHAPE(t),
             HC_SHAPE(query));
    return HC_OK;
}

static hc_status check_rule(const hc_kernel *k) {
    static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
    int rule;
    HC_TRY(hc_attr_choice(k->attrs, "update_rule", rules, &rule));
    bool decays = rule == GATED_DELTA || rule == GATED;
    bool corrects = rule == GATED_DELTA || rule == DELTA;
    HC_CHECK(hc_present(&k->in[DECAY]) == decays && hc_present(&k->in[BETA]) == corrects,
             "the rule \"%s\" takes %s decay and %s beta", rules[rule], decays ? "a" : "no",
             corrects ? "a" : "no");
    return HC_OK;
}

static hc_status measure(const hc_kernel *k, state *s) {
    const hc_tensor *query = &k->in[QUERY], *value = &k->in[VALUE];
    HC_TRY(count_heads(k, s));
    HC_CHECK(query->rank == 3 && value->rank == 3 && query->dims[2] >= s->query_heads &&
                 value->dims[2] >= s->state_heads,
             "the query %s and the value %s do not fit the heads", HC_SHAPE(query),
             HC_SHAPE(value));
    s->key_width = query->dims[2] / s->query_heads;
    s->value_width = value->dims[2] / s->state_heads;
    HC_TRY(hc_shape_check(3, (int64_t[]){s->result_heads, s->key_width, s->value_width}));

    const int64_t widths[] = {[QUERY] = s->query_heads * s->key_width,
                              [KEY] = s->key_heads * s->key_width,
                              [VALUE] = s->state_heads * s->value_width};
    for (int i = QUERY; i <= VALUE; i++) HC_TRY(check_sequence(k, i, widths[i], widths[i]));
    HC_TRY(check_sequence(k, DECAY, s->state_heads, s->state_heads * s->key_width));
    return check_sequence(k, BETA, s->state_heads, 1);
}

static hc_status set_output(hc_kernel *k, int operand, hc_dtype dtype, int rank,
                            const int64_t *dims) {
    if (operand - RESULT >= k->output_count) return HC_OK;
    HC_TRY(hc_shape_check((size_t)rank, dims));
    k->out[operand - RESULT] = hc_dense(dtype, rank, dims);
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *query = &k->in[QUERY], *past = &k->in[PAST_STATE];
    HC_CHECK(k->output_count >= 2, "it has two outputs or three");
    HC_TRY(check_rule(k));
    HC_TRY(measure(k, s));
    HC_TRY(hc_check_dtype(past, "the state", HC_NARROW_FLOATS));

    double scale = hc_attr_real(k->attrs, "scale", 0);
    s->scale = (float)(scale != 0 ? scale : 1 / sqrt((double)s->key_width));

    const int64_t batch = query->dims[0], positions = query->dims[1];
    const int64_t result[] = {batch, positions, s->result_heads * s->value_width};
    const int64_t present[] = {batch, s->state_heads, s->key_width, s->value_width};
    const int64_t states[] = {batch, positions, s->state_heads, s->key_width, s->value_width};
    hc_dtype state_dtype = hc_present(past) ? past->dtype : query->dtype;
    HC_TRY(set_output(k, RESULT, query->dtype, HC_COUNT(result), result));
    HC_TRY(set_output(k, PRESENT_STATE, state_dtype, HC_COUNT(present), present));
    HC_TRY(set_output(k, STATES, state_dtype, HC_COUNT(states), states));
    HC_CHECK(!hc_present(past) || hc_same_shape(past, &k->out[1]),
             "the state is %s, and must be %s", HC_SHAPE(past), HC_SHAPE(&k->out[1]));
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    for (int i = 0; i < hc_operand_count(k); i++) hc_kernel_stage_dense(k, &k->in[i], ACL_FLOAT);
    s->update = hc_kernel_thread_scratch(k, (size_t)s->value_width * sizeof(float));
    return HC_OK;
}

/* The features of one head of a sequence, for a token that is counted through the whole batch. */
static float *features_at(const hc_args *args, int operand, int64_t token, int64_t head,
                          int64_t width) {
    float *data = hc_operand_data(args, operand);
    return data + token * args->kernel->in[operand].dims[2] + head * width;
}

static void add_scaled(float *restrict y, const float *restrict x, float factor, int64_t count) {
#pragma omp simd
    for (int64_t j = 0; j < count; j++) y[j] += factor * x[j];
}

/* y = x * matrix */
static void read_state(const state *s, float *y, const float *x, const float *matrix) {
    memset(y, 0, (size_t)s->value_width * sizeof *y);
    for (int64_t i = 0; i < s->key_width; i++)
        add_scaled(y, matrix + i * s->value_width, x[i], s->value_width);
}

static void decay_state(const hc_args *args, int64_t token, int64_t head, float *matrix) {
    const state *s = args->kernel->state;
    int64_t rates = args->kernel->in[DECAY].dims[2] / s->state_heads;
    const float *logarithms = features_at(args, DECAY, token, head, rates);
    for (int64_t i = 0; i < s->key_width; i++) {
        float factor = expf(logarithms[i % rates]), *row = matrix + i * s->value_width;
#pragma omp simd
        for (int64_t j = 0; j < s->value_width; j++) row[j] *= factor;
    }
}

static void take_token(const hc_args *args, int64_t token, int64_t head, float *matrix,
                       float *update) {
    const hc_kernel *k = args->kernel;
    const state *s = k->state;
    int64_t key_head = head / (s->state_heads / s->key_heads);
    const float *key = features_at(args, KEY, token, key_head, s->key_width);
    const float *value = features_at(args, VALUE, token, head, s->value_width);
    if (hc_present(&k->in[DECAY])) decay_state(args, token, head, matrix);

    if (hc_present(&k->in[BETA])) {
        float beta = *features_at(args, BETA, token, head % k->in[BETA].dims[2], 1);
        read_state(s, update, key, matrix);
        for (int64_t j = 0; j < s->value_width; j++) update[j] = beta * (value[j] - update[j]);
        value = update;
    }
    for (int64_t i = 0; i < s->key_width; i++)
        add_scaled(matrix + i * s->value_width, value, key[i], s->value_width);
}

static void answer_queries(const hc_args *args, int64_t token, int64_t head, const float *matrix) {
    const state *s = args->kernel->state;
    int64_t readers = s->result_heads / s->state_heads;
    for (int64_t reader = head * readers; reader < (head + 1) * readers; reader++) {
        int64_t query_head = reader / (s->result_heads / s->query_heads);
        float *y = features_at(args, RESULT, token, reader, s->value_width);
        read_state(s, y, features_at(args, QUERY, token, query_head, s->key_width), matrix);
        for (int64_t j = 0; j < s->value_width; j++) y[j] *= s->scale;
    }
}

static void run_heads(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const int64_t positions = args->kernel->in[QUERY].dims[1], size = s->key_width * s->value_width;
    const size_t bytes = (size_t)size * sizeof(float);
    const float *past = hc_operand_data(args, PAST_STATE);
    float *present = hc_operand_data(args, PRESENT_STATE);
    float *states = hc_operand_count(args->kernel) > STATES ? hc_operand_data(args, STATES) : NULL;

    for (int64_t item = begin; item < end; item++) {
        int64_t head = item % s->state_heads, first_token = item / s->state_heads * positions;
        float *matrix = present + item * size;
        if (past)
            memcpy(matrix, past + item * size, bytes);
        else
            memset(matrix, 0, bytes);

        for (int64_t token = first_token; token < first_token + positions; token++) {
            take_token(args, token, head, matrix, hc_scratch_of(args, s->update, thread));
            answer_queries(args, token, head, matrix);
            if (states) memcpy(states + (token * s->state_heads + head) * size, matrix, bytes);
        }
    }
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    enum { PASSES = 7 };
    return PASSES * (double)hc_elements(hc_kernel_output(k, 0)) * (double)s->key_width;
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    const int64_t *dims = args->kernel->in[QUERY].dims;
    int64_t head_cost = HC_MIN(dims[1] + 1, INT16_MAX) * s->key_width * s->value_width;
    hc_parallel_for(dims[0] * s->state_heads, head_cost, run_heads, (void *)args);
    return HC_OK;
}

const hc_op hc_op_LinearAttention = {
    .name = "LinearAttention",
    .min_inputs = VALUE + 1,
    .max_inputs = RESULT,
    .max_outputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "q_num_heads:i kv_num_heads:i v_num_heads:i scale:f update_rule:s chunk_size:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
