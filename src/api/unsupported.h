/* For functions that exist only because a client binds them as it loads. scripts/coverage.py lists
 * them. */
#pragma once

#include "api/call.h"

#define HC_NO_DEVICE_CODE "code that was compiled for an AI core cannot run on a CPU"

/* The arguments after the reason are ignored. */
static inline int32_t hc_refuse_call(const char *name, const char *reason, ...) {
    hc_call call = hc_call_begin(name);
    return HC_FINISH(&call, hc_fail(HC_UNSUPPORTED_CALL, "%s", reason));
}
