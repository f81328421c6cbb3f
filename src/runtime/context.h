/* Contexts, and each device's default one.
 *
 * A context is an hc_object. Its device, its handle and each thread that has it current hold a
 * reference. Ending one waits for its streams, and needs no memory. */
#pragma once

#include "runtime/device.h"

enum { HC_OPTION_COUNT = ACL_OPT_STRONG_CONSISTENCY + 1 };

typedef struct hc_context {
    hc_object object;
    int device;
    void *handle;
    hc_stream *default_stream;
    atomic_bool ended;
    struct hc_pool *_Atomic workspace_pool; /* NULL until it is needed */
    struct {
        _Atomic int64_t value;
        atomic_bool is_set;
    } options[HC_OPTION_COUNT];
    LIST_ENTRY(hc_context) link; /* guarded in context.c, as the next is */
    bool is_doomed;              /* by a reset that has yet to end it */
} hc_context;

/* The new context becomes the thread's current one. */
hc_status hc_context_create(hc_thread *thread, int device, void **handle);
hc_status hc_context_destroy(hc_context *context);
/* For calls whose caller gives no workspace. It lasts as long as the context. */
hc_status hc_context_workspace_pool(hc_context *context, struct hc_pool **pool);
hc_status hc_context_make_current(hc_thread *thread, hc_context *context);
/* A thread that has never had one gets that of the default device, if there is such a device. */
hc_status hc_context_current(hc_thread *thread, hc_context **context);
/* The device of that context, without starting the default device. */
hc_status hc_device_current(hc_thread *thread, int *device);

enum { HC_NO_DEFAULT_DEVICE = -1 };
extern atomic_int hc_default_device;

/* Setting a device makes its default context current, and the last reset ends all its contexts. */
hc_status hc_device_set(hc_thread *thread, int device);
hc_status hc_device_reset(int device, bool force);
bool hc_device_is_active(int device);
