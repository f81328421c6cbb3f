/* ONNX Runtime's operators for attention, of the domain com.microsoft. Its Attention, which also
 * makes the queries, keys and values, is ProjectedAttention here. */
#include <math.h>

#include "ops/attention/sequence.h"
#include "ops/compose/arrange.h"
#include "ops/compose/attention.h"
#include "ops/compose/composite.h"

enum { QUERY, KEY, VALUE };
enum { RESULT, PRESENT_KEY, PRESENT_VALUE };

/* The first three have attention's four axes, and the rest may be NULL. */
typedef struct operands {
    hc_value query, key, value;
    hc_value bias, hidden, sinks;
    int64_t ahead; /* query i sees no key after i + ahead */
} operands;

static double scale_of(const hc_operation *c, hc_value query) {
    double given = hc_attr_real(c->attrs, "scale", 0);
    return given != 0 ? given : 1 / sqrt((double)query->dims[HC_FEATURE]);
}

static hc_value attend(hc_emitter *e, const hc_operation *c, operands o) {
    hc_attrs attrs = HC_ATTRS(HC_REAL("scale", scale_of(c, o.query)), HC_INT("ahead", o.ahead));
    hc_values inputs =
        HC_VALUES(o.query, o.key, o.value, o.bias, o.hidden, NULL, NULL, NULL, o.sinks);
    return hc_merge_heads(e, hc_emit_op(e, &hc_op_FlashAttention, attrs, inputs));
}

static hc_status refuse_inputs(const hc_operation *c, int first, int end, const char *feature) {
    for (int i = first; i < end; i++)
        HC_REQUIRE(!c->in[i], HC_UNSUPPORTED, "%s is not supported", feature);
    return HC_OK;
}

static hc_status refuse_switch(const hc_operation *c, const char *name) {
    HC_REQUIRE(!hc_attr_int(c->attrs, name, 0), HC_UNSUPPORTED, "%s is not supported", name);
    return HC_OK;
}

/* The parts of the last axis, which have these widths. */
static void split_three(hc_emitter *e, hc_value x, const int64_t *widths, hc_value *parts) {
    int64_t start = 0;
    for (int i = QUERY; i <= VALUE; i++) {
        parts[i] = hc_emit_slice(e, x, -1, start, start + widths[i]);
        start += widths[i];
    }
}

/* ---- GroupQueryAttention ---- */

enum {
    PAST_KEY = VALUE + 1,
    PAST_VALUE,
    LAST_POSITIONS,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITION_IDS,
    GROUP_BIAS,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    QUERY_LENGTHS,
    GROUP_INPUTS
};

static hc_status check_group_features(const hc_operation *c) {
    HC_TRY(refuse_inputs(c, KEY_SCALE, QUERY_NORM, "a quantised cache"));
    HC_TRY(refuse_inputs(c, QUERY_LENGTHS, GROUP_INPUTS, "query_seqlens"));
    HC_TRY(refuse_switch(c, "sliding_window_cache"));
    HC_CHECK(c->in[LAST_POSITIONS] && c->in[TOTAL_LENGTH],
             "seqlens_k or total_sequence_length is missing");
    HC_CHECK(!c->in[KEY] == !c->in[VALUE] && !c->in[PAST_KEY] == !c->in[PAST_VALUE],
             "keys and values must be given together");
    return HC_OK;
}

/* Without a key and a value, the query holds all three. */
static hc_status unpack_group(hc_emitter *e, hc_operation *c, int64_t heads, int64_t key_heads) {
    hc_value x = c->in[QUERY];
    HC_CHECK(x->rank == 3 && key_heads > 0 && heads >= key_heads && heads <= x->dims[2],
             "%s cannot have %lld heads that share %lld", HC_SHAPE(x), (long long)heads,
             (long long)key_heads);
    if (c->in[KEY]) return HC_OK;

    int64_t all_heads = heads + 2 * key_heads, width = x->dims[2] / all_heads;
    HC_CHECK(x->dims[2] % all_heads == 0, "%s does not divide into %lld heads", HC_SHAPE(x),
             (long long)all_heads);
    split_three(e, x, (int64_t[]){heads * width, key_heads * width, key_heads * width}, c->in);
    return e->status;
}

