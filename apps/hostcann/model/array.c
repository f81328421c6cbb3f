#include "model/array.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

/* NumPy saves each of these as one opaque byte. */
#define LOW_BIT(number, text)                                                                      \
    { .type = (aclDataType)(number), .name = (text), .npy_code = "V1", .is_opaque = true }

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
    /* The numbers are those of docs/quantised-models.md. */
    LOW_BIT(ACL_FLOAT8_E4M3FN, "float8_e4m3fn"),
    LOW_BIT(ACL_FLOAT8_E5M2, "float8_e5m2"),
    LOW_BIT(ACL_FLOAT8_E8M0, "float8_e8m0"),
    LOW_BIT(50, "float8_e4m3fnuz"),
    LOW_BIT(52, "float8_e5m2fnuz"),
    LOW_BIT(53, "uint4"),
    LOW_BIT(54, "int4"),
    LOW_BIT(55, "float4_e2m1"),
    LOW_BIT(57, "uint2"),
    LOW_BIT(58, "int2"),
    LOW_BIT(59, "float6_e2m3"),
    LOW_BIT(60, "float6_e3m2"),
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

// clang-format off
#define EACH_INTEGER(X) \
    X(ACL_INT8, int8_t) X(ACL_INT16, int16_t) X(ACL_INT32, int32_t) X(ACL_INT64, int64_t) \
    X(ACL_UINT8, uint8_t) X(ACL_UINT16, uint16_t) X(ACL_UINT32, uint32_t) X(ACL_UINT64, uint64_t)
// clang-format on

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every integer");

static long double get_number(const array *a, size_t index) {
#define X(name, T)                                                                                 \
    case name: return ((const T *)a->data)[index];
    switch (a->info.type) {
        EACH_INTEGER(X)
    case ACL_BOOL: return ((const uint8_t *)a->data)[index] != 0;
    default: return get_float(a, index);
    }
#undef X
}

/* An integer gets some other value if this one is not its to hold. */
static void set_number(array *a, size_t index, long double value) {
    if (element_type_of(a->info.type)->is_float) {
        array_set_float(a, index, (double)value);
        return;
    }

    uint64_t bits = 0;
    if (value >= 0 && value <= UINT64_MAX) bits = (uint64_t)value;
    if (value < 0 && value >= INT64_MIN) bits = (uint64_t)(int64_t)value;
    size_t size = aclDataTypeSize(a->info.type);
    memcpy((uint8_t *)a->data + index * size, &bits, size); /* the low bytes come first */
}

static hc_status convert_elements(array *to, const array *from) {
    const element_type *has = element_type_of(from->info.type);
    const element_type *needs = element_type_of(to->info.type);
    HC_REQUIRE(!has->is_opaque && !needs->is_opaque, HC_INVALID, "it cannot be converted");

    size_t length = array_length(&from->info);
    for (size_t i = 0; i < length; i++) {
        long double value = get_number(from, i);
        set_number(to, i, value);
        HC_REQUIRE((has->is_float && needs->is_float) || get_number(to, i) == value, HC_INVALID,
                   "element %zu, %.20Lg, would change", i, value);
    }
    return HC_OK;
}

hc_status array_convert(array *a, aclDataType type) {
    if (a->info.type == type) return HC_OK;
    hcValueInfo info = a->info;
    info.type = type;
    array converted;
    HC_TRY(array_create(&info, &converted));

    hc_status status = convert_elements(&converted, a);
    array_destroy(status == HC_OK ? a : &converted);
    if (status == HC_OK) *a = converted;
    return status;
}

shape_text format_shape(const hcValueInfo *info) {
    shape_text shape = {"["};
    char *end = shape.text + 1;
    for (size_t d = 0; d < info->rank; d++)
        end += sprintf(end, "%s%lld", d ? ", " : "", (long long)info->dims[d]);
    *end = ']';
    return shape;
}
