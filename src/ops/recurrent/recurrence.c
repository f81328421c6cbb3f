/* One direction of an RNN, GRU or LSTM layer, after the product with the input, which needs no
 * loop. Gates are in ONNX's order. The outputs are every hidden state, the last, and the last cell.
 *
 *     gates [time, batch, G * width]    weights [G * width, width]    hidden [batch, width]
 *     lengths [batch]                   cell [batch, width], for an LSTM
 *     extra: an LSTM's peepholes [3 * width], or a GRU's bias inside the reset gate [width] */
#include <string.h>

#include "ops/define.h"
#include "ops/elementwise/map.h"
#include "ops/transfer.h"

enum { GATES, WEIGHTS, HIDDEN, CELL, LENGTHS, EXTRA };
enum { RNN, GRU, LSTM };
enum { F, G, H, ACTIVATIONS };

typedef struct state {
    int kind;
    int64_t width;
    bool reverse, resets_after_product, couples_forget;
    float clip;
    hc_mapping activations[ACTIVATIONS];
    hc_thread_scratch sums;
} state;

static hc_status read_activation(const hc_kernel *k, int which, hc_mapping *mapping) {
    static const char *const keys[][3] = {
        {"f", "f_alpha", "f_beta"}, {"g", "g_alpha", "g_beta"}, {"h", "h_alpha", "h_beta"}};
    static const char *const names[] = {"Tanh",      "Sigmoid", "Relu",        "Softplus",
                                        "LeakyRelu", "Elu",     "HardSigmoid", NULL};
    static const hc_mapping mappings[] = {
        {HC_FN_Tanh},
        {HC_FN_Sigmoid},
        {HC_FN_Relu},
        {HC_FN_Softplus, .parameters = {{.real = 1}, {.real = 36}}},
        {HC_FN_LeakyRelu, .parameters = {{.real = 0.01}}},
        {HC_FN_Elu, .parameters = {{.real = 1}, {.real = 1}, {.real = 1}}},
        {HC_FN_HardSigmoid, .parameters = {{.real = 0.2}, {.real = 0.5}}}};
    int choice;
    if (hc_attr_choice(k->attrs, keys[which][0], names, &choice) != HC_OK)
        return hc_fail_within(HC_UNSUPPORTED, "the activation");
    *mapping = mappings[choice];
    for (int i = 0; i < 2; i++)
        mapping->parameters[i] =
            hc_attr_scalar(k->attrs, keys[which][1 + i], mapping->parameters[i].real);
    return HC_OK;
}

static hc_status expect_shape(const hc_kernel *k, int input, const char *role, int rank,
                              int64_t first, int64_t second) {
    hc_tensor wanted = {.rank = rank, .dims = {first, second}};
    HC_CHECK(!hc_present(&k->in[input]) || hc_same_shape(&k->in[input], &wanted),
             "the shape of %s is %s, and must be %s", role, HC_SHAPE(&k->in[input]),
             HC_SHAPE(&wanted));
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *gates = &k->in[GATES];
    HC_TRY(
        hc_attr_choice(k->attrs, "cell", (const char *[]){"RNN", "GRU", "LSTM", NULL}, &s->kind));
    int64_t count = s->kind == RNN ? 1 : s->kind == GRU ? 3 : 4;
    HC_CHECK(gates->rank == 3 && gates->dims[2] % count == 0, "%s does not hold %lld gates",
             HC_SHAPE(gates), (long long)count);
    HC_CHECK(k->output_count == 3, "it has three outputs");
    int64_t batch = gates->dims[1], width = s->width = gates->dims[2] / count;
    HC_TRY(expect_shape(k, WEIGHTS, "the recurrent weights", 2, count * width, width));
    HC_TRY(expect_shape(k, HIDDEN, "the initial state", 2, batch, width));
    HC_TRY(expect_shape(k, CELL, "the initial cell", 2, batch, width));
    HC_TRY(expect_shape(k, LENGTHS, "the lengths", 1, batch, 0));
    HC_TRY(
        expect_shape(k, EXTRA, "the peepholes or bias", 1, s->kind == LSTM ? 3 * width : width, 0));
    for (int i = 0; i < ACTIVATIONS; i++) HC_TRY(read_activation(k, i, &s->activations[i]));
    s->reverse = hc_attr_int(k->attrs, "reverse", 0);
    s->resets_after_product = hc_attr_int(k->attrs, "linear_before_reset", 0);
    s->couples_forget = hc_attr_int(k->attrs, "input_forget", 0);
    s->clip = (float)hc_attr_real(k->attrs, "clip", 0);
    k->out[0] = hc_dense(gates->dtype, 3, (int64_t[]){gates->dims[0], batch, width});
    k->out[1] = k->out[2] = hc_dense(gates->dtype, 2, (int64_t[]){batch, width});
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    for (int i = 0; i < hc_operand_count(k); i++)
        hc_kernel_stage_dense(k, &k->in[i], i == LENGTHS ? ACL_INT64 : ACL_FLOAT);
    s->sums = hc_kernel_thread_scratch(k, (size_t)(4 * s->width) * sizeof(float));
    return HC_OK;
}

static void activate(const state *s, int which, float *x, int64_t count) {
    for (int64_t i = 0; s->clip > 0 && which != H && i < count; i++)
        x[i] = HC_MIN(HC_MAX(x[i], -s->clip), s->clip);
    const hc_mapping *m = &s->activations[which];
    hc_simd_get()->map[m->function][HC_F32](x, (const void *[]){x}, count, m->parameters);
}

/* One sequence's progress. */
typedef struct cursor {
    const state *s;
    const float *weights, *extra;
    float *hidden, *cell, *sums;
} cursor;

