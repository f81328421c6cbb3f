/* Host code's helpers for the tiling data of the Matmul object and of the library functions. */
#pragma once

#include <algorithm>
#include <tuple>

#include "../register/contexts.h"
#include "../register/tilingdata_base.h"
#include "platform/platform_ascendc.h"

namespace matmul_tiling {

enum class TPosition {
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
    TSCM
};
enum class CubeFormat { ND, NZ, VECTOR };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class DequantType { SCALAR, TENSOR };
enum class DataType {
#define HC_ROW(name, number, bits, type) name = number,
    HC_GE_TYPES(HC_ROW)
#undef HC_ROW
        DT_BFLOAT16 = DT_BF16
};

/* For one core. Setters give 0. Types and the room in the cube's memories do not change our choice.
 */
class MatmulApiTiling {
  public:
    MatmulApiTiling() = default;
    explicit MatmulApiTiling(const platform_ascendc::PlatformAscendC &) {}

    int32_t SetAType(TPosition, CubeFormat, DataType, bool = false) {
        return 0;
    }
    int32_t SetBType(TPosition, CubeFormat, DataType, bool = false) {
        return 0;
    }
    int32_t SetCType(TPosition, CubeFormat, DataType) {
        return 0;
    }
    int32_t SetBiasType(TPosition, CubeFormat, DataType) {
        return 0;
    }
    int32_t SetDequantType(DequantType) {
        return 0;
    }
    int32_t SetBufferSpace(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) {
        return 0;
    }

    int32_t SetShape(int32_t m, int32_t n, int32_t k) {
        shape_ = {m, n, k};
        return 0;
    }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb = -1) {
        whole_ = {m, n, ka};
        kb_ = kb;
        return 0;
    }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        tile_ = {m, n, k};
        return 0;
    }
    int32_t SetBias(bool hasBias = false) {
        has_bias_ = hasBias;
        return 0;
    }
    int32_t EnableBias(bool hasBias = false) {
        return SetBias(hasBias);
    }
    int32_t SetTraverse(MatrixTraverse order) {
        order_ = order;
        return 0;
    }

    /* -1 if no shape has been set. */
    int64_t GetTiling(TCubeTiling &t) const {
        Dims shape = shape_.or_else(whole_), whole = whole_.or_else(shape_);
        if (shape.m <= 0 || shape.n <= 0 || shape.k <= 0) return -1;
        Dims part = single_.or_else(share_among_cores(shape));
        Dims tile = tile_.or_else({usual_tile(part.m), usual_tile(part.n), usual_tile(part.k)});

        int32_t parts =
            divide_up(shape.m, part.m) * divide_up(shape.n, part.n) * divide_up(shape.k, part.k);

        t = {};
        /* A kernel that fixes smaller parts gives each core several. */
        t.usedCoreNum = cores_ > 0 ? std::min(parts, cores_) : parts;
        t.M = whole.m, t.N = whole.n, t.Ka = whole.k, t.Kb = kb_ > 0 ? kb_ : whole.k;
        t.singleCoreM = part.m, t.singleCoreN = part.n, t.singleCoreK = part.k;
        t.baseM = tile.m, t.baseN = tile.n, t.baseK = tile.k;
        t.stepM = t.stepN = t.stepKa = t.stepKb = t.depthA1 = t.depthB1 = 1;
        t.dbL0A = t.dbL0B = t.dbL0C = 1;
        t.isBias = has_bias_;
        t.iterateOrder = order_ == MatrixTraverse::FIRSTN;
        return 0;
    }

  protected:
    struct Dims {
        int32_t m = -1, n = -1, k = -1;

        Dims or_else(Dims other) const {
            return {m > 0 ? m : other.m, n > 0 ? n : other.n, k > 0 ? k : other.k};
        }
    };

    Dims shape_, whole_, single_, tile_;
    int32_t kb_ = -1, cores_ = -1;
    bool has_bias_ = false;
    MatrixTraverse order_ = MatrixTraverse::NOSET;

    static int32_t divide_up(int32_t a, int32_t b) {
        return (a - 1) / b + 1;
    }
    /* Kernels often count on tiles and parts that leave no remainder. */
    static int32_t usual_tile(int32_t length) {
        for (int32_t tile = 128; tile > 0; tile -= 16)
            if (length % tile == 0) return tile;
        return std::min(128, divide_up(length, 16) * 16);
    }
    /* In whole tiles. */
    static int32_t part_of(int32_t length, int32_t parts, int32_t tile) {
        int32_t step = tile > 0 ? tile : 16;
        return int32_t(
            std::min<int64_t>(length, int64_t(divide_up(divide_up(length, parts), step)) * step));
    }

    /* Of the parts that leave no remainder, the smallest, and of those the squarest. */
    Dims share_among_cores(Dims shape) const {
        auto cost = [&](Dims d) {
            bool is_ragged =
                (shape.m % 16 == 0 && shape.m % d.m) || (shape.n % 16 == 0 && shape.n % d.n);
            return std::make_tuple(is_ragged, int64_t(d.m) * d.n, int64_t(d.m) + d.n);
        };
        Dims best = shape;
        for (int32_t down = 1; down <= cores_; down++) {
            for (int32_t across = 1; down * across <= cores_; across++) {
                Dims part = {part_of(shape.m, down, tile_.m), part_of(shape.n, across, tile_.n),
                             shape.k};
                if (cost(part) < cost(best)) best = part;
            }
        }
        return best;
    }
};

