#include "kernel_operator.h"
#include "keys.h"

template <int KIND, uint32_t TILES, bool SPLITS>
__global__ __aicore__ void echo(GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling) {
    auto *words = (__gm__ int32_t *)out;
    words[0] = KIND;
    words[1] = TILES;
    words[2] = SPLITS;
}
