/* The failures of dumping. They lie above the statuses of faults and of chips' rules. */
#pragma once

#include "base/status.h"

#define HC_BAD_DUMP_CONFIG ((hc_status)(1 << 24))
#define HC_ALREADY_DUMPING ((hc_status)(HC_BAD_DUMP_CONFIG + 1))
#define HC_NOT_DUMPING ((hc_status)(HC_BAD_DUMP_CONFIG + 2))
