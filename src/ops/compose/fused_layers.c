/* The layers around attention that ONNX Runtime has operators for, in the domain com.microsoft. */
#include <limits.h>

#include "ops/compose/composite.h"
#include "ops/compose/quantize.h"

/* ---- Normalising a sum ---- */

/* In float32, so that the sum of two float16 numbers does not overflow. y may be NULL. */
static hc_value add_wide(hc_emitter *e, hc_value x, hc_value y) {
    if (!y) return x;
    if (!hc_dtype_in(x->dtype, HC_HALVES)) return HC_OP(e, Add, x, y);
    return HC_OP_WITH(e, Add, HC_INT("dtype", ACL_FLOAT), x, y);
}

enum { LAYER, RMS };

/* The outputs between the result and the sum are for training. */
static hc_status skip_and_normalize(hc_emitter *e, hc_operation *c) {
    enum { INPUT, SKIP, SCALE, SHIFT };
    enum { RESULT, SUM = 3 };
    hc_value x = c->in[INPUT], bias = c->in[c->op->max_inputs - 1];
    HC_CHECK(hc_broadcasts_to(c->in[SKIP], x) && (!bias || hc_broadcasts_to(bias, x)),
             "the skip or the bias does not fit %s", HC_SHAPE(x));

    hc_value sum = add_wide(e, add_wide(e, x, bias), c->in[SKIP]);
    hc_attrs attrs = HC_ATTRS(HC_REAL("epsilon", hc_attr_real(c->attrs, "epsilon", 1e-12)));
    hc_value y = c->op->variant == RMS
                     ? hc_emit_op(e, &hc_op_RMSNormalization, attrs, HC_VALUES(sum, c->in[SCALE]))
                     : hc_emit_op(e, &hc_op_LayerNormalization, attrs,
                                  HC_VALUES(sum, c->in[SCALE], c->in[SHIFT]));
    c->out[RESULT] = hc_emit_cast(e, y, x->dtype);
    c->out[SUM] = hc_emit_cast(e, sum, x->dtype);
    return HC_OK;
}

static hc_status embed_and_normalize(hc_emitter *e, hc_operation *c) {
    enum { WORDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, SCALE, SHIFT, MASK, PLACES };
    enum { RESULT, LENGTHS, SUM };
    const hc_value *in = c->in;
    HC_CHECK(in[WORD_TABLE] && in[POSITION_TABLE] && in[SCALE] && in[SHIFT] &&
                 !in[SEGMENTS] == !in[SEGMENT_TABLE],
             "a table, the scale or the bias is missing");
    HC_CHECK(in[WORDS]->rank == 2, "the tokens are %s, and must be a matrix", HC_SHAPE(in[WORDS]));

    hc_value places = in[PLACES] ? in[PLACES] : hc_emit_positions(e, in[WORDS]->dims[1], 0, 1);
    hc_value sum = HC_OP(e, Gather, in[WORD_TABLE], in[WORDS]);
    sum = add_wide(e, sum, HC_OP(e, Gather, in[POSITION_TABLE], places));
    if (in[SEGMENTS]) sum = add_wide(e, sum, HC_OP(e, Gather, in[SEGMENT_TABLE], in[SEGMENTS]));

    hc_attr epsilon = HC_REAL("epsilon", hc_attr_real(c->attrs, "epsilon", 1e-12));
    hc_value y = HC_OP_WITH(e, LayerNormalization, epsilon, sum, in[SCALE], in[SHIFT]);
    c->out[RESULT] = hc_emit_cast(e, y, in[WORD_TABLE]->dtype);
    c->out[SUM] = hc_emit_cast(e, sum, in[WORD_TABLE]->dtype);

    hc_value counted = in[MASK] ? hc_emit_by(e, &hc_op_Equal, in[MASK], 1)
                                : hc_emit_filled(e, ACL_BOOL, 2, in[WORDS]->dims, 0);
    hc_value ones = hc_emit_cast(e, counted, ACL_INT32);
    c->out[LENGTHS] =
        hc_emit_cast(e, hc_emit_reduced(e, &hc_op_ReduceSum, ones, 1U << 1, false), ACL_INT32);
    return HC_OK;
}

