/* The sizes of the program's blocks from malloc, so that a copy can be held to its host buffer.
 *
 * Every malloc and free comes here, so there are no locks: each entry is one word, and one that
 * collides replaces the older. A block may so be forgotten, but none is ever remembered wrongly.
 * A small block never replaces a large one, or their numbers would push all those out. */
#include "tools/preload/interpose.h"

enum { ALIGNMENT_BITS = 4, INDEX_BITS = 19, SIZE_BITS = 38, ADDRESS_BITS = 48 };
enum { SMALLEST_MAGNITUDE = 4, LARGE_MAGNITUDE = 12 };
#define SIZE_MASK ((UINT64_C(1) << SIZE_BITS) - 1)
#define INDEX_MASK ((UINT64_C(1) << INDEX_BITS) - 1)
#define SCATTER UINT64_C(0x9E3779B1)

/* By a block's start: the bits of that which the index lacks, and the size. */
static _Atomic uint64_t sizes[1 << INDEX_BITS];
/* A block of at least 2^m bytes is the only one to start in its stretch of 2^m addresses. By m and
 * the stretch: where a block once started. */
static _Atomic uint64_t small_starts[1 << INDEX_BITS], large_starts[1 << INDEX_BITS];

static uint64_t load(_Atomic uint64_t *word) {
    return atomic_load_explicit(word, memory_order_relaxed);
}

static void store(_Atomic uint64_t *word, uint64_t value) {
    atomic_store_explicit(word, value, memory_order_relaxed);
}

static uint64_t tag_of(uintptr_t start) {
    return start >> (ALIGNMENT_BITS + INDEX_BITS);
}

static _Atomic uint64_t *size_entry(uintptr_t start) {
    return &sizes[((start >> ALIGNMENT_BITS) + tag_of(start) * SCATTER) & INDEX_MASK];
}

static _Atomic uint64_t *start_entry(int magnitude, uint64_t stretch) {
    uint64_t high_bits = (stretch >> INDEX_BITS) * SIZE_BITS + (uint64_t)magnitude;
    _Atomic uint64_t *starts = magnitude < LARGE_MAGNITUDE ? small_starts : large_starts;
    return &starts[(stretch + high_bits * SCATTER) & INDEX_MASK];
}

/* 0 if no block that we know starts there. */
static size_t size_at(uintptr_t start) {
    uint64_t entry = load(size_entry(start));
    return entry >> SIZE_BITS == tag_of(start) ? entry & SIZE_MASK : 0;
}

void remember_block(const void *block, size_t size) {
    uintptr_t start = (uintptr_t)block;
    bool fits_entry = start % (1 << ALIGNMENT_BITS) == 0 && start >> ADDRESS_BITS == 0;
    if (!block || !fits_entry || size >> SMALLEST_MAGNITUDE == 0 || size > SIZE_MASK) return;

    int magnitude = 63 - __builtin_clzll(size);
    bool holds_large = (load(size_entry(start)) & SIZE_MASK) >> LARGE_MAGNITUDE != 0;
    if (holds_large && magnitude < LARGE_MAGNITUDE && !size_at(start)) return;

    store(size_entry(start), tag_of(start) << SIZE_BITS | size);
    store(start_entry(magnitude, start >> magnitude), start);
}

void forget_block(const void *block) {
    uintptr_t start = (uintptr_t)block;
    if (size_at(start)) store(size_entry(start), 0);
}

const char *find_heap_block(const void *address, size_t *size) {
    uintptr_t at = (uintptr_t)address;
    for (int magnitude = SMALLEST_MAGNITUDE; magnitude < SIZE_BITS; magnitude++) {
        /* The block is shorter than two stretches. */
        for (uint64_t back = 0; back <= 2; back++) {
            uintptr_t start = load(start_entry(magnitude, (at >> magnitude) - back));
            *size = size_at(start);
            if (at - start < *size) return (const char *)start;
        }
    }
    return NULL;
}
