/* The order in which nodes are imported. ONNX asks that each follow those it reads from, but tools
 * write files that break this rule, and ONNX Runtime runs them. So a node whose input is yet to be
 * made waits for the node that makes it. A sorted graph keeps its order. */
#include <stdlib.h>
#include <string.h>

#include "graph/onnx/importer.h"

typedef enum progress { UNTOUCHED, WAITING, IMPORTED } progress;

typedef struct hc_onnx_turn {
    progress progress;
    size_t ready_inputs;
    struct hc_onnx_turn *waiter; /* the node that goes on once this one is imported, or NULL */
} hc_onnx_turn;

typedef struct hc_onnx_maker {
    const char *name; /* of a value */
    hc_onnx_turn *turn;
} hc_onnx_maker;

static int by_name(const void *a, const void *b) {
    return strcmp(((const hc_onnx_maker *)a)->name, ((const hc_onnx_maker *)b)->name);
}

static hc_status index_makers(hc_onnx_scope *scope) {
    hc_onnx_order *order = &scope->order;
    size_t room = 0;
    for (size_t n = 0; n < order->count; n++) room += order->nodes[n]->n_output;
    order->makers = hc_arena_alloc(&scope->graph->arena, room, sizeof *order->makers);
    if (!order->makers) return HC_NO_MEMORY;

    for (size_t n = 0; n < order->count; n++)
        for (size_t i = 0; i < order->nodes[n]->n_output; i++)
            order->makers[order->maker_count++] =
                (hc_onnx_maker){.name = order->nodes[n]->output[i], .turn = &order->turns[n]};
    qsort(order->makers, order->maker_count, sizeof *order->makers, by_name);
    return HC_OK;
}

/* Leaves *turn NULL unless one of the scope's nodes is yet to make the value. */
static hc_status find_maker(hc_onnx_scope *scope, const char *name, hc_onnx_turn **turn) {
    hc_onnx_order *order = &scope->order;
    *turn = NULL;
    if (!*name || order->count == 0 || hc_onnx_is_defined(scope, name)) return HC_OK;
    if (!order->makers) HC_TRY(index_makers(scope));

    const hc_onnx_maker *maker = bsearch(&(hc_onnx_maker){.name = name}, order->makers,
                                         order->maker_count, sizeof *maker, by_name);
    if (!maker || maker->turn->progress == IMPORTED) return HC_OK;
    HC_REQUIRE(maker->turn->progress == UNTOUCHED, HC_INVALID, "the value \"%s\" depends on itself",
               name);
    *turn = maker->turn;
    return HC_OK;
}

/* A chain of waiting nodes may be as long as the graph, so this does not recurse. */
static hc_status import_with_makers(hc_onnx_scope *scope, hc_onnx_turn *turn) {
    while (turn) {
        const onnx_node *node = scope->order.nodes[turn - scope->order.turns];
        turn->progress = WAITING;

        hc_onnx_turn *maker = NULL;
        while (!maker && turn->ready_inputs < node->n_input)
            HC_TRY(find_maker(scope, node->input[turn->ready_inputs++], &maker));
        if (maker) {
            maker->waiter = turn;
            turn = maker;
            continue;
        }

        HC_TRY(scope->order.import_node(scope, node));
        turn->progress = IMPORTED;
        turn = turn->waiter;
    }
    return HC_OK;
}

/* What a subgraph reads from outside comes to light only while it is imported. */
static hc_status import_early(hc_onnx_scope *scope, const char *name) {
    hc_onnx_turn *maker;
    HC_TRY(find_maker(scope, name, &maker));
    if (!maker) return HC_OK;

    HC_REQUIRE(scope->importer->detours < HC_MAX_NESTING, HC_INVALID,
               "subgraphs wait for later nodes more than %d deep; sort the model's nodes",
               HC_MAX_NESTING);
    scope->importer->detours++;
    hc_status status = import_with_makers(scope, maker);
    scope->importer->detours--;
    return status;
}

hc_status hc_onnx_import_in_order(hc_onnx_scope *scope, onnx_node *const *nodes, size_t count,
                                  hc_onnx_node_importer *import_node) {
    hc_onnx_turn *turns = hc_arena_alloc(&scope->graph->arena, count, sizeof *turns);
    if (!turns) return HC_NO_MEMORY;
    scope->order = (hc_onnx_order){.nodes = nodes,
                                   .count = count,
                                   .turns = turns,
                                   .import_node = import_node,
                                   .import_early = import_early};

    for (size_t i = 0; i < count; i++) {
        if (scope->depth == 0)
            hc_compile_progress(scope->importer->options, "Reading nodes", i, count);
        if (turns[i].progress == UNTOUCHED) HC_TRY(import_with_makers(scope, &turns[i]));
    }
    return HC_OK;
}
