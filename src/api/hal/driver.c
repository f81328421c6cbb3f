/* What torch_npu's profiler asks of the driver. */
#include "api/call.h"

/* The oldest version, which tells a client not to expect the device's own clock. */
int32_t halGetAPIVersion(int32_t *version) {
    hc_call call = hc_call_begin(__func__);
    return HC_FINISH_WITH(&call, version, 0);
}
