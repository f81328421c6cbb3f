/* Tensors: views of global memory, or of a core's own. */
#pragma once

#include "types.h"

namespace AscendC {

using TBuffAddr = hc_asc_tensor;

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t *dims, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, dims, rank, dims, format) {}
    ShapeInfo(uint8_t rank, const uint32_t *dims, uint8_t originalRank,
              const uint32_t *originalDims, DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
        for (int i = 0; i < rank && i < 8; i++) shape[i] = dims[i];
        for (int i = 0; i < originalRank && i < 8; i++) originalShape[i] = originalDims[i];
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[8] = {}, originalShape[8] = {};
    DataFormat dataFormat = DataFormat::ND;
};

enum class CacheMode {
    CACHE_MODE_DISABLE,
    CACHE_MODE_NORMAL,
    CACHE_MODE_LAST,
    CACHE_MODE_PERSISTENT
};
enum class CacheRwMode { READ = 1, WRITE, RW };

template <class T> struct BaseTensor {
    using PrimType = T;
    TBuffAddr address_ = {};

    HC_CALL const hc_asc_tensor *view() const {
        return &address_;
    }
    HC_CALL T GetValue(uint64_t index) const {
        std::remove_cv_t<T> value;
        hc_asc_get("GetValue", &address_, index * sizeof(T), (void *)&value, sizeof(T));
        return value;
    }
    template <class U> HC_CALL void SetValue(uint64_t index, U value) const {
        std::remove_cv_t<T> converted = static_cast<T>(value);
        hc_asc_set(&address_, index * sizeof(T), &converted, sizeof(T));
    }
    HC_CALL T &operator()(uint64_t index) const {
        return *static_cast<T *>(hc_asc_element(&address_, index * sizeof(T), sizeof(T)));
    }

  protected:
    HC_CALL void skip(int64_t count) {
        uint64_t bytes = hostcann::bits_of<T> == 4 ? count / 2 : uint64_t(count) * sizeof(T);
        address_.bufferAddr += bytes;
        address_.dataLen = bytes <= address_.dataLen || count < 0 ? address_.dataLen - bytes : 0;
    }
};

/* What `a + b` gives. It is computed when it is assigned. */
template <class T> struct TensorExpression {
    const char *call;
    hc_asc_function function;
    TBuffAddr left, right;
};

template <class T> struct LocalTensor : BaseTensor<T> {
    using BaseTensor<T>::address_;

    LocalTensor() = default;
    HC_CALL explicit LocalTensor(const TBuffAddr &address) {
        address_ = address;
    }
    HC_CALL LocalTensor(TPosition position, uint32_t offset, uint32_t count) {
        address_.dataLen = count * hostcann::bits_of<T> / 8;
        address_.bufferAddr = offset;
        address_.logicPos = uint8_t(position);
        address_.memory = hostcann::memory_of(position);
    }

    /* Offsets in local memory have 32 bits, and wrap. */
    HC_CALL LocalTensor operator[](uint32_t offset) const {
        LocalTensor part = *this;
        part.skip(int32_t(offset));
        return part;
    }
    template <class U> HC_CALL LocalTensor<U> ReinterpretCast() const {
        return LocalTensor<U>(address_);
    }
    template <class U> HC_CALL void operator=(const TensorExpression<U> &expression) const;

    HC_CALL uint32_t GetSize() const {
        return uint32_t(address_.dataLen * 8 / hostcann::bits_of<T>);
    }
    HC_CALL uint32_t GetLength() const {
        return uint32_t(address_.dataLen);
    }
    HC_CALL void SetSize(uint32_t count) {
        address_.dataLen = count * hostcann::bits_of<T> / 8;
    }
    HC_CALL void SetBufferLen(uint32_t bytes) {
        address_.dataLen = bytes;
    }
    HC_CALL int32_t GetPosition() const {
        return address_.logicPos;
    }
    HC_CALL void SetAddr(const TBuffAddr &address) {
        address_ = address;
        address_.memory = hostcann::memory_of(address.logicPos ? TPosition(address.logicPos)
                                                               : TPosition::VECCALC);
    }
    template <class U> HC_CALL void SetAddrWithOffset(const LocalTensor<U> &from, uint32_t offset) {
        address_ = from[offset].address_;
    }
    HC_CALL uint64_t GetPhyAddr(uint32_t offset = 0) const {
        return uint64_t(hc_asc_expose(&address_)) + offset * sizeof(T);
    }
};

