/* Attention for training, forward and backward. Every innerPrecise allows float32. */
#include "aclnn/arguments/attention.h"

#include <math.h>
#include <string.h>

#include "aclnn/heads.h"
#include "base/rules.h"

/* A statistic is repeated this many times along its last axis. */
enum { STATISTIC_COPIES = 8 };

typedef hc_flash_attention_arguments arguments;

typedef struct call {
    const arguments *a;
    const hc_heads_layout *layout;
    hc_sequences sequences;
    hc_attention attention;
} call;

/* No argument gives the key's heads. They have as many features as the query's. */
static int64_t count_key_heads(const call *c, hc_value query) {
    hc_value key = c->a->key;
    if (key->rank != (int)strlen(c->layout->name)) return 0;
    if (c->layout->joins_heads) return key->dims[2] / HC_MAX(query->dims[HC_FEATURE], 1);
    return key->dims[strcspn(c->layout->name, "N")];
}

static bool are_zeros(hc_ints list) {
    for (size_t i = 0; i < list.count; i++)
        if (list.values[i] != 0) return false;
    return true;
}

static void read_operands(hc_emitter *e, call *c) {
    const arguments *a = c->a;
    hc_attention *attention = &c->attention;
    hc_value query = hc_split_heads(e, "query", a->query, c->layout, a->head_num);
    int64_t key_heads = count_key_heads(c, query);
    hc_value key = hc_split_heads(e, "key", a->key, c->layout, key_heads);

    attention->query = hc_append_rope(e, query, a->query_rope, c->layout);
    attention->key = hc_append_rope(e, key, a->key_rope, c->layout);
    attention->value = hc_split_heads(e, "value", a->value, c->layout, key_heads);
    attention->sinks = a->sink;
}

static void read_sequences(hc_emitter *e, call *c) {
    const arguments *a = c->a;
    hc_attention *attention = &c->attention;
    HC_ENSURE(e, c->layout->is_packed == (a->actual_seq_qlen.count > 0),
              "the lengths of the sequences go with the layout TND, and only with it");
    hc_lengths queries = {.name = "actualSeqQlen",
                          .list = a->actual_seq_qlen,
                          .is_packed = c->layout->is_packed,
                          .room = attention->query->dims[HC_POSITION]};
    hc_lengths keys = {.name = "actualSeqKvLen",
                       .list = a->actual_seq_kv_len,
                       .is_packed = c->layout->is_packed,
                       .room = attention->key->dims[HC_POSITION]};
    c->sequences = hc_list_sequences(e, attention->query, queries, keys);
    attention->sequences = c->sequences.table;
    if (!a->atten_mask) return; /* and then no mode hides anything */

    hc_sparsity sparsity = {.mode = (hc_sparse_mode)a->sparse_mode,
                            .before = a->pre_tokens,
                            .after = a->next_tokens,
                            .prefixes = a->prefix};
    hc_apply_sparsity(e, &c->sequences, sparsity);
    if (hc_reads_mask(sparsity.mode)) attention->mask = a->atten_mask;
}

static void read_scaling(hc_emitter *e, call *c) {
    enum { ADDS_AFTER_SCALING, ADDS_BEFORE_SCALING };
    const arguments *a = c->a;
    hc_attention *attention = &c->attention;
    HC_ENSURE(e, are_zeros(a->q_start_idx) && are_zeros(a->kv_start_idx),
              "qStartIdx and kvStartIdx are not supported, and must be 0");
    attention->scale = a->scale_value;
    attention->bias = a->pse;
    attention->bias_scale = a->pse_type == ADDS_BEFORE_SCALING ? a->scale_value : 1;

    attention->keep = a->keep_prob;
    HC_ENSURE(e, a->keep_prob == 1 || a->drop_mask, "keepProb is %g, and there is no dropMask",
              a->keep_prob);
    if (a->keep_prob != 1) attention->kept = a->drop_mask;
}

/* ---- The chip's rules ---- */

/* The kernel broadcasts any axis of a mask, and the chip only the leading ones. */
static bool is_chips_mask(const hc_attention *attention) {
    hc_value mask = attention->mask;
    const int64_t *query = attention->query->dims;
    if (mask->rank != 2 && mask->rank != 4) return false;

    const int64_t *last_two = mask->dims + mask->rank - 2;
    if (last_two[0] != query[HC_POSITION] || last_two[1] != attention->key->dims[HC_POSITION])
        return false;
    return mask->rank == 2 || mask->dims[HC_BATCH] == query[HC_BATCH] || mask->dims[HC_HEAD] == 1;
}

