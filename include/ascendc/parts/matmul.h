/* The Matmul object. On a chip, a vector core sends each product to its block's cube core. Here the
 * core that asks computes it at once, so the settings that tune the cube's caches have no effect.
 */
#pragma once

#include "pipe.h"
#include "scalar.h"
#include "tiling.h"

enum class CubeFormat { ND, NZ, VECTOR };
enum class LayoutMode { NONE };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

/* A shape that is not 0 stands in for the tiling's. */
struct MatmulConfig {
    uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, basicM = 0, basicN = 0, basicK = 0;
    bool enableSetBias = true, enUnitFlag = false, enableEnd = true, enableGetTensorC = true;
    bool enableSetOrgShape = true, enableSetTail = true, enableQuantVector = true,
         enableSetDefineData = true;
    uint8_t iterateMode = 0;
};

struct MatmulShapeParams {
    uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, basicM = 0, basicN = 0, basicK = 0;
};

struct MatmulApiStaticTiling : MatmulConfig {
    int32_t stepM = 1, stepN = 1, stepKa = 1, stepKb = 1, depthA1 = 1, depthB1 = 1;
};

#define HC_TUNED_CONFIG(name)                                                                      \
    template <class... Options> constexpr MatmulConfig name(Options...) {                          \
        return {};                                                                                 \
    }
HC_TUNED_CONFIG(GetNormalConfig)
HC_TUNED_CONFIG(GetMDLConfig)
HC_TUNED_CONFIG(GetSpecialMDLConfig)
HC_TUNED_CONFIG(GetIBShareNormConfig)
inline constexpr MatmulConfig CFG_NORM, CFG_MDL, CFG_IBSHARE_NORM;

template <class... Options>
constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, Options...) {
    return {0, 0, 0, m, n, k};
}
template <MatmulConfigMode> constexpr MatmulConfig GetMMConfig(const MatmulShapeParams &p = {}) {
    return {p.singleCoreM, p.singleCoreN, p.singleCoreK, p.basicM, p.basicN, p.basicK};
}

namespace AscendC {

template <TPosition Position, CubeFormat Format, class Element, bool MayTranspose = false,
          LayoutMode Layout = LayoutMode::NONE, bool IsShared = false>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = Position;
    static constexpr CubeFormat format = Format;
    static constexpr bool isTrans = MayTranspose, ibShare = IsShared;
};

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig &config, int32_t = 0) {
    return {config};
}

template <auto CopyOut = nullptr, auto CopyA = nullptr, auto CopyB = nullptr>
struct MatmulCallBackFunc {
    static_assert(CopyOut == nullptr && CopyA == nullptr && CopyB == nullptr,
                  "Matmul lacks callbacks here");
};

/* What does not depend on the types. */
class MatmulState {
  public:
    /* The whole matrices' dims. The result's rows are `resultN` apart, if that is not 0. */
    void SetOrgShape(int m, int n, int ka, int kb, int resultN = 0) {
        tiling_.M = m;
        tiling_.N = n;
        tiling_.Ka = ka;
        tiling_.Kb = kb;
        result_pitch_ = resultN;
    }
    void SetOrgShape(int m, int n, int k) {
        SetOrgShape(m, n, k, k);
    }
    /* This core's part of them. -1 keeps a dim. */
    void SetSingleShape(int m, int n, int k) {
        if (m != -1) tiling_.singleCoreM = m;
        if (n != -1) tiling_.singleCoreN = n;
        if (k != -1) tiling_.singleCoreK = k;
        next_tile_ = 0;
    }
    void SetTail(int m = -1, int n = -1, int k = -1) {
        SetSingleShape(m, n, k);
    }
    void DisableBias() {
        product_.has_bias = false;
    }
    void ClearBias() {
        DisableBias();
    }
    /* Its low word is a float. */
    void SetQuantScalar(uint64_t scale) {
        product_.scale = __builtin_bit_cast(float, uint32_t(scale));
    }
    void End() {
        next_tile_ = 0;
    }

