#include "tools/report/names.h"

#include <stdlib.h>
#include <xxhash.h>

enum { FEWEST_SLOTS = 64 };

/* The slot that has these bytes, or else the free one that would take them. */
static uint32_t *slot_for(const hc_names *names, const void *bytes, size_t size, uint32_t hash) {
    size_t mask = names->slot_count - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        uint32_t *slot = &names->slots[at];
        if (*slot == 0) return slot;
        const hc_name_entry *entry = &names->entries.items[*slot - 1];
        if (entry->hash == hash && entry->size == size && memcmp(entry->bytes, bytes, size) == 0)
            return slot;
    }
}

static hc_status grow(hc_names *names) {
    size_t count = HC_MAX(2 * names->slot_count, FEWEST_SLOTS);
    HC_REQUIRE(count <= UINT32_MAX, HC_NO_MEMORY, "there are too many different texts");
    uint32_t *slots = hc_alloc_array(count, sizeof *slots);
    if (!slots) return HC_NO_MEMORY;

    for (size_t i = 0; i < names->entries.count; i++) {
        size_t at = names->entries.items[i].hash & (count - 1);
        while (slots[at]) at = (at + 1) & (count - 1);
        slots[at] = (uint32_t)i + 1;
    }
    hc_free(names->slots);
    names->slots = slots;
    names->slot_count = count;
    return HC_OK;
}

hc_status hc_names_add(hc_names *names, const void *bytes, size_t size, hc_name *name) {
    if (2 * names->entries.count >= names->slot_count) HC_TRY(grow(names));
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, size);
    uint32_t *slot = slot_for(names, bytes, size, hash);
    if (*slot == 0) {
        char *copy = hc_arena_alloc(&names->arena, size + 1, 1);
        if (!copy) return HC_NO_MEMORY;
        memcpy(copy, bytes, size);
        HC_TRY(HC_PUSH(&names->entries, (hc_name_entry){copy, (uint32_t)size, hash}));
        *slot = (uint32_t)names->entries.count;
    }
    *name = *slot - 1;
    return HC_OK;
}

hc_name hc_names_find(const hc_names *names, const void *bytes, size_t size) {
    if (names->slot_count == 0) return HC_NO_NAME;
    uint32_t slot = *slot_for(names, bytes, size, (uint32_t)XXH3_64bits(bytes, size));
    return slot ? slot - 1 : HC_NO_NAME;
}

void hc_names_clear(hc_names *names) {
    hc_arena_free(&names->arena);
    hc_free(names->entries.items);
    hc_free(names->slots);
    *names = (hc_names){0};
}

hc_status hc_map_add(hc_names *keys, void *items, size_t *count, size_t *capacity, size_t item_size,
                     const void *key, size_t key_size, hc_name *index) {
    HC_TRY(hc_array_reserve(items, capacity, *count + 1, item_size));
    HC_TRY(hc_names_add(keys, key, key_size, index));
    if (*index < *count) return HC_OK;

    char *first;
    memcpy(&first, items, sizeof first);
    memset(first + *count * item_size, 0, item_size);
    ++*count;
    return HC_OK;
}

void hc_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    for (size_t i = 1; i < count; i++) {
        const char *item = (const char *)items + i * size;
        if (compare(item - size, item) <= 0) continue;
        qsort(items, count, size, compare);
        return;
    }
}
