/* Random streams, events, host threads and pool calls, against a model that has no clocks. It
 * gives each release a number, and keeps the set of releases that each party is ordered after. */
#include "hostcann/pool.h"
#include "support.h"

enum { STREAMS = 6, EVENTS = 5, THREADS = 3, LIVE = 10, STEPS = 1200, SEEDS = 6 };
enum { GRAIN = 512, GRAINS = 1 << 15, RELEASES = THREADS * STEPS * STREAMS };

typedef struct set {
    uint64_t bits[RELEASES / 64 + 1];
} set;

/* For each stream, the number of its last release of some memory, or 0. */
typedef struct releases {
    int by[STREAMS];
} releases;

typedef struct live_block {
    hcBlock handle;
    size_t first, grains;
    int counts[STREAMS], total;
    releases released;
} live_block;

static struct world {
    aclrtContext context;
    hcPool pool;
    aclrtStream streams[STREAMS];
    aclrtEvent events[EVENTS];
    set stream_knows[STREAMS], event_knows[EVENTS], host_saw;
    int last_release;
    char *base;
    live_block live[LIVE];
    struct {
        bool in_use;
        size_t whole; /* if a released block starts here and is still untouched, its length */
        releases released;
    } grains[GRAINS];
    size_t lowest, highest;
    int failures, reuses;
} w;

/* Each call and its effect on the model are one step. The streams still run freely. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void require(bool condition, const char *what) {
    if (!condition && w.failures++ == 0) fprintf(stderr, "%s\n", what);
}

#define CALL(call) require((call) == ACL_SUCCESS, #call)

static bool has(const set *s, int n) {
    return s->bits[n / 64] >> n % 64 & 1;
}

static void unite(set *into, const set *from) {
    for (size_t i = 0; i < sizeof into->bits / sizeof *into->bits; i++)
        into->bits[i] |= from->bits[i];
}

static int note_release(int stream) {
    int n = ++w.last_release;
    w.stream_knows[stream].bits[n / 64] |= UINT64_C(1) << n % 64;
    return n;
}

static bool qualifies(int stream, size_t grain) {
    for (int s = 0; s < STREAMS; s++) {
        int n = w.grains[grain].released.by[s];
        if (n && !has(&w.stream_knows[stream], n) && !has(&w.host_saw, n)) return false;
    }
    return !w.grains[grain].in_use;
}

static void allocate(live_block *b, int stream, size_t grains) {
    bool could_reuse = false;
    hcPoolStats before, after;
    for (size_t g = w.lowest; g < w.highest; g++)
        could_reuse |= w.grains[g].whole == grains && qualifies(stream, g);
    *b = (live_block){.grains = grains, .total = 1};
    b->counts[stream] = 1;
    CALL(hcPoolGetStats(w.pool, &before));
    CALL(hcPoolAlloc(w.pool, grains * GRAIN, w.streams[stream], &b->handle));
    CALL(hcPoolGetStats(w.pool, &after));
    char *address = hcBlockAddress(b->handle);
    if (!w.base) w.base = address - (w.lowest = GRAINS / 2) * GRAIN; /* it grows both ways */
    b->first = (size_t)(address - w.base) / GRAIN;
    require(!could_reuse || (b->first >= w.lowest && b->first + grains <= w.highest &&
                             after.reserved == before.reserved),
            "missed reuse");
    w.reuses += could_reuse;
    if (b->first < w.lowest) w.lowest = b->first;
    for (size_t g = w.lowest; g < b->first + grains; g++) {
        if (g + w.grains[g].whole > b->first) w.grains[g].whole = 0;
        if (g < b->first) continue;
        require(qualifies(stream, g), "unsafe reuse");
        w.grains[g].in_use = true;
    }
    if (b->first + grains > w.highest) w.highest = b->first + grains;
    /* Under ThreadSanitizer, an unsafe reuse is a real race too. */
    if (!w.failures)
        CALL(aclrtMemsetAsync(address, grains * GRAIN, stream, grains * GRAIN, w.streams[stream]));
}

static void set_free(size_t first, size_t count, releases released) {
    for (size_t g = first; g < first + count; g++) {
        w.grains[g].in_use = false;
        w.grains[g].released = released;
    }
    w.grains[first].whole = count;
}

static void release(live_block *b, int stream) {
    while (!b->counts[stream]) stream = (stream + 1) % STREAMS;
    CALL(hcBlockRelease(b->handle, w.streams[stream]));
    b->counts[stream]--;
    b->released.by[stream] = note_release(stream);
    if (--b->total == 0) set_free(b->first, b->grains, b->released);
}

