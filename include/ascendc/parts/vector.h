/* The vector unit's elementwise calls. Each has two forms: one takes a count of consecutive
 * elements, and the other a mask, a number of repeats, and strides in blocks. */
#pragma once

#include "tensor.h"

/* Makes a call of an elementwise function. The first operand is the result. */
#define HC_MAP(name, function, lanes, ...)                                                         \
    do {                                                                                           \
        const hc_asc_operand operands_[] = {__VA_ARGS__};                                          \
        hc_asc_map(#name, function, lanes, operands_, sizeof operands_ / sizeof *operands_);       \
    } while (0)

namespace AscendC {

using hostcann::counted;
using hostcann::operand;
using hostcann::scalar;

struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;

    constexpr UnaryRepeatParams() {}
    constexpr UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat,
                                uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat),
          srcRepStride(srcRepeat) {}
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;

    constexpr BinaryRepeatParams() {}
    constexpr BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block,
                                 uint8_t dstRepeat, uint8_t src0Repeat, uint8_t src1Repeat)
        : dstBlkStride(dstBlock), src0BlkStride(src0Block), src1BlkStride(src1Block),
          dstRepStride(dstRepeat), src0RepStride(src0Repeat), src1RepStride(src1Repeat) {}
};

/* ---- The mask register, for calls whose IsMaskGiven is false ---- */

enum class MaskMode { NORMAL, COUNTER };

HC_CALL void SetMaskCount() {
    hc_asc_state_get()->mask_is_count = true;
}
HC_CALL void SetMaskNorm() {
    hc_asc_state_get()->mask_is_count = false;
}
template <class T, MaskMode = MaskMode::NORMAL>
HC_CALL void SetVectorMask(uint64_t high, uint64_t low) {
    hc_asc_state *state = hc_asc_state_get();
    state->mask[0] = low;
    state->mask[1] = high;
}
template <class T, MaskMode Mode = MaskMode::NORMAL> HC_CALL void SetVectorMask(int32_t count) {
    uint64_t low = count >= 64 ? FULL_MASK : (uint64_t(1) << (count & 63)) - 1;
    uint64_t high = count >= 128 ? FULL_MASK : count > 64 ? (uint64_t(1) << (count - 64)) - 1 : 0;
    SetVectorMask<T>(Mode == MaskMode::COUNTER ? 0 : high, Mode == MaskMode::COUNTER ? count : low);
}
HC_CALL void ResetMask() {
    SetVectorMask<half>(FULL_MASK, FULL_MASK);
}
HC_CALL void SetDeqScale(half scale) {
    hc_asc_state_get()->dequantize_scale = float(scale);
}

/* ---- The shapes of call. `inputs` is written with D for the result, and A, B and S. ---- */

#define HC_UNARY_OPERANDS                                                                          \
    [[maybe_unused]] const hc_asc_operand D = operand(dst, p.dstBlkStride, p.dstRepStride),        \
                                          A = operand(src, p.srcBlkStride, p.srcRepStride)
#define HC_BINARY_OPERANDS                                                                         \
    const hc_asc_operand D = operand(dst, p.dstBlkStride, p.dstRepStride),                         \
                         A = operand(src0, p.src0BlkStride, p.src0RepStride),                      \
                         B = operand(src1, p.src1BlkStride, p.src1RepStride)

#define HC_UNARY(name, function)                                                                   \
    template <class T>                                                                             \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t count) {       \
        HC_MAP(name, HC_ASC_##function, counted(count), operand(dst), operand(src));               \
    }                                                                                              \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, hostcann::Mask mask,   \
                      uint8_t repeats, const UnaryRepeatParams &p) {                               \
        HC_UNARY_OPERANDS;                                                                         \
        HC_MAP(name, HC_ASC_##function, mask.over(repeats, IsMaskGiven), D, A);                    \
    }

#define HC_BINARY(name, function, ...)                                                             \
    template <class T>                                                                             \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src0,                       \
                      const LocalTensor<T> &src1, int32_t count) {                                 \
        const hc_asc_operand D = operand(dst), A = operand(src0), B = operand(src1);               \
        HC_MAP(name, function, counted(count), D, __VA_ARGS__);                                    \
    }                                                                                              \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src0,                       \
                      const LocalTensor<T> &src1, hostcann::Mask mask, uint8_t repeats,            \
                      const BinaryRepeatParams &p) {                                               \
        HC_BINARY_OPERANDS;                                                                        \
        HC_MAP(name, function, mask.over(repeats, IsMaskGiven), D, __VA_ARGS__);                   \
    }

