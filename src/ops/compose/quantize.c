#include "ops/compose/quantize.h"

#include <assert.h>
#include <float.h>

/* ---- Levels ---- */

enum { NIBBLE_BITS = 4, NIBBLES_IN_A_WORD = 8 };

static double limit_of(hc_dtype dtype, bool is_upper) {
    if (dtype != ACL_INT4) return (double)hc_dtype_limit(dtype, is_upper);
    return is_upper ? 7 : -8;
}

static hc_value by_integer(hc_emitter *e, const hc_op *op, hc_value x, int64_t number) {
    return hc_emit_op(e, op, HC_NO_ATTRS, HC_VALUES(x, hc_emit_integer(e, number)));
}

/* The low `bits` of x, as a signed number. */
static hc_value sign_extended(hc_emitter *e, hc_value x, int bits) {
    double sign = (double)(1 << (bits - 1));
    x = hc_emit_by(e, &hc_op_BitwiseAnd, x, 2 * sign - 1);
    return hc_emit_by(e, &hc_op_Sub, hc_emit_by(e, &hc_op_BitwiseXor, x, sign), sign);
}

static hc_value nibble_shifts(hc_emitter *e) {
    hc_value places = hc_emit_positions(e, NIBBLES_IN_A_WORD, 0, 1);
    return hc_emit_cast(e, hc_emit_by(e, &hc_op_Mul, places, NIBBLE_BITS), ACL_INT32);
}

static hc_value pack_nibbles(hc_emitter *e, hc_value levels) {
    hc_tensor shape = *levels;
    HC_NEED(e, shape.rank > 0 && shape.dims[shape.rank - 1] % NIBBLES_IN_A_WORD == 0,
            "for int4, the last axis of %s must be a multiple of 8", HC_SHAPE(levels));
    shape.dims[shape.rank - 1] /= NIBBLES_IN_A_WORD;

    levels = hc_emit_reshape(e, levels, HC_LIST(hc_elements(&shape), NIBBLES_IN_A_WORD));
    hc_value nibbles = hc_emit_by(e, &hc_op_BitwiseAnd, levels, (1 << NIBBLE_BITS) - 1);
    hc_value parts = HC_OP(e, ShiftLeft, nibbles, nibble_shifts(e));
    hc_value words = hc_emit_on_axis(e, &hc_op_ReduceSum, parts, -1);
    return hc_emit_reshape(e, hc_emit_cast(e, words, ACL_INT32), shape.rank, shape.dims);
}

hc_value hc_unpack_nibbles(hc_emitter *e, hc_value words) {
    hc_tensor shape = *words;
    HC_NEED(e, shape.rank > 0, "int4 needs an axis to be packed along");
    shape.dims[shape.rank - 1] *= NIBBLES_IN_A_WORD;

    words = hc_emit_reshape(e, words, HC_LIST(hc_elements(words), 1));
    hc_value bytes = hc_emit_cast(e, HC_OP(e, ShiftRight, words, nibble_shifts(e)), ACL_INT8);
    return hc_emit_reshape(e, sign_extended(e, bytes, NIBBLE_BITS), shape.rank, shape.dims);
}

static hc_value clamp(hc_emitter *e, hc_value x, double low, double high) {
    return HC_OP(e, Clip, x, hc_emit_number(e, ACL_FLOAT, low), hc_emit_number(e, ACL_FLOAT, high));
}

hc_value hc_saturate(hc_emitter *e, hc_value x, hc_value zero_point, hc_dtype dtype) {
    const double low = limit_of(dtype, false), high = limit_of(dtype, true);
    x = hc_emit_cast(e, x, ACL_FLOAT);
    if (zero_point) x = HC_OP(e, Add, HC_OP(e, Round, x), zero_point);

    if (dtype != ACL_INT8 && dtype != ACL_INT4)
        return hc_emit_cast(e, clamp(e, zero_point ? x : HC_OP(e, Round, x), low, high), dtype);

    hc_attrs range = HC_ATTRS(HC_INT("low", (int64_t)low), HC_INT("high", (int64_t)high));
    hc_value levels = hc_emit_op(e, &hc_op_RoundToInt8, range, HC_VALUES(x));
    return dtype == ACL_INT4 ? pack_nibbles(e, levels) : levels;
}

