/* The scores of attention, scale * q * k' + bias_scale * bias, as its forward and backward kernels
 * both make them: a block at a time, so that memory does not grow with the product of the lengths.
 *
 * Tensors are [batch, heads, positions, features], and several query heads may share one of k and
 * v. A key is hidden where the mask is nonzero, or where the sequence does not let it be seen. */
#pragma once

#include "ops/attention/sequence.h"
#include "ops/define.h"
#include "ops/linear/product.h"
#include "ops/simd/simd.h"

/* The first inputs of both kernels. All after the value are optional.
 *     KEPT       dropout's bits, low bit first, where 1 keeps a weight
 *     SEQUENCES  a constant table of hc_sequence. Without it, each of the batch is one sequence.
 *     PAGES      [sequences, pages]. With it, the batch of k and v is a pool of pages, and this
 *                lists the pages that hold each sequence's keys. */
enum { QUERY, KEY, VALUE, BIAS, MASK, KEPT, SEQUENCES, PAGES, SHARED_INPUTS };
enum { MOST_OPERANDS = 16 };

/* The most of each in a block. The pitch is not a power of two, so that rows do not share cache
 * sets. */
enum { QUERIES = 192, KEYS = 256, SCORE_PITCH = KEYS + 16 };

#define HC_SCORE_ATTRIBUTES "scale:f bias_scale:f keep:f behind:i ahead:i transposed_key:i"

typedef struct hc_scores {
    hc_tensor shape; /* [sequences, heads, the most queries, the most keys] */
    float scale, bias_scale, kept_scale;
    bool is_key_transposed;            /* given as [batch, heads, features, positions] */
    hc_sequence whole;                 /* if there is no table */
    int64_t total_queries, total_keys; /* of all the sequences */
    int64_t sharing_heads;             /* of the query, for each of the key's */
    int64_t blocks, block_height;      /* the longest sequence's queries are cut into these */
} hc_scores;

/* Checks the shared inputs. */
hc_status hc_scores_infer(const hc_kernel *k, hc_scores *s);
void hc_scores_stage(hc_kernel *k);
/* As [batch, heads, positions, features]. */
hc_tensor hc_scores_key(const hc_kernel *k, const hc_scores *s);
/* A dense tensor, whose axes lie in the order of `model`'s. Heads that were cut from a row then go
 * back into one, and joining them is only a view. */
hc_tensor hc_laid_out_like(const hc_tensor *model, const hc_tensor *shape, hc_dtype dtype);

/* ---- Products of float32 blocks ---- */

hc_product hc_plan_block_product(hc_left left, hc_matrix right, int64_t columns,
                                 hc_product_options options);
/* Of a tensor's last two axes, the other way round. */
hc_matrix hc_transposed_matrix_of(const hc_tensor *t);

/* No larger than the plan. */
typedef struct hc_factors {
    const float *left;
    const void *right;
    float *result;
    int64_t rows, depth, columns;
    bool accumulates;
    const float *bias; /* for each column, or NULL */
} hc_factors;

void hc_multiply_blocks(const hc_product *planned, hc_factors factors, void *scratch);

/* ---- Running ---- */

typedef struct hc_attention_run {
    const hc_args *args;
    const hc_scores *scores;
    const hc_simd *simd;
    hc_tensor operands[MOST_OPERANDS]; /* with no data if they are absent */
} hc_attention_run;

/* Fails if a page is out of range. */
hc_status hc_attention_begin(hc_attention_run *run, const hc_args *args, const hc_scores *scores);

/* The same consecutive queries of some heads that share their keys. Its rows go head by head. */
typedef struct hc_query_block {
    int64_t index; /* of the sequence */
    hc_sequence sequence;
    int64_t head;
    int64_t first, count; /* within the sequence */
    int64_t rows;
} hc_query_block;

/* It has no rows if the sequence is too short. */
hc_query_block hc_query_block_at(const hc_attention_run *run, int64_t sequence, int64_t head,
                                 int64_t heads, int64_t block);

/* Some consecutive keys of a sequence, which lie in one page. */
typedef struct hc_key_block {
    int64_t first, count;
} hc_key_block;

/* The next keys that any of the queries can see. With none, its count is not positive. */
hc_key_block hc_next_keys(const hc_attention_run *run, const hc_query_block *queries,
                          hc_key_block before);

#define HC_FOR_EACH_KEY_BLOCK(keys, run, queries)                                                  \
    for (hc_key_block keys = hc_next_keys(run, queries, (hc_key_block){0}); (keys).count > 0;      \
         (keys) = hc_next_keys(run, queries, keys))

/* Where the keys start, or their values. */
const void *hc_keys_at(const hc_attention_run *run, int operand, const hc_query_block *queries,
                       hc_key_block keys);
/* Where a row's keys start, in an operand that has the shape of the scores. */
void *hc_scores_at(const hc_attention_run *run, int operand, const hc_query_block *queries,
                   int64_t row, hc_key_block keys);

/* All the features of some rows, in an operand that has a line for each query. The lines here
 * follow one another. */
void hc_read_query_lines(const hc_attention_run *run, int operand, const hc_query_block *queries,
                         int64_t row, int64_t count, float *lines);
void hc_write_query_lines(const hc_attention_run *run, int operand, const hc_query_block *queries,
                          int64_t row, int64_t count, const float *lines);

/* A block's scores: the product of its queries by the keys, with the bias. Hidden ones are
 * minus infinity. */
void hc_make_scores(const hc_attention_run *run, const hc_query_block *queries, hc_key_block keys,
                    const hc_product *planned, hc_factors factors, void *scratch);
/* Applies dropout, if there is any, to a row of weights or of their gradients. */
void hc_drop_weights(const hc_attention_run *run, const hc_query_block *queries, int64_t row,
                     hc_key_block keys, float *weights);
