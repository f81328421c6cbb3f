/* From a call's arguments to a task on its stream. The lists are copied, and the task keeps the
 * buffers and the communicator. Blocks only as hc_stream_submit does. A failure queues nothing. */
#pragma once

#include "comm/comm.h"

/* One of a collective's two buffers. Lists have an entry for each rank, in elements. */
typedef struct hc_buffer_argument {
    const void *address;
    uint64_t count;          /* unless there are counts by rank */
    const uint64_t *counts;  /* `count_stride` apart */
    const uint64_t *offsets; /* or NULL for packed blocks */
    size_t count_stride;
} hc_buffer_argument;

hc_status hc_comm_submit_collective(hc_comm *comm, hc_stream *stream, hc_comm_signature signature,
                                    hc_buffer_argument send, hc_buffer_argument recv);
hc_status hc_comm_submit_messages(hc_comm *comm, hc_stream *stream, hc_request_kind kind,
                                  const HcclSendRecvItem *items, size_t count);
