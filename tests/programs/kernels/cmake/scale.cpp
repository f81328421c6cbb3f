#include "kernel_operator.h"

struct Offset {
    int32_t amount;
};

extern "C" __global__ __aicore__ void scale(GM_ADDR word, uint32_t value, Offset offset) {
    AscendC::GlobalTensor<int32_t> out;
    out.SetGlobalBuffer((__gm__ int32_t *)word);
    out.SetValue(0, value * FACTOR + offset.amount);
}
