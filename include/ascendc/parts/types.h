/* The qualifiers, number types, enumerations and constants that every kernel may name. */
#pragma once

#include <cstdint>
#include <type_traits>

#include "core.h"

/* Inlined even at -O0, so that the library's return address is at the user's own line. */
#define HC_CALL [[gnu::always_inline, gnu::artificial]] inline

/* bisheng looks for these marks, and takes them out. */
#ifdef HOSTCANN_BISHENG
#define __global__ hostcann_mark_global
#define __vector__ hostcann_mark_0_1
#define __cube__ hostcann_mark_1_0
#define __mix__(cubes, vectors) hostcann_mark_##cubes##_##vectors
#else
#define __global__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#endif

#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201
#define __DAV_C220_VEC__ 1
/* A source is compiled once for both kinds of core, so what this guards would be lost unseen. */
#pragma GCC poison __DAV_C220_CUBE__

#define __aicore__
#define __host__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __local_mem__
#define __kfc_workspace__
#define __inout_pipe__(...)
#define __forceinline__ __inline__
#define GM_ADDR uint8_t *
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

namespace hostcann {

/* A 16-bit float that the compiler has no type for. It computes as a float. */
template <int FractionBits> struct ShortFloat {
    uint16_t bits;

    ShortFloat() = default;
    template <class T, class = decltype(float(T{}))>
    constexpr ShortFloat(T value) : bits(encode(static_cast<double>(value))) {}

    constexpr operator float() const {
        int exponent = (bits & 0x7fff) >> FractionBits, fraction = bits & (ONE - 1);
        double size = exponent ? (ONE + fraction) * step(exponent) : fraction * step(1);
        if (exponent == LAST_EXPONENT) size = fraction ? __builtin_nan("") : __builtin_inf();
        return static_cast<float>(bits & 0x8000 ? -size : size);
    }

    constexpr ShortFloat operator-() const {
        return -float(*this);
    }
#define HC_ASSIGNMENT(sign)                                                                        \
    constexpr ShortFloat &operator sign##=(float other) {                                          \
        return *this = float(*this) sign other;                                                    \
    }
    HC_ASSIGNMENT(+)
    HC_ASSIGNMENT(-)
    HC_ASSIGNMENT(*)
    HC_ASSIGNMENT(/)
#undef HC_ASSIGNMENT

  private:
    static constexpr int ONE = 1 << FractionBits, LAST_EXPONENT = 0x7fff >> FractionBits;
    static constexpr int BIAS = LAST_EXPONENT / 2;

    /* The distance between numbers that have this exponent. */
    static constexpr double step(int exponent) {
        return __builtin_bit_cast(double, uint64_t(exponent - BIAS - FractionBits + 1023) << 52);
    }

    static constexpr uint16_t encode(double value) {
        uint64_t word = __builtin_bit_cast(uint64_t, value);
        int sign = int(word >> 48 & 0x8000), exponent = int(word >> 52 & 0x7ff) - 1023 + BIAS;
        if (value != value) return uint16_t(LAST_EXPONENT << FractionBits | ONE / 2);
        if (exponent >= LAST_EXPONENT) return uint16_t(sign | LAST_EXPONENT << FractionBits);

        if (exponent < 1) exponent = 1;
        double steps = (sign ? -value : value) / step(exponent);
        int whole = int(steps);
        if (steps - whole > 0.5 || (steps - whole == 0.5 && whole % 2)) whole++;
        return uint16_t(sign | (((exponent - 1) << FractionBits) + whole));
    }
};

template <class T> struct Identity { using Type = T; };
/* A parameter of this type has no say in what T is. */
template <class T> using Same = typename Identity<T>::Type;

} // namespace hostcann

#if defined(__x86_64__) && defined(__FLT16_MAX__)
using half = _Float16;
#elif defined(__aarch64__) && !defined(__clang__)
using half = __fp16;
#else
using half = hostcann::ShortFloat<10>;
#endif
using bfloat16_t = hostcann::ShortFloat<7>;
using float16_t = half;
using float32_t = float;
using uint = unsigned;

/* Two to a byte, so it has no single values. */
struct int4b_t {
    uint8_t pair;
};

