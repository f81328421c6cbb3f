/* Attention, and the rotation of its queries and keys. */
#include <string.h>

#include "aclnn/builder.h"

enum { BATCH, HEAD, POSITION, FEATURE };

/* One of the two elements of each rotated pair. */
static hc_tensor pair_side(hc_tensor t, bool interleaved, int side) {
    int last = t.rank - 1;
    int64_t pairs = t.dims[last] / 2;
    t = hc_view_range(&t, last, side * (interleaved ? 1 : pairs), pairs);
    t.strides[last] *= 1 + interleaved;
    return t;
}

void hc_translate_rotary(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "x", HC_FLOATS), out = hc_out(b, "out");
    hc_tensor cosines = hc_in_of(b, "cos", HC_FLOATS), sines = hc_in_of(b, "sin", HC_FLOATS);
    bool interleaved = hc_in_choice(b, "mode", 2);
    hc_demand_shape(b, &out, &x);
    HC_ENSURE(b,
              x.rank > 0 && x.dims[x.rank - 1] % 2 == 0 && hc_broadcasts_to(&cosines, &x) &&
                  hc_broadcasts_to(&sines, &x),
              "the last axis of x must be even, and cos and sin must broadcast to x");
    cosines = hc_view_broadcast(&cosines, &x);
    sines = hc_view_broadcast(&sines, &x);
    for (int side = 0; side < 2; side++)
        hc_emit(b, "TwoProducts", HC_ATTRS(HC_REAL("alpha", side ? 1 : -1)),
                HC_TENSORS(pair_side(x, interleaved, side), pair_side(cosines, interleaved, side),
                           pair_side(x, interleaved, !side), pair_side(sines, interleaved, side)),
                pair_side(out, interleaved, side));
}

typedef enum layout { BNSD, BSND, BSH } layout;

static const struct {
    const char *name;
    layout in, out;
} layouts[] = {
    {"BNSD", BNSD, BNSD}, {"BSND", BSND, BSND}, {"BSH", BSH, BSH}, {"BNSD_BSND", BNSD, BSND}};

/* As [batch, heads, positions, features]. */
static hc_tensor by_head(hc_builder *b, hc_tensor t, const char *name, layout given,
                         int64_t heads) {
    if (given == BSH && t.rank == 3 && heads > 0 && t.dims[2] % heads == 0)
        hc_view_reshape(&t, 4, (int64_t[]){t.dims[0], t.dims[1], heads, t.dims[2] / heads}, &t);
    else if (given == BSH)
        t.rank = 0;
    if (given != BNSD && t.rank == 4) t = hc_view_swap(&t, HEAD, POSITION);
    return HC_DEMAND(b, t.rank == 4 && t.dims[HEAD] == heads,
                     "%s does not have %lld heads in this layout", name, (long long)heads)
               ? t
               : HC_ABSENT;
}

static hc_tensor only_member(hc_builder *b, const char *name) {
    hc_tensors list = hc_in_list(b, name);
    (void)HC_DEMAND(b, list.count == 1, "%s must be one tensor for the whole batch", name);
    return list.items[0];
}

/* A bias or mask may be larger than the scores, and may lack the axis of heads. */
static hc_tensor fit_to_scores(hc_tensor t, const hc_tensor *query, const hc_tensor *key) {
    if (t.rank == 2 && query->dims[POSITION] == 1 && t.dims[0] == query->dims[BATCH])
        t = hc_view_insert(&t, 1);
    if (t.rank == 3) t = hc_view_insert(&t, HEAD);
    if (t.rank < 2) return t;
    t.dims[t.rank - 2] = HC_MIN(t.dims[t.rank - 2], query->dims[POSITION]);
    t.dims[t.rank - 1] = HC_MIN(t.dims[t.rank - 1], key->dims[POSITION]);
    return t;
}

typedef struct band {
    int64_t behind, ahead;
} band;

static const band unlimited = {HC_MAX_ELEMENTS, HC_MAX_ELEMENTS};

static int64_t read_tokens(hc_builder *b, const char *name) {
    int64_t tokens = hc_in_int(b, name, 0);
    return HC_MAX(HC_MIN(tokens, HC_MAX_ELEMENTS), -HC_MAX_ELEMENTS);
}

