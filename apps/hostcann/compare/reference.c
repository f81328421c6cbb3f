#include "compare/reference.h"

#include <string.h>

#include "model/array.h"

hc_status reference_begin(reference *r, const hc_graph *graph, const char *title) {
    r->title = title;
    r->values = hc_alloc_array(graph->values.count, sizeof *r->values);
    if (!r->values) return HC_NO_MEMORY;
    r->count = graph->values.count;
    for (size_t i = 0; i < r->count; i++) r->values[i].tensor = HC_ABSENT;
    return HC_OK;
}

void reference_clear(reference *r) {
    for (size_t i = 0; i < r->count; i++) hc_datum_clear(&r->values[i]);
    hc_free(r->values);
}

hc_status reference_set(reference *r, const hc_graph_value *value, array *given) {
    hc_datum *datum = &r->values[value->index];
    hc_status status = hc_shape_check(given->info.rank, given->info.dims);
    if (status == HC_OK) {
        hc_tensor shape = hc_dense(given->info.type, (int)given->info.rank, given->info.dims);
        hc_datum_clear(datum);
        status = hc_datum_create(&shape, datum);
    }
    if (status == HC_OK) memcpy(datum->tensor.data, given->data, hc_dense_bytes(&datum->tensor));
    array_destroy(given);
    return status;
}

static hc_status keep_outputs(void *context, const hc_visit *visit) {
    reference *r = context;
    for (int i = 0; i < visit->node->output_count && !visit->is_in_body; i++) {
        r->values[visit->node->outputs[i]->index] = visit->outputs[i];
        hc_retain(visit->outputs[i].owner);
    }
    return HC_OK;
}

hc_status reference_evaluate(reference *r, const hc_graph *graph, const hc_tensor *inputs) {
    HC_TRY(reference_begin(r, graph, "the model's own types"));
    hc_evaluator evaluator = {.rounding = HC_ROUND_NOTHING, .visit = keep_outputs, .context = r};
    return hc_evaluate(&evaluator, graph, inputs);
}
