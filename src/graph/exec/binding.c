#include "graph/exec/binding.h"

#include "memory/heap.h"

hc_results *hc_results_create(size_t count) {
    hc_results *results = hc_object_create(sizeof *results + count * sizeof(hc_result), hc_free);
    for (; results && results->count < count; results->count++)
        results->items[results->count].tensor = HC_ABSENT;
    return results;
}

void hc_results_abandon(hc_results *results) {
    for (size_t i = 0; results && i < results->count; i++)
        if (results->items[i].allocated.address)
            hc_heap_free(HC_MEMORY_DEVICE, results->items[i].allocated.address);
    hc_release(results);
}

hc_status hc_result_place(hc_result *result, int device, hc_area area, hc_access *access) {
    if (!area.address && !area.size) {
        area.size = hc_dense_bytes(&result->tensor);
        HC_TRY(hc_heap_alloc(HC_MEMORY_DEVICE, device, HC_MAX(area.size, 1), &area.address));
        result->allocated = area;
    }
    return hc_area_open(area, &result->tensor, HC_WRITE, access);
}

hc_status hc_area_open(hc_area area, const hc_tensor *t, hc_access_mode mode, hc_access *access) {
    size_t size = hc_dense_bytes(t);
    hc_access_set_bytes(access, mode, size);
    HC_REQUIRE(area.size >= size, HC_BAD_BUFFER, "its buffer has %zu bytes, and %s %s needs %zu",
               area.size, hc_dtype_name(t->dtype), HC_SHAPE(t), size);
    HC_REQUIRE((uintptr_t)area.address % hc_dtype_size(t->dtype) == 0, HC_BAD_BUFFER,
               "%p is not aligned for %s", area.address, hc_dtype_name(t->dtype));
    return !size || hc_place_open_device(area.address, size, &access->place) == HC_OK
               ? HC_OK
               : HC_BAD_BUFFER;
}

hc_status hc_port_fail(hc_status status, const hc_signature *signature, hc_side side,
                       size_t index) {
    if (status == HC_OK) return HC_OK;
    return hc_fail_within(status, "%s %zu (\"%s\")", hc_side_name(side), index,
                          signature->ports[side][index].name);
}

/* msame and ais_bench label every input as float32 in NCHW, which are both 0, whatever it holds. So
 * that label says nothing, unless the buffer's size bears it out. */
static bool is_placeholder(const hc_binding *binding, const hc_port *port) {
    const hc_tensor *given = &binding->shape;
    if (binding->type != ACL_FLOAT || binding->format != ACL_FORMAT_NCHW) return false;
    if (hc_shape_check((size_t)given->rank, given->dims) != HC_OK) return true;

    size_t size = binding->area.size, count = (size_t)hc_elements(given);
    size_t needed = count * hc_dtype_size(port->dtype);
    if (size == needed || size != count * sizeof(float)) return true;
    if (!hc_range_is_bounded(&port->range)) return false;
    hc_tensor largest = hc_range_largest(&port->range, port->dtype);
    return size == hc_dense_bytes(&largest); /* as the model's description asks for */
}

/* The NPU's own formats keep the elements in tiles. The rest only name the axes. */
static bool is_tiled(aclFormat format) {
    return format == ACL_FORMAT_NC1HWC0 || format == ACL_FORMAT_NC1HWC0_C04 ||
           format == ACL_FORMAT_NDC1HWC0 || format == ACL_FORMAT_FRACTAL_Z ||
           format == ACL_FORMAT_FRACTAL_NZ || format == ACL_FRACTAL_Z_3D;
}

hc_status hc_binding_check_label(const hc_binding *binding, const hc_port *port) {
    if (!binding->has_label) return HC_OK;
    HC_REQUIRE(binding->type == port->dtype || binding->type == ACL_DT_UNDEFINED ||
                   is_placeholder(binding, port),
               HC_BAD_BUFFER, "it is described as %s, and the model has %s",
               hc_dtype_name(binding->type), hc_dtype_name(port->dtype));
    HC_REQUIRE(!is_tiled(binding->format), HC_BAD_BUFFER,
               "it is described as in the tiled format %d, and the model has plain rows",
               binding->format);
    return HC_OK;
}

hc_status hc_binding_shape(const hc_binding *binding, const hc_port *port, hc_tensor *shape) {
    const hc_tensor *given = &binding->shape;
    HC_TRY(hc_binding_check_label(binding, port));
    if (!hc_present(given)) {
        HC_REQUIRE(hc_range_is_fixed(&port->range), HC_BAD_BUFFER,
                   "its shape, %s, varies; set it with aclmdlSetDatasetTensorDesc",
                   HC_RANGE(&port->range));
        *shape = hc_range_largest(&port->range, port->dtype);
        return HC_OK;
    }
    HC_REQUIRE(hc_range_allows(&port->range, given), HC_BAD_SHAPE,
               "its shape is %s, and the model takes %s", HC_SHAPE(given), HC_RANGE(&port->range));
    if (hc_shape_check((size_t)given->rank, given->dims) != HC_OK) return HC_BAD_SHAPE;
    *shape = hc_dense_like(given, port->dtype);
    return HC_OK;
}

hc_status hc_gear_key_type(const hc_signature *signature, hc_area area, hc_tensor *key) {
    size_t width = signature->gears.width;
    *key = hc_dense(area.size >= width * sizeof(int64_t) ? ACL_INT64 : ACL_INT32, 1,
                    &(int64_t){(int64_t)width});
    HC_REQUIRE(area.address, HC_GEAR_BUFFER_MISSING, "the buffer for " HC_GEAR_INPUT " is NULL");
    HC_REQUIRE(area.size >= hc_dense_bytes(key), HC_GEAR_BUFFER_SHORT,
               "the buffer for " HC_GEAR_INPUT " has %zu bytes, and needs %zu", area.size,
               hc_dense_bytes(key));
    return HC_OK;
}
