/* Copies between global and local memory. A stride is the gap between two rows. */
#pragma once

#include "tensor.h"

namespace AscendC {

/* DataCopy counts all of these in blocks. DataCopyPad counts the length and the global gap in
 * bytes. */
struct DataCopyParams {
    uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;

    constexpr DataCopyParams() {}
    constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t srcGap, uint16_t dstGap)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap) {}
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;

    constexpr DataCopyExtParams() {}
    constexpr DataCopyExtParams(uint16_t count, uint32_t length, uint32_t srcGap, uint32_t dstGap,
                                uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {
    }
};

/* Paddings count elements. */
template <class T> struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = {};

    constexpr DataCopyPadExtParams() {}
    constexpr DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

/* Its value is the bits of an element. */
using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;

template <class T>
HC_CALL void DataCopy(const BaseTensor<T> &to, const BaseTensor<T> &from, uint32_t count) {
    int64_t blocks = count * hostcann::bits_of<T> / 8 / ONE_BLK_SIZE;
    hc_asc_copy("DataCopy", to.view(), from.view(), {1, blocks * ONE_BLK_SIZE, 0, 0}, nullptr);
}

template <class T>
HC_CALL void DataCopy(const BaseTensor<T> &to, const BaseTensor<T> &from, const DataCopyParams &p) {
    hc_asc_rows rows = {p.blockCount, p.blockLen * ONE_BLK_SIZE,
                        (p.blockLen + p.dstStride) * ONE_BLK_SIZE,
                        (p.blockLen + p.srcStride) * ONE_BLK_SIZE};
    hc_asc_copy("DataCopy", to.view(), from.view(), rows, nullptr);
}

template <class T>
HC_CALL void DataCopyPad(const LocalTensor<T> &to, const GlobalTensor<T> &from,
                         const DataCopyExtParams &p,
                         const DataCopyPadExtParams<hostcann::Same<T>> &pad) {
    constexpr int32_t size = sizeof(T);
    hc_asc_padding padding = {pad.leftPadding * size, pad.rightPadding * size, size < 8 ? size : 8,
                              pad.isPad, 0};
    __builtin_memcpy(&padding.value, &pad.paddingValue, size < 8 ? size : 8);
    int64_t length = p.blockLen,
            blocks = (length + padding.left + padding.right + 31) / ONE_BLK_SIZE;
    hc_asc_rows rows = {p.blockCount, length, (blocks + p.dstStride) * ONE_BLK_SIZE,
                        length + p.srcStride};
    hc_asc_copy("DataCopyPad", to.view(), from.view(), rows, &padding);
}

template <class T>
HC_CALL void DataCopyPad(const LocalTensor<T> &to, const GlobalTensor<T> &from,
                         const DataCopyParams &p, const DataCopyPadParams &pad) {
    DataCopyPadExtParams<T> typed(pad.isPad, pad.leftPadding, pad.rightPadding, T{});
    __builtin_memcpy((void *)&typed.paddingValue, &pad.paddingValue, sizeof(T) < 8 ? sizeof(T) : 8);
    DataCopyPad(to, from, DataCopyExtParams(p.blockCount, p.blockLen, p.srcStride, p.dstStride, 0),
                typed);
}

template <class T>
HC_CALL void DataCopyPad(const GlobalTensor<T> &to, const LocalTensor<T> &from,
                         const DataCopyExtParams &p) {
    hc_asc_padding none = {};
    int64_t length = p.blockLen, blocks = (length + 31) / ONE_BLK_SIZE;
    hc_asc_rows rows = {p.blockCount, length, length + p.dstStride,
                        (blocks + p.srcStride) * ONE_BLK_SIZE};
    hc_asc_copy("DataCopyPad", to.view(), from.view(), rows, &none);
}

template <class T>
HC_CALL void DataCopyPad(const GlobalTensor<T> &to, const LocalTensor<T> &from,
                         const DataCopyParams &p) {
    DataCopyPad(to, from, DataCopyExtParams(p.blockCount, p.blockLen, p.srcStride, p.dstStride, 0));
}

/* ---- Atomic writes, which apply to later copies into global memory ---- */

template <class T> HC_CALL void SetAtomicType() {
    hc_asc_state_get()->atomic_dtype = hostcann::dtype_of<T>;
}
#define HC_ATOMIC(function)                                                                        \
    template <class T> HC_CALL void SetAtomic##function() {                                        \
        SetAtomicType<T>();                                                                        \
        hc_asc_state_get()->atomic_function = HC_ASC_##function;                                   \
    }
HC_ATOMIC(Add)
HC_ATOMIC(Max)
HC_ATOMIC(Min)
#undef HC_ATOMIC

HC_CALL void SetAtomicNone() {
    hc_asc_state_get()->atomic_function = HC_ASC_Move;
}

/* ---- Filling global memory ---- */

template <class T>
HC_CALL void Fill(const GlobalTensor<T> &to, uint64_t count, hostcann::Same<T> value) {
    hc_asc_fill_global("Fill", to.view(), count, hostcann::scalar<T>(value));
}
template <class T>
HC_CALL void InitGlobalMemory(const GlobalTensor<T> &to, uint64_t count, hostcann::Same<T> value) {
    hc_asc_fill_global("InitGlobalMemory", to.view(), count, hostcann::scalar<T>(value));
}
template <class T>
HC_CALL void InitOutput(const GlobalTensor<T> &to, uint32_t count, hostcann::Same<T> value = 0) {
    hc_asc_fill_global("InitOutput", to.view(), count, hostcann::scalar<T>(value));
}

} // namespace AscendC
