/* One direction of one LSTM or GRU layer, and its gradient. Weights are [features, gates * width],
 * and an LSTM's first version has the input's and the hidden state's in one matrix. */
#include "ops/compose/recurrent.h"

#include <string.h>

#include "aclop/type.h"

enum { TIME, BATCH, FEATURE };

/* ---- Arguments ---- */

static void demand_plain_layer(hc_emitter *e, hc_attrs attrs, hc_cell cell) {
    const char *own_type = cell == HC_CELL_LSTM ? "LSTM" : "GRU";
    const struct {
        const char *name;
        bool is_plain;
    } settings[] = {
        {"cell_type", strcmp(hc_attr_string(attrs, "cell_type", own_type), own_type) == 0},
        {"activation", strcmp(hc_attr_string(attrs, "activation", "tanh"), "tanh") == 0},
        {"recurrent_activation",
         strcmp(hc_attr_string(attrs, "recurrent_activation", "sigmoid"), "sigmoid") == 0},
        {"cell_depth", hc_attr_int(attrs, "cell_depth", 1) <= 1},
        {"use_peephole", !hc_attr_int(attrs, "use_peephole", 0)},
        {"num_proj", !hc_attr_int(attrs, "num_proj", 0)},
        {"stateful", !hc_attr_int(attrs, "stateful", 0)},
        {"time_major", hc_attr_int(attrs, "time_major", 1)},
        {"reset_after", hc_attr_int(attrs, "reset_after", 1)},
        {"keep_prob",
         hc_attr_real(attrs, "keep_prob", 1) == 1 || hc_attr_real(attrs, "keep_prob", 1) < 0},
        {"cell_clip", hc_attr_real(attrs, "cell_clip", -1) < 0},
        {"forget_bias", hc_attr_real(attrs, "forget_bias", 0) == 0},
    };
    for (size_t i = 0; i < HC_COUNT(settings); i++)
        HC_ENSURE(e, settings[i].is_plain, "only the default of %s is supported", settings[i].name);
}

static const char *read_gate_order(hc_emitter *e, hc_attrs attrs, hc_cell cell) {
    if (cell == HC_CELL_GRU) return hc_attr_string(attrs, "gate_order", "zrh");

    static const char *const given[] = {"ijfo", "ifjo", "ifco", NULL};
    static const char *const ours[] = {"icfo", "ifco", "ifco"};
    int choice = 0;
    return HC_ATTEMPT(e, hc_attr_choice(attrs, "gate_order", given, &choice)) ? ours[choice] : NULL;
}

/* It is a list of lengths, or a mask of the output's shape. One with no axes is a placeholder. */
static hc_value read_lengths(hc_emitter *e, hc_value given) {
    if (!given || given->rank == 0) return NULL;
    return given->rank == 3 ? hc_lengths_of_mask(e, hc_emit_pick(e, given, FEATURE, 0)) : given;
}

static hc_value read_state(hc_emitter *e, hc_value state) {
    return state && state->rank == 3 ? hc_emit_on_axis(e, &hc_op_Squeeze, state, 0) : state;
}

/* One step may come without its time axis. */
static hc_value as_sequence(hc_emitter *e, hc_value x) {
    return x->rank == 2 ? hc_emit_at_rank(e, x, 3) : x;
}

static hc_value transposed(hc_emitter *e, hc_value matrix) {
    return hc_emit_transpose(e, matrix, HC_LIST(1, 0));
}

/* Takes the operands as the caller has them. Without hidden weights, they follow the input's. */
static hc_recurrent_layer read_layer(hc_emitter *e, const hc_aclop_operation *c, hc_cell cell,
                                     hc_recurrent_operands given, hc_value lengths) {
    static const char *const directions[] = {"UNIDIRECTIONAL", "REDIRECTIONAL", NULL};
    int direction = 0;
    (void)HC_ATTEMPT(e, hc_attr_choice(c->attrs, "direction", directions, &direction));
    demand_plain_layer(e, c->attrs, cell);

    if (!given.hidden_weights) {
        hc_value x = c->in[0], joined = given.input_weights;
        int64_t features = x->rank == 3 ? x->dims[FEATURE] : 0;
        given.input_weights = hc_emit_slice(e, joined, 0, 0, features);
        given.hidden_weights = hc_emit_slice(e, joined, 0, features, INT64_MAX);
    }
    given.input_weights = transposed(e, given.input_weights);
    given.hidden_weights = transposed(e, given.hidden_weights);
    given.hidden = read_state(e, given.hidden);
    given.cell = read_state(e, given.cell);

    return (hc_recurrent_layer){.cell = cell,
                                .gate_order = read_gate_order(e, c->attrs, cell),
                                .is_reversed = direction == 1,
                                .operands = given,
                                .lengths = read_lengths(e, lengths)};
}

