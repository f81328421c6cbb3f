/* Sums and extremes. No call here needs the work tensor that it is given. */
#pragma once

#include "vector.h"

namespace AscendC {

enum class ReduceOrder {
    ORDER_VALUE_INDEX = HC_VALUE_THEN_INDEX,
    ORDER_INDEX_VALUE = HC_INDEX_THEN_VALUE,
    ORDER_ONLY_VALUE = HC_ONLY_VALUE,
    ORDER_ONLY_INDEX = HC_ONLY_INDEX,
};

/* Each axis is kept (A) or reduced (R). */
namespace Pattern::Reduce {
struct AR {
    static constexpr bool reduces_rows = true;
};
struct RA {
    static constexpr bool reduces_rows = false;
};
} // namespace Pattern::Reduce

#define HC_REDUCE_GROUPS(name, function, group)                                                    \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t repeats,       \
                      hostcann::Mask mask, int32_t dstRepStride, int32_t srcBlkStride,             \
                      int32_t srcRepStride) {                                                      \
        hc_asc_reduce(#name, HC_ASC_##function, group, HC_ONLY_VALUE,                              \
                      mask.over(repeats, IsMaskGiven), operand(dst, 1, dstRepStride),              \
                      operand(src, srcBlkStride, srcRepStride));                                   \
    }

#define HC_REDUCE_REPEATS(name, function, usual_order)                                             \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, hostcann::Mask mask,   \
                      int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride,                 \
                      int32_t srcRepStride, ReduceOrder order = ReduceOrder::usual_order) {        \
        hc_asc_reduce(#name, HC_ASC_##function, HC_EACH_REPEAT, hc_asc_extreme_form(order),        \
                      mask.over(repeats, IsMaskGiven), operand(dst, 1, dstRepStride),              \
                      operand(src, srcBlkStride, srcRepStride));                                   \
    }

#define HC_REDUCE_ALL(name, function)                                                              \
    template <class T, bool IsMaskGiven = true>                                                    \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      const LocalTensor<T> &, int32_t count, bool givesIndex = false) {            \
        hc_asc_reduce(#name, HC_ASC_##function, HC_ALL_LANES,                                      \
                      givesIndex ? HC_VALUE_THEN_INDEX : HC_ONLY_VALUE, counted(count),            \
                      operand(dst), operand(src));                                                 \
    }                                                                                              \
    template <class T>                                                                             \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      const LocalTensor<T> &, hostcann::Mask mask, int32_t repeats,                \
                      int32_t srcRepStride, bool givesIndex = false) {                             \
        hc_asc_reduce(#name, HC_ASC_##function, HC_ALL_LANES,                                      \
                      givesIndex ? HC_VALUE_THEN_INDEX : HC_ONLY_VALUE, mask.over(repeats),        \
                      operand(dst), operand(src, 1, srcRepStride));                                \
    }

#define HC_REDUCE_AXIS(name, function)                                                             \
    template <class T, class Axes, bool ReusesSource = false>                                      \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *shape, \
                      bool arePaddedRows) {                                                        \
        int64_t step = arePaddedRows ? hostcann::per_block<T> : 1;                                 \
        int64_t pitch = (shape[1] + step - 1) / step * step;                                       \
        hc_asc_array to = {operand(dst), {0, 1, 0}};                                               \
        if (Axes::reduces_rows)                                                                    \
            hc_asc_fold(#name, function, {{1, shape[0], shape[1]}}, to,                            \
                        {operand(src), {0, pitch, 1}});                                            \
        else                                                                                       \
            hc_asc_fold(#name, function, {{1, shape[1], shape[0]}}, to,                            \
                        {operand(src), {0, 1, pitch}});                                            \
    }                                                                                              \
    template <class T, class Axes, bool ReusesSource = false>                                      \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      const LocalTensor<uint8_t> &, const uint32_t *shape, bool arePaddedRows) {   \
        name<T, Axes>(dst, src, shape, arePaddedRows);                                             \
    }