static void shrink(live_block *b) {
    releases released = b->released;
    CALL(hcBlockShrink(b->handle, --b->grains * GRAIN));
    for (int s = 0; s < STREAMS; s++)
        if (b->counts[s]) released.by[s] = note_release(s);
    set_free(b->first + b->grains, 1, released);
}

static void use_block(uint64_t *seed, int stream) {
    live_block *b = &w.live[random_below(seed, LIVE)];
    uint32_t action = random_below(seed, 10);
    if (b->total == 0) {
        allocate(b, stream, 1 + random_below(seed, 4));
    } else if (action < 2) {
        CALL(hcBlockRetain(b->handle, w.streams[stream]));
        b->counts[stream]++;
        b->total++;
    } else if (action == 2 && b->grains > 1) {
        shrink(b);
    } else {
        release(b, stream);
    }
}

static void step(uint64_t *seed) {
    int stream = (int)random_below(seed, STREAMS);
    uint32_t event = random_below(seed, EVENTS), action = random_below(seed, 300);
    if (action < 200) {
        use_block(seed, stream);
    } else if (action < 245) {
        CALL(aclrtRecordEvent(w.events[event], w.streams[stream]));
        w.event_knows[event] = w.stream_knows[stream];
    } else if (action < 295) {
        CALL(aclrtStreamWaitEvent(w.streams[stream], w.events[event]));
        unite(&w.stream_knows[stream], &w.event_knows[event]);
    } else if (action < 297) {
        CALL(aclrtSynchronizeEvent(w.events[event]));
        unite(&w.host_saw, &w.event_knows[event]);
    } else if (action < 299) {
        CALL(aclrtSynchronizeStream(w.streams[stream]));
        unite(&w.host_saw, &w.stream_knows[stream]);
    } else {
        CALL(hcPoolTrim(w.pool, 0));
        for (size_t g = 0; g < w.highest; g++) w.grains[g].whole = 0;
    }
}

static void *take_turns(void *seed) {
    aclrtSetCurrentContext(w.context);
    for (int i = 0; i < STEPS; i++) {
        pthread_mutex_lock(&turn);
        if (!w.failures) step(seed);
        pthread_mutex_unlock(&turn);
    }
    return NULL;
}

static void create_world(void) {
    memset(&w, 0, sizeof w);
    OK(aclrtGetCurrentContext(&w.context));
    OK(hcPoolCreate(&w.pool));
    for (int i = 0; i < STREAMS; i++) w.streams[i] = new_stream();
    for (int i = 0; i < EVENTS; i++) w.events[i] = new_event();
}

static void run_threads(void *(*main)(void *), uint64_t *seeds) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, main, &seeds[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    OK(aclrtSynchronizeDevice());
    OK(hcPoolDestroy(w.pool));
}

TEST(reuse_is_exactly_what_the_model_allows) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        create_world();
        run_threads(take_turns, (uint64_t[]){seed, seed + 100, seed + 200});
        assert_int_equal(w.failures, 0);
        assert_true(w.reuses > 100);
    }
}

static atomic_int corrupted;

/* One stream writes a block, and another reads it back after an event. */
static void *hand_blocks_over(void *argument) {
    uint64_t *seed = argument;
    aclrtSetCurrentContext(w.context);
    uint8_t *results = new_pinned(STEPS), tag = (uint8_t)*seed;
    aclrtEvent event = new_event();
    for (int i = 0; i < STEPS; i++) {
        aclrtStream writer = w.streams[random_below(seed, STREAMS)],
                    reader = w.streams[random_below(seed, STREAMS)];
        size_t size = 1 + random_below(seed, 8 * GRAIN);
        hcBlock b = NULL;
        corrupted += hcPoolAlloc(w.pool, size, writer, &b) || hcBlockRetain(b, reader) ||
                     aclrtMemsetAsync(hcBlockAddress(b), size, tag + i, size, writer) ||
                     hcBlockRelease(b, writer) || aclrtRecordEvent(event, writer) ||
                     aclrtStreamWaitEvent(reader, event) ||
                     aclrtMemcpyAsync(results + i, 1, (char *)hcBlockAddress(b) + size - 1, 1,
                                      ACL_MEMCPY_DEFAULT, reader) ||
                     hcBlockRelease(b, reader);
    }
    corrupted += aclrtSynchronizeDevice();
    for (int i = 0; i < STEPS; i++) corrupted += results[i] != (uint8_t)(tag + i);
    return NULL;
}

TEST(data_survives_threads_that_do_not_take_turns) {
    if (getenv("BREAK_ORDER")) skip();
    create_world();
    run_threads(hand_blocks_over, (uint64_t[]){1, 90, 180});
    assert_int_equal(corrupted, 0);
}

SUITE(CASE(reuse_is_exactly_what_the_model_allows),
      CASE(data_survives_threads_that_do_not_take_turns))