#define HC_WITH_SCALAR(name, function)                                                             \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      hostcann::Same<T> value, int32_t count) {                                    \
        hc_asc_lanes lanes = IsMaskGiven ? counted(count) : hostcann::Mask(0).over(1, false);      \
        HC_MAP(name, HC_ASC_##function, lanes, operand(dst), operand(src), scalar<T>(value));      \
    }                                                                                              \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      hostcann::Same<T> value, hostcann::Mask mask, uint8_t repeats,               \
                      const UnaryRepeatParams &p, bool = false) {                                  \
        HC_UNARY_OPERANDS;                                                                         \
        HC_MAP(name, HC_ASC_##function, mask.over(repeats, IsMaskGiven), D, A, scalar<T>(value));  \
    }

// clang-format off
HC_UNARY(Abs, Abs) HC_UNARY(Exp, Exp) HC_UNARY(Ln, Log) HC_UNARY(Sqrt, Sqrt) HC_UNARY(Rsqrt, Rsqrt)
HC_UNARY(Reciprocal, Reciprocal) HC_UNARY(Relu, Relu) HC_UNARY(Not, BitwiseNot)

HC_BINARY(Add, HC_ASC_Add, A, B) HC_BINARY(Sub, HC_ASC_Sub, A, B) HC_BINARY(Mul, HC_ASC_Mul, A, B)
HC_BINARY(Div, HC_ASC_Div, A, B) HC_BINARY(Max, HC_ASC_Max, A, B) HC_BINARY(Min, HC_ASC_Min, A, B)
HC_BINARY(And, HC_ASC_BitwiseAnd, A, B) HC_BINARY(Or, HC_ASC_BitwiseOr, A, B)
HC_BINARY(AddRelu, HC_ASC_Add | HC_ASC_THEN_RELU, A, B)
HC_BINARY(SubRelu, HC_ASC_Sub | HC_ASC_THEN_RELU, A, B)
HC_BINARY(FusedMulAdd, HC_ASC_AddProduct, B, D, A)
HC_BINARY(FusedMulAddRelu, HC_ASC_AddProduct | HC_ASC_THEN_RELU, B, D, A)

HC_WITH_SCALAR(Adds, Add) HC_WITH_SCALAR(Muls, Mul) HC_WITH_SCALAR(Maxs, Max) HC_WITH_SCALAR(Mins, Min)
HC_WITH_SCALAR(LeakyRelu, PRelu) HC_WITH_SCALAR(ShiftLeft, ShiftLeft) HC_WITH_SCALAR(ShiftRight, ShiftRight)
    // clang-format on

    /* ---- Sums of products, whose factors may be narrower than the result ---- */

    template <class T, class U>
    HC_CALL void Axpy(const LocalTensor<T> &dst, const LocalTensor<U> &src, hostcann::Same<U> value,
                      int32_t count) {
    HC_MAP(Axpy, HC_ASC_AddProduct, counted(count), operand(dst), operand(dst), operand(src),
           scalar<U>(value));
}
template <class T, class U, bool IsMaskGiven = true>
HC_CALL void Axpy(const LocalTensor<T> &dst, const LocalTensor<U> &src, hostcann::Same<U> value,
                  hostcann::Mask mask, uint8_t repeats, const UnaryRepeatParams &p) {
    HC_UNARY_OPERANDS;
    HC_MAP(Axpy, HC_ASC_AddProduct, mask.over(repeats, IsMaskGiven), D, D, A, scalar<U>(value));
}

template <class T, class U>
HC_CALL void MulAddDst(const LocalTensor<T> &dst, const LocalTensor<U> &src0,
                       const LocalTensor<U> &src1, int32_t count) {
    HC_MAP(MulAddDst, HC_ASC_AddProduct, counted(count), operand(dst), operand(dst), operand(src0),
           operand(src1));
}
template <class T, class U, bool IsMaskGiven = true>
HC_CALL void MulAddDst(const LocalTensor<T> &dst, const LocalTensor<U> &src0,
                       const LocalTensor<U> &src1, hostcann::Mask mask, uint8_t repeats,
                       const BinaryRepeatParams &p) {
    HC_BINARY_OPERANDS;
    HC_MAP(MulAddDst, HC_ASC_AddProduct, mask.over(repeats, IsMaskGiven), D, D, A, B);
}

/* ---- Filling, moving and converting ---- */

template <class T>
HC_CALL void Duplicate(const LocalTensor<T> &dst, hostcann::Same<T> value, int32_t count) {
    HC_MAP(Duplicate, HC_ASC_Move, counted(count), operand(dst), scalar<T>(value));
}
template <class T, bool IsMaskGiven = true>
HC_CALL void Duplicate(const LocalTensor<T> &dst, hostcann::Same<T> value, hostcann::Mask mask,
                       uint8_t repeats, uint16_t blockStride, uint8_t repeatStride) {
    HC_MAP(Duplicate, HC_ASC_Move, mask.over(repeats, IsMaskGiven),
           operand(dst, blockStride, repeatStride), scalar<T>(value));
}

template <class T>
HC_CALL void CreateVecIndex(const LocalTensor<T> &dst, hostcann::Same<T> first, int32_t count) {
    hc_asc_count_up("CreateVecIndex", counted(count), operand(dst), scalar<T>(first),
                    scalar<int>(1));
}
template <class T>
HC_CALL void CreateVecIndex(const LocalTensor<T> &dst, hostcann::Same<T> first, hostcann::Mask mask,
                            uint8_t repeats, uint16_t blockStride, uint8_t repeatStride) {
    hc_asc_count_up("CreateVecIndex", mask.over(repeats), operand(dst, blockStride, repeatStride),
                    scalar<T>(first), scalar<int>(1));
}

struct CopyRepeatParams {
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

template <class T, bool IsMaskGiven = true>
HC_CALL void Copy(const LocalTensor<T> &dst, const LocalTensor<T> &src, hostcann::Mask mask,
                  uint8_t repeats, const CopyRepeatParams &p) {
    HC_MAP(Copy, HC_ASC_Move, mask.over(repeats, IsMaskGiven),
           operand(dst, p.dstStride, p.dstRepeatSize), operand(src, p.srcStride, p.srcRepeatSize));
}

template <class T, class U>
HC_CALL void Cast(const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode,
                  int32_t count) {
    hc_asc_cast("Cast", hc_asc_rounding(mode), counted(count), operand(dst), operand(src));
}
template <class T, class U, bool IsMaskGiven = true>
HC_CALL void Cast(const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode,
                  hostcann::Mask mask, uint8_t repeats, const UnaryRepeatParams &p) {
    HC_UNARY_OPERANDS;
    hc_asc_cast("Cast", hc_asc_rounding(mode), mask.over(repeats, IsMaskGiven), D, A);
}

/* ---- Comparing, into one bit for each element, and choosing by such bits ---- */

enum class CMPMODE : uint8_t {
    LT = HC_ASC_Less,
    GT = HC_ASC_Greater,
    EQ = HC_ASC_Equal,
    LE = HC_ASC_LessOrEqual,
    GE = HC_ASC_GreaterOrEqual,
    NE = HC_ASC_NotEqual,
};

template <class T, class U>
HC_CALL void Compare(const LocalTensor<U> &dst, const LocalTensor<T> &src0,
                     const LocalTensor<T> &src1, CMPMODE mode, int32_t count) {
    hc_asc_compare("Compare", int(mode), counted(count), &dst.address_, operand(src0),
                   operand(src1));
}
template <class T, class U, bool IsMaskGiven = true>
HC_CALL void Compare(const LocalTensor<U> &dst, const LocalTensor<T> &src0,
                     const LocalTensor<T> &src1, CMPMODE mode, hostcann::Mask mask, uint8_t repeats,
                     const BinaryRepeatParams &p) {
    hc_asc_compare("Compare", int(mode), mask.over(repeats, IsMaskGiven), &dst.address_,
                   operand(src0, p.src0BlkStride, p.src0RepStride),
                   operand(src1, p.src1BlkStride, p.src1RepStride));
}

#define HC_COMPARE_WITH_SCALAR(name)                                                               \
    template <class T, class U>                                                                    \
    HC_CALL void name(const LocalTensor<U> &dst, const LocalTensor<T> &src,                        \
                      hostcann::Same<T> value, CMPMODE mode, int32_t count) {                      \
        hc_asc_compare(#name, int(mode), counted(count), &dst.address_, operand(src),              \
                       scalar<T>(value));                                                          \
    }                                                                                              \
    template <class T, class U, bool IsMaskGiven = true>                                           \
    HC_CALL void name(const LocalTensor<U> &dst, const LocalTensor<T> &src,                        \
                      hostcann::Same<T> value, CMPMODE mode, hostcann::Mask mask, uint8_t repeats, \
                      const UnaryRepeatParams &p) {                                                \
        hc_asc_compare(#name, int(mode), mask.over(repeats, IsMaskGiven), &dst.address_,           \
                       operand(src, p.srcBlkStride, p.srcRepStride), scalar<T>(value));            \
    }
HC_COMPARE_WITH_SCALAR(CompareScalar)
HC_COMPARE_WITH_SCALAR(Compares)

/* With the first, every repeat uses the first repeat's bits. */
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

template <class T, class U>
HC_CALL void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits,
                    const LocalTensor<T> &src0, const LocalTensor<T> &src1, SELMODE mode,
                    int32_t count) {
    hc_asc_select(counted(count), operand(dst), &bits.address_, mode == SELMODE::VSEL_CMPMASK_SPR,
                  operand(src0), operand(src1));
}
template <class T, class U>
HC_CALL void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits,
                    const LocalTensor<T> &src0, hostcann::Same<T> value, SELMODE, int32_t count) {
    hc_asc_select(counted(count), operand(dst), &bits.address_, false, operand(src0),
                  scalar<T>(value));
}
template <class T, class U, bool IsMaskGiven = true>
HC_CALL void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits,
                    const LocalTensor<T> &src0, const LocalTensor<T> &src1, SELMODE mode,
                    hostcann::Mask mask, uint8_t repeats, const BinaryRepeatParams &p) {
    HC_BINARY_OPERANDS;
    hc_asc_select(mask.over(repeats, IsMaskGiven), D, &bits.address_,
                  mode == SELMODE::VSEL_CMPMASK_SPR, A, B);
}
template <class T, class U, bool IsMaskGiven = true>
HC_CALL void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits,
                    const LocalTensor<T> &src0, hostcann::Same<T> value, SELMODE,
                    hostcann::Mask mask, uint8_t repeats, const BinaryRepeatParams &p) {
    hc_asc_select(mask.over(repeats, IsMaskGiven), operand(dst, p.dstBlkStride, p.dstRepStride),
                  &bits.address_, false, operand(src0, p.src0BlkStride, p.src0RepStride),
                  scalar<T>(value));
}

