/* Each core counts the signals that it has sent on each channel, and those that it has taken. A
 * wait ends when every core of some set has sent one more than the waiter has taken. */
#include "ascendc/peers.h"

#include "ascendc/order.h"

enum { IDS = HC_ASC_CROSS_CORE_IDS };
enum { AMONG_ALIKE, AMONG_SIBLINGS, WITHIN_BLOCK, MODES };
/* The channels before these are those of each mode's ids. */
enum { ALL_VECTORS = MODES * IDS, SOME_VECTORS, ALL_CORES, FIRST_BLOCK_EVENT };
enum { CHANNELS = FIRST_BLOCK_EVENT + IDS };

typedef struct hc_peer {
    _Atomic uint32_t sent[CHANNELS], taken[CHANNELS];
    /* A sender can be one signal ahead of a waiter, so it keeps the clocks of two. */
    hc_pipe_clock *clocks[CHANNELS][2];
} peer;

/* Those whose number is from `first` up to `end`, if they are of a wanted kind. */
typedef struct core_set {
    uint32_t first, end;
    bool has_cubes, has_vectors;
} core_set;

static uint32_t cores_per_block(const hc_grid *grid) {
    return grid->cubes_per_block + grid->vectors_per_block;
}

static bool is_in(const hc_grid *grid, core_set set, uint32_t number) {
    return number % cores_per_block(grid) < grid->cubes_per_block ? set.has_cubes : set.has_vectors;
}

static uint32_t number_of_vector(const hc_grid *grid, uint32_t index) {
    uint32_t block = index / grid->vectors_per_block, sub_block = index % grid->vectors_per_block;
    return block * cores_per_block(grid) + grid->cubes_per_block + sub_block;
}

static peer *peer_of(hc_core *core, uint32_t number) {
    hc_grid *grid = core->grid;
    pthread_mutex_lock(&grid->lock);
    if (!grid->peers) grid->peers = hc_alloc_array(grid->core_count, sizeof(peer *));
    if (grid->peers && !grid->peers[number]) grid->peers[number] = hc_alloc(sizeof(peer));
    peer *found = grid->peers ? grid->peers[number] : NULL;
    pthread_mutex_unlock(&grid->lock);
    if (!found) hc_core_abandon(core, HC_NO_MEMORY);
    return found;
}

void hc_peers_free(hc_grid *grid) {
    for (uint32_t number = 0; grid->peers && number < grid->core_count; number++) {
        peer *p = grid->peers[number];
        for (int channel = 0; p && channel < CHANNELS; channel++) {
            hc_free(p->clocks[channel][0]);
            hc_free(p->clocks[channel][1]);
        }
        hc_free(p);
    }
    hc_free(grid->peers);
}

static void merge_clocks(hc_core *core, hc_pipe_clock **clocks, const hc_pipe_clock *others) {
    uint32_t count = HC_MIN(core->grid->core_count, HC_CLOCKED_CORES);
    if (!*clocks) *clocks = hc_core_alloc(core, count * sizeof **clocks);
    for (uint32_t i = 0; others && i < count; i++) hc_clock_merge_pipes(&(*clocks)[i], &others[i]);
}

static void send_signal(hc_core *core, int channel, hc_asc_pipe pipe) {
    peer *self = peer_of(core, core->number);
    if (core->grid->is_checked) {
        hc_pipe_clock **clocks = &self->clocks[channel][self->sent[channel] % 2];
        merge_clocks(core, clocks, core->peer_clocks);
        if (core->number < HC_CLOCKED_CORES) (*clocks)[core->number] = hc_order_release(core, pipe);
    }
    self->sent[channel]++;
    core->has_worked = true;
}

/* The count of what has been taken is `taker`'s. */
static bool take_signal(hc_core *core, int channel, core_set senders, peer *taker) {
    uint32_t taken = taker->taken[channel], count = 0;
    for (uint32_t number = senders.first; number < senders.end; number++) {
        if (!is_in(core->grid, senders, number)) continue;
        if (peer_of(core, number)->sent[channel] <= taken) return false;
        count++;
    }
    if (count == 0) return false;

    for (uint32_t number = senders.first; core->grid->is_checked && number < senders.end; number++)
        if (is_in(core->grid, senders, number))
            merge_clocks(core, &core->peer_clocks,
                         peer_of(core, number)->clocks[channel][taken % 2]);
    taker->taken[channel]++;
    core->has_worked = true;
    return true;
}

