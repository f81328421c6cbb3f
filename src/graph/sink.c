#include "graph/sink.h"

#include <assert.h>

#include "graph/fold.h"

/* ---- Nodes ---- */

static hc_status add_kernel(hc_graph *graph, const hc_node_spec *spec, hc_kernel *kernel,
                            hc_graph_value **outputs) {
    bool folds = graph->folds_everything ||
                 (hc_graph_optimizes(graph, HC_OPTIMIZE_FOLDING) && hc_fold_is_wanted(kernel) &&
                  hc_budget_folds(&graph->budget, hc_fold_cost(kernel)));
    if (folds) HC_TRY(hc_fold(kernel, &graph->arena));

    for (int i = 0; i < spec->output_count; i++) {
        const hc_tensor *t = hc_kernel_output(kernel, i);
        HC_TRY(hc_graph_add_value(graph, spec->name, t->dtype, (size_t)t->rank, t->dims, t->data,
                                  &outputs[i]));
    }
    return folds ? HC_OK : hc_graph_append_node(graph, spec, outputs);
}

static hc_status add_composite(hc_graph *graph, const hc_node_spec *spec,
                               hc_graph_value **outputs) {
    hc_graph_sink sink = hc_graph_sink_for(graph, spec);
    hc_emitter *e = &sink.emitter;
    hc_value *inputs = hc_value_list(e, spec->input_count);
    hc_value *results = hc_value_list(e, spec->output_count);
    HC_TRY(e->status);

    for (int i = 0; i < spec->input_count; i++) inputs[i] = hc_as_value(spec->inputs[i]);
    HC_TRY(hc_compose(e, spec->op, spec->attrs, hc_first_values(inputs, spec->input_count), results,
                      spec->output_count));
    for (int i = 0; i < spec->output_count; i++) outputs[i] = hc_as_graph_value(results[i]);
    return HC_OK;
}

/* Whether an input's numbers decide a shape, and are not known yet. */
static bool is_awaited(const hc_node_spec *spec, int index) {
    const hc_graph_value *input = spec->inputs[index];
    return input && hc_input_decides_shape(spec->op, index) && !hc_is_constant(input) &&
           hc_elements(&input->tensor) > 0;
}

static bool is_loop(const hc_op *op) {
    return op->body_count == 1;
}

static bool stays_open(const hc_graph *graph, const hc_node_spec *spec) {
    bool guesses = graph->guess && spec->op->body_count > 0;
    for (int i = 0; i < spec->input_count; i++)
        if (hc_is_open(spec->inputs[i]) || (is_awaited(spec, i) && !guesses)) return true;

    bool is_unknown = !hc_has_kernel(spec->op) && !spec->op->compose;
    return is_unknown || (is_loop(spec->op) && !guesses);
}

static hc_status add_open(hc_graph *graph, const hc_node_spec *spec, hc_graph_value **outputs) {
    if (spec->op->dtypes && spec->op->min_inputs)
        HC_TRY(hc_check_dtype(&spec->inputs[0]->tensor, "the input", spec->op->dtypes));

    for (int i = 0; i < spec->output_count; i++)
        HC_TRY(hc_graph_add_open_value(graph, spec->name, &outputs[i]));
    for (int i = 0; i < spec->input_count; i++)
        if (is_awaited(spec, i)) spec->inputs[i]->decides_shape = true;
    return hc_graph_append_node(graph, spec, outputs);
}

static hc_status check_loop(const hc_node_spec *spec) {
    const hc_graph *body = spec->bodies[0];
    int64_t carried = hc_attr_int(spec->attrs, "carried", -1);
    HC_CHECK(body->inputs.count == (size_t)spec->input_count &&
                 body->outputs.count == (size_t)spec->output_count + 1 && carried >= 0 &&
                 carried <= HC_MIN(spec->input_count - 2, spec->output_count),
             "its body's inputs and outputs do not match its own");

    for (int i = 2; i < spec->input_count; i++) HC_CHECK(spec->inputs[i], "input %d is missing", i);
    return HC_OK;
}

