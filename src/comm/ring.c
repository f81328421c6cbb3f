/* A small move is copied through its ring. For a large one, if the kernel lets us read the sender's
 * memory, the ring only carries its address: that saves a copy, and half the cache misses. */
#include "comm/ring.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "memory/registry.h"
#include "memory/share.h"

/* Chunks are small enough for the reader to follow the writer closely, and the kernel copies
 * larger ones more slowly. Each move starts on a fresh cache line, so that no element is ever
 * split. */
enum { LINE = 64, PAGE = 4096, CHUNK = 64 << 10, LARGEST_RING = 256 << 10 };

/* A segment is a page with this, then for each neighbour: a page of counters, two rings, and a
 * page for the ring of the ready channel. */
typedef struct header {
    atomic_bool wants_wakeup;
    _Alignas(2 * LINE) atomic_bool has_withdrawn; /* the addresses that it gave out */
    const void *own_address;
} header;

/* Apart by two lines, since neighbouring lines are fetched together. */
typedef struct counters {
    _Alignas(2 * LINE) _Atomic uint64_t written;
    uint64_t read_seen; /* by the writer, which looks again only when the ring seems full */
    _Alignas(2 * LINE) _Atomic uint64_t read;
    /* The reader changes these only while the writer waits for it to finish with a buffer. */
    bool reader_can_pull;
    size_t pulled; /* of that buffer, when it could pull no more */
} counters;

typedef struct neighbour {
    pid_t pid;
    char *segment;
} neighbour;

struct hc_rings {
    uint32_t place, count;
    size_t ring_size, segment_size;
    hc_share *offer;
    neighbour neighbours[];
};

/* It lies in its reader's segment. */
typedef struct ring {
    counters *counts;
    char *bytes;
    size_t capacity;
    const neighbour *other_end;
} ring;

static size_t size_per_neighbour(const hc_rings *rings) {
    return 2 * (PAGE + rings->ring_size);
}

static header *header_of(const neighbour *owner) {
    return (header *)owner->segment;
}

static header *own_header(const hc_rings *rings) {
    return header_of(&rings->neighbours[rings->place]);
}

static ring ring_with(const hc_rings *rings, uint32_t place, hc_channel channel,
                      hc_direction direction) {
    assert(place < rings->count && rings->neighbours[place].segment);
    uint32_t writer = direction == HC_SENDS ? rings->place : place;
    uint32_t reader = direction == HC_SENDS ? place : rings->place;
    char *base = rings->neighbours[reader].segment + PAGE + writer * size_per_neighbour(rings);
    return (ring){.counts = (counters *)base + channel,
                  .bytes = base + PAGE + channel * rings->ring_size,
                  .capacity = channel == HC_READY_CHANNEL ? PAGE : rings->ring_size,
                  .other_end = &rings->neighbours[place]};
}

static bool pull(const neighbour *owner, void *to, const void *from, size_t size) {
    return process_vm_readv(owner->pid, &(struct iovec){to, size}, 1,
                            &(struct iovec){(void *)from, size}, 1, 0) == (ssize_t)size;
}

/* ---- Setting up ---- */

hc_status hc_rings_create(uint32_t place, uint32_t count, size_t byte_limit, hc_rings **result,
                          uint64_t *segment_id) {
    hc_rings *rings = *result = hc_alloc(sizeof *rings + count * sizeof *rings->neighbours);
    if (!rings) return HC_NO_MEMORY;
    rings->place = place;
    rings->count = count;
    rings->ring_size = LARGEST_RING;
    while (rings->ring_size > PAGE && 4 * rings->ring_size * count > byte_limit)
        rings->ring_size /= 2;
    rings->segment_size = PAGE + count * size_per_neighbour(rings);

    HC_TRY(hc_share_create(HC_SHARE_RINGS, rings->segment_size, &rings->offer));
    hc_share_publish(rings->offer, true);
    HC_TRY(hc_share_map(rings->offer, 0, rings->segment_size, &rings->neighbours[place].segment));
    rings->neighbours[place].pid = getpid();
    own_header(rings)->own_address = &own_header(rings)->own_address;
    *segment_id = rings->offer->id;
    return HC_OK;
}

hc_status hc_rings_attach(hc_rings *rings, uint32_t place, pid_t pid, uint64_t segment_id) {
    neighbour *other = &rings->neighbours[place];
    hc_share *share;
    hc_status status = hc_share_open(HC_SHARE_RINGS, segment_id, &share);
    if (status != HC_OK) return status == HC_BAD_ARGUMENT ? HC_PEER_FAILED : status;
    status = hc_share_map(share, 0, rings->segment_size, &other->segment);
    hc_release(share);
    HC_TRY(status);
    other->pid = pid;

    const void *address = header_of(other)->own_address, *seen = NULL;
    bool can_pull = pull(other, &seen, address, sizeof seen) && seen == address;
    for (hc_channel channel = 0; channel < HC_CHANNELS; channel++)
        ring_with(rings, place, channel, HC_RECEIVES).counts->reader_can_pull = can_pull;
    return HC_OK;
}

void hc_rings_end_offer(hc_rings *rings) {
    hc_release(rings->offer);
    rings->offer = NULL;
}

