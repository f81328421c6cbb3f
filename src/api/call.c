#include "api/call.h"

#include <stdio.h>

#include "base/log.h"
#include "hccl/hccl_types.h"
#include "memory/budget.h"

static _Thread_local char recent_message[HC_MESSAGE_SIZE + 128];
static _Thread_local hc_status recent_status;

/* Clients search the text for these. */
static const char *tag_of(hc_status status) {
    if (status == HC_DEVICE_FULL) return "EL0004";
    if (status == ACL_ERROR_RT_FFTS_PLUS_TIMEOUT) return "EI0002";
    if (status == HCCL_E_TIMEOUT) return "EI0006";
    if (status <= HCCL_E_RESERVED) return "EI9999";
    if (status / 1000 == 161) return "EZ1001";
    return status / 100000 == 1 ? "EE1001" : "EE9999";
}

void hc_call_record_failure(const char *name, hc_status status) {
    snprintf(recent_message, sizeof recent_message, "%s: %s failed with %d: %s", tag_of(status),
             name, status, hc_message());
    recent_status = status;
    hc_log(ACL_ERROR, "%s", recent_message);
}

const char *hc_recent_message(void) {
    return recent_message[0] ? recent_message : NULL;
}

hc_status hc_recent_status(bool clear) {
    hc_status status = recent_status;
    if (clear) recent_status = HC_OK;
    return status;
}
