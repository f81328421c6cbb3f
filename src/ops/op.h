/* The operator table. An operator is defined once, here, and ONNX import, the graph builder and
 * aclnn only translate into it. Names and meanings follow ONNX where it has the operator.
 *
 * A kernel is one operator applied to particular shapes:
 *   1. hc_kernel_create infers the outputs, with the strides that the operator likes best;
 *   2. the caller may change any output's strides or type, in `operands`;
 *   3. hc_kernel_plan chooses how to run, and sizes the workspace;
 *   4. hc_kernel_run may then be called any number of times, from any thread. */
#pragma once

#include "ops/attrs.h"
#include "ops/tensor.h"

typedef struct hc_kernel hc_kernel;

/* Where one run's operands are: inputs, outputs, then the workspace. */
typedef struct hc_args {
    const hc_kernel *kernel;
    const hc_access *accesses;
} hc_args;

enum { HC_ANY_COUNT = 1 << 20 };

typedef struct hc_op {
    const char *name;
    int min_inputs, max_inputs;
    int max_outputs;        /* 0 means 1 */
    uint32_t dtypes;        /* that the first input may have */
    const char *attributes; /* as for hc_attrs_check */
    unsigned shape_inputs;  /* bit i: input i matters only to infer, and is not there at run time */
    bool ignores_values;    /* of its shape inputs: it needs only their shapes */
    bool is_random;
    bool works_in_place; /* an output may be the very same view as an input */
    size_t state_size;
    int variant; /* for functions that serve several operators */
    hc_status (*infer)(hc_kernel *k);
    hc_status (*plan)(hc_kernel *k);       /* optional; not called if all outputs are empty */
    hc_status (*run)(const hc_args *args); /* likewise. Allocates nothing. */
} hc_op;

static inline bool hc_is_shape_input(const hc_op *op, int input) {
    return input < 32 && op->shape_inputs >> input & 1;
}

const hc_op *hc_op_find(const char *name);
/* NULL past the end. */
const hc_op *hc_op_at(size_t index);

/* A constant input that the kernel wants in a form of its own, made once. */
typedef struct hc_packing {
    int input;
    size_t size; /* 0 if there is none */
    hc_status (*pack)(const hc_kernel *k, void *destination);
    uint64_t form; /* equal for kernels that would pack one view alike */
} hc_packing;

struct hc_kernel {
    hc_object object;
    hc_arena arena;
    const hc_op *op;
    hc_attrs attrs; /* the caller's, so only good until planning is over */
    int input_count, output_count;
    hc_tensor *operands; /* as the caller has them: inputs, then outputs */
    hc_tensor *in, *out; /* as the operator sees them, which differs for staged ones */
    size_t *staged_at;   /* for each operand: 1 + its offset in the workspace, or 0 */
    void *state;
    size_t workspace;
    bool may_pack;         /* the caller will honour `packing` */
    bool may_specialize;   /* special shapes of product may use kernels of their own */
    bool may_use_winograd; /* with packed weights */
    bool may_use_bfloat16; /* for the factors of a product with packed weights */
    hc_packing packing;
    /* From infer: the output's suggested strides, this far into the first input, are the result. */
    bool is_view;
    int64_t view_offset;
    /* From infer: about how many steps a run takes, if that can far exceed the operands' sizes. */
    double steps;
    /* From plan: an input that is best given as the first output's memory, or -1. */
    int overwrites;
};

/* What can be checked with no tensor in sight: the counts and the attributes. */
hc_status hc_op_check(const hc_op *op, hc_attrs attrs, int input_count, int output_count);

/* How many of the first inputs may not be absent. */
static inline int hc_required_inputs(const hc_op *op, int input_count) {
    return op->max_inputs == HC_ANY_COUNT ? HC_MAX(input_count, op->min_inputs) : op->min_inputs;
}

hc_status hc_kernel_create(const hc_op *op, hc_attrs attrs, const hc_tensor *inputs,
                           int input_count, int output_count, hc_kernel **kernel);
hc_status hc_kernel_plan(hc_kernel *k);
hc_status hc_kernel_run(const hc_kernel *k, const hc_access *accesses);
/* Makes what `packing` describes, which each run must then be given in place of that input. */
hc_status hc_kernel_pack(const hc_kernel *k, void *destination);

static inline int hc_operand_count(const hc_kernel *k) {
    return k->input_count + k->output_count;
}

static inline hc_tensor *hc_kernel_output(const hc_kernel *k, int index) {
    return &k->operands[k->input_count + index];
}

/* Whether a run touches the operand. Index hc_operand_count is the workspace. */
bool hc_kernel_uses(const hc_kernel *k, int operand);
/* Fills in all of an operand's access but its place. */
void hc_kernel_describe(const hc_kernel *k, int operand, hc_access *access);