enum pipe_t {
    PIPE_S = HC_PIPE_S,
    PIPE_V = HC_PIPE_V,
    PIPE_M = HC_PIPE_M,
    PIPE_MTE1 = HC_PIPE_MTE1,
    PIPE_MTE2 = HC_PIPE_MTE2,
    PIPE_MTE3 = HC_PIPE_MTE3,
    PIPE_FIX = HC_PIPE_FIX,
    PIPE_ALL = HC_PIPE_ALL,
};

enum event_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7
};

namespace AscendC {

using ::bfloat16_t;
using ::half;
using ::int4b_t;

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    MAX
};
using QuePosition = TPosition;

enum class RoundMode : uint8_t {
    CAST_NONE = HC_ASC_ROUND_NONE,
    CAST_RINT = HC_ASC_ROUND_TO_EVEN,
    CAST_FLOOR = HC_ASC_ROUND_DOWN,
    CAST_CEIL = HC_ASC_ROUND_UP,
    CAST_ROUND = HC_ASC_ROUND_AWAY,
    CAST_TRUNC = HC_ASC_ROUND_TO_ZERO,
    CAST_ODD = HC_ASC_ROUND_TO_ODD,
};

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr uint16_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256, ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t DEFAULT_C0_SIZE = 32, BLOCK_CUBE = 16, DEFAULT_BLK_NUM = 8;
constexpr uint8_t DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr int32_t B8_DATA_NUM_PER_BLOCK = 32, B16_DATA_NUM_PER_BLOCK = 16,
                  B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8;
constexpr uint32_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t TOTAL_UB_SIZE = 192 << 10, TOTAL_VEC_LOCAL_SIZE = 184 << 10,
                   TOTAL_L1_SIZE = 512 << 10;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8, HCCL_MAX_RANK_NUM = 32;
constexpr float PI = 3.14159265358979323846F;
constexpr uint64_t FULL_MASK = UINT64_MAX, MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};

template <class A, class B> using IsSameType = std::is_same<A, B>;
template <bool Condition, class A, class B> using Conditional = std::conditional<Condition, A, B>;
template <class T, class... Others> constexpr bool SupportType() {
    return (std::is_same_v<T, Others> || ...);
}

} // namespace AscendC

namespace hostcann {

/* Its aclDataType. */
template <class Qualified> constexpr int32_t dtype_number() {
    using T = std::remove_cv_t<Qualified>;
    if constexpr (std::is_same_v<T, float>)
        return 0;
    else if constexpr (std::is_same_v<T, half>)
        return 1;
    else if constexpr (std::is_same_v<T, double>)
        return 11;
    else if constexpr (std::is_same_v<T, bool>)
        return 12;
    else if constexpr (std::is_same_v<T, bfloat16_t>)
        return 27;
    else if constexpr (std::is_same_v<T, int4b_t>)
        return 29;
    else {
        static_assert(std::is_integral_v<T>, "this call needs a tensor of numbers");
        if (std::is_signed_v<T>)
            return sizeof(T) == 1 ? 2 : sizeof(T) == 2 ? 6 : sizeof(T) == 4 ? 3 : 9;
        return sizeof(T) == 1 ? 4 : sizeof(T) == 2 ? 7 : sizeof(T) == 4 ? 8 : 10;
    }
}

template <class T> constexpr int32_t dtype_of = dtype_number<T>();
template <class T> constexpr int64_t bits_of = std::is_same_v<T, int4b_t> ? 4 : 8 * sizeof(T);
template <class T> constexpr int64_t per_block = HC_ASC_BLOCK_BYTES * 8 / bits_of<T>;

constexpr hc_asc_memory memory_of(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    switch (position) {
    case P::GM: return HC_GM;
    case P::A1:
    case P::B1:
    case P::C1:
    case P::SPM:
    case P::TSCM: return HC_L1;
    case P::A2: return HC_L0A;
    case P::B2: return HC_L0B;
    case P::CO1: return HC_L0C;
    case P::C2: return HC_BIAS_TABLE;
    default: return HC_UB;
    }
}

} // namespace hostcann
