#include "aclnn/heads.h"

#include <string.h>
#include <strings.h>

/* ---- Layouts ---- */

enum { B = HC_BATCH, N = HC_HEAD, S = HC_POSITION, D = HC_FEATURE };

static const hc_heads_layout layouts[] = {
    {.name = "BNSD", .axes = {B, N, S, D}},
    {.name = "BSND", .axes = {B, S, N, D}},
    {.name = "NBSD", .axes = {N, B, S, D}},
    {.name = "BSH", .axes = {B, S, N, D}, .joins_heads = true},
    {.name = "SBH", .axes = {S, B, N, D}, .joins_heads = true},
    {.name = "NSD", .axes = {B, N, S, D}, .lacks_batch = true},
    {.name = "TND", .axes = {B, S, N, D}, .lacks_batch = true, .is_packed = true},
    {.name = "NTD", .axes = {B, N, S, D}, .lacks_batch = true, .is_packed = true},
};

static const hc_heads_layout *find_layout(const char *name, size_t length) {
    for (size_t i = 0; i < HC_COUNT(layouts); i++)
        if (strlen(layouts[i].name) == length && strncasecmp(layouts[i].name, name, length) == 0)
            return &layouts[i];
    return NULL;
}

hc_heads_layouts hc_read_layouts(hc_emitter *e, const char *name) {
    size_t length = strcspn(name, "_");
    const char *second = name[length] ? name + length + 1 : name;
    hc_heads_layouts found = {.in = find_layout(name, length),
                              .out = find_layout(second, strlen(second))};
    if (found.in && found.out && found.in->is_packed == found.out->is_packed) return found;

    (void)HC_DEMAND(e, false,
                    "inputLayout must be BNSD, BSND, NBSD, BSH, SBH, NSD, TND or NTD, or a pair "
                    "such as BNSD_BSND");
    return (hc_heads_layouts){.in = layouts, .out = layouts};
}

hc_value hc_split_heads(hc_emitter *e, const char *name, hc_value x, const hc_heads_layout *layout,
                        int64_t heads) {
    HC_NEED(e, x->rank == (int)strlen(layout->name), "%s is %s, and its layout is %s", name,
            HC_SHAPE(x), layout->name);
    if (layout->lacks_batch) x = hc_emit_at_rank(e, x, 4);
    if (layout->joins_heads && heads > 0 && x->dims[2] % heads == 0)
        x = hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1], heads, x->dims[2] / heads));

    int64_t order[4];
    for (int d = 0; d < 4; d++) order[layout->axes[d]] = d;
    HC_NEED(e, x->rank == 4 && x->dims[order[HC_HEAD]] == heads,
            "%s does not have %lld heads in this layout", name, (long long)heads);
    return hc_emit_transpose(e, x, 4, order);
}

hc_value hc_join_heads(hc_emitter *e, hc_value x, const hc_heads_layout *layout) {
    x = hc_emit_transpose(e, x, 4, layout->axes);
    if (layout->lacks_batch) return hc_emit_reshape(e, x, 3, x->dims + 1);
    if (!layout->joins_heads) return x;
    return hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1], hc_extent(x, 2, 4)));
}

hc_value hc_append_rope(hc_emitter *e, hc_value x, hc_value rope, const hc_heads_layout *layout) {
    if (!rope) return x;
    rope = hc_split_heads(e, "queryRope or keyRope", rope, layout, x->dims[HC_HEAD]);
    return HC_OP_WITH(e, Concat, HC_INT("axis", HC_FEATURE), x, rope);
}

/* ---- Sequences ---- */

typedef struct span {
    int64_t first, count;
} span;

static span span_at(hc_emitter *e, const hc_lengths *lengths, int64_t index) {
    const hc_ints *list = &lengths->list;
    if (list->count == 0) return (span){.count = lengths->room};

    int64_t first = lengths->is_packed && index > 0 ? list->values[index - 1] : 0;
    int64_t end = list->values[list->count == 1 ? 0 : index];
    if (!HC_DEMAND(e, end >= first && end <= lengths->room,
                   "%s has %lld where it must have from %lld to %lld", lengths->name,
                   (long long)end, (long long)first, (long long)lengths->room))
        return (span){0};
    return (span){.first = first, .count = end - first};
}

