/* A model's most recently used partitions, by graph, input shapes, and the numbers that decide a
 * shape. */
#include <string.h>

#include "graph/exec/partition.h"

enum { CAPACITY = 64 };

typedef struct entry {
    hc_graph *graph; /* held, so that its address cannot come to mean another */
    hc_partition *partition;
    size_t key_size;
    char key[];
} entry;

struct hc_partition_cache {
    hc_object object;
    pthread_mutex_t lock;
    hc_graph *graph; /* owns the constants of all the others */
    hc_weight_store store;
    size_t count;
    entry *entries[CAPACITY]; /* the most recent first */
    HC_VECTOR(char) key;      /* of the lookup under way */
};

static void free_entry(entry *e) {
    hc_release(e->partition);
    hc_release(e->graph);
    hc_free(e);
}

static void destroy_cache(void *self) {
    hc_partition_cache *cache = self;
    while (cache->count) free_entry(cache->entries[--cache->count]);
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
    cache->graph = hc_retain(graph);
    cache->store.device = device;
    return hc_weight_store_adopt(&cache->store, graph, file);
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

/* At the end of the list, in place of the least recent if it is full. */
static hc_status add_entry(hc_partition_cache *cache, hc_graph *graph, const hc_tensor *inputs) {
    entry *e = hc_alloc(sizeof *e + cache->key.count);
    if (!e) return HC_NO_MEMORY;
    *e = (entry){.graph = hc_retain(graph), .key_size = cache->key.count};
    memcpy(e->key, cache->key.items, e->key_size);

    hc_status status = hc_partition_create(graph, inputs, &cache->store, &e->partition);
    if (status == HC_OK) {
        if (cache->count == CAPACITY) free_entry(cache->entries[--cache->count]);
        cache->entries[cache->count++] = e;
    } else {
        free_entry(e);
    }

    hc_weight_store_sweep(&cache->store);
    return status;
}

static bool has_key(const entry *e, const hc_partition_cache *cache) {
    return e->key_size == cache->key.count && memcmp(e->key, cache->key.items, e->key_size) == 0;
}

static hc_status get_locked(hc_partition_cache *cache, hc_graph *graph, const hc_tensor *inputs,
                            hc_partition **partition) {
    HC_TRY(make_key(cache, graph, inputs));
    size_t at = 0;
    while (at < cache->count && !has_key(cache->entries[at], cache)) at++;
    if (at == cache->count) {
        HC_TRY(add_entry(cache, graph, inputs));
        at = cache->count - 1;
    }

    entry *found = cache->entries[at];
    memmove(cache->entries + 1, cache->entries, at * sizeof(entry *));
    cache->entries[0] = found;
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
