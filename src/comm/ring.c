/* Each move is copied through its ring. Reading the sender's memory with process_vm_readv would
 * save a copy, but pinning its pages costs more than that. */
#include "comm/ring.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "memory/registry.h"
#include "memory/share.h"

/* A ring holds two chunks, so the reader works on one while the writer fills the other. Each move
 * starts on a fresh cache line, so that no element is ever split. */
enum { LINE = 64, PAGE = 4096, CHUNK = 256 << 10, LARGEST_RING = 2 * CHUNK };

/* A segment is a page with this, then for each neighbour: a page of counters, two rings, and a
 * page for the ring of the ready channel. */
typedef struct header {
    atomic_bool wants_wakeup;
} header;

/* Apart by two lines, since neighbouring lines are fetched together. */
typedef struct counters {
    _Alignas(2 * LINE) _Atomic uint64_t written;
    uint64_t read_seen; /* by the writer, which looks again only when the ring seems full */
    _Alignas(2 * LINE) _Atomic uint64_t read;
} counters;

struct hc_rings {
    uint32_t place, count;
    size_t ring_size, segment_size;
    hc_share *offer;
    char *segments[]; /* by place */
};

/* It lies in its reader's segment. */
typedef struct ring {
    counters *counts;
    char *bytes;
    size_t capacity;
    header *other_end;
} ring;

static size_t size_per_neighbour(const hc_rings *rings) {
    return 2 * (PAGE + rings->ring_size);
}

static header *header_of(const hc_rings *rings, uint32_t place) {
    return (header *)rings->segments[place];
}

static ring ring_with(const hc_rings *rings, uint32_t place, hc_channel channel,
                      hc_direction direction) {
    assert(place < rings->count && rings->segments[place]);
    uint32_t writer = direction == HC_SENDS ? rings->place : place;
    uint32_t reader = direction == HC_SENDS ? place : rings->place;
    char *base = rings->segments[reader] + PAGE + writer * size_per_neighbour(rings);
    return (ring){.counts = (counters *)base + channel,
                  .bytes = base + PAGE + channel * rings->ring_size,
                  .capacity = channel == HC_READY_CHANNEL ? PAGE : rings->ring_size,
                  .other_end = header_of(rings, place)};
}

/* ---- Setting up ---- */

hc_status hc_rings_create(uint32_t place, uint32_t count, size_t byte_limit, hc_rings **result,
                          uint64_t *segment_id) {
    hc_rings *rings = *result = hc_alloc(sizeof *rings + count * sizeof *rings->segments);
    if (!rings) return HC_NO_MEMORY;
    rings->place = place;
    rings->count = count;
    rings->ring_size = LARGEST_RING;
    while (rings->ring_size > PAGE && 4 * rings->ring_size * count > byte_limit)
        rings->ring_size /= 2;
    rings->segment_size = PAGE + count * size_per_neighbour(rings);

    HC_TRY(hc_share_create(HC_SHARE_RINGS, rings->segment_size, &rings->offer));
    hc_share_publish(rings->offer, true);
    HC_TRY(hc_share_map(rings->offer, 0, rings->segment_size, &rings->segments[place]));
    *segment_id = rings->offer->id;
    return HC_OK;
}

hc_status hc_rings_attach(hc_rings *rings, uint32_t place, uint64_t segment_id) {
    hc_share *share;
    hc_status status = hc_share_open(HC_SHARE_RINGS, segment_id, &share);
    if (status != HC_OK) return status == HC_BAD_ARGUMENT ? HC_PEER_FAILED : status;
    status = hc_share_map(share, 0, rings->segment_size, &rings->segments[place]);
    hc_release(share);
    return status;
}

void hc_rings_end_offer(hc_rings *rings) {
    hc_release(rings->offer);
    rings->offer = NULL;
}

void hc_rings_destroy(hc_rings *rings) {
    if (!rings) return;
    hc_rings_end_offer(rings);
    for (uint32_t place = 0; place < rings->count; place++)
        if (rings->segments[place]) munmap(rings->segments[place], rings->segment_size);
    hc_free(rings);
}

