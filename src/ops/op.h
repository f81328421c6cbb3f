/* An operator is defined once, either by a kernel or as a composite of others (compose/). Names and
 * meanings follow ONNX where it has the operator. operators.h lists them all.
 *
 * A kernel is one operator applied to particular shapes:
 *   1. hc_kernel_create infers the outputs, with the strides that the operator likes best;
 *   2. the caller may change any output's strides or type, in `operands`;
 *   3. hc_kernel_plan chooses how to run, and sizes the workspace;
 *   4. hc_kernel_run may then be called any number of times, from any thread.
 *
 * A kernel is an hc_object. Each step fails with HC_INVALID or HC_UNSUPPORTED and a message that
 * does not name the operator, which is left to the caller. Only a run blocks. */
#pragma once

#include "ops/attrs.h"
#include "ops/tensor.h"

typedef struct hc_op hc_op;
typedef struct hc_kernel hc_kernel;
typedef struct hc_emitter hc_emitter;
typedef struct hc_operation hc_operation;

/* Where one run's operands are: inputs, outputs, then the workspace. */
typedef struct hc_args {
    const hc_kernel *kernel;
    const hc_access *accesses;
} hc_args;

enum { HC_ANY_COUNT = 1 << 20 };

#define HC_INPUT(index) (1U << (index))

struct hc_op {
    const char *name;
    int min_inputs, max_inputs;
    int max_outputs;  /* 0 means 1 */
    hc_dtypes dtypes; /* that the first input may have. A composite may leave it 0, for any. */
    const char *attributes; /* as for hc_attrs_check */
    unsigned shape_inputs;  /* HC_INPUT(i) is a constant that decides a shape. No run reads it. */
    bool ignores_values;    /* of its shape inputs: it needs only their shapes */
    int variant;            /* for functions that serve several operators */

    /* ---- With a kernel ---- */
    bool is_random;
    bool works_in_place; /* an output may be the very same view as an input */
    size_t state_size;
    hc_status (*infer)(hc_kernel *k);
    hc_status (*plan)(hc_kernel *k);       /* optional; not called if all outputs are empty */
    hc_status (*run)(const hc_args *args); /* likewise. Allocates nothing. */
    /* The arithmetic operations in a run. Needed only if they can far outnumber the elements. */
    double (*cost)(const hc_kernel *k);

    /* ---- As a composite ---- */
    hc_status (*compose)(hc_emitter *e, hc_operation *c);
    bool widens;          /* it is given float32 for 16-bit floats, and its results round once */
    const hc_op *extends; /* the kernel of the same name, which does a part of what this does */
    int body_count;       /* of subgraphs, which only a graph can give it */
};

static inline bool hc_has_kernel(const hc_op *op) {
    return op->infer;
}

static inline bool hc_is_shape_input(const hc_op *op, int input) {
    return input < 32 && (op->shape_inputs & HC_INPUT(input));
}

/* How many of the first inputs may not be absent. */
static inline int hc_required_inputs(const hc_op *op, int input_count) {
    return op->max_inputs == HC_ANY_COUNT ? HC_MAX(input_count, op->min_inputs) : op->min_inputs;
}

/* What can be checked with no tensor in sight: the counts and the attributes. */
hc_status hc_op_check(const hc_op *op, hc_attrs attrs, int input_count, int output_count);

/* A constant input that the kernel wants in a form of its own, made once. */
typedef struct hc_packing {
    int input;
    size_t size; /* 0 if there is none */
    hc_status (*pack)(const hc_kernel *k, void *destination);
    uint64_t form; /* equal for kernels that would pack one view alike */
} hc_packing;

/* A staged operand is copied through the workspace, in the type and order that the kernel wants. */
typedef struct hc_staging {
    bool is_staged;
    size_t offset;
} hc_staging;

enum { HC_NO_INPUT = -1 };

struct hc_kernel {
    hc_object object;
    const hc_op *op;
    hc_attrs attrs; /* the caller's, so only infer may read them */
    int input_count, output_count;
    hc_tensor *operands; /* as the caller has them: inputs, then outputs */
    hc_tensor *in, *out; /* as the operator sees them, which differs for staged ones */
    hc_staging *staging; /* for each operand */
    void *state;
    size_t workspace;

    /* The caller sets these before planning. */
    bool may_pack;         /* it will honour `packing` */
    bool may_specialize;   /* special shapes of product may use kernels of their own */
    bool may_use_winograd; /* with packed weights */
    bool may_use_bfloat16; /* for the factors of a product with packed weights */

    /* From infer: the output's suggested strides, this far into the first input, are the result. */
    bool is_view;
    int64_t view_offset;
    /* From infer or plan: an input that is best given as the first output's memory. */
    int overwrites;
    bool only_replaces; /* some elements of that input, and computes with none of them */
    /* From plan. */
    hc_packing packing;
};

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
/* About how many arithmetic operations a run takes. A multiplication and an addition are two. */
double hc_kernel_cost(const hc_kernel *k);
