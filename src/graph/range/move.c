/* Following numbers through an operator that only moves them. The operator itself is run, on a
 * label for each number: its place in a list of them all. */
#include <math.h>

#include "graph/range/rule.h"
#include "graph/sink.h"

typedef struct mover {
    hc_rule_call *call;
    hc_graph *graph;
    int count;
    const hc_term *labelled[HC_MAX_NUMBERS];
} mover;

/* An int64 constant of the input's shape. */
static hc_status add_constant(hc_graph *graph, const hc_facts *x, hc_graph_value **value,
                              int64_t **elements) {
    int64_t dims[HC_MAX_RANK];
    int count = hc_number_count(x);
    if (count < 0) return HC_UNSUPPORTED;
    for (int d = 0; d < x->rank; d++) dims[d] = (int64_t)x->dims[d]->low;
    *elements = hc_arena_alloc(&graph->arena, (size_t)count, sizeof(int64_t));
    if (!*elements) return HC_NO_MEMORY;
    return hc_graph_add_value(graph, "", ACL_INT64, (size_t)x->rank, dims, *elements, value);
}

static hc_status add_labels(mover *m, const hc_facts *x, hc_graph_value **value) {
    int64_t *labels;
    HC_TRY(add_constant(m->graph, x, value, &labels));
    int count = hc_number_count(x);
    if (m->count + count > HC_MAX_NUMBERS) return HC_UNSUPPORTED;
    for (int i = 0; i < count; i++) {
        labels[i] = m->count;
        m->labelled[m->count++] = x->numbers ? x->numbers[i] : &hc_any_number;
    }
    return HC_OK;
}

/* Indices, axes and the like. */
static hc_status add_setting(mover *m, const hc_facts *x, hc_graph_value **value) {
    int64_t *numbers;
    HC_TRY(add_constant(m->graph, x, value, &numbers));
    for (int i = 0; i < hc_number_count(x); i++) {
        if (!x->numbers || !hc_term_is_constant(x->numbers[i])) return HC_UNSUPPORTED;
        numbers[i] = (int64_t)fmin(fmax(x->numbers[i]->low, -0x1p62), 0x1p62);
    }
    return HC_OK;
}

static hc_status run_on_labels(mover *m, int moved_count, hc_dtype dtype) {
    hc_rule_call *c = m->call;
    hc_node_spec spec = hc_node_spec_of(c->node);
    hc_graph_value **inputs = hc_graph_value_list(m->graph, (size_t)spec.input_count);
    hc_graph_value **outputs = hc_graph_value_list(m->graph, (size_t)spec.output_count);
    if (!inputs || !outputs) return HC_NO_MEMORY;
    for (int i = 0; i < spec.input_count; i++) {
        if (!hc_has_input(c, i)) continue;
        HC_TRY((i < moved_count ? add_labels : add_setting)(m, hc_input_facts(c, i), &inputs[i]));
    }
    spec.inputs = inputs;
    HC_TRY(hc_graph_add_part(m->graph, &spec, outputs));

    for (int i = 0; i < spec.output_count; i++) {
        int count = hc_number_count(&c->out[i]);
        if (!hc_is_constant(outputs[i]) || hc_elements(&outputs[i]->tensor) != count) continue;
        const int64_t *labels = outputs[i]->tensor.data;
        const hc_term **numbers = hc_numbers_create(c->t, count);
        for (int n = 0; numbers && n < count; n++) numbers[n] = m->labelled[labels[n]];
        c->out[i].numbers = numbers;
        c->out[i].dtype = dtype;
    }
    return HC_OK;
}

void hc_move_numbers(hc_rule_call *c) {
    int moved_count = c->node->op->max_inputs == HC_ANY_COUNT ? c->node->input_count : 1;
    hc_dtype dtype = ACL_DT_UNDEFINED;
    for (int i = 0; i < moved_count; i++) {
        const hc_facts *x = hc_input_facts(c, i);
        if (x->numbers && dtype != ACL_DT_UNDEFINED && x->dtype != dtype) return;
        if (x->numbers) dtype = x->dtype;
    }
    if (dtype == ACL_DT_UNDEFINED) return;

    mover m = {.call = c};
    hc_status status = hc_graph_create("", &m.graph);
    if (status == HC_OK) status = run_on_labels(&m, moved_count, dtype);
    c->t->is_exhausted |= status == HC_NO_MEMORY; /* after any other failure, nothing is known */
    hc_release(m.graph);
}
