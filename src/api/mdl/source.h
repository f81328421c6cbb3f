/* The two ways in which a call is given an .om file. Each gives a reference, or NULL. */
#pragma once

#include "api/call.h"
#include "graph/exec/catalog.h"

static inline hc_om *hc_arg_om_file(hc_call *call, const char *modelPath) {
    hc_om *om = NULL;
    HC_NOT_NULL(call, modelPath);
    HC_STEP(call, hc_om_open_file(modelPath, &om));
    return om;
}

static inline hc_om *hc_arg_om_memory(hc_call *call, const void *model, size_t size) {
    hc_om *om = NULL;
    HC_NOT_NULL(call, model);
    HC_STEP(call, hc_om_open_memory(model, size, &om));
    return om;
}
