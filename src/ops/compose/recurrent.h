/* Recurrent layers and their gradients. Sequences are [time, batch, features], and a state is
 * [batch, width]. 16-bit floats are widened, so results are float32 until they are stored. */
#pragma once

#include "ops/compose/emitter.h"
#include "ops/recurrent/recurrence.h"

/* What one direction of a layer learns and starts from, or the gradients of these. */
typedef struct hc_recurrent_operands {
    /* [gates * width, features] and [gates * width, width]. With neither, the input is the sums. */
    hc_value input_weights, hidden_weights;
    hc_value input_bias, hidden_bias, hidden, cell; /* all optional */
} hc_recurrent_operands;

typedef struct hc_recurrent_layer {
    hc_cell cell;
    const char *gate_order; /* as Recurrence has it. NULL is PyTorch's. */
    bool is_reversed;
    hc_recurrent_operands operands;
    hc_value lengths; /* optional */

    /* Only ONNX has these, and they have no gradient. Unless there are some, a layer is
     * PyTorch's. */
    hc_attrs options; /* more of Recurrence's attributes */
    hc_value peepholes;
} hc_recurrent_layer;

/* A layer's results, or their gradients, any of which may be NULL. */
typedef struct hc_recurrent_results {
    hc_value y, hidden, cell;
} hc_recurrent_results;

/* What the gradient needs of each step. A GRU has no cells. */
typedef struct hc_recurrent_trace {
    hc_value gates[HC_MOST_GATES], hiddens, cells, tanh_cells;
} hc_recurrent_trace;

/* Fills in the trace, unless that is NULL. */
hc_recurrent_results hc_recur(hc_emitter *e, const hc_recurrent_layer *layer, hc_value x,
                              hc_recurrent_trace *trace);
/* Gives the gradient of x. With no weights, x may be NULL, and so may the trace's hidden states. */
hc_value hc_recur_backward(hc_emitter *e, const hc_recurrent_layer *layer, hc_value x,
                           const hc_recurrent_trace *trace, hc_recurrent_results result_gradients,
                           hc_recurrent_operands *gradients);

/* Layers that feed one another. Each has an entry for each direction, and joins their outputs. The
 * states of its results are [entries, batch, width]. */
typedef struct hc_recurrent_stack {
    int depth, directions;
    hc_recurrent_layer *entries;
    hc_recurrent_trace *traces; /* one for each entry, or NULL if none is wanted */
} hc_recurrent_stack;

hc_recurrent_results hc_recur_stack(hc_emitter *e, const hc_recurrent_stack *stack, hc_value x);
/* Gives the gradient of x, and fills in `gradients` for each entry. */
hc_value hc_recur_stack_backward(hc_emitter *e, const hc_recurrent_stack *stack, hc_value x,
                                 hc_recurrent_results result_gradients,
                                 hc_recurrent_operands *gradients);

/* Each sequence's length, from a mask [time, batch] that is not zero at its steps. */
hc_value hc_lengths_of_mask(hc_emitter *e, hc_value mask);
