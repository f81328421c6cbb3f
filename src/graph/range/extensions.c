/* Range rules for the operators that stand for ONNX Runtime's and Ascend's own. */
#include "graph/range/rule.h"

static const hc_term *attribute(hc_rule_call *c, const char *name) {
    return hc_read_term(c, name, -1, &hc_any_size);
}

static void blocked_product(hc_rule_call *c) {
    c->out[0] = hc_facts_shape(hc_input_facts(c, 0));
    if (c->out->rank > 0) c->out->dims[c->out->rank - 1] = attribute(c, "N");
}

static void group_attention(hc_rule_call *c) {
    enum { QUERY, KEY, PAST_KEY = 3, TOTAL_LENGTH = 6 };
    const hc_facts *query = hc_input_facts(c, QUERY);
    const hc_term *heads = attribute(c, "num_heads"), *key_heads = attribute(c, "kv_num_heads");
    const hc_term *packed_heads = hc_term_sum(c->t, heads, hc_term_times(c->t, key_heads, 2));
    const hc_term *features =
        hc_term_quotient(c->t, hc_dim(query, 2), hc_has_input(c, KEY) ? heads : packed_heads);
    c->out[0] =
        HC_FACTS(hc_dim(query, 0), hc_dim(query, 1), hc_term_product(c->t, heads, features));

    const hc_term *length = hc_read_term(c, "", TOTAL_LENGTH, &hc_any_size);
    if (hc_has_input(c, PAST_KEY))
        length = hc_term_max(c->t, length, hc_dim(hc_input_facts(c, PAST_KEY), 2));
    for (int i = 1; i <= 2; i++)
        hc_set_output(c, i, HC_FACTS(hc_dim(query, 0), key_heads, length, features));
}

static void multi_head_attention(hc_rule_call *c) {
    enum { QUERY, KEY, VALUE, PAST_KEY = 6 };
    const hc_facts *query = hc_input_facts(c, QUERY);
    hc_facts present[VALUE + 1];
    for (int i = KEY; i <= VALUE; i++) {
        present[i] = hc_facts_by_heads(c, i, "num_heads");
        if (hc_has_input(c, PAST_KEY))
            present[i].dims[2] =
                hc_term_sum(c->t, hc_dim(hc_input_facts(c, PAST_KEY), 2), present[i].dims[2]);
        hc_set_output(c, i, present[i]);
    }
    const hc_term *width = hc_term_product(c->t, present[VALUE].dims[1], present[VALUE].dims[3]);
    c->out[0] = HC_FACTS(hc_dim(query, 0), hc_dim(query, 1), width);
}

static void projected_attention(hc_rule_call *c) {
    enum { INPUT, WEIGHTS, PAST = 4 };
    const hc_facts *x = hc_input_facts(c, INPUT);
    const hc_term *all = hc_dim(hc_input_facts(c, WEIGHTS), 1), *heads = attribute(c, "num_heads");
    hc_term_list widths = hc_read_terms(c, "qkv_hidden_sizes", -1);
    const hc_term *width = widths.count == 3
                               ? widths.items[2]
                               : hc_term_quotient(c->t, all, hc_term_constant(c->t, 3));
    c->out[0] = HC_FACTS(hc_dim(x, 0), hc_dim(x, 1), width);

    const hc_term *length = hc_dim(x, 1);
    if (hc_has_input(c, PAST))
        length = hc_term_sum(c->t, hc_dim(hc_input_facts(c, PAST), 3), length);
    hc_set_output(c, 1,
                  HC_FACTS(hc_term_constant(c->t, 2), hc_dim(x, 0), heads, length,
                           hc_term_quotient(c->t, width, heads)));
}

static void embed_and_normalize(hc_rule_call *c) {
    const hc_facts *words = hc_input_facts(c, 0);
    c->out[0] = HC_FACTS(hc_dim(words, 0), hc_dim(words, 1), hc_dim(hc_input_facts(c, 2), 1));
    hc_set_output(c, 1, HC_FACTS(hc_dim(words, 0)));
    hc_set_output(c, 2, c->out[0]);
}

static void gather_blocks(hc_rule_call *c) {
    hc_facts data = hc_facts_shape(hc_input_facts(c, 0));
    const hc_facts *indices = hc_input_facts(c, 1);
    const hc_tensor *levels = &c->node->inputs[0]->tensor;
    int64_t bits = levels->dtype == ACL_UINT8 ? hc_attr_int(c->attrs, "bits", 4) : 8;
    int axis;
    if (!hc_present(levels) || indices->rank == HC_ANY_RANK || bits < 1 ||
        hc_axis_resolve(hc_attr_int(c->attrs, "gather_axis", 0), data.rank, &axis) != HC_OK)
        return;

    int64_t codes_in_a_byte = 8 / bits;
    data.dims[data.rank - 1] = hc_term_times(c->t, hc_dim(&data, -1), (double)codes_in_a_byte);
    c->out[0] = hc_facts_of_dims(data.dims, axis);
    hc_facts_append(c->out, indices, 0, indices->rank);
    hc_facts_append(c->out, &data, axis + 1, data.rank);
}

const hc_range_rule hc_extension_rules[] = {
    {.op = &hc_op_BlockedMatMul, .infer = blocked_product},
    {.op = &hc_op_RotateByPosition, .infer = hc_infer_same_shape},
    {.op = &hc_composite_AscendDequant, .infer = hc_infer_same_shape},
    {.op = &hc_composite_AscendQuant, .infer = hc_infer_same_shape},
    {.op = &hc_composite_EmbedLayerNormalization, .infer = embed_and_normalize},
    {.op = &hc_composite_GatherBlockQuantized, .infer = gather_blocks},
    {.op = &hc_composite_GroupQueryAttention, .infer = group_attention},
    {.op = &hc_composite_MultiHeadAttention, .infer = multi_head_attention},
    {.op = &hc_composite_ProjectedAttention, .infer = projected_attention},
    {.op = &hc_composite_SkipLayerNormalization, .infer = hc_infer_same_shape},
    {.op = &hc_composite_SkipSimplifiedLayerNormalization, .infer = hc_infer_same_shape},
    {0},
};
