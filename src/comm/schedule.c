/* Most collectives are made of two parts: reducing block i to rank i, and spreading it
 * from there. Each host has an agent for each block, so a block crosses between two hosts once.
 * Blocks go a slice at a time, which bounds the scratch memory and keeps it in cache. The order of
 * every sum is fixed by the ranks' places, and one rank's result is copied to the rest. */
#include "comm/schedule.h"

#include <assert.h>
#include <string.h>

enum { NEAR_RADIX = 8 };

typedef struct round {
    const hc_comm *comm;
    hc_operation *operation;
    const hc_comm_request *request;
    uint32_t me, host;
    size_t start; /* of this slice, in each block */
    hc_status status;
} round;

/* An empty move is left out, and what would follow it follows its leader. */
static hc_move_ref add(round *r, hc_move move) {
    if (move.size == 0) return move.after;
    hc_move_ref added = {.exists = true, .index = r->operation->moves.count};
    if (HC_PUSH(&r->operation->moves, move) != HC_OK) r->status = HC_NO_MEMORY;
    return added;
}

static hc_move_ref transfer(round *r, hc_direction direction, uint32_t peer, hc_piece piece) {
    return add(r, (hc_move){.peer = peer,
                            .channel = HC_COLLECTIVE_CHANNEL,
                            .direction = direction,
                            .data = piece.data,
                            .size = piece.size});
}

/* Sends a signature, or receives one that must agree with it. */
static hc_move_ref compare(round *r, hc_channel channel, hc_direction direction, uint32_t peer,
                           hc_comm_signature signature) {
    return add(r, (hc_move){.peer = peer,
                            .channel = channel,
                            .direction = direction,
                            .size = sizeof(hc_announcement),
                            .mine.signature = signature});
}

static void copy(hc_piece to, hc_piece from) {
    if (to.data && from.size && to.data != from.data) memmove(to.data, from.data, from.size);
}

/* ---- Before any data: every rank has heard, at first or second hand, that all agree ---- */

/* So many ranks all hear from one another in one step. */
static uint64_t radix_of(const hc_comm *comm) {
    return comm->host_count == 1 ? NEAR_RADIX : 2;
}

static bool agree(round *r, uint64_t step) {
    uint64_t size = r->comm->size, radix = radix_of(r->comm);
    uint64_t distance = 1;
    while (step-- > 0) distance *= radix;
    for (uint64_t hop = distance; hop < HC_MIN(size, radix * distance); hop += distance) {
        compare(r, HC_COLLECTIVE_CHANNEL, HC_SENDS, (uint32_t)((r->me + hop) % size),
                r->request->signature);
        compare(r, HC_COLLECTIVE_CHANNEL, HC_RECEIVES, (uint32_t)((r->me + size - hop) % size),
                r->request->signature);
    }
    return distance < size;
}

static bool compare_counts(round *r, uint64_t step) {
    hc_comm_signature s = r->request->signature;
    for (uint32_t peer = 0; peer < r->comm->size && step == 0; peer++) {
        for (s.direction = HC_RECEIVES; s.direction <= HC_SENDS; s.direction++) {
            hc_piece sent = r->request->send[s.kind == HC_AllGatherV ? r->me : peer];
            hc_piece received = r->request->recv[s.kind == HC_ReduceScatterV ? r->me : peer];
            hc_piece piece = s.direction == HC_SENDS ? sent : received;
            s.count = piece.size / hc_comm_type_size(s.type);
            s.peer = peer;
            compare(r, HC_COLLECTIVE_CHANNEL, (hc_direction)s.direction, peer, s);
        }
    }
    return step == 0;
}

/* ---- An all-reduce of a few numbers, whose inputs go along with the signatures ---- */

static bool fits_in_announcements(const hc_comm *comm, const hc_comm_request *request) {
    bool all_hear_all = comm->size > 1 && comm->size <= radix_of(comm);
    if (request->signature.kind != HC_AllReduce || !all_hear_all) return false;
    uint64_t bytes = request->signature.count * hc_comm_type_size(request->signature.type);
    return bytes > 0 && bytes <= sizeof((hc_announcement){0}.input);
}

