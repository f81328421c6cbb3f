/* An aclnn operator, as the build generates it from a line of operators.txt. */
#pragma once

#include "ops/attrs.h"

typedef enum hc_parameter_kind {
    HC_PARAMETER_TENSOR,
    HC_PARAMETER_TENSORS,
    HC_PARAMETER_SCALAR,
    HC_PARAMETER_BOOLS, /* which translations see as integers */
    HC_PARAMETER_INTS,
    HC_PARAMETER_WHOLE,
    HC_PARAMETER_DTYPE,
    HC_PARAMETER_REAL,
    HC_PARAMETER_TEXT,
} hc_parameter_kind;

static inline bool hc_parameter_is_pointer(hc_parameter_kind kind) {
    return kind <= HC_PARAMETER_INTS || kind == HC_PARAMETER_TEXT;
}

typedef struct hc_parameter {
    const char *name;
    hc_parameter_kind kind;
    bool is_read, is_written, is_optional;
} hc_parameter;

typedef union hc_argument {
    const void *pointer; /* a handle, or text */
    int64_t whole;
    double real;
} hc_argument;

typedef struct hc_builder hc_builder;
typedef void hc_translation(hc_builder *b);

enum { HC_MAX_PARAMETERS = 48 };

typedef struct hc_aclnn_op {
    const char *name;
    hc_translation *translate;
    const char *word; /* for a translation that serves many: mostly the table's operator */
    hc_attrs fixed;   /* and attributes for it */
    size_t parameter_count;
    const hc_parameter *parameters;
} hc_aclnn_op;
