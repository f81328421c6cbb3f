#include "graph/exec/dynamic_aipp.h"

#include <string.h>

#include "memory/heap.h"

/* ---- Pairing the inputs ---- */

static size_t count_images_before(const hc_signature *signature, size_t end) {
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += hc_port_has_dynamic_aipp(&signature->ports[HC_INPUTS][i]);
    return count;
}

size_t hc_aipp_parameters_of(const hc_signature *signature, size_t images) {
    size_t inputs = hc_signature_real_inputs(signature);
    if (images >= inputs || !hc_port_has_dynamic_aipp(&signature->ports[HC_INPUTS][images]))
        return HC_NO_INDEX;
    return inputs - count_images_before(signature, inputs) + count_images_before(signature, images);
}

size_t hc_aipp_images_of(const hc_signature *signature, size_t parameters) {
    for (size_t i = 0; i < HC_MIN(parameters, hc_signature_real_inputs(signature)); i++)
        if (hc_aipp_parameters_of(signature, i) == parameters) return i;
    return HC_NO_INDEX;
}

/* ---- Short buffers ---- */

hc_status hc_input_open(const hc_port *port, hc_area area, const hc_tensor *shape,
                        hc_access *access) {
    bool is_short =
        hc_port_has_dynamic_aipp(port) && area.size > 0 && area.size < hc_dense_bytes(shape);
    if (!is_short) return hc_area_open(area, shape, HC_READ, access);

    hc_tensor bytes = hc_dense(ACL_UINT8, 1, &(int64_t){(int64_t)area.size});
    return hc_area_open(area, &bytes, HC_READ, access);
}

enum { IMAGES, PARAMETERS, COPY, ACCESS_COUNT };

typedef struct lengthening {
    hc_task task;
    size_t image_count;
} lengthening;

/* Only now are the parameters known, and with them whether the buffer was long enough. */
static hc_status run_lengthening(hc_task *task, hc_run *run) {
    (void)run;
    const hc_access *images = &task->accesses[IMAGES], *parameters = &task->accesses[PARAMETERS];
    size_t size = hc_access_bytes(images), needed = 0;
    memcpy(hc_place_data(task->accesses[COPY].place), hc_place_data(images->place), size);

    size_t count = HC_MIN(((const lengthening *)task)->image_count,
                          hc_access_bytes(parameters) / HC_AIPP_RECORD_SIZE);
    for (size_t i = 0; i < count; i++) {
        hc_aipp_steps steps;
        memcpy(&steps, (const char *)hc_place_data(parameters->place) + i * HC_AIPP_RECORD_SIZE,
               sizeof steps);
        HC_TRY(hc_aipp_check_source(&steps));
        needed += hc_aipp_image_size(&steps);
    }
    HC_REQUIRE(needed <= size, HC_BAD_BUFFER,
               "the buffer of images has %zu bytes, and the parameters need %zu", size, needed);
    return HC_OK;
}

static const hc_task_type lengthening_type = {.name = "input copy", .run = run_lengthening};

static hc_status lengthen(const hc_model *model, const hc_request *request, const hc_tensor *shape,
                          hc_access *images, const hc_access *parameters) {
    lengthening *self = hc_task_create(&lengthening_type, sizeof *self, ACCESS_COUNT);
    if (!self) return HC_NO_MEMORY;
    hc_access *accesses = self->task.accesses;
    hc_status status =
        hc_heap_alloc_place(model->device, hc_dense_bytes(shape), &accesses[COPY].place);
    if (status != HC_OK) {
        hc_task_destroy(&self->task);
        return status;
    }

    self->task.label = "dynamic AIPP";
    self->image_count = (size_t)shape->dims[0];
    hc_access_set_bytes(&accesses[COPY], HC_WRITE, hc_dense_bytes(shape));
    accesses[IMAGES] = *images;
    accesses[PARAMETERS] = *parameters;
    accesses[PARAMETERS].place = hc_place_copy(parameters->place, 0);

    images->place = hc_place_copy(accesses[COPY].place, 0);
    hc_access_set_bytes(images, HC_READ, hc_dense_bytes(shape));
    return hc_request_start(request, &self->task, model->device);
}

hc_status hc_lengthen_images(const hc_model *model, const hc_request *request,
                             const hc_tensor *shapes, hc_access *inputs) {
    const hc_signature *signature = model->signature;
    for (size_t i = 0; i < hc_signature_real_inputs(signature); i++) {
        const hc_port *port = &signature->ports[HC_INPUTS][i];
        if (!hc_port_has_dynamic_aipp(port)) continue;

        hc_tensor shape = shapes ? shapes[i] : hc_port_largest(port);
        if (hc_access_bytes(&inputs[i]) < hc_dense_bytes(&shape))
            HC_TRY(lengthen(model, request, &shape, &inputs[i],
                            &inputs[hc_aipp_parameters_of(signature, i)]));
    }
    return HC_OK;
}
