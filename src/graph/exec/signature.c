#include "graph/exec/signature.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static void destroy_signature(void *self) {
    hc_arena_free(&((hc_signature *)self)->arena);
    hc_free(self);
}

/* With room for one more port, which gears take. */
static hc_status copy_side(hc_signature *signature, hc_side side, const hc_ports *from) {
    hc_port *ports = hc_arena_alloc(&signature->arena, from->count + 1, sizeof *ports);
    if (!ports) return HC_NO_MEMORY;
    signature->ports[side] = ports;
    signature->counts[side] = from->count;

    for (size_t i = 0; i < from->count; i++) {
        ports[i] = from->items[i];
        ports[i].value = NULL;
        ports[i].name = hc_arena_printf(&signature->arena, "%s", ports[i].name);
        if (!ports[i].name) return HC_NO_MEMORY;
    }
    return HC_OK;
}

static hc_status copy_gears(hc_signature *signature, const hc_graph *graph) {
    hc_gears *gears = &signature->gears;
    *gears = graph->gears;
    int64_t width = (int64_t)gears->width;
    signature->ports[HC_INPUTS][signature->counts[HC_INPUTS]++] =
        (hc_port){.name = HC_GEAR_INPUT,
                  .format = ACL_FORMAT_ND,
                  .dtype = ACL_INT32,
                  .range = {.rank = 1, .low = {width}, .high = {width}}};

    size_t key_count = gears->count * gears->width;
    size_t shape_count = gears->count * (graph->inputs.count + graph->outputs.count);
    gears->keys = hc_arena_copy(&signature->arena, gears->keys, key_count * sizeof(int64_t));
    gears->shapes =
        hc_arena_copy(&signature->arena, gears->shapes, shape_count * sizeof(hc_shape_range));
    return gears->keys && gears->shapes ? HC_OK : HC_NO_MEMORY;
}

static hc_status fill(hc_signature *signature, const hc_graph *graph) {
    signature->latest_gear = HC_NO_INDEX;
    HC_TRY(copy_side(signature, HC_INPUTS, &graph->inputs));
    HC_TRY(copy_side(signature, HC_OUTPUTS, &graph->outputs));
    return graph->gears.count > 0 ? copy_gears(signature, graph) : HC_OK;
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
    assert(gear < signature->gears.count);
    size_t inputs = hc_signature_real_inputs(signature);
    bool is_key = side == HC_INPUTS && index == inputs;
    if (is_key) return &signature->ports[side][index].range;

    size_t shapes_per_gear = inputs + signature->counts[HC_OUTPUTS];
    size_t position = side == HC_INPUTS ? index : inputs + index;
    return &signature->gears.shapes[gear * shapes_per_gear + position];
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
    if (count == INT64_MAX) return 0;
    return (size_t)count * hc_dtype_size(signature->ports[side][index].dtype);
}

hc_status hc_signature_find_gear(const hc_signature *signature, const int64_t *key, size_t *gear) {
    const hc_gears *gears = &signature->gears;
    for (*gear = 0; *gear < gears->count; ++*gear)
        if (memcmp(key, gears->keys + *gear * gears->width, gears->width * sizeof *key) == 0)
            return HC_OK;

    char listing[HC_MESSAGE_SIZE / 2] = "";
    for (size_t g = 0; g < gears->count; g++) {
        size_t used = strlen(listing);
        snprintf(listing + used, sizeof listing - used, " %s",
                 HC_DIMS(gears->keys + g * gears->width, gears->width));
    }
    return hc_fail(HC_NO_SUCH_GEAR, "%s is not one of the model's gears:%s",
                   HC_DIMS(key, gears->width), listing);
}
