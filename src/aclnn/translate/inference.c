/* Attention for inference, and its paged caches. Every innerPrecise allows float32. */
#include "aclnn/arguments/inference.h"

#include <string.h>

#include "aclnn/heads.h"
#include "base/rules.h"
#include "ops/compose/arrange.h"

typedef hc_infer_attention_arguments arguments;

/* One operator takes a tensor where the others take a list. */
static hc_value only_tensor(hc_emitter *e, hc_value tensor, hc_values list) {
    if (tensor) return tensor;
    HC_NEED(e, list.count == 1, "key and value must each be one tensor for the whole batch");
    return list.items[0];
}

/* A cache's layout goes by its rank: [pages, size, H], [pages, N, size, D], or the last with its
 * features in tiles, as [pages, N, D / tile, size, tile]. */
static hc_value split_cache(hc_emitter *e, const char *name, hc_value cache, int64_t heads) {
    if (cache->rank == 5) {
        const int64_t *dims = cache->dims;
        cache = hc_emit_reshape(e, hc_emit_move_axis(e, cache, 3, 2),
                                HC_LIST(dims[0], dims[1], dims[3], dims[2] * dims[4]));
    }
    return hc_split_heads(e, name, cache, hc_read_layouts(e, cache->rank == 3 ? "BSH" : "BNSD").in,
                          heads);
}

static hc_value split_keys(hc_emitter *e, const arguments *a, const char *name, hc_value x,
                           const hc_heads_layout *layout) {
    int64_t heads = a->num_key_value_heads ? a->num_key_value_heads : a->num_heads;
    if (!a->block_table) return hc_split_heads(e, name, x, layout, heads);

    x = split_cache(e, name, x, heads);
    HC_NEED(e, x->dims[HC_POSITION] == a->block_size, "blockSize is %lld, and %s has pages of %lld",
            (long long)a->block_size, name, (long long)x->dims[HC_POSITION]);
    return x;
}

static void read_operands(hc_emitter *e, const arguments *a, const hc_heads_layout *layout,
                          hc_attention *attention) {
    hc_value query = hc_split_heads(e, "query", a->query, layout, a->num_heads);
    hc_value key = only_tensor(e, a->one_key, a->key);
    hc_value value = only_tensor(e, a->one_value, a->value);
    attention->query = hc_append_rope(e, query, a->query_rope, layout);
    attention->key = split_keys(e, a, "key", key, layout);
    attention->value = split_keys(e, a, "value", value, layout);

    if (a->key_rope)
        attention->key = HC_OP_WITH(e, Concat, HC_INT("axis", HC_FEATURE), attention->key,
                                    split_keys(e, a, "keyRope", a->key_rope, layout));
}

static hc_sequences read_sequences(hc_emitter *e, const arguments *a, bool is_packed,
                                   const hc_attention *attention) {
    hc_lengths queries = {.name = "actualSeqLengths",
                          .list = a->actual_seq_lengths,
                          .is_packed = is_packed,
                          .room = attention->query->dims[HC_POSITION]};
    hc_lengths keys = {.name = "actualSeqLengthsKv",
                       .list = a->actual_seq_lengths_kv,
                       .is_packed = is_packed && !a->block_table,
                       .room = attention->key->dims[HC_POSITION]};

    /* With one query for each sequence, the chip does not look at their lengths. */
    if (!is_packed && queries.room == 1) queries.list.count = 0;
    if (a->block_table) {
        (void)HC_DEMAND(e, keys.list.count > 0, "blockTable needs the lengths of the keys");
        keys.room = HC_MAX_ELEMENTS; /* the kernel holds them to the table's width */
    }
    return hc_list_sequences(e, attention->query, queries, keys);
}

/* A bias or mask may be larger than the scores, and may lack the axis of heads. */
static hc_value fit_to_scores(hc_emitter *e, hc_value x, hc_value query,
                              const hc_sequences *sequences) {
    if (!x || x->rank < 2) return x;
    bool has_row_for_each_batch =
        x->rank == 2 && query->dims[HC_POSITION] == 1 && x->dims[0] == sequences->count;
    if (has_row_for_each_batch) x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, 1);
    if (x->rank == 3) x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, HC_HEAD);

    x = hc_emit_slice(e, x, -2, 0, sequences->most_queries);
    return hc_emit_slice(e, x, -1, 0, sequences->most_keys);
}

static hc_status check_chip_rules(const arguments *a, bool is_packed, hc_value query) {
    bool is_fused_infer = !a->one_key;
    bool is_plain = !a->block_table && !a->query_rope && a->sparse_mode == HC_BAND_AND_MASK;
    if (!is_fused_infer || !is_packed || !is_plain) return HC_OK;
    return hc_rule_at_most(&hc_rule_packed_inference_head, "the query's head size",
                           query->dims[HC_FEATURE]);
}

