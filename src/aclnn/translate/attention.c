/* Attention, and the rotation of its queries and keys. */
#include "aclnn/arguments/attention.h"

#include <string.h>

#include "ops/compose/transformer.h"

enum { BATCH, HEAD, POSITION, FEATURE };

void hc_translate_rotary(hc_emitter *e, const hc_rotary_arguments *a) {
    hc_value x = a->x;
    HC_ENSURE(e, hc_broadcasts_to(a->cos, x) && hc_broadcasts_to(a->sin, x),
              "cos and sin must broadcast to x");
    hc_value cosines = hc_emit_expand(e, a->cos, x->rank, x->dims);
    hc_value sines = hc_emit_expand(e, a->sin, x->rank, x->dims);
    hc_give(e, a->out, hc_rotate_pairs(e, x, cosines, sines, a->mode));
}

typedef enum layout { BNSD, BSND, BSH } layout;

typedef struct layouts {
    const char *name;
    layout in, out;
} layouts;

static layouts read_layouts(hc_emitter *e, const char *name) {
    static const layouts known[] = {
        {"BNSD", BNSD, BNSD}, {"BSND", BSND, BSND}, {"BSH", BSH, BSH}, {"BNSD_BSND", BNSD, BSND}};
    for (size_t i = 0; i < HC_COUNT(known); i++)
        if (strcmp(known[i].name, name) == 0) return known[i];
    (void)HC_DEMAND(e, false, "inputLayout must be BNSD, BSND, BSH or BNSD_BSND");
    return known[0];
}

/* To [batch, heads, positions, features]. */
static hc_value split_heads(hc_emitter *e, const char *name, hc_value x, layout given,
                            int64_t heads) {
    bool fits = given == BSH ? x->rank == 3 && heads > 0 && x->dims[2] % heads == 0
                             : x->rank == 4 && x->dims[given == BNSD ? 1 : 2] == heads;
    HC_NEED(e, fits, "%s does not have %lld heads in this layout", name, (long long)heads);

    if (given == BSH)
        x = hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1], heads, x->dims[2] / heads));
    return given == BNSD ? x : hc_emit_move_axis(e, x, POSITION, HEAD);
}

static hc_value join_heads(hc_emitter *e, hc_value x, layout wanted) {
    if (wanted == BNSD || !hc_emitting(e)) return x;
    x = hc_emit_move_axis(e, x, HEAD, POSITION);
    return wanted == BSND
               ? x
               : hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1], hc_extent(x, 2, 4)));
}

/* A bias or mask may be larger than the scores, and may lack the axis of heads. */
static hc_value fit_to_scores(hc_emitter *e, hc_value x, const hc_attention *attention) {
    if (!x || x->rank < 2) return x;
    int64_t queries = attention->query->dims[POSITION], keys = attention->key->dims[POSITION];
    bool has_row_for_each_batch =
        x->rank == 2 && queries == 1 && x->dims[0] == attention->query->dims[BATCH];
    if (has_row_for_each_batch) x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, 1);
    if (x->rank == 3) x = hc_emit_on_axis(e, &hc_op_Unsqueeze, x, HEAD);
    return hc_emit_slice(e, hc_emit_slice(e, x, -2, 0, queries), -1, 0, keys);
}

static int64_t clamp_tokens(int64_t tokens) {
    return HC_MAX(HC_MIN(tokens, HC_MAX_ELEMENTS), -HC_MAX_ELEMENTS);
}

/* From mode 2 on, the mask is a fixed triangle that only stands for the mode. */
static void apply_sparse_mode(hc_attention *attention, int64_t mode, int64_t before,
                              int64_t after) {
    enum { BAND_AND_MASK, MASK_ONLY, CAUSAL_FROM_START, CAUSAL_FROM_END, BAND_FROM_END };
    int64_t queries = attention->query->dims[POSITION];
    int64_t shift = attention->key->dims[POSITION] - queries;
    attention->behind = attention->ahead = HC_MAX_ELEMENTS;

    if (mode == BAND_AND_MASK && attention->mask && queries > 1) {
        attention->behind = clamp_tokens(before);
        attention->ahead = clamp_tokens(after);
    } else if (mode == CAUSAL_FROM_START || mode == CAUSAL_FROM_END) {
        attention->ahead = mode == CAUSAL_FROM_END ? shift : 0;
    } else if (mode == BAND_FROM_END) {
        attention->behind = clamp_tokens(before) - shift;
        attention->ahead = clamp_tokens(after) + shift;
    }
    if (mode > MASK_ONLY) attention->mask = NULL;
}

/* Every innerPrecise allows float32. */
void hc_translate_attention(hc_emitter *e, const hc_attention_arguments *a) {
    layouts given = read_layouts(e, a->input_layout);
    HC_ENSURE(e, a->key.count == 1 && a->value.count == 1,
              "key and value must each be one tensor for the whole batch");
    HC_ENSURE(e, !a->softmax_lse_flag || a->softmax_lse, "softmaxLse must be [B, N, S, 1]");

    int64_t key_heads = a->num_key_value_heads ? a->num_key_value_heads : a->num_heads;
    hc_attention attention = {.scale = a->scale_value};
    attention.query = split_heads(e, "query", a->query, given.in, a->num_heads);
    attention.key = split_heads(e, "key", a->key.items[0], given.in, key_heads);
    attention.value = split_heads(e, "value", a->value.items[0], given.in, key_heads);
    attention.bias = fit_to_scores(e, a->pse_shift, &attention);
    attention.mask = fit_to_scores(e, a->atten_mask, &attention);
    apply_sparse_mode(&attention, a->sparse_mode, a->pre_tokens, a->next_tokens);

    hc_value log_sum;
    hc_value y = hc_attend(e, attention, a->softmax_lse_flag ? &log_sum : NULL);
    hc_give(e, a->out, join_heads(e, y, given.out));
    if (a->softmax_lse_flag) hc_give(e, a->softmax_lse, log_sum);
}
