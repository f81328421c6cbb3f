/* One direction of an RNN, GRU or LSTM layer, after the product with the input, which needs no
 * loop. recurrence.h lists the operands. */
#include <string.h>

#include "ops/elementwise/map.h"
#include "ops/recurrent/cell.h"

/* ONNX calls them f, g and h. An RNN has only the first. */
enum { FOR_GATES, FOR_CANDIDATE, FOR_CELL, ACTIVATIONS };
enum { INPUT_PEEPHOLE, OUTPUT_PEEPHOLE, FORGET_PEEPHOLE, PEEPHOLES };
/* About how many elements' time one sum takes to activate. */
enum { ACTIVATION_COST = 4 };

typedef struct state {
    hc_cell_layout layout;
    bool resets_first; /* a GRU's hidden state, before its product for the candidate */
    bool couples_forget, saves_steps;
    float clip;
    hc_mapping activations[ACTIVATIONS];

    hc_step_product gates_product, candidate_product; /* the second only if it resets first */
    size_t sums, reset_hidden;                        /* [B, G * W] and [B, W] in the workspace */
} state;

/* ---- Inferring and planning ---- */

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

static hc_status check_inputs(const hc_kernel *k, const hc_cell_layout *l) {
    const hc_tensor *in = k->in;
    int64_t weights[] = {l->row_length, l->width}, one_state[] = {l->batch, l->width};
    int64_t extra = l->cell == HC_CELL_LSTM ? PEEPHOLES * l->width : l->width;
    HC_TRY(hc_cell_check_shape(&in[HC_RECUR_WEIGHTS], "the recurrent weights", 2, weights));
    HC_TRY(hc_cell_check_shape(&in[HC_RECUR_HIDDEN], "the initial state", 2, one_state));
    HC_TRY(hc_cell_check_shape(&in[HC_RECUR_CELL], "the initial cell", 2, one_state));
    HC_TRY(hc_cell_check_shape(&in[HC_RECUR_LENGTHS], "the lengths", 1, &l->batch));
    return hc_cell_check_shape(&in[HC_RECUR_EXTRA], "the peepholes or bias", 1, &extra);
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_cell_layout *l = &s->layout;
    HC_TRY(hc_cell_layout_read(k, &k->in[HC_RECUR_SUMS], true, &s->layout));
    HC_TRY(check_inputs(k, l));
    s->saves_steps = k->output_count == HC_RECUR_OUTPUTS && l->cell != HC_CELL_RNN;
    HC_CHECK(s->saves_steps || k->output_count == HC_RECUR_HIDDENS, "it has three outputs");

    for (int i = 0; i < ACTIVATIONS; i++) HC_TRY(read_activation(k, i, &s->activations[i]));
    s->resets_first = l->cell == HC_CELL_GRU && !hc_attr_int(k->attrs, "linear_before_reset", 0);
    s->couples_forget = hc_attr_int(k->attrs, "input_forget", 0);
    s->clip = (float)hc_attr_real(k->attrs, "clip", 0);
    HC_CHECK(!s->resets_first || l->offsets[HC_GRU_CANDIDATE] == 2 * l->width,
             "the candidate must be the last gate");

    hc_dtype dtype = k->in[HC_RECUR_SUMS].dtype;
    for (int i = 0; i < k->output_count; i++)
        k->out[i] = hc_dense(dtype, 3, (int64_t[]){l->steps, l->batch, l->width});
    k->out[HC_RECUR_LAST_HIDDEN] = k->out[HC_RECUR_LAST_CELL] =
        hc_dense(dtype, 2, (int64_t[]){l->batch, l->width});
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    const hc_cell_layout *l = &s->layout;
    hc_cell_stage_operands(k, HC_RECUR_LENGTHS);
    s->sums = hc_kernel_scratch(k, (size_t)(l->batch * l->row_length) * sizeof(float));
    if (s->resets_first)
        s->reset_hidden = hc_kernel_scratch(k, (size_t)(l->batch * l->width) * sizeof(float));
    if (!hc_present(&k->in[HC_RECUR_WEIGHTS])) return HC_OK;

    int64_t columns = s->resets_first ? 2 * l->width : l->row_length;
    hc_tensor weights = hc_dense(ACL_FLOAT, 2, (int64_t[]){columns, l->width});
    hc_step_product_plan(k, l, weights, l->row_length, &s->gates_product);
    if (s->resets_first) {
        weights.dims[0] = l->width;
        hc_step_product_plan(k, l, weights, l->row_length, &s->candidate_product);
    }
    return HC_OK;
}

/* ---- One step of one sequence ---- */

typedef struct time_step {
    const hc_args *args;
    const state *s;
    int64_t time;
} time_step;

typedef struct row {
    const state *s;
    const float *input_part, *extra;
    float *sums; /* the hidden state's part at first, and the gates at the end */
    float *hidden, *cell;
    float *hidden_part; /* where a GRU saves that of its candidate, or NULL */
    int64_t position;   /* among all the steps of all the sequences */
    bool has_ended;
} row;

