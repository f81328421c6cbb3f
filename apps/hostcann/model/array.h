/* A dense, row-major array in host memory. It owns its data. */
#pragma once

#include "acl/acl_base.h"
#include "base/status.h"
#include "hostcann/graph.h"

typedef struct array {
    hcValueInfo info;
    void *data;
} array;

typedef struct element_type {
    aclDataType type;
    const char *name;
    const char *npy_code; /* NULL if NumPy lacks it */
    bool is_float;
    bool is_opaque; /* its bytes are only passed on */
} element_type;

/* The types that an array can have. A NULL name ends them. */
extern const element_type element_types[];
/* NULL for any other. */
const element_type *element_type_of(aclDataType type);

/* Allocates zeroed data. Fails if a dimension is negative or the size is too large. */
hc_status array_create(const hcValueInfo *info, array *result);
/* Does nothing to an array that is zeroed. */
void array_destroy(array *a);
size_t array_length(const hcValueInfo *info);
/* SIZE_MAX if array_create would fail. */
size_t array_bytes(const hcValueInfo *info);

/* Rounds the value to the array's type, which must be a float. */
void array_set_float(array *a, size_t index, double value);
/* From one float to another, this rounds. Otherwise it fails if any value would change. A failure
 * leaves the array as it was. */
hc_status array_convert(array *a, aclDataType type);

/* A text such as "[2, 3]". */
typedef struct shape_text {
    char text[HC_VALUE_MAX_RANK * 48];
} shape_text;

shape_text format_shape(const hcValueInfo *info);
