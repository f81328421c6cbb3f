#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "graph/exec/catalog.h"
#include "graph/interface.h"
#include "memory/heap.h"
#include "npy.h"
#include "ops/transfer.h"
#include "runtime/copy.h"
#include "runtime/process.h"

static void *data_of(hc_area area) {
    hc_place place = {0};
    if (!area.address || hc_place_open_device(area.address, area.size, &place) != HC_OK)
        return NULL;
    void *data = hc_place_data(place);
    hc_place_close(&place);
    return data;
}

static hc_status allocate(const trial *t, hc_binding *binding, const hc_tensor *shape,
                          hc_dtype dtype) {
    binding->shape = hc_dense_like(shape, dtype);
    binding->area.size = HC_MAX(hc_dense_bytes(&binding->shape), hc_dtype_size(dtype));
    return hc_heap_alloc(HC_MEMORY_DEVICE, t->model->device, binding->area.size,
                         &binding->area.address);
}

/* Gives an input memory, and fills it by an ordinary copy. The numbers are converted to `dtype`. */
static hc_status send(const trial *t, hc_binding *binding, const hc_tensor *numbers,
                      hc_dtype dtype) {
    HC_TRY(allocate(t, binding, numbers, dtype));
    hc_tensor dense = binding->shape;
    size_t size = hc_dense_bytes(&dense);
    hc_task *task = NULL;
    if (!(dense.data = hc_alloc_uninitialized(binding->area.size))) return HC_NO_MEMORY;
    hc_transfer(&dense, numbers);
    hc_status status = hc_copy_prepare(&(hc_copy){binding->area.address, dense.data, size, 1, size,
                                                  size, ACL_MEMCPY_HOST_TO_DEVICE},
                                       &task);
    if (task) status = hc_transfer_start(task, t->thread, t->model->device, NULL);
    hc_free(dense.data);
    return status;
}

static hc_status upload(trial *t, size_t index, const hc_tensor *given) {
    const hc_port *port = &t->model->signature->ports[HC_INPUTS][index];
    hc_binding *binding = &t->bindings[HC_INPUTS][index];
    HC_REQUIRE(!binding->area.address, HC_INVALID, "it is given twice");
    HC_REQUIRE(hc_range_allows(&port->range, given), HC_INVALID,
               "its shape is %s, and the model takes %s", HC_SHAPE(given), HC_RANGE(&port->range));
    /* NumPy's defaults are wider than most models', and it has no bfloat16. */
    HC_REQUIRE(given->dtype == port->dtype ||
                   (hc_dtype_is_float(given->dtype) && hc_dtype_is_float(port->dtype)),
               HC_INVALID, "it is %s, and the model takes %s", hc_dtype_name(given->dtype),
               hc_dtype_name(port->dtype));
    return send(t, binding, given, port->dtype);
}

static hc_status read_input(trial *t, char *assignment) {
    const hc_signature *signature = t->model->signature;
    size_t index = 0, count = hc_signature_real_inputs(signature);
    char *path = strchr(assignment, '=');
    HC_REQUIRE(path || count == 1, HC_INVALID, "--input is \"%s\", and must be NAME=FILE.npy",
               assignment);
    if (path) *path++ = 0;
    if (path)
        HC_TRY(hc_ports_find(signature->ports[HC_INPUTS], count, "input", assignment, &index));
    hc_bytes *file;
    hc_tensor given;
    HC_TRY(npy_read(path ? path : assignment, &file, &given));
    hc_status status = upload(t, index, &given);
    hc_release(file);
    return hc_port_fail(status, signature, HC_INPUTS, index);
}

/* Floats are spread over -1 to 1. Anything else is 1, which suits masks, lengths and most indices.
 */
static hc_status make_up_input(trial *t, size_t index, const hc_shape_range *range) {
    const hc_port *port = &t->model->signature->ports[HC_INPUTS][index];
    hc_binding *binding = &t->bindings[HC_INPUTS][index];
    HC_REQUIRE(range->rank != HC_ANY_RANK, HC_INVALID,
               "input \"%s\" may have any shape, so it needs an --input", port->name);
    hc_tensor shape = {port->dtype, range->rank};
    for (int d = 0; d < range->rank; d++)
        shape.dims[d] = range->high[d] == HC_NO_BOUND ? HC_MAX(range->low[d], 1) : range->high[d];
    shape = hc_dense_like(&shape, ACL_FLOAT);
    float *numbers = shape.data = hc_alloc_array((size_t)hc_elements(&shape) + 1, sizeof *numbers);
    if (!numbers) return HC_NO_MEMORY;
    unsigned short state[3] = {(unsigned short)index};
    for (int64_t i = 0, count = hc_elements(&shape); i < count; i++)
        numbers[i] = hc_dtype_is_float(port->dtype) ? (float)(2 * erand48(state) - 1) : 1;
    hc_status status = send(t, binding, &shape, port->dtype);
    hc_free(numbers);
    HC_TRY(status);
    printf("input \"%s\" was not given, so it is %s %s of %s\n", HC_PRINTABLE(port->name),
           hc_dtype_name(port->dtype), HC_SHAPE(&shape),
           hc_dtype_is_float(port->dtype) ? "random numbers" : "ones");
    return HC_OK;
}