/* ---- Gathering. Offsets count bytes. ---- */

template <class T>
HC_CALL void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
                    const LocalTensor<uint32_t> &offsets, uint32_t base, int32_t count) {
    hc_asc_gather(counted(count), operand(dst), &src.address_, &offsets.address_, base);
}
template <class T>
HC_CALL void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
                    const LocalTensor<uint32_t> &offsets, uint32_t base, hostcann::Mask mask,
                    uint8_t repeats, uint16_t repeatStride) {
    hc_asc_gather(mask.over(repeats), operand(dst, 1, repeatStride), &src.address_,
                  &offsets.address_, base);
}

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

template <class T, class U>
HC_CALL void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src,
                        const LocalTensor<U> &pattern, bool isCounted, uint32_t count,
                        const GatherMaskParams &p, uint64_t &kept) {
    kept = hc_asc_compress(&dst.address_, operand(src, p.src0BlockStride, p.src0RepeatStride),
                           operand(pattern, 1, p.src1RepeatStride),
                           isCounted ? count : ONE_REPEAT_BYTE_SIZE / sizeof(T), p.repeatTimes);
}
template <class T>
HC_CALL void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint8_t pattern,
                        bool isCounted, uint32_t count, const GatherMaskParams &p, uint64_t &kept) {
    kept = hc_asc_compress(&dst.address_, operand(src, p.src0BlockStride, p.src0RepeatStride),
                           scalar<uint8_t>(pattern),
                           isCounted ? count : ONE_REPEAT_BYTE_SIZE / sizeof(T), p.repeatTimes);
}

