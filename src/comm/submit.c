#include "comm/submit.h"

#include "comm/schedule.h"
#include "comm/task.h"
#include "runtime/capture.h"
#include "runtime/stream.h"

#define EXPECT(condition, ...) HC_REQUIRE(condition, HC_INVALID, __VA_ARGS__)
#define LARGEST_COUNT (UINT64_C(1) << 44)

/* Up to here, a host thread that is waiting does better to run the task than to sleep. */
enum { LARGEST_BRIEF = 4 << 20 };

static hc_status check_type(uint32_t type) {
    EXPECT(hc_comm_type_size(type), "%u is not a data type", type);
    return HC_OK;
}

static hc_status check_count(uint64_t count) {
    EXPECT(count <= LARGEST_COUNT, "a count or displacement is %llu, which is too large",
           (unsigned long long)count);
    return HC_OK;
}

static hc_status open_piece(hc_comm_task *self, const char *name, const void *base, uint64_t offset,
                            uint64_t count, uint32_t type, hc_access_mode mode, hc_piece *piece) {
    size_t width = hc_comm_type_size(type);
    HC_TRY(check_count(count));
    if (count == 0) return HC_OK;
    HC_TRY(check_count(offset));
    HC_REQUIRE(base, HC_NULL_ARGUMENT, "%s is NULL", name);
    EXPECT(self->request.signature.reduction == HC_NOT_GIVEN || (uintptr_t)base % width == 0,
           "%s, at %p, is not aligned for %s", name, base, hc_comm_type_name(type));

    hc_access *access = &self->task.accesses[self->task.access_count];
    if (hc_place_open_device((const char *)base + offset * width, count * width, &access->place))
        return hc_fail_within(HC_INVALID, "%s", name);
    self->task.access_count++;
    hc_access_set_bytes(access, mode, count * width);
    *piece = (hc_piece){.data = hc_place_data(access->place), .size = count * width};
    return HC_OK;
}

/* How a buffer's blocks relate to the ranks. */
typedef enum cut {
    UNUSED,
    OWN,      /* all of it is this rank's block */
    FOR_ROOT, /* all of it is the root's block, or with no root, rank 0's */
    SHARED,   /* one count, cut evenly if it is large */
    BY_RANK   /* the count, or a list of counts, is for each rank */
} cut;

static hc_status open_listed(hc_comm_task *self, const char *name, const hc_buffer_argument *buffer,
                             hc_access_mode mode, hc_piece *blocks) {
    uint64_t packed = 0;
    for (uint32_t rank = 0; rank < self->comm->size; rank++) {
        uint64_t count = buffer->counts[rank * buffer->count_stride];
        HC_TRY(open_piece(self, name, buffer->address,
                          buffer->offsets ? buffer->offsets[rank] : packed, count,
                          self->request.signature.type, mode, &blocks[rank]));
        packed += count;
    }
    return HC_OK;
}

static hc_status open_blocks(hc_comm_task *self, const char *name, const hc_buffer_argument *buffer,
                             cut how, hc_access_mode mode, hc_piece *blocks) {
    const hc_comm *comm = self->comm;
    const hc_comm_signature *s = &self->request.signature;
    hc_piece whole = {0};
    if (how == UNUSED) return HC_OK;
    if (buffer->counts) return open_listed(self, name, buffer, mode, blocks);
    HC_TRY(check_count(buffer->count));
    HC_TRY(open_piece(self, name, buffer->address, 0,
                      buffer->count * (how == BY_RANK ? comm->size : 1), s->type, mode, &whole));
    if (how == SHARED && !hc_schedule_splits(comm, whole.size)) how = FOR_ROOT;
    if (how == OWN || how == FOR_ROOT) {
        uint32_t root = s->root == HC_NOT_GIVEN ? 0 : s->root;
        blocks[how == OWN ? comm->rank : root] = whole;
        return HC_OK;
    }

    size_t each = how == BY_RANK ? whole.size / comm->size
                                 : hc_round_up((whole.size - 1) / comm->size + 1, 64);
    for (size_t rank = 0, start = 0; start < whole.size; rank++, start += each)
        blocks[rank] =
            (hc_piece){.data = whole.data + start, .size = HC_MIN(each, whole.size - start)};
    return HC_OK;
}

