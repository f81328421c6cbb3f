/* torch_npu polls events to recycle memory, events and finished collectives. An answer of
 * "complete" orders all that the thread does next, and would hide the program's missing wait in the
 * runs where the stream happened to be quick. So it is told "not yet", as a slow device would tell
 * it, for long enough that a step of the program goes by. */
#include "tools/check/queries.h"

#include "tools/check/caller.h"
#include "tools/check/python.h"
#include "tools/check/task_queue.h"

enum { MOST_REFUSALS = 64, STREAM_BUCKETS = 32 };
#define LONGEST_REFUSAL (3 * HC_SECOND)

/* What one thread has been told of one stream, since it was last told the truth. */
typedef struct refusals {
    unsigned count;
    int64_t since;
} refusals;

static _Thread_local refusals by_stream[STREAM_BUCKETS];
/* The buckets that get true answers until the next other call, so that their backlog is recycled.
 */
static _Thread_local uint32_t draining;

static bool is_for_the_program(void) {
    if (!hc_python_is_found() || !hc_site_is_in_framework(hc_caller().site)) return true;
    const hc_python_stack *stack = hc_python_stack_here();
    return stack && stack->depth > 0 && stack->frames[0]->polls;
}

static bool is_refused(const hc_stamp *stamp) {
    uint32_t bucket = stamp->slot % STREAM_BUCKETS, bit = UINT32_C(1) << bucket;
    refusals *told = &by_stream[bucket];
    if (draining & bit || is_for_the_program()) return false;
    if (hc_stamp_witnessed(*stamp)) {
        told->count = 0;
        return false;
    }

    if (told->count++ == 0) told->since = hc_now();
    if (told->count <= MOST_REFUSALS && hc_now() - told->since < LONGEST_REFUSAL) return true;
    told->count = 0;
    draining |= bit;
    return false;
}

void hc_queries_answer(const hc_stamp *stamp, bool *is_complete) {
    if (is_refused(stamp)) *is_complete = false;
    /* What is queued already must not be ordered by the answer. */
    if (*is_complete) hc_task_queue_catch_up();
}

void hc_queries_interrupt(void) {
    draining = 0;
}