static bool announce_input(round *r, uint64_t step) {
    if (step > 0) return false;
    copy(r->request->saved, r->request->original);
    agree(r, 0);

    hc_piece input = r->request->send[0];
    HC_FOREACH (move, &r->operation->moves) memcpy(move->mine.input, input.data, input.size);
    return true;
}

/* Every rank adds in the same order, which is also that of a larger all-reduce. */
static void reduce_announced(const round *r) {
    const char *inputs[NEAR_RADIX];
    for (uint32_t rank = 0; rank < r->comm->size; rank++)
        inputs[rank] = r->operation->moves.items[0].mine.input;
    HC_FOREACH (move, &r->operation->moves)
        if (move->direction == HC_RECEIVES) inputs[move->peer] = move->theirs.input;

    hc_piece result = r->request->recv[0];
    for (uint32_t rank = 1; rank < r->comm->size; rank++)
        hc_comm_fold(&r->request->signature, result.data, rank == 1 ? inputs[0] : result.data,
                     inputs[rank], result.size);
}

/* ---- Slices ---- */

static hc_piece slice_of(const round *r, hc_piece block) {
    if (r->start >= block.size) return (hc_piece){0};
    return (hc_piece){.data = block.data + r->start,
                      .size = HC_MIN(block.size - r->start, r->comm->slice_size)};
}

static uint32_t agent(const round *r, uint32_t block, uint32_t host) {
    return hc_host_rank(r->comm, host, r->comm->peers[block].place % hc_host_size(r->comm, host));
}

/* A slot for the partial sum of each block, and one for what arrives from each host. Only those
 * that are used ever take up memory. */
static char *slot(const round *r, size_t index) {
    return r->comm->scratch.data + index * r->comm->slice_size;
}

size_t hc_schedule_scratch_size(const hc_comm *comm) {
    return (comm->size + comm->host_count) * comm->slice_size;
}

bool hc_schedule_splits(const hc_comm *comm, size_t size) {
    return size > HC_SMALL_MOVE && (comm->size > 2 || comm->host_count == 1);
}

static char *sum_of(const round *r, uint32_t block) {
    hc_piece result = block == r->me ? slice_of(r, r->request->recv[block]) : (hc_piece){0};
    return result.data ? result.data : slot(r, block);
}

static hc_move_ref fold_from(round *r, uint32_t peer, uint32_t block, const char **operand,
                             hc_move_ref after) {
    hc_move move = {.peer = peer,
                    .channel = HC_COLLECTIVE_CHANNEL,
                    .direction = HC_RECEIVES,
                    .data = sum_of(r, block),
                    .size = slice_of(r, r->request->send[block]).size,
                    .operand = *operand,
                    .staging = slot(r, r->comm->size + r->comm->peers[peer].host),
                    .after = after};
    *operand = move.data;
    return add(r, move);
}

static void reduce_on_host(round *r) {
    for (uint32_t block = 0; block < r->comm->size; block++) {
        hc_piece mine = slice_of(r, r->request->send[block]);
        if (agent(r, block, r->host) != r->me) {
            transfer(r, HC_SENDS, agent(r, block, r->host), mine);
            continue;
        }

        const char *operand = mine.data;
        hc_move_ref after = {0};
        for (uint32_t place = 0; mine.size && place < hc_host_size(r->comm, r->host); place++) {
            uint32_t peer = hc_host_rank(r->comm, r->host, place);
            if (peer != r->me) after = fold_from(r, peer, block, &operand, after);
        }
        if (r->comm->size == 1) copy((hc_piece){.data = sum_of(r, block), .size = mine.size}, mine);
    }
}

static hc_piece host_sum(const round *r, uint32_t block) {
    hc_piece sum = slice_of(r, r->request->send[block]);
    if (hc_host_size(r->comm, r->host) > 1) sum.data = sum_of(r, block);
    return sum;
}

static void reduce_between_hosts(round *r) {
    for (uint32_t block = 0; block < r->comm->size; block++)
        if (!hc_is_near(r->comm, block) && agent(r, block, r->host) == r->me)
            transfer(r, HC_SENDS, block, host_sum(r, block));

    const char *operand = host_sum(r, r->me).data;
    hc_move_ref after = {0};
    for (uint32_t host = 0; host < r->comm->host_count; host++)
        if (host != r->host) after = fold_from(r, agent(r, r->me, host), r->me, &operand, after);
}

