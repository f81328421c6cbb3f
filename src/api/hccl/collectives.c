#include "api/hccl/call.h"
#include "base/rules.h"

#define NONE HC_NOT_GIVEN
#define PLAIN(start, elements) ((hc_buffer_argument){.address = (start), .count = (elements)})
#define LISTED(start, lengths, displacements)                                                      \
    ((hc_buffer_argument){                                                                         \
        .address = (start), .counts = (lengths), .offsets = (displacements), .count_stride = 1})

static hc_comm_signature signature(hc_request_kind kind, uint64_t count, uint32_t type,
                                   uint32_t reduction, uint32_t root) {
    return (hc_comm_signature){.kind = kind,
                               .type = type,
                               .reduction = reduction,
                               .root = root,
                               .count = count,
                               .direction = HC_UNDIRECTED};
}

static hc_status check_chip_rules(hc_comm_signature s) {
    bool is_uneven = s.kind == HC_AllGatherV || s.kind == HC_ReduceScatterV;
    HC_OBEY(&hc_rule_uneven_collectives, !is_uneven, "this is %s", hc_request_name(s.kind));
    if (s.reduction == NONE) return HC_OK;

    bool is_unsigned = s.type == HCCL_DATA_TYPE_UINT8 || s.type == HCCL_DATA_TYPE_UINT16 ||
                       s.type == HCCL_DATA_TYPE_UINT32;
    bool needs_a_950 = s.type == HCCL_DATA_TYPE_UINT64 || s.type == HCCL_DATA_TYPE_FP64;

    const char *type = hc_comm_type_name(s.type);
    HC_OBEY(&hc_rule_reduction_types, !is_unsigned && !needs_a_950, "dataType is %s", type);
    HC_OBEY(&hc_rule_unsigned_reductions, !is_unsigned, "dataType is %s", type);
    return HC_OK;
}

static HcclResult finish(hc_call *call, hc_comm_signature s, hc_buffer_argument send,
                         hc_buffer_argument recv, HcclComm comm, aclrtStream stream) {
    hc_comm *c = hc_arg(call, HC_HANDLE_COMM, comm);
    hc_stream *queue = hc_arg_any_stream(call, stream);
    HC_STEP(call, check_chip_rules(s));
    return HC_FINISH(call, hc_comm_submit_collective(c, queue, s, send, recv));
}

/* For the calls that have one count for both buffers. */
static HcclResult regular(hc_comm_signature s, void *send, void *recv, HcclComm comm,
                          aclrtStream stream) {
    hc_call call = hc_hccl_begin(hc_request_name(s.kind));
    return finish(&call, s, PLAIN(send, s.count), PLAIN(recv, s.count), comm, stream);
}

HcclResult HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream) {
    return regular(signature(HC_AllReduce, count, dataType, op, NONE), sendBuf, recvBuf, comm,
                   stream);
}

HcclResult HcclReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream) {
    return regular(signature(HC_Reduce, count, dataType, op, root), sendBuf, recvBuf, comm, stream);
}

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream) {
    return regular(signature(HC_Broadcast, count, dataType, NONE, root), NULL, buf, comm, stream);
}

HcclResult HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream) {
    return regular(signature(HC_AllGather, sendCount, dataType, NONE, NONE), sendBuf, recvBuf, comm,
                   stream);
}

HcclResult HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream) {
    return regular(signature(HC_ReduceScatter, recvCount, dataType, op, NONE), sendBuf, recvBuf,
                   comm, stream);
}

HcclResult HcclScatter(void *sendBuf, void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                       uint32_t root, HcclComm comm, aclrtStream stream) {
    return regular(signature(HC_Scatter, recvCount, dataType, NONE, root), sendBuf, recvBuf, comm,
                   stream);
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
    return regular(signature(HC_Barrier, 0, NONE, NONE, NONE), NULL, NULL, comm, stream);
}

HcclResult HcclAllGatherV(void *sendBuf, uint64_t sendCount, void *recvBuf, const void *recvCounts,
                          const void *recvDispls, HcclDataType dataType, HcclComm comm,
                          aclrtStream stream) {
    hc_call call = hc_hccl_begin(__func__);
    HC_NOT_NULL(&call, recvCounts);
    HC_NOT_NULL(&call, recvDispls);
    return finish(&call, signature(HC_AllGatherV, 0, dataType, NONE, NONE),
                  PLAIN(sendBuf, sendCount), LISTED(recvBuf, recvCounts, recvDispls), comm, stream);
}

HcclResult HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream) {
    hc_call call = hc_hccl_begin(__func__);
    HC_NOT_NULL(&call, sendCounts);
    HC_NOT_NULL(&call, sendDispls);
    return finish(&call, signature(HC_ReduceScatterV, 0, dataType, op, NONE),
                  LISTED(sendBuf, sendCounts, sendDispls), PLAIN(recvBuf, recvCount), comm, stream);
}

static hc_call begin_exchange(const char *name, HcclDataType sendType, HcclDataType recvType) {
    hc_call call = hc_hccl_begin(name);
    HC_EXPECT(&call, sendType == recvType, "sendType is %s, and recvType is %s",
              hc_comm_type_name(sendType), hc_comm_type_name(recvType));
    return call;
}

HcclResult HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void *recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream) {
    hc_call call = begin_exchange(__func__, sendType, recvType);
    HC_EXPECT(&call, sendCount == recvCount, "sendCount is %llu, and recvCount is %llu",
              (unsigned long long)sendCount, (unsigned long long)recvCount);
    return finish(&call, signature(HC_AlltoAll, sendCount, sendType, NONE, NONE),
                  PLAIN(sendBuf, sendCount), PLAIN(recvBuf, recvCount), comm, stream);
}

HcclResult HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sdispls,
                         HcclDataType sendType, const void *recvBuf, const void *recvCounts,
                         const void *rdispls, HcclDataType recvType, HcclComm comm,
                         aclrtStream stream) {
    hc_call call = begin_exchange(__func__, sendType, recvType);
    HC_VERIFY(&call, sendCounts && sdispls && recvCounts && rdispls, HC_NULL_ARGUMENT,
              "a list of counts or displacements is NULL");
    return finish(&call, signature(HC_AlltoAllV, 0, sendType, NONE, NONE),
                  LISTED(sendBuf, sendCounts, sdispls), LISTED(recvBuf, recvCounts, rdispls), comm,
                  stream);
}

HcclResult HcclAlltoAllVC(const void *sendBuf, const void *sendCountMatrix, HcclDataType sendType,
                          const void *recvBuf, HcclDataType recvType, HcclComm comm,
                          aclrtStream stream) {
    hc_call call = begin_exchange(__func__, sendType, recvType);
    const hc_comm *c = hc_arg(&call, HC_HANDLE_COMM, comm);
    if (HC_NOT_NULL(&call, sendCountMatrix) != HC_OK) return hc_call_end(&call);

    /* This rank sends what its row says, and receives what its column says. */
    const uint64_t *matrix = sendCountMatrix;
    hc_buffer_argument send = LISTED(sendBuf, matrix + (size_t)c->rank * c->size, NULL);
    hc_buffer_argument recv = {
        .address = recvBuf, .counts = matrix + c->rank, .count_stride = c->size};
    return finish(&call, signature(HC_AlltoAllVC, 0, sendType, NONE, NONE), send, recv, comm,
                  stream);
}
