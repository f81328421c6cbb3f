#include "tools/tools.h"

#include "base/settings.h"
#include "tools/check/check.h"
#include "tools/fault.h"
#include "tools/profile.h"

int32_t (*hc_tool_code_of)(hc_status status);

void hc_tools_attach(int32_t code_of(hc_status)) {
    hc_tool_code_of = code_of;
    hc_check_restore_variables();

    const hc_tool_settings *settings = hc_tool_settings_get();
    hc_check_attach();
    if (settings->faults) hc_faults_attach(settings->faults);
    if (settings->folder) hc_profile_attach();
}
