/* Range rules for products, normalisation, attention, recurrent layers, spectra and losses. */
#include <string.h>

#include "graph/range/rule.h"
#include "ops/compose/einsum.h"

/* The variant is the index of the right factor. */
static void product(hc_rule_call *c) {
    const hc_facts *a = hc_input_facts(c, 0), *b = hc_input_facts(c, c->variant);
    if (a->rank < 1 || b->rank < 1) return;
    hc_facts a_batch = hc_facts_of_dims(a->dims, HC_MAX(a->rank - 2, 0));
    hc_facts b_batch = hc_facts_of_dims(b->dims, HC_MAX(b->rank - 2, 0));
    hc_facts y = hc_facts_broadcast(c->t, &a_batch, &b_batch);
    int rows = hc_attr_int(c->attrs, "transA", 0) ? -1 : -2;
    int columns = hc_attr_int(c->attrs, "transB", 0) ? -2 : -1;
    if (a->rank > 1) hc_facts_insert(&y, y.rank, hc_dim(a, rows));
    if (b->rank > 1) hc_facts_insert(&y, y.rank, hc_dim(b, columns));
    c->out[0] = y;
}

static void einsum_with(hc_rule_call *c, hc_einsum_term *terms) {
    int count = c->node->input_count, uses[HC_EINSUM_LABELS] = {0};
    hc_einsum_term result = {0};
    for (int i = 0; i < count; i++) {
        terms[i].rank = hc_input_facts(c, i)->rank;
        if (terms[i].rank == HC_ANY_RANK) return;
    }
    const char *equation = hc_attr_string(c->attrs, "equation", "");
    if (hc_einsum_parse(equation, terms, count, &result, uses) != HC_OK) return;

    c->out[0] = hc_facts_of_rank((int64_t)strlen(result.labels));
    for (int d = 0; d < c->out->rank; d++) {
        const hc_term *size = hc_term_constant(c->t, 1);
        for (int i = 0; i < count; i++) {
            const char *place = strchr(terms[i].labels, result.labels[d]);
            if (!place) continue;
            const hc_term *own = hc_dim(hc_input_facts(c, i), place - terms[i].labels);
            size = hc_term_broadcast(c->t, size, own);
        }
        c->out->dims[d] = size;
    }
}

static void einsum(hc_rule_call *c) {
    hc_einsum_term *terms = hc_alloc_array((size_t)c->node->input_count, sizeof *terms);
    c->t->is_exhausted |= !terms;
    if (terms) einsum_with(c, terms);
    hc_free(terms);
}

/* The other outputs are statistics of each row. */
static void normalize_rows(hc_rule_call *c) {
    int axis, rank = hc_input_facts(c, 0)->rank;
    if (!hc_read_axis(c, -1, rank, &axis)) return;
    hc_infer_same_shape(c);
    for (int i = 1; i < c->node->output_count; i++)
        for (int d = axis; d < rank; d++) c->out[i].dims[d] = hc_term_constant(c->t, 1);
}

hc_facts hc_facts_by_heads(hc_rule_call *c, int input, const char *attribute) {
    const hc_facts *x = hc_input_facts(c, input);
    if (x->rank != 3) return x->rank == 4 ? hc_facts_shape(x) : hc_facts_of_rank(4);
    const hc_term *heads = hc_read_term(c, attribute, -1, &hc_any_size);
    return HC_FACTS(x->dims[0], heads, x->dims[1], hc_term_quotient(c->t, x->dims[2], heads));
}

