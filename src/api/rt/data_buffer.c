#include "api/data_buffer.h"

#include "api/call.h"
#include "base/alloc.h"

aclDataBuffer *aclCreateDataBuffer(void *data, size_t size) {
    hc_call call = hc_call_begin(__func__);
    hc_data_buffer *buffer = hc_call_ok(&call) ? hc_object_create(sizeof *buffer, hc_free) : NULL;
    if (buffer) {
        buffer->address = data;
        buffer->size = size;
    }
    return hc_finish_create(&call, HC_HANDLE_DATA_BUFFER, buffer);
}

aclError aclDestroyDataBuffer(const aclDataBuffer *dataBuffer) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_DATA_BUFFER, dataBuffer);
}

aclError aclUpdateDataBuffer(aclDataBuffer *dataBuffer, void *data, size_t size) {
    hc_call call = hc_call_begin(__func__);
    hc_data_buffer *buffer = hc_arg(&call, HC_HANDLE_DATA_BUFFER, dataBuffer);
    if (buffer) {
        buffer->address = data;
        buffer->size = size;
    }
    return hc_call_end(&call);
}

/* Zeroed if the handle is bad. */
static hc_data_buffer contents(const char *name, const aclDataBuffer *handle) {
    hc_call call = hc_call_begin(name);
    hc_data_buffer *buffer = hc_arg(&call, HC_HANDLE_DATA_BUFFER, handle);
    hc_data_buffer copy = {.address = buffer ? buffer->address : NULL,
                           .size = buffer ? buffer->size : 0};
    hc_call_end(&call);
    return copy;
}

void *aclGetDataBufferAddr(const aclDataBuffer *dataBuffer) {
    return contents(__func__, dataBuffer).address;
}

uint32_t aclGetDataBufferSize(const aclDataBuffer *dataBuffer) {
    return (uint32_t)contents(__func__, dataBuffer).size;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer *dataBuffer) {
    return contents(__func__, dataBuffer).size;
}
