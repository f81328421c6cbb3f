/* We have no sequence values. Exporters mostly build one only to take it apart again, so a node
 * that reads a sequence looks through to how it was made. The makers are imported as unknown nodes,
 * which are refused if anything still needs them. */
#include <string.h>

#include "graph/control.h"
#include "graph/onnx/importer.h"

static bool is_made_by(const hc_graph_value *sequence, const char *type) {
    const hc_node *node = sequence ? sequence->producer : NULL;
    if (!node || node->op != &hc_composite_Unknown) return false;

    /* It reads "domain::opset::type". */
    const char *full = hc_attr_string(node->attrs, "type", "");
    bool is_standard = strncmp(full, "ai.onnx::", strlen("ai.onnx::")) == 0;
    return is_standard && strcmp(strrchr(full, ':') + 1, type) == 0;
}

/* An insertion with no position. */
static bool is_appended_to(const hc_graph_value *sequence) {
    return is_made_by(sequence, "SequenceInsert") && sequence->producer->input_count == 2;
}

/* Leaves *members NULL unless the sequence was constructed, and then only appended to. */
static hc_status list_members(hc_graph *graph, const hc_graph_value *sequence,
                              hc_graph_value ***members, int *count) {
    const hc_graph_value *base = sequence;
    int appended = 0;
    for (; is_appended_to(base); base = base->producer->inputs[0]) appended++;

    *members = NULL;
    if (!is_made_by(base, "SequenceConstruct") && !is_made_by(base, "SequenceEmpty")) return HC_OK;

    int constructed = base->producer->input_count;
    *count = constructed + appended;
    hc_graph_value **list = hc_graph_value_list(graph, (size_t)*count);
    if (!list) return HC_NO_MEMORY;

    for (int i = 0; i < constructed; i++) list[i] = base->producer->inputs[i];
    for (int i = *count - 1; i >= constructed; i--) {
        list[i] = sequence->producer->inputs[1];
        sequence = sequence->producer->inputs[0];
    }

    for (int i = 0; i < *count; i++) HC_CHECK(list[i], "a member of the sequence is absent");
    *members = list;
    return HC_OK;
}

static hc_status add_split_part(hc_onnx_call *call, const hc_node *split,
                                hc_graph_value *position) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_attr_int(split->attrs, "axis", 0)),
                              HC_INT("keepdims", hc_attr_int(split->attrs, "keepdims", 1)));
    hc_graph_value *inputs[] = {hc_node_input(split, 0), position, hc_node_input(split, 1)};
    hc_node_spec part = {.op = &hc_composite_SplitPart,
                         .name = call->spec.name,
                         .attrs = attrs,
                         .inputs = inputs,
                         .input_count = HC_COUNT(inputs),
                         .output_count = 1};
    return hc_graph_add_part(call->scope->graph, &part, call->outputs);
}

hc_status hc_onnx_sequence_at(hc_onnx_call *call) {
    HC_CHECK(call->spec.input_count == 2 && call->spec.output_count == 1,
             "it needs a sequence and a position");
    hc_graph_value *sequence = call->spec.inputs[0], *position = call->spec.inputs[1];
    if (is_made_by(sequence, "SplitToSequence"))
        return add_split_part(call, sequence->producer, position);

    hc_graph_value **members;
    int count;
    HC_TRY(list_members(call->scope->graph, sequence, &members, &count));
    bool knows_position = hc_is_constant(position) && hc_elements(&position->tensor) == 1;
    if (!members || !knows_position) return hc_onnx_unknown(call);

    double number = hc_real_at(&position->tensor, 0);
    HC_CHECK(number >= -count && number < count, "position %g is out of range for %d members",
             number, count);
    int index = (int)number;
    call->outputs[0] = members[index < 0 ? index + count : index];
    return HC_OK;
}

hc_status hc_onnx_concat_sequence(hc_onnx_call *call) {
    hc_graph_value **members;
    int count;
    int64_t axis = hc_attr_int(call->spec.attrs, "axis", 0);
    HC_CHECK(call->spec.input_count == 1 && call->spec.output_count == 1, "it needs one sequence");
    HC_TRY(list_members(call->scope->graph, call->spec.inputs[0], &members, &count));
    if (!members) return hc_onnx_unknown(call);

    hc_graph_sink sink = hc_graph_sink_for(call->scope->graph, &call->spec);
    hc_emitter *e = &sink.emitter;
    hc_value *parts = hc_value_list(e, count);
    HC_TRY(e->status);

    for (int i = 0; i < count; i++) {
        parts[i] = hc_as_value(members[i]);
        if (hc_attr_int(call->spec.attrs, "new_axis", 0))
            parts[i] = HC_OP_WITH(e, Unsqueeze, HC_INT("axes", axis), parts[i]);
    }

    hc_value joined =
        hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", axis)), hc_first_values(parts, count));
    HC_TRY(e->status);
    call->outputs[0] = hc_as_graph_value(joined);
    return HC_OK;
}
