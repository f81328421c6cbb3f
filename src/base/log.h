/* Log lines on standard error, chosen by ASCEND_GLOBAL_LOG_LEVEL. Any thread may log. */
#pragma once

#include "acl/acl_base.h"
#include "base/status.h"

void hc_log(aclLogLevel level, const char *format, ...) HC_PRINTF(2, 3);
/* For a program with a flag that overrides the variable. */
void hc_log_set_level(int level);
