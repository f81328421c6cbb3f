/* Printing and assertions. */
#pragma once

#include "tensor.h"

/* A chip leaves these out. */
#ifdef ASCENDC_CPU_DEBUG
#define ASSERT(condition, ...)                                                                     \
    ((condition) ? (void)0 : hc_asc_trap(#condition, __FILE__, __LINE__));
#define ASCENDC_ASSERT(condition, ...) ASSERT(condition)
#else
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#endif

namespace hostcann {

template <class T> HC_CALL hc_asc_printed printed(T value) {
    hc_asc_printed result = {};
    if constexpr (std::is_pointer_v<T>) {
        result.kind = std::is_same_v<std::remove_cv_t<std::remove_pointer_t<T>>, char> ? 's' : 'p';
        result.pointer = (const void *)value;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        result.kind = std::is_unsigned_v<T> ? 'u' : 'i';
        result.integer = int64_t(value);
    } else {
        result.kind = 'f';
        result.real = double(value);
    }
    return result;
}

} // namespace hostcann

namespace AscendC {

template <class... Values> HC_CALL void printf(const char *format, Values... values) {
    const hc_asc_printed list[] = {hostcann::printed(values)..., {}};
    hc_asc_print(format, list, sizeof...(values));
}
template <class... Values> HC_CALL void PRINTF(const char *format, Values... values) {
    AscendC::printf(format, values...);
}

template <class T>
HC_CALL void DumpTensor(const BaseTensor<T> &tensor, uint32_t label, uint32_t count) {
    hc_asc_dump(hostcann::operand(tensor), label, count, 0);
}
template <class T>
HC_CALL void DumpTensor(const BaseTensor<T> &tensor, uint32_t label, uint32_t count,
                        const ShapeInfo &shape) {
    hc_asc_dump(hostcann::operand(tensor), label, count,
                shape.shapeDim ? shape.shape[shape.shapeDim - 1] : 0);
}
template <class Tensor>
HC_CALL void DumpAccChkPoint(const Tensor &tensor, uint32_t label, uint32_t offset,
                             uint32_t count) {
    DumpTensor(tensor[offset], label, count);
}

HC_CALL void Trap(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    hc_asc_trap("Trap", file, line);
}

} // namespace AscendC

#include <assert.h> /* ours, which is first in the search path */
