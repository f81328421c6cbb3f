#include "model/array.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

const element_type element_types[] = {
    {.type = ACL_FLOAT, .name = "float32", .npy_code = "f4", .is_float = true},
    {.type = ACL_FLOAT16, .name = "float16", .npy_code = "f2", .is_float = true},
    {.type = ACL_DOUBLE, .name = "float64", .npy_code = "f8", .is_float = true},
    {.type = ACL_BF16, .name = "bfloat16", .is_float = true},
    {.type = ACL_BOOL, .name = "bool", .npy_code = "b1"},
    {.type = ACL_INT8, .name = "int8", .npy_code = "i1"},
    {.type = ACL_INT16, .name = "int16", .npy_code = "i2"},
    {.type = ACL_INT32, .name = "int32", .npy_code = "i4"},
    {.type = ACL_INT64, .name = "int64", .npy_code = "i8"},
    {.type = ACL_UINT8, .name = "uint8", .npy_code = "u1"},
    {.type = ACL_UINT16, .name = "uint16", .npy_code = "u2"},
    {.type = ACL_UINT32, .name = "uint32", .npy_code = "u4"},
    {.type = ACL_UINT64, .name = "uint64", .npy_code = "u8"},
    {.name = NULL},
};

const element_type *element_type_of(aclDataType type) {
    for (const element_type *known = element_types; known->name; known++)
        if (known->type == type) return known;
    return NULL;
}

hc_status array_create(const hcValueInfo *info, array *result) {
    assert(info->rank <= HC_VALUE_MAX_RANK);
    HC_REQUIRE(element_type_of(info->type), HC_UNSUPPORTED, "its type, %d, is not supported",
               info->type);
    size_t size = array_bytes(info);
    HC_REQUIRE(size != SIZE_MAX, HC_INVALID, "the shape %s is impossible", format_shape(info).text);

    *result = (array){.info = *info, .data = hc_alloc(HC_MAX(size, 1))};
    return result->data ? HC_OK : HC_NO_MEMORY;
}

void array_destroy(array *a) {
    hc_free(a->data);
    a->data = NULL;
}

size_t array_length(const hcValueInfo *info) {
    size_t length = 1;
    for (size_t d = 0; d < info->rank; d++) length *= (size_t)info->dims[d];
    return length;
}

size_t array_bytes(const hcValueInfo *info) {
    size_t size = aclDataTypeSize(info->type);
    for (size_t d = 0; d < info->rank; d++)
        if (info->dims[d] < 0 || __builtin_mul_overflow(size, info->dims[d], &size))
            return SIZE_MAX;
    return size;
}

/* A bfloat16 is the upper half of a float32. */
static float from_bfloat16(uint16_t half) {
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint16_t to_bfloat16(float value) {
    enum { QUIET_NAN = 0x7FC0, JUST_UNDER_HALF = 0x7FFF };
    if (isnan(value)) return QUIET_NAN;

    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t is_odd = bits >> 16 & 1; /* a tie goes to the even neighbour */
    return (uint16_t)((bits + JUST_UNDER_HALF + is_odd) >> 16);
}

static double get_float(const array *a, size_t index) {
    switch (a->info.type) {
    case ACL_FLOAT16: return aclFloat16ToFloat(((const aclFloat16 *)a->data)[index]);
    case ACL_BF16: return from_bfloat16(((const uint16_t *)a->data)[index]);
    case ACL_FLOAT: return ((const float *)a->data)[index];
    default: assert(a->info.type == ACL_DOUBLE); return ((const double *)a->data)[index];
    }
}

void array_set_float(array *a, size_t index, double value) {
    switch (a->info.type) {
    case ACL_FLOAT16: ((aclFloat16 *)a->data)[index] = aclFloatToFloat16((float)value); break;
    case ACL_BF16: ((uint16_t *)a->data)[index] = to_bfloat16((float)value); break;
    case ACL_FLOAT: ((float *)a->data)[index] = (float)value; break;
    default: assert(a->info.type == ACL_DOUBLE); ((double *)a->data)[index] = value;
    }
}

hc_status array_convert(array *a, aclDataType type) {
    if (a->info.type == type) return HC_OK;
    hcValueInfo info = a->info;
    info.type = type;
    array converted;
    HC_TRY(array_create(&info, &converted));

    size_t length = array_length(&info);
    for (size_t i = 0; i < length; i++) array_set_float(&converted, i, get_float(a, i));
    array_destroy(a);
    *a = converted;
    return HC_OK;
}

shape_text format_shape(const hcValueInfo *info) {
    shape_text shape = {"["};
    char *end = shape.text + 1;
    for (size_t d = 0; d < info->rank; d++)
        end += sprintf(end, "%s%lld", d ? ", " : "", (long long)info->dims[d]);
    *end = ']';
    return shape;
}
