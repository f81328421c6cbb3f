#include "ops/compose/recurrent.h"

#include "ops/compose/arrange.h"

enum { TIME, BATCH, FEATURE };

static const hc_recurrent_results failed = {&hc_stand_in, &hc_stand_in, &hc_stand_in};

static const struct {
    const char *name, *gate_order;
} cells[] = {
    [HC_CELL_RNN] = {.name = "RNN", .gate_order = "h"},
    [HC_CELL_GRU] = {.name = "GRU", .gate_order = "rzh"},
    [HC_CELL_LSTM] = {.name = "LSTM", .gate_order = "ifco"},
};

static hc_attrs attrs_of(hc_emitter *e, const hc_recurrent_layer *layer, hc_attrs more) {
    const char *order = layer->gate_order ? layer->gate_order : cells[layer->cell].gate_order;
    hc_attrs own = HC_ATTRS(HC_STRING("cell", cells[layer->cell].name),
                            HC_STRING("gate_order", order), HC_INT("reverse", layer->is_reversed));
    hc_attrs all = HC_NO_ATTRS;
    (void)HC_ATTEMPT(e, hc_attrs_merge(e->arena, own, more, &all));
    return all;
}

static hc_value sum_of(hc_emitter *e, hc_value a, hc_value b) {
    if (!a || !b) return a ? a : b;
    return HC_OP(e, Add, hc_emit_widened(e, a), b);
}

static bool demand_biases(hc_emitter *e, const hc_recurrent_operands *o, hc_value x) {
    int64_t length = o->input_weights ? o->input_weights->dims[0] : x->dims[FEATURE];
    hc_value biases[] = {o->input_bias, o->hidden_bias};
    for (size_t i = 0; i < HC_COUNT(biases); i++)
        (void)HC_DEMAND(e, !biases[i] || (biases[i]->rank == 1 && biases[i]->dims[0] == length),
                        "a bias is %s, and must be [%lld]", HC_SHAPE(biases[i]), (long long)length);
    return hc_emitting(e);
}

static bool demand_layer(hc_emitter *e, const hc_recurrent_operands *o, hc_value x) {
    assert(x);
    hc_value weights = o->input_weights;
    return HC_DEMAND(e, x->rank == 3, "the input %s must have time, batch and features",
                     HC_SHAPE(x)) &&
           HC_DEMAND(e, !weights || (weights->rank == 2 && weights->dims[1] == x->dims[FEATURE]),
                     "the input's weights %s do not fit %s", HC_SHAPE(weights), HC_SHAPE(x)) &&
           demand_biases(e, o, x);
}

/* ---- One direction of one layer ---- */

/* The reset gate scales the candidate's part of a GRU's hidden bias. The rest can join the
 * input's. */
static hc_value split_off_inner_bias(hc_emitter *e, hc_value *hidden_bias) {
    int64_t width = (*hidden_bias)->dims[0] / 3;
    hc_value inner = hc_emit_slice(e, *hidden_bias, 0, 2 * width, INT64_MAX);
    hc_value outer = hc_emit_slice(e, *hidden_bias, 0, 0, 2 * width);
    *hidden_bias = HC_OP_WITH(e, Pad, HC_INTS("pads", ((int64_t[]){0, width}), 2), outer);
    return inner;
}

hc_recurrent_results hc_recur(hc_emitter *e, const hc_recurrent_layer *layer, hc_value x,
                              hc_recurrent_trace *trace) {
    const hc_recurrent_operands *o = &layer->operands;
    if (!demand_layer(e, o, x)) x = &hc_stand_in;
    hc_value hidden_bias = o->hidden_bias, extra = layer->peepholes;
    if (layer->cell == HC_CELL_GRU && hidden_bias) extra = split_off_inner_bias(e, &hidden_bias);

    hc_value bias = sum_of(e, o->input_bias, hidden_bias), wide = hc_emit_widened(e, x);
    hc_value sums = o->input_weights
                        ? HC_OP_WITH(e, MatMul, HC_INT("transB", 1), wide, o->input_weights, bias)
                        : sum_of(e, wide, bias);

    hc_attrs as_pytorch = HC_ATTRS(HC_STRING("f", "Sigmoid"), HC_INT("linear_before_reset", 1));
    hc_attrs attrs = attrs_of(e, layer, layer->options.count ? layer->options : as_pytorch);
    hc_values inputs =
        HC_VALUES(sums, o->hidden_weights, o->hidden, o->cell, layer->lengths, extra);
    hc_value out[HC_RECUR_OUTPUTS];
    hc_emit_outputs(e, &hc_op_Recurrence, attrs, inputs, out,
                    trace ? HC_RECUR_OUTPUTS : HC_RECUR_HIDDENS);

    if (trace) {
        for (int i = 0; i < HC_MOST_GATES; i++) trace->gates[i] = out[HC_RECUR_GATES + i];
        trace->hiddens = out[HC_RECUR_HIDDENS];
        trace->cells = out[HC_RECUR_CELLS];
        trace->tanh_cells = HC_OP(e, Tanh, trace->cells);
    }
    return (hc_recurrent_results){
        .y = out[HC_RECUR_Y], .hidden = out[HC_RECUR_LAST_HIDDEN], .cell = out[HC_RECUR_LAST_CELL]};
}