static float *output_row(const time_step *t, int output, int64_t position) {
    float *data = hc_operand_data(t->args, t->args->kernel->input_count + output);
    return data + position * t->s->layout.width;
}

static row row_at(const time_step *t, int64_t sequence) {
    const state *s = t->s;
    const hc_cell_layout *l = &s->layout;
    const int64_t *lengths = hc_operand_data(t->args, HC_RECUR_LENGTHS);
    const float *input_parts = hc_operand_data(t->args, HC_RECUR_SUMS);
    int64_t position = t->time * l->batch + sequence;
    return (row){
        .s = s,
        .input_part = input_parts + position * l->row_length,
        .extra = hc_operand_data(t->args, HC_RECUR_EXTRA),
        .sums = (float *)hc_scratch(t->args, s->sums) + sequence * l->row_length,
        .hidden = output_row(t, HC_RECUR_LAST_HIDDEN, sequence),
        .cell = output_row(t, HC_RECUR_LAST_CELL, sequence),
        .hidden_part =
            s->saves_steps ? output_row(t, HC_RECUR_GATES + HC_GRU_HIDDEN_PART, position) : NULL,
        .position = position,
        .has_ended = lengths && t->time >= lengths[sequence],
    };
}

static void add_to(float *x, const float *addend, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) x[i] += addend[i];
}

static void multiply(float *product, const float *a, const float *b, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) product[i] = a[i] * b[i];
}

static void copy_or_zero(float *to, const float *from, int64_t count) {
    if (from)
        memcpy(to, from, (size_t)count * sizeof *to);
    else
        memset(to, 0, (size_t)count * sizeof *to);
}

static void activate(const state *s, int which, float *to, const float *from) {
    const hc_mapping *m = &s->activations[which];
    hc_simd_get()->map[m->function][HC_F32](to, (const void *[]){from}, s->layout.width,
                                            m->parameters);
}

static float *gate_of(const row *r, int gate) {
    return r->sums + r->s->layout.offsets[gate];
}

/* Adds the input's part to a gate's sums, and activates them. */
static const float *finish_gate(const row *r, int gate, int activation) {
    const state *s = r->s;
    float *sums = gate_of(r, gate);
    add_to(sums, r->input_part + s->layout.offsets[gate], s->layout.width);
    for (int64_t i = 0; s->clip > 0 && i < s->layout.width; i++)
        sums[i] = HC_MIN(HC_MAX(sums[i], -s->clip), s->clip);
    activate(s, activation, sums, sums);
    return sums;
}

static void step_rnn(const row *r) {
    copy_or_zero(r->hidden, finish_gate(r, 0, FOR_GATES), r->s->layout.width);
}

static void step_gru(const row *r) {
    int64_t width = r->s->layout.width;
    float *hidden_part = gate_of(r, HC_GRU_CANDIDATE), *hidden = r->hidden;
    if (r->extra) add_to(hidden_part, r->extra, width);
    if (r->hidden_part) copy_or_zero(r->hidden_part, hidden_part, width);
    if (!r->s->resets_first)
        multiply(hidden_part, hidden_part, finish_gate(r, HC_GRU_RESET, FOR_GATES), width);

    const float *update = finish_gate(r, HC_GRU_UPDATE, FOR_GATES);
    const float *candidate = finish_gate(r, HC_GRU_CANDIDATE, FOR_CANDIDATE);
#pragma omp simd
    for (int64_t i = 0; i < width; i++)
        hidden[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i];
}

static void peep(const row *r, int gate, int peephole) {
    if (!r->extra) return;
    int64_t width = r->s->layout.width;
    float *sums = gate_of(r, gate);
    for (int64_t i = 0; i < width; i++) sums[i] += r->extra[peephole * width + i] * r->cell[i];
}

static void step_lstm(const row *r) {
    int64_t width = r->s->layout.width;
    peep(r, HC_LSTM_INPUT, INPUT_PEEPHOLE);
    peep(r, HC_LSTM_FORGET, FORGET_PEEPHOLE);
    const float *input = finish_gate(r, HC_LSTM_INPUT, FOR_GATES);
    const float *forget = finish_gate(r, HC_LSTM_FORGET, FOR_GATES);
    const float *candidate = finish_gate(r, HC_LSTM_CANDIDATE, FOR_CANDIDATE);
    for (int64_t i = 0; r->s->couples_forget && i < width; i++)
        gate_of(r, HC_LSTM_FORGET)[i] = 1 - input[i];

    float *cell = r->cell;
#pragma omp simd
    for (int64_t i = 0; i < width; i++) cell[i] = forget[i] * cell[i] + input[i] * candidate[i];

    peep(r, HC_LSTM_OUTPUT, OUTPUT_PEEPHOLE);
    activate(r->s, FOR_CELL, r->hidden, cell);
    multiply(r->hidden, r->hidden, finish_gate(r, HC_LSTM_OUTPUT, FOR_GATES), width);
}

