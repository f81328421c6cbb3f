/* A model's most recently used partitions, by graph, input shapes, and the numbers that decide a
 * shape. */
#include <string.h>

#include "graph/exec/partition.h"
#include "graph/exec/prepack.h"

/* A run of one stage can come in so many shapes. Each further stage adds room for two. */
enum { LEAST_CAPACITY = 64, CAPACITY_PER_STAGE = 2 };
/* A partition with a tail keeps two copies of the rest of the graph. Past so many bytes of those,
 * only each stage's own room is used. */
enum { MOST_GRAPH_BYTES = 32 << 20 };

typedef struct entry {
    RB_ENTRY(entry) by_key;
    TAILQ_ENTRY(entry) by_age;
    hc_graph *graph; /* held, so that its address cannot come to mean another */
    hc_partition *partition;
    size_t key_size;
    const char *key; /* it follows the entry */
} entry;

static int compare_keys(const entry *a, const entry *b) {
    if (a->key_size != b->key_size) return a->key_size < b->key_size ? -1 : 1;
    return memcmp(a->key, b->key, a->key_size);
}

RB_HEAD(entries, entry);
RB_GENERATE_INTERNAL(entries, entry, by_key, compare_keys, __attribute__((unused)) static)

struct hc_partition_cache {
    hc_object object;
    pthread_mutex_t lock;
    hc_graph *graph; /* owns the constants of all the others */
    hc_weight_store store;
    size_t count, graph_bytes;
    _Atomic uint64_t stage_count; /* the most that a run has gone through */
    struct entries entries;
    TAILQ_HEAD(, entry) ages; /* the least recent first */
    HC_VECTOR(char) key;      /* of the lookup under way */
};

static void free_entry(entry *e) {
    hc_release(e->partition);
    hc_release(e->graph);
    hc_free(e);
}

static void evict(hc_partition_cache *cache) {
    entry *oldest = TAILQ_FIRST(&cache->ages);
    TAILQ_REMOVE(&cache->ages, oldest, by_age);
    RB_REMOVE(entries, &cache->entries, oldest);
    cache->count--;
    cache->graph_bytes -= oldest->partition->graph_bytes;
    free_entry(oldest);
}

static void destroy_cache(void *self) {
    hc_partition_cache *cache = self;
    while (cache->count) evict(cache);
    hc_release(cache->graph);
    hc_weight_store_clear(&cache->store);
    hc_free(cache->key.items);
    pthread_mutex_destroy(&cache->lock);
    hc_free(cache);
}

hc_status hc_partition_cache_create(hc_graph *graph, int device, const hc_bytes *file,
                                    hc_partition_cache **result) {
    hc_partition_cache *cache = *result = hc_object_create(sizeof *cache, destroy_cache);
    if (!cache) return HC_NO_MEMORY;

    pthread_mutex_init(&cache->lock, NULL);
    TAILQ_INIT(&cache->ages);
    cache->stage_count = 1;
    cache->graph = hc_retain(graph);
    cache->store.device = device;

    hc_claim_constants(graph, file);
    HC_TRY(hc_prepack(graph, &cache->store, file));
    return hc_weight_store_adopt(&cache->store, graph, file);
}

void hc_partition_cache_expect(hc_partition_cache *cache, size_t stage_count) {
    hc_atomic_raise(&cache->stage_count, stage_count);
}

static bool is_full(const hc_partition_cache *cache) {
    size_t for_stages = CAPACITY_PER_STAGE * cache->stage_count;
    if (cache->graph_bytes > MOST_GRAPH_BYTES) return cache->count >= for_stages;
    return cache->count >= LEAST_CAPACITY - CAPACITY_PER_STAGE + for_stages;
}

static hc_status extend_key(hc_partition_cache *cache, const void *bytes, size_t size) {
    HC_TRY(HC_RESERVE(&cache->key, cache->key.count + size));
    memcpy(cache->key.items + cache->key.count, bytes, size);
    cache->key.count += size;
    return HC_OK;
}

static hc_status make_key(hc_partition_cache *cache, const hc_graph *graph,
                          const hc_tensor *inputs) {
    cache->key.count = 0;
    HC_TRY(extend_key(cache, &graph, sizeof(hc_graph *)));

    for (size_t i = 0; i < graph->inputs.count; i++) {
        const hc_tensor *t = &inputs[i];
        bool keys_by_data = graph->inputs.items[i].value->decides_shape && t->data;
        int header[] = {t->dtype, t->rank, keys_by_data};
        HC_TRY(extend_key(cache, header, sizeof header));
        HC_TRY(extend_key(cache, t->dims, (size_t)t->rank * sizeof *t->dims));
        if (keys_by_data) HC_TRY(extend_key(cache, t->data, hc_dense_bytes(t)));
    }
    return HC_OK;
}

/* In place of the least recent, if the cache is full. The caller gives it an age. */
static hc_status add_entry(hc_partition_cache *cache, hc_graph *graph, const hc_tensor *inputs,
                           entry **added) {
    entry *e = hc_alloc(sizeof *e + cache->key.count);
    if (!e) return HC_NO_MEMORY;
    *e = (entry){.graph = hc_retain(graph), .key_size = cache->key.count};
    e->key = memcpy(e + 1, cache->key.items, e->key_size);

    int64_t started_at = hc_now();
    hc_status status = hc_partition_create(graph, inputs, &cache->store, &e->partition);
    HC_NOTIFY(planned, cache->graph->name, cache->store.device, started_at);
    if (status == HC_OK) {
        while (is_full(cache)) evict(cache);
        RB_INSERT(entries, &cache->entries, e);
        cache->count++;
        cache->graph_bytes += e->partition->graph_bytes;
        *added = e;
    } else {
        free_entry(e);
    }

    hc_weight_store_sweep(&cache->store);
    return status;
}

static hc_status get_locked(hc_partition_cache *cache, hc_graph *graph, const hc_tensor *inputs,
                            hc_partition **partition) {
    HC_TRY(make_key(cache, graph, inputs));
    entry wanted = {.key = cache->key.items, .key_size = cache->key.count};
    entry *found = RB_FIND(entries, &cache->entries, &wanted);
    if (found)
        TAILQ_REMOVE(&cache->ages, found, by_age);
    else
        HC_TRY(add_entry(cache, graph, inputs, &found));

    TAILQ_INSERT_TAIL(&cache->ages, found, by_age);
    *partition = hc_retain(found->partition);
    return HC_OK;
}

hc_status hc_partition_cache_get(hc_partition_cache *cache, hc_graph *graph,
                                 const hc_tensor *inputs, hc_partition **partition) {
    pthread_mutex_lock(&cache->lock);
    hc_status status = get_locked(cache, graph, inputs, partition);
    pthread_mutex_unlock(&cache->lock);
    return status;
}
