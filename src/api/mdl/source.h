/* The two ways in which a call is given an .om file. Each gives a reference, or NULL. */
#pragma once

#include "api/call.h"
#include "base/settings.h"
#include "graph/exec/catalog.h"

static inline hc_om *hc_arg_om_file(hc_call *call, const char *modelPath) {
    hc_om *om = NULL;
    HC_NOT_NULL(call, modelPath);
    HC_STEP(call, hc_om_open_file(modelPath, &om));
    return om;
}

/* A 310B board has one memory, and programs for it stage their files in device memory. Under the
 * checker, nothing is mapped at such an address. */
static inline const void *hc_reachable_on_a_board(const void *address, size_t size) {
    hc_place place;
    if (hc_settings_get()->soc->family != HC_SOC_310B) return address;
    if (hc_place_open_device(address, size, &place) != HC_OK) return address;

    const void *data = hc_place_data(place);
    hc_place_close(&place);
    return data;
}

static inline hc_om *hc_arg_om_memory(hc_call *call, const void *model, size_t size) {
    hc_om *om = NULL;
    HC_NOT_NULL(call, model);
    if (hc_call_ok(call)) model = hc_reachable_on_a_board(model, size);
    HC_STEP(call, hc_om_open_memory(model, size, &om));
    return om;
}
