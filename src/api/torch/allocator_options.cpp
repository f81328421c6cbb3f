/* Lets torch_npu load beside a CUDA build of PyTorch, which is the one that pip installs.
 *
 * Each registers its allocator's options with PyTorch as it loads, and the process aborts if a name
 * is registered twice. torch_npu links this library, so this runs just before it registers, and
 * withdraws CUDA's claim to the two names that they share. torch_npu then puts them back. */
#include <link.h>

#include <cstring>
#include <string>
#include <unordered_set>

namespace c10::CachingAllocator {
struct AcceleratorAllocatorConfig {
    /* Null without PyTorch. The symbol's name includes the ABI of std::string, so it is also null
     * if PyTorch's is not ours. */
    [[gnu::weak]] static std::unordered_set<std::string> &getMutableKeys();
};
} // namespace c10::CachingAllocator

namespace {

int is_torch_npu(dl_phdr_info *library, size_t, void *) {
    return std::strcmp(basename(library->dlpi_name), "libtorch_npu.so") == 0;
}

[[gnu::constructor]] void release_shared_options() {
    using c10::CachingAllocator::AcceleratorAllocatorConfig;
    if (!&AcceleratorAllocatorConfig::getMutableKeys) return;
    /* Asking dlopen instead would run torch_npu's constructors. */
    if (!dl_iterate_phdr(is_torch_npu, nullptr)) return;

    auto &registered = AcceleratorAllocatorConfig::getMutableKeys();
    registered.erase("pinned_reserve_segment_size_mb");
    registered.erase("per_process_memory_fraction");
}

} // namespace
