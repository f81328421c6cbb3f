#include "base/half.h"
#include "ops/dtype.h"

float aclFloat16ToFloat(aclFloat16 value) {
    return hc_f16_to_float(value);
}

aclFloat16 aclFloatToFloat16(float value) {
    return hc_float_to_f16(value);
}

size_t aclDataTypeSize(aclDataType dataType) {
    return hc_dtype_size(dataType);
}
