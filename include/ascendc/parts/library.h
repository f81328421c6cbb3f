/* The library functions. On a chip each is many vector calls, with working memory that it is given
 * or finds for itself. Here each is one call, and needs none. */
#pragma once

#include "tiling.h"
#include "vector.h"

namespace AscendC {

using WorkTensor = LocalTensor<uint8_t>;

/* ---- Elementwise. With no count, they cover the whole source. ---- */

#define HC_LIBRARY_UNARY(name, function)                                                           \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t count) {       \
        HC_MAP(name, HC_ASC_##function, counted(count), operand(dst), operand(src));               \
    }                                                                                              \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const WorkTensor &,    \
                      int32_t count) {                                                             \
        name(dst, src, count);                                                                     \
    }                                                                                              \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      const WorkTensor & = {}) {                                                   \
        name(dst, src, src.GetSize());                                                             \
    }

/* `Left` and `Right` are the types of the two inputs, and `a` and `b` make operands of them. */
#define HC_LIBRARY_BINARY(name, function, Left, a, Right, b)                                       \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const Left &left, const Right &right,             \
                      int32_t count) {                                                             \
        HC_MAP(name, HC_ASC_##function, counted(count), operand(dst), a(left), b(right));          \
    }                                                                                              \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const Left &left, const Right &right,             \
                      const WorkTensor &, int32_t count) {                                         \
        name(dst, left, right, count);                                                             \
    }                                                                                              \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const Left &left, const Right &right,             \
                      const WorkTensor & = {}) {                                                   \
        name(dst, left, right, dst.GetSize());                                                     \
    }

#define HC_CLAMP(name, function)                                                                   \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      hostcann::Same<T> bound, int32_t count) {                                    \
        HC_MAP(name, HC_ASC_##function, counted(count), operand(dst), operand(src),                \
               scalar<T>(bound));                                                                  \
    }                                                                                              \
    template <class T, bool... Options>                                                            \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const WorkTensor &,    \
                      hostcann::Same<T> bound, int32_t count) {                                    \
        name(dst, src, bound, count);                                                              \
    }

// clang-format off
HC_LIBRARY_UNARY(Sin, Sin) HC_LIBRARY_UNARY(Cos, Cos) HC_LIBRARY_UNARY(Tan, Tan)
HC_LIBRARY_UNARY(Asin, Asin) HC_LIBRARY_UNARY(Acos, Acos) HC_LIBRARY_UNARY(Atan, Atan)
HC_LIBRARY_UNARY(Sinh, Sinh) HC_LIBRARY_UNARY(Cosh, Cosh) HC_LIBRARY_UNARY(Tanh, Tanh)
HC_LIBRARY_UNARY(Asinh, Asinh) HC_LIBRARY_UNARY(Acosh, Acosh) HC_LIBRARY_UNARY(Atanh, Atanh)
HC_LIBRARY_UNARY(Log, Log) HC_LIBRARY_UNARY(Log2, Log2) HC_LIBRARY_UNARY(Log10, Log10)
HC_LIBRARY_UNARY(Erf, Erf) HC_LIBRARY_UNARY(Erfc, Erfc) HC_LIBRARY_UNARY(Sign, Sign)
HC_LIBRARY_UNARY(Floor, Floor) HC_LIBRARY_UNARY(Ceil, Ceil) HC_LIBRARY_UNARY(Round, Round)
HC_LIBRARY_UNARY(Trunc, Trunc) HC_LIBRARY_UNARY(Frac, Frac) HC_LIBRARY_UNARY(Sigmoid, Sigmoid)
HC_LIBRARY_UNARY(Silu, Silu) HC_LIBRARY_UNARY(Gelu, GeluTanh) HC_LIBRARY_UNARY(FasterGelu, QuickGelu)

