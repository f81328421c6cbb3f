/* Joining neighbouring elementwise nodes into a formula (ops/elementwise/formula.h). One that reads
 * only a layer's result becomes that layer's epilogue. */
#include <assert.h>

#include "graph/passes/passes.h"
#include "ops/elementwise/formula.h"
#include "ops/linear/linear.h"

/* A smaller tensor stays in the first-level cache from one node to the next anyway. */
enum { LEAST_ELEMENTS = 16 << 10 };

/* Some nodes, each listed before those that it reads. The first gives the result. */
typedef struct group {
    int node_count, input_count, constant_count;
    const hc_node *nodes[HC_FORMULA_STEPS];
    hc_graph_value *inputs[HC_FORMULA_STEPS * HC_MAP_INPUTS];
    const hc_graph_value *constants[HC_FORMULA_STEPS * HC_MAP_INPUTS];
} group;

static bool converts_levels(const hc_node *node) {
    return hc_node_is(node, &hc_op_Quantize) || hc_node_is(node, &hc_op_Dequantize);
}

static bool can_be_step(const hc_node *node) {
    if (converts_levels(node)) return true;
    if (!node || !hc_is_elementwise(node->op)) return false;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->tensor.dtype != ACL_FLOAT) return false;
    return node->outputs[0]->tensor.dtype == ACL_FLOAT;
}

/* The number that the formula has for a value, or -1. */
static int number_of(const group *g, const hc_graph_value *value) {
    for (int i = 0; i < g->input_count; i++)
        if (g->inputs[i] == value) return i;
    for (int i = 0; i < g->constant_count; i++)
        if (g->constants[i] == value) return g->input_count + i;
    for (int i = 0; i < g->node_count; i++)
        if (g->nodes[i] == value->producer)
            return g->input_count + g->constant_count + g->node_count - 1 - i;
    return -1;
}

/* False if the group would then be too large. */
static bool add_node(group *g, const hc_node *node) {
    if (g->node_count == HC_FORMULA_STEPS) return false;
    g->nodes[g->node_count++] = node;
    g->input_count = g->constant_count = 0;

    for (int n = 0; n < g->node_count; n++) {
        for (int i = 0; i < g->nodes[n]->input_count; i++) {
            hc_graph_value *value = g->nodes[n]->inputs[i];
            const hc_tensor *t = &value->tensor;
            if (number_of(g, value) >= 0) continue;
            if (hc_is_constant(value) && t->dtype == ACL_FLOAT && hc_elements(t) == 1)
                g->constants[g->constant_count++] = value;
            else
                g->inputs[g->input_count++] = value;
        }
    }
    return g->input_count <= HC_FORMULA_INPUTS &&
           g->node_count + g->constant_count <= HC_FORMULA_STEPS;
}

static size_t count_reads(const group *g, const hc_graph_value *value) {
    size_t reads = 0;
    for (int n = 0; n < g->node_count; n++)
        for (int i = 0; i < g->nodes[n]->input_count; i++) reads += g->nodes[n]->inputs[i] == value;
    return reads;
}

static bool take_producer_of(group *g, const hc_graph_value *value) {
    bool is_broadcast = !hc_same_shape(&value->tensor, &g->nodes[0]->outputs[0]->tensor);
    group larger = *g;
    if (is_broadcast || !can_be_step(value->producer) || !add_node(&larger, value->producer))
        return false;
    *g = larger;
    return true;
}

/* Takes in a node that only the group reads. */
static bool grow(group *g) {
    for (int i = 0; i < g->input_count; i++) {
        const hc_graph_value *value = g->inputs[i];
        if (value->uses == count_reads(g, value) && take_producer_of(g, value)) return true;
    }
    return false;
}

/* Doing a Dequantize again is quicker than reading its floats. */
static bool take_shared_dequantize(group *g) {
    for (int i = 0; i < g->input_count; i++) {
        const hc_graph_value *value = g->inputs[i];
        if (hc_node_is(value->producer, &hc_op_Dequantize) && take_producer_of(g, value))
            return true;
    }
    return false;
}

static hc_status write_formula(hc_graph *graph, const group *g, hc_attrs *attrs) {
    hc_formula formula = {.input_count = g->input_count};
    for (int i = 0; i < g->constant_count; i++)
        formula.steps[formula.step_count++] = (hc_formula_step){
            .kind = HC_CONSTANT_STEP, .parameters = {*(const float *)g->constants[i]->tensor.data}};

    for (int n = g->node_count - 1; n >= 0; n--) {
        hc_node_spec spec = hc_node_spec_of(g->nodes[n]);
        hc_kernel *kernel;
        HC_TRY(hc_node_infer(&spec, &kernel));
        hc_formula_step step = hc_formula_step_of(kernel);
        hc_release(kernel);

        assert(hc_formula_arity(step.kind) <= spec.input_count);
        for (int i = 0; i < hc_formula_arity(step.kind); i++)
            step.operands[i] = (uint8_t)number_of(g, spec.inputs[i]);
        formula.steps[formula.step_count++] = step;
    }
    return hc_formula_write(&graph->arena, &formula, attrs);
}

/* The layer that can take the group as its epilogue, or NULL. */
static const hc_node *layer_before(const group *g) {
    const hc_graph_value *x = g->inputs[0];
    bool is_of_floats =
        x->tensor.dtype == ACL_FLOAT && g->nodes[0]->outputs[0]->tensor.dtype == ACL_FLOAT;
    bool is_only_reader = g->input_count == 1 && x->uses == count_reads(g, x);
    return is_of_floats && is_only_reader && hc_takes_epilogue(x->producer) ? x->producer : NULL;
}

static bool is_worth_a_node(const group *g) {
    bool has_levels = false;
    for (int n = 0; n < g->node_count; n++) has_levels |= converts_levels(g->nodes[n]);
    bool is_large = hc_elements(&g->nodes[0]->outputs[0]->tensor) >= LEAST_ELEMENTS;
    return g->node_count > 1 && (has_levels || is_large);
}

static hc_status fuse_into(hc_graph *graph, hc_node *node) {
    group g = {0};
    if (node->dead || !can_be_step(node) || !add_node(&g, node)) return HC_OK;
    while (grow(&g)) continue;
    while (take_shared_dequantize(&g)) continue;
    if (g.input_count == 0) return HC_OK;

    const hc_node *layer = layer_before(&g);
    if (!layer && !is_worth_a_node(&g)) return HC_OK;
    hc_attrs attrs;
    HC_TRY(write_formula(graph, &g, &attrs));

    if (layer) {
        HC_TRY(hc_attrs_merge(&graph->arena, attrs, HC_ATTRS(HC_STRING("activation", "Formula")),
                              &attrs));
        return hc_rewrite_extended(graph, node, layer, attrs, HC_NO_INPUT, NULL);
    }
    hc_node_spec spec = {.op = &hc_op_Formula,
                         .name = node->name,
                         .attrs = attrs,
                         .inputs = g.inputs,
                         .input_count = g.input_count,
                         .output_count = 1};
    return hc_graph_rewrite(graph, node, &spec);
}

hc_status hc_join_formulas(hc_graph *graph) {
    for (size_t n = graph->nodes.count; n-- > 0;) HC_TRY(fuse_into(graph, graph->nodes.items[n]));
    hc_graph_drop_unused(graph);
    return HC_OK;
}
