/* Back-propagation through time for one direction of an LSTM or GRU layer. It gives the gradient of
 * each step's sums, from which those of the weights and the input are plain products. recurrence.h
 * lists the operands. */
#include <string.h>

#include "ops/recurrent/cell.h"

typedef struct state {
    hc_cell_layout layout;
    hc_step_product product;
} state;

static hc_status check_inputs(const hc_kernel *k, const hc_cell_layout *l) {
    const hc_tensor *in = k->in;
    int64_t each_step[] = {l->steps, l->batch, l->width}, *one_state = each_step + 1;
    int64_t weights[] = {l->row_length, l->width};
    HC_CHECK(l->cell == HC_CELL_GRU || hc_present(&in[HC_UNROLL_TANH_CELLS]),
             "the tanh of the cells is missing");
    for (int i = HC_UNROLL_GATES; i <= HC_UNROLL_TANH_CELLS; i++)
        HC_TRY(hc_cell_check_shape(&in[i], "a saved step", 3, each_step));

    HC_TRY(hc_cell_check_shape(&in[HC_UNROLL_WEIGHTS], "the recurrent weights", 2, weights));
    HC_TRY(hc_cell_check_shape(&in[HC_UNROLL_LENGTHS], "the lengths", 1, &l->batch));
    HC_TRY(hc_cell_check_shape(&in[HC_UNROLL_Y], "the output's gradient", 3, each_step));
    HC_TRY(hc_cell_check_shape(&in[HC_UNROLL_LAST_HIDDEN], "the state's gradient", 2, one_state));
    return hc_cell_check_shape(&in[HC_UNROLL_LAST_CELL], "the cell's gradient", 2, one_state);
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_cell_layout *l = &s->layout;
    HC_TRY(hc_cell_layout_read(k, &k->in[HC_UNROLL_GATES], false, &s->layout));
    HC_CHECK(l->cell != HC_CELL_RNN, "the cell must be an LSTM or a GRU");
    HC_TRY(check_inputs(k, l));
    int outputs = l->cell == HC_CELL_GRU ? HC_UNROLL_OUTPUTS : HC_UNROLL_HIDDEN_SUMS;
    HC_CHECK(k->output_count == outputs, "it has %d outputs", outputs);

    int64_t sums[] = {l->steps, l->batch, l->row_length};
    HC_TRY(hc_shape_check(3, sums));
    hc_dtype dtype = k->in[HC_UNROLL_GATES].dtype;
    for (int i = 0; i < outputs; i++) k->out[i] = hc_dense(dtype, 3, sums);
    k->out[HC_UNROLL_HIDDEN] = k->out[HC_UNROLL_CELL] =
        hc_dense(dtype, 2, (int64_t[]){l->batch, l->width});
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_cell_stage_operands(k, HC_UNROLL_LENGTHS);
    const hc_tensor *weights = &k->in[HC_UNROLL_WEIGHTS];
    if (!hc_present(weights)) return HC_OK;

    hc_tensor dense = hc_dense_like(weights, ACL_FLOAT);
    hc_step_product_plan(k, &s->layout, hc_view_swap(&dense, 0, 1), s->layout.width, &s->product);
    return HC_OK;
}

/* ---- One step of one sequence ---- */

typedef struct time_step {
    const hc_args *args;
    const hc_cell_layout *layout;
    int64_t time;
} time_step;

static const float *input_row(const time_step *t, int input, int64_t sequence) {
    const float *data = hc_operand_data(t->args, input);
    return data ? data + (t->time * t->layout->batch + sequence) * t->layout->width : NULL;
}

static float *output_data(const time_step *t, int output) {
    return hc_operand_data(t->args, t->args->kernel->input_count + output);
}

static float *sums_row(const time_step *t, int output, int64_t sequence) {
    return output_data(t, output) + (t->time * t->layout->batch + sequence) * t->layout->row_length;
}

/* Each of the next two replaces the state's gradient with the part of the previous state's that
 * does not pass through the weights. */

static void unroll_lstm(const time_step *t, int64_t sequence, float *d_hidden) {
    const hc_cell_layout *l = t->layout;
    const float *input = input_row(t, HC_UNROLL_GATES + HC_LSTM_INPUT, sequence);
    const float *forget = input_row(t, HC_UNROLL_GATES + HC_LSTM_FORGET, sequence);
    const float *candidate = input_row(t, HC_UNROLL_GATES + HC_LSTM_CANDIDATE, sequence);
    const float *output = input_row(t, HC_UNROLL_GATES + HC_LSTM_OUTPUT, sequence);
    const float *previous = input_row(t, HC_UNROLL_PREVIOUS, sequence);
    const float *tanh_cell = input_row(t, HC_UNROLL_TANH_CELLS, sequence);

    float *d_sums = sums_row(t, HC_UNROLL_SUMS, sequence);
    float *d_input = d_sums + l->offsets[HC_LSTM_INPUT];
    float *d_forget = d_sums + l->offsets[HC_LSTM_FORGET];
    float *d_candidate = d_sums + l->offsets[HC_LSTM_CANDIDATE];
    float *d_output = d_sums + l->offsets[HC_LSTM_OUTPUT];
    float *d_cell = output_data(t, HC_UNROLL_CELL) + sequence * l->width;

#pragma omp simd
    for (int64_t i = 0; i < l->width; i++) {
        float d_new_cell = d_cell[i] + d_hidden[i] * output[i] * (1 - tanh_cell[i] * tanh_cell[i]);
        d_output[i] = d_hidden[i] * tanh_cell[i] * output[i] * (1 - output[i]);
        d_input[i] = d_new_cell * candidate[i] * input[i] * (1 - input[i]);
        d_forget[i] = d_new_cell * previous[i] * forget[i] * (1 - forget[i]);
        d_candidate[i] = d_new_cell * input[i] * (1 - candidate[i] * candidate[i]);
        d_cell[i] = d_new_cell * forget[i];
        d_hidden[i] = 0;
    }
}

