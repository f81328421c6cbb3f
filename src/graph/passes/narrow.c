/* Computing only the part of a result that is read. A classifier keeps one token of its last layer,
 * and a decoder the logits of one position, so the work on the others can go. */
#include "graph/passes/passes.h"
#include "graph/sink.h"
#include "ops/elementwise/map.h"
#include "ops/linear/linear.h"

/* A stretch of one axis. With a count of 0 it is everything. */
typedef struct part {
    int axis;
    int64_t first, count;
} part;

#define EVERYTHING ((part){0})

typedef struct demand {
    bool is_read;
    part part;
    hc_graph_value *narrowed; /* just that part, once it is computed alone */
} demand;

static part gathered_part(const hc_node *node) {
    const hc_tensor *x = &node->inputs[0]->tensor;
    int axis = (int)(hc_attr_int(node->attrs, "axis", 0) + x->rank) % x->rank;
    double index, size = (double)x->dims[axis];
    if (!hc_is_scalar(node->inputs[1], &index) || size < 2 || index < -size || index >= size)
        return EVERYTHING;
    return (part){axis, (int64_t)(index < 0 ? index + size : index), 1};
}

static hc_status sliced_part(const hc_node *node, part *result) {
    const hc_tensor *x = &node->inputs[0]->tensor;
    hc_node_spec spec = hc_node_spec_of(node);
    hc_kernel *slice;
    HC_TRY(hc_node_infer(&spec, &slice));
    const hc_tensor *view = &slice->out[0];
    int changed_axes = 0;
    bool skips = false;
    for (int d = 0; d < x->rank; d++) {
        skips |= view->strides[d] != x->strides[d];
        if (view->dims[d] == x->dims[d]) continue;
        changed_axes++;
        *result = (part){d, slice->view_offset / x->strides[d], view->dims[d]};
    }
    if (skips || changed_axes != 1 || hc_elements(view) == 0) *result = EVERYTHING;
    hc_release(slice);
    return HC_OK;
}

/* Whether each position along an axis of the result depends only on that position of the inputs. */
static bool is_separable(const hc_node *node, int axis) {
    int rank = node->outputs[0]->tensor.rank;
    if (hc_node_is_product(node))
        return node->inputs[HC_WEIGHTS]->tensor.rank == 2 && axis < rank - 1 &&
               !hc_attr_int(node->attrs, "transA", 0);
    if (hc_node_is(node, &hc_op_LayerNormalization) || hc_node_is(node, &hc_op_RMSNormalization))
        return axis < (hc_attr_int(node->attrs, "axis", -1) + rank) % rank;
    return hc_is_elementwise(node->op);
}

static part part_to_compute(const hc_node *node, const demand *demands) {
    part wanted = demands[node->outputs[0]->index].part;
    return wanted.count && node->output_count == 1 && is_separable(node, wanted.axis) ? wanted
                                                                                      : EVERYTHING;
}

/* What a part of the result needs of one input, which may be broadcast. */
static part part_of_input(const hc_node *node, int input, part of_result) {
    const hc_tensor *x = &node->inputs[input]->tensor;
    int axis = of_result.axis - (node->outputs[0]->tensor.rank - x->rank);
    if (!of_result.count || axis < 0 || x->dims[axis] == 1 ||
        (input == HC_WEIGHTS && hc_node_is_product(node)))
        return EVERYTHING;
    return (part){axis, of_result.first, of_result.count};
}

static void add_reader(demand *d, part p) {
    bool agrees = d->part.axis == p.axis && d->part.first == p.first && d->part.count == p.count;
    *d = (demand){true, !d->is_read || agrees ? p : EVERYTHING};
}

static hc_status find_demands(const hc_graph *graph, demand *demands) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        add_reader(&demands[graph->outputs.items[i].value->index], EVERYTHING);
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const hc_node *node = graph->nodes.items[n];
        part computed = part_to_compute(node, demands);
        for (int i = 0; i < node->input_count; i++) {
            if (!node->inputs[i]) continue;
            part read = part_of_input(node, i, computed);
            if (i == 0 && hc_node_is(node, &hc_op_Gather)) read = gathered_part(node);
            if (i == 0 && hc_node_is(node, &hc_op_Slice)) HC_TRY(sliced_part(node, &read));
            add_reader(&demands[node->inputs[i]->index], read);
        }
    }
    return HC_OK;
}

static hc_status add_slice(hc_graph *graph, hc_graph_value *whole, part p,
                           hc_graph_value **result) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axes", p.axis), HC_INT("starts", p.first),
                              HC_INT("ends", p.first + p.count));
    return hc_graph_add_node(graph, &(hc_node_spec){&hc_op_Slice, whole->name, attrs, &whole, 1, 1},
                             result);
}

static hc_status add_narrow_copy(hc_graph *graph, const hc_node *node, part p, demand *demands) {
    hc_graph_value **inputs = hc_graph_value_list(graph, (size_t)node->input_count);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < node->input_count; i++) {
        hc_graph_value *whole = node->inputs[i];
        if (!whole) continue;
        part read = part_of_input(node, i, p);
        inputs[i] = read.count ? demands[whole->index].narrowed : whole;
        if (!inputs[i]) HC_TRY(add_slice(graph, whole, read, &inputs[i]));
    }
    hc_node_spec spec = hc_node_spec_of(node);
    spec.inputs = inputs;
    return hc_graph_add_node(graph, &spec, &demands[node->outputs[0]->index].narrowed);
}

/* The node that picked the part out now has only to shape it. */
static hc_status reshape_instead(hc_graph *graph, hc_node *node, hc_graph_value *narrowed) {
    const hc_tensor *y = &node->outputs[0]->tensor;
    hc_attrs attrs = HC_ATTRS(HC_INTS("shape", y->dims, y->rank), HC_INT("allowzero", 1));
    hc_node_spec spec = {&hc_op_Reshape, node->name, attrs, &narrowed, 1, 1};
    hc_status status = hc_graph_rewrite(graph, node, &spec);
    node->name = spec.name; /* nothing was fused into it */
    return status;
}

static hc_status add_again(hc_graph *graph, hc_node *node, demand *demands) {
    part computed = part_to_compute(node, demands);
    hc_graph_value *first = hc_node_input(node, 0);
    if (computed.count)
        HC_TRY(add_narrow_copy(graph, node, computed, demands));
    else if (first && demands[first->index].narrowed)
        HC_TRY(reshape_instead(graph, node, demands[first->index].narrowed));
    return HC_PUSH(&graph->nodes, node);
}

hc_status hc_narrow(hc_graph *graph) {
    demand *demands = hc_alloc_array(graph->values.count, sizeof *demands);
    if (!demands) return HC_NO_MEMORY;
    hc_status status = find_demands(graph, demands);
    __typeof__(graph->nodes) nodes = graph->nodes;
    graph->nodes = (__typeof__(nodes)){0};
    for (size_t i = 0; i < nodes.count && status == HC_OK; i++)
        status = add_again(graph, nodes.items[i], demands);
    hc_free(nodes.items);
    hc_free(demands);
    hc_graph_drop_unused(graph);
    return status;
}
