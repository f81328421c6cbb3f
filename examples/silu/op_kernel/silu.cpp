/* y = x / (1 + exp(-x)). The blocks take turns at tiles, which pass from one pipe to the next. */
#include "kernel_operator.h"
#include "silu_tiling.h"

using namespace AscendC;

constexpr uint32_t TILE = 2048;

extern "C" __global__ __aicore__ void silu(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                           GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(SiluTiling);
    GET_TILING_DATA(plan, tiling);
    GlobalTensor<float> inputs, outputs;
    inputs.SetGlobalBuffer((__gm__ float *)x);
    outputs.SetGlobalBuffer((__gm__ float *)y);

    TPipe pipe;
    TQue<TPosition::VECIN, 1> loaded;
    TQue<TPosition::VECOUT, 1> computed;
    pipe.InitBuffer(loaded, 2, TILE * sizeof(float));
    pipe.InitBuffer(computed, 2, TILE * sizeof(float));

    for (uint64_t at = GetBlockIdx() * TILE; at < plan.count; at += GetBlockNum() * TILE) {
        uint32_t count = plan.count - at < TILE ? plan.count - at : TILE;
        DataCopyExtParams row(1, count * sizeof(float), 0, 0, 0);

        LocalTensor<float> in = loaded.AllocTensor<float>();
        DataCopyPad(in, inputs[at], row, {});
        loaded.EnQue(in);
        in = loaded.DeQue<float>();

        LocalTensor<float> out = computed.AllocTensor<float>();
        Muls(out, in, -1.0f, count);
        Exp(out, out, count);
        Adds(out, out, 1.0f, count);
        Div(out, in, out, count);
        loaded.FreeTensor(in);
        computed.EnQue(out);
        out = computed.DeQue<float>();

        DataCopyPad(outputs[at], out, row);
        computed.FreeTensor(out);
    }
}
