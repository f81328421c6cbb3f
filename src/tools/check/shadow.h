/* What the checker keeps for each allocation. All of it is under the checker's lock.
 *
 * The program gets an address of its own for the memory (view.h). It stays reserved long after the
 * free, so a stale pointer never names a newer allocation. */
#pragma once

#include "tools/check/finding.h"
#include "tools/check/intervals.h"
#include "tools/check/shape.h"
#include "tools/check/view.h"

/* No hook runs on a thread that holds it, since hooks take it too. */
void hc_check_lock(void);
void hc_check_unlock(void);

/* The payload of a freed range. */
typedef struct hc_loss {
    hc_actor by;
    bool is_mapped_again;
} hc_loss;

/* Which bytes hold data, by their offsets in the allocation. */
typedef struct hc_contents {
    hc_intervals written;
    hc_intervals leftovers; /* of those, the ones that were last a workspace */
} hc_contents;

typedef struct hc_shadow {
    hc_allocation *allocation; /* NULL once it has ended */
    hc_memory_kind kind;
    int device; /* -1 if any may use it */
    char *address;
    size_t size;
    hc_view view; /* zero for registered memory */
    hc_actor made_by;
    bool is_shared;     /* with other processes */
    bool holds_tensors; /* it is a segment of torch_npu's caching allocator */
    hc_contents contents;
    /* By offset. The payloads of the last two are in blocks.h. */
    hc_intervals freed, heaps, blocks, released;
    RB_HEAD(hc_history, hc_past_access) history;
    TAILQ_HEAD(hc_past_list, hc_past_access) by_age, summaries; /* together, the history again */
    size_t remembered;                                          /* the length of the first */
    struct hc_guards *guards;
    TAILQ_ENTRY(hc_shadow) pinned_link; /* guard.c lists live pinned memory */
    STAILQ_ENTRY(hc_shadow) ended_link;
} hc_shadow;

/* For the observer. These take the lock themselves, as those of bounds.c do. */
void hc_shadow_added(hc_allocation *allocation);
void hc_shadow_changed(hc_allocation *allocation, hc_memory_change change, size_t offset,
                       size_t size);
void hc_shadow_ended(hc_allocation *allocation);

/* NULL for pageable memory, or if the checker had no memory for one. */
static inline hc_shadow *hc_shadow_of(const hc_allocation *allocation) {
    return allocation ? allocation->slots[HC_CHECKER] : NULL;
}

/* Of memory that host code may touch, as in "pinned memory". */
static inline const char *hc_shadow_kind_word(const hc_shadow *shadow) {
    return shadow->kind == HC_MEMORY_DEVICE ? "device" : "pinned";
}

/* Also finds an address a little past the end. */
hc_shadow *hc_shadow_at(const void *address);
void hc_shadows_visit(void (*visit)(hc_shadow *shadow));
const hc_loss *hc_shadow_loss(hc_shadow *shadow, size_t low, size_t high);

/* Adds the allocation to a finding. */
void hc_finding_add_allocation(json_t *finding, const hc_shadow *shadow);
void hc_report_use_after_free(const hc_shadow *shadow, hc_actor user, const hc_loss *loss);

/* ---- bounds.c: the spans that calls name ---- */

void hc_bounds_padded(const void *address, size_t size);
void hc_bounds_span_named(const void *address, size_t span, bool starts_in_use, hc_status *outcome);
/* A span that was refused is only a finding if the call failed: some calls merely ask. */
void hc_bounds_conclude_call(bool has_failed);

/* ---- history.c: the accesses that have happened ---- */

typedef enum hc_use_kind { HC_USE_READ, HC_USE_WRITE, HC_USE_SIGNAL } hc_use_kind;

/* One access, as it happens. */
typedef struct hc_use {
    hc_shadow *shadow;
    struct hc_block *block; /* or NULL */
    hc_shape shape;
    hc_use_kind kind;
    hc_actor actor;
    const hc_moment *moment;
} hc_use;

void hc_history_add(const hc_use *use);
/* Reports the accesses in a range that this thread has not waited for. */
void hc_history_check_free(hc_shadow *shadow, size_t low, size_t high, const hc_loss *loss);
/* Drops those in a range that are over, or with `all`, every one. */
void hc_history_forget(hc_shadow *shadow, size_t low, size_t high, bool all);
/* Orders a value wait after the writes to its word. */
void hc_history_merge_writes(hc_shadow *shadow, size_t offset, hc_stamp waiter);

/* ---- written.c ---- */

void hc_contents_clear(hc_contents *contents);
/* The moment may be NULL, if no task made the write. */
void hc_written_add(const hc_use *write);
void hc_written_check(const hc_use *read);
/* Around a launch. The first gives whether the workspace is a tensor that holds data. */
bool hc_written_begin_workspace(const hc_use *use);
void hc_written_end_workspace(const hc_use *use, bool has_spoiled_a_tensor);

/* Reports the reads of unwritten bytes that are still in doubt: in one allocation, or all. */
void hc_written_report_doubts(const hc_shadow *only);
/* Only those with which nothing that this thread goes on to queue could race. */
void hc_written_report_certain(void);
