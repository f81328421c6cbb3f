/* Reading a call's arguments out of their handles, which the caller may destroy afterwards. */
#pragma once

#include "aclnn/operator.h"
#include "base/handle.h"
#include "ops/eager/program.h"

typedef struct hc_aclnn_call {
    const hc_aclnn_op *op;
    const hc_argument *arguments;
    hc_eager_program *program;
    /* From hc_arguments_bind, for each parameter that takes tensors. */
    struct hc_argument_bindings {
        size_t first_input, first_output, count;
    } bindings[HC_MAX_PARAMETERS];
} hc_aclnn_call;

/* For a parameter that takes a handle. */
hc_handle_kind hc_parameter_handle_kind(const hc_parameter *p);

/* Gives the program a binding for each tensor, even one that is NULL: the inputs, then the
 * outputs. */
hc_status hc_arguments_bind(hc_aclnn_call *call);
/* Fills in the translation's struct. What it points to lasts as long as the emitter. */
void hc_arguments_decode(const hc_aclnn_call *call, hc_emitter *e, void *decoded);
/* Adds all the arguments and their values to the failure's message. They have been bound. */
void hc_arguments_explain(const hc_aclnn_call *call);