static bool demand_lengths(hc_emitter *e, const hc_lengths *lengths, int64_t count) {
    int64_t given = (int64_t)lengths->list.count;
    bool is_shared = !lengths->is_packed && given <= 1;
    return HC_DEMAND(e, is_shared || (given >= count && given > 0),
                     "%s must have an entry for each sequence", lengths->name);
}

/* Zeros at the end of a packed list stand for sequences that are not in use. */
static int64_t count_packed(hc_ints totals) {
    size_t count = totals.count;
    while (count > 0 && totals.values[count - 1] == 0) count--;
    return (int64_t)count;
}

hc_sequences hc_list_sequences(hc_emitter *e, hc_value query, hc_lengths queries, hc_lengths keys) {
    int64_t count = queries.is_packed ? count_packed(queries.list) : query->dims[HC_BATCH];
    hc_sequences all = {.table = &hc_stand_in};
    if (!demand_lengths(e, &queries, count) || !demand_lengths(e, &keys, count) ||
        !HC_ATTEMPT(e, hc_emit_table(e, ACL_INT64, HC_LIST(count, HC_SEQUENCE_FIELDS), &all.table,
                                     (void *)&all.rows)))
        return all;

    double bits = 0; /* which cannot overflow, and is exact for any mask that fits in memory */
    for (; all.count < count && hc_emitting(e); all.count++) {
        span q = span_at(e, &queries, all.count), k = span_at(e, &keys, all.count);
        all.rows[all.count] = (hc_sequence){.first_query = q.first,
                                            .queries = q.count,
                                            .first_key = k.first,
                                            .keys = k.count,
                                            .behind = HC_MAX_ELEMENTS,
                                            .ahead = HC_MAX_ELEMENTS,
                                            .first_bit = (int64_t)HC_MIN(bits, 0x1p62)};
        bits += (double)query->dims[HC_HEAD] * (double)q.count * (double)k.count;
        all.most_queries = HC_MAX(all.most_queries, q.count);
        all.most_keys = HC_MAX(all.most_keys, k.count);
    }
    return all;
}

/* ---- Sparse modes ---- */

static int64_t clamp_tokens(int64_t tokens) {
    return HC_MAX(HC_MIN(tokens, HC_MAX_ELEMENTS), -HC_MAX_ELEMENTS);
}

static hc_sparse_mode mode_of_sequence(hc_sparse_mode mode, int64_t index, int64_t count) {
    if (mode == HC_CAUSAL_THEN_BAND)
        return index == count - 1 ? HC_BAND_FROM_END : HC_CAUSAL_FROM_END;
    if (mode == HC_BAND_THEN_CAUSAL) return index == 0 ? HC_BAND_FROM_END : HC_CAUSAL_FROM_START;
    return mode;
}

void hc_apply_sparsity(hc_emitter *e, const hc_sequences *sequences, hc_sparsity sparsity) {
    bool has_prefixes = sparsity.mode == HC_PREFIX_AND_CAUSAL;
    HC_ENSURE(e, !has_prefixes || (int64_t)sparsity.prefixes.count >= sequences->count,
              "prefix must have an entry for each sequence");

    for (int64_t i = 0; i < sequences->count; i++) {
        hc_sequence *sequence = &sequences->rows[i];
        hc_sparse_mode mode = mode_of_sequence(sparsity.mode, i, sequences->count);
        bool counts_from_end = mode != HC_BAND_AND_MASK && mode != HC_CAUSAL_FROM_START;
        int64_t shift = counts_from_end ? sequence->keys - sequence->queries : 0;

        if (mode == HC_BAND_AND_MASK || mode == HC_BAND_FROM_END) {
            sequence->behind = clamp_tokens(sparsity.before) - shift;
            sequence->ahead = clamp_tokens(sparsity.after) + shift;
        } else if (!hc_reads_mask(mode)) {
            sequence->ahead = shift;
        }
        if (has_prefixes) sequence->prefix = sparsity.prefixes.values[i];
    }
}