/* ---- GatherBlockQuantized ---- */

enum { LEVELS, INDICES, SCALES, ZERO_POINTS };

/* The first `count` codes along the last axis, where they fill each byte from its low end. */
static hc_value unpack_bytes(hc_emitter *e, hc_value bytes, int64_t bits, int64_t count) {
    if (bits == CHAR_BIT || !hc_emitting(e)) return bytes;
    hc_tensor shape = *bytes;
    shape.dims[shape.rank - 1] *= CHAR_BIT / bits;

    hc_value places = hc_emit_positions(e, CHAR_BIT / bits, 0, 1);
    hc_value shifts = hc_emit_cast(e, hc_emit_by(e, &hc_op_Mul, places, (double)bits), ACL_UINT8);
    hc_value column = hc_emit_reshape(e, bytes, HC_LIST(hc_elements(bytes), 1));
    hc_value codes =
        hc_emit_by(e, &hc_op_BitwiseAnd, HC_OP(e, ShiftRight, column, shifts), (1 << bits) - 1);
    return hc_emit_slice(e, hc_emit_reshape(e, codes, shape.rank, shape.dims), -1, 0, count);
}

typedef struct lookup {
    int gather_axis, block_axis;
    int64_t block_size, bits; /* the bits are 8 unless codes share bytes */
    hc_value rows;            /* the indices, as a vector that is in range and not negative */
} lookup;

static hc_status read_lookup(const hc_operation *c, lookup *l) {
    hc_value levels = c->in[LEVELS];
    int64_t gather_axis = hc_attr_int(c->attrs, "gather_axis", 0);
    int64_t block_axis = hc_attr_int(c->attrs, "quantize_axis", 1);
    HC_TRY(hc_axis_resolve(gather_axis, levels->rank, &l->gather_axis));
    HC_TRY(hc_axis_resolve(block_axis, levels->rank, &l->block_axis));
    HC_TRY(hc_check_dtype(c->in[INDICES], "the indices", HC_INDICES));
    HC_TRY(hc_check_dtype(c->in[SCALES], "the scales", HC_NARROW_FLOATS));

    l->block_size = hc_attr_int(c->attrs, "block_size", 128);
    if (l->block_size == 0) l->block_size = HC_MAX_ELEMENTS;
    l->bits = levels->dtype == ACL_UINT8 ? hc_attr_int(c->attrs, "bits", 4) : CHAR_BIT;
    HC_CHECK(l->block_size > 0 && (l->bits == 2 || l->bits == 4 || l->bits == CHAR_BIT),
             "block_size or bits is out of range");
    HC_CHECK(l->bits == CHAR_BIT || l->gather_axis < levels->rank - 1,
             "it cannot gather along the axis whose codes share bytes");
    return HC_OK;
}

/* The scales or zero points of the gathered levels, which are `x`. */
static hc_value look_up_parameter(hc_emitter *e, const lookup *l, hc_value table, hc_value x,
                                  int64_t bits) {
    HC_NEED(e, table->rank == x->rank, "the scales or zero points %s lack the data's rank",
            HC_SHAPE(table));
    hc_attr axis = HC_INT("axis", l->gather_axis);
    if (l->gather_axis == l->block_axis) {
        hc_value blocks = HC_OP(e, Div, l->rows, hc_emit_integer(e, l->block_size));
        table = HC_OP_WITH(e, Gather, axis, table, blocks);
    } else if (table->dims[l->gather_axis] > 1) {
        table = HC_OP_WITH(e, Gather, axis, table, l->rows);
    }

    int64_t last = x->dims[x->rank - 1];
    if (l->block_axis == x->rank - 1) last = hc_divide_up(last, HC_MIN(l->block_size, last + 1));
    table = hc_computable(e, unpack_bytes(e, table, bits, last));
    if (l->gather_axis == l->block_axis) return table;
    return hc_spread_blocks(e, table, x, l->block_axis, l->block_size);
}

