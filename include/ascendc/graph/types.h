/* The types and formats that an operator's host code names. Their numbers are ACL's. */
#pragma once

#include <cstdint>

#include "ge/ge_graph.h"

namespace ge {

constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;

/* The name, the number, the bits, and the type that a kernel sees. */
// clang-format off
#define HC_GE_TYPES(X) \
    X(DT_FLOAT, 0, 32, float) X(DT_FLOAT16, 1, 16, half) X(DT_INT8, 2, 8, int8_t) \
    X(DT_INT32, 3, 32, int32_t) X(DT_UINT8, 4, 8, uint8_t) X(DT_INT16, 6, 16, int16_t) \
    X(DT_UINT16, 7, 16, uint16_t) X(DT_UINT32, 8, 32, uint32_t) X(DT_INT64, 9, 64, int64_t) \
    X(DT_UINT64, 10, 64, uint64_t) X(DT_DOUBLE, 11, 64, double) X(DT_BOOL, 12, 8, bool) \
    X(DT_BF16, 27, 16, bfloat16_t) X(DT_INT4, 29, 4, int4b_t)
// clang-format on

enum DataType {
#define HC_ROW(name, number, bits, type) name = number,
    HC_GE_TYPES(HC_ROW)
#undef HC_ROW
        DT_UNDEFINED = 28
};

enum Format {
    FORMAT_NCHW = 0,
    FORMAT_NHWC = 1,
    FORMAT_ND = 2,
    FORMAT_NC1HWC0 = 3,
    FORMAT_FRACTAL_Z = 4,
    FORMAT_HWCN = 16,
    FORMAT_NDHWC = 27,
    FORMAT_FRACTAL_NZ = 29,
    FORMAT_NCDHW = 30,
    FORMAT_DHWCN = 31,
    FORMAT_NCL = 47,
};

/* In bytes, or -1 if it has no whole number of them. */
inline int GetSizeByDataType(DataType dtype) {
#define HC_ROW(name, number, bits, type)                                                           \
    if (dtype == name && bits >= 8) return bits / 8;
    HC_GE_TYPES(HC_ROW)
#undef HC_ROW
    return -1;
}

struct TypeUtils {
    static bool GetDataTypeLength(DataType dtype, uint32_t &length) {
        if (GetSizeByDataType(dtype) < 0) return false;
        length = uint32_t(GetSizeByDataType(dtype));
        return true;
    }
};

} // namespace ge