static void attention(hc_rule_call *c) {
    enum { QUERY, KEY, VALUE, MASK, PAST_KEY };
    hc_facts x[] = {hc_facts_by_heads(c, QUERY, "q_num_heads"),
                    hc_facts_by_heads(c, KEY, "kv_num_heads"),
                    hc_facts_by_heads(c, VALUE, "kv_num_heads")};
    for (int i = KEY; i <= VALUE; i++) {
        int past = PAST_KEY + i - KEY;
        if (hc_has_input(c, past))
            x[i].dims[2] = hc_term_sum(c->t, hc_dim(hc_input_facts(c, past), 2), x[i].dims[2]);
        hc_set_output(c, i, x[i]);
    }

    const hc_term *batch = hc_term_broadcast(c->t, x[QUERY].dims[0], x[KEY].dims[0]);
    const hc_term *heads = x[QUERY].dims[1], *queries = x[QUERY].dims[2], *size = x[VALUE].dims[3];
    hc_set_output(c, 3, HC_FACTS(batch, heads, queries, x[KEY].dims[2]));
    c->out[0] = hc_input_facts(c, QUERY)->rank == 4
                    ? HC_FACTS(batch, heads, queries, size)
                    : HC_FACTS(batch, queries, hc_term_product(c->t, heads, size));
}

static void linear_attention(hc_rule_call *c) {
    hc_facts query = hc_facts_by_heads(c, 0, "q_num_heads");
    bool counts_values = hc_attr_int(c->attrs, "v_num_heads", 0) > 0;
    hc_facts value = hc_facts_by_heads(c, 2, counts_values ? "v_num_heads" : "kv_num_heads");
    const hc_term *batch = query.dims[0], *positions = query.dims[2], *heads = value.dims[1];
    const hc_term *readers = counts_values ? heads : query.dims[1];
    c->out[0] = HC_FACTS(batch, positions, hc_term_product(c->t, readers, value.dims[3]));
    hc_set_output(c, 1, HC_FACTS(batch, heads, query.dims[3], value.dims[3]));
    hc_set_output(c, 2, HC_FACTS(batch, positions, heads, query.dims[3], value.dims[3]));
}

static void grouped_product(hc_rule_call *c) {
    const hc_facts *weights = hc_input_facts(c, 1), *chosen = hc_input_facts(c, 2);
    const hc_term *columns = hc_dim(weights, hc_attr_int(c->attrs, "transB", 0) ? 1 : 2);
    c->out[0] = HC_FACTS(hc_dim(chosen, 0), hc_dim(chosen, 1), columns);
}

static void causal_convolution(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    const hc_term *gaps = hc_term_plus(c->t, hc_dim(hc_input_facts(c, 1), 2), -1);
    const hc_term *kept = hc_term_times(c->t, gaps, hc_attr_real(c->attrs, "dilation", 1));
    c->out[0] = hc_facts_shape(x);
    hc_set_output(c, 1, HC_FACTS(hc_dim(x, 0), hc_dim(x, 1), kept));
}

static void taper(hc_rule_call *c) {
    c->out[0] = HC_FACTS(hc_read_term(c, "", 0, &hc_any_size));
}

static void recurrent_layer(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0), *weights = hc_input_facts(c, 2);
    const hc_term *directions = hc_dim(weights, 0), *width = hc_dim(weights, 2);
    bool batch_first = hc_attr_int(c->attrs, "layout", 0);
    const hc_term *steps = hc_dim(x, batch_first ? 1 : 0), *batch = hc_dim(x, batch_first ? 0 : 1);

    c->out[0] = batch_first ? HC_FACTS(batch, steps, directions, width)
                            : HC_FACTS(steps, directions, batch, width);
    for (int i = 1; i < c->node->output_count; i++)
        c->out[i] =
            batch_first ? HC_FACTS(batch, directions, width) : HC_FACTS(directions, batch, width);
}

static const hc_term *bins_of(hc_rule_call *c, const hc_term *length, bool one_sided_by_default) {
    if (!hc_attr_int(c->attrs, "onesided", one_sided_by_default)) return length;
    return hc_term_plus(c->t, hc_term_quotient(c->t, length, hc_term_constant(c->t, 2)), 1);
}