/* Sets some gates' sums to `start`, which may be NULL, plus their product with x. */
static void sum_gates(const cursor *c, const float *x, const float *start, int64_t first,
                      int64_t count) {
    int64_t n = c->s->width;
    float *sums = c->sums + first * n;
    hc_dots dots = {.left = {.starts = (const void *[]){x}, .runs = 1, .run_length = n},
                    .right = c->weights + first * n * n,
                    .right_pitch = n,
                    .sums = sums,
                    .rows = 1,
                    .columns = count * n};
    hc_simd_get()->product[HC_F32].multiply_dots(&dots);
    for (int64_t i = 0; start && i < count * n; i++) sums[i] += start[i];
}

static void step_rnn(const cursor *c, const float *gates) {
    sum_gates(c, c->hidden, gates, 0, 1);
    activate(c->s, F, c->sums, c->s->width);
    memcpy(c->hidden, c->sums, (size_t)c->s->width * sizeof(float));
}

static void step_gru(const cursor *c, const float *gates) {
    int64_t n = c->s->width;
    float *update = c->sums, *reset = update + n, *fresh = reset + n;
    bool after = c->s->resets_after_product;
    sum_gates(c, c->hidden, gates, 0, 2);
    activate(c->s, F, update, 2 * n);
    for (int64_t i = 0; !after && i < n; i++) reset[i] *= c->hidden[i];
    sum_gates(c, after ? c->hidden : reset, c->extra, 2, 1);
    for (int64_t i = 0; i < n; i++) fresh[i] = gates[2 * n + i] + (after ? reset[i] : 1) * fresh[i];
    activate(c->s, G, fresh, n);
    for (int64_t i = 0; i < n; i++)
        c->hidden[i] = (1 - update[i]) * fresh[i] + update[i] * c->hidden[i];
}

static void step_lstm(const cursor *c, const float *gates) {
    int64_t n = c->s->width;
    float *input = c->sums, *output = input + n, *forget = output + n, *fresh = forget + n;
    sum_gates(c, c->hidden, gates, 0, 4);
    for (int64_t i = 0; c->extra && i < n; i++) {
        input[i] += c->extra[i] * c->cell[i];
        forget[i] += c->extra[2 * n + i] * c->cell[i];
    }
    activate(c->s, F, input, n);
    activate(c->s, F, forget, n);
    activate(c->s, G, fresh, n);
    for (int64_t i = 0; i < n; i++) {
        float kept = c->s->couples_forget ? 1 - input[i] : forget[i];
        c->hidden[i] = c->cell[i] = kept * c->cell[i] + input[i] * fresh[i];
        if (c->extra) output[i] += c->extra[n + i] * c->cell[i];
    }
    activate(c->s, F, output, n);
    activate(c->s, H, c->hidden, n);
    for (int64_t i = 0; i < n; i++) c->hidden[i] *= output[i];
}

static void run_sequences(void *context, int64_t begin, int64_t end, int thread) {
    static void (*const steps[])(const cursor *, const float *) = {step_rnn, step_gru, step_lstm};
    const hc_args *args = context;
    const state *s = args->kernel->state;
    hc_tensor gates = hc_input(args, GATES), y = hc_output(args, 0), hidden = hc_output(args, 1),
              cell = hc_output(args, 2);
    const int64_t *lengths = hc_operand_data(args, LENGTHS);
    for (int64_t b = begin; b < end; b++) {
        cursor c = {s,
                    hc_operand_data(args, WEIGHTS),
                    hc_operand_data(args, EXTRA),
                    hc_element(&hidden, b * s->width),
                    hc_element(&cell, b * s->width),
                    hc_scratch_of(args, s->sums, thread)};
        int64_t length = lengths ? HC_MIN(lengths[b], gates.dims[0]) : gates.dims[0];
        if (lengths && length == 0) { /* as in ONNX Runtime, it ends with no state */
            memset(c.hidden, 0, (size_t)s->width * sizeof(float));
            memset(c.cell, 0, (size_t)s->width * sizeof(float));
        }
        for (int64_t done = 0; done < length; done++) {
            int64_t row = (s->reverse ? length - 1 - done : done) * gates.dims[1] + b;
            steps[s->kind](&c, hc_element(&gates, row * gates.dims[2]));
            memcpy(hc_element(&y, row * s->width), c.hidden, (size_t)s->width * sizeof(float));
        }
    }
}

static hc_status run(const hc_args *args) {
    const hc_tensor *gates = &args->kernel->in[GATES];
    const int64_t *lengths = hc_operand_data(args, LENGTHS);
    for (int64_t b = 0; lengths && b < gates->dims[1]; b++)
        HC_CHECK(lengths[b] >= 0 && lengths[b] <= gates->dims[0],
                 "the length %lld is out of range for %lld steps", (long long)lengths[b],
                 (long long)gates->dims[0]);
    for (int i = 0; i < 3; i++) {
        hc_tensor out = hc_output(args, i), start = i ? hc_input(args, HIDDEN + i - 1) : HC_ABSENT;
        if (hc_present(&start))
            hc_transfer(&out, &start);
        else
            hc_fill(&out, 0);
    }
    hc_parallel_for(gates->dims[1], gates->dims[0] * hc_elements(&args->kernel->in[WEIGHTS]),
                    run_sequences, (void *)args);
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    return 2 * (double)hc_elements(&k->operands[GATES]) * (double)((const state *)k->state)->width;
}

const hc_op hc_op_Recurrence = {
    .name = "Recurrence",
    .min_inputs = 2,
    .max_inputs = 6,
    .max_outputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes =
        "cell:s reverse:i linear_before_reset:i input_forget:i clip:f f:s f_alpha:f f_beta:f g:s "
        "g_alpha:f g_beta:f h:s h_alpha:f h_beta:f",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
