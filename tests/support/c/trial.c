#include "trial.h"

void note_status(trial *t, aclError status) {
    if (status == ACL_SUCCESS || !is_going(t)) return;
    t->status = status;
    snprintf(t->message, sizeof t->message, "%s", aclGetRecentErrMsg());
}

void misbehave(trial *t, const char *what) {
    t->status = TRIAL_MISBEHAVED;
    snprintf(t->message, sizeof t->message, "%s", what);
}

void *own(trial *t, aclError (*release)(void *), void *handle) {
    if (t->count == sizeof t->possessions / sizeof *t->possessions) abort();
    if (handle)
        t->possessions[t->count++] = (struct possession){release, handle};
    else
        note_status(t, aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
    return handle;
}

aclError end_trial(trial *t) {
    while (t->count > 0) {
        struct possession last = t->possessions[--t->count];
        if (last.release(last.handle) != ACL_SUCCESS) misbehave(t, aclGetRecentErrMsg());
    }
    return t->status;
}

aclrtContext trial_context(trial *t, int device) {
    aclrtContext context = NULL;
    return MAKE(t, aclrtCreateContext(&context, device), aclrtDestroyContext, context);
}

aclrtStream trial_stream(trial *t) {
    aclrtStream stream = NULL;
    aclrtContext context = NULL;
    STEP(t, aclrtGetCurrentContext(&context));
    MAKE(t, aclrtCreateStream(&stream), aclrtDestroyStreamForce, stream);
    TAKE(t, context, aclrtSetCurrentContext); /* a stream can only be destroyed in its context */
    return stream;
}

aclrtEvent trial_event(trial *t) {
    aclrtEvent event = NULL;
    return MAKE(t, aclrtCreateEvent(&event), aclrtDestroyEvent, event);
}

void *trial_memory(trial *t, size_t size) {
    void *memory = NULL;
    return MAKE(t, aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST), aclrtFree, memory);
}

void begin_capture(trial *t, aclrtStream stream) {
    STEP(t, aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL));
}

aclmdlRI end_capture(trial *t, aclrtStream stream) {
    aclmdlRI graph = NULL;
    if (stream) note_status(t, aclmdlRICaptureEnd(stream, &graph));
    return graph ? own(t, aclmdlRIDestroy, graph) : NULL;
}

data_path stored(const char *name) {
    data_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", DATA_FOLDER, name);
    return path;
}
