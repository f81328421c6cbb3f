#include <cstdio>

#include "acl/acl.h"

#if defined(ASCENDC_CPU_DEBUG)
#include "scale.cpp"
#include "tikicpulib.h"

int main() {
    uint8_t *word = (uint8_t *)AscendC::GmAlloc(sizeof(int32_t));
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_RUN_KF(scale, 1, word, 10, Offset{1});
    std::printf("%d\n", *(int32_t *)word);
    AscendC::GmFree(word);
}
#else
#ifndef LAUNCH
#include "aclrtlaunch_scale.h"
#define LAUNCH(word) ACLRT_LAUNCH_KERNEL(scale)(1, nullptr, word, 10, &(result = 1))
#endif

int main() {
    void *word;
    int32_t result;
    aclrtSetDevice(0);
    aclrtMalloc(&word, sizeof result, ACL_MEM_MALLOC_HUGE_FIRST);
    LAUNCH(word);
    aclrtSynchronizeStream(nullptr);
    aclrtMemcpy(&result, sizeof result, word, sizeof result, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf("%d\n", result);
}
#endif
