/* LSTM and GRU layers, and the LSTM's cell. */
#include "aclnn/arguments/recurrent.h"

#include "ops/compose/arrange.h"
#include "ops/compose/recurrent.h"

enum { TIME, BATCH, FEATURE };
enum { INPUT_WEIGHTS, HIDDEN_WEIGHTS, INPUT_BIAS, HIDDEN_BIAS, MOST_PARAMETERS };
/* The lists of what is saved for the gradient, after those of the gates. */
enum { HIDDENS = HC_MOST_GATES, CELLS, TANH_CELLS, SAVED_LISTS };

typedef hc_recurrent_arguments arguments;

/* ---- Layers ---- */

static hc_value *saved_in(hc_recurrent_trace *trace, int list) {
    switch (list) {
    case HIDDENS: return &trace->hiddens;
    case CELLS: return &trace->cells;
    case TANH_CELLS: return &trace->tanh_cells;
    default: return &trace->gates[list];
    }
}

static int parameters_of_each(const arguments *a) {
    return a->has_biases ? MOST_PARAMETERS : INPUT_BIAS;
}

static hc_value swap_time_and_batch(hc_emitter *e, const arguments *a, hc_value x) {
    if (!x || !a->batch_first) return x;
    HC_NEED(e, x->rank == 3, "%s must have batch, time and features", HC_SHAPE(x));
    return hc_emit_move_axis(e, x, BATCH, TIME);
}

/* torch_npu pads a packed sequence to the same number of rows at every step. */
static hc_value read_input(hc_emitter *e, const arguments *a, hc_value *lengths) {
    hc_value x = a->input, sizes = a->batch_sizes;
    if (!sizes || hc_elements(sizes) == 0) return swap_time_and_batch(e, a, x);

    int64_t steps = hc_elements(sizes);
    HC_NEED(e, x->rank == 2 && x->dims[0] % steps == 0 && !a->batch_first,
            "with batchSizes, input must have the same number of rows for each step");
    x = hc_emit_reshape(e, x, HC_LIST(steps, x->dims[0] / steps, x->dims[1]));
    hc_value sequences = hc_emit_positions(e, x->dims[BATCH], BATCH, 2);
    *lengths = hc_lengths_of_mask(e, HC_OP(e, Less, sequences, hc_emit_along(e, sizes, TIME, 2)));
    return x;
}

static bool demand_states(hc_emitter *e, const char *name, hc_value states, int count) {
    return HC_DEMAND(e, !states || (states->rank == 3 && states->dims[0] == count),
                     "%s is %s, and must have a state for each of %d layers and directions", name,
                     HC_SHAPE(states), count);
}

static void *allocate(hc_emitter *e, int count, size_t size) {
    void *items = hc_emitting(e) ? hc_arena_alloc(e->arena, (size_t)count, size) : NULL;
    (void)HC_ATTEMPT(e, items ? HC_OK : HC_NO_MEMORY);
    return items;
}

static void read_stack(hc_emitter *e, const arguments *a, hc_value lengths,
                       hc_recurrent_stack *stack) {
    int each = parameters_of_each(a), directions = a->bidirectional ? 2 : 1;
    int count = a->params.count / each;
    HC_ENSURE(e, a->params.count % (each * directions) == 0 && count / directions == a->num_layers,
              "params has %d tensors, and needs %d for each layer", a->params.count,
              each * directions);
    HC_ENSURE(e, !a->train || a->dropout == 0 || a->num_layers == 1,
              "dropout between layers is not supported, since the call has no seed");
    HC_ENSURE(e, a->states.count == 0 || a->states.count == 2, "hx must have two tensors");

    hc_value hidden = a->states.count ? a->states.items[0] : a->hidden;
    hc_value cell = a->states.count ? a->states.items[1] : NULL;
    if (!demand_states(e, "hx", hidden, count) || !demand_states(e, "hx", cell, count)) return;

    *stack = (hc_recurrent_stack){.depth = count / directions,
                                  .directions = directions,
                                  .entries = allocate(e, count, sizeof *stack->entries),
                                  .traces = allocate(e, count, sizeof *stack->traces)};
    for (int i = 0; i < count && hc_emitting(e); i++) {
        const hc_value *own = a->params.items + (ptrdiff_t)i * each;
        stack->entries[i] = (hc_recurrent_layer){
            .cell = a->is_lstm ? HC_CELL_LSTM : HC_CELL_GRU,
            .is_reversed = i % directions == 1,
            .operands = {.input_weights = own[INPUT_WEIGHTS],
                         .hidden_weights = own[HIDDEN_WEIGHTS],
                         .input_bias = a->has_biases ? own[INPUT_BIAS] : NULL,
                         .hidden_bias = a->has_biases ? own[HIDDEN_BIAS] : NULL,
                         .hidden = hidden ? hc_emit_pick(e, hidden, 0, i) : NULL,
                         .cell = cell ? hc_emit_pick(e, cell, 0, i) : NULL},
            .lengths = lengths};
    }
}

static bool demand_saved(hc_emitter *e, const arguments *a, int list, int length, int count) {
    bool is_needed = a->is_lstm || list <= HIDDENS;
    return is_needed &&
           HC_DEMAND(e, length == count, "a list of saved steps has %d tensors, and needs %d",
                     length, count);
}

