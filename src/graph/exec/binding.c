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

hc_status hc_binding_shape(const hc_binding *binding, const hc_port *port, hc_tensor *shape) {
    const hc_tensor *given = &binding->shape;
    if (!hc_present(given)) {
        HC_REQUIRE(hc_range_is_fixed(&port->range), HC_BAD_BUFFER,
                   "its shape, %s, varies; set it with aclmdlSetDatasetTensorDesc",
                   HC_RANGE(&port->range));
        *shape = hc_range_largest(&port->range, port->dtype);
        return HC_OK;
    }
    HC_REQUIRE(hc_range_allows(&port->range, given), ACL_ERROR_GE_SHAPE_INVALID,
               "its shape is %s, and the model takes %s", HC_SHAPE(given), HC_RANGE(&port->range));
    if (hc_shape_check((size_t)given->rank, given->dims) != HC_OK)
        return ACL_ERROR_GE_SHAPE_INVALID;
    *shape = hc_dense_like(given, port->dtype);
    return HC_OK;
}

hc_status hc_gear_key_type(const hc_signature *signature, hc_area area, hc_tensor *key) {
    size_t width = signature->gears.width;
    *key = hc_dense(area.size >= width * sizeof(int64_t) ? ACL_INT64 : ACL_INT32, 1,
                    &(int64_t){(int64_t)width});
    HC_REQUIRE(area.address, ACL_ERROR_GE_DYNAMIC_INPUT_ADDR_INVALID,
               "the buffer for " HC_GEAR_INPUT " is NULL");
    HC_REQUIRE(area.size >= hc_dense_bytes(key), ACL_ERROR_GE_DYNAMIC_INPUT_LENGTH_INVALID,
               "the buffer for " HC_GEAR_INPUT " has %zu bytes, and needs %zu", area.size,
               hc_dense_bytes(key));
    return HC_OK;
}