// clang-format off
HC_REDUCE_GROUPS(PairReduceSum, Add, HC_EACH_PAIR) HC_REDUCE_GROUPS(BlockReduceSum, Add, HC_EACH_BLOCK)
HC_REDUCE_GROUPS(BlockReduceMax, Max, HC_EACH_BLOCK) HC_REDUCE_GROUPS(BlockReduceMin, Min, HC_EACH_BLOCK)
HC_REDUCE_REPEATS(WholeReduceSum, Add, ORDER_ONLY_VALUE)
HC_REDUCE_REPEATS(WholeReduceMax, Max, ORDER_VALUE_INDEX)
HC_REDUCE_REPEATS(WholeReduceMin, Min, ORDER_VALUE_INDEX)
HC_REDUCE_ALL(ReduceSum, Add) HC_REDUCE_ALL(ReduceMax, Max) HC_REDUCE_ALL(ReduceMin, Min)
HC_REDUCE_AXIS(ReduceSum, HC_ROW_SUM) HC_REDUCE_AXIS(ReduceMean, HC_ROW_MEAN) HC_REDUCE_AXIS(ReduceMax, HC_ROW_MAX)
HC_REDUCE_AXIS(ReduceMin, HC_ROW_MIN) HC_REDUCE_AXIS(ReduceProd, HC_ROW_PRODUCT)
    // clang-format on

    template <class T, bool IsMaskGiven = true>
    HC_CALL void RepeatReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src,
                                 int32_t repeats, int32_t count, int32_t, int32_t srcBlkStride,
                                 int32_t dstRepStride, int32_t srcRepStride) {
    WholeReduceSum<T, IsMaskGiven>(dst, src, count, repeats, dstRepStride, srcBlkStride,
                                   srcRepStride);
}

/* Rows that are `inner` apart, of which the first n elements count. */
struct SumParams {
    uint32_t outter = 1, inner = 0, n = 0;
};
using MeanParams = SumParams;

#define HC_REDUCE_ROWS(name, function)                                                             \
    template <class T, class... Options>                                                           \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const SumParams &p) {  \
        hc_asc_fold(#name, function, {{1, p.outter, p.n}}, {operand(dst), {0, 1, 0}},              \
                    {operand(src), {0, p.inner, 1}});                                              \
    }                                                                                              \
    template <class T, class... Options>                                                           \
    HC_CALL void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                      const LocalTensor<uint8_t> &, const SumParams &p) {                          \
        name(dst, src, p);                                                                         \
    }
HC_REDUCE_ROWS(Sum, HC_ROW_SUM)
HC_REDUCE_ROWS(Mean, HC_ROW_MEAN)

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
};
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

template <class T, const CumSumConfig &Config = defaultCumSumConfig>
HC_CALL void CumSum(const LocalTensor<T> &dst, const LocalTensor<T> &lastRow,
                    const LocalTensor<T> &src, const CumSumInfo &p) {
    int64_t across = Config.isLastAxis ? p.inner : 1, along = Config.isLastAxis ? 1 : p.inner;
    hc_asc_shape shape = {
        {1, Config.isLastAxis ? p.outter : p.inner, Config.isLastAxis ? p.inner : p.outter}};
    hc_asc_fold("CumSum", HC_ROW_RUNNING_SUM, shape, {operand(dst), {0, across, along}},
                {operand(src), {0, across, along}});
    if (!Config.outputLastRow) return;
    hc_asc_barrier(HC_PIPE_V);
    HC_MAP(CumSum, HC_ASC_Move, counted(p.inner), operand(lastRow),
           operand(dst[(p.outter - 1) * p.inner]));
}
template <class T, const CumSumConfig &Config = defaultCumSumConfig>
HC_CALL void CumSum(const LocalTensor<T> &dst, const LocalTensor<T> &lastRow,
                    const LocalTensor<T> &src, const LocalTensor<uint8_t> &, const CumSumInfo &p) {
    CumSum<T, Config>(dst, lastRow, src, p);
}

} // namespace AscendC