static hc_value normalize_heads(hc_emitter *e, const hc_operation *c, int input, int64_t heads) {
    hc_value x = c->in[input], scale = c->in[QUERY_NORM + input];
    if (!scale) return x;

    double shared = hc_attr_real(c->attrs, "qk_norm_epsilon", 1e-6);
    double epsilon =
        hc_attr_real(c->attrs, input == QUERY ? "q_norm_epsilon" : "k_norm_epsilon", shared);
    hc_value split = hc_separate_heads(e, x, heads);
    return hc_merge_heads(
        e, HC_OP_WITH(e, RMSNormalization, HC_REAL("epsilon", epsilon), split, scale));
}

static hc_value rotate_heads(hc_emitter *e, const hc_operation *c, hc_value x, int64_t heads,
                             hc_value places) {
    if (!hc_attr_int(c->attrs, "do_rotary", 0)) return x;
    HC_NEED(e, c->in[COSINES] && c->in[SINES], "do_rotary needs the tables of cosines and sines");

    hc_attrs attrs = HC_ATTRS(
        HC_INT("num_heads", heads), HC_INT("rotary_embedding_dim", 2 * c->in[COSINES]->dims[1]),
        HC_INT("interleaved", hc_attr_int(c->attrs, "rotary_interleaved", 0)));
    hc_value positions = c->in[POSITION_IDS] ? c->in[POSITION_IDS] : places;
    return hc_emit_op(e, &hc_op_RotateByPosition, attrs,
                      HC_VALUES(x, positions, c->in[COSINES], c->in[SINES]));
}

/* A cache that is longer than the total length keeps its own. */
static hc_value extend_cache(hc_emitter *e, hc_value tokens, int64_t heads, hc_value places,
                             hc_value past, int64_t total) {
    int64_t length = past ? HC_MAX(past->dims[HC_POSITION], total) : total;
    hc_attrs attrs = HC_ATTRS(HC_INT("heads", heads), HC_INT("length", length));
    return hc_emit_op(e, &hc_op_ExtendCache, attrs, HC_VALUES(tokens, places, past));
}

static hc_value first_along(hc_emitter *e, hc_value x, int axis, int64_t count) {
    return x && x->dims[axis] > count ? hc_emit_slice(e, x, axis, 0, count) : x;
}

/* The fused kernel cannot cap its scores, so this is ONNX's Attention, which is spelled out. */
static hc_value attend_with_cap(hc_emitter *e, const hc_operation *c, operands o, double cap) {
    HC_NEED(e, !o.sinks, "softcap cannot go with head_sink or smooth_softmax");
    hc_dtype dtype = o.query->dtype;
    hc_value bias = HC_OP(e, Where, o.hidden, hc_emit_number(e, dtype, -INFINITY),
                          o.bias ? o.bias : hc_emit_number(e, dtype, 0));
    hc_attrs attrs = HC_ATTRS(HC_REAL("scale", scale_of(c, o.query)), HC_REAL("softcap", cap));
    return hc_merge_heads(
        e, hc_emit_op(e, &hc_composite_Attention, attrs, HC_VALUES(o.query, o.key, o.value, bias)));
}

static hc_status group_attention(hc_emitter *e, hc_operation *c) {
    const int64_t heads = hc_attr_int(c->attrs, "num_heads", 0);
    const int64_t key_heads = hc_attr_int(c->attrs, "kv_num_heads", 0);
    double number;
    HC_TRY(check_group_features(c));
    HC_TRY(unpack_group(e, c, heads, key_heads));
    HC_TRY(hc_operation_number(c, TOTAL_LENGTH, 0, &number));
    HC_CHECK(number >= 0 && number <= INT32_MAX, "total_sequence_length is %g", number);
    const int64_t total = (int64_t)number, queries = c->in[QUERY]->dims[1];

    int64_t is_causal = hc_attr_int(c->attrs, "causal", 1);
    hc_attrs placing =
        HC_ATTRS(HC_INT("queries", queries), HC_INT("keys", total), HC_INT("causal", is_causal),
                 HC_INT("window", hc_attr_int(c->attrs, "local_window_size", -1)));
    hc_value placed[2];
    hc_emit_outputs(e, &hc_op_PlaceQueries, placing, HC_VALUES(c->in[LAST_POSITIONS]), placed, 2);
    hc_value places = placed[0];

    hc_value query = rotate_heads(e, c, normalize_heads(e, c, QUERY, heads), heads, places);
    hc_value key = rotate_heads(e, c, normalize_heads(e, c, KEY, key_heads), key_heads, places);
    c->out[PRESENT_KEY] = extend_cache(e, key, key_heads, places, c->in[PAST_KEY], total);
    c->out[PRESENT_VALUE] =
        extend_cache(e, c->in[VALUE], key_heads, places, c->in[PAST_VALUE], total);

    operands o = {.query = hc_separate_heads(e, query, heads),
                  .key = first_along(e, c->out[PRESENT_KEY], HC_POSITION, total),
                  .value = first_along(e, c->out[PRESENT_VALUE], HC_POSITION, total),
                  .bias = first_along(e, c->in[GROUP_BIAS], HC_FEATURE, total),
                  .hidden = placed[1],
                  .sinks = c->in[SINKS],
                  .ahead = is_causal ? total - queries : total};
    if (!o.sinks && hc_attr_int(c->attrs, "smooth_softmax", 0) == 1)
        o.sinks = hc_emit_filled(e, ACL_FLOAT, HC_LIST(heads), 0);

    double cap = hc_attr_real(c->attrs, "softcap", 0);
    c->out[RESULT] = cap > 0 ? attend_with_cap(e, c, o, cap) : attend(e, c, o);
    return HC_OK;
}

