/* A scope for a test's calls. It skips them after the first failure, and at its end releases what
 * they made, however far they got.
 * Scopes assert nothing, so they can run on any thread, and while allocations fail. */
#pragma once

#include "support.h"

typedef struct test_scope {
    aclError status;
    char message[512]; /* of the failure */
    size_t count;
    struct resource {
        aclError (*release)(void *);
        void *handle;
    } resources[64];
} test_scope;

/* The status of a scope that got a wrong result, or could not release something. */
enum { SCOPE_MISBEHAVED = -1 };

static inline bool is_going(const test_scope *t) {
    return t->status == ACL_SUCCESS;
}

/* Keeps the first failure. */
void note_status(test_scope *t, aclError status);
void misbehave(test_scope *t, const char *what);

/* These evaluate their arguments only while the scope is going. */
#define STEP(t, call) (is_going(t) ? note_status(t, call) : (void)0)
#define EXPECT(t, condition) (!is_going(t) || (condition) ? (void)0 : misbehave(t, #condition))
/* For a call that gives a status, and fills in the handle. */
#define MAKE(t, call, release, handle) (STEP(t, call), is_going(t) ? own(t, release, handle) : NULL)
/* For a call that gives the handle, or NULL. */
#define TAKE(t, call, release) (is_going(t) ? own(t, release, call) : NULL)

void *own(test_scope *t, aclError (*release)(void *), void *handle);
/* Releases everything, the newest first, and gives the status. */
aclError end_scope(test_scope *t);

aclrtContext scope_context(test_scope *t, int device);
aclrtStream scope_stream(test_scope *t);
aclrtEvent scope_event(test_scope *t);
void *scope_memory(test_scope *t, size_t size); /* on the device */
/* Capture that leaves other threads alone. It must be ended even if the scope has failed. */
void begin_capture(test_scope *t, aclrtStream stream);
aclmdlRI end_capture(test_scope *t, aclrtStream stream);

/* The path of a file in tests/data. */
typedef struct data_path {
    char text[4096];
} data_path;
data_path stored(const char *name);
