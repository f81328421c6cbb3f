#include "kernel_operator.h"

extern "C" __global__ __aicore__ void weighted_sum(GM_ADDR terms, GM_ADDR start, GM_ADDR sum,
                                                   GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(plan, tiling);
    AscendC::ListTensorDesc list(terms);
    auto *total = (__gm__ DTYPE_SUM *)AscendC::GetUserWorkspace(workspace);

    for (int i = 0; i < plan.count; i++) {
        *total = plan.shift + (TILING_KEY_IS(2) ? ((__gm__ DTYPE_START *)start)[i] : 0);
        for (uint32_t term = 0; term < list.GetSize(); term++)
            *total += plan.weights.values[term] * (DTYPE_SUM)list.GetDataPtr<DTYPE_TERMS>(term)[i];
        ((__gm__ DTYPE_SUM *)sum)[i] = *total;
    }
}