template <class T> struct GlobalTensor : BaseTensor<T> {
    T *address_ = nullptr; /* kernels read this one, and calls the base's */

    HC_CALL GlobalTensor() {
        BaseTensor<T>::address_.memory = HC_GM;
    }
    HC_CALL void SetGlobalBuffer(T *buffer, uint64_t count = 0) {
        TBuffAddr &whole = BaseTensor<T>::address_;
        whole.origin = whole.bufferAddr = hc_asc_translate(uint64_t(buffer));
        whole.dataLen = count * hostcann::bits_of<T> / 8;
        address_ = GetPhyAddr();
    }

    HC_CALL GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor part = *this;
        part.skip(int64_t(offset));
        part.address_ = part.GetPhyAddr();
        return part;
    }
    template <class U> HC_CALL GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        static_cast<BaseTensor<U> &>(other).address_ = *this->view();
        other.address_ = other.GetPhyAddr();
        return other;
    }
    HC_CALL uint64_t GetSize() const {
        return this->view()->dataLen * 8 / hostcann::bits_of<T>;
    }
    HC_CALL T *GetPhyAddr(uint64_t offset = 0) const {
        return reinterpret_cast<T *>(this->view()->bufferAddr + offset * sizeof(T));
    }
    /* There is no cache to hint. */
    template <CacheRwMode = CacheRwMode::RW> HC_CALL void SetL2CacheHint(CacheMode) const {}
};

template <class T> struct TensorDesc {
    uint64_t *shape = nullptr;
    uint64_t rank = 0, index = 0;
    T *data = nullptr;

    void SetShapeAddr(uint64_t *dims) {
        shape = dims;
    }
    uint64_t GetDim() const {
        return rank;
    }
    uint64_t GetIndex() const {
        return index;
    }
    uint64_t GetShape(uint32_t axis) const {
        return shape[axis];
    }
    T *GetDataPtr() const {
        return data;
    }
};

/* A list of tensors in global memory, as 64-bit words: the offset of the pointers in bytes; for
 * each tensor, its rank with the list's length above it, and its dims; and then the pointers. */
class ListTensorDesc {
  public:
    ListTensorDesc() = default;
    ListTensorDesc(void *data, uint32_t = UINT32_MAX, uint32_t = UINT32_MAX) {
        Init(data);
    }
    void Init(void *data, uint32_t = UINT32_MAX, uint32_t = UINT32_MAX) {
        words_.SetGlobalBuffer(static_cast<uint64_t *>(data));
    }

    HC_CALL uint32_t GetSize() const {
        return uint32_t(words_.GetValue(1) >> 32);
    }
    template <class T> HC_CALL T *GetDataPtr(uint32_t index) const {
        uint64_t address = words_.GetValue(words_.GetValue(0) / sizeof(uint64_t) + index);
        return reinterpret_cast<T *>(hc_asc_translate(address));
    }
    template <class T> HC_CALL void GetDesc(TensorDesc<T> &desc, uint32_t index) const {
        uint64_t at = 1;
        for (uint32_t i = 0; i < index; i++) at += 1 + uint32_t(words_.GetValue(at));
        desc.rank = uint32_t(words_.GetValue(at));
        desc.index = index;
        desc.data = GetDataPtr<T>(index);
        for (uint64_t axis = 0; desc.shape && axis < desc.rank; axis++)
            desc.shape[axis] = words_.GetValue(at + 1 + axis);
    }

  private:
    GlobalTensor<uint64_t> words_;
};

} // namespace AscendC

namespace hostcann {

template <class T>
HC_CALL hc_asc_operand operand(const AscendC::BaseTensor<T> &tensor, int32_t block_stride = 1,
                               int32_t repeat_stride = 8) {
    return {&tensor.address_, dtype_of<T>, block_stride, repeat_stride, 0};
}

template <class T> HC_CALL hc_asc_operand scalar(Same<T> value) {
    hc_asc_operand result = {nullptr, dtype_of<T>, 0, 0, 0};
    __builtin_memcpy(&result.scalar, &value, sizeof value);
    return result;
}

HC_CALL hc_asc_lanes counted(int32_t count) {
    return {HC_LANES_COUNTED, 0, {uint32_t(count), 0}};
}

/* A call's mask: how many leading lanes take part, or two words with a bit for each lane. */
struct Mask {
    hc_asc_lanes lanes;

    template <class N, class = std::enable_if_t<std::is_arithmetic_v<N> || std::is_enum_v<N>>>
    HC_CALL Mask(N count) : lanes{HC_LANES_LEADING, 0, {uint64_t(count), 0}} {}
    template <class W>
    HC_CALL Mask(const W *bits) : lanes{HC_LANES_BY_BITS, 0, {bits[0], bits[1]}} {}

    HC_CALL hc_asc_lanes over(int32_t repeats, bool is_given = true) const {
        return {is_given ? lanes.kind : HC_LANES_AS_SET, repeats, {lanes.mask[0], lanes.mask[1]}};
    }
};

} // namespace hostcann