void hc_asc_sync_all(bool includes_cubes, int32_t count) {
    hc_core *core = HC_CORE_BEGIN("SyncAll", HC_PIPE_S);
    const hc_grid *grid = core->grid;
    hc_order_all(core);
    if (core->state.is_cube && !includes_cubes) return;

    core_set all = {.end = grid->core_count, .has_cubes = includes_cubes, .has_vectors = true};
    int channel = includes_cubes ? ALL_CORES : ALL_VECTORS;
    if (count) {
        uint32_t vectors = grid->plan->blocks * grid->vectors_per_block;
        HC_CORE_REQUIRE(core, (uint32_t)count <= vectors, "names %d cores, and the launch has %u",
                        count, vectors);
        all.end = number_of_vector(grid, (uint32_t)count - 1) + 1;
        channel = SOME_VECTORS;
    }

    send_signal(core, channel, HC_PIPE_S);
    while (!take_signal(core, channel, all, peer_of(core, core->number)))
        hc_core_yield(core, HC_CORE_WAITING);
}

static void require_id(hc_core *core, int32_t id) {
    HC_CORE_REQUIRE(core, id >= 0 && id < IDS, "names flag %d, and the last is %d", id, IDS - 1);
}

void hc_asc_cross_set(int32_t mode, hc_asc_pipe pipe, int32_t id) {
    hc_core *core = HC_CORE_BEGIN("CrossCoreSetFlag", HC_PIPE_S);
    require_id(core, id);
    HC_CORE_REQUIRE(core, mode >= 0 && mode < MODES && (unsigned)pipe < HC_PIPES,
                    "needs a mode from 0 to 2, and a single pipe");
    send_signal(core, mode * IDS + id, pipe);
}

void hc_asc_cross_wait(int32_t id) {
    hc_core *core = HC_CORE_BEGIN("CrossCoreWaitFlag", HC_PIPE_S);
    require_id(core, id);
    bool is_cube = core->state.is_cube;
    uint32_t first = (uint32_t)core->state.block * cores_per_block(core->grid);
    uint32_t end = first + cores_per_block(core->grid);
    const core_set senders[MODES] = {
        [AMONG_ALIKE] = {0, core->grid->core_count, .has_cubes = is_cube, .has_vectors = !is_cube},
        [AMONG_SIBLINGS] = {first, end, .has_vectors = !is_cube},
        [WITHIN_BLOCK] = {first, end, .has_cubes = !is_cube, .has_vectors = is_cube}};

    for (;; hc_core_yield(core, HC_CORE_WAITING))
        for (int mode = 0; mode < MODES; mode++)
            if (take_signal(core, mode * IDS + id, senders[mode], peer_of(core, core->number)))
                return;
}

static uint32_t require_vector(hc_core *core, int32_t index) {
    uint32_t vectors = core->grid->plan->blocks * core->grid->vectors_per_block;
    HC_CORE_REQUIRE(core, (uint32_t)index < vectors, "names block %d, and the launch has %u", index,
                    vectors);
    return number_of_vector(core->grid, (uint32_t)index);
}

void hc_asc_block_set(int32_t block, int32_t id) {
    hc_core *core = HC_CORE_BEGIN("IBSet", HC_PIPE_S);
    require_id(core, id);
    HC_CORE_REQUIRE(core, require_vector(core, block) == core->number,
                    "names block %d, which is not its own", block);
    hc_order_all(core);
    send_signal(core, FIRST_BLOCK_EVENT + id, HC_PIPE_S);
}

void hc_asc_block_wait(int32_t block, int32_t id) {
    hc_core *core = HC_CORE_BEGIN("IBWait", HC_PIPE_S);
    require_id(core, id);
    uint32_t sender = require_vector(core, block);
    core_set one = {sender, sender + 1, .has_vectors = true};
    hc_order_all(core);
    while (!take_signal(core, FIRST_BLOCK_EVENT + id, one, peer_of(core, sender)))
        hc_core_yield(core, HC_CORE_WAITING);
}