/* ---- LSTM ---- */

/* The second version has one more input, the hidden weights. What follows them moves along. */
static int extra_weights(const hc_aclop_operation *c) {
    return strstr(c->type->name, "V2") ? 1 : 0;
}

static void lstm(hc_emitter *e, hc_aclop_operation *c) {
    enum { BIAS, LENGTHS, HIDDEN, CELL };
    const hc_value *rest = c->in + 2 + extra_weights(c);
    hc_recurrent_operands given = {.input_weights = c->in[1],
                                   .hidden_weights = extra_weights(c) ? c->in[2] : NULL,
                                   .input_bias = rest[BIAS],
                                   .hidden = rest[HIDDEN],
                                   .cell = rest[CELL]};
    hc_recurrent_layer layer = read_layer(e, c, HC_CELL_LSTM, given, rest[LENGTHS]);

    hc_recurrent_trace t;
    hc_value y = hc_recur(e, &layer, c->in[0], &t).y;
    hc_value results[] = {y,
                          t.hiddens,
                          t.cells,
                          t.gates[HC_LSTM_INPUT],
                          t.gates[HC_LSTM_CANDIDATE],
                          t.gates[HC_LSTM_FORGET],
                          t.gates[HC_LSTM_OUTPUT],
                          t.tanh_cells};
    memcpy(c->out, results, sizeof results);
}

/* The inputs after LENGTHS are placeholders, for features that are refused. */
static void lstm_gradient(hc_emitter *e, hc_aclop_operation *c) {
    enum { X, WEIGHTS, BIAS_OR_HIDDEN_WEIGHTS, Y, HIDDEN, CELL, HIDDENS, CELLS, DY, DH, DC };
    enum { INPUT = DC + 1, CANDIDATE, FORGET, OUTPUT, TANH_CELLS, LENGTHS };
    const hc_value *in = c->in;
    hc_recurrent_operands given = {.input_weights = in[WEIGHTS],
                                   .hidden_weights =
                                       extra_weights(c) ? in[BIAS_OR_HIDDEN_WEIGHTS] : NULL,
                                   .hidden = in[HIDDEN],
                                   .cell = in[CELL]};
    hc_recurrent_layer layer = read_layer(e, c, HC_CELL_LSTM, given, in[LENGTHS]);
    hc_recurrent_trace trace = {.gates = {[HC_LSTM_INPUT] = in[INPUT],
                                          [HC_LSTM_FORGET] = in[FORGET],
                                          [HC_LSTM_CANDIDATE] = in[CANDIDATE],
                                          [HC_LSTM_OUTPUT] = in[OUTPUT]},
                                .hiddens = as_sequence(e, in[HIDDENS]),
                                .cells = as_sequence(e, in[CELLS]),
                                .tanh_cells = in[TANH_CELLS]};
    hc_recurrent_results d_results = {
        .y = in[DY], .hidden = read_state(e, in[DH]), .cell = read_state(e, in[DC])};

    hc_recurrent_operands d;
    hc_value dx = hc_recur_backward(e, &layer, as_sequence(e, in[X]), &trace, d_results, &d);
    hc_value *out = c->out;
    if (extra_weights(c)) {
        *out++ = transposed(e, d.input_weights);
        *out++ = transposed(e, d.hidden_weights);
    } else {
        *out++ = transposed(
            e, HC_OP_WITH(e, Concat, HC_INT("axis", 1), d.input_weights, d.hidden_weights));
    }
    hc_value others[] = {d.input_bias, dx, d.hidden, d.cell};
    memcpy(out, others, sizeof others);
}