static hc_piece extent_of(const hc_piece *blocks, uint32_t count) {
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (blocks[i].size == 0) continue;
        low = HC_MIN(low, (uintptr_t)blocks[i].data);
        high = HC_MAX(high, (uintptr_t)blocks[i].data + blocks[i].size);
    }
    return high ? (hc_piece){.data = (char *)low, .size = high - low} : (hc_piece){0};
}

static bool overlap(hc_piece a, hc_piece b) {
    return a.size && b.size && a.data < b.data + b.size && b.data < a.data + a.size;
}

/* Block i may be written where it is read. An all-to-all may not: they are different data. */
static bool needs_saving(const hc_comm_request *request, uint32_t size) {
    uint32_t kind = request->signature.kind;
    if (!overlap(extent_of(request->send, size), extent_of(request->recv, size))) return false;
    bool swaps = kind == HC_AlltoAll || kind == HC_AlltoAllV || kind == HC_AlltoAllVC;
    for (uint32_t i = 0; i < size; i++) {
        for (uint32_t j = 0; j < size; j++) {
            bool is_in_place = !swaps && i == j && request->send[i].data == request->recv[j].data;
            if (!is_in_place && overlap(request->send[i], request->recv[j])) return true;
        }
    }
    return false;
}

/* NULL outside a capture, and in the update of a task group. */
static void *graph_handle(hc_stream *stream) {
    void *handle = NULL;
    if (stream->diverted) hc_capture_status(stream, &handle);
    return handle;
}

static hc_status save_input(hc_comm_task *self, hc_stream *stream) {
    hc_comm_request *request = &self->request;
    request->original = extent_of(request->send, self->comm->size);
    HC_TRY(hc_claim_create(&self->comm->claims, request->original.size, graph_handle(stream),
                           &self->claim));
    request->saved = (hc_piece){.data = self->claim->memory.data, .size = request->original.size};
    for (hc_piece *block = request->send; block < request->send + self->comm->size; block++)
        if (block->size) block->data = request->saved.data + (block->data - request->original.data);
    return HC_OK;
}

static hc_status open_collective(hc_comm_task *self, hc_stream *stream,
                                 const hc_buffer_argument *send, const hc_buffer_argument *recv) {
    static const cut cuts[HC_REQUEST_KIND_COUNT][2] = {
        [HC_AllReduce] = {SHARED, SHARED},    [HC_Reduce] = {SHARED, SHARED},
        [HC_Broadcast] = {UNUSED, SHARED},    [HC_AllGather] = {OWN, BY_RANK},
        [HC_AllGatherV] = {OWN, BY_RANK},     [HC_ReduceScatter] = {BY_RANK, OWN},
        [HC_ReduceScatterV] = {BY_RANK, OWN}, [HC_Scatter] = {BY_RANK, FOR_ROOT},
        [HC_AlltoAll] = {BY_RANK, BY_RANK},   [HC_AlltoAllV] = {BY_RANK, BY_RANK},
        [HC_AlltoAllVC] = {BY_RANK, BY_RANK}};

    hc_comm_request *request = &self->request;
    uint32_t kind = request->signature.kind, size = self->comm->size;
    bool is_root = request->signature.root == self->comm->rank;
    request->send = (hc_piece *)(self + 1);
    request->recv = request->send + size;

    if (kind != HC_Scatter || is_root)
        HC_TRY(open_blocks(self, "sendBuf", send, cuts[kind][0], HC_READ, request->send));
    if (kind != HC_Reduce || is_root)
        HC_TRY(open_blocks(self, kind == HC_Broadcast ? "buf" : "recvBuf", recv, cuts[kind][1],
                           kind == HC_Broadcast && is_root ? HC_READ : HC_WRITE, request->recv));
    return needs_saving(request, size) ? save_input(self, stream) : HC_OK;
}

/* A claim lets the communicator find the graph, even if it has no memory. */
static hc_status record_in_graph(hc_comm_task *self, hc_stream *stream) {
    void *handle = graph_handle(stream);
    if (!handle || self->claim) return HC_OK;
    return hc_claim_create(&self->comm->claims, 0, handle, &self->claim);
}