    void WaitIterateAll() {}
    void WaitGetTensorC() {}
    void SetSubBlockIdx(uint8_t) {}
    void SetHF32(bool = false, int32_t = 0) {}
    void SetLocalWorkspace(const LocalTensor<uint8_t> &) {}
    template <class Memory> void SetWorkspace(const Memory &, int = 0) {}

  protected:
    TCubeTiling tiling_;
    hc_asc_product product_ = {};
    int64_t result_pitch_ = 0, next_tile_ = 0;
    bool is_queued_ = false; /* Iterate<false> has asked for every tile */

    /* `rows` and `columns` are those of the whole matrix as it is stored. */
    static void lay_out(hc_asc_matrix &matrix, CubeFormat format, int64_t group, int64_t rows,
                        int64_t columns) {
        bool is_nz = format == CubeFormat::NZ;
        matrix.group = is_nz ? group : 1;
        matrix.row_stride = is_nz ? group : columns;
        matrix.group_stride = is_nz ? (rows + BLOCK_CUBE - 1) / BLOCK_CUBE * BLOCK_CUBE * group : 1;
    }

    /* Tiles go down the rows first, unless the tiling's order is 1. False after the last. */
    bool take_tile() {
        int64_t m = tiling_.singleCoreM, n = tiling_.singleCoreN;
        int64_t height = tiling_.baseM > 0 ? tiling_.baseM : m,
                width = tiling_.baseN > 0 ? tiling_.baseN : n;
        if (m <= 0 || n <= 0) return false;
        int64_t down = (m + height - 1) / height, across = (n + width - 1) / width;
        if (next_tile_ == down * across) {
            next_tile_ = 0;
            return false;
        }

        bool goes_down = tiling_.iterateOrder != 1;
        product_.first_row = (goes_down ? next_tile_ % down : next_tile_ / across) * height;
        product_.first_column = (goes_down ? next_tile_ / down : next_tile_ % across) * width;
        product_.rows = ::min(height, m - product_.first_row);
        product_.columns = ::min(width, n - product_.first_column);
        next_tile_++;
        return true;
    }
};

