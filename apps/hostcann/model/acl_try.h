#pragma once

#include "acl/acl.h"
#include "base/status.h"

/* As HC_TRY, for a call of AscendCL. A failure takes AscendCL's message. */
#define ACL_TRY(call) HC_REQUIRE((call) == ACL_SUCCESS, HC_INVALID, "%s", aclGetRecentErrMsg())