HC_LIBRARY_BINARY(Power, Pow, LocalTensor<T>, operand, LocalTensor<T>, operand)
HC_LIBRARY_BINARY(Power, Pow, LocalTensor<T>, operand, hostcann::Same<T>, scalar<T>)
HC_LIBRARY_BINARY(Power, Pow, hostcann::Same<T>, scalar<T>, LocalTensor<T>, operand)
HC_LIBRARY_BINARY(Fmod, Mod, LocalTensor<T>, operand, LocalTensor<T>, operand)
HC_LIBRARY_BINARY(Xor, BitwiseXor, LocalTensor<T>, operand, LocalTensor<T>, operand)
HC_CLAMP(ClampMin, Max) HC_CLAMP(ClampMax, Min)
    // clang-format on

    /* src0 * src1 / (1 + exp(-beta * src1)) */
    template <class T, bool ReusesSource = false>
    HC_CALL void SwiGLU(const LocalTensor<T> &dst, const LocalTensor<T> &src0,
                        const LocalTensor<T> &src1, float beta, int32_t count) {
    HC_MAP(SwiGLU, HC_ASC_SwiGlu, counted(count), operand(dst), operand(src0), operand(src1),
           scalar<float>(beta));
}
template <class T, bool ReusesSource = false>
HC_CALL void SwiGLU(const LocalTensor<T> &dst, const LocalTensor<T> &src0,
                    const LocalTensor<T> &src1, float beta, const WorkTensor &, int32_t count) {
    SwiGLU(dst, src0, src1, beta, count);
}

#define HC_PROGRESSION(name)                                                                       \
    template <class T>                                                                             \
    HC_CALL void name(const LocalTensor<T> &dst, hostcann::Same<T> first, hostcann::Same<T> step,  \
                      int32_t count) {                                                             \
        hc_asc_count_up(#name, counted(count), operand(dst), scalar<T>(first), scalar<T>(step));   \
    }
HC_PROGRESSION(ArithProgression)
HC_PROGRESSION(Arange)

/* ---- Rearranging ---- */

#define HC_BROADCAST(name)                                                                         \
    template <class T, int32_t Rank, int32_t Axis, bool ReusesSource = false>                      \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *to,    \
                      const uint32_t *from, const WorkTensor & = {}) {                             \
        static_assert(Rank == 1 || Rank == 2, #name " takes one or two axes");                     \
        int64_t rows = Rank == 2 ? to[0] : 1, columns = to[Rank - 1], given = from[Rank - 1];      \
        hc_asc_array source = {operand(src), {0, from[0] == 1 ? 0 : given, given == 1 ? 0 : 1}};   \
        hc_asc_rearrange(#name, {{1, rows, columns}}, {operand(dst), {0, columns, 1}}, source);    \
    }
HC_BROADCAST(BroadCast)
HC_BROADCAST(Broadcast)

struct BrcbRepeatParams {
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

/* Each repeat spreads eight elements over eight blocks. */
template <class T>
HC_CALL void Brcb(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint8_t repeats,
                  const BrcbRepeatParams &p) {
    constexpr int64_t block = hostcann::per_block<T>;
    hc_asc_rearrange("Brcb", {{repeats, 8, block}},
                     {operand(dst), {p.dstRepStride * block, p.dstBlkStride * block, 1}},
                     {operand(src), {8, 1, 0}});
}

template <class T> HC_CALL void Transpose(const LocalTensor<T> &dst, const LocalTensor<T> &src) {
    hc_asc_rearrange("Transpose", {{1, 16, 16}}, {operand(dst), {0, 16, 1}},
                     {operand(src), {0, 1, 16}});
}

/* Strides count blocks. */
struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

/* Each repeat transposes sixteen blocks. A row of the result may take two. */
template <class T>
HC_CALL void TransDataTo5HD(const LocalTensor<T> *dst, const LocalTensor<T> *src,
                            const TransDataTo5HDParams &p) {
    static_assert(sizeof(T) == 2 || sizeof(T) == 4,
                  "TransDataTo5HD takes elements of 16 or 32 bits here");
    const hc_asc_tensor *to[16], *from[16];
    for (int i = 0; i < 16; i++) to[i] = dst[i].view(), from[i] = src[i].view();
    hc_asc_transpose_blocks(
        to, from,
        {p.repeatTimes, sizeof(T), p.dstRepStride * ONE_BLK_SIZE, p.srcRepStride * ONE_BLK_SIZE});
}

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;
};
struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;
};

template <class T>
HC_CALL void Pad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const PadParams &p,
                 const PadTiling &t) {
    int64_t rows = t.srcHeight, kept = t.srcOriWidth, width = p.leftPad + kept + p.rightPad;
    hc_asc_array value = {scalar<T>(T(p.padValue)), {}};
    hc_asc_rearrange("Pad", {{1, rows, kept}}, {operand(dst[p.leftPad]), {0, width, 1}},
                     {operand(src), {0, t.srcWidth, 1}});
    hc_asc_barrier(HC_PIPE_V);
    hc_asc_rearrange("Pad", {{1, rows, p.leftPad}}, {operand(dst), {0, width, 1}}, value);
    hc_asc_rearrange("Pad", {{1, rows, p.rightPad}},
                     {operand(dst[p.leftPad + kept]), {0, width, 1}}, value);
}
template <class T>
HC_CALL void Pad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const PadParams &p,
                 const WorkTensor &, const PadTiling &t) {
    Pad(dst, src, p, t);
}

