#include "graph/exec/signature.h"

#include <stdio.h>
#include <string.h>

static void destroy_signature(void *self) {
    hc_arena_free(&((hc_signature *)self)->arena);
    hc_free(self);
}

static hc_status copy_side(hc_signature *signature, hc_side side, const hc_ports *from) {
    hc_port *ports = signature->ports[side] =
        hc_arena_alloc(&signature->arena, from->count + 1, sizeof *ports);
    if (!ports) return HC_NO_MEMORY;
    signature->counts[side] = from->count;
    for (size_t i = 0; i < from->count; i++) {
        ports[i] = from->items[i];
        ports[i].value = NULL;
        ports[i].name = hc_arena_printf(&signature->arena, "%s", ports[i].name);
        if (!ports[i].name) return HC_NO_MEMORY;
    }
    return HC_OK;
}

static hc_status fill(hc_signature *signature, const hc_graph *graph) {
    hc_gears *gears = &signature->gears;
    HC_TRY(copy_side(signature, HC_INPUTS, &graph->inputs));
    HC_TRY(copy_side(signature, HC_OUTPUTS, &graph->outputs));
    if (!graph->gears.count) return HC_OK;
    *gears = graph->gears;
    int64_t width = (int64_t)gears->width;
    signature->ports[HC_INPUTS][signature->counts[HC_INPUTS]++] =
        (hc_port){HC_GEAR_INPUT, NULL, ACL_FORMAT_ND, ACL_INT32, {1, {width}, {width}}};
    gears->keys = hc_arena_copy(&signature->arena, gears->keys,
                                gears->count * gears->width * sizeof(int64_t));
    gears->shapes = hc_arena_copy(&signature->arena, gears->shapes,
                                  gears->count * (graph->inputs.count + graph->outputs.count) *
                                      sizeof(hc_shape_range));
    return gears->keys && gears->shapes ? HC_OK : HC_NO_MEMORY;
}

hc_status hc_signature_create(const hc_graph *graph, hc_signature **result) {
    hc_signature *signature = hc_object_create(sizeof *signature, destroy_signature);
    hc_status status = signature ? fill(signature, graph) : HC_NO_MEMORY;
    if (status == HC_OK)
        *result = signature;
    else
        hc_release(signature);
    return status;
}

const hc_shape_range *hc_signature_gear_shape(const hc_signature *signature, size_t gear,
                                              hc_side side, size_t index) {
    size_t inputs = hc_signature_real_inputs(signature),
           position = side == HC_INPUTS ? index : inputs + index;
    if (side == HC_INPUTS && index == inputs) return &signature->ports[side][index].range;
    return &signature->gears.shapes[gear * (inputs + signature->counts[HC_OUTPUTS]) + position];
}

static int64_t most_elements(const hc_shape_range *range) {
    if (!hc_range_is_bounded(range)) return INT64_MAX;
    hc_tensor largest = hc_range_largest(range, ACL_UINT8);
    return hc_elements(&largest);
}

const hc_shape_range *hc_signature_largest_shape(const hc_signature *signature, hc_side side,
                                                 size_t index) {
    const hc_shape_range *largest = &signature->ports[side][index].range;
    for (size_t g = 0; g < signature->gears.count; g++) {
        const hc_shape_range *shape = hc_signature_gear_shape(signature, g, side, index);
        if (g == 0 || most_elements(shape) > most_elements(largest)) largest = shape;
    }
    return largest;
}

size_t hc_signature_size(const hc_signature *signature, hc_side side, size_t index) {
    int64_t count = most_elements(hc_signature_largest_shape(signature, side, index));
    return count == INT64_MAX ? 0
                              : (size_t)count * hc_dtype_size(signature->ports[side][index].dtype);
}

hc_status hc_signature_find_gear(const hc_signature *signature, const int64_t *key, size_t *gear) {
    const hc_gears *gears = &signature->gears;
    char listing[HC_MESSAGE_SIZE / 2] = "";
    for (*gear = 0; *gear < gears->count; ++*gear)
        if (memcmp(key, gears->keys + *gear * gears->width, gears->width * sizeof *key) == 0)
            return HC_OK;
    for (size_t g = 0; g < gears->count; g++) {
        size_t used = strlen(listing);
        snprintf(listing + used, sizeof listing - used, " %s",
                 HC_DIMS(gears->keys + g * gears->width, gears->width));
    }
    return hc_fail(HC_NO_SUCH_GEAR, "%s is not one of the model's gears:%s",
                   HC_DIMS(key, gears->width), listing);
}