static hc_status check_node(const hc_node_spec *spec) {
    HC_TRY(hc_op_check(spec->op, spec->attrs, spec->input_count, spec->output_count));
    for (int i = 0; i < HC_MAX_BODIES; i++) {
        bool has_body = spec->bodies[i], needs_body = i < spec->op->body_count;
        HC_CHECK(has_body == needs_body, "it has the wrong number of subgraphs");
    }
    if (is_loop(spec->op)) HC_TRY(check_loop(spec));

    for (int i = 0; i < hc_required_inputs(spec->op, spec->input_count); i++)
        HC_CHECK(i < spec->input_count && spec->inputs[i], "input %d is missing", i);
    return HC_OK;
}

hc_status hc_graph_add_part(hc_graph *graph, const hc_node_spec *spec, hc_graph_value **outputs) {
    HC_TRY(check_node(spec));
    if (!graph->is_strict && stays_open(graph, spec)) return add_open(graph, spec, outputs);
    if (!hc_has_kernel(spec->op)) {
        HC_REQUIRE(spec->op->compose, HC_UNSUPPORTED, "it is not supported");
        return add_composite(graph, spec, outputs);
    }

    hc_kernel *kernel;
    HC_TRY(hc_node_infer(spec, &kernel));
    hc_status status = add_kernel(graph, spec, kernel, outputs);
    hc_release(kernel);
    return status;
}

hc_status hc_graph_add_node(hc_graph *graph, const hc_node_spec *spec, hc_graph_value **outputs) {
    hc_status status = hc_graph_add_part(graph, spec, outputs);
    return status == HC_OK ? HC_OK : hc_node_fail(status, spec);
}

/* ---- The sink ---- */

static hc_status add_constant(hc_emitter *e, const hc_tensor *shape, hc_value *constant) {
    hc_graph_sink *sink = hc_graph_sink_of(e);
    if (hc_graph_afford(sink->graph, hc_dense_bytes(shape)) != HC_OK)
        return hc_fail_within(HC_INVALID, "its table of %s is too large", HC_SHAPE(shape));
    void *data = hc_arena_alloc(e->arena, hc_dense_bytes(shape), 1);
    if (!data) return HC_NO_MEMORY;

    hc_graph_value *value;
    HC_TRY(hc_graph_add_value(sink->graph, sink->node->name, shape->dtype, (size_t)shape->rank,
                              shape->dims, data, &value));
    *constant = hc_as_value(value);
    return HC_OK;
}

static hc_status add_operation(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                               hc_value *outputs, int output_count) {
    hc_graph_sink *sink = hc_graph_sink_of(e);
    hc_graph_value **operands =
        hc_graph_value_list(sink->graph, (size_t)inputs.count + (size_t)output_count);
    if (!operands) return HC_NO_MEMORY;
    for (int i = 0; i < inputs.count; i++) operands[i] = hc_as_graph_value(inputs.items[i]);

    hc_node_spec part = {.op = op,
                         .name = sink->node->name,
                         .attrs = attrs,
                         .inputs = operands,
                         .input_count = inputs.count,
                         .output_count = output_count};
    hc_graph_value **results = operands + inputs.count;
    HC_TRY(hc_graph_add_part(sink->graph, &part, results));
    for (int i = 0; i < output_count; i++) outputs[i] = hc_as_value(results[i]);
    return HC_OK;
}

static hc_value widen(hc_emitter *e, hc_value x) {
    return hc_emit_cast(e, x, ACL_FLOAT);
}

/* The slice stays open until the count is known. */
static hc_value trim(hc_emitter *e, hc_value x, int axis, hc_value count) {
    hc_guess guess = hc_graph_sink_of(e)->graph->guess;
    if (guess && !count->data) return guess == HC_GUESS_MOST ? x : hc_emit_slice(e, x, axis, 0, 0);

    hc_attrs attrs = HC_ATTRS(HC_INT("starts", 0), HC_INT("axes", axis));
    return hc_emit_op(e, &hc_op_Slice, attrs, HC_VALUES(x, NULL, count));
}

static const hc_sink graph_sink = {
    .add_constant = add_constant, .add_operation = add_operation, .widen = widen, .trim = trim};

hc_graph_sink hc_graph_sink_for(hc_graph *graph, const hc_node_spec *node) {
    return (hc_graph_sink){
        .emitter = {.sink = &graph_sink, .arena = &graph->arena}, .graph = graph, .node = node};
}

hc_graph_sink *hc_graph_sink_of(hc_emitter *e) {
    assert(e->sink == &graph_sink);
    return (hc_graph_sink *)e;
}
