/* What an operator's tiling function, and those that infer its results, are given. */
#pragma once

#include <algorithm>
#include <cstring>
#include <iostream>
#include <map>
#include <vector>

#include "../graph/types.h"
#include "../tiling/platform/platform_ascendc.h"

namespace gert {

class Shape {
  public:
    Shape() = default;
    Shape(std::initializer_list<int64_t> dims) {
        for (int64_t dim : dims) AppendDim(dim);
    }

    size_t GetDimNum() const {
        return rank_;
    }
    void SetDimNum(size_t rank) {
        rank_ = rank < kMaxDimNum ? rank : kMaxDimNum;
    }
    int64_t GetDim(size_t axis) const {
        return axis < kMaxDimNum ? dims_[axis] : INT64_MIN;
    }
    void SetDim(size_t axis, int64_t dim) {
        if (axis >= kMaxDimNum) return;
        dims_[axis] = dim;
        if (axis >= rank_) rank_ = axis + 1;
    }
    Shape &AppendDim(int64_t dim) {
        SetDim(rank_, dim);
        return *this;
    }
    int64_t &operator[](size_t axis) {
        return dims_[axis];
    }
    const int64_t &operator[](size_t axis) const {
        return dims_[axis];
    }

    bool IsScalar() const {
        return rank_ == 0;
    }
    int64_t GetShapeSize() const {
        int64_t count = 1;
        for (size_t axis = 0; axis < rank_; axis++) count *= dims_[axis];
        return count;
    }
    bool operator==(const Shape &other) const {
        return rank_ == other.rank_ && std::memcmp(dims_, other.dims_, rank_ * sizeof *dims_) == 0;
    }
    bool operator!=(const Shape &other) const {
        return !(*this == other);
    }

    static constexpr size_t kMaxDimNum = 25;

  private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

/* Every tensor is stored as it is seen, so one class stands for a tensor, its shape and its type.
 */
struct Tensor {
    Shape shape;
    ge::DataType dtype = ge::DT_UNDEFINED;
    ge::Format format = ge::FORMAT_ND;
    void *address = nullptr; /* on the device */

    const Shape &GetStorageShape() const {
        return shape;
    }
    const Shape &GetOriginShape() const {
        return shape;
    }
    const Tensor &GetShape() const {
        return *this;
    }
    int64_t GetShapeSize() const {
        return shape.GetShapeSize();
    }
    size_t GetSize() const {
        return size_t(GetShapeSize() * ge::GetSizeByDataType(dtype));
    }
    ge::DataType GetDataType() const {
        return dtype;
    }
    ge::Format GetStorageFormat() const {
        return format;
    }
    ge::Format GetOriginFormat() const {
        return format;
    }
};
using StorageShape = Tensor;
using CompileTimeTensorDesc = Tensor;

struct ContinuousVector {
    const void *items = nullptr;
    size_t count = 0;

    size_t GetSize() const {
        return count;
    }
    const void *GetData() const {
        return items;
    }
};

template <class T> struct TypedContinuousVector : ContinuousVector {
    const T *GetData() const {
        return static_cast<const T *>(items);
    }
};

/* Each getter gives null past the last attribute. */
struct RuntimeAttrs {
    std::vector<const void *> values;

    template <class T> const T *GetAttrPointer(size_t index) const {
        return index < values.size() ? static_cast<const T *>(values[index]) : nullptr;
    }
    size_t GetAttrNum() const {
        return values.size();
    }
#define HC_GETTER(name, type)                                                                      \
    const type *name(size_t index) const {                                                         \
        return GetAttrPointer<type>(index);                                                        \
    }
    // clang-format off
    HC_GETTER(GetInt, int64_t) HC_GETTER(GetFloat, float) HC_GETTER(GetBool, bool) HC_GETTER(GetStr, char)
    HC_GETTER(GetListInt, TypedContinuousVector<int64_t>) HC_GETTER(GetListFloat, TypedContinuousVector<float>)
    // clang-format on
#undef HC_GETTER
};

class TilingData {
  public:
    void *GetData() {
        return words_.data();
    }
    size_t GetCapacity() const {
        return words_.size() * sizeof(uint64_t);
    }
    size_t GetDataSize() const {
        return size_;
    }
    void SetDataSize(size_t size) {
        size_ = size;
    }
    void Reserve(size_t size) {
        if (size > GetCapacity()) words_.resize(size / sizeof(uint64_t) + 1);
    }

  private:
    std::vector<uint64_t> words_;
    size_t size_ = 0;
};

/* A port is one of the operator's inputs or outputs. It has one tensor, or none if it is optional,
 * or any number if it is a list. A plain index counts the tensors that are present. */
struct Ports {
    std::vector<std::vector<Tensor>> tensors;

