/* What host code may ask about the chip. Whatever it names, it learns of the one that is emulated.
 */
#pragma once

#include <cstdint>

#include "../../parts/core.h"

namespace fe {
struct PlatFormInfos {};
} // namespace fe

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND910_93, ASCEND910_95 };

class PlatformAscendC {
  public:
    explicit PlatformAscendC(const fe::PlatFormInfos * = nullptr) {}

    SocVersion GetSocVersion() const {
        return SocVersion::ASCEND910B;
    }
    uint32_t GetCoreNumAic() const {
        return uint32_t(hc_asc_cube_core_count());
    }
    uint32_t GetCoreNumAiv() const {
        return 2 * GetCoreNumAic();
    }
    uint32_t GetCoreNum() const {
        return GetCoreNumAiv();
    }
    uint32_t GetLibApiWorkSpaceSize() const {
        return 16 << 20;
    }

    void GetCoreMemSize(CoreMemType memory, uint64_t &size) const {
        constexpr hc_asc_memory local[] = {HC_L0A, HC_L0B, HC_L0C, HC_L1, HC_GM, HC_UB};
        size = memory == CoreMemType::L2 ? 192 << 20 : hc_asc_memory_size(local[int(memory)]);
    }

    /* The blocks that give so many vector cores. */
    uint32_t CalcTschBlockDim(uint32_t parts, uint32_t cubes, uint32_t vectors) const {
        if (cubes == 0 || vectors < cubes) return parts;
        return (parts + vectors / cubes - 1) / (vectors / cubes);
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC *GetInstance(const char * = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

} // namespace platform_ascendc