class MultiCoreMatmulTiling : public MatmulApiTiling {
  public:
    using MatmulApiTiling::MatmulApiTiling;

    int32_t SetDim(int32_t cores) {
        cores_ = cores;
        return 0;
    }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        single_ = {m, n, k};
        return 0;
    }
};

} // namespace matmul_tiling

namespace AscendC {

inline void PadTilingFunc(const ge::Shape &padded, const ge::Shape &original, uint32_t, uint32_t,
                          PadTiling &tiling) {
    tiling.srcHeight = uint32_t(padded.GetDim(0));
    tiling.srcWidth = uint32_t(padded.GetDim(1));
    tiling.srcOriWidth = uint32_t(original.GetDim(1));
}

inline void UnPadTilingFunc(const ge::Shape &shape, uint32_t, uint32_t, UnPadTiling &tiling) {
    tiling.srcHeight = uint32_t(shape.GetDim(0));
    tiling.srcWidth = uint32_t(shape.GetDim(1));
}

inline void SoftMaxTilingFunc(const ge::Shape &shape, uint32_t, uint32_t, SoftMaxTiling &tiling) {
    tiling.srcK = uint32_t(shape.GetDim(shape.GetDimNum() - 1));
    tiling.srcM = tiling.srcK ? uint32_t(shape.GetShapeSize() / tiling.srcK) : 0;
}

inline bool TopKTilingFunc(const platform_ascendc::PlatformAscendC &, int32_t, int32_t, int32_t,
                           uint32_t, bool, TopKMode, bool, TopkTiling &tiling) {
    tiling.tmpLocalSize = HC_ASC_REPEAT_BYTES;
    return true;
}

/* No library function needs working memory here, but programs make buffers of these sizes. */
#define HC_WORKING_SIZES(name, ...)                                                                \
    inline bool Get##name##MaxMinTmpSize(__VA_ARGS__, uint32_t &most, uint32_t &least) {           \
        most = least = HC_ASC_REPEAT_BYTES;                                                        \
        return true;                                                                               \
    }
#define HC_ELEMENTWISE_SIZES(name) HC_WORKING_SIZES(name, const ge::Shape &, uint32_t, bool)

// clang-format off
HC_WORKING_SIZES(Pad, const ge::Shape &, uint32_t)
HC_WORKING_SIZES(UnPad, const platform_ascendc::PlatformAscendC &, const ge::Shape &, uint32_t)
HC_WORKING_SIZES(BroadCast, const platform_ascendc::PlatformAscendC &, const ge::Shape &, const ge::Shape &, uint32_t, bool)
HC_WORKING_SIZES(TopK, const platform_ascendc::PlatformAscendC &, int32_t, int32_t, bool, bool, TopKMode, bool, uint32_t)
HC_WORKING_SIZES(Sum, uint32_t, uint32_t, bool)
HC_ELEMENTWISE_SIZES(Sin) HC_ELEMENTWISE_SIZES(Cos) HC_ELEMENTWISE_SIZES(Tan) HC_ELEMENTWISE_SIZES(Atan)
HC_ELEMENTWISE_SIZES(Tanh) HC_ELEMENTWISE_SIZES(Erf) HC_ELEMENTWISE_SIZES(Sigmoid) HC_ELEMENTWISE_SIZES(Clamp)
// clang-format on

} // namespace AscendC
