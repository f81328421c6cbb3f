#include "graph/exec/overlap.h"

#include <stdlib.h>
#include <string.h>

#include "memory/heap.h"

enum { OUTPUTS_ON_STACK = 256 };
enum { SOURCE, COPY };

/* A port's bytes, as tasks address them. */
typedef struct extent {
    uintptr_t start, end;
    size_t index;
} extent;

static extent extent_of(hc_place place, size_t size, size_t index) {
    uintptr_t start = (uintptr_t)hc_place_data(place);
    return (extent){.start = start, .end = start + size, .index = index};
}

static int by_start(const void *first, const void *second) {
    const extent *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* Extents that overlap count as equal. */
static int by_overlap(const void *first, const void *second) {
    const extent *a = first, *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

bool hc_places_overlap(hc_place a, size_t a_size, hc_place b, size_t b_size) {
    extent first = extent_of(a, a_size, 0), second = extent_of(b, b_size, 0);
    return a.allocation && b.allocation && a_size && b_size && by_overlap(&first, &second) == 0;
}

static hc_status run_copy(hc_task *task, hc_run *run) {
    (void)run;
    const hc_access *source = &task->accesses[SOURCE], *copy = &task->accesses[COPY];
    memcpy(hc_place_data(copy->place), hc_place_data(source->place), hc_access_bytes(source));
    return HC_OK;
}

static const hc_task_type copy_type = {.name = "input copy", .run = run_copy};

static hc_status replace_with_copy(const hc_model *model, const hc_request *request,
                                   hc_access *input) {
    size_t size = hc_access_bytes(input);
    hc_task *task = hc_task_create(&copy_type, sizeof *task, 2);
    if (!task) return HC_NO_MEMORY;
    hc_status status = hc_heap_alloc_place(model->device, size, &task->accesses[COPY].place);
    if (status != HC_OK) {
        hc_task_destroy(task);
        return status;
    }

    hc_access_set_bytes(&task->accesses[COPY], HC_WRITE, size);
    task->accesses[SOURCE] = *input;
    input->place = hc_place_copy(task->accesses[COPY].place, 0);
    return hc_request_start(request, task, model->device);
}

/* `outputs` has room for an extent of each. */
static hc_status separate(const hc_model *model, const hc_request *request, hc_access *ports,
                          extent *outputs) {
    const hc_signature *signature = model->signature;
    size_t input_count = hc_signature_real_inputs(signature), count = 0;
    for (size_t i = 0; i < signature->counts[HC_OUTPUTS]; i++) {
        const hc_access *output = &ports[input_count + i];
        size_t size = hc_access_bytes(output);
        if (size) outputs[count++] = extent_of(output->place, size, i);
    }
    if (count > 1) qsort(outputs, count, sizeof *outputs, by_start);

    for (size_t i = 1; i < count; i++)
        if (by_overlap(&outputs[i - 1], &outputs[i]) == 0)
            return hc_port_fail(hc_fail(HC_BAD_BUFFER, "its buffer overlaps that of output %zu",
                                        outputs[i - 1].index),
                                signature, HC_OUTPUTS, outputs[i].index);

    for (size_t i = 0; i < input_count; i++) {
        size_t size = hc_access_bytes(&ports[i]);
        extent input = extent_of(ports[i].place, size, i);
        if (size && bsearch(&input, outputs, count, sizeof *outputs, by_overlap))
            HC_TRY(replace_with_copy(model, request, &ports[i]));
    }
    return HC_OK;
}

hc_status hc_separate_ports(const hc_model *model, const hc_request *request, hc_access *ports) {
    size_t count = model->signature->counts[HC_OUTPUTS];
    extent few[OUTPUTS_ON_STACK];
    if (count <= OUTPUTS_ON_STACK) return separate(model, request, ports, few);

    extent *many = hc_alloc_array(count, sizeof *many);
    hc_status status = many ? separate(model, request, ports, many) : HC_NO_MEMORY;
    hc_free(many);
    return status;
}