/* Only the rows that are asked for are dequantised. An index that is out of range gives zeros. */
static hc_status gather_blocks(hc_emitter *e, hc_operation *c) {
    const hc_value *in = c->in;
    lookup l;
    HC_TRY(read_lookup(c, &l));

    double length = (double)in[LEVELS]->dims[l.gather_axis];
    HC_CHECK(length > 0, "the data %s is empty", HC_SHAPE(in[LEVELS]));
    hc_value indices = hc_emit_cast(e, hc_emit_flattened(e, in[INDICES]), ACL_INT64);
    hc_value is_valid = HC_OP(e, And, hc_emit_by(e, &hc_op_GreaterOrEqual, indices, -length),
                              hc_emit_by(e, &hc_op_Less, indices, length));
    l.rows = hc_emit_by(e, &hc_op_Mod, indices, length);

    hc_value x = HC_OP_WITH(e, Gather, HC_INT("axis", l.gather_axis), in[LEVELS], l.rows);
    x = hc_emit_cast(e, unpack_bytes(e, x, l.bits, INT64_MAX), ACL_FLOAT);
    if (in[ZERO_POINTS])
        x = HC_OP(e, Sub, x, look_up_parameter(e, &l, in[ZERO_POINTS], x, l.bits));
    else if (in[LEVELS]->dtype == ACL_UINT8)
        x = hc_emit_by(e, &hc_op_Sub, x, 1 << (l.bits - 1));
    x = HC_OP(e, Mul, x, look_up_parameter(e, &l, in[SCALES], x, CHAR_BIT));
    x = HC_OP(e, Where, hc_emit_along(e, is_valid, l.gather_axis, in[LEVELS]->rank), x,
              hc_emit_number(e, ACL_FLOAT, 0));
    HC_TRY(e->status);

    int64_t dims[2 * HC_MAX_RANK];
    int rank = 0;
    for (int d = 0; d < x->rank; d++) {
        if (d != l.gather_axis) dims[rank++] = x->dims[d];
        for (int i = 0; d == l.gather_axis && i < in[INDICES]->rank; i++)
            dims[rank++] = in[INDICES]->dims[i];
    }
    c->out[0] = hc_emit_cast(e, hc_emit_reshape(e, x, rank, dims), in[SCALES]->dtype);
    return HC_OK;
}

#define SKIP_NORM(op_name, kind, inputs)                                                           \
    const hc_op hc_composite_##op_name = {.name = #op_name,                                        \
                                          .min_inputs = 3,                                         \
                                          .max_inputs = (inputs),                                  \
                                          .max_outputs = 4,                                        \
                                          .dtypes = HC_FLOATS,                                     \
                                          .attributes = "epsilon:f",                               \
                                          .variant = (kind),                                       \
                                          .compose = skip_and_normalize}

SKIP_NORM(SkipLayerNormalization, LAYER, 5);
SKIP_NORM(SkipSimplifiedLayerNormalization, RMS, 4);

const hc_op hc_composite_EmbedLayerNormalization = {
    .name = "EmbedLayerNormalization",
    .min_inputs = 1,
    .max_inputs = 9,
    .max_outputs = 3,
    .dtypes = HC_INDICES,
    .attributes = "epsilon:f mask_index_type:i",
    .compose = embed_and_normalize,
};

const hc_op hc_composite_GatherBlockQuantized = {
    .name = "GatherBlockQuantized",
    .min_inputs = 3,
    .max_inputs = 4,
    .dtypes = HC_TYPE(ACL_UINT8) | HC_LOW_BIT,
    .attributes = "gather_axis:i quantize_axis:i block_size:i bits:i",
    .compose = gather_blocks,
};