/* ---- MultiHeadAttention and ProjectedAttention ---- */

/* A list has where each sequence's keys end and then, if it is twice as long, where they start. */
static hc_value is_within_lengths(hc_emitter *e, hc_value list, int64_t batch, int64_t keys) {
    HC_NEED(e, list->dims[0] == batch || list->dims[0] == 2 * batch,
            "a mask of %s does not fit a batch of %lld", HC_SHAPE(list), (long long)batch);
    hc_value places = hc_emit_positions(e, keys, 0, 1);
    hc_value ends = hc_emit_along(e, hc_emit_slice(e, list, 0, 0, batch), 0, 2);
    hc_value is_before_end = HC_OP(e, Less, places, ends);
    if (list->dims[0] == batch) return is_before_end;

    hc_value starts = hc_emit_along(e, hc_emit_slice(e, list, 0, batch, 2 * batch), 0, 2);
    return HC_OP(e, And, is_before_end, HC_OP(e, GreaterOrEqual, places, starts));
}

/* What a mask adds to the scores. It is a list of lengths, [batch, keys] or [batch, queries,
 * keys], where 0 marks padding. */
static hc_value bias_of_padding(hc_emitter *e, const hc_operation *c, hc_value mask,
                                const operands *o) {
    HC_NEED(e, mask->rank >= 1 && mask->rank <= 3, "a mask of %s is not supported", HC_SHAPE(mask));
    hc_value is_seen = mask->rank == 1 ? is_within_lengths(e, mask, o->query->dims[HC_BATCH],
                                                           o->key->dims[HC_POSITION])
                                       : hc_emit_by(e, &hc_op_Greater, mask, 0);
    if (mask->rank < 3) is_seen = hc_emit_on_axis(e, &hc_op_Unsqueeze, is_seen, 1);

    double filter = hc_attr_real(c->attrs, "mask_filter_value", -10000);
    return HC_OP(e, Where, hc_emit_on_axis(e, &hc_op_Unsqueeze, is_seen, HC_HEAD),
                 hc_emit_number(e, ACL_FLOAT, 0), hc_emit_number(e, ACL_FLOAT, filter));
}

/* `parts` has the query, key and value by heads, and is left with the past before the last two. */
static hc_value attend_after_past(hc_emitter *e, const hc_operation *c, hc_value *parts,
                                  const hc_value *past, hc_value mask, hc_value bias) {
    HC_NEED(e, !past[0] == !past[1], "keys and values must be given together");
    for (int i = KEY; i <= VALUE && past[0]; i++)
        parts[i] = HC_OP_WITH(e, Concat, HC_INT("axis", HC_POSITION), past[i - KEY], parts[i]);

    operands o = {.query = parts[QUERY], .key = parts[KEY], .value = parts[VALUE], .bias = bias};
    bool is_causal = hc_attr_int(c->attrs, "unidirectional", 0) && o.query->dims[HC_POSITION] > 1;
    int64_t earlier = past[0] ? past[0]->dims[HC_POSITION] : 0;
    o.ahead = is_causal ? earlier : o.key->dims[HC_POSITION];
    if (mask) {
        hc_value padding = bias_of_padding(e, c, mask, &o);
        o.bias = bias ? HC_OP(e, Add, padding, bias) : padding;
    }
    return attend(e, c, o);
}

