/* A small move is copied through its ring. For a large one, if the kernel lets us read the sender's
 * memory, the ring only carries its address: that saves a copy, and half the cache misses. */
#include <string.h>
#include <sys/uio.h>

#include "comm/transport.h"

/* Chunks are small enough for the reader to follow the writer closely, and the kernel copies
 * larger ones more slowly. Each move starts on a fresh cache line, so that no element is ever
 * split. */
enum { LINE = 64, PAGE = 4096, CHUNK = 64 << 10, LARGEST_RING = 256 << 10 };

/* A segment is a page with this, then for each neighbour: a page of counters, two rings, and a
 * page for the ring of the ready lane. */
typedef struct header {
    atomic_bool wants_doorbell;
    _Alignas(2 * LINE) atomic_bool has_withdrawn; /* the addresses that it gave out */
    const void *own_address;
} header;

/* Apart by two lines, since neighbouring lines are fetched together. */
typedef struct counters {
    _Alignas(2 * LINE) _Atomic uint64_t written;
    _Alignas(2 * LINE) _Atomic uint64_t read;
    bool reader_can_pull;
} counters;

typedef struct ring {
    counters *counts;
    char *bytes;
    size_t capacity;
} ring;

static size_t neighbour_size(const hc_comm *comm) {
    return 2 * (PAGE + comm->ring_size);
}

void hc_rings_lay_out(hc_comm *comm, size_t buffer_size) {
    size_t neighbours = hc_host_size(comm, comm->peers[comm->rank].host);
    comm->ring_size = LARGEST_RING;
    while (comm->ring_size > PAGE && 4 * neighbours * comm->ring_size > buffer_size)
        comm->ring_size /= 2;
    comm->segment_size = PAGE + neighbours * neighbour_size(comm);
}

static header *header_of(const hc_comm *comm, uint32_t rank) {
    return (header *)comm->peers[rank].segment;
}

static ring ring_of(const hc_comm *comm, uint32_t writer, uint32_t reader, hc_lane_kind lane) {
    char *base =
        comm->peers[reader].segment + PAGE + comm->peers[writer].place * neighbour_size(comm);
    return (ring){(counters *)base + lane, base + PAGE + lane * comm->ring_size,
                  lane == HC_READY_LANE ? PAGE : comm->ring_size};
}

static bool pull(const hc_comm *comm, uint32_t rank, void *to, const void *from, size_t size) {
    return process_vm_readv(comm->peers[rank].card.pid, &(struct iovec){to, size}, 1,
                            &(struct iovec){(void *)from, size}, 1, 0) == (ssize_t)size;
}

void hc_rings_open(hc_comm *comm) {
    header_of(comm, comm->rank)->own_address = &header_of(comm, comm->rank)->own_address;
}

void hc_rings_try_pulling(hc_comm *comm, uint32_t rank) {
    const void *address = header_of(comm, rank)->own_address, *seen = NULL;
    bool works = pull(comm, rank, &seen, address, sizeof seen) && seen == address;
    for (hc_lane_kind lane = 0; lane < HC_LANES; lane++)
        ring_of(comm, rank, comm->rank, lane).counts->reader_can_pull = works;
}

void hc_rings_withdraw(hc_comm *comm) {
    header_of(comm, comm->rank)->has_withdrawn = true;
}

void hc_rings_ask_for_doorbell(hc_comm *comm, bool wanted) {
    atomic_bool *flag = &header_of(comm, comm->rank)->wants_doorbell;
    if (*flag != wanted) *flag = wanted;
}

static void publish(hc_comm *comm, const hc_move *move, ring r, uint64_t position) {
    *(move->direction == HC_SENDS ? &r.counts->written : &r.counts->read) = position;
    atomic_bool *asleep = &header_of(comm, move->peer)->wants_doorbell;
    if (*asleep && atomic_exchange(asleep, false))
        hc_news_send(comm, move->peer, &(hc_news){HC_NEWS_DOORBELL});
}

static bool lend_buffer(hc_comm *comm, hc_move *move, ring r, size_t limit) {
    uint64_t written = r.counts->written;
    if (limit < move->size || r.counts->read != written) return false;
    if (move->posted) {
        move->done = move->size;
    } else {
        memcpy(r.bytes + (written & (r.capacity - 1)), &move->data, sizeof move->data);
        publish(comm, move, r, written + LINE);
    }
    move->posted = true;
    return true;
}

static bool pull_buffer(hc_comm *comm, const hc_comm_signature *signature, hc_move *move, ring r,
                        size_t limit) {
    uint64_t read = r.counts->read;
    if (limit < move->size || r.counts->written == read) return false;
    const char *source;
    memcpy(&source, r.bytes + (read & (r.capacity - 1)), sizeof source);
    size_t size = HC_MIN(move->size - move->done, CHUNK);
    char *target = move->operand ? move->staging : move->data + move->done;
    /* If the sender has died or failed, the move stalls until we hear of it. */
    if (!pull(comm, move->peer, target, source + move->done, size) ||
        header_of(comm, move->peer)->has_withdrawn)
        return false;
    if (move->done + size == move->size) publish(comm, move, r, read + LINE);
    if (move->operand) hc_move_deliver(move, signature, target, size);
    move->done += size;
    return true;
}

static bool copy_through(hc_comm *comm, const hc_comm_signature *signature, hc_move *move, ring r,
                         size_t limit) {
    bool sends = move->direction == HC_SENDS;
    uint64_t written = r.counts->written, read = r.counts->read, position = sends ? written : read;
    size_t offset = position & (r.capacity - 1);
    size_t room =
        HC_MIN(sends ? r.capacity - (written - read) : written - read, r.capacity - offset);
    size_t size = HC_MIN(HC_MIN(room, CHUNK), limit - move->done);
    if (move->done + size < move->size) size -= size % LINE;
    if (size == 0) return false;
    char *shared = r.bytes + offset, *own = hc_move_buffer(move) + move->done;
    if (move->operand)
        hc_move_deliver(move, signature, shared, size);
    else
        memcpy(sends ? shared : own, sends ? own : shared, size);
    move->done += size;
    publish(comm, move, r, position + hc_round_up(size, LINE));
    return true;
}

bool hc_ring_advance(hc_comm *comm, const hc_comm_signature *signature, hc_move *move,
                     size_t limit) {
    bool sends = move->direction == HC_SENDS;
    ring r =
        ring_of(comm, sends ? comm->rank : move->peer, sends ? move->peer : comm->rank, move->lane);
    if (move->size <= HC_SMALL_MOVE || !r.counts->reader_can_pull)
        return copy_through(comm, signature, move, r, limit);
    return sends ? lend_buffer(comm, move, r, limit) : pull_buffer(comm, signature, move, r, limit);
}
