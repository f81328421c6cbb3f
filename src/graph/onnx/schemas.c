/* Binding a node to one version of its operator. Our own operators take what any version does, and
 * more besides, so this is where a node is held to its opset. */
#include <limits.h>
#include <string.h>

#include "graph/control.h"
#include "graph/onnx/importer.h"
#include "graph/onnx/schemas.inc"

const hc_onnx_schema *hc_onnx_schema_for(const char *type, int64_t opset) {
    size_t low = 0, high = HC_COUNT(schemas);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(schemas[middle].name, type) < 0)
            low = middle + 1;
        else
            high = middle;
    }

    const hc_onnx_schema *found = NULL;
    for (size_t i = low; i < HC_COUNT(schemas) && strcmp(schemas[i].name, type) == 0; i++)
        if (!found || schemas[i].since <= opset) found = &schemas[i];
    return found;
}

bool hc_onnx_has_operator(const char *type) {
    return hc_onnx_schema_for(type, NEWEST_OPSET) != NULL;
}

static hc_status check_attribute(const hc_onnx_call *call, const onnx_attribute *a) {
    const char *name = hc_proto_text(a->name);
    char kind = hc_attrs_kind(call->schema->attributes, name);
    HC_REQUIRE(kind, HC_INVALID, "it has no attribute \"%s\" in opset %lld", name,
               (long long)call->opset);
    HC_REQUIRE(hc_onnx_attribute(call, name) == a, HC_INVALID,
               "the attribute \"%s\" is given twice", name);

    /* The other kinds are checked as they are converted. */
    bool is_tensor = a->t, is_graph = a->has_g;
    bool needs_tensor = kind == 't', needs_graph = kind == 'g';
    HC_REQUIRE(is_tensor == needs_tensor && is_graph == needs_graph, HC_INVALID,
               "the attribute \"%s\" is of the wrong type", name);
    return HC_OK;
}

static hc_status check_required_attributes(const hc_onnx_call *call) {
    for (const char *next = call->schema->required; *next; next += strspn(next, " ")) {
        char name[64] = "";
        size_t length = strcspn(next, " ");
        memcpy(name, next, HC_MIN(length, sizeof name - 1));
        HC_REQUIRE(hc_onnx_attribute(call, name), HC_INVALID, "the attribute \"%s\" is missing",
                   name);
        next += length;
    }
    return HC_OK;
}

hc_status hc_onnx_check_schema(const hc_onnx_call *call) {
    const hc_onnx_schema *schema = call->schema;
    long long opset = call->opset;
    HC_REQUIRE(opset >= OLDEST_OPSET, HC_UNSUPPORTED,
               "the model uses opset %lld, and the oldest supported is %d", opset, OLDEST_OPSET);
    HC_REQUIRE(opset <= NEWEST_OPSET, HC_UNSUPPORTED,
               "the model uses opset %lld, and the newest supported is %d", opset, NEWEST_OPSET);
    HC_REQUIRE(opset >= schema->since, HC_INVALID,
               "it is new in opset %d, and the model uses opset %lld", schema->since, opset);

    /* A list of inputs may follow optional ones, as in a Loop, and is checked by its operator. */
    bool has_list = schema->max_inputs == INT_MAX;
    HC_REQUIRE(has_list || call->spec.input_count >= schema->min_inputs, HC_INVALID,
               "input %d is missing", call->spec.input_count);
    HC_REQUIRE(call->spec.input_count <= schema->max_inputs, HC_INVALID,
               "it takes at most %d inputs in opset %lld, and has %d", schema->max_inputs, opset,
               call->spec.input_count);

    for (size_t i = 0; i < call->attribute_count; i++)
        HC_TRY(check_attribute(call, &call->attributes[i]));
    return check_required_attributes(call);
}

hc_status hc_onnx_unknown(hc_onnx_call *call) {
    const char *domain = hc_onnx_is_standard(call->node->domain) ? "ai.onnx" : call->node->domain;
    const char *type = hc_arena_printf(&call->scope->graph->arena, "%s::%lld::%s", domain,
                                       (long long)call->opset, hc_proto_text(call->node->op_type));
    if (!type) return HC_NO_MEMORY;

    /* These are for whatever reads a SplitToSequence. */
    int64_t axis = hc_attr_int(call->spec.attrs, "axis", 0);
    int64_t keeps = hc_attr_int(call->spec.attrs, "keepdims", 1);

    hc_node_spec spec = call->spec;
    spec.op = &hc_composite_Unknown;
    spec.attrs = HC_ATTRS(HC_STRING("type", type), HC_INT("axis", axis), HC_INT("keepdims", keeps));
    return hc_graph_add_part(call->scope->graph, &spec, call->outputs);
}
