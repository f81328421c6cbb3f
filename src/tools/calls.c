#include "tools/calls.h"

#include "base/settings.h"
#include "tools/check/check.h"
#include "tools/fault.h"

bool hc_calls_are_watched;
int32_t (*hc_tool_code_of)(hc_status status);

void hc_tools_attach(int32_t code_of(hc_status)) {
    hc_tool_code_of = code_of;
    hc_check_restore_variables();
    const hc_tool_settings *tools = hc_tool_settings_get();
    hc_check_attach();
    if (tools->faults) hc_faults_attach(tools->faults);
    hc_calls_are_watched = hc_is_checking || tools->faults;
}

hc_status hc_watched_call_begin(const char *name) {
    if (hc_is_checking) hc_check_call_begin(name);
    return hc_fault_for_call(name);
}

void hc_watched_call_end(hc_status status) {
    if (hc_is_checking) hc_check_call_end(status);
}
