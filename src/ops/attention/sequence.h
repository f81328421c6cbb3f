/* What those who emit attention need to know of its kernels. */
#pragma once

#include <stdint.h>

/* The axes of every operand. For scores, the features are the keys. */
enum { HC_BATCH, HC_HEAD, HC_POSITION, HC_FEATURE };

/* A row of the table of sequences. If a tensor's batch is 1, all the sequences lie along its
 * positions. Otherwise each has its own place in the batch.
 *
 * Counting from the start of the sequence, query i sees key j if j is less than `prefix`, or is
 * from i - behind to i + ahead. The bias and the mask count from there too. */
typedef struct hc_sequence {
    int64_t first_query, queries;
    int64_t first_key, keys;
    int64_t behind, ahead, prefix;
    int64_t first_bit; /* of dropout, which has one for each of [heads, queries, keys] */
} hc_sequence;

enum { HC_SEQUENCE_FIELDS = sizeof(hc_sequence) / sizeof(int64_t) };
