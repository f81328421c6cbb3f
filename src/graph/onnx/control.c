/* If, Loop and Scan. A Scan becomes a Loop whose body picks its own elements. */
#include "graph/control.h"
#include "graph/onnx/importer.h"

typedef HC_VECTOR(hc_graph_value *) value_list;

static hc_status add_input(hc_onnx_scope *scope, const char *name, hc_graph_value **value) {
    return hc_graph_add_open_input(scope->graph, hc_open_port(hc_proto_text(name), NULL), value);
}

static hc_status bind_inputs(hc_onnx_scope *scope, const onnx_graph *source, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hc_graph_value *value;
        HC_TRY(add_input(scope, source->input[i]->name, &value));
        HC_TRY(hc_onnx_define(scope, source->input[i]->name, value));
    }
    return HC_OK;
}

/* Adds what the body uses from outside to the node's inputs. The node's graph keeps the body. */
static hc_status import_body(const hc_onnx_call *call, const char *name, hc_onnx_input_binder *bind,
                             value_list *inputs, hc_graph **body) {
    hc_onnx_scope *outer = call->scope;
    const onnx_attribute *a = hc_onnx_attribute(call, name);
    onnx_graph *source;
    HC_CHECK(a && a->has_g, "it has no %s", name);

    HC_TRY(hc_graph_create_body(outer->graph, body));
    HC_TRY(hc_proto_unpack(&hc__onnx__graph_proto__descriptor, a->g.data, a->g.len, &(*body)->arena,
                           &source));
    HC_TRY(hc_graph_afford(*body, 0));

    hc_onnx_scope scope = {.importer = outer->importer,
                           .graph = *body,
                           .outer = outer,
                           .caller = outer->caller,
                           .function = outer->function,
                           .depth = outer->depth + 1};
    hc_status status = outer->importer->import_subgraph(call, &scope, source, bind);
    for (size_t i = 0; i < scope.captures.count && status == HC_OK; i++)
        status = HC_PUSH(inputs, scope.captures.items[i]);
    hc_free(scope.captures.items);
    return status;
}

/* The node takes the spec's inputs, and then what its bodies use from outside. `bodies` names the
 * attributes that hold them, and ends with NULL. */
static hc_status add_with_bodies(hc_onnx_call *call, hc_node_spec spec, const char *const *bodies,
                                 hc_onnx_input_binder *bind) {
    value_list inputs = {0};
    hc_status status = HC_OK;
    for (int i = 0; i < spec.input_count && status == HC_OK; i++)
        status = HC_PUSH(&inputs, spec.inputs[i]);
    for (int i = 0; bodies[i] && status == HC_OK; i++)
        status = import_body(call, bodies[i], bind, &inputs, &spec.bodies[i]);

    spec.inputs = inputs.items;
    spec.input_count = (int)inputs.count;
    if (status == HC_OK) status = hc_graph_add_part(call->scope->graph, &spec, call->outputs);
    hc_free(inputs.items);
    return status;
}

hc_status hc_onnx_if(hc_onnx_call *call) {
    HC_CHECK(call->spec.input_count == 1, "it needs one condition");
    return add_with_bodies(call, call->spec, (const char *[]){"then_branch", "else_branch", NULL},
                           NULL);
}

/* Older models list a body's weights too, after its real inputs. */
static size_t count_inputs(hc_onnx_scope *scope, const onnx_graph *source) {
    size_t count = source->n_input;
    while (count > 0 && hc_onnx_is_weight(scope, source->input[count - 1]->name)) count--;
    return count;
}

static hc_status bind_loop(const hc_onnx_call *call, hc_onnx_scope *scope,
                           const onnx_graph *source) {
    (void)call;
    return bind_inputs(scope, source, count_inputs(scope, source));
}

hc_status hc_onnx_loop(hc_onnx_call *call) {
    hc_node_spec spec = call->spec;

    /* Absent inputs at the end have been dropped, and a Loop keeps a place for these two. */
    hc_graph_value *controls[HC_LOOP_FIRST_CARRIED] = {NULL};
    if (spec.input_count < HC_LOOP_FIRST_CARRIED) {
        if (spec.input_count > HC_LOOP_LIMIT) controls[HC_LOOP_LIMIT] = spec.inputs[HC_LOOP_LIMIT];
        spec.inputs = controls;
        spec.input_count = HC_LOOP_FIRST_CARRIED;
    }

    spec.attrs = HC_ATTRS(HC_INT("carried", spec.input_count - HC_LOOP_FIRST_CARRIED));
    return add_with_bodies(call, spec, (const char *[]){"body", NULL}, bind_loop);
}

/* An entry of one of a Scan's lists of axes or directions, which is 0 unless it is given. */
static int64_t scan_setting(const hc_onnx_call *call, const char *name, int index) {
    const hc_attr *list = hc_attr_find(call->spec.attrs, name);
    bool is_given = list && list->kind == HC_ATTR_INTS && (size_t)index < list->count;
    return is_given ? ((const int64_t *)list->data)[index] : 0;
}

