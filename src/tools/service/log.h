/* The service tracer's log, which has a form and a level variable of its own. */
#pragma once

#include "acl/acl_base.h"
#include "base/status.h"

void hc_service_log(aclLogLevel level, const char *format, ...) HC_PRINTF(2, 3);