/* ---- GRU ---- */

static void gru(hc_emitter *e, hc_aclop_operation *c) {
    enum { X, INPUT_WEIGHTS, HIDDEN_WEIGHTS, INPUT_BIAS, HIDDEN_BIAS, LENGTHS, HIDDEN };
    const hc_value *in = c->in;
    hc_recurrent_operands given = {.input_weights = in[INPUT_WEIGHTS],
                                   .hidden_weights = in[HIDDEN_WEIGHTS],
                                   .input_bias = in[INPUT_BIAS],
                                   .hidden_bias = in[HIDDEN_BIAS],
                                   .hidden = in[HIDDEN]};
    hc_recurrent_layer layer = read_layer(e, c, HC_CELL_GRU, given, in[LENGTHS]);

    hc_recurrent_trace t;
    hc_value y = hc_recur(e, &layer, in[X], &t).y;
    hc_value results[] = {y,
                          t.hiddens,
                          t.gates[HC_GRU_UPDATE],
                          t.gates[HC_GRU_RESET],
                          t.gates[HC_GRU_CANDIDATE],
                          t.gates[HC_GRU_HIDDEN_PART]};
    memcpy(c->out, results, sizeof results);
}

static void gru_gradient(hc_emitter *e, hc_aclop_operation *c) {
    enum { X, INPUT_WEIGHTS, HIDDEN_WEIGHTS, Y, HIDDEN, HIDDENS, DY, DH };
    enum { UPDATE = DH + 1, RESET, CANDIDATE, HIDDEN_PART, LENGTHS };
    const hc_value *in = c->in;
    hc_recurrent_operands given = {.input_weights = in[INPUT_WEIGHTS],
                                   .hidden_weights = in[HIDDEN_WEIGHTS],
                                   .hidden = in[HIDDEN]};
    hc_recurrent_layer layer = read_layer(e, c, HC_CELL_GRU, given, in[LENGTHS]);
    hc_recurrent_trace trace = {.gates = {[HC_GRU_RESET] = in[RESET],
                                          [HC_GRU_UPDATE] = in[UPDATE],
                                          [HC_GRU_CANDIDATE] = in[CANDIDATE],
                                          [HC_GRU_HIDDEN_PART] = in[HIDDEN_PART]},
                                .hiddens = in[HIDDENS]};
    hc_recurrent_results d_results = {.y = in[DY], .hidden = read_state(e, in[DH])};

    hc_recurrent_operands d;
    hc_value dx = hc_recur_backward(e, &layer, in[X], &trace, d_results, &d);
    hc_value results[] = {transposed(e, d.input_weights),
                          transposed(e, d.hidden_weights),
                          d.input_bias,
                          d.hidden_bias,
                          dx,
                          d.hidden};
    memcpy(c->out, results, sizeof results);
}

#define LAYER                                                                                      \
    "direction:s cell_depth:i keep_prob:f cell_clip:f num_proj:i time_major:i activation:s "       \
    "gate_order:s is_training:i"
#define LSTM                                                                                       \
    LAYER " cell_type:s use_peephole:i forget_bias:f recurrent_activation:s stateful:i "           \
          "merge_mode:s"
#define GRU LAYER " reset_after:i bias_type:s"

const hc_aclop_type hc_aclop_recurrent_types[] = {
    HC_ACLOP(DynamicRNN, 3, 6, lstm, .max_outputs = 8, .attributes = LSTM),
    HC_ACLOP(DynamicRNNV2, 3, 7, lstm, .max_outputs = 8, .attributes = LSTM),
    HC_ACLOP(DynamicRNNGrad, 16, 21, lstm_gradient, .max_outputs = 5, .attributes = LSTM),
    HC_ACLOP(DynamicRNNV2Grad, 16, 21, lstm_gradient, .max_outputs = 6, .attributes = LSTM),
    HC_ACLOP(DynamicGRUV2, 3, 7, gru, .max_outputs = 6, .attributes = GRU),
    HC_ACLOP(DynamicGRUV2Grad, 12, 14, gru_gradient, .max_outputs = 6, .attributes = GRU),
    {0},
};
