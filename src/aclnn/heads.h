/* What the translations of attention share: layouts, lengths and sparse modes. */
#pragma once

#include "aclnn/translate.h"
#include "ops/compose/attention.h"

/* A layout is named by its axes: Batch, heads (N), Sequence and features (D). H is N and D as one
 * axis. T is all the sequences, packed one after another. */
typedef struct hc_heads_layout {
    const char *name;
    int64_t axes[4]; /* from the outermost, before any is dropped or joined */
    bool lacks_batch, joins_heads, is_packed;
} hc_heads_layout;

typedef struct hc_heads_layouts {
    const hc_heads_layout *in, *out;
} hc_heads_layouts;

/* Reads "IN", or "IN_OUT". Neither is NULL, even after a failure. */
hc_heads_layouts hc_read_layouts(hc_emitter *e, const char *name);
/* To [batch, heads, positions, features]. `name` is for the message. */
hc_value hc_split_heads(hc_emitter *e, const char *name, hc_value x, const hc_heads_layout *layout,
                        int64_t heads);
hc_value hc_join_heads(hc_emitter *e, hc_value x, const hc_heads_layout *layout);
/* Appends the features that carry the rotary embedding, if there are any, to a split tensor. */
hc_value hc_append_rope(hc_emitter *e, hc_value x, hc_value rope, const hc_heads_layout *layout);

/* The lengths of the queries or of the keys. A packed list has the running total of the lengths.
 * Any other may have one length for all, or be empty if each is `room`. */
typedef struct hc_lengths {
    const char *name;
    hc_ints list;
    bool is_packed;
    int64_t room;
} hc_lengths;

typedef struct hc_sequences {
    hc_value table;
    hc_sequence *rows; /* the table's data */
    int64_t count, most_queries, most_keys;
} hc_sequences;

/* Sequences in which every query sees every key. `query` has been split. */
hc_sequences hc_list_sequences(hc_emitter *e, hc_value query, hc_lengths queries, hc_lengths keys);

/* From mode 2 on, but for 5, the mask is a fixed pattern that only stands for the mode. */
typedef enum hc_sparse_mode {
    HC_BAND_AND_MASK,
    HC_MASK_ONLY,
    HC_CAUSAL_FROM_START,
    HC_CAUSAL_FROM_END,
    HC_BAND_FROM_END,
    HC_PREFIX_IN_MASK,
    HC_PREFIX_AND_CAUSAL,
    HC_CAUSAL_THEN_BAND, /* the last sequence's queries go on at another rank */
    HC_BAND_THEN_CAUSAL  /* the first sequence's queries began at another rank */
} hc_sparse_mode;

typedef struct hc_sparsity {
    hc_sparse_mode mode;
    int64_t before, after; /* the band's reach */
    hc_ints prefixes;
} hc_sparsity;

void hc_apply_sparsity(hc_emitter *e, const hc_sequences *sequences, hc_sparsity sparsity);

static inline bool hc_reads_mask(hc_sparse_mode mode) {
    return mode == HC_BAND_AND_MASK || mode == HC_MASK_ONLY || mode == HC_PREFIX_IN_MASK;
}