static void run_forward(hc_emitter *e, const arguments *a, hc_recurrent_stack stack, hc_value x) {
    if (!a->train) stack.traces = NULL;
    hc_recurrent_results results = hc_recur_stack(e, &stack, x);
    hc_give(e, a->output, swap_time_and_batch(e, a, results.y));
    hc_give(e, a->hy, results.hidden);
    hc_give(e, a->cy, results.cell);

    int count = stack.depth * stack.directions;
    hc_outs lists[SAVED_LISTS] = {a->gate0_out, a->gate1_out, a->gate2_out, a->gate3_out,
                                  a->h_out,     a->c_out,     a->tanh_c_out};
    for (int list = 0; list < SAVED_LISTS && stack.traces; list++) {
        if (!demand_saved(e, a, list, lists[list].count, count)) return;
        for (int i = 0; i < count; i++)
            hc_give(e, &lists[list].items[i], *saved_in(&stack.traces[i], list));
    }
}

static void give_parameter_gradients(hc_emitter *e, const arguments *a,
                                     const hc_recurrent_operands *gradients) {
    int each = parameters_of_each(a);
    HC_ENSURE(e, a->dparams_out.count == a->params.count, "dparamsOut must be as long as params");
    for (int i = 0; i < a->params.count; i++) {
        const hc_recurrent_operands *g = &gradients[i / each];
        hc_value own[] = {g->input_weights, g->hidden_weights, g->input_bias, g->hidden_bias};
        hc_give(e, &a->dparams_out.items[i], own[i % each]);
    }
}

static void run_backward(hc_emitter *e, const arguments *a, hc_recurrent_stack stack, hc_value x) {
    int count = stack.depth * stack.directions;
    hc_values lists[SAVED_LISTS] = {a->gate0, a->gate1, a->gate2, a->gate3, a->h, a->c, a->tanhc};
    for (int list = 0; list < SAVED_LISTS && demand_saved(e, a, list, lists[list].count, count);
         list++)
        for (int i = 0; i < count; i++) *saved_in(&stack.traces[i], list) = lists[list].items[i];

    hc_recurrent_operands *gradients = allocate(e, count, sizeof *gradients);
    hc_value *hiddens = hc_value_list(e, count), *cells = hc_value_list(e, count);
    if (!demand_states(e, "dh", a->dh, count) || !demand_states(e, "dc", a->dc, count)) return;
    hc_recurrent_results given = {
        .y = swap_time_and_batch(e, a, a->dy), .hidden = a->dh, .cell = a->dc};
    hc_value dx = hc_recur_stack_backward(e, &stack, x, given, gradients);

    dx = swap_time_and_batch(e, a, dx);
    hc_give(e, a->dx_out, hc_emit_reshape(e, dx, a->input->rank, a->input->dims));
    for (int i = 0; i < count; i++) {
        hiddens[i] = gradients[i].hidden;
        cells[i] = gradients[i].cell;
    }
    hc_give(e, a->dh_prev_out, hc_stack(e, hc_first_values(hiddens, count), 0));
    hc_give(e, a->dc_prev_out, hc_stack(e, hc_first_values(cells, count), 0));
    give_parameter_gradients(e, a, gradients);
}

void hc_translate_recurrent(hc_emitter *e, const hc_recurrent_arguments *a) {
    hc_value lengths = NULL, x = read_input(e, a, &lengths);
    hc_recurrent_stack stack = {0};
    read_stack(e, a, lengths, &stack);
    if (!hc_emitting(e)) return;

    if (a->dx_out)
        run_backward(e, a, stack, x);
    else
        run_forward(e, a, stack, x);
}

/* ---- The cell: one step of a layer whose products have been made ---- */

static hc_value as_one_step(hc_emitter *e, hc_value x) {
    return hc_emit_on_axis(e, &hc_op_Unsqueeze, x, TIME);
}

void hc_translate_lstm_cell(hc_emitter *e, const hc_lstm_cell_arguments *a) {
    HC_ENSURE(e, a->input_gates->rank == 2 && hc_same_shape(a->input_gates, a->hidden_gates),
              "inputGates and hiddenGates must be matrices of one shape");
    hc_value sums = HC_OP(e, Add, hc_emit_widened(e, a->input_gates), a->hidden_gates);
    hc_recurrent_layer layer = {
        .cell = HC_CELL_LSTM,
        .operands = {.input_bias = a->input_bias, .hidden_bias = a->hidden_bias, .cell = a->cx}};

    hc_recurrent_trace trace;
    hc_recurrent_results results = hc_recur(e, &layer, as_one_step(e, sums), &trace);
    hc_value gates = hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", FEATURE)),
                                hc_first_values(trace.gates, HC_MOST_GATES));
    hc_give(e, a->hy_out, results.hidden);
    hc_give(e, a->cy_out, results.cell);
    hc_give(e, a->storage_out, hc_emit_pick(e, gates, TIME, 0));
}

void hc_translate_lstm_cell_backward(hc_emitter *e, const hc_lstm_cell_backward_arguments *a) {
    HC_ENSURE(e, a->cy->rank == 2 && a->storage->rank == 2, "cy and storage must be matrices");
    hc_recurrent_trace trace = {.cells = as_one_step(e, a->cy)};
    trace.tanh_cells = HC_OP(e, Tanh, hc_emit_widened(e, trace.cells));
    int64_t width = a->cy->dims[1], widths[] = {width, width, width, width};
    hc_split(e, as_one_step(e, a->storage), FEATURE, widths, trace.gates, HC_MOST_GATES);
    if (!hc_emitting(e)) return;

    hc_recurrent_layer layer = {.cell = HC_CELL_LSTM, .operands.cell = a->cx};
    hc_recurrent_results given = {.hidden = a->grad_hy, .cell = a->grad_cy};
    hc_recurrent_operands gradients;
    hc_value d_sums = hc_recur_backward(e, &layer, NULL, &trace, given, &gradients);
    hc_give(e, a->grad_gates_out, hc_emit_pick(e, d_sums, TIME, 0));
    hc_give(e, a->grad_cx_out, gradients.cell);
    if (a->has_bias) hc_give(e, a->grad_bias_out, gradients.input_bias);
}
