/* From a call to an eager program. Nothing here needs a context, or touches device memory. */
#pragma once

#include "aclop/type.h"
#include "ops/eager/program.h"

/* An hc_object, which never changes once it is made. */
typedef struct hc_aclop_compiled {
    hc_object object;
    /* It has a binding for each input and then each output, which has the result's shape if the
     * caller's was unknown. Their storage is that of the call that it was compiled for. */
    hc_eager_program program;
} hc_aclop_compiled;

/* The call has passed hc_aclop_type_check, and its shape inputs are constants. The result serves
 * any call that differs only in its addresses, if its outputs overlap its inputs in the same
 * way. */
hc_status hc_aclop_compile(const hc_aclop_type *type, const hc_aclop_call *call,
                           hc_aclop_compiled **compiled);
