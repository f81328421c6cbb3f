#include "model.h"

#include <string.h>

#include "atc/describe.h"
#include "graph/compile.h"
#include "graph/exec/model.h"
#include "memory/heap.h"
#include "ops/transfer.h"
#include "sandbox.h"

typedef struct execution {
    const hc_model *model;
    hc_port_buffer *bindings[2]; /* by side */
    unsigned round;
} execution;

static hc_status allocate(hc_port_buffer *binding, hc_tensor *t) {
    hc_place place;
    *binding = (hc_port_buffer){{.size = HC_MAX(hc_dense_bytes(t), sizeof(double))}, *t};
    HC_TRY(hc_heap_alloc(HC_MEMORY_DEVICE, 0, binding->area.size, &binding->area.address));
    HC_TRY(hc_place_open_device(binding->area.address, binding->area.size, &place));
    t->data = hc_place_data(place);
    hc_place_close(&place);
    return HC_OK;
}

/* The first round has numbers that suit most indices and sizes, and the second wild ones. */
static hc_status make_up_input(execution *e, size_t index, const hc_shape_range *range) {
    static const double wild[] = {0, -1, 2, 0.5, 3, -1e30, 1, 1e9, -7, 1e300};
    int64_t dims[HC_MAX_RANK];
    int rank = range->rank == HC_ANY_RANK ? 1 : range->rank;
    for (int d = 0; d < rank; d++)
        dims[d] = range->rank != HC_ANY_RANK && range->high[d] != HC_NO_BOUND
                      ? (e->round ? range->low : range->high)[d]
                      : HC_MAX(range->low[d], e->round ? d % 2 : 2);
    HC_TRY(hc_shape_check((size_t)rank, dims));
    hc_tensor t = hc_dense(e->model->signature->ports[HC_INPUTS][index].dtype, rank, dims);
    HC_TRY(allocate(&e->bindings[HC_INPUTS][index], &t));
    hc_fill(&t, 1);
    for (int64_t i = 0; e->round && i < HC_MIN(hc_elements(&t), 64); i++)
        hc_convert(hc_element(&t, i), t.dtype, 1, &wild[((size_t)i + index) % HC_COUNT(wild)],
                   ACL_DOUBLE, 1, 1);
    return HC_OK;
}

static hc_status prepare(execution *e) {
    const hc_signature *signature = e->model->signature;
    const hc_gears *gears = &signature->gears;
    size_t inputs = hc_signature_real_inputs(signature), gear = e->round ? gears->count - 1 : 0;
    for (size_t i = 0; i < inputs; i++)
        HC_TRY(make_up_input(e, i,
                             gears->count ? hc_signature_gear_shape(signature, gear, HC_INPUTS, i)
                                          : &signature->ports[HC_INPUTS][i].range));
    if (gears->count) {
        hc_tensor key = hc_dense(ACL_INT64, 1, &(int64_t){(int64_t)gears->width});
        HC_TRY(allocate(&e->bindings[HC_INPUTS][inputs], &key));
        memcpy(key.data, gears->keys + gear * gears->width, hc_dense_bytes(&key));
    }
    for (size_t i = 0; e->model->results && i < signature->counts[HC_OUTPUTS]; i++) {
        hc_tensor fixed = e->model->results->items[i].tensor;
        HC_TRY(allocate(&e->bindings[HC_OUTPUTS][i], &fixed));
    }
    return HC_OK;
}

static hc_status give_binding(void *context, hc_side side, size_t index, hc_port_buffer *binding) {
    *binding = ((const execution *)context)->bindings[side][index];
    return HC_OK;
}

static void execute(hc_model *model, hc_thread *thread, unsigned round) {
    const size_t *counts = model->signature->counts;
    hc_port_buffer *all = hc_alloc_array(counts[HC_INPUTS] + counts[HC_OUTPUTS], sizeof *all);
    FUZZ_ASSERT(all);
    execution e = {model, {all, all + counts[HC_INPUTS]}, round};
    hc_request request = {give_binding, &e, thread};
    if (fuzz_ok(prepare(&e))) fuzz_ok(hc_model_execute(model, &request));
    hc_results_abandon(request.results);
    for (size_t i = 0; i < counts[HC_INPUTS] + counts[HC_OUTPUTS]; i++)
        if (all[i].area.address) hc_heap_free(HC_MEMORY_DEVICE, all[i].area.address);
    hc_free(all);
}

static bool describe(hc_om *om) {
    static FILE *nowhere;
    hc_graph *graph;
    if (!nowhere) nowhere = fopen("/dev/null", "we");
    if (!fuzz_ok(hc_om_read_graph(om, om->model_count - 1, &graph))) return false;
    atc_print(graph, nowhere);
    json_decref(atc_graph_json(graph));
    hc_release(graph);
    return true;
}

bool model_run(hc_om *om) {
    static hc_thread *thread;
    static hc_context *context;
    hc_model *model;
    if (!context)
        FUZZ_ASSERT(hc_thread_get(&thread) == HC_OK && hc_device_set(thread, 0) == HC_OK &&
                    hc_context_current(thread, &context) == HC_OK);
    hc_execute_timeout = 50 * HC_MILLISECOND; /* a Loop need not end */
    if (!describe(om)) return false;
    if (!fuzz_ok(hc_model_create(om, om->model_count - 1, context, &model))) return true;
    bool is_loaded = fuzz_ok(hc_model_load(model, om, om->model_count - 1, NULL));
    for (unsigned round = 0; is_loaded && round < 2; round++) execute(model, thread, round);
    hc_release(model);
    return true;
}

void model_convert_and_run(fuzz_input onnx, hc_compile_options *options) {
    hc_graph *graph;
    hc_om_image *image;
    hc_om *om;
    if (!fuzz_ok(hc_compile_onnx(sandbox_write("model.onnx", onnx), options, &graph))) return;
    FUZZ_ASSERT(hc_om_write(&graph, 1, false, &image) == HC_OK);
    hc_release(graph);
    FUZZ_ASSERT(hc_om_open_memory(image->data, image->size, &om) == HC_OK);
    FUZZ_ASSERT(model_run(om));
    hc_release(om);
    hc_release(image);
}
