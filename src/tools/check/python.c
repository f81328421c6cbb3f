/* Python's stack, through the public interface of whichever interpreter the process has. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tools/check/site.h"

// clang-format off
#define FUNCTIONS(X) \
    X(int, Py_IsInitialized, void) X(void *, PyGILState_GetThisThreadState, void) \
    X(int, PyGILState_Check, void) X(int, PyGILState_Ensure, void) X(void, PyGILState_Release, int) \
    X(void *, PyEval_GetFrame, void) X(void *, PyFrame_GetBack, void *) \
    X(void *, PyFrame_GetCode, void *) X(int, PyFrame_GetLineNumber, void *) \
    X(void *, PyObject_GetAttrString, void *, const char *) \
    X(const char *, PyUnicode_AsUTF8, void *) X(void, PyErr_Clear, void) \
    X(void, Py_IncRef, void *) X(void, Py_DecRef, void *)
// clang-format on

#define X(result, name, ...) static result (*name)(__VA_ARGS__);
FUNCTIONS(X)
#undef X

static bool has_python;

static void find_python(void) {
    has_python = true;
#define X(result, name, ...) has_python &= (*(void **)&name = dlsym(RTLD_DEFAULT, #name)) != NULL;
    FUNCTIONS(X)
#undef X
}

/* The code object keeps the text alive. */
static const char *text_of(void *code, const char *attribute) {
    void *value = PyObject_GetAttrString(code, attribute);
    const char *text = value ? PyUnicode_AsUTF8(value) : NULL;
    if (!text) PyErr_Clear();
    Py_DecRef(value);
    return text && !strpbrk(text, "\t\n") ? text : "?";
}

void hc_python_frames(char *text, size_t size, bool may_take_lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    *text = 0;
    if (!has_python || !Py_IsInitialized() || !PyGILState_GetThisThreadState() ||
        !(may_take_lock || PyGILState_Check()))
        return;

    int state = PyGILState_Ensure();
    void *frame = PyEval_GetFrame();
    Py_IncRef(frame);
    for (size_t used = 0; frame;) {
        void *code = PyFrame_GetCode(frame);
        size_t length =
            (size_t)snprintf(text + used, size - used, "%d\t%s\t%s\n", PyFrame_GetLineNumber(frame),
                             text_of(code, "co_name"), text_of(code, "co_filename"));
        bool fits = length < size - used;
        used += fits ? length : 0;
        text[used] = 0;

        void *caller = fits ? PyFrame_GetBack(frame) : NULL;
        Py_DecRef(code);
        Py_DecRef(frame);
        frame = caller;
    }

    PyGILState_Release(state);
}
