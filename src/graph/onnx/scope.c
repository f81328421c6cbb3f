/* ONNX's names. A subgraph is made to stand alone: what it uses from outside becomes an input. */
#include <string.h>

#include "graph/onnx/importer.h"

typedef struct hc_onnx_name {
    const char *text;
    hc_graph_value *value;
    RB_ENTRY(hc_onnx_name) link;
} hc_onnx_name;

static int by_text(const hc_onnx_name *a, const hc_onnx_name *b) {
    return strcmp(a->text, b->text);
}

RB_GENERATE_INTERNAL(hc_onnx_names, hc_onnx_name, link, by_text, __attribute__((unused)) static)

static hc_onnx_name *find_name(hc_onnx_scope *scope, const char *text) {
    return RB_FIND(hc_onnx_names, &scope->names, &((hc_onnx_name){.text = hc_proto_text(text)}));
}

bool hc_onnx_is_defined(hc_onnx_scope *scope, const char *name) {
    return find_name(scope, name) != NULL;
}

bool hc_onnx_is_weight(hc_onnx_scope *scope, const char *name) {
    const hc_onnx_name *found = find_name(scope, name);
    return found && hc_is_constant(found->value);
}

hc_status hc_onnx_define(hc_onnx_scope *scope, const char *text, hc_graph_value *value) {
    hc_onnx_name *name = hc_arena_alloc(&scope->graph->arena, 1, sizeof *name);
    if (!name) return HC_NO_MEMORY;

    *name = (hc_onnx_name){.text = hc_proto_text(text), .value = value};
    HC_REQUIRE(!RB_INSERT(hc_onnx_names, &scope->names, name), HC_INVALID,
               "the value \"%s\" is defined twice", name->text);
    return HC_OK;
}

/* Replaces a value of the outer scope with what stands for it in this one. */
static hc_status capture(hc_onnx_scope *scope, const char *text, hc_graph_value **value) {
    if (hc_is_constant(*value)) return hc_graph_share_constant(scope->graph, *value, value);

    HC_TRY(HC_PUSH(&scope->captures, *value));
    return hc_graph_add_open_input(scope->graph, hc_open_port(hc_proto_text(text), NULL), value);
}

hc_status hc_onnx_look_up(hc_onnx_scope *scope, const char *text, hc_graph_value **value) {
    const hc_onnx_name *name = find_name(scope, text);
    if (!name && scope->order.import_early) {
        HC_TRY(scope->order.import_early(scope, hc_proto_text(text)));
        name = find_name(scope, text);
    }
    if (name) {
        *value = name->value;
        return HC_OK;
    }

    HC_REQUIRE(scope->outer, HC_INVALID, "it needs the value \"%s\", which nothing produces",
               hc_proto_text(text));
    HC_TRY(hc_onnx_look_up(scope->outer, text, value));
    if (*value) HC_TRY(capture(scope, text, value));
    return hc_onnx_define(scope, text, *value);
}
