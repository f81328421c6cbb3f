#include "graph/exec/request.h"

#include "memory/heap.h"

hc_status hc_request_start(const hc_request *request, hc_task *task, int device) {
    if (request->stream) return hc_stream_submit(request->stream, task);
    return hc_task_run_now(task, request->thread, device);
}

hc_results *hc_results_create(size_t count) {
    hc_results *results = hc_object_create(sizeof *results + count * sizeof(hc_result), hc_free);
    if (!results) return NULL;

    results->count = count;
    for (size_t i = 0; i < count; i++) results->items[i].tensor = HC_ABSENT;
    return results;
}

void hc_results_abandon(hc_results *results) {
    if (!results) return;
    for (size_t i = 0; i < results->count; i++) {
        void *address = results->items[i].allocated.address;
        if (address) hc_heap_free(HC_MEMORY_DEVICE, address);
    }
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

    if (size == 0) return HC_OK;
    return hc_place_open_device(area.address, size, &access->place) == HC_OK ? HC_OK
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
static bool is_placeholder(const hc_port_buffer *buffer, const hc_port *port) {
    const hc_tensor *given = &buffer->shape;
    if (buffer->type != ACL_FLOAT || buffer->format != ACL_FORMAT_NCHW) return false;
    if (hc_shape_check((size_t)given->rank, given->dims) != HC_OK) return true;

    size_t size = buffer->area.size, count = (size_t)hc_elements(given);
    size_t needed = count * hc_dtype_size(port->dtype);
    if (size == needed || size != count * sizeof(float)) return true;
    if (!hc_range_is_bounded(&port->range)) return false;
    hc_tensor largest = hc_port_largest(port);
    return size == hc_dense_bytes(&largest); /* as the model's description asks for */
}

/* The NPU's own formats keep the elements in tiles. The rest only name the axes. */
static bool is_tiled(aclFormat format) {
    return format == ACL_FORMAT_NC1HWC0 || format == ACL_FORMAT_NC1HWC0_C04 ||
           format == ACL_FORMAT_NDC1HWC0 || format == ACL_FORMAT_FRACTAL_Z ||
           format == ACL_FORMAT_FRACTAL_NZ || format == ACL_FRACTAL_Z_3D;
}

hc_status hc_port_buffer_check_label(const hc_port_buffer *buffer, const hc_port *port) {
    if (!buffer->has_label) return HC_OK;
    HC_REQUIRE(buffer->type == port->dtype || buffer->type == ACL_DT_UNDEFINED ||
                   is_placeholder(buffer, port),
               HC_BAD_BUFFER, "it is described as %s, and the model has %s",
               hc_dtype_name(buffer->type), hc_dtype_name(port->dtype));
    HC_REQUIRE(!is_tiled(buffer->format), HC_BAD_BUFFER,
               "it is described as in the tiled format %d, and the model has plain rows",
               buffer->format);
    return HC_OK;
}

hc_status hc_port_buffer_shape(const hc_port_buffer *buffer, const hc_port *port,
                               hc_tensor *shape) {
    const hc_tensor *given = &buffer->shape;
    HC_TRY(hc_port_buffer_check_label(buffer, port));
    bool has_no_one_shape = hc_port_has_dynamic_aipp(port) || port->has_chroma_rows;
    if (!hc_present(given) || (has_no_one_shape && hc_range_is_fixed(&port->range))) {
        HC_REQUIRE(hc_range_is_fixed(&port->range), HC_BAD_BUFFER,
                   "its shape, %s, varies; set it with aclmdlSetDatasetTensorDesc",
                   HC_RANGE(&port->range));
        *shape = hc_port_largest(port);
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
    hc_dtype dtype = area.size >= width * sizeof(int64_t) ? ACL_INT64 : ACL_INT32;
    *key = hc_dense(dtype, 1, &(int64_t){(int64_t)width});

    HC_REQUIRE(area.address, HC_GEAR_BUFFER_MISSING, "the buffer for " HC_GEAR_INPUT " is NULL");
    HC_REQUIRE(area.size >= hc_dense_bytes(key), HC_GEAR_BUFFER_SHORT,
               "the buffer for " HC_GEAR_INPUT " has %zu bytes, and needs %zu", area.size,
               hc_dense_bytes(key));
    return HC_OK;
}
