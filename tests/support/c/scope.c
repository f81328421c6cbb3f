#include "scope.h"

void note_status(test_scope *t, aclError status) {
    if (status == ACL_SUCCESS || !is_going(t)) return;
    t->status = status;
    snprintf(t->message, sizeof t->message, "%s", aclGetRecentErrMsg());
}

void misbehave(test_scope *t, const char *what) {
    t->status = SCOPE_MISBEHAVED;
    snprintf(t->message, sizeof t->message, "%s", what);
}

void *own(test_scope *t, aclError (*release)(void *), void *handle) {
    if (t->count == sizeof t->resources / sizeof *t->resources) abort();
    if (handle)
        t->resources[t->count++] = (struct resource){release, handle};
    else
        note_status(t, aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
    return handle;
}

aclError end_scope(test_scope *t) {
    while (t->count > 0) {
        struct resource last = t->resources[--t->count];
        if (last.release(last.handle) != ACL_SUCCESS) misbehave(t, aclGetRecentErrMsg());
    }
    return t->status;
}

aclrtContext scope_context(test_scope *t, int device) {
    aclrtContext context = NULL;
    return MAKE(t, aclrtCreateContext(&context, device), aclrtDestroyContext, context);
}

aclrtStream scope_stream(test_scope *t) {
    aclrtStream stream = NULL;
    aclrtContext context = NULL;
    STEP(t, aclrtGetCurrentContext(&context));
    MAKE(t, aclrtCreateStream(&stream), aclrtDestroyStreamForce, stream);
    TAKE(t, context, aclrtSetCurrentContext); /* a stream can only be destroyed in its context */
    return stream;
}

aclrtEvent scope_event(test_scope *t) {
    aclrtEvent event = NULL;
    return MAKE(t, aclrtCreateEvent(&event), aclrtDestroyEvent, event);
}

void *scope_memory(test_scope *t, size_t size) {
    void *memory = NULL;
    return MAKE(t, aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST), aclrtFree, memory);
}

void begin_capture(test_scope *t, aclrtStream stream) {
    STEP(t, aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL));
}

aclmdlRI end_capture(test_scope *t, aclrtStream stream) {
    aclmdlRI graph = NULL;
    if (stream) note_status(t, aclmdlRICaptureEnd(stream, &graph));
    return graph ? own(t, aclmdlRIDestroy, graph) : NULL;
}

data_path stored(const char *name) {
    data_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", DATA_FOLDER, name);
    return path;
}