void hc_rings_destroy(hc_rings *rings) {
    if (!rings) return;
    hc_rings_end_offer(rings);
    for (uint32_t place = 0; place < rings->count; place++)
        if (rings->neighbours[place].segment)
            munmap(rings->neighbours[place].segment, rings->segment_size);
    hc_free(rings);
}

/* ---- Moving ---- */

void hc_rings_withdraw(hc_rings *rings) {
    own_header(rings)->has_withdrawn = true;
}

void hc_rings_ask_for_wakeup(hc_rings *rings, bool wanted) {
    atomic_bool *flag = &own_header(rings)->wants_wakeup;
    if (*flag != wanted) *flag = wanted;
}

static const hc_move_progress stalled = {.has_moved = false}, moved = {.has_moved = true};

/* Shows the other end how far this one has got. */
static hc_move_progress publish(ring r, const hc_move *move, uint64_t position) {
    _Atomic uint64_t *own = move->direction == HC_SENDS ? &r.counts->written : &r.counts->read;
    *own = position;

    atomic_bool *is_asleep = &header_of(r.other_end)->wants_wakeup;
    bool must_wake = *is_asleep && atomic_exchange(is_asleep, false);
    return (hc_move_progress){.has_moved = true, .must_wake_peer = must_wake};
}

/* The ring is empty once before the address goes in, and again when the reader has finished. */
static hc_move_progress lend_buffer(ring r, hc_move *move, size_t limit) {
    uint64_t written = r.counts->written;
    if (limit < move->size || r.counts->read != written) return stalled;
    if (move->posted) {
        move->posted = false;
        move->done = r.counts->reader_can_pull ? move->size : r.counts->pulled;
        return moved;
    }

    memcpy(r.bytes + (written & (r.capacity - 1)), &move->data, sizeof move->data);
    move->posted = true;
    return publish(r, move, written + LINE);
}

/* A sender can close its memory at any time, as setuid does. The rest then goes through the ring.
 */
static hc_move_progress return_buffer(ring r, const hc_move *move) {
    r.counts->reader_can_pull = false;
    r.counts->pulled = move->done;
    return publish(r, move, r.counts->read + LINE);
}

static hc_move_progress pull_buffer(ring r, const hc_comm_signature *signature, hc_move *move,
                                    size_t limit) {
    uint64_t read = r.counts->read;
    if (limit < move->size || r.counts->written == read) return stalled;
    const char *source;
    memcpy(&source, r.bytes + (read & (r.capacity - 1)), sizeof source);

    size_t size = HC_MIN(move->size - move->done, CHUNK);
    char *target = move->operand ? move->staging : move->data + move->done;
    /* If the sender has died or failed, the move stalls until we hear of it. */
    errno = 0;
    if (!pull(r.other_end, target, source + move->done, size))
        return errno == EPERM ? return_buffer(r, move) : stalled;
    if (header_of(r.other_end)->has_withdrawn) return stalled;

    bool is_last = move->done + size == move->size;
    hc_move_progress progress = is_last ? publish(r, move, read + LINE) : moved;
    if (move->operand) hc_move_deliver(move, signature, target, size);
    move->done += size;
    return progress;
}

/* The reader's counter would cost a cache miss, and the reader another to take it back. */
static size_t room_in(ring r, size_t wanted) {
    uint64_t written = r.counts->written;
    if (written + wanted > r.counts->read_seen + r.capacity) r.counts->read_seen = r.counts->read;
    return r.counts->read_seen + r.capacity - written;
}

static hc_move_progress copy_through(ring r, const hc_comm_signature *signature, hc_move *move,
                                     size_t limit) {
    bool sends = move->direction == HC_SENDS;
    uint64_t position = sends ? r.counts->written : r.counts->read;
    size_t offset = position & (r.capacity - 1);
    if (!sends) __builtin_prefetch(r.bytes + offset); /* so that it comes with the counter */

    size_t available = sends ? room_in(r, limit - move->done) : r.counts->written - position;
    size_t contiguous = HC_MIN(available, r.capacity - offset);
    size_t size = HC_MIN(HC_MIN(contiguous, CHUNK), limit - move->done);
    if (move->done + size < move->size) size -= size % LINE;
    if (size == 0) return stalled;

    char *shared = r.bytes + offset, *own = hc_move_buffer(move) + move->done;
    if (move->operand)
        hc_move_deliver(move, signature, shared, size);
    else if (sends)
        memcpy(shared, own, size);
    else
        memcpy(own, shared, size);
    move->done += size;
    return publish(r, move, position + hc_round_up(size, LINE));
}

hc_move_progress hc_rings_advance(hc_rings *rings, uint32_t place,
                                  const hc_comm_signature *signature, hc_move *move, size_t limit) {
    assert(move->done <= limit && limit <= move->size);
    ring r = ring_with(rings, place, move->channel, move->direction);
    if (move->posted) return lend_buffer(r, move, limit);
    if (move->size <= HC_SMALL_MOVE || !r.counts->reader_can_pull)
        return copy_through(r, signature, move, limit);
    if (move->direction == HC_SENDS) return lend_buffer(r, move, limit);
    return pull_buffer(r, signature, move, limit);
}