/* The state before each step, from the state after it. The first may be NULL, for zeros. */
static hc_value states_before(hc_emitter *e, hc_value after, hc_value first, bool is_reversed) {
    HC_NEED(e, after->rank == 3, "the saved states %s must have time, batch and width",
            HC_SHAPE(after));
    if (after->dims[TIME] == 0) return after;
    if (!first) first = hc_emit_filled(e, after->dtype, 2, after->dims + BATCH, 0);
    first = hc_emit_on_axis(e, &hc_op_Unsqueeze, hc_emit_cast(e, first, after->dtype), TIME);

    hc_attr axis = HC_INT("axis", TIME);
    if (is_reversed)
        return HC_OP_WITH(e, Concat, axis, hc_emit_slice(e, after, TIME, 1, INT64_MAX), first);
    return HC_OP_WITH(e, Concat, axis, first, hc_emit_slice(e, after, TIME, 0, -1));
}

static hc_value as_rows(hc_emitter *e, hc_value sequence) {
    return HC_OP_WITH(e, Flatten, HC_INT("axis", FEATURE), sequence);
}

static hc_value weights_gradient(hc_emitter *e, hc_value d_sums, hc_value factor) {
    return HC_OP_WITH(e, MatMul, HC_INT("transA", 1), as_rows(e, d_sums), as_rows(e, factor));
}

static hc_value bias_gradient(hc_emitter *e, hc_value d_sums) {
    return hc_emit_reduced(e, &hc_op_ReduceSum, d_sums, 1U << TIME | 1U << BATCH, false);
}

hc_value hc_recur_backward(hc_emitter *e, const hc_recurrent_layer *layer, hc_value x,
                           const hc_recurrent_trace *trace, hc_recurrent_results result_gradients,
                           hc_recurrent_operands *gradients) {
    assert(layer->cell != HC_CELL_RNN && !layer->options.count && !layer->peepholes);
    const hc_recurrent_operands *o = &layer->operands;
    bool is_gru = layer->cell == HC_CELL_GRU;
    hc_value hiddens = NULL;
    if (trace->hiddens) hiddens = states_before(e, trace->hiddens, o->hidden, layer->is_reversed);

    hc_value in[HC_UNROLL_INPUTS] = {
        [HC_UNROLL_PREVIOUS] =
            is_gru ? hiddens : states_before(e, trace->cells, o->cell, layer->is_reversed),
        [HC_UNROLL_TANH_CELLS] = is_gru ? NULL : trace->tanh_cells,
        [HC_UNROLL_WEIGHTS] = o->hidden_weights,
        [HC_UNROLL_LENGTHS] = layer->lengths,
        [HC_UNROLL_Y] = result_gradients.y,
        [HC_UNROLL_LAST_HIDDEN] = result_gradients.hidden,
        [HC_UNROLL_LAST_CELL] = result_gradients.cell,
    };
    for (int i = 0; i < HC_MOST_GATES; i++)
        in[HC_UNROLL_GATES + i] = hc_emit_widened(e, trace->gates[i]);
    hc_value out[HC_UNROLL_OUTPUTS];
    hc_emit_outputs(e, &hc_op_RecurrenceGradient, attrs_of(e, layer, HC_NO_ATTRS),
                    hc_first_values(in, HC_UNROLL_INPUTS), out,
                    is_gru ? HC_UNROLL_OUTPUTS : HC_UNROLL_HIDDEN_SUMS);

    hc_value d_sums = out[HC_UNROLL_SUMS];
    hc_value d_hidden_sums = is_gru ? out[HC_UNROLL_HIDDEN_SUMS] : d_sums;
    gradients->hidden = out[HC_UNROLL_HIDDEN];
    gradients->cell = out[HC_UNROLL_CELL];
    gradients->input_bias = bias_gradient(e, d_sums);
    gradients->hidden_bias = is_gru ? bias_gradient(e, d_hidden_sums) : gradients->input_bias;
    if (!o->input_weights) return d_sums;

    (void)demand_layer(e, o, x);
    gradients->input_weights = weights_gradient(e, d_sums, x);
    gradients->hidden_weights = weights_gradient(e, d_hidden_sums, hiddens);
    return HC_OP(e, MatMul, d_sums, o->input_weights);
}

