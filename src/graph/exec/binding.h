/* Connecting a caller's buffers to one execution of a model. */
#pragma once

#include "graph/exec/signature.h"

/* Device memory that the caller supplies. */
typedef struct hc_area {
    void *address;
    size_t size;
} hc_area;

typedef struct hc_binding {
    hc_area area;
    hc_tensor shape; /* absent unless the caller gave one. Only its dimensions count. */
    /* What the caller's description says that the buffer holds, if it has one. */
    bool has_label;
    aclDataType type;
    aclFormat format;
} hc_binding;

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
    hc_status (*bind)(void *context, hc_side side, size_t index, hc_binding *binding);
    void *context;
    hc_thread *thread;
    hc_stream *stream;   /* NULL to run to the end on this thread */
    hc_results *results; /* on success, a reference for the caller */
} hc_request;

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
hc_status hc_binding_check_label(const hc_binding *binding, const hc_port *port);
/* The shape that an input has in one execution. */
hc_status hc_binding_shape(const hc_binding *binding, const hc_port *port, hc_tensor *shape);

/* A gear's key is stored as int64 if the buffer has room, and otherwise as int32. */
hc_status hc_gear_key_type(const hc_signature *signature, hc_area area, hc_tensor *key);