hc_value hc_computable(hc_emitter *e, hc_value x) {
    return hc_dtype_in(x->dtype, HC_LOW_BIT) ? hc_emit_cast(e, x, ACL_FLOAT) : x;
}

hc_value hc_spread_blocks(hc_emitter *e, hc_value parameter, const hc_tensor *x, int axis,
                          int64_t block_size) {
    assert(block_size > 0);
    int64_t length = x->dims[axis];
    int64_t block_count = hc_divide_up(length, HC_MIN(block_size, HC_MAX_ELEMENTS));
    hc_tensor blocks = *x;
    blocks.dims[axis] = block_count;
    HC_NEED(e,
            parameter->rank == x->rank && parameter->dims[axis] == block_count &&
                hc_broadcasts_to(parameter, &blocks),
            "a scale or zero point of %s does not fit %s in blocks of %lld along axis %d",
            HC_SHAPE(parameter), HC_SHAPE(x), (long long)block_size, axis);

    hc_value places = hc_emit_positions(e, length, 0, 1);
    hc_value owners = HC_OP(e, Div, places, hc_emit_integer(e, block_size));
    return HC_OP_WITH(e, Gather, HC_INT("axis", axis), parameter, owners);
}

hc_quantized hc_quantize_lines(hc_emitter *e, hc_value x, hc_dtype dtype, bool is_symmetric) {
    const double top = limit_of(dtype, true), bottom = limit_of(dtype, false);
    x = hc_emit_widened(e, x);
    hc_value high = hc_emit_on_axis(e, &hc_op_ReduceMax, x, -1);
    hc_value low = hc_emit_on_axis(e, &hc_op_ReduceMin, x, -1);
    hc_value span =
        is_symmetric ? HC_OP(e, Max, high, HC_OP(e, Neg, low)) : HC_OP(e, Sub, high, low);

    hc_quantized q = {.scale = hc_emit_by(e, &hc_op_Div, span, is_symmetric ? top : top - bottom)};
    hc_value divisor = HC_OP(e, Add, q.scale, hc_emit_by(e, &hc_op_Equal, q.scale, 0));
    hc_value levels = HC_OP(e, Div, x, divisor);
    if (!is_symmetric) {
        q.offset = HC_OP(e, Sub, hc_emit_number(e, ACL_FLOAT, top), HC_OP(e, Div, high, divisor));
        levels = HC_OP(e, Add, levels, q.offset);
    }
    q.levels = hc_saturate(e, levels, NULL, dtype);
    return q;
}

/* ---- Products ---- */

int64_t hc_exact_terms(int64_t bound) {
    return (INT64_C(1) << FLT_MANT_DIG) / (bound * bound);
}

hc_value hc_add_exact_part(hc_emitter *e, hc_value total, hc_value part) {
    part = hc_emit_cast(e, part, ACL_INT32);
    return total ? HC_OP(e, Add, total, part) : part;
}

hc_value hc_integer_product(hc_emitter *e, hc_value a, hc_value b, int64_t bound) {
    int axis = HC_MAX(b->rank - 2, 0);
    int64_t depth = b->dims[axis], step = hc_exact_terms(bound);
    HC_NEED(e, a->rank > 0 && b->rank > 0 && a->dims[a->rank - 1] == depth,
            "cannot multiply %s by %s", HC_SHAPE(a), HC_SHAPE(b));

    a = hc_emit_cast(e, a, ACL_FLOAT);
    hc_value total = NULL;
    for (int64_t at = 0; at < HC_MAX(depth, 1) && hc_emitting(e); at += step) {
        hc_value part = HC_OP(e, MatMul, hc_emit_slice(e, a, -1, at, at + step),
                              hc_emit_slice(e, b, axis, at, at + step));
        total = hc_add_exact_part(e, total, part);
    }
    return total ? total : &hc_stand_in;
}

