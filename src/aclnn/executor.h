/* An executor: the program that one aclnn call became, and where its tensors now are. */
#pragma once

#include "aclnn/descriptor.h"
#include "aclnn/operator.h"
#include "ops/program.h"

/* The program's slots. A constant's offset is its address. Binding i is slot FIRST_BINDING + i. */
enum { HC_CONSTANT_SLOT, HC_WORKSPACE_SLOT, HC_FIRST_BINDING };
enum { HC_WORKSPACE_ALIGNMENT = 64 };

/* One tensor, as an input or as an output. One that is changed in place has a binding of each. */
typedef struct hc_bound_tensor {
    const hc_parameter *parameter;
    size_t member; /* its place in a list */
    const void *handle;
    hc_tensor view; /* absent for a NULL argument */
    aclFormat format;
    char *storage;
    int64_t start;  /* in bytes */
    bool is_copied; /* an output overlaps this input, so the program starts by saving it */
} hc_bound_tensor;

typedef struct hc_executor {
    hc_object object;
    const hc_aclnn_op *op;
    hc_program *program;
    size_t workspace;
    bool is_repeatable;
    size_t input_count;
    HC_VECTOR(hc_bound_tensor) bindings; /* the inputs come first */
} hc_executor;

hc_status hc_executor_create(const hc_aclnn_op *op, const hc_argument *arguments,
                             hc_executor **executor);

/* Bindings from `first` up to `end`. */
typedef struct hc_binding_range {
    size_t first, end;
} hc_binding_range;

/* Finds a list's member by the list's place among the tensor arguments in the range. */
hc_status hc_executor_find_member(const hc_executor *executor, hc_binding_range range,
                                  size_t argument, size_t member, size_t *index);
/* `index` counts within the range. Moves the descriptor too. */
hc_status hc_executor_rebind(hc_executor *executor, hc_binding_range range, size_t index,
                             hc_descriptor *descriptor, void *storage);

/* A task that holds the memory as it is bound now. */
hc_status hc_executor_launch(const hc_executor *executor, void *workspace, size_t size,
                             hc_task **task);

/* An input that a step would read after some step had begun to overwrite it, or NULL. */
hc_bound_tensor *hc_executor_find_overlap(const hc_executor *executor,
                                          const hc_bound_tensor **output);
