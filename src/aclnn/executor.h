/* An executor: the program that one aclnn call became. It is an hc_object, and takes no lock, so
 * the caller must not rebind it while another thread launches it. */
#pragma once

#include "aclnn/descriptor.h"
#include "aclnn/operator.h"
#include "ops/eager/program.h"

typedef struct hc_executor {
    hc_object object;
    const hc_aclnn_op *op;
    hc_eager_program program;
    bool is_repeatable;
} hc_executor;

/* The first phase of a call. Needs no context, and touches no tensor's data. */
hc_status hc_executor_create(const hc_aclnn_op *op, const hc_argument *arguments,
                             hc_executor **executor);

/* Which tensors an index counts. Those that are NULL count too, and inputs come first. */
typedef enum hc_side { HC_BOTH_SIDES, HC_INPUT_SIDE, HC_OUTPUT_SIDE } hc_side;

/* Finds a list's member, given the list's place among the side's tensor arguments. */
hc_status hc_executor_find_member(const hc_executor *executor, hc_side side, size_t argument,
                                  size_t member, size_t *index);
/* Moves a tensor to other memory, and its descriptor too. Its type and layout cannot change. */
hc_status hc_executor_rebind(hc_executor *executor, hc_side side, size_t index,
                             hc_descriptor *descriptor, void *storage);
