/* Sends, receives, and the groups that make one batch of them. Collectives never block the host,
 * so a group has no need to hold them back. */
#include "api/hccl/call.h"

typedef struct batch {
    hc_comm *comm;
    hc_stream *stream;
    HC_VECTOR(HcclSendRecvItem) items;
} batch;

static _Thread_local struct {
    unsigned depth;
    HC_VECTOR(batch) batches;
} group;

/* NULL if there is none yet, and no memory for one. */
static batch *batch_for(hc_comm *comm, hc_stream *stream) {
    HC_FOREACH (b, &group.batches)
        if (b->comm == comm && b->stream == stream) return b;

    if (HC_PUSH(&group.batches, (batch){.comm = comm, .stream = stream}) != HC_OK) return NULL;
    hc_retain(comm);
    hc_retain(stream);
    return &group.batches.items[group.batches.count - 1];
}

static hc_status hold_back(hc_comm *comm, hc_stream *stream, const HcclSendRecvItem *items,
                           size_t count) {
    batch *b = batch_for(comm, stream);
    if (!b) return HC_NO_MEMORY;
    HC_TRY(HC_RESERVE(&b->items, b->items.count + count));
    for (size_t i = 0; i < count; i++) b->items.items[b->items.count++] = items[i];
    return HC_OK;
}

static HcclResult submit(hc_request_kind kind, const HcclSendRecvItem *sendRecvInfo, size_t count,
                         HcclComm comm, aclrtStream stream) {
    hc_call call = hc_hccl_begin(hc_request_name(kind));
    hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    hc_stream *queue = hc_arg_any_stream(&call, stream);
    if (count) HC_NOT_NULL(&call, sendRecvInfo);
    return HC_FINISH(&call, group.depth
                                ? hold_back(c, queue, sendRecvInfo, count)
                                : hc_comm_submit_messages(c, queue, kind, sendRecvInfo, count));
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream) {
    HcclSendRecvItem item = {.sendRecvType = HCCL_SEND,
                             .buf = sendBuf,
                             .count = count,
                             .dataType = dataType,
                             .remoteRank = destRank};
    return submit(HC_Send, &item, 1, comm, stream);
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream) {
    HcclSendRecvItem item = {.sendRecvType = HCCL_RECV,
                             .buf = recvBuf,
                             .count = count,
                             .dataType = dataType,
                             .remoteRank = srcRank};
    return submit(HC_Recv, &item, 1, comm, stream);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem *sendRecvInfo, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream) {
    return submit(HC_BatchSendRecv, sendRecvInfo, itemNum, comm, stream);
}

HcclResult HcclGroupStart(void) {
    hc_call call = hc_hccl_begin(__func__);
    if (hc_call_ok(&call)) group.depth++;
    return hc_call_end(&call);
}

HcclResult HcclGroupEnd(void) {
    hc_call call = hc_hccl_begin(__func__);
    HC_EXPECT(&call, group.depth > 0, "this thread has no group open");
    if (!hc_call_ok(&call) || --group.depth > 0) return hc_call_end(&call);

    for (size_t i = 0; i < group.batches.count; i++) {
        batch *b = &group.batches.items[i];
        HC_STEP(&call, hc_comm_submit_messages(b->comm, b->stream, HC_BatchSendRecv, b->items.items,
                                               b->items.count));
        hc_free(b->items.items);
        hc_release(b->comm);
        hc_release(b->stream);
    }

    hc_free(group.batches.items);
    memset(&group, 0, sizeof group);
    return hc_call_end(&call);
}
