/* A trial: work that stops at its first failure, and releases what it made however far it got.
 * Trials assert nothing, so they can run on any thread, and while allocations fail. */
#pragma once

#include "support.h"

typedef struct trial {
    aclError status;
    char message[512]; /* of the failure */
    size_t count;
    struct possession {
        aclError (*release)(void *);
        void *handle;
    } possessions[64];
} trial;

/* The status of a trial that got a wrong result, or could not release something. */
enum { TRIAL_MISBEHAVED = -1 };

static inline bool is_going(const trial *t) {
    return t->status == ACL_SUCCESS;
}

/* Keeps the first failure. */
void note_status(trial *t, aclError status);
void misbehave(trial *t, const char *what);

/* These evaluate their arguments only while the trial is going. */
#define STEP(t, call) (is_going(t) ? note_status(t, call) : (void)0)
#define EXPECT(t, condition) (!is_going(t) || (condition) ? (void)0 : misbehave(t, #condition))
/* For a call that gives a status, and fills in the handle. */
#define MAKE(t, call, release, handle) (STEP(t, call), is_going(t) ? own(t, release, handle) : NULL)
/* For a call that gives the handle, or NULL. */
#define TAKE(t, call, release) (is_going(t) ? own(t, release, call) : NULL)

void *own(trial *t, aclError (*release)(void *), void *handle);
/* Releases everything, the newest first, and gives the status. */
aclError end_trial(trial *t);

aclrtContext trial_context(trial *t, int device);
aclrtStream trial_stream(trial *t);
aclrtEvent trial_event(trial *t);
void *trial_memory(trial *t, size_t size); /* on the device */
/* Capture that leaves other threads alone. It must be ended even if the trial has failed. */
void begin_capture(trial *t, aclrtStream stream);
aclmdlRI end_capture(trial *t, aclrtStream stream);

/* The path of a file in tests/data. */
typedef struct data_path {
    char text[4096];
} data_path;
data_path stored(const char *name);