static void save_step(const time_step *t, const row *r) {
    const hc_cell_layout *l = &t->s->layout;
    copy_or_zero(output_row(t, HC_RECUR_HIDDENS, r->position), r->hidden, l->width);
    copy_or_zero(output_row(t, HC_RECUR_CELLS, r->position), r->cell, l->width);

    for (int gate = 0; gate < HC_MOST_GATES; gate++) {
        float *saved = output_row(t, HC_RECUR_GATES + gate, r->position);
        if (r->has_ended)
            copy_or_zero(saved, NULL, l->width);
        else if (l->cell == HC_CELL_LSTM || gate != HC_GRU_HIDDEN_PART)
            copy_or_zero(saved, gate_of(r, gate), l->width);
    }
}

/* ---- Running ---- */

static void reset_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const time_step *t = context;
    int64_t width = t->s->layout.width;
    float *reset_hidden = hc_scratch(t->args, t->s->reset_hidden);
    for (int64_t sequence = begin; sequence < end; sequence++) {
        row r = row_at(t, sequence);
        const float *reset = finish_gate(&r, HC_GRU_RESET, FOR_GATES);
        multiply(reset_hidden + sequence * width, r.hidden, reset, width);
    }
}

static void step_rows(void *context, int64_t begin, int64_t end, int thread) {
    static void (*const steps[])(const row *) = {
        [HC_CELL_RNN] = step_rnn, [HC_CELL_GRU] = step_gru, [HC_CELL_LSTM] = step_lstm};
    (void)thread;
    const time_step *t = context;
    const hc_cell_layout *l = &t->s->layout;
    for (int64_t sequence = begin; sequence < end; sequence++) {
        row r = row_at(t, sequence);
        if (!r.has_ended) steps[l->cell](&r);
        copy_or_zero(output_row(t, HC_RECUR_Y, r.position), r.has_ended ? NULL : r.hidden,
                     l->width);
        if (t->s->saves_steps) save_step(t, &r);
    }
}

/* As in ONNX Runtime, a sequence with no steps ends with no state. */
static void start_states(const time_step *t, const int64_t *lengths) {
    hc_cell_start_from(t->args, HC_RECUR_LAST_HIDDEN, HC_RECUR_HIDDEN);
    hc_cell_start_from(t->args, HC_RECUR_LAST_CELL, HC_RECUR_CELL);
    for (int64_t sequence = 0; lengths && sequence < t->s->layout.batch; sequence++) {
        if (lengths[sequence] > 0) continue;
        copy_or_zero(output_row(t, HC_RECUR_LAST_HIDDEN, sequence), NULL, t->s->layout.width);
        copy_or_zero(output_row(t, HC_RECUR_LAST_CELL, sequence), NULL, t->s->layout.width);
    }
}

static hc_status begin_products(const time_step *t, const float *weights, hc_product *gates,
                                hc_product *candidate) {
    const state *s = t->s;
    float *sums = hc_scratch(t->args, s->sums);
    HC_TRY(hc_step_product_begin(t->args, &s->gates_product, weights, gates));
    gates->left_data = output_row(t, HC_RECUR_LAST_HIDDEN, 0);
    gates->result = sums;
    if (!s->resets_first) return HC_OK;

    int64_t first = s->layout.offsets[HC_GRU_CANDIDATE];
    HC_TRY(hc_step_product_begin(t->args, &s->candidate_product, weights + first * s->layout.width,
                                 candidate));
    candidate->left_data = hc_scratch(t->args, s->reset_hidden);
    candidate->result = sums + first;
    return HC_OK;
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    const hc_cell_layout *l = &s->layout;
    const float *weights = hc_operand_data(args, HC_RECUR_WEIGHTS);
    const int64_t *lengths = hc_operand_data(args, HC_RECUR_LENGTHS);
    HC_TRY(hc_cell_check_lengths(l, lengths));

    time_step t = {.args = args, .s = s};
    hc_product gates, candidate;
    start_states(&t, lengths);
    if (weights) HC_TRY(begin_products(&t, weights, &gates, &candidate));

    int64_t row_cost = ACTIVATION_COST * l->row_length;
    for (int64_t done = 0; done < l->steps; done++) {
        t.time = l->is_reversed ? l->steps - 1 - done : done;
        if (weights)
            hc_step_product_run(args, &s->gates_product, &gates);
        else
            copy_or_zero(hc_scratch(args, s->sums), NULL, l->batch * l->row_length);

        if (s->resets_first) hc_parallel_for(l->batch, row_cost, reset_rows, &t);
        if (s->resets_first && weights)
            hc_step_product_run(args, &s->candidate_product, &candidate);
        hc_parallel_for(l->batch, row_cost, step_rows, &t);
    }
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    return 2 * (double)hc_elements(&k->operands[HC_RECUR_SUMS]) * (double)s->layout.width;
}

const hc_op hc_op_Recurrence = {
    .name = "Recurrence",
    .min_inputs = 1,
    .max_inputs = HC_RECUR_INPUTS,
    .max_outputs = HC_RECUR_OUTPUTS,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "cell:s gate_order:s reverse:i linear_before_reset:i input_forget:i clip:f f:s "
                  "f_alpha:f f_beta:f g:s g_alpha:f g_beta:f h:s h_alpha:f h_beta:f",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
