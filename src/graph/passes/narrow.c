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

/* What a value's readers need of it between them. */
typedef struct demand {
    bool is_read;
    part part;
    hc_graph_value *narrowed; /* just that part, once it is computed alone */
} demand;

static bool is_everything(part p) {
    return p.count == 0;
}

/* The node has been inferred, so its axis is in range. */
static int axis_of(const hc_node *node, int fallback) {
    int axis = (int)hc_attr_int(node->attrs, "axis", fallback);
    return axis < 0 ? axis + node->inputs[0]->tensor.rank : axis;
}

static part gathered_part(const hc_node *node) {
    int axis = axis_of(node, 0);
    double index, size = (double)node->inputs[0]->tensor.dims[axis];
    if (size < 2 || !hc_is_scalar(node->inputs[1], &index)) return EVERYTHING;
    if (index < -size || index >= size) return EVERYTHING;

    if (index < 0) index += size;
    return (part){.axis = axis, .first = (int64_t)index, .count = 1};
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
        if (view->strides[d] != x->strides[d]) skips = true;
        if (view->dims[d] == x->dims[d]) continue;
        changed_axes++;
        *result =
            (part){.axis = d, .first = slice->view_offset / x->strides[d], .count = view->dims[d]};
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
        return axis < axis_of(node, -1);
    return hc_is_elementwise(node->op);
}

static part part_to_compute(const hc_node *node, const demand *demands) {
    part wanted = demands[node->outputs[0]->index].part;
    if (is_everything(wanted) || node->output_count > 1) return EVERYTHING;
    return is_separable(node, wanted.axis) ? wanted : EVERYTHING;
}

/* What a part of the result needs of one input, which may be broadcast. */
static part part_of_input(const hc_node *node, int input, part of_result) {
    bool is_weights = input == HC_WEIGHTS && hc_node_is_product(node);
    if (is_everything(of_result) || is_weights) return EVERYTHING;

    const hc_tensor *x = &node->inputs[input]->tensor;
    int axis = of_result.axis - (node->outputs[0]->tensor.rank - x->rank);
    bool is_broadcast = axis < 0 || x->dims[axis] == 1;
    if (is_broadcast) return EVERYTHING;
    return (part){.axis = axis, .first = of_result.first, .count = of_result.count};
}

static void add_reader(demand *d, part p) {
    bool agrees = d->part.axis == p.axis && d->part.first == p.first && d->part.count == p.count;
    d->part = !d->is_read || agrees ? p : EVERYTHING;
    d->is_read = true;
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
    hc_node_spec slice = hc_unary_node(&hc_op_Slice, whole->name, attrs, &whole);
    return hc_graph_add_node(graph, &slice, result);
}

static hc_status add_narrow_copy(hc_graph *graph, const hc_node *node, part p, demand *demands) {
    hc_graph_value **inputs = hc_graph_value_list(graph, (size_t)node->input_count);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < node->input_count; i++) {
        hc_graph_value *whole = node->inputs[i];
        if (!whole) continue;
        part read = part_of_input(node, i, p);
        inputs[i] = is_everything(read) ? whole : demands[whole->index].narrowed;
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
    hc_node_spec spec = hc_unary_node(&hc_op_Reshape, node->name, attrs, &narrowed);
    hc_status status = hc_graph_rewrite(graph, node, &spec);
    node->name = spec.name; /* nothing was fused into it */
    return status;
}

static hc_status add_again(hc_graph *graph, hc_node *node, demand *demands) {
    part computed = part_to_compute(node, demands);
    hc_graph_value *first = hc_node_input(node, 0);
    if (!is_everything(computed))
        HC_TRY(add_narrow_copy(graph, node, computed, demands));
    else if (first && demands[first->index].narrowed)
        HC_TRY(reshape_instead(graph, node, demands[first->index].narrowed));
    return HC_PUSH(&graph->nodes, node);
}

hc_status hc_narrow(hc_graph *graph) {
    demand *demands = hc_alloc_array(graph->values.count, sizeof *demands);
    if (!demands) return HC_NO_MEMORY;

    hc_status status = find_demands(graph, demands);

    /* The list is built anew, so that each narrow copy comes before its readers. The whole nodes go
     * back in too, and are dropped at the end if nothing reads them any more. */
    __typeof__(graph->nodes) nodes = graph->nodes;
    graph->nodes = (__typeof__(nodes)){0};
    for (size_t i = 0; i < nodes.count && status == HC_OK; i++)
        status = add_again(graph, nodes.items[i], demands);

    hc_free(nodes.items);
    hc_free(demands);
    hc_graph_drop_unused(graph);
    return status;
}