static void dft(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    hc_term_list list = hc_read_terms(c, "axis", 2);
    int axes[HC_MAX_RANK];
    unsigned mask;
    if (y.rank < 2 || !hc_resolve_axes(&list, y.rank, axes, &mask)) return;
    int axis = list.count ? axes[0] : y.rank - 2;
    y.dims[axis] = bins_of(c, hc_read_term(c, "", 1, y.dims[axis]), false);
    y.dims[y.rank - 1] = hc_term_constant(c->t, 2);
    c->out[0] = y;
}

static void stft(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    const hc_term *samples = hc_dim(x, 1), *step = hc_read_term(c, "", 1, &hc_any_number);
    const hc_term *window =
        hc_has_input(c, 2) ? hc_facts_elements(c->t, hc_input_facts(c, 2)) : samples;
    const hc_term *length = hc_read_term(c, "", 3, window);
    const hc_term *room = hc_term_at_least(c->t, hc_term_difference(c->t, samples, length), 0);
    const hc_term *frames = hc_term_plus(c->t, hc_term_quotient(c->t, room, step), 1);
    c->out[0] = HC_FACTS(hc_dim(x, 0), frames, bins_of(c, length, true), hc_term_constant(c->t, 2));
}

static void loss(hc_rule_call *c) {
    bool is_reduced = strcmp(hc_attr_string(c->attrs, "reduction", "mean"), "none") != 0;
    hc_infer_same_shape(c);
    c->out[0] = is_reduced ? hc_facts_of_rank(0) : hc_facts_shape(hc_input_facts(c, 1));
}

const hc_range_rule hc_layer_rules[] = {
    {.op = &hc_op_Gemm, .infer = product, .variant = 1},
    {.op = &hc_op_MatMul, .infer = product, .variant = 1},
    {.op = &hc_composite_MatMulInteger, .infer = product, .variant = 1},
    {.op = &hc_composite_QLinearMatMul, .infer = product, .variant = 3},
    {.op = &hc_composite_Einsum, .infer = einsum},
    {.op = &hc_op_LayerNormalization, .infer = normalize_rows},
    {.op = &hc_op_RMSNormalization, .infer = normalize_rows},
    {.op = &hc_op_BatchNormalization, .infer = hc_infer_same_shape},
    {.op = &hc_composite_GroupNormalization, .infer = hc_infer_same_shape},
    {.op = &hc_composite_InstanceNormalization, .infer = hc_infer_same_shape},
    {.op = &hc_op_LogSoftmax, .infer = hc_infer_same_shape},
    {.op = &hc_composite_LpNormalization, .infer = hc_infer_same_shape},
    {.op = &hc_composite_LRN, .infer = hc_infer_same_shape},
    {.op = &hc_composite_MeanVarianceNormalization, .infer = hc_infer_same_shape},
    {.op = &hc_composite_RotaryEmbedding, .infer = hc_infer_same_shape},
    {.op = &hc_op_Softmax, .infer = hc_infer_same_shape},
    {.op = &hc_composite_Attention, .infer = attention},
    {.op = &hc_op_LinearAttention, .infer = linear_attention},
    {.op = &hc_composite_GroupedMatMul, .infer = grouped_product},
    {.op = &hc_composite_CausalConvWithState, .infer = causal_convolution},
    {.op = &hc_composite_BlackmanWindow, .infer = taper},
    {.op = &hc_composite_HammingWindow, .infer = taper},
    {.op = &hc_composite_HannWindow, .infer = taper},
    {.op = &hc_composite_GRU, .infer = recurrent_layer},
    {.op = &hc_composite_LSTM, .infer = recurrent_layer},
    {.op = &hc_composite_RNN, .infer = recurrent_layer},
    {.op = &hc_composite_DFT, .infer = dft},
    {.op = &hc_composite_STFT, .infer = stft},
    {.op = &hc_composite_NegativeLogLikelihoodLoss, .infer = loss},
    {.op = &hc_composite_SoftmaxCrossEntropyLoss, .infer = loss},
    {0},
};