static void unroll_gru(const time_step *t, int64_t sequence, float *d_hidden) {
    const hc_cell_layout *l = t->layout;
    const float *reset = input_row(t, HC_UNROLL_GATES + HC_GRU_RESET, sequence);
    const float *update = input_row(t, HC_UNROLL_GATES + HC_GRU_UPDATE, sequence);
    const float *candidate = input_row(t, HC_UNROLL_GATES + HC_GRU_CANDIDATE, sequence);
    const float *hidden_part = input_row(t, HC_UNROLL_GATES + HC_GRU_HIDDEN_PART, sequence);
    const float *previous = input_row(t, HC_UNROLL_PREVIOUS, sequence);

    float *d_sums = sums_row(t, HC_UNROLL_SUMS, sequence);
    float *d_reset = d_sums + l->offsets[HC_GRU_RESET];
    float *d_update = d_sums + l->offsets[HC_GRU_UPDATE];
    float *d_candidate = d_sums + l->offsets[HC_GRU_CANDIDATE];

#pragma omp simd
    for (int64_t i = 0; i < l->width; i++) {
        d_candidate[i] = d_hidden[i] * (1 - update[i]) * (1 - candidate[i] * candidate[i]);
        d_update[i] = d_hidden[i] * (previous[i] - candidate[i]) * update[i] * (1 - update[i]);
        d_reset[i] = d_candidate[i] * hidden_part[i] * reset[i] * (1 - reset[i]);
        d_hidden[i] *= update[i];
    }

    float *d_hidden_sums = sums_row(t, HC_UNROLL_HIDDEN_SUMS, sequence);
    memcpy(d_hidden_sums, d_sums, (size_t)l->row_length * sizeof(float));
    float *d_hidden_part = d_hidden_sums + l->offsets[HC_GRU_CANDIDATE];
#pragma omp simd
    for (int64_t i = 0; i < l->width; i++) d_hidden_part[i] *= reset[i];
}

static int hidden_sums_output(const hc_cell_layout *l) {
    return l->cell == HC_CELL_GRU ? HC_UNROLL_HIDDEN_SUMS : HC_UNROLL_SUMS;
}

static void unroll_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const time_step *t = context;
    const hc_cell_layout *l = t->layout;
    const int64_t *lengths = hc_operand_data(t->args, HC_UNROLL_LENGTHS);
    for (int64_t sequence = begin; sequence < end; sequence++) {
        if (lengths && t->time >= lengths[sequence]) {
            size_t size = (size_t)l->row_length * sizeof(float);
            memset(sums_row(t, HC_UNROLL_SUMS, sequence), 0, size);
            memset(sums_row(t, hidden_sums_output(l), sequence), 0, size);
            continue;
        }

        float *d_hidden = output_data(t, HC_UNROLL_HIDDEN) + sequence * l->width;
        const float *d_y = input_row(t, HC_UNROLL_Y, sequence);
        for (int64_t i = 0; d_y && i < l->width; i++) d_hidden[i] += d_y[i];
        if (l->cell == HC_CELL_GRU)
            unroll_gru(t, sequence, d_hidden);
        else
            unroll_lstm(t, sequence, d_hidden);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    const hc_cell_layout *l = &s->layout;
    const float *weights = hc_operand_data(args, HC_UNROLL_WEIGHTS);
    HC_TRY(hc_cell_check_lengths(l, hc_operand_data(args, HC_UNROLL_LENGTHS)));
    hc_cell_start_from(args, HC_UNROLL_HIDDEN, HC_UNROLL_LAST_HIDDEN);
    hc_cell_start_from(args, HC_UNROLL_CELL, HC_UNROLL_LAST_CELL);

    time_step t = {.args = args, .layout = l};
    hc_product product;
    if (weights) HC_TRY(hc_step_product_begin(args, &s->product, weights, &product));
    product.epilogue.addend = product.result = output_data(&t, HC_UNROLL_HIDDEN);

    for (int64_t done = 0; done < l->steps; done++) {
        t.time = l->is_reversed ? done : l->steps - 1 - done;
        hc_parallel_for(l->batch, 2 * l->row_length, unroll_rows, &t);
        product.left_data = sums_row(&t, hidden_sums_output(l), 0);
        if (weights) hc_step_product_run(args, &s->product, &product);
    }
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const state *s = k->state;
    return 2 * (double)hc_elements(&k->out[HC_UNROLL_SUMS]) * (double)s->layout.width;
}

const hc_op hc_op_RecurrenceGradient = {
    .name = "RecurrenceGradient",
    .min_inputs = HC_UNROLL_TANH_CELLS,
    .max_inputs = HC_UNROLL_INPUTS,
    .max_outputs = HC_UNROLL_OUTPUTS,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "cell:s gate_order:s reverse:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