/* Passes on a block of the result. The root of a broadcast has it all already. */
static void pass(round *r, uint32_t block, uint32_t from, uint32_t to) {
    if (from == to || to == r->request->signature.root || (from != r->me && to != r->me)) return;
    transfer(r, from == r->me ? HC_SENDS : HC_RECEIVES, from == r->me ? to : from,
             slice_of(r, r->request->recv[block]));
}

static void spread_between_hosts(round *r) {
    for (uint32_t block = 0; block < r->comm->size; block++)
        if (block != r->me) pass(r, block, block, agent(r, block, r->host));
    for (uint32_t host = 0; host < r->comm->host_count; host++)
        pass(r, r->me, r->me, agent(r, r->me, host));
}

static void spread_on_host(round *r) {
    for (uint32_t block = 0; block < r->comm->size; block++) {
        uint32_t from = agent(r, block, r->host);
        if (from != r->me) pass(r, block, from, r->me);
        for (uint32_t place = 0; from == r->me && place < hc_host_size(r->comm, r->host); place++)
            pass(r, block, from, hc_host_rank(r->comm, r->host, place));
    }
}

static void place_own_block(round *r) {
    copy(slice_of(r, r->request->recv[r->me]), slice_of(r, r->request->send[r->me]));
}

static void deal_from_root(round *r) {
    for (uint32_t block = 0; block < r->comm->size; block++)
        pass(r, block, r->request->signature.root, block);
}

static void collect_at_root(round *r) {
    uint32_t root = r->request->signature.root;
    if (r->me != root)
        transfer(r, HC_SENDS, root,
                 (hc_piece){.data = sum_of(r, r->me),
                            .size = slice_of(r, r->request->send[r->me]).size});
    for (uint32_t block = 0; r->me == root && block < r->comm->size; block++)
        if (block != root) transfer(r, HC_RECEIVES, block, slice_of(r, r->request->recv[block]));
}

/* Two ranks send each other everything: as many bytes as in two steps, in one. Both add in the
 * same order, and neither overwrites what it has yet to send. */
static void swap_and_reduce(round *r) {
    hc_piece mine = slice_of(r, r->request->send[0]);
    uint32_t other = 1 - r->me;
    hc_move_ref sent = transfer(r, HC_SENDS, other, mine);
    add(r, (hc_move){.peer = other,
                     .channel = HC_COLLECTIVE_CHANNEL,
                     .direction = HC_RECEIVES,
                     .data = slice_of(r, r->request->recv[0]).data,
                     .size = mine.size,
                     .operand = mine.data,
                     .arrival_first = other == 0,
                     .staging = slot(r, 0),
                     .after = sent});
}

/* Two ranks on one host each sum a block, and answer the other's part of it with the result. */
static void reduce_and_answer(round *r) {
    const uint32_t other = 1 - r->me;
    const hc_piece *send = r->request->send, *recv = r->request->recv;
    hc_piece theirs = slice_of(r, send[other]), mine = slice_of(r, send[r->me]);
    add(r, (hc_move){.peer = other,
                     .channel = HC_COLLECTIVE_CHANNEL,
                     .direction = HC_SENDS,
                     .data = theirs.data,
                     .size = theirs.size,
                     .answer = slice_of(r, recv[other]).data});
    add(r, (hc_move){.peer = other,
                     .channel = HC_COLLECTIVE_CHANNEL,
                     .direction = HC_RECEIVES,
                     .data = slice_of(r, recv[r->me]).data,
                     .size = mine.size,
                     .operand = mine.data,
                     .answers = true});
}

static void exchange(round *r) {
    place_own_block(r);
    /* Each starts with its own neighbour, so that they do not all send to one rank. */
    for (uint32_t hop = 1; hop < r->comm->size; hop++) {
        uint32_t to = (r->me + hop) % r->comm->size;
        uint32_t from = (r->me + r->comm->size - hop) % r->comm->size;
        transfer(r, HC_SENDS, to, slice_of(r, r->request->send[to]));
        transfer(r, HC_RECEIVES, from, slice_of(r, r->request->recv[from]));
    }
}

/* A pattern adds the moves of one step for one slice. */
typedef void pattern(round *r);
enum { MOST_PATTERNS = 4 };

