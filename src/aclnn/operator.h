/* An aclnn operator, as scripts/generate_aclnn.py describes it from a line of operators.txt. */
#pragma once

#include "ops/compose/emitter.h"

typedef enum hc_parameter_kind {
    HC_PARAMETER_TENSOR,
    HC_PARAMETER_TENSORS,
    HC_PARAMETER_SCALAR,
    HC_PARAMETER_SCALARS,
    HC_PARAMETER_BOOLS,
    HC_PARAMETER_INTS,
    HC_PARAMETER_FLOATS,
    HC_PARAMETER_TEXT,
    /* The rest are not pointers. */
    HC_PARAMETER_INTEGER,
    HC_PARAMETER_DTYPE,
    HC_PARAMETER_REAL,
} hc_parameter_kind;

/* The type of the field that an input goes to, in its translation's struct of arguments. */
typedef enum hc_field_kind {
    HC_FIELD_NONE, /* the argument is not supported, and must be NULL or 0 */
    HC_FIELD_VALUE,
    HC_FIELD_VALUES,
    HC_FIELD_OPERAND, /* the next of a list of values */
    HC_FIELD_INTS,
    HC_FIELD_REALS,
    HC_FIELD_TEXT,
    HC_FIELD_INTEGER,
    HC_FIELD_REAL,
} hc_field_kind;

typedef struct hc_parameter {
    const char *name;
    hc_parameter_kind kind;
    bool is_read, is_written, is_optional;
    hc_dtypes dtypes; /* of tensors and scalars */
    bool is_image;    /* its format must not put the channels anywhere but second */
    int choices;      /* if not 0: an integer is from 0 to one less than this */
    hc_field_kind field_kind;
    size_t field, output_field; /* offsets in the struct */
} hc_parameter;

typedef union hc_argument {
    const void *pointer; /* a handle, or text */
    int64_t integer;
    double real;
} hc_argument;

enum { HC_MAX_PARAMETERS = 48, HC_MAX_ARGUMENTS_SIZE = 1024 };

typedef struct hc_aclnn_op {
    const char *name;
    size_t parameter_count;
    const hc_parameter *parameters;
    const struct hc_operator_rule *rules; /* the chips', up to one that is empty */
    const void *settings;                 /* the struct before the arguments go in */
    size_t struct_size;
    void (*translate)(hc_emitter *e, const void *arguments);
} hc_aclnn_op;

static inline bool hc_takes_tensors(const hc_parameter *p) {
    return p->kind == HC_PARAMETER_TENSOR || p->kind == HC_PARAMETER_TENSORS;
}

static inline bool hc_takes_pointer(const hc_parameter *p) {
    return p->kind < HC_PARAMETER_INTEGER;
}