void hc_translate_infer_attention(hc_emitter *e, const arguments *a) {
    hc_heads_layouts layouts = hc_read_layouts(e, a->input_layout);
    HC_ENSURE(e, !a->softmax_lse_flag || a->softmax_lse, "softmaxLse must be [B, N, S, 1]");

    hc_attention attention = {.pages = a->block_table,
                              .sinks = a->learnable_sink,
                              .scale = a->scale_value,
                              .bias_scale = 1,
                              .keep = 1};
    read_operands(e, a, layouts.in, &attention);
    if (!HC_ATTEMPT(e, check_chip_rules(a, layouts.in->is_packed, attention.query))) return;
    hc_sequences sequences = read_sequences(e, a, layouts.in->is_packed, &attention);
    attention.sequences = sequences.table;
    attention.bias = fit_to_scores(e, a->pse_shift, attention.query, &sequences);

    hc_sparsity sparsity = {
        .mode = (hc_sparse_mode)a->sparse_mode, .before = a->pre_tokens, .after = a->next_tokens};
    bool ignores_band = !a->atten_mask || attention.query->dims[HC_POSITION] == 1;
    if (sparsity.mode == HC_BAND_AND_MASK && ignores_band) sparsity.mode = HC_MASK_ONLY;
    hc_apply_sparsity(e, &sequences, sparsity);
    if (hc_reads_mask(sparsity.mode))
        attention.mask = fit_to_scores(e, a->atten_mask, attention.query, &sequences);

    hc_attended attended = hc_attend(e, &attention, a->softmax_lse_flag);
    hc_give(e, a->out, hc_join_heads(e, attended.result, layouts.out));
    if (!a->softmax_lse_flag) return;

    const hc_heads_layout *by_query = hc_read_layouts(e, layouts.in->is_packed ? "TND" : "BNSD").in;
    hc_give(e, a->softmax_lse, hc_join_heads(e, attended.log_sum, by_query));
}

/* ---- Writing a paged cache ---- */

/* A plain cache is [pages, size, N, D]. A tiled one is [pages, N * D / tile, size, tile]. */
static hc_value write_cache(hc_emitter *e, hc_value cache, hc_value slots, hc_value tokens,
                            bool is_tiled) {
    HC_NEED(e, cache->rank == 4 && tokens->rank == 3,
            "a cache must have 4 dimensions, and its tokens 3");
    if (is_tiled)
        tokens =
            hc_emit_reshape(e, tokens, HC_LIST(tokens->dims[0], cache->dims[1], cache->dims[3]));
    return HC_OP_WITH(e, WriteCache, HC_INT("axis", is_tiled ? 2 : 1), cache, slots, tokens);
}

/* The strides and offsets belong to other scatter modes. */
void hc_translate_write_caches(hc_emitter *e, const hc_write_caches_arguments *a) {
    bool is_tiled = a->cache_mode && strcmp(a->cache_mode, "PA_NZ") == 0;
    HC_ENSURE(e, is_tiled || !a->cache_mode || strcmp(a->cache_mode, "Norm") == 0,
              "cacheMode must be Norm or PA_NZ");
    HC_ENSURE(e, !a->scatter_mode || strcmp(a->scatter_mode, "None") == 0,
              "scatterMode must be None");

    hc_give(e, a->key_cache_out, write_cache(e, a->key_cache, a->slot_mapping, a->key, is_tiled));
    hc_give(e, a->value_cache_out,
            write_cache(e, a->value_cache, a->slot_mapping, a->value, is_tiled));
}

/* Attention to all the keys, from its results for parts of them and the logarithms of their sums
 * of exponentials. */
void hc_translate_merge_attention(hc_emitter *e, const hc_merge_attention_arguments *a) {
    if (!hc_demand_members(e, "localOut", a->local_out.count, a->lse.count)) return;
    hc_value logarithms = hc_emit_widened(e, hc_stack(e, a->lse, 0));
    hc_value parts = hc_stack(e, a->local_out, 0);
    HC_ENSURE(e, logarithms->rank == 2 && parts->rank == 3 && parts->dims[1] == logarithms->dims[1],
              "each of localOut must be a matrix, with a row for each element of its lse");

    hc_value shares = HC_OP_WITH(e, Softmax, HC_INT("axis", 0), logarithms);
    hc_value terms = HC_OP(e, Mul, hc_emit_on_axis(e, &hc_op_Unsqueeze, shares, 2), parts);
    hc_give(e, a->out, hc_emit_reduced(e, &hc_op_ReduceSum, terms, 1, false));
    hc_give_wanted(e, a->update_type, "lseOut", a->lse_out,
                   hc_emit_reduced(e, &hc_composite_ReduceLogSumExp, logarithms, 1, false));
}
