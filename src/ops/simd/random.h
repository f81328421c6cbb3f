/* The loops that make random numbers. They own nothing and cannot fail.
 *
 * A key names an endless sequence of 32-bit words. Words 4n to 4n + 3 are Philox4x32-10 of the
 * counter (n, offset) under the seed. Any part of the sequence can therefore be made on any thread,
 * and keys that differ in either number give unrelated sequences. */
#pragma once

#include <stdint.h>

typedef struct hc_random_key {
    uint64_t seed, offset;
} hc_random_key;

enum { HC_BLOCK_WORDS = 4 };

typedef enum hc_distribution_kind {
    HC_UNIFORM, /* from 0 up to 1 */
    HC_NORMAL,  /* takes two uniform numbers for each value */
    HC_EXPONENTIAL,
    HC_DISTRIBUTION_COUNT
} hc_distribution_kind;

/* A value is shift + scale * x, for x from the standard form of a distribution. */
typedef struct hc_distribution {
    double shift, scale;
    double ceiling; /* of uniform values */
} hc_distribution;

typedef struct hc_random_loops {
    /* `first` is a whole number of blocks, and `words` has room for a whole number. */
    void (*generate)(uint32_t *words, hc_random_key key, uint64_t first, int64_t count);
    /* For HC_F32, where a uniform number takes one word, and HC_F64, where it takes two. */
    void (*distribute[HC_DISTRIBUTION_COUNT][2])(void *values, const uint32_t *words, int64_t count,
                                                 const hc_distribution *distribution);
    /* Makes a bit from each of 32 * count words, the lowest first: 1 if it is at least `least`. */
    void (*compare)(uint32_t *bits, const uint32_t *words, int64_t count, uint32_t least);
} hc_random_loops;

/* Words 2i and 2i + 1, the low half first. */
static inline uint64_t hc_word_pair(const uint32_t *words, int64_t i) {
    return words[2 * i] | (uint64_t)words[2 * i + 1] << 32;
}
