/* An eager program: what one call of an operator became, and where the caller's tensors now are.
 * sink.h builds it. Nothing here blocks, and its owner keeps rebinding apart from launching. */
#pragma once

#include "ops/program.h"

/* The slots. A constant's offset is its address. Binding i is slot HC_FIRST_BINDING + i, whose
 * offsets count from the lowest byte of the view. */
enum { HC_CONSTANT_SLOT, HC_WORKSPACE_SLOT, HC_FIRST_BINDING };

/* One of the caller's tensors, as an input or as an output. One that is changed in place has a
 * binding of each kind. */
typedef struct hc_binding {
    const char *name;
    hc_tensor view; /* with no data. It is absent for a NULL argument. */
    char *storage;  /* may be NULL until the launch */
    int64_t start;  /* of the view in the storage, in bytes */
    bool is_output;
    /* Two bindings that have no storage yet overlap only if they have the same descriptor. */
    const void *descriptor;
    size_t argument, member; /* its place in the call, and in a list */

    /* From the sink. */
    size_t alignment; /* that the steps need, or 0 if none touches it */
    size_t reads_end; /* no step from this one on reads it */
} hc_binding;

typedef struct hc_eager_program {
    hc_program *steps;
    HC_VECTOR(hc_binding) bindings;
    size_t workspace;
    bool was_rebound; /* so the overlaps may not be those that it was built for */
} hc_eager_program;

/* A task that holds the memory as it is bound now. Fails if some of it is missing or misaligned,
 * or overlaps in a way that would change the result. */
hc_status hc_eager_launch(const hc_eager_program *program, void *workspace, size_t size,
                          hc_task **task);
/* Queues such a task, with a workspace from the stream's context. */
hc_status hc_eager_submit(const hc_eager_program *program, hc_stream *stream);
void hc_eager_program_clear(hc_eager_program *program);

static inline uintptr_t hc_binding_address(const hc_binding *binding) {
    return (uintptr_t)binding->storage + (uintptr_t)binding->start;
}

static inline uintptr_t hc_binding_lowest_address(const hc_binding *binding, size_t *span) {
    size_t before;
    *span = hc_span(&binding->view, &before);
    return hc_binding_address(binding) - before;
}