/* A key and a value that are already by heads come from a cache, and have had their bias. */
static hc_status multi_head_attention(hc_emitter *e, hc_operation *c) {
    enum { INPUT_BIAS = VALUE + 1, PADDING, SCORE_BIAS, PAST, PAST_LENGTH = PAST + 2, INPUTS = 10 };
    hc_value *in = c->in;
    HC_TRY(refuse_inputs(c, PAST_LENGTH, INPUTS, "a cache that is shared or indirect"));
    HC_REQUIRE(in[QUERY]->rank == 3 && in[KEY] && in[VALUE], HC_UNSUPPORTED,
               "packed queries, keys and values are not supported");

    hc_value biases[VALUE + 1] = {NULL}, parts[VALUE + 1];
    if (in[INPUT_BIAS]) {
        int64_t width = in[QUERY]->dims[2];
        int64_t rest = hc_elements(in[INPUT_BIAS]) - 2 * width;
        split_three(e, in[INPUT_BIAS], (int64_t[]){width, width, rest}, biases);
    }
    for (int i = QUERY; i <= VALUE; i++) {
        hc_value x = biases[i] && in[i]->rank == 3 ? HC_OP(e, Add, in[i], biases[i]) : in[i];
        parts[i] = hc_separate_heads(e, x, hc_attr_int(c->attrs, "num_heads", 0));
    }

    c->out[RESULT] = attend_after_past(e, c, parts, &in[PAST], in[PADDING], in[SCORE_BIAS]);
    c->out[PRESENT_KEY] = parts[KEY];
    c->out[PRESENT_VALUE] = parts[VALUE];
    return HC_OK;
}

/* Its past and present hold the keys and then the values, along one more axis in front. */
static hc_status projected_attention(hc_emitter *e, hc_operation *c) {
    enum { INPUT, WEIGHTS, INPUT_BIAS, PADDING, PAST, SCORE_BIAS };
    const hc_value *in = c->in;
    HC_TRY(refuse_switch(c, "past_present_share_buffer"));
    HC_TRY(refuse_switch(c, "do_rotary"));

    hc_int_list widths;
    HC_TRY(hc_operation_ints(c, "qkv_hidden_sizes", HC_NO_INPUT, &widths));
    HC_TRY(hc_shape_check(widths.count, widths.values));
    int64_t all = in[WEIGHTS]->dims[1], *w = widths.values;
    if (widths.count == 0) w[QUERY] = w[KEY] = w[VALUE] = all / 3;
    HC_CHECK(in[WEIGHTS]->rank == 2 && w[QUERY] + w[KEY] + w[VALUE] == all,
             "the weights %s do not divide into queries, keys and values", HC_SHAPE(in[WEIGHTS]));

    hc_value parts[VALUE + 1], past[2] = {NULL};
    split_three(e, HC_OP(e, MatMul, in[INPUT], in[WEIGHTS], in[INPUT_BIAS]), w, parts);
    for (int i = QUERY; i <= VALUE; i++)
        parts[i] = hc_separate_heads(e, parts[i], hc_attr_int(c->attrs, "num_heads", 0));
    for (int i = 0; i < 2 && in[PAST]; i++) past[i] = hc_emit_pick(e, in[PAST], 0, i);

    c->out[RESULT] = attend_after_past(e, c, parts, past, in[PADDING], in[SCORE_BIAS]);
    if (c->output_count > 1) c->out[1] = hc_stack(e, hc_first_values(parts + KEY, 2), 0);
    return HC_OK;
}

const hc_op hc_composite_GroupQueryAttention = {
    .name = "GroupQueryAttention",
    .min_inputs = 1,
    .max_inputs = GROUP_INPUTS,
    .max_outputs = 4,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "num_heads:i kv_num_heads:i scale:f softcap:f causal:i local_window_size:i "
                  "do_rotary:i rotary_interleaved:i smooth_softmax:i qk_output:i "
                  "qk_norm_epsilon:f q_norm_epsilon:f k_norm_epsilon:f sliding_window_cache:i "
                  "k_quant_type:s v_quant_type:s kv_cache_bit_width:i",
    .shape_inputs = HC_INPUT(TOTAL_LENGTH),
    .compose = group_attention,
};

#define HEAD_ATTRIBUTES "num_heads:i scale:f unidirectional:i mask_filter_value:f"

const hc_op hc_composite_MultiHeadAttention = {
    .name = "MultiHeadAttention",
    .min_inputs = 1,
    .max_inputs = 10,
    .max_outputs = 4,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = HEAD_ATTRIBUTES,
    .compose = multi_head_attention,
};

const hc_op hc_composite_ProjectedAttention = {
    .name = "ProjectedAttention",
    .min_inputs = 2,
    .max_inputs = 7,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = HEAD_ATTRIBUTES " qkv_hidden_sizes:I past_present_share_buffer:i do_rotary:i "
                                  "rotary_embedding_dim:i",
    .compose = projected_attention,
};
