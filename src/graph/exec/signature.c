#include "graph/exec/signature.h"

static void destroy_signature(void *self) {
    hc_arena_free(&((hc_signature *)self)->arena);
    hc_free(self);
}

static hc_status copy_side(hc_signature *signature, hc_side side, const hc_ports *from) {
    hc_signature_port *ports = signature->ports[side] =
        hc_arena_alloc(&signature->arena, from->count, sizeof *ports);
    if (!ports) return HC_NO_MEMORY;
    signature->counts[side] = from->count;
    for (size_t i = 0; i < from->count; i++) {
        const hc_port *port = &from->items[i];
        ports[i] = (hc_signature_port){
            hc_arena_printf(&signature->arena, "%s", port->name),
            hc_dense_like(&port->value->tensor, port->value->tensor.dtype), port->format};
        if (!ports[i].name) return HC_NO_MEMORY;
    }
    return HC_OK;
}

hc_status hc_signature_create(const hc_graph *graph, hc_signature **result) {
    hc_signature *signature = hc_object_create(sizeof *signature, destroy_signature);
    if (!signature) return HC_NO_MEMORY;
    if (copy_side(signature, HC_INPUTS, &graph->inputs) != HC_OK ||
        copy_side(signature, HC_OUTPUTS, &graph->outputs) != HC_OK) {
        hc_release(signature);
        return HC_NO_MEMORY;
    }
    *result = signature;
    return HC_OK;
}