template <class A, class B, class C, class Bias = C, const auto &Config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulImpl : public MatmulState {
  public:
    MatmulImpl() {
        static_assert(sizeof(Callbacks) > 0);
        product_.scale = 1;
        Init(nullptr);
    }

    void Init(const TCubeTiling *tiling, TPipe * = nullptr) {
        if (tiling) tiling_ = *tiling;
        if (Config.singleCoreM)
            SetSingleShape(Config.singleCoreM, Config.singleCoreN, Config.singleCoreK);
        if (Config.singleCoreM && !tiling)
            SetOrgShape(Config.singleCoreM, Config.singleCoreN, Config.singleCoreK);
        if (Config.basicM) tiling_.baseM = Config.basicM;
        if (Config.basicN) tiling_.baseN = Config.basicN;
    }

    void SetTensorA(const BaseTensor<typename A::T> &a, bool isTransposed = false) {
        product_.left = {a.address_, hostcann::dtype_of<typename A::T>, isTransposed, 0, 0, 0};
        next_tile_ = 0;
    }
    void SetTensorB(const BaseTensor<typename B::T> &b, bool isTransposed = false) {
        product_.right = {b.address_, hostcann::dtype_of<typename B::T>, isTransposed, 0, 0, 0};
        next_tile_ = 0;
    }
    void SetBias(const BaseTensor<typename Bias::T> &bias) {
        product_.bias = {bias.address_, hostcann::dtype_of<typename Bias::T>, false, 0, 1, 1};
        product_.has_bias = true;
    }

    /* `atomic` is 1 to add to the result. */
    template <bool IsSynchronous = true>
    HC_CALL void IterateAll(const BaseTensor<typename C::T> &c, uint8_t atomic = 0,
                            bool isSequential = false, bool = false, bool isFake = false) {
        /* Two vector cores that share both factors ask for one product. */
        if (isFake || (A::ibShare && B::ibShare && get_subblockid() == 1)) return;
        product_.first_row = product_.first_column = 0;
        product_.rows = tiling_.singleCoreM;
        product_.columns = tiling_.singleCoreN;
        describe(c.address_, atomic, isSequential);
        hc_asc_multiply("IterateAll", &product_);
    }

    template <bool IsSynchronous = true> bool Iterate() {
        is_queued_ = !IsSynchronous;
        if (is_queued_) next_tile_ = 0;
        return is_queued_ || take_tile();
    }

    template <bool IsSynchronous = true>
    HC_CALL void GetTensorC(const BaseTensor<typename C::T> &c, uint8_t atomic = 0,
                            bool isSequential = false) {
        bool has_tile = is_queued_ ? take_tile() : tiling_.singleCoreM && tiling_.singleCoreN;
        if (!has_tile) hc_asc_trap("GetTensorC has a tile left", __FILE__, __LINE__);
        describe(c.address_, atomic, isSequential);
        hc_asc_multiply("GetTensorC", &product_);
    }

  private:
    void describe(const TBuffAddr &result, uint8_t atomic, bool isSequential) {
        if (atomic > 1) hc_asc_trap("Matmul's atomic write is an addition", __FILE__, __LINE__);
        hc_asc_product &p = product_;
        const TCubeTiling &t = tiling_;
        bool flips_a = p.left.is_transposed, flips_b = p.right.is_transposed;
        lay_out(p.left, A::format, hostcann::per_block<typename A::T>, flips_a ? t.Ka : t.M,
                flips_a ? t.M : t.Ka);
        lay_out(p.right, B::format, hostcann::per_block<typename B::T>, flips_b ? t.N : t.Kb,
                flips_b ? t.Kb : t.N);

        p.result = {result, hostcann::dtype_of<typename C::T>, false, 0, 0, 0};
        int64_t pitch = result_pitch_ ? result_pitch_ : t.N;
        lay_out(p.result, C::format, BLOCK_CUBE, isSequential ? p.rows : t.M,
                isSequential ? p.columns : pitch);
        p.result_row = isSequential ? 0 : p.first_row;
        p.result_column = isSequential ? 0 : p.first_column;
        p.depth = t.singleCoreK;
        p.accumulates = atomic == 1;
    }
};

template <class A, class B, class C, class Bias = C, const auto &Config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
using Matmul = MatmulImpl<A, B, C, Bias, Config, Callbacks>;

} // namespace AscendC

namespace matmul = AscendC;

HC_CALL void hostcann_register_matmul() {}
/* Each object may be followed by its tiling. */
template <class Object, class... Rest>
HC_CALL void hostcann_register_matmul(Object &object, const TCubeTiling *tiling, Rest &&...rest);
template <class Object, class... Rest,
          class = std::enable_if_t<(std::is_class_v<std::remove_reference_t<Rest>> && ...)>>
HC_CALL void hostcann_register_matmul(Object &, Rest &&...) {}
template <class Object, class... Rest>
HC_CALL void hostcann_register_matmul(Object &object, const TCubeTiling *tiling, Rest &&...rest) {
    object.Init(tiling);
    hostcann_register_matmul(rest...);
}

/* A cube core would only serve its vector cores from here on, unless the kernel drives it itself.
 */
#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) hostcann_register_on_cube(__VA_ARGS__)
#define hostcann_register_on_cube(...) (hostcann_cube_only(), hostcann_register_matmul(__VA_ARGS__))
HC_CALL void hostcann_cube_only() {}
#else
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                    \
    if (hostcann_serves_vectors()) return;                                                         \
    hostcann_register_matmul(__VA_ARGS__)
HC_CALL bool hostcann_serves_vectors() {
    return hc_asc_state_get()->is_cube && hc_asc_state_get()->vectors_per_block > 0;
}
#endif
