/* What the random kernels share. Each takes its key as two inputs, the seed and then the offset,
 * so that a captured launch can read them from device memory. */
#pragma once

#include "ops/define.h"
#include "ops/simd/simd.h"

/* `first` is the seed's place among the inputs. */
hc_status hc_check_key(const hc_kernel *k, int first);
hc_random_key hc_read_key(const hc_args *args, int first);

/* A sequence of 64-bit numbers, read in order. */
typedef struct hc_random_reader {
    hc_random_key key;
    uint64_t position, end; /* in numbers. Those before `end` have been made. */
    uint32_t words[64];
} hc_random_reader;

hc_random_reader hc_random_seek(hc_random_key key, uint64_t position);
uint64_t hc_random_next(hc_random_reader *reader);

/* Scales 64 random bits to a number from 0 up to `limit`. */
static inline uint64_t hc_random_below(uint64_t bits, uint64_t limit) {
    __extension__ typedef unsigned __int128 product;
    return (uint64_t)((product)bits * limit >> 64);
}
