#include <string.h>

#include "comm/transport.h"

/* Chunks are small enough for the reader to follow the writer closely. Each move starts on a
 * fresh cache line, so that no element is ever split. */
enum { LINE = 64, PAGE = 4096, CHUNK = 32 << 10, LARGEST_RING = 512 << 10 };

/* Apart by two lines, since neighbouring lines are fetched together. */
typedef struct counters {
    _Alignas(2 * LINE) _Atomic uint64_t written;
    _Alignas(2 * LINE) _Atomic uint64_t read;
} counters;

/* A segment is a page with the doorbell flag, then for each neighbour: a page of counters, two
 * rings, and a page for the ring of the ready lane. */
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

static atomic_bool *doorbell_flag(const hc_comm *comm, uint32_t rank) {
    return (atomic_bool *)comm->peers[rank].segment;
}

void hc_rings_ask_for_doorbell(hc_comm *comm, bool wanted) {
    atomic_bool *flag = doorbell_flag(comm, comm->rank);
    if (*flag != wanted) *flag = wanted;
}

bool hc_ring_advance(hc_comm *comm, const hc_signature *signature, hc_move *move, size_t limit) {
    bool sends = move->direction == HC_SENDS;
    const hc_peer *reader = &comm->peers[sends ? move->peer : comm->rank];
    const hc_peer *writer = &comm->peers[sends ? comm->rank : move->peer];
    char *base = reader->segment + PAGE + writer->place * neighbour_size(comm);
    counters *counts = (counters *)base + move->lane;
    size_t capacity = move->lane == HC_READY_LANE ? PAGE : comm->ring_size;

    uint64_t written = counts->written, read = counts->read, position = sends ? written : read;
    size_t offset = position & (capacity - 1);
    size_t room = HC_MIN(sends ? capacity - (written - read) : written - read, capacity - offset);
    size_t size = HC_MIN(HC_MIN(room, CHUNK), limit - move->done);
    if (move->done + size < move->size) size -= size % LINE;
    if (size == 0) return false;

    char *shared = base + PAGE + move->lane * comm->ring_size + offset;
    char *own = hc_move_buffer(move) + move->done;
    if (move->operand)
        hc_move_deliver(move, signature, shared, size);
    else
        memcpy(sends ? shared : own, sends ? own : shared, size);
    move->done += size;
    *(sends ? &counts->written : &counts->read) = position + hc_round_up(size, LINE);
    atomic_bool *asleep = doorbell_flag(comm, move->peer);
    if (*asleep && atomic_exchange(asleep, false))
        hc_news_send(comm, move->peer, &(hc_news){HC_NEWS_DOORBELL});
    return true;
}