static pattern *const recipes[HC_REQUEST_KIND_COUNT][MOST_PATTERNS] = {
    [HC_AllReduce] = {reduce_on_host, reduce_between_hosts, spread_between_hosts, spread_on_host},
    [HC_Reduce] = {reduce_on_host, reduce_between_hosts, collect_at_root},
    [HC_Broadcast] = {deal_from_root, spread_between_hosts, spread_on_host},
    [HC_AllGather] = {place_own_block, spread_between_hosts, spread_on_host},
    [HC_AllGatherV] = {place_own_block, spread_between_hosts, spread_on_host},
    [HC_ReduceScatter] = {reduce_on_host, reduce_between_hosts},
    [HC_ReduceScatterV] = {reduce_on_host, reduce_between_hosts},
    [HC_Scatter] = {exchange},
    [HC_AlltoAll] = {exchange},
    [HC_AlltoAllV] = {exchange},
    [HC_AlltoAllVC] = {exchange},
};

static pattern *const *recipe_for(const round *r) {
    static pattern *const for_whole[MOST_PATTERNS] = {swap_and_reduce};
    static pattern *const for_halves[MOST_PATTERNS] = {reduce_and_answer};
    uint32_t kind = r->request->signature.kind;
    if (kind != HC_AllReduce || r->comm->size != 2) return recipes[kind];

    bool is_split = r->request->send[1].size > 0;
    assert(!is_split || r->comm->host_count == 1);
    return is_split ? for_halves : for_whole;
}

static bool move_data(round *r, uint64_t step) {
    const hc_comm_request *request = r->request;
    pattern *const *recipe = recipe_for(r);
    if (step == 0) copy(request->saved, request->original);

    r->start = step / MOST_PATTERNS * r->comm->slice_size;
    bool more = false;
    for (uint32_t block = 0; block < r->comm->size && !more; block++)
        more = r->start < HC_MAX(request->send[block].size, request->recv[block].size);
    if (more && recipe[step % MOST_PATTERNS]) recipe[step % MOST_PATTERNS](r);
    return more;
}

/* Each side shows the other its call, so a send waits for its receive, as on the hardware. */
static bool send_and_receive(round *r, uint64_t step) {
    for (size_t i = 0; i < r->request->item_count && step == 0; i++) {
        const hc_message_item *item = &r->request->items[i];
        hc_comm_signature s = item->signature;
        bool sends = s.direction == HC_SENDS;
        compare(r, sends ? HC_DATA_CHANNEL : HC_READY_CHANNEL, HC_SENDS, s.peer, s);
        hc_move_ref agreed =
            compare(r, sends ? HC_READY_CHANNEL : HC_DATA_CHANNEL, HC_RECEIVES, s.peer, s);

        add(r, (hc_move){.peer = s.peer,
                         .channel = HC_DATA_CHANNEL,
                         .direction = (hc_direction)s.direction,
                         .data = item->buffer.data,
                         .size = item->buffer.size,
                         .after = agreed,
                         .mine.signature = s});
    }
    return step == 0;
}

/* A phase adds the moves of one step, and gives false once it has no more steps. */
typedef bool phase(round *r, uint64_t step);

hc_status hc_schedule_next(const hc_comm *comm, hc_operation *operation) {
    static phase *const plain[] = {agree, move_data, NULL};
    static phase *const counted[] = {agree, compare_counts, agree, move_data, NULL};
    static phase *const paired[] = {send_and_receive, NULL};
    static phase *const announced[] = {announce_input, NULL};
    uint32_t kind = operation->request->signature.kind;
    phase *const *phases = hc_has_counts_by_rank(kind) ? counted : plain;
    if (!hc_is_collective(kind)) phases = paired;
    if (fits_in_announcements(comm, operation->request)) phases = announced;
    round r = {.comm = comm,
               .operation = operation,
               .request = operation->request,
               .me = comm->rank,
               .host = comm->peers[comm->rank].host};

    if (phases == announced && operation->moves.count > 0) reduce_announced(&r);
    operation->moves.count = 0;
    while (r.status == HC_OK && operation->moves.count == 0 && phases[operation->phase]) {
        if (phases[operation->phase](&r, operation->step++)) continue;
        operation->phase++;
        operation->step = 0;
    }
    operation->unfinished = operation->moves.count;
    return r.status;
}