/* ---- Arithmetic on whole tensors ---- */

#define HC_OPERATOR(sign, function)                                                                \
    template <class T>                                                                             \
    HC_CALL TensorExpression<T> operator sign(const LocalTensor<T> &a, const LocalTensor<T> &b) {  \
        return {"operator" #sign, HC_ASC_##function, a.address_, b.address_};                      \
    }
// clang-format off
HC_OPERATOR(+, Add) HC_OPERATOR(-, Sub) HC_OPERATOR(*, Mul) HC_OPERATOR(/, Div)
HC_OPERATOR(&, BitwiseAnd) HC_OPERATOR(|, BitwiseOr) HC_OPERATOR(<, Less) HC_OPERATOR(>, Greater)
HC_OPERATOR(==, Equal) HC_OPERATOR(<=, LessOrEqual) HC_OPERATOR(>=, GreaterOrEqual) HC_OPERATOR(!=, NotEqual)
    // clang-format on

    template <class T>
    template <class U>
    HC_CALL void LocalTensor<T>::operator=(const TensorExpression<U> &e) const {
    const LocalTensor<U> a(e.left), b(e.right);
    const hc_asc_operand operands[] = {operand(*this), operand(a), operand(b)};
    if (e.function >= HC_ASC_Less)
        hc_asc_compare(e.call, e.function, counted(a.GetSize()), &address_, operands[1],
                       operands[2]);
    else
        hc_asc_map(e.call, e.function, counted(GetSize()), operands, 3);
}

} // namespace AscendC
