/* CPU mode: a kernel is launched by a macro, on memory that the host can use too. Each launch is
 * queued on device 0's default stream, and waited for. */
#pragma once

#include <cstdio>
#include <cstdlib>

#include "acl/acl.h"
#include "kernel_operator.h"

enum class KernelMode {
    MIX_MODE = HC_MIXED_1_2,
    MIX_AIC_1_1 = HC_MIXED_1_1,
    AIC_MODE = HC_CUBE_CORES,
    AIV_MODE = HC_VECTOR_CORES,
};

namespace hostcann {

inline KernelMode kernel_mode = KernelMode::MIX_MODE;
inline uint64_t tiling_key;

/* CPU mode has no way to return a failure. */
inline void exit_unless_ok(aclError code) {
    if (code == ACL_SUCCESS) return;
    std::fprintf(stderr, "%s\n", aclGetRecentErrMsg());
    std::exit(EXIT_FAILURE);
}

inline void use_a_device() {
    int32_t device;
    if (aclrtGetDevice(&device) != ACL_SUCCESS) exit_unless_ok(aclrtSetDevice(0));
}

template <class... Parameters, class... Given>
HC_CALL void run_kernel(const char *name, void (*kernel)(Parameters...), uint32_t blocks,
                        Given &&...given) {
    use_a_device();
    Launch launch(blocks);
    launch.request.tiling_key = tiling_key;
    launch.request.is_answered = true;
    launch.begin();
    submit<Parameters...>(name, int(kernel_mode), true, kernel, given...);
    exit_unless_ok(launch.request.code);
    exit_unless_ok(aclrtSynchronizeStream(nullptr));
}

} // namespace hostcann

namespace AscendC {

using ::KernelMode;

inline void SetKernelMode(KernelMode mode) {
    hostcann::kernel_mode = mode;
}

/* In whole blocks, as kernels copy them. */
inline void *GmAlloc(size_t size) {
    void *memory = nullptr, *on_device = nullptr;
    size = size ? (size + ONE_BLK_SIZE - 1) / ONE_BLK_SIZE * ONE_BLK_SIZE : ONE_BLK_SIZE;
    hostcann::use_a_device();
    hostcann::exit_unless_ok(aclrtMallocHost(&memory, size));
    hostcann::exit_unless_ok(aclrtHostRegister(memory, size, ACL_HOST_REGISTER_MAPPED, &on_device));
    return memory;
}

inline void GmFree(void *memory) {
    hostcann::exit_unless_ok(aclrtHostUnregister(memory));
    hostcann::exit_unless_ok(aclrtFreeHost(memory));
}

} // namespace AscendC

#define ICPU_SET_TILING_KEY(key) (hostcann::tiling_key = (key))
#define ICPU_RUN_KF(kernel, ...) hostcann::run_kernel(#kernel, kernel, __VA_ARGS__)
