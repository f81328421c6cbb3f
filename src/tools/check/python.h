/* A thread's own Python stack. It is read without Python's lock, so any lock may be held. */
#pragma once

#include <jansson.h>

#include "tools/check/intern.h"

typedef struct hc_python_frame {
    hc_interned interned;
    int line;
    const char *function, *file;
    bool is_in_program; /* and not in a package or the standard library */
    bool is_in_test_runner;
    bool polls; /* its function names a method that asks whether work is complete */
} hc_python_frame;

typedef struct hc_python_stack {
    hc_interned interned;
    bool reaches_program;
    size_t depth;
    const hc_python_frame *frames[]; /* innermost first, and short of any test runner */
} hc_python_stack;

/* Looks for the interpreter. Without one whose version we know, no thread has a stack. */
void hc_python_find(void);
bool hc_python_is_found(void);
/* Whether the object is the interpreter's own, as its lock is. */
bool hc_python_owns(const void *object);

/* NULL if this thread is running no Python function. */
const hc_python_stack *hc_python_stack_here(void);
/* Adds the frames to a JSON array. */
void hc_python_stack_describe(const hc_python_stack *stack, json_t *frames);
