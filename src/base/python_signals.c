#include "base/python_signals.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

// clang-format off
#define FUNCTIONS(X) \
    X(int, Py_IsInitialized, void) X(void *, PyGILState_GetThisThreadState, void) \
    X(int, PyGILState_Ensure, void) X(void, PyGILState_Release, int) \
    X(int, PyErr_CheckSignals, void) X(void, PyErr_SetInterrupt, void) \
    X(int, _PyOS_InterruptOccurred, void *) X(int, Py_AddPendingCall, int (*)(void *), void *) \
    X(void, PyErr_Fetch, void **, void **, void **) X(void, PyErr_Restore, void *, void *, void *)
// clang-format on

static struct {
#define X(result, name, ...) result (*call##name)(__VA_ARGS__);
    FUNCTIONS(X)
#undef X
} python;
static bool has_python;

/* What a handler raised, until Python takes it back. Only the main thread uses it. */
static struct exception { void *type, *value, *traceback; } raised;

static void find_python(void) {
    has_python = true;
#define X(result, name, ...)                                                                       \
    has_python &= (*(void **)&python.call##name = dlsym(RTLD_DEFAULT, #name)) != NULL;
    FUNCTIONS(X)
#undef X
}

static int raise_again(void *unused) {
    (void)unused;
    python.callPyErr_Restore(raised.type, raised.value, raised.traceback);
    raised = (struct exception){0};
    return -1;
}

/* It needs no interpreter lock. Looking clears the flag, so it is set again. */
static bool is_ctrl_c_pending(void *thread_state) {
    if (!python.call_PyOS_InterruptOccurred(thread_state)) return false;
    python.callPyErr_SetInterrupt();
    return true;
}

bool hc_python_handles_signals_here(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (gettid() != getpid()) return false;
    pthread_once(&once, find_python);
    return has_python && python.callPy_IsInitialized();
}

bool hc_python_handle_signals(bool was_signalled) {
    if (!hc_python_handles_signals_here()) return false;
    if (raised.type) return true;

    /* The interpreter's lock is taken only for a signal: our caller may hold a lock that its
     * owner is waiting for. */
    void *thread_state = python.callPyGILState_GetThisThreadState();
    if (!thread_state || !(was_signalled || is_ctrl_c_pending(thread_state))) return false;

    int lock_state = python.callPyGILState_Ensure();
    if (python.callPyErr_CheckSignals() != 0) {
        python.callPyErr_Fetch(&raised.type, &raised.value, &raised.traceback);
        python.callPy_AddPendingCall(raise_again, NULL);
    }
    python.callPyGILState_Release(lock_state);
    return raised.type != NULL;
}
