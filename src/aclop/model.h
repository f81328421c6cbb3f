/* Single-operator models: the operators that a program has declared, and so may run with
 * aclopExecuteV2. A model is only a description. Its kernels are planned when it first runs. Any
 * thread may call these. */
#pragma once

#include "aclop/call.h"

/* Compiles a declaration, as far as its shapes are known, and keeps nothing. */
hc_status hc_aclop_model_check(const hc_aclop_call *declared);
/* Checks a declaration, and keeps it for the life of the process. Takes over the arena, which holds
 * all that it points to, on failure too. */
hc_status hc_aclop_model_add(const hc_aclop_call *declared, hc_arena *arena);
/* Fails with HC_UNKNOWN_OPERATOR unless some model fits the call. */
hc_status hc_aclop_model_require(const hc_aclop_call *call);
