/* Sorting, with the greatest score first. A record is eight bytes: a score, and then an index. */
#pragma once

#include "library.h"

namespace AscendC {

template <class T> HC_CALL uint32_t GetSortLen(uint32_t count) {
    return count * 8 / sizeof(T);
}
template <class T> HC_CALL uint32_t GetSortOffset(uint32_t index) {
    return index * 8 / sizeof(T);
}

/* Each repeat sorts 32 scores into records. */
template <class T>
HC_CALL void Sort32(const LocalTensor<T> &dst, const LocalTensor<T> &scores,
                    const LocalTensor<uint32_t> &indices, int32_t repeats) {
    hc_asc_sort("Sort32", &dst.address_, operand(scores), &indices.address_, 32, repeats);
}

/* The 910B sorts scores as they are. */
template <class T>
HC_CALL void Concat(LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &,
                    int32_t) {
    dst = src;
}

template <class T, bool IsWhole>
HC_CALL void Sort(const LocalTensor<T> &dst, const LocalTensor<T> &scores,
                  const LocalTensor<uint32_t> &indices, const LocalTensor<T> &, int32_t repeats) {
    hc_asc_sort("Sort", &dst.address_, operand(scores), &indices.address_,
                IsWhole ? 32L * repeats : 32, IsWhole ? 1 : repeats);
}

template <class T>
HC_CALL void Extract(const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
                     const LocalTensor<T> &records, int32_t repeats) {
    hc_asc_shape shape = {{1, 1, 32L * repeats}};
    hc_asc_rearrange("Extract", shape, {operand(indices), {0, 0, 1}},
                     {operand(records.template ReinterpretCast<uint32_t>()[1]), {0, 0, 2}});
    hc_asc_barrier(HC_PIPE_V);
    hc_asc_rearrange("Extract", shape, {operand(scores), {0, 0, 1}},
                     {operand(records), {0, 0, 8 / sizeof(T)}});
}

template <class T> struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T> &a, const LocalTensor<T> &b, const LocalTensor<T> &c,
                   const LocalTensor<T> &d)
        : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0, repeatTimes = 1;

    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t *lengths, bool stopsEarly, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stopsEarly), validBit(valid), repeatTimes(repeats) {}
};

template <class T>
HC_CALL void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src,
                     const MrgSort4Info &p) {
    const hc_asc_tensor *lists[] = {&src.src1.address_, &src.src2.address_, &src.src3.address_,
                                    &src.src4.address_};
    hc_asc_merge(operand(dst), lists, p.elementLengths, p.validBit, p.ifExhaustedSuspension,
                 p.repeatTimes);
}

HC_CALL void GetMrgSortResult(uint16_t &first, uint16_t &second, uint16_t &third,
                              uint16_t &fourth) {
    const uint16_t *counts = hc_asc_state_get()->merged_counts;
    first = counts[0];
    second = counts[1];
    third = counts[2];
    fourth = counts[3];
}

template <class T, bool StopsEarly = false>
HC_CALL void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src,
                     const uint16_t *lengths, uint32_t *taken, uint16_t valid, int32_t repeats) {
    MrgSort(dst, src, MrgSort4Info(lengths, StopsEarly, valid, uint16_t(repeats)));
    for (int list = 0; StopsEarly && list < 4; list++)
        taken[list] = hc_asc_state_get()->merged_counts[list];
}

struct TopKInfo {
    int32_t outter = 1, inner = 0, n = 0;
};

/* Each row of the two results is padded to whole blocks. */
template <class T, bool HasIndices = false, bool HasFinished = false, bool ReusesSource = false,
          TopKMode Mode = TopKMode::TOPK_NORMAL>
HC_CALL void TopK(const LocalTensor<T> &values, const LocalTensor<int32_t> &indices,
                  const LocalTensor<T> &src, const LocalTensor<int32_t> &givenIndices,
                  const LocalTensor<bool> &, int32_t k, const TopkTiling &, const TopKInfo &p,
                  bool isLargest = true) {
    static_assert(!HasFinished && Mode == TopKMode::TOPK_NORMAL,
                  "TopK lacks isHasfinish and TOPK_NSMALL here");
    hc_asc_top_rows rows = {operand(values),   operand(src),
                            &indices.address_, HasIndices ? &givenIndices.address_ : nullptr,
                            p.outter,          p.n,
                            p.inner,           k,
                            isLargest};
    hc_asc_top(&rows);
}
template <class T, bool HasIndices = false, bool HasFinished = false, bool ReusesSource = false,
          TopKMode Mode = TopKMode::TOPK_NORMAL>
HC_CALL void TopK(const LocalTensor<T> &values, const LocalTensor<int32_t> &indices,
                  const LocalTensor<T> &src, const LocalTensor<int32_t> &givenIndices,
                  const LocalTensor<bool> &finished, const WorkTensor &, int32_t k,
                  const TopkTiling &t, const TopKInfo &p, bool isLargest = true) {
    TopK<T, HasIndices, HasFinished, ReusesSource, Mode>(values, indices, src, givenIndices,
                                                         finished, k, t, p, isLargest);
}

} // namespace AscendC
