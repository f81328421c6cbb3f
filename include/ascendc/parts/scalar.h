/* What a core knows of itself, and arithmetic on single values. */
#pragma once

#include "types.h"

/* bisheng reads these to learn which cores a kernel needs, since that is settled before it runs. */
#define KERNEL_TASK_TYPE_DEFAULT(type) hostcann_task_type(type)
#define g_coreType (hostcann_is_cube() ? AscendC::AIC : AscendC::AIV)
#define ASCEND_IS_AIC (hostcann_is_cube())
#define ASCEND_IS_AIV (!hostcann_is_cube())
#define ASCEND_IS_NOT_AIC (!hostcann_is_cube())
#define ASCEND_IS_NOT_AIV (hostcann_is_cube())

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY = HC_VECTOR_CORES,
    KERNEL_TYPE_MIX_AIV_1_0 = HC_VECTOR_CORES,
    KERNEL_TYPE_AIC_ONLY = HC_CUBE_CORES,
    KERNEL_TYPE_MIX_AIC_1_0 = HC_CUBE_CORES,
    KERNEL_TYPE_MIX_AIC_1_1 = HC_MIXED_1_1,
    KERNEL_TYPE_MIX_AIC_1_2 = HC_MIXED_1_2,
};

HC_CALL void hostcann_task_type(KernelMetaType) {}
HC_CALL bool hostcann_is_cube() {
    return hc_asc_state_get()->is_cube;
}

HC_CALL int64_t get_block_idx() {
    return hc_asc_state_get()->block;
}
HC_CALL int64_t get_block_num() {
    return hc_asc_state_get()->block_count;
}
HC_CALL int64_t get_subblockid() {
    return hc_asc_state_get()->sub_block;
}
HC_CALL int64_t get_subblockdim() {
    return hc_asc_state_get()->is_cube ? 1 : hc_asc_state_get()->vectors_per_block;
}

/* These read as variables. */
inline constexpr struct {
    operator int64_t() const {
        return get_block_idx();
    }
} block_idx;
inline constexpr struct {
    operator int64_t() const {
        return get_block_num();
    }
} block_num;

HC_CALL uint64_t sbitset0(uint64_t bits, int64_t index) {
    return bits & ~(uint64_t(1) << index);
}
HC_CALL uint64_t sbitset1(uint64_t bits, int64_t index) {
    return bits | uint64_t(1) << index;
}

/* Kernels call these with no namespace. They yield to any others of the same name. */
template <class A, class B, class = std::enable_if_t<!std::is_class_v<A> && !std::is_class_v<B>>>
HC_CALL constexpr auto min(const A &a, const B &b) {
    return b < a ? b : a;
}
template <class A, class B, class = std::enable_if_t<!std::is_class_v<A> && !std::is_class_v<B>>>
HC_CALL constexpr auto max(const A &a, const B &b) {
    return a < b ? b : a;
}

template <class T, class = std::enable_if_t<!std::is_class_v<T>>> HC_CALL constexpr T abs(T value) {
    return value < 0 ? -value : value;
}
template <class T, class = std::enable_if_t<!std::is_class_v<T> && !std::is_integral_v<T>>>
HC_CALL T sqrt(T value) {
    return T(__builtin_sqrt(value));
}

/* The library functions keep nothing in the system's part of a workspace, so the kernel's own part
 * can start where the whole does. */
HC_CALL uint8_t *GetSysWorkSpacePtr() {
    static uint8_t unused;
    void *given = hc_asc_state_get()->system_workspace;
    return given ? static_cast<uint8_t *>(given) : &unused;
}

namespace AscendC {

using ::GetSysWorkSpacePtr;

HC_CALL void SetSysWorkspace(uint8_t *workspace) {
    hc_asc_state_get()->system_workspace = workspace;
}
HC_CALL void SetSysWorkSpacePtr(uint8_t *workspace) {
    SetSysWorkspace(workspace);
}
HC_CALL void SetSysWorkspaceForce(uint8_t *workspace) {
    SetSysWorkspace(workspace);
}
HC_CALL uint8_t *GetUserWorkspace(uint8_t *workspace) {
    return workspace;
}

HC_CALL int64_t GetSubBlockIdx() {
    return get_subblockid();
}
HC_CALL int64_t GetSubBlockNum() {
    return get_subblockdim();
}
HC_CALL int64_t GetTaskRation() {
    return get_subblockdim();
}
HC_CALL int64_t GetTaskRatio() {
    return get_subblockdim();
}
HC_CALL int64_t GetBlockNum() {
    return get_block_num();
}
/* Vector cores are numbered across the blocks. */
HC_CALL int64_t GetBlockIdx() {
    return get_block_idx() * get_subblockdim() + get_subblockid();
}
HC_CALL int64_t GetSystemCycle() {
    return hc_asc_cycles();
}
constexpr int16_t GetDataBlockSizeInBytes() {
    return ONE_BLK_SIZE;
}
HC_CALL void InitSocState() {
    hc_asc_state *state = hc_asc_state_get();
    state->atomic_function = HC_ASC_Move;
    state->mask_is_count = false;
    state->mask[0] = state->mask[1] = FULL_MASK;
}
/* The checker knows every allocation's extent already. */
template <class T> HC_CALL void OOMCheckAddrRange(T *, uint64_t) {}

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) {
    return (a + b - 1) / b;
}
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) {
    return DivCeil(a, b) * b;
}
constexpr int32_t CeilDivision(int32_t a, int32_t b) {
    return b ? (a + b - 1) / b : 0;
}
constexpr uint32_t Ceil(uint32_t a, uint32_t b) {
    return b ? (a + b - 1) / b : 0;
}

struct AscendCUtils {
    static constexpr int32_t GetBitSize(int32_t bytes) {
        return bytes * ONE_BYTE_BIT_SIZE;
    }
};

template <int Bit> HC_CALL int64_t ScalarGetSFFValue(uint64_t bits) {
    return __builtin_ffsll(int64_t(Bit ? bits : ~bits)) - 1;
}
template <int Bit> HC_CALL int64_t ScalarGetCountOfValue(uint64_t bits) {
    return __builtin_popcountll(Bit ? bits : ~bits);
}
HC_CALL int64_t ScalarCountLeadingZero(uint64_t bits) {
    return bits ? __builtin_clzll(bits) : 64;
}

template <class From, class To, RoundMode Mode> HC_CALL To ScalarCast(From value) {
    To result;
    hc_asc_convert(&result, hostcann::dtype_of<To>, &value, hostcann::dtype_of<From>,
                   hc_asc_rounding(Mode));
    return result;
}
template <class T> HC_CALL float ToFloat(const T &value) {
    return float(value);
}
HC_CALL bfloat16_t ToBfloat16(float value) {
    return value;
}

namespace Std {
using ::max;
using ::min;
using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::false_type;
using std::integral_constant;
using std::is_base_of;
using std::is_convertible;
using std::is_floating_point;
using std::is_integral;
using std::is_same;
using std::is_same_v;
using std::true_type;
} // namespace Std

} // namespace AscendC