template <class T>
HC_CALL void UnPad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const UnPadParams &p,
                   const UnPadTiling &t) {
    int64_t width = int64_t(t.srcWidth) - p.leftPad - p.rightPad;
    hc_asc_rearrange("UnPad", {{1, t.srcHeight, width}}, {operand(dst), {0, width, 1}},
                     {operand(src[p.leftPad]), {0, t.srcWidth, 1}});
}
template <class T>
HC_CALL void UnPad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const UnPadParams &p,
                   const WorkTensor &, const UnPadTiling &t) {
    UnPad(dst, src, p, t);
}

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

/* The first input where the mask is 0, and the second elsewhere. */
#define HC_SELECT_BY_BYTES(First, a, Second, b)                                                    \
    template <class T, class U, bool ReusesMask = true>                                            \
    HC_CALL void SelectWithBytesMask(const LocalTensor<T> &dst, const First &first,                \
                                     const Second &second, const LocalTensor<U> &mask,             \
                                     const WorkTensor &, const SelectWithBytesMaskShapeInfo &p) {  \
        int64_t pitch = p.srcLastAxis;                                                             \
        hc_asc_choose("SelectWithBytesMask", {{1, p.firstAxis, pitch}},                            \
                      {operand(dst), {0, pitch, 1}}, {operand(mask), {0, p.maskLastAxis, 1}},      \
                      {b(second), {0, pitch, 1}}, {a(first), {0, pitch, 1}});                      \
    }
HC_SELECT_BY_BYTES(LocalTensor<T>, operand, hostcann::Same<T>, scalar<T>)
HC_SELECT_BY_BYTES(hostcann::Same<T>, scalar<T>, LocalTensor<T>, operand)

/* ---- Quantisation ---- */

template <class T, bool ReusesSource = false>
HC_CALL void AscendQuant(const LocalTensor<int8_t> &dst, const LocalTensor<T> &src, float scale,
                         float offset, uint32_t count) {
    hc_asc_rescale("AscendQuant", {{1, 1, count}}, {operand(dst), {0, 0, 1}},
                   {operand(src), {0, 0, 1}}, {scalar<float>(0), {}}, {scalar<float>(scale), {}},
                   {scalar<float>(offset), {}});
}
template <class T, bool ReusesSource = false>
HC_CALL void AscendQuant(const LocalTensor<int8_t> &dst, const LocalTensor<T> &src,
                         const WorkTensor &, float scale, float offset, uint32_t count) {
    AscendQuant(dst, src, scale, offset, count);
}

/* m rows that are n apart, of which the first calCount elements count. */
struct DequantParams {
    uint32_t m = 0, n = 0, calCount = 0;
};

