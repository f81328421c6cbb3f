#include "base/recycle.h"

#include <string.h>

#include "base/alloc.h"
#include "base/poison.h"
#include "base/sync.h"

enum { SMALLEST = 128, CLASSES = 3, BATCH = 64, DEPOT_BATCHES = 128 };

typedef struct spare {
    struct spare *next;
} spare;

typedef struct cache {
    spare *ready;    /* to allocate from */
    spare *returned; /* freed here, and not yet a whole batch */
    int returned_count;
} cache;

/* Where threads trade full batches. */
static struct depot {
    _Alignas(64) hc_spinlock lock;
    int count;
    spare *batches[DEPOT_BATCHES];
} depots[CLASSES];

static pthread_key_t exit_key;
static _Thread_local struct {
    bool registered;
    cache caches[CLASSES];
} local;

static void free_list(spare *list) {
    for (spare *next; list; list = next) {
        next = list->next;
        hc_free(list);
    }
}

static void empty_caches(void *unused) {
    (void)unused;
    for (int i = 0; i < CLASSES; i++) {
        free_list(local.caches[i].ready);
        free_list(local.caches[i].returned);
    }
    memset(&local, 0, sizeof local);
}

static void create_exit_key(void) {
    pthread_key_create(&exit_key, empty_caches);
}

static cache *cache_of(int size_class) {
    if (!local.registered) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, create_exit_key);
        pthread_setspecific(exit_key, &local);
        local.registered = true;
    }
    return &local.caches[size_class];
}

/* CLASSES for a size that is not recycled. None is under ASan, which must see each free. */
static int class_of(size_t size) {
    int size_class = __asan_poison_memory_region ? CLASSES : 0;
    while (size_class < CLASSES && size > (size_t)SMALLEST << size_class) size_class++;
    return size_class;
}

static void refill(cache *s, struct depot *depot) {
    if (s->returned) {
        *s = (cache){.ready = s->returned};
        return;
    }
    hc_spin_lock(&depot->lock);
    if (depot->count) s->ready = depot->batches[--depot->count];
    hc_spin_unlock(&depot->lock);
}

void *hc_recycled_alloc(size_t size) {
    int size_class = class_of(size);
    if (size_class == CLASSES) return hc_alloc(size);
    if (hc_alloc_is_audited) return hc_alloc((size_t)SMALLEST << size_class);

    cache *s = cache_of(size_class);
    if (!s->ready) refill(s, &depots[size_class]);
    spare *block = s->ready;
    if (!block) return hc_alloc((size_t)SMALLEST << size_class);
    s->ready = block->next;

    /* The next one was last in another core's cache. */
    for (size_t line = 0; s->ready && line < size; line += 64)
        __builtin_prefetch((char *)s->ready + line, 1);
    return memset(block, 0, size);
}

void hc_recycled_free(void *block, size_t size) {
    int size_class = class_of(size);
    if (size_class == CLASSES || hc_alloc_is_audited) {
        hc_free(block);
        return;
    }

    cache *s = cache_of(size_class);
    ((spare *)block)->next = s->returned;
    s->returned = block;
    if (++s->returned_count < BATCH) return;

    struct depot *depot = &depots[size_class];
    hc_spin_lock(&depot->lock);
    bool room = depot->count < DEPOT_BATCHES;
    if (room) depot->batches[depot->count++] = s->returned;
    hc_spin_unlock(&depot->lock);
    if (!room) free_list(s->returned);
    *s = (cache){.ready = s->ready};
}
