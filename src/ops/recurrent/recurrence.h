/* The operands of Recurrence and RecurrenceGradient. T is the number of time steps, B that of
 * sequences, W the width of the state, and G the number of gates. At a step past its length, a
 * sequence keeps its state and gives zeros. */
#pragma once

typedef enum hc_cell { HC_CELL_RNN, HC_CELL_GRU, HC_CELL_LSTM } hc_cell;

/* The attribute "gate_order" spells their order in a row of sums: a permutation of "ifco" or of
 * "rzh". The default is ONNX's. */
enum { HC_LSTM_INPUT, HC_LSTM_FORGET, HC_LSTM_CANDIDATE, HC_LSTM_OUTPUT, HC_MOST_GATES };
/* The last is no gate, but is saved as one: the hidden state's part of the candidate's sum. */
enum { HC_GRU_RESET, HC_GRU_UPDATE, HC_GRU_CANDIDATE, HC_GRU_HIDDEN_PART };

/* Recurrence's inputs. All but the first are optional. */
enum {
    HC_RECUR_SUMS,    /* [T, B, G * W]: the input's part, with the biases */
    HC_RECUR_WEIGHTS, /* [G * W, W]. Without them, the sums already have the hidden state's part. */
    HC_RECUR_HIDDEN,  /* [B, W] */
    HC_RECUR_CELL,    /* [B, W] */
    HC_RECUR_LENGTHS, /* [B] */
    HC_RECUR_EXTRA,   /* an LSTM's peepholes [3 * W], or a GRU's bias inside the reset gate [W] */
    HC_RECUR_INPUTS,
};

/* Its outputs: the first three, or all of them for training. */
enum {
    HC_RECUR_Y,           /* [T, B, W] */
    HC_RECUR_LAST_HIDDEN, /* [B, W] */
    HC_RECUR_LAST_CELL,   /* [B, W] */
    HC_RECUR_HIDDENS,     /* [T, B, W], as all that follow are: the state after each step */
    HC_RECUR_CELLS,
    HC_RECUR_GATES, /* the first of HC_MOST_GATES, after their activations */
    HC_RECUR_OUTPUTS = HC_RECUR_GATES + HC_MOST_GATES,
};

/* RecurrenceGradient's inputs, for PyTorch's LSTM and GRU. */
enum {
    HC_UNROLL_GATES, /* the first of HC_MOST_GATES, as they were saved */
    /* [T, B, W]: an LSTM's cell, or a GRU's hidden state, before each step */
    HC_UNROLL_PREVIOUS = HC_UNROLL_GATES + HC_MOST_GATES,
    HC_UNROLL_TANH_CELLS, /* [T, B, W], for an LSTM. The rest are optional. */
    HC_UNROLL_WEIGHTS,
    HC_UNROLL_LENGTHS,
    HC_UNROLL_Y, /* these three are the gradients of Recurrence's outputs */
    HC_UNROLL_LAST_HIDDEN,
    HC_UNROLL_LAST_CELL,
    HC_UNROLL_INPUTS,
};

/* Its outputs, which are gradients. An LSTM has only the first three. */
enum {
    HC_UNROLL_SUMS,
    HC_UNROLL_HIDDEN,
    HC_UNROLL_CELL,
    HC_UNROLL_HIDDEN_SUMS, /* of the hidden state's part, where the reset gate makes a difference */
    HC_UNROLL_OUTPUTS,
};
