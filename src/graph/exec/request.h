/* One execution of a model as its caller asks for it: buffers, results, and where it is to run.
 * Only hc_request_start blocks. A buffer that will not do gives HC_BAD_BUFFER or HC_BAD_SHAPE. */
#pragma once

#include "graph/exec/signature.h"
#include "runtime/stream.h"

/* Device memory that the caller supplies. */
typedef struct hc_area {
    void *address;
    size_t size;
} hc_area;

typedef struct hc_port_buffer {
    hc_area area;
    hc_tensor shape; /* absent unless the caller gave one. Only its dimensions count. */
    /* What the caller's description says that the buffer holds, if it has one. */
    bool has_label;
    aclDataType type;
    aclFormat format;
} hc_port_buffer;

typedef struct hc_result {
    hc_tensor tensor;  /* absent until it is known */
    hc_area allocated; /* for an output that had no buffer. It is the caller's to free. */
} hc_result;

/* What the outputs turn out to be. Where the data decides, this is filled in as the model runs. */
typedef struct hc_results {
    hc_object object;
    size_t count;
    hc_result items[];
} hc_results;

typedef struct hc_request {
    hc_status (*bind)(void *context, hc_side side, size_t index, hc_port_buffer *buffer);
    void *context;
    hc_thread *thread;
    hc_stream *stream;   /* NULL to run to the end on this thread */
    hc_results *results; /* on success, a reference for the caller */
} hc_request;

/* Takes over a task, and queues it or runs it to the end. */
hc_status hc_request_start(const hc_request *request, hc_task *task, int device);

static inline bool hc_request_is_captured(const hc_request *request) {
    return request->stream && request->stream->diverted;
}

/* An hc_object, or NULL if there is no memory. */
hc_results *hc_results_create(size_t count);
/* Frees what was allocated for an execution that then failed. */
void hc_results_abandon(hc_results *results);
/* Gives an output memory, if it has none, and opens an access to it. */
hc_status hc_result_place(hc_result *result, int device, hc_area area, hc_access *access);

/* Checks that an area holds a tensor, and opens an access to it. */
hc_status hc_area_open(hc_area area, const hc_tensor *t, hc_access_mode mode, hc_access *access);
/* Puts the port before the failure's message. */
hc_status hc_port_fail(hc_status status, const hc_signature *signature, hc_side side, size_t index);
/* Refuses a description whose type or format contradicts the port. */
hc_status hc_port_buffer_check_label(const hc_port_buffer *buffer, const hc_port *port);
/* The shape that an input has in one execution. */
hc_status hc_port_buffer_shape(const hc_port_buffer *buffer, const hc_port *port, hc_tensor *shape);

/* A gear's key is stored as int64 if the buffer has room, and otherwise as int32. */
hc_status hc_gear_key_type(const hc_signature *signature, hc_area area, hc_tensor *key);