/* From mode 2 on, the mask is a fixed triangle that only stands for the mode. */
static band read_band(hc_builder *b, hc_tensor *mask, int64_t queries, int64_t keys) {
    enum { BAND_AND_MASK, MASK_ONLY, CAUSAL_FROM_START, CAUSAL_FROM_END, BAND_FROM_END, MODES };
    int mode = hc_in_choice(b, "sparseMode", MODES);
    band tokens = {read_tokens(b, "preTokens"), read_tokens(b, "nextTokens")};
    if (mode == BAND_AND_MASK) return hc_present(mask) && queries > 1 ? tokens : unlimited;
    if (mode == MASK_ONLY) return unlimited;
    *mask = HC_ABSENT;
    int64_t shift = mode == CAUSAL_FROM_START ? 0 : keys - queries;
    return mode == BAND_FROM_END ? (band){tokens.behind - shift, tokens.ahead + shift}
                                 : (band){unlimited.behind, shift};
}

/* With one query for each head, the heads that share keys can be queries of one head. Then the
 * keys and values are read once. */
static hc_tensor heads_as_queries(hc_tensor t, int64_t key_heads) {
    if (!hc_present(&t)) return t;
    while (t.rank < 4) t = hc_view_insert(&t, 0);
    if (t.dims[HEAD] == 1) return t;
    t.dims[POSITION] = t.dims[HEAD] / key_heads;
    t.strides[POSITION] = t.strides[HEAD];
    t.dims[HEAD] = key_heads;
    t.strides[HEAD] *= t.dims[POSITION];
    return t;
}

void hc_translate_attention(hc_builder *b) {
    enum { QUERY, KEY, VALUE, BIAS, MASK, RESULT, LOG_SUM, OPERANDS };
    size_t chosen = 0;
    const char *layout_name = hc_in_text(b, "inputLayout", "");
    while (chosen < HC_COUNT(layouts) && strcmp(layouts[chosen].name, layout_name) != 0) chosen++;
    HC_ENSURE(b, chosen < HC_COUNT(layouts), "inputLayout must be BNSD, BSND, BSH or BNSD_BSND");
    int64_t heads = hc_in_int(b, "numHeads", 0), key_heads = hc_in_int(b, "numKeyValueHeads", 0);
    if (key_heads == 0) key_heads = heads;
    hc_in_choice(b, "innerPrecise", 4); /* all four allow float32 */
    hc_tensor t[OPERANDS] = {
        by_head(b, hc_in_of(b, "query", HC_NARROW_FLOATS), "query", layouts[chosen].in, heads),
        by_head(b, only_member(b, "key"), "key", layouts[chosen].in, key_heads),
        by_head(b, only_member(b, "value"), "value", layouts[chosen].in, key_heads)};
    t[BIAS] = fit_to_scores(hc_in(b, "pseShift"), &t[QUERY], &t[KEY]);
    t[MASK] = fit_to_scores(hc_in(b, "attenMask"), &t[QUERY], &t[KEY]);
    t[RESULT] = by_head(b, hc_out(b, "out"), "out", layouts[chosen].out, heads);
    t[LOG_SUM] = hc_out(b, "softmaxLse");
    bool gives_log_sum = hc_in_int(b, "softmaxLseFlag", 0);
    HC_ENSURE(b, !gives_log_sum || t[LOG_SUM].rank == 4, "softmaxLse must be [B, N, S, 1]");
    band visible = read_band(b, &t[MASK], t[QUERY].dims[POSITION], t[KEY].dims[POSITION]);
    bool folds = key_heads > 0 && heads % key_heads == 0 && visible.ahead == unlimited.ahead &&
                 visible.behind == unlimited.behind;
    const int by_query[] = {QUERY, BIAS, MASK, RESULT, LOG_SUM};
    for (size_t i = 0; i < HC_COUNT(by_query); i++) {
        const hc_tensor *operand = &t[by_query[i]];
        folds &= operand->rank <= 2 || (operand->rank == 4 && operand->dims[POSITION] == 1 &&
                                        (operand->dims[HEAD] == heads || operand->dims[HEAD] == 1));
    }
    for (size_t i = 0; folds && i < HC_COUNT(by_query); i++)
        t[by_query[i]] = heads_as_queries(t[by_query[i]], key_heads);
    hc_emit_all(b, "FlashAttention",
                HC_ATTRS(HC_REAL("scale", hc_in_real(b, "scaleValue", 1)),
                         HC_INT("behind", visible.behind), HC_INT("ahead", visible.ahead)),
                (hc_tensors){RESULT, t}, &t[RESULT], 1 + gives_log_sum);
}