/* A Scan's inputs and outputs begin with the states that it carries from one trip to the next. */
static int state_count(const hc_onnx_call *call) {
    return call->spec.input_count - (int)hc_attr_int(call->spec.attrs, "num_scan_inputs", 0);
}

/* The body takes a scanned input whole, and the name stands for this trip's element of it. */
static hc_status bind_element(const hc_onnx_call *call, hc_onnx_scope *scope, const char *name,
                              int scan_index, hc_graph_value *trip) {
    hc_graph_value *whole;
    HC_TRY(add_input(scope, name, &whole));

    hc_graph_sink sink = hc_graph_sink_for(scope->graph, &call->spec);
    hc_emitter *e = &sink.emitter;
    hc_value place = hc_as_value(trip);
    bool goes_backwards = scan_setting(call, "scan_input_directions", scan_index) != 0;
    if (goes_backwards) place = HC_OP(e, Sub, hc_emit_integer(e, -1), place);

    int64_t axis = scan_setting(call, "scan_input_axes", scan_index);
    hc_value element = HC_OP_WITH(e, Gather, HC_INT("axis", axis), hc_as_value(whole), place);
    HC_TRY(e->status);
    return hc_onnx_define(scope, name, hc_as_graph_value(element));
}

static hc_status bind_scan(const hc_onnx_call *call, hc_onnx_scope *scope,
                           const onnx_graph *source) {
    HC_CHECK(count_inputs(scope, source) == (size_t)call->spec.input_count,
             "its body's inputs do not match its own");

    hc_graph_value *trip, *condition;
    HC_TRY(add_input(scope, "trip", &trip));
    HC_TRY(add_input(scope, "condition", &condition));
    HC_TRY(hc_graph_set_output(scope->graph, 0, hc_open_port("condition", condition)));

    int states = state_count(call);
    HC_TRY(bind_inputs(scope, source, (size_t)states));
    for (int i = states; i < call->spec.input_count; i++)
        HC_TRY(bind_element(call, scope, source->input[i]->name, i - states, trip));
    return HC_OK;
}

/* The length that the scanned inputs share. */
static hc_status add_trip_count(const hc_onnx_call *call, hc_graph_value **count) {
    hc_attr axes = HC_INT("axes", 0);
    const hc_attr *given = hc_attr_find(call->spec.attrs, "scan_input_axes");
    if (given) {
        axes = *given;
        axes.name = "axes";
    }

    int states = state_count(call);
    hc_node_spec length = {.op = &hc_composite_CommonLength,
                           .name = call->spec.name,
                           .attrs = HC_ATTRS(axes),
                           .inputs = call->spec.inputs + states,
                           .input_count = call->spec.input_count - states,
                           .output_count = 1};
    return hc_graph_add_part(call->scope->graph, &length, count);
}

/* A Loop stacks forwards along the first axis, and a Scan may ask for another way. */
static hc_status place_stacked_output(hc_onnx_call *call, int output) {
    int scan_index = output - state_count(call);
    hc_attrs attrs =
        HC_ATTRS(HC_INT("axis", scan_setting(call, "scan_output_axes", scan_index)),
                 HC_INT("reverse", scan_setting(call, "scan_output_directions", scan_index)));

    hc_graph_value *stacked = call->outputs[output];
    hc_node_spec place =
        hc_unary_node(&hc_composite_PlaceFirstAxis, call->spec.name, attrs, &stacked);
    return hc_graph_add_part(call->scope->graph, &place, &call->outputs[output]);
}

hc_status hc_onnx_scan(hc_onnx_call *call) {
    HC_REQUIRE(call->opset >= 9, HC_UNSUPPORTED, "the batched Scan of opset 8 is not supported");
    int64_t scanned = hc_attr_int(call->spec.attrs, "num_scan_inputs", 0);
    HC_CHECK(scanned >= 1 && scanned <= call->spec.input_count, "num_scan_inputs is %lld",
             (long long)scanned);

    int input_count = HC_LOOP_FIRST_CARRIED + call->spec.input_count;
    hc_graph_value **inputs = hc_graph_value_list(call->scope->graph, (size_t)input_count);
    if (!inputs) return HC_NO_MEMORY;
    HC_TRY(add_trip_count(call, &inputs[HC_LOOP_LIMIT]));
    for (int i = 0; i < call->spec.input_count; i++)
        inputs[HC_LOOP_FIRST_CARRIED + i] = call->spec.inputs[i];

    hc_node_spec loop = {.op = &hc_composite_Loop,
                         .name = call->spec.name,
                         .attrs = HC_ATTRS(HC_INT("carried", state_count(call))),
                         .inputs = inputs,
                         .input_count = input_count,
                         .output_count = call->spec.output_count};
    HC_TRY(add_with_bodies(call, loop, (const char *[]){"body", NULL}, bind_scan));

    for (int i = state_count(call); i < call->spec.output_count; i++)
        HC_TRY(place_stacked_output(call, i));
    return HC_OK;
}
