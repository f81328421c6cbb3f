/* Going through a graph, and applying each node's rule. */
#include <math.h>

#include "graph/range/range.h"
#include "graph/range/rule.h"
#include "ops/compose/emitter.h"
#include "ops/elementwise/map.h"

/* Past either of these, the nodes that are left prove nothing. */
enum { MOST_VALUES = 4 * HC_MAX_VALUES, MOST_BYTES = 128 << 20 };
/* Exporters end a Slice at 10^9 or INT32_MAX to mean no end, and no buffer should be that large. */
#define LARGEST_USEFUL_BOUND 0x1p29

static const hc_range_rule *rule_for(const hc_op *op) {
    static const hc_range_rule *const families[] = {
        hc_arithmetic_rules, hc_arrange_rules, hc_select_rules,   hc_layer_rules,
        hc_image_rules,      hc_control_rules, hc_extension_rules};
    for (size_t i = 0; i < HC_COUNT(families); i++)
        for (const hc_range_rule *rule = families[i]; rule->op; rule++)
            if (rule->op == op || rule->op == op->extends) return rule;
    return hc_is_elementwise(op->extends ? op->extends : op) ? &hc_elementwise_rule : NULL;
}

static bool is_spent(const hc_range_inference *inference) {
    return !inference->values_left || inference->terms.arena.size > MOST_BYTES ||
           inference->terms.is_exhausted;
}

static hc_facts facts_of_range(hc_terms *t, const hc_shape_range *range) {
    hc_facts facts = hc_facts_of_rank(range->rank);
    for (int d = 0; d < facts.rank; d++) {
        double high = range->high[d] == HC_NO_BOUND ? INFINITY : (double)range->high[d];
        facts.dims[d] = hc_term_between(t, (double)range->low[d], high);
    }
    return facts;
}

static hc_facts facts_of_closed(hc_terms *t, const hc_graph_value *value) {
    hc_shape_range range = hc_range_of(&value->tensor);
    hc_facts facts = facts_of_range(t, &range);
    int count = hc_is_constant(value) ? hc_number_count(&facts) : -1;
    const hc_term **numbers = count >= 0 ? hc_numbers_create(t, count) : NULL;
    for (int i = 0; numbers && i < count; i++)
        numbers[i] = hc_term_constant(t, hc_real_at(&value->tensor, i));
    facts.numbers = numbers;
    facts.dtype = value->tensor.dtype;
    return facts;
}

static void infer_node(hc_range_inference *inference, const hc_node *node, hc_facts *values) {
    const hc_range_rule *rule = rule_for(node->op);
    if (!rule) return;
    /* A node's outputs are neighbours in the graph's list. */
    hc_rule_call c = {.inference = inference,
                      .t = &inference->terms,
                      .node = node,
                      .attrs = node->attrs,
                      .variant = rule->variant,
                      .values = values,
                      .out = &values[node->outputs[0]->index]};
    if (rule->takes_any_rank || hc_input_facts(&c, 0)->rank != HC_ANY_RANK) rule->infer(&c);

    /* This also gives each unknown size a symbol, so that later nodes can recognise it. */
    for (hc_facts *y = c.out; y < c.out + node->output_count; y++)
        for (int d = 0; d < y->rank; d++) y->dims[d] = hc_term_at_least(c.t, y->dims[d], 0);
    if (rule->compute && hc_number_count(c.out) >= 0) rule->compute(&c);
}

static void infer_graph(hc_range_inference *inference, const hc_graph *graph,
                        const hc_facts *inputs, hc_facts *outputs) {
    for (size_t i = 0; i < graph->outputs.count; i++) outputs[i] = HC_NO_FACTS;
    if (is_spent(inference)) return;
    hc_facts *values = hc_facts_create(&inference->terms, graph->values.count);
    if (!values) return;
    inference->values_left -= HC_MIN(inference->values_left, graph->values.count);

    for (size_t i = 0; i < graph->inputs.count; i++)
        values[graph->inputs.items[i].value->index] = inputs[i];
    for (size_t i = 0; i < graph->values.count && !is_spent(inference); i++) {
        const hc_graph_value *value = graph->values.items[i];
        if (!hc_is_open(value) && value->uses)
            values[i] = facts_of_closed(&inference->terms, value);
    }
    for (size_t n = 0; n < graph->nodes.count && !is_spent(inference); n++) {
        const hc_node *node = graph->nodes.items[n];
        if (hc_is_open(node->outputs[0])) infer_node(inference, node, values);
    }

    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i] = values[graph->outputs.items[i].value->index];
    hc_free(values);
}

static hc_shape_range range_of_facts(const hc_facts *facts) {
    hc_shape_range range = {.rank = facts->rank};
    for (int d = 0; d < facts->rank; d++) {
        const hc_term *size = facts->dims[d];
        bool is_fixed = hc_term_is_constant(size) && size->high <= (double)HC_MAX_ELEMENTS;
        bool is_bounded = is_fixed || size->high <= LARGEST_USEFUL_BOUND;
        range.low[d] = is_fixed ? (int64_t)size->low : 0;
        range.high[d] = is_bounded ? (int64_t)size->high : HC_NO_BOUND;
    }
    if (hc_range_check(&range) == HC_OK) return range;

    /* The bounds together allow more than any tensor has. */
    for (int d = 0; d < range.rank; d++)
        if (range.low[d] != range.high[d]) range.high[d] = HC_NO_BOUND;
    return hc_range_check(&range) == HC_OK ? range : HC_ANY_SHAPE;
}

hc_status hc_infer_ranges(const hc_graph *graph, const hc_shape_range *inputs,
                          hc_shape_range *outputs) {
    hc_range_inference inference = {.values_left = MOST_VALUES, .infer_body = infer_graph};
    hc_facts *ports = hc_facts_create(&inference.terms, graph->inputs.count + graph->outputs.count);
    if (!ports) return HC_NO_MEMORY;

    hc_facts *results = ports + graph->inputs.count;
    for (size_t i = 0; i < graph->inputs.count; i++)
        ports[i] = facts_of_range(&inference.terms, &inputs[i]);
    infer_graph(&inference, graph, ports, results);
    for (size_t i = 0; i < graph->outputs.count; i++) outputs[i] = range_of_facts(&results[i]);

    hc_free(ports);
    hc_arena_free(&inference.terms.arena);
    if (!inference.terms.is_exhausted) return HC_OK;
    return hc_fail(HC_NO_MEMORY, "there is no memory to infer the outputs' shapes");
}