/* ---- Stacks ---- */

static hc_value join_directions(hc_emitter *e, hc_value so_far, hc_value next) {
    return so_far ? HC_OP_WITH(e, Concat, HC_INT("axis", FEATURE), so_far, next) : next;
}

hc_recurrent_results hc_recur_stack(hc_emitter *e, const hc_recurrent_stack *stack, hc_value x) {
    int count = stack->depth * stack->directions;
    hc_value *hiddens = hc_value_list(e, count), *last_cells = hc_value_list(e, count);
    if (!hc_emitting(e)) return failed;

    for (int first = 0; first < count; first += stack->directions) {
        hc_value y = NULL;
        for (int i = first; i < first + stack->directions; i++) {
            hc_recurrent_trace *trace = stack->traces ? &stack->traces[i] : NULL;
            hc_recurrent_results results = hc_recur(e, &stack->entries[i], x, trace);
            y = join_directions(e, y, results.y);
            hiddens[i] = results.hidden;
            last_cells[i] = results.cell;
        }
        x = y;
    }
    return (hc_recurrent_results){.y = x,
                                  .hidden = hc_stack(e, hc_first_values(hiddens, count), 0),
                                  .cell = hc_stack(e, hc_first_values(last_cells, count), 0)};
}

/* It differs from the true output only past a sequence's end, where the gradient is zero. */
static hc_value saved_output(hc_emitter *e, const hc_recurrent_stack *stack, int level) {
    hc_value y = NULL;
    for (int d = 0; d < stack->directions; d++)
        y = join_directions(e, y, stack->traces[level * stack->directions + d].hiddens);
    return y;
}

static hc_value part_of(hc_emitter *e, hc_value joined, int direction, int directions) {
    if (!joined || directions == 1) return joined;
    int64_t middle = joined->dims[FEATURE] / 2;
    if (direction == 0) return hc_emit_slice(e, joined, FEATURE, 0, middle);
    return hc_emit_slice(e, joined, FEATURE, middle, INT64_MAX);
}

static hc_value entry_of(hc_emitter *e, hc_value states, int entry) {
    return states ? hc_emit_pick(e, states, 0, entry) : NULL;
}

hc_value hc_recur_stack_backward(hc_emitter *e, const hc_recurrent_stack *stack, hc_value x,
                                 hc_recurrent_results result_gradients,
                                 hc_recurrent_operands *gradients) {
    hc_value d_y = result_gradients.y;
    for (int level = stack->depth - 1; level >= 0; level--) {
        hc_value input = level == 0 ? x : saved_output(e, stack, level - 1), d_input = NULL;
        for (int d = 0; d < stack->directions; d++) {
            int i = level * stack->directions + d;
            hc_recurrent_results own = {.y = part_of(e, d_y, d, stack->directions),
                                        .hidden = entry_of(e, result_gradients.hidden, i),
                                        .cell = entry_of(e, result_gradients.cell, i)};
            hc_value d_x = hc_recur_backward(e, &stack->entries[i], input, &stack->traces[i], own,
                                             &gradients[i]);
            d_input = sum_of(e, d_input, d_x);
        }
        d_y = d_input;
    }
    return d_y;
}

hc_value hc_lengths_of_mask(hc_emitter *e, hc_value mask) {
    hc_value ones = hc_emit_cast(e, hc_emit_by(e, &hc_op_NotEqual, mask, 0), ACL_INT64);
    return hc_emit_reduced(e, &hc_op_ReduceSum, ones, 1U << TIME, false);
}
