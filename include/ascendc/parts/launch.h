/* What bisheng turns a launch into. With the same three values in the brackets,
 *
 *     kernel<<<...>>>(x)    becomes    (Launch(...).begin(), kernel(x))
 *
 * and the kernel gains a first statement, which on the host submits it and returns. So overloads,
 * templates and conversions work as in any call. */
#pragma once

#include <utility>

#include "types.h"

namespace hostcann {

struct Launch {
    hc_asc_request request = {};

    Launch(uint32_t blocks, const void * /* l2ctrl */ = nullptr, void *stream = nullptr) {
        request.blocks = blocks;
        request.stream = stream;
    }
    Launch(const Launch &) = delete;
    ~Launch() {
        hc_asc_request_end(&request);
    }
    void begin() {
        hc_asc_request_begin(&request);
    }
};

template <class... Parameters, size_t... Index>
void invoke(void (*kernel)(Parameters...), [[maybe_unused]] void *const *values,
            std::index_sequence<Index...>) {
    kernel(*static_cast<std::remove_reference_t<Parameters> *>(values[Index])...);
}

template <class... Parameters> void invoke(void (*kernel)(), void *const *values) {
    invoke(reinterpret_cast<void (*)(Parameters...)>(kernel), values,
           std::index_sequence_for<Parameters...>());
}

template <class... Parameters>
HC_CALL void submit(const char *name, int cores, bool auto_sync, void (*function)(Parameters...),
                    const Same<std::remove_reference_t<Parameters>> &...values) {
    hc_asc_kernel kernel = {HC_ASC_VERSION,
                            name,
                            hc_asc_cores(cores),
                            auto_sync,
                            reinterpret_cast<void (*)()>(function),
                            invoke<Parameters...>};
    const hc_asc_argument arguments[] = {
        {std::is_pointer_v<Parameters> ? HC_BY_ADDRESS : HC_BY_VALUE, (const void *)&values,
         sizeof values}...,
        {}};
    hc_asc_submit(&kernel, arguments, sizeof...(values));
}

/* An argument of aclrtlaunch_NAME, which takes a struct by its address. */
template <class Parameter, class Given> Parameter launch_argument(Given given) {
    using Plain = std::remove_cv_t<std::remove_reference_t<Parameter>>;
    if constexpr (std::is_pointer_v<Given> && !std::is_pointer_v<Plain>)
        return *static_cast<Plain *>(const_cast<void *>(given));
    else
        return (Parameter)given;
}

template <class... Parameters, class... Given>
uint32_t launch_by_name(void (*kernel)(Parameters...), uint32_t blocks, void *stream,
                        Given... given) {
    Launch launch(blocks, nullptr, stream);
    launch.request.is_answered = true;
    launch.begin();
    kernel(launch_argument<Parameters>(given)...);
    return uint32_t(launch.request.code);
}

/* For a custom operator, whose request has the arguments. */
template <size_t Count, class... Parameters> void call_for_operator(void (*kernel)(Parameters...)) {
    static_assert(
        sizeof...(Parameters) == Count && (std::is_pointer_v<Parameters> && ...),
        "the kernel must take each input, each output, the workspace and the tiling data");
    kernel(Parameters{}...);
}

} // namespace hostcann