/* ---- Moving ---- */

void hc_rings_ask_for_wakeup(hc_rings *rings, bool wanted) {
    atomic_bool *flag = &header_of(rings, rings->place)->wants_wakeup;
    if (*flag != wanted) *flag = wanted;
}

/* Shows the other end how far this one has got. */
static hc_move_progress publish(ring r, const hc_move *move, uint64_t position) {
    _Atomic uint64_t *own = move->direction == HC_SENDS ? &r.counts->written : &r.counts->read;
    *own = position;

    atomic_bool *is_asleep = &r.other_end->wants_wakeup;
    bool must_wake = *is_asleep && atomic_exchange(is_asleep, false);
    return (hc_move_progress){.has_moved = true, .must_wake_peer = must_wake};
}

/* The reader's counter would cost a cache miss, and the reader another to take it back. */
static size_t room_in(ring r, size_t wanted) {
    uint64_t written = r.counts->written;
    if (written + wanted > r.counts->read_seen + r.capacity) r.counts->read_seen = r.counts->read;
    return r.counts->read_seen + r.capacity - written;
}

/* The next piece of what is `left` of a move, of which so much is available at this position. */
static size_t piece_size(ring r, uint64_t position, size_t available, size_t left) {
    size_t contiguous = r.capacity - (position & (r.capacity - 1));
    size_t size = HC_MIN(HC_MIN(available, contiguous), HC_MIN(left, CHUNK));
    return size < left ? size - size % LINE : size;
}

static char *bytes_at(ring r, uint64_t position) {
    return r.bytes + (position & (r.capacity - 1));
}

static hc_move_progress send_piece(ring r, hc_move *move, size_t limit) {
    const uint64_t position = r.counts->written;
    const size_t sent = move->done + move->unanswered;
    size_t room = HC_MIN(room_in(r, limit - sent), r.capacity - move->unanswered);
    size_t size = piece_size(r, position, HC_MIN(room, limit - sent), move->size - sent);
    if (size == 0) return (hc_move_progress){.has_moved = false};

    memcpy(bytes_at(r, position), hc_move_buffer(move) + sent, size);
    if (move->answer)
        move->unanswered += size;
    else
        move->done += size;
    return publish(r, move, position + hc_round_up(size, LINE));
}

static bool take_answer(ring r, hc_move *move) {
    uint64_t position = r.counts->written - hc_round_up(move->unanswered, LINE),
             read = r.counts->read;
    size_t size = read > position ? piece_size(r, position, read - position, move->unanswered) : 0;
    if (size == 0) return false;

    memcpy(move->answer + move->done, bytes_at(r, position), size);
    move->done += size;
    move->unanswered -= size;
    return true;
}

static hc_move_progress receive_piece(ring r, const hc_comm_signature *signature, hc_move *move,
                                      size_t limit) {
    const uint64_t position = r.counts->read;
    char *arrived = bytes_at(r, position);
    __builtin_prefetch(arrived); /* so that it comes with the counter */
    size_t available = HC_MIN(r.counts->written - position, limit - move->done);
    size_t size = piece_size(r, position, available, move->size - move->done);
    if (size == 0) return (hc_move_progress){.has_moved = false};

    if (move->answers) hc_comm_fold(signature, arrived, move->operand + move->done, arrived, size);
    if (move->operand && !move->answers)
        hc_move_deliver(move, signature, arrived, size);
    else
        memcpy(hc_move_buffer(move) + move->done, arrived, size);
    move->done += size;
    return publish(r, move, position + hc_round_up(size, LINE));
}

hc_move_progress hc_rings_advance(hc_rings *rings, uint32_t place,
                                  const hc_comm_signature *signature, hc_move *move, size_t limit) {
    assert(move->done <= limit && limit <= move->size);
    ring r = ring_with(rings, place, move->channel, move->direction);
    if (move->direction == HC_RECEIVES) return receive_piece(r, signature, move, limit);

    bool was_answered = move->unanswered > 0 && take_answer(r, move);
    hc_move_progress progress = send_piece(r, move, limit);
    progress.has_moved |= was_answered;
    return progress;
}
