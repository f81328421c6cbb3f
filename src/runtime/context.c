#include "runtime/context.h"

#include "base/alloc.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/settings.h"
#include "memory/census.h"
#include "memory/pool.h"
#include "runtime/stream.h"

typedef struct device {
    size_t set_count;
    hc_context *primary;
    LIST_HEAD(, hc_context) contexts; /* each holds a reference until it ends */
} device;

atomic_int hc_default_device = HC_NO_DEFAULT_DEVICE;

static device devices[HC_MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held while waiting */

static void destroy_context(void *self) {
    hc_context *context = self;
    if (context->workspace_pool) hc_pool_close(context->workspace_pool);
    hc_release(context->workspace_pool);
    hc_release(context->default_stream);
    hc_free(context);
}

hc_status hc_context_workspace_pool(hc_context *context, hc_pool **pool) {
    *pool = context->workspace_pool;
    if (*pool) return HC_OK;

    pthread_mutex_lock(&lock);
    *pool = context->workspace_pool;
    hc_status status = *pool ? HC_OK : hc_pool_create(context->device, pool);
    context->workspace_pool = *pool;
    pthread_mutex_unlock(&lock);
    return status;
}

static hc_status create_context_locked(int id, hc_context **result) {
    hc_process_commit();
    hc_context *context = hc_object_create(sizeof *context, destroy_context);
    if (!context) return HC_NO_MEMORY;
    context->device = id;

    hc_status status = hc_stream_create(context, id, &context->default_stream);
    if (status == HC_OK)
        status = hc_handle_open(HC_HANDLE_CONTEXT, hc_retain(context), &context->handle);
    if (status != HC_OK) {
        if (context->default_stream) hc_device_close_stream(context->default_stream);
        hc_release(context);
        return status;
    }

    LIST_INSERT_HEAD(&devices[id].contexts, context, link);
    hc_census_set_open(id, true);
    hc_log(ACL_INFO, "created context %p on device %d", context->handle, id);
    *result = context;
    return HC_OK;
}

/* Waits for the context's work and closes its streams. Its handle is left to the caller. */
static hc_status end_context(hc_context *context) {
    HC_TRY(hc_device_finish(context->device, context));
    if (atomic_exchange(&context->ended, true)) return HC_OK;
    hc_device_close_streams(context->device, context);
    if (context->workspace_pool) hc_pool_trim(context->workspace_pool, 0);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(context, link);
    hc_census_set_open(context->device, !LIST_EMPTY(&devices[context->device].contexts));
    pthread_mutex_unlock(&lock);
    hc_release(context);
    return HC_OK;
}

hc_status hc_context_make_current(hc_thread *thread, hc_context *context) {
    HC_REQUIRE(!context->ended, HC_NO_CONTEXT, "context %p ended when device %d was reset",
               context->handle, context->device);
    hc_context *previous = thread->context;
    thread->context = hc_retain(context);
    hc_release(previous);
    return HC_OK;
}

static hc_status enter_primary_locked(hc_thread *thread, int id) {
    device *d = &devices[id];
    if (!d->primary) HC_TRY(create_context_locked(id, &d->primary));
    return hc_context_make_current(thread, d->primary);
}

hc_status hc_context_current(hc_thread *thread, hc_context **context) {
    int default_device = thread->context ? HC_NO_DEFAULT_DEVICE : hc_default_device;
    if (default_device != HC_NO_DEFAULT_DEVICE)
        HC_TRY(HC_LOCKED(&lock, enter_primary_locked(thread, default_device)));

    HC_REQUIRE(
        thread->context, HC_NO_CONTEXT,
        "this thread has no context; call aclrtSetDevice or aclrtSetCurrentContext on it first");
    HC_REQUIRE(!thread->context->ended, HC_NO_CONTEXT,
               "this thread's context was destroyed, or its device was reset");
    *context = thread->context;
    return HC_OK;
}

hc_status hc_device_current(hc_thread *thread, int *id) {
    int default_device = hc_default_device;
    if (!thread->context && default_device != HC_NO_DEFAULT_DEVICE) {
        *id = default_device;
        return HC_OK;
    }

    hc_context *context;
    HC_TRY(hc_context_current(thread, &context));
    *id = context->device;
    return HC_OK;
}

hc_status hc_context_create(hc_thread *thread, int id, void **handle) {
    hc_context *context;
    pthread_mutex_lock(&lock);
    hc_status status = create_context_locked(id, &context);
    if (status == HC_OK) {
        *handle = context->handle;
        status = hc_context_make_current(thread, context);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

hc_status hc_context_destroy(hc_context *context) {
    pthread_mutex_lock(&lock);
    bool primary = devices[context->device].primary == context;
    pthread_mutex_unlock(&lock);
    HC_REQUIRE(!primary, HC_BAD_ARGUMENT, "the default context ends only with aclrtResetDevice");

    HC_TRY(end_context(context));
    return hc_handle_close(HC_HANDLE_CONTEXT, context->handle) ? HC_OK : HC_DESTROYED;
}

hc_status hc_device_set(hc_thread *thread, int id) {
    pthread_mutex_lock(&lock);
    hc_status status = enter_primary_locked(thread, id);
    if (status == HC_OK) devices[id].set_count++;
    pthread_mutex_unlock(&lock);
    return status;
}

/* With a reference for the caller, or NULL. */
static hc_context *find_doomed(device *d) {
    hc_context *context;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (context, &d->contexts, link)
        if (context->is_doomed && !context->ended) break;
    hc_retain(context);
    pthread_mutex_unlock(&lock);
    return context;
}

hc_status hc_device_reset(int id, bool force) {
    device *d = &devices[id];
    hc_context *context, *primary = NULL;

    pthread_mutex_lock(&lock);
    bool ends = force || d->set_count <= 1;
    d->set_count = ends ? 0 : d->set_count - 1;
    if (ends) {
        LIST_FOREACH (context, &d->contexts, link) context->is_doomed = true;
        primary = hc_retain(d->primary);
        d->primary = NULL;
        hc_device_end_peer_access(id);
    }
    pthread_mutex_unlock(&lock);

    if (primary) hc_handle_close(HC_HANDLE_CONTEXT, primary->handle);
    hc_release(primary);

    hc_status status = HC_OK;
    while (ends && status == HC_OK && (context = find_doomed(d))) {
        status = end_context(context);
        hc_release(context);
    }
    return status;
}

bool hc_device_is_active(int id) {
    pthread_mutex_lock(&lock);
    bool active = devices[id].primary != NULL;
    pthread_mutex_unlock(&lock);
    return active;
}