static hc_status check_chip_rules(const call *c) {
    const hc_attention *attention = &c->attention;
    bool has_plain_mask = attention->mask && !c->layout->is_packed;
    HC_OBEY(&hc_rule_attention_mask, !has_plain_mask || is_chips_mask(attention), "attenMask is %s",
            HC_SHAPE(attention->mask));
    return hc_rule_at_most(&hc_rule_attention_head, "the query's head size",
                           attention->query->dims[HC_FEATURE]);
}

/* ---- Statistics ---- */

static bool has_statistics_by_token(const call *c) {
    return c->a->softmax_layout && strcmp(c->a->softmax_layout, "same_as_input") == 0;
}

/* Packed statistics have the shape [T, N, 8]. Yet unless the caller asks otherwise, each sequence's
 * lie head by head. This table takes a vector of them from the kernel's order, [N, T], to the
 * caller's, or back. */
static hc_value emit_packed_order(hc_emitter *e, const call *c, bool is_for_caller) {
    const int64_t *dims = c->attention.query->dims;
    const int64_t heads = dims[HC_HEAD], tokens = dims[HC_POSITION];
    hc_value table = &hc_stand_in;
    int64_t *order;
    if (!HC_ATTEMPT(e,
                    hc_emit_table(e, ACL_INT64, HC_LIST(heads * tokens), &table, (void *)&order)))
        return table;

    /* Tokens after the last sequence are one more run. */
    const bool is_by_token = has_statistics_by_token(c);
    for (int64_t i = 0, first = 0; i <= c->sequences.count; i++) {
        int64_t length = i < c->sequences.count ? c->sequences.rows[i].queries : tokens - first;
        for (int64_t place = 0; place < heads * length; place++) {
            int64_t head = is_by_token ? place % heads : place / length;
            int64_t token = first + (is_by_token ? place / heads : place % length);
            int64_t ours = head * tokens + token, theirs = first * heads + place;
            order[is_for_caller ? theirs : ours] = is_for_caller ? ours : theirs;
        }
        first += length;
    }
    return table;
}

static hc_tensor statistic_shape(const call *c, int64_t copies) {
    const int64_t *dims = c->attention.query->dims;
    if (c->layout->is_packed)
        return (hc_tensor){.rank = 3, .dims = {dims[HC_POSITION], dims[HC_HEAD], copies}};
    return (hc_tensor){.rank = 4,
                       .dims = {dims[HC_BATCH], dims[HC_HEAD], dims[HC_POSITION], copies}};
}

static void give_statistic(hc_emitter *e, const call *c, hc_out out, hc_value statistic) {
    hc_tensor one = statistic_shape(c, 1), all = statistic_shape(c, STATISTIC_COPIES);
    if (c->layout->is_packed) {
        hc_value order = emit_packed_order(e, c, true);
        statistic = HC_OP(e, Gather, hc_emit_flattened(e, statistic), order);
        statistic = hc_emit_reshape(e, statistic, one.rank, one.dims);
    }
    hc_give_exactly(e, out, hc_emit_expand(e, statistic, all.rank, all.dims));
}

static hc_value read_statistic(hc_emitter *e, const call *c, hc_value given) {
    hc_tensor all = statistic_shape(c, STATISTIC_COPIES);
    HC_NEED(e, hc_same_shape(given, &all), "softmaxMax and softmaxSum must be %s", HC_SHAPE(&all));
    hc_value statistic = hc_emit_slice(e, given, -1, 0, 1);
    if (!c->layout->is_packed) return statistic;

    statistic = HC_OP(e, Gather, hc_emit_flattened(e, statistic), emit_packed_order(e, c, false));
    return hc_emit_reshape(e, statistic, HC_LIST(1, all.dims[1], all.dims[0], 1));
}

/* ---- The two directions ---- */

static void go_forward(hc_emitter *e, const call *c) {
    const arguments *a = c->a;
    hc_attended attended = hc_attend(e, &c->attention, true);
    hc_give(e, a->out, hc_join_heads(e, attended.result, c->layout));
    give_statistic(e, c, a->softmax_max_out, attended.top);
    give_statistic(e, c, a->softmax_sum_out, attended.sum);
}