template <class T, class Scale>
HC_CALL void AscendDequant(const LocalTensor<T> &dst, const LocalTensor<int32_t> &src,
                           const LocalTensor<Scale> &scales, const DequantParams &p) {
    static_assert(sizeof(Scale) <= sizeof(float), "AscendDequant takes scales that are floats");
    int64_t pitch =
        (p.n + hostcann::per_block<T> - 1) / hostcann::per_block<T> * hostcann::per_block<T>;
    hc_asc_array zero = {scalar<float>(0), {}};
    hc_asc_rescale("AscendDequant", {{1, p.m, p.calCount}}, {operand(dst), {0, pitch, 1}},
                   {operand(src), {0, p.n, 1}}, zero, {operand(scales), {0, 0, 1}}, zero);
}
template <class T, class Scale>
HC_CALL void AscendDequant(const LocalTensor<T> &dst, const LocalTensor<int32_t> &src,
                           const LocalTensor<Scale> &scales, const WorkTensor &,
                           const DequantParams &p) {
    AscendDequant(dst, src, scales, p);
}

/* ---- Softmax, along rows. Each row of `sum` and `top` is a block that repeats one value. ---- */

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

template <class T, bool... Options, class S>
HC_CALL void SoftMax(const LocalTensor<T> &dst, const LocalTensor<S> &sum,
                     const LocalTensor<S> &top, const LocalTensor<T> &src, const SoftMaxTiling &,
                     const SoftMaxShapeInfo &p) {
    hc_asc_softmax_rows rows = {operand(dst), operand(src), operand(sum), operand(top), {},  {},
                                {},           p.srcM,       p.oriSrcK,    p.srcK,       true};
    hc_asc_softmax("SoftMax", &rows);
}
template <class T, bool... Options, class S>
HC_CALL void SoftMax(const LocalTensor<T> &dst, const LocalTensor<S> &sum,
                     const LocalTensor<S> &top, const LocalTensor<T> &src, const WorkTensor &,
                     const SoftMaxTiling &t, const SoftMaxShapeInfo &p) {
    SoftMax(dst, sum, top, src, t, p);
}
template <class T, bool... Options>
HC_CALL void SoftMax(const LocalTensor<T> &dst, const LocalTensor<T> &src, const SoftMaxTiling &,
                     const SoftMaxShapeInfo &p) {
    hc_asc_softmax_rows rows = {operand(dst), operand(src), {},        {},     {},  {},
                                {},           p.srcM,       p.oriSrcK, p.srcK, true};
    hc_asc_softmax("SoftMax", &rows);
}
template <class T, bool... Options>
HC_CALL void SoftMax(const LocalTensor<T> &dst, const LocalTensor<T> &src, const WorkTensor &,
                     const SoftMaxTiling &t, const SoftMaxShapeInfo &p) {
    SoftMax(dst, src, t, p);
}

/* It does not divide by the sum. An update also takes in the sum and the top of earlier columns. */
template <class T, bool IsUpdate = false, bool... Options, class S>
HC_CALL void SoftmaxFlashV2(const LocalTensor<T> &dst, const LocalTensor<S> &sum,
                            const LocalTensor<S> &top, const LocalTensor<T> &src,
                            const LocalTensor<T> &shrinkage, const LocalTensor<S> &earlierSum,
                            const LocalTensor<S> &earlierTop, const SoftMaxTiling &,
                            const SoftMaxShapeInfo &p) {
    hc_asc_softmax_rows rows = {operand(dst), operand(src), operand(sum), operand(top), {},   {},
                                {},           p.srcM,       p.oriSrcK,    p.srcK,       false};
    if (IsUpdate) {
        rows.earlier_sum = operand(earlierSum);
        rows.earlier_top = operand(earlierTop);
        rows.shrinkage = operand(shrinkage);
    }
    hc_asc_softmax("SoftmaxFlashV2", &rows);
}
template <class T, bool IsUpdate = false, bool... Options, class S>
HC_CALL void SoftmaxFlashV2(const LocalTensor<T> &dst, const LocalTensor<S> &sum,
                            const LocalTensor<S> &top, const LocalTensor<T> &src,
                            const LocalTensor<T> &shrinkage, const LocalTensor<S> &earlierSum,
                            const LocalTensor<S> &earlierTop, const WorkTensor &,
                            const SoftMaxTiling &t, const SoftMaxShapeInfo &p) {
    SoftmaxFlashV2<T, IsUpdate>(dst, sum, top, src, shrinkage, earlierSum, earlierTop, t, p);
}

} // namespace AscendC
