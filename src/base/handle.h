/* Handles: what callers hold in place of pointers. A handle names a table slot and the slot's
 * generation, so a stale or foreign one is an error and never a read of freed memory.
 *
 * All of it is thread-safe, and nothing waits. Every object is an hc_object. */
#pragma once

#include "base/object.h"
#include "base/status.h"

#define HC_HANDLE_KINDS(X)                                                                         \
    X(CONTEXT, "context")                                                                          \
    X(STREAM, "stream")                                                                            \
    X(EVENT, "event")                                                                              \
    X(PHYSICAL, "physical memory handle")                                                          \
    X(RECORDING, "captured graph")                                                                 \
    X(TASK_GROUP, "task group")                                                                    \
    X(POOL, "pool")                                                                                \
    X(BLOCK, "block")                                                                              \
    X(DATA_BUFFER, "data buffer")                                                                  \
    X(TENSOR_DESC, "tensor description")                                                           \
    X(ATTR_SET, "set of attributes")                                                               \
    X(DATASET, "dataset")                                                                          \
    X(MODEL_DESC, "model description")                                                             \
    X(GRAPH, "graph")                                                                              \
    X(MODEL_IMAGE, "built model")                                                                  \
    X(TENSOR, "tensor")                                                                            \
    X(SCALAR, "scalar")                                                                            \
    X(INT_ARRAY, "integer array")                                                                  \
    X(FLOAT_ARRAY, "float array")                                                                  \
    X(BOOL_ARRAY, "bool array")                                                                    \
    X(TENSOR_LIST, "tensor list")                                                                  \
    X(SCALAR_LIST, "scalar list")                                                                  \
    X(EXECUTOR, "executor")                                                                        \
    X(AIPP, "set of AIPP parameters")                                                              \
    X(PICTURE_DESC, "picture description")                                                         \
    X(PICTURE_BATCH, "batch of pictures")                                                          \
    X(STREAM_DESC, "stream description")                                                           \
    X(ROI_CONFIG, "area")                                                                          \
    X(RESIZE_CONFIG, "resize config")                                                              \
    X(BORDER_CONFIG, "border config")                                                              \
    X(JPEG_CONFIG, "JPEG config")                                                                  \
    X(IMAGE_CHANNEL, "channel description")                                                        \
    X(VIDEO_DECODER, "decoder's channel description")                                              \
    X(DECODER_CONFIG, "decoder's frame config")                                                    \
    X(VIDEO_ENCODER, "encoder's channel description")                                              \
    X(ENCODER_CONFIG, "encoder's frame config")                                                    \
    X(FFT_PLAN, "FFT plan")                                                                        \
    X(COMM, "communicator")                                                                        \
    X(SNAPSHOT, "snapshot")                                                                        \
    X(PROFILE_CONFIG, "profiler configuration")                                                    \
    X(STAMP, "stamp")                                                                              \
    X(DOMAIN, "domain")

typedef enum hc_handle_kind {
    HC_HANDLE_NONE,
#define X(name, text) HC_HANDLE_##name,
    HC_HANDLE_KINDS(X)
#undef X
} hc_handle_kind;

const char *hc_handle_kind_name(hc_handle_kind kind);

/* The table takes over the caller's reference, and drops it on failure. */
hc_status hc_handle_open(hc_handle_kind kind, void *object, void **handle);

/* The object, alive until hc_handle_unpin even if the handle is closed meanwhile. NULL, with the
 * failure message set, unless the handle is an open one of this kind. */
void *hc_handle_pin(hc_handle_kind kind, const void *handle);
void hc_handle_unpin(const void *handle);

/* Of threads that race to close one handle, one gets true. The rest get a message. */
bool hc_handle_close(hc_handle_kind kind, const void *handle);

/* Makes an open handle stale and returns its successor, for the same object. */
void *hc_handle_renew(const void *handle);
