/* Numbering byte strings from 0, in the order in which they are first met. Zeroed, a set is
 * empty. */
#pragma once

#include <string.h>

#include "base/alloc.h"
#include "base/arena.h"

typedef uint32_t hc_name;

#define HC_NO_NAME UINT32_MAX

typedef struct hc_name_entry {
    const char *bytes; /* with a zero after them */
    uint32_t size, hash;
} hc_name_entry;

typedef struct hc_names {
    hc_arena arena;
    HC_VECTOR(hc_name_entry) entries;
    uint32_t *slots; /* each is a name plus 1, or 0. At most half are taken. */
    size_t slot_count;
} hc_names;

hc_status hc_names_add(hc_names *names, const void *bytes, size_t size, hc_name *name);
/* HC_NO_NAME if it is not there. */
hc_name hc_names_find(const hc_names *names, const void *bytes, size_t size);
void hc_names_clear(hc_names *names);

static inline hc_status hc_names_add_text(hc_names *names, const char *text, hc_name *name) {
    return hc_names_add(names, text, strlen(text), name);
}

static inline const char *hc_names_text(const hc_names *names, hc_name name) {
    assert(name < names->entries.count);
    return names->entries.items[name].bytes;
}

/* A vector with an item for each key. It can be gone through with HC_FOREACH. */
#define HC_MAP(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
        hc_names keys;                                                                             \
    }

/* Finds the index of a key, which is an array of integers. A new one gets a zeroed item. */
#define HC_MAP_ADD(map, key, index)                                                                \
    hc_map_add(&(map)->keys, &(map)->items, &(map)->count, &(map)->capacity, sizeof *(map)->items, \
               key, sizeof(key), index)
#define HC_MAP_FIND(map, key) hc_names_find(&(map)->keys, key, sizeof(key))
#define HC_MAP_CLEAR(map) (hc_free((map)->items), hc_names_clear(&(map)->keys))

hc_status hc_map_add(hc_names *keys, void *items, size_t *count, size_t *capacity, size_t item_size,
                     const void *key, size_t key_size, hc_name *index);

/* As qsort, and quick for what is in order already. */
void hc_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
#define HC_SORT(vector, compare)                                                                   \
    hc_sort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)
/* For those: negative, zero or positive. */
#define HC_ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
