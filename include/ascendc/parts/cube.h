/* The cube's own calls. A fractal is 16 rows of one block. The left factor lies in L0A as rows of
 * fractals, the right one in L0B as rows of transposed fractals, and the result in L0C as columns
 * of fractals that are 16 elements wide. */
#pragma once

#include "copy.h"

enum QuantMode_t { NoQuant, F322F16, F322BF16 };

namespace AscendC {

/* The source's strides count elements, and the first two of the result's count blocks. */
struct Nd2NzParams {
    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;

    constexpr Nd2NzParams() {}
    constexpr Nd2NzParams(uint16_t count, uint16_t rows, uint16_t columns, uint16_t srcMatrixStride,
                          uint16_t srcRowStride, uint16_t dstColumnStride, uint16_t dstRowStride,
                          uint16_t dstMatrixStride)
        : ndNum(count), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrixStride),
          srcDValue(srcRowStride), dstNzC0Stride(dstColumnStride), dstNzNStride(dstRowStride),
          dstNzMatrixStride(dstMatrixStride) {}
};

/* Cuts rows into blocks, and lays those out by column. */
template <class T>
HC_CALL void DataCopy(const LocalTensor<T> &to, const GlobalTensor<T> &from, const Nd2NzParams &p) {
    constexpr int64_t size = sizeof(T), width = hostcann::per_block<T>;
    for (int64_t matrix = 0; matrix < p.ndNum; matrix++) {
        for (int64_t column = 0; column < p.dValue; column += width) {
            int64_t length = p.dValue - column < width ? p.dValue - column : width;
            hc_asc_padding zeros = {0, int32_t((width - length) * size), size, true, 0};
            hc_asc_rows rows = {p.nValue, length * size, p.dstNzNStride * ONE_BLK_SIZE,
                                p.srcDValue * size};
            hc_asc_copy("DataCopy",
                        to[matrix * p.dstNzMatrixStride + column * p.dstNzC0Stride].view(),
                        from[matrix * p.srcNdMatrixStride + column].view(), rows, &zeros);
        }
    }
}

/* From L1 into the table of biases, in blocks of 64 bytes. */
HC_CALL void DataCopy(const LocalTensor<float> &to, const LocalTensor<half> &from,
                      const DataCopyParams &p) {
    hc_asc_widen_bias(to.view(), from.view(), int64_t(p.blockCount) * p.blockLen * 32);
}

enum class BlockMode { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR };

/* It applies only between L0C and UB, where the 910B has no path. */
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
};

template <class T>
HC_CALL void DataCopy(const BaseTensor<T> &to, const BaseTensor<T> &from, const DataCopyParams &p,
                      const DataCopyEnhancedParams &) {
    DataCopy(to, from, p);
}

/* Its numbers count fractals. */
struct LoadData2DParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

template <class T>
HC_CALL void LoadData(const LocalTensor<T> &to, const BaseTensor<T> &from,
                      const LoadData2DParams &p) {
    constexpr int64_t fractal = BLOCK_CUBE * ONE_BLK_SIZE;
    hc_asc_tensor source = *from.view();
    source.bufferAddr += p.startIndex * fractal;
    hc_asc_rows rows = {p.repeatTimes, fractal, (1 + p.dstGap) * fractal,
                        (p.addrMode ? -fractal : fractal) * p.srcStride};
    if (p.ifTranspose)
        hc_asc_load_transposed(to.view(), &source, rows, sizeof(T));
    else
        hc_asc_copy("LoadData", to.view(), &source, rows, nullptr);
}

/* The sums start from 0 if cmatrixInitVal is set, and otherwise from what the result holds. */
struct MmadParams {
    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true;

    constexpr MmadParams() {}
    constexpr MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag = 0,
                         bool source = false, bool startsAnew = true)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(source),
          cmatrixInitVal(startsAnew) {}
    /* The last four are for older chips. */
    constexpr MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool accumulates, int32_t,
                         bool, bool, bool)
        : MmadParams(rows, columns, depth, 0, false, !accumulates) {}
};

template <class C, class A, class B>
HC_CALL void Mmad(const LocalTensor<C> &c, const LocalTensor<A> &a, const LocalTensor<B> &b,
                  const MmadParams &p) {
    using hostcann::operand;
    hc_asc_mmad(operand(c), operand(a), operand(b), {}, p.m, p.n, p.k, !p.cmatrixInitVal);
}
template <class C, class A, class B, class Bias>
HC_CALL void Mmad(const LocalTensor<C> &c, const LocalTensor<A> &a, const LocalTensor<B> &b,
                  const LocalTensor<Bias> &bias, const MmadParams &p) {
    using hostcann::operand;
    hc_asc_mmad(operand(c), operand(a), operand(b), operand(bias), p.m, p.n, p.k, false);
}

/* srcStride counts the rows of a column of fractals, and srcNdStride whole fractals. */
struct FixpipeParamsV220 {
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant; /* the result's type says the same */
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint8_t unitFlag = 0;
};

/* From L0C to rows in global memory. */
template <class T, class U>
HC_CALL void Fixpipe(const GlobalTensor<T> &to, const LocalTensor<U> &from,
                     const FixpipeParamsV220 &p) {
    using hostcann::operand;
    for (int64_t matrix = 0; matrix < p.ndNum; matrix++)
        hc_asc_fixpipe(operand(to[matrix * p.dstNdStride]),
                       operand(from[matrix * p.srcNdStride * 256]),
                       {p.mSize, p.nSize, p.dstStride, p.srcStride}, p.reluEn);
}

} // namespace AscendC