    const Tensor *at(size_t port, size_t member) const {
        return port < tensors.size() && member < tensors[port].size() ? &tensors[port][member]
                                                                      : nullptr;
    }
    const Tensor *at(size_t index) const {
        for (const std::vector<Tensor> &port : tensors) {
            if (index < port.size()) return &port[index];
            index -= port.size();
        }
        return nullptr;
    }
};

struct OperatorContext {
    const char *name = "";
    Ports inputs, outputs;
    RuntimeAttrs attributes;

    const char *GetNodeName() const {
        return name;
    }
    const char *GetNodeType() const {
        return name;
    }
    const RuntimeAttrs *GetAttrs() const {
        return &attributes;
    }
    const Tensor *GetOutputDesc(size_t index) const {
        return outputs.at(index);
    }
};

/* Defines the four ways to reach an input. `part` is written with the tensor as t. */
#define HC_INPUT_GETTERS(what, type, part, absent)                                                 \
    static type what##_of(const Tensor *t) {                                                       \
        return t ? part : absent;                                                                  \
    }                                                                                              \
    type GetInput##what(size_t index) const {                                                      \
        return what##_of(inputs.at(index));                                                        \
    }                                                                                              \
    type GetRequiredInput##what(size_t port) const {                                               \
        return what##_of(inputs.at(port, 0));                                                      \
    }                                                                                              \
    type GetOptionalInput##what(size_t port) const {                                               \
        return what##_of(inputs.at(port, 0));                                                      \
    }                                                                                              \
    type GetDynamicInput##what(size_t port, size_t member) const {                                 \
        return what##_of(inputs.at(port, member));                                                 \
    }

struct TilingContext : OperatorContext {
    uint32_t blocks = 0;
    uint64_t key = 0;
    std::vector<size_t> workspace_sizes;
    TilingData tiling;

    HC_INPUT_GETTERS(Shape, const StorageShape *, t, nullptr)
    HC_INPUT_GETTERS(Tensor, const Tensor *, t, nullptr)
    HC_INPUT_GETTERS(Desc, const CompileTimeTensorDesc *, t, nullptr)

    const StorageShape *GetOutputShape(size_t index) const {
        return outputs.at(index);
    }
    fe::PlatFormInfos *GetPlatformInfo() const {
        static fe::PlatFormInfos platform;
        return &platform;
    }

    ge::graphStatus SetBlockDim(uint32_t count) {
        blocks = count;
        return ge::GRAPH_SUCCESS;
    }
    uint32_t GetBlockDim() const {
        return blocks;
    }
    ge::graphStatus SetTilingKey(uint64_t value) {
        key = value;
        return ge::GRAPH_SUCCESS;
    }
    uint64_t GetTilingKey() const {
        return key;
    }
    /* A launch always has the whole chip to itself. */
    ge::graphStatus SetScheduleMode(uint32_t) {
        return ge::GRAPH_SUCCESS;
    }
    size_t *GetWorkspaceSizes(size_t count) {
        if (count > workspace_sizes.size()) workspace_sizes.resize(count);
        return workspace_sizes.data();
    }

    TilingData *GetRawTilingData() {
        return &tiling;
    }
    template <class T> T *GetTilingData() {
        tiling.Reserve(sizeof(T));
        tiling.SetDataSize(sizeof(T));
        return static_cast<T *>(tiling.GetData());
    }
};

/* An aclnn call is given its outputs, so these two are compiled and never made. */
struct InferShapeContext : OperatorContext {
    HC_INPUT_GETTERS(Shape, const Shape *, &t->shape, nullptr)
    HC_INPUT_GETTERS(Tensor, const Tensor *, t, nullptr)
    HC_INPUT_GETTERS(Desc, const CompileTimeTensorDesc *, t, nullptr)

    Shape *GetOutputShape(size_t index) {
        return outputs.at(index) ? const_cast<Shape *>(&outputs.at(index)->shape) : nullptr;
    }
};

struct InferDataTypeContext : OperatorContext {
    HC_INPUT_GETTERS(DataType, ge::DataType, t->dtype, ge::DT_UNDEFINED)

    ge::graphStatus SetOutputDataType(size_t index, ge::DataType dtype) {
        if (!outputs.at(index)) return ge::GRAPH_FAILED;
        const_cast<Tensor *>(outputs.at(index))->dtype = dtype;
        return ge::GRAPH_SUCCESS;
    }
};

} // namespace gert

namespace ge {

class Shape : public gert::Shape {
  public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t> &dims) {
        for (int64_t dim : dims) AppendDim(dim);
    }
    std::vector<int64_t> GetDims() const {
        return {&(*this)[0], &(*this)[0] + GetDimNum()};
    }
};

} // namespace ge