static bool suits_gear(const trial *t, size_t gear) {
    const hc_signature *signature = t->model->signature;
    for (size_t i = 0; i < hc_signature_real_inputs(signature); i++) {
        const hc_binding *binding = &t->bindings[HC_INPUTS][i];
        if (binding->area.address &&
            !hc_range_allows(hc_signature_gear_shape(signature, gear, HC_INPUTS, i),
                             &binding->shape))
            return false;
    }
    return true;
}

/* The first gear that the given inputs fit. */
static hc_status choose_gear(trial *t, size_t *gear) {
    const hc_signature *signature = t->model->signature;
    const hc_gears *gears = &signature->gears;
    while (*gear < gears->count && !suits_gear(t, *gear)) ++*gear;
    HC_REQUIRE(*gear < gears->count, HC_INVALID,
               "the inputs' shapes are not those of any gear; atc --mode=6 lists them");
    hc_binding *binding = &t->bindings[HC_INPUTS][hc_signature_real_inputs(signature)];
    hc_tensor key = hc_dense(ACL_INT64, 1, &(int64_t){(int64_t)gears->width});
    key.data = gears->keys + *gear * gears->width;
    return send(t, binding, &key, ACL_INT64);
}

hc_status trial_prepare(trial *t, hc_om *om) {
    hc_context *context;
    size_t gear = 0;
    HC_TRY(hc_thread_get(&t->thread));
    HC_TRY(hc_process_initialize(NULL));
    HC_TRY(hc_device_set(t->thread, 0));
    HC_TRY(hc_context_current(t->thread, &context));
    HC_TRY(hc_om_require_single(om));
    HC_TRY(hc_model_load(om, 0, context, NULL, &t->model));
    const hc_signature *signature = t->model->signature;
    for (hc_side side = HC_INPUTS; side <= HC_OUTPUTS; side++)
        if (!(t->bindings[side] = hc_alloc_array(signature->counts[side] + 1, sizeof(hc_binding))))
            return HC_NO_MEMORY;
    for (size_t i = 0; i < t->assignments.count; i++)
        HC_TRY(read_input(t, t->assignments.items[i]));
    if (signature->gears.count) HC_TRY(choose_gear(t, &gear));
    for (size_t i = 0; i < hc_signature_real_inputs(signature); i++)
        if (!t->bindings[HC_INPUTS][i].area.address)
            HC_TRY(make_up_input(t, i,
                                 signature->gears.count
                                     ? hc_signature_gear_shape(signature, gear, HC_INPUTS, i)
                                     : &signature->ports[HC_INPUTS][i].range));
    for (size_t i = 0; t->model->results && i < signature->counts[HC_OUTPUTS]; i++) {
        const hc_tensor *fixed = &t->model->results->items[i].tensor;
        HC_TRY(allocate(t, &t->bindings[HC_OUTPUTS][i], fixed, fixed->dtype));
    }
    return HC_OK;
}

static hc_status bind(void *context, hc_side side, size_t index, hc_binding *binding) {
    *binding = ((const trial *)context)->bindings[side][index];
    return HC_OK;
}

hc_status trial_execute(trial *t) {
    hc_request request = {bind, t, t->thread};
    hc_results_abandon(t->results);
    hc_status status = hc_model_execute(t->model, &request);
    t->results = request.results;
    return status;
}

hc_tensor trial_output(const trial *t, size_t index) {
    hc_result result = t->results->items[index];
    result.tensor.data =
        data_of(result.allocated.address ? result.allocated : t->bindings[HC_OUTPUTS][index].area);
    return result.tensor;
}

int trial_finish(trial *t, const char *name, hc_status status) {
    fflush(stdout);
    if (status != HC_OK) fprintf(stderr, "hostcann %s: %s\n", name, hc_message());
    hc_results_abandon(t->results);
    for (hc_side side = HC_INPUTS; side <= HC_OUTPUTS; side++) {
        for (size_t i = 0; t->bindings[side] && i < t->model->signature->counts[side]; i++)
            if (t->bindings[side][i].area.address)
                hc_heap_free(HC_MEMORY_DEVICE, t->bindings[side][i].area.address);
        hc_free(t->bindings[side]);
    }
    hc_release(t->model);
    hc_free(t->assignments.items);
    return status == HC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