/* ---- Scales ---- */

/* A packed scale has a float32 in its low bits, then a signed offset, and then a bit that is
 * set. */
enum { DROPPED_BITS = 13, OFFSET_SHIFT = 37, OFFSET_BITS = 9, MARK_SHIFT = 46 };

hc_value hc_pack_scale(hc_emitter *e, hc_value scale, hc_value offset, bool rounds) {
    const int64_t unit = 1 << DROPPED_BITS, kept = UINT32_MAX & -unit;
    hc_value bits = hc_emit_cast(e, HC_OP(e, FloatBits, scale), ACL_INT64);
    if (rounds) { /* to the nearest, and a tie to the even one */
        hc_value odd = by_integer(e, &hc_op_ShiftRight, bits, DROPPED_BITS);
        odd = by_integer(e, &hc_op_BitwiseAnd, odd, 1);
        bits = HC_OP(e, Add, by_integer(e, &hc_op_Add, bits, unit / 2 - 1), odd);
    }
    bits = by_integer(e, &hc_op_BitwiseAnd, bits, kept);
    bits = by_integer(e, &hc_op_BitwiseOr, bits, INT64_C(1) << MARK_SHIFT);
    if (!offset) return bits;

    const int limit = 1 << (OFFSET_BITS - 1);
    offset = hc_emit_cast(e, clamp(e, HC_OP(e, Round, offset), -limit, limit - 1), ACL_INT64);
    offset = by_integer(e, &hc_op_BitwiseAnd, offset, 2 * limit - 1);
    return HC_OP(e, BitwiseOr, bits, by_integer(e, &hc_op_ShiftLeft, offset, OFFSET_SHIFT));
}

static hc_rescaling unpack_scale(hc_emitter *e, hc_rescaling r) {
    if (!r.scale || hc_dtype_is_float(r.scale->dtype)) return r;
    (void)HC_DEMAND(e, hc_dtype_size(r.scale->dtype) == sizeof(int64_t),
                    "a scale must be a float, or be packed in 64 bits");

    hc_value bits = hc_emit_cast(e, r.scale, ACL_INT64);
    r.scale = HC_OP(e, FloatBits, hc_emit_cast(e, bits, ACL_INT32));
    if (!r.offset)
        r.offset =
            sign_extended(e, by_integer(e, &hc_op_ShiftRight, bits, OFFSET_SHIFT), OFFSET_BITS);
    return r;
}

/* With an operand that may be NULL, and that does not make the result larger. */
static hc_value apply(hc_emitter *e, const hc_op *op, hc_dtype dtype, hc_value x, hc_value other) {
    if (!other) return x;
    HC_NEED(e, hc_broadcasts_to(other, x), "a scale, offset or bias of %s does not fit %s",
            HC_SHAPE(other), HC_SHAPE(x));
    return hc_emit_op(e, op, HC_ATTRS(HC_INT("dtype", dtype)), HC_VALUES(x, other));
}

hc_value hc_rescale(hc_emitter *e, hc_value sums, hc_rescaling rescaling) {
    hc_rescaling r = unpack_scale(e, rescaling);
    bool has_integer_bias = r.bias && !hc_dtype_is_float(r.bias->dtype);
    hc_value y = has_integer_bias ? apply(e, &hc_op_Add, sums->dtype, sums, r.bias) : sums;

    y = apply(e, &hc_op_Mul, ACL_FLOAT, y, r.scale);
    y = apply(e, &hc_op_Mul, ACL_FLOAT, y, r.row_scale);
    y = apply(e, &hc_op_Add, ACL_FLOAT, y, r.offset);
    return has_integer_bias ? y : apply(e, &hc_op_Add, ACL_FLOAT, y, r.bias);
}
