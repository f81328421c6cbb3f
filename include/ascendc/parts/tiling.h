/* Tiling data: the plain structs in which host code tells a kernel how its work is divided. */
#pragma once

#include <cstddef>
#include <cstdint>

#include "core.h"

/* Host code reaches a field through these, and kernels name it. */
#define HC_TILING_FIELD(type, name)                                                                \
    type name = {};                                                                                \
    void set_##name(type value) {                                                                  \
        this->name = value;                                                                        \
    }                                                                                              \
    type get_##name() const {                                                                      \
        return name;                                                                               \
    }
#define HC_TILING_METHODS                                                                          \
    size_t GetDataSize() const {                                                                   \
        return sizeof *this;                                                                       \
    }                                                                                              \
    void SaveToBuffer(void *buffer, size_t capacity) const {                                       \
        if (sizeof *this <= capacity) __builtin_memcpy(buffer, this, sizeof *this);                \
    }

namespace AscendC {
namespace tiling {

struct TCubeTiling {
#define HC_FIELD(name) HC_TILING_FIELD(int32_t, name)
    // clang-format off
    HC_FIELD(usedCoreNum) HC_FIELD(M) HC_FIELD(N) HC_FIELD(Ka) HC_FIELD(Kb)
    HC_FIELD(singleCoreM) HC_FIELD(singleCoreN) HC_FIELD(singleCoreK)
    HC_FIELD(baseM) HC_FIELD(baseN) HC_FIELD(baseK) HC_FIELD(depthA1) HC_FIELD(depthB1)
    HC_FIELD(stepM) HC_FIELD(stepN) HC_FIELD(isBias) HC_FIELD(transLength) HC_FIELD(iterateOrder)
    HC_FIELD(shareMode) HC_FIELD(shareL1Size) HC_FIELD(shareL0CSize) HC_FIELD(shareUbSize)
    HC_FIELD(batchM) HC_FIELD(batchN) HC_FIELD(singleBatchM) HC_FIELD(singleBatchN)
    HC_FIELD(stepKa) HC_FIELD(stepKb) HC_FIELD(depthAL1CacheUB) HC_FIELD(depthBL1CacheUB)
    HC_FIELD(dbL0A) HC_FIELD(dbL0B) HC_FIELD(dbL0C)
    HC_TILING_METHODS
        // clang-format on
        int32_t reserved[17] = {}; /* programs count on its 200 bytes */
#undef HC_FIELD
};

struct PadTiling {
    HC_TILING_FIELD(uint32_t, srcHeight)
    HC_TILING_FIELD(uint32_t, srcWidth)
    HC_TILING_FIELD(uint32_t, srcOriWidth)
    HC_TILING_METHODS
};

struct UnPadTiling {
    HC_TILING_FIELD(uint32_t, srcHeight)
    HC_TILING_FIELD(uint32_t, srcWidth)
    HC_TILING_METHODS
};

/* Their calls take the shape from another argument. */
struct SoftMaxTiling {
    HC_TILING_FIELD(uint32_t, srcM)
    HC_TILING_FIELD(uint32_t, srcK)
    HC_TILING_METHODS
};

struct TopkTiling {
    HC_TILING_FIELD(int32_t, tmpLocalSize)
    HC_TILING_METHODS
};

} // namespace tiling

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

} // namespace AscendC

#define HC_USING_TILINGS                                                                           \
    using AscendC::tiling::PadTiling;                                                              \
    using AscendC::tiling::SoftMaxTiling;                                                          \
    using AscendC::tiling::TCubeTiling;                                                            \
    using AscendC::tiling::TopkTiling;                                                             \
    using AscendC::tiling::UnPadTiling;
HC_USING_TILINGS

/* ---- In a kernel. The operator's build defines hostcann_default_tiling. ---- */

namespace hostcann {

/* Bytes that the host did not write are zero. */
template <class T>
[[gnu::always_inline]] inline T read_tiling(const void *data, size_t offset = 0) {
    T value;
    hc_asc_read_tiling((void *)&value, data, offset, sizeof value);
    return value;
}

} // namespace hostcann

#define REGISTER_TILING_DEFAULT(type) using hostcann_default_tiling [[maybe_unused]] = type
#define REGISTER_TILING_FOR_TILINGKEY(condition, type) static_assert(sizeof(type) > 0)
#define GET_TILING_DATA_WITH_STRUCT(type, name, data) type name = hostcann::read_tiling<type>(data);
#define GET_TILING_DATA(name, data) GET_TILING_DATA_WITH_STRUCT(hostcann_default_tiling, name, data)
#define GET_TILING_DATA_MEMBER(type, member, name, data)                                           \
    auto name = hostcann::read_tiling<decltype(type::member)>(data, offsetof(type, member));
#define TILING_KEY_VAR (hc_asc_state_get()->tiling_key)
#define TILING_KEY_IS(key) (TILING_KEY_VAR == uint64_t(key))
