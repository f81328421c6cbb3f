#include "api/call.h"

#include <stdio.h>

#include "base/log.h"
#include "hccl/hccl_types.h"
#include "tools/tools.h"

static _Thread_local char recent_message[HC_MESSAGE_SIZE + 128];
static _Thread_local int32_t recent_code;

static int32_t acl_code_of(hc_status status) {
    return hc_public_code(HC_LIBRARY_ACL, status);
}

/* It goes before our other constructors, which read the settings too. */
__attribute__((constructor(101))) static void attach_tools(void) {
    hc_tools_attach(acl_code_of);
}

hc_call_slots hc_call_notify_began(const char *name, hc_status *status) {
    hc_call_slots slots = {0};
    HC_NOTIFY(call_began, name, slots.of, status);
    return slots;
}

void hc_call_notify_ended(const char *name, hc_call_slots slots, int32_t code) {
    HC_NOTIFY(call_ended, name, slots.of, code);
}

/* Clients search the text for these. */
static const char *tag_of(int32_t code) {
    bool is_aclnn_argument = code / 1000 == 161;
    bool is_acl_argument = code / 100000 == 1;
    if (code == ACL_ERROR_RT_MEMORY_ALLOCATION) return "EL0004";
    if (code == ACL_ERROR_RT_FFTS_PLUS_TIMEOUT) return "EI0002";
    if (code == HCCL_E_TIMEOUT) return "EI0006";
    if (code <= HCCL_E_RESERVED) return "EI9999";
    if (is_aclnn_argument) return "EZ1001";
    return is_acl_argument ? "EE1001" : "EE9999";
}

void hc_call_record_failure(const char *name, int32_t code) {
    snprintf(recent_message, sizeof recent_message, "%s: %s failed with %d: %s", tag_of(code), name,
             code, hc_message());
    recent_code = code;
    hc_log(ACL_ERROR, "%s", recent_message);
}

void hc_call_record_status(const char *name, hc_status status) {
    if (status != HC_OK) hc_call_record_failure(name, acl_code_of(status));
}

void hc_recent_message_clear(void) {
    recent_message[0] = 0;
}

const char *hc_recent_message(void) {
    return recent_message[0] ? recent_message : NULL;
}

int32_t hc_recent_code(bool clear) {
    int32_t code = recent_code;
    if (clear) recent_code = ACL_SUCCESS;
    return code;
}
