/* The task that carries a request through a stream, or a graph, to the engine. */
#pragma once

#include "comm/comm.h"
#include "runtime/task.h"

typedef struct hc_comm_task {
    hc_task task;
    hc_comm *comm;
    hc_claim *claim;         /* if it is captured, or needs memory */
    bool is_user;            /* a captured one is a user only while it runs */
    hc_turn turn;            /* of a collective that is not captured */
    hc_comm_request request; /* its lists follow */
} hc_comm_task;

/* It holds a reference to the communicator, and has no accesses yet. NULL if memory runs out. */
hc_comm_task *hc_comm_task_create(hc_comm *comm, hc_comm_signature signature, size_t list_bytes,
                                  size_t most_accesses);