/* Clients pass an empty tensor for a gradient that they do not want. */
static bool is_wanted(hc_out out) {
    return out && hc_elements(&out->view) > 0;
}

/* Parts the gradient of a query or key from that of its rotary features. */
static void give_with_rope(hc_emitter *e, const call *c, hc_value gradient, hc_value rope,
                           hc_out out, hc_out rope_out) {
    if (rope && hc_emitting(e)) {
        const int64_t *dims = gradient->dims;
        int64_t rope_features = rope->dims[rope->rank - 1];
        if (c->layout->joins_heads) rope_features /= dims[HC_HEAD];

        int64_t split = dims[HC_FEATURE] - rope_features;
        hc_value of_rope = hc_emit_slice(e, gradient, HC_FEATURE, split, dims[HC_FEATURE]);
        hc_give(e, rope_out, hc_join_heads(e, of_rope, c->layout));
        gradient = hc_emit_slice(e, gradient, HC_FEATURE, 0, split);
    }
    hc_give(e, out, hc_join_heads(e, gradient, c->layout));
}

static void go_backward(hc_emitter *e, const call *c) {
    const arguments *a = c->a;
    hc_attended saved = {.top = read_statistic(e, c, a->softmax_max),
                         .sum = read_statistic(e, c, a->softmax_sum)};
    saved.result = hc_split_heads(e, "attentionIn", a->attention_in, c->layout, a->head_num);
    hc_value upstream = hc_split_heads(e, "dy", a->dy, c->layout, a->head_num);

    bool wants_bias = a->pse && is_wanted(a->dpse_out);
    hc_attention_gradients gradients =
        hc_differentiate_attention(e, &c->attention, saved, upstream, wants_bias);
    give_with_rope(e, c, gradients.query, a->query_rope, a->dq_out, a->dq_rope_out);
    give_with_rope(e, c, gradients.key, a->key_rope, a->dk_out, a->dk_rope_out);
    hc_give(e, a->dv_out, hc_join_heads(e, gradients.value, c->layout));
    if (wants_bias) hc_give(e, a->dpse_out, gradients.bias);
    if (a->sink && is_wanted(a->dsink_out)) hc_give(e, a->dsink_out, gradients.sinks);
}

void hc_translate_flash_attention(hc_emitter *e, const arguments *a) {
    hc_heads_layouts layouts = hc_read_layouts(e, a->input_layout);
    call c = {.a = a, .layout = layouts.in};
    HC_ENSURE(e, layouts.in == layouts.out, "inputLayout must name one layout");
    HC_ENSURE(e, !a->softmax_layout || !*a->softmax_layout || has_statistics_by_token(&c),
              "softmaxLayout must be empty or same_as_input");

    read_operands(e, &c);
    read_sequences(e, &c);
    read_scaling(e, &c);
    if (!HC_ATTEMPT(e, check_chip_rules(&c))) return;

    if (a->dy)
        go_backward(e, &c);
    else
        go_forward(e, &c);
}

/* ---- Before attention ---- */

void hc_translate_split_qkv(hc_emitter *e, const hc_split_qkv_arguments *a) {
    const hc_heads_layout *layout = hc_read_layouts(e, "BSH").in;
    hc_value qkv = a->qkv;
    HC_ENSURE(e, qkv->rank == 3 && qkv->dims[2] % 3 == 0, "qkv must be [B, T, 3 * D]");
    HC_ENSURE(e, a->qkv_bias->rank == 1 && a->qkv_bias->dims[0] == qkv->dims[2],
              "qkvBias must be [%lld]", (long long)qkv->dims[2]);

    const int64_t width = qkv->dims[2] / 3;
    const hc_out outs[] = {a->q_out, a->k_out, a->v_out};
    for (int64_t i = 0; i < 3; i++) {
        hc_value part = hc_emit_slice(e, qkv, -1, i * width, (i + 1) * width);
        hc_value bias = hc_emit_slice(e, a->qkv_bias, -1, i * width, (i + 1) * width);
        hc_value sum = HC_OP(e, Add, hc_emit_widened(e, part), bias);
        sum = hc_split_heads(e, "qkv", sum, layout, a->num_heads);
        if (outs[i] == a->q_out)
            sum = hc_emit_by(e, &hc_op_Mul, sum, 1 / sqrt((double)sum->dims[HC_FEATURE]));
        hc_give(e, outs[i], sum);
    }
}
