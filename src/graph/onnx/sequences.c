/* We have no sequence values. Exporters mostly build one only to take it apart again, so a node
 * that reads a sequence looks through to how it was made. The makers are imported as unknown nodes,
 * which are refused if anything still needs them. */
#include <string.h>

#include "graph/control.h"
#include "graph/onnx/importer.h"

static bool is_made_by(const hc_graph_value *sequence, const char *type) {
    const hc_node *node = sequence ? sequence->producer : NULL;
    const char *full =
        node && node->op == &hc_composite_Unknown ? hc_attr_string(node->attrs, "type", "") : "";
    return strncmp(full, "ai.onnx::", strlen("ai.onnx::")) == 0 &&
           strcmp(strrchr(full, ':') + 1, type) == 0;
}

/* Gives a count of -1 unless the sequence was constructed, or appended to, in plain sight. */
static hc_status list_members(hc_graph *graph, const hc_graph_value *sequence,
                              hc_graph_value ***members, int *count) {
    const hc_graph_value *base = sequence;
    int appended = 0;
    for (; is_made_by(base, "SequenceInsert") && base->producer->input_count == 2; appended++)
        base = base->producer->inputs[0];
    *count = -1;
    if (!is_made_by(base, "SequenceConstruct") && !is_made_by(base, "SequenceEmpty")) return HC_OK;
    int first = base->producer->input_count;
    *members = hc_graph_value_list(graph, (size_t)first + (size_t)appended);
    if (!*members) return HC_NO_MEMORY;
    *count = first + appended;
    for (int i = 0; i < first; i++) (*members)[i] = base->producer->inputs[i];
    for (int i = *count; i-- > first; sequence = sequence->producer->inputs[0])
        (*members)[i] = sequence->producer->inputs[1];
    for (int i = 0; i < *count; i++) HC_CHECK((*members)[i], "a member of the sequence is absent");
    return HC_OK;
}

hc_status hc_onnx_sequence_at(hc_onnx_call *call) {
    hc_graph_value **members, *const *in = call->spec.inputs;
    int count;
    HC_CHECK(call->spec.input_count == 2 && call->spec.output_count == 1,
             "it needs a sequence and a position");
    if (is_made_by(in[0], "SplitToSequence")) {
        const hc_node *split = in[0]->producer;
        hc_attrs attrs = HC_ATTRS(HC_INT("axis", hc_attr_int(split->attrs, "axis", 0)),
                                  HC_INT("keepdims", hc_attr_int(split->attrs, "keepdims", 1)));
        hc_graph_value *inputs[] = {hc_node_input(split, 0), in[1], hc_node_input(split, 1)};
        hc_node_spec part = {.op = &hc_composite_SplitPart,
                             .name = call->spec.name,
                             .attrs = attrs,
                             .inputs = inputs,
                             .input_count = HC_COUNT(inputs),
                             .output_count = 1};
        return hc_graph_add_part(call->scope->graph, &part, call->outputs);
    }
    HC_TRY(list_members(call->scope->graph, in[0], &members, &count));
    if (count < 0 || !hc_is_constant(in[1]) || hc_elements(&in[1]->tensor) != 1)
        return hc_onnx_unknown(call);
    double position = hc_real_at(&in[1]->tensor, 0);
    HC_CHECK(position >= -count && position < count, "position %g is out of range for %d members",
             position, count);
    call->outputs[0] = members[((int)position + count) % count];
    return HC_OK;
}

hc_status hc_onnx_concat_sequence(hc_onnx_call *call) {
    hc_graph_value **members;
    int count;
    int64_t axis = hc_attr_int(call->spec.attrs, "axis", 0);
    HC_CHECK(call->spec.input_count == 1 && call->spec.output_count == 1, "it needs one sequence");
    HC_TRY(list_members(call->scope->graph, call->spec.inputs[0], &members, &count));
    if (count < 0) return hc_onnx_unknown(call);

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