static hc_status enrol(hc_comm_task *self, hc_stream *stream) {
    EXPECT(stream->device == self->comm->device,
           "the stream is on device %d, and the communicator on device %d", stream->device,
           self->comm->device);
    if (stream->diverted) return record_in_graph(self, stream);
    self->is_user = hc_comm_enter(self->comm);
    EXPECT(self->is_user, "the communicator has been destroyed");
    if (hc_is_collective(self->request.signature.kind))
        hc_turn_enqueue(&self->comm->turns, &self->turn);
    return HC_OK;
}

static hc_status submit(hc_comm_task *self, hc_stream *stream, hc_status status) {
    size_t bytes = 0;
    for (size_t i = 0; i < self->task.access_count; i++)
        bytes += self->task.accesses[i].element_size;
    self->task.brief = bytes <= LARGEST_BRIEF;
    if (status == HC_OK) status = enrol(self, stream);
    if (status == HC_OK) return hc_stream_submit(stream, &self->task);
    hc_task_destroy(&self->task);
    return status;
}

hc_status hc_comm_submit_collective(hc_comm *comm, hc_stream *stream, hc_comm_signature s,
                                    hc_buffer_argument send, hc_buffer_argument recv) {
    bool reduces = s.kind == HC_AllReduce || s.kind == HC_Reduce || s.kind == HC_ReduceScatter ||
                   s.kind == HC_ReduceScatterV;
    bool has_root = s.kind == HC_Reduce || s.kind == HC_Broadcast || s.kind == HC_Scatter;
    if (s.kind != HC_Barrier) HC_TRY(check_type(s.type));
    EXPECT(!reduces || s.reduction < HCCL_REDUCE_RESERVED, "%u is not a reduction", s.reduction);
    HC_REQUIRE(!reduces || hc_comm_type_reduces(s.type), HC_UNSUPPORTED, "%s cannot be reduced",
               hc_comm_type_name(s.type));
    EXPECT(!has_root || s.root < comm->size, "root is %u, and there are %u ranks", s.root,
           comm->size);

    hc_comm_task *self = hc_comm_task_create(comm, s, 2 * sizeof(hc_piece) * comm->size,
                                             hc_has_counts_by_rank(s.kind) ? 2 * comm->size : 2);
    return self ? submit(self, stream, open_collective(self, stream, &send, &recv)) : HC_NO_MEMORY;
}

static hc_status open_message(hc_comm_task *self, const HcclSendRecvItem *given,
                              hc_message_item *item) {
    bool sends = given->sendRecvType == HCCL_SEND;
    EXPECT(sends || given->sendRecvType == HCCL_RECV, "%u is neither HCCL_SEND nor HCCL_RECV",
           given->sendRecvType);
    EXPECT(given->remoteRank < self->comm->size, "the peer is rank %u, and there are %u ranks",
           given->remoteRank, self->comm->size);
    HC_TRY(check_type(given->dataType));

    item->signature = (hc_comm_signature){.kind = self->request.signature.kind,
                                          .type = given->dataType,
                                          .reduction = HC_NOT_GIVEN,
                                          .root = HC_NOT_GIVEN,
                                          .count = given->count,
                                          .direction = sends ? HC_SENDS : HC_RECEIVES,
                                          .peer = given->remoteRank};
    return open_piece(self, "the buffer", given->buf, 0, given->count, given->dataType,
                      sends ? HC_READ : HC_WRITE, &item->buffer);
}

hc_status hc_comm_submit_messages(hc_comm *comm, hc_stream *stream, hc_request_kind kind,
                                  const HcclSendRecvItem *items, size_t count) {
    EXPECT(count <= 1 << 20, "there are %zu items, which is too many", count);
    hc_comm_signature s = {.kind = kind,
                           .type = HC_NOT_GIVEN,
                           .reduction = HC_NOT_GIVEN,
                           .root = HC_NOT_GIVEN,
                           .direction = HC_UNDIRECTED};
    hc_comm_task *self = hc_comm_task_create(comm, s, count * sizeof(hc_message_item), count);
    if (!self) return HC_NO_MEMORY;

    self->request.items = (hc_message_item *)(self + 1);
    self->request.item_count = count;
    hc_status status = HC_OK;
    for (size_t i = 0; i < count && status == HC_OK; i++)
        status = open_message(self, &items[i], &self->request.items[i]);
    return submit(self, stream, status);
}
