/* The one place where a status becomes a code that a program sees. Nothing here fails or blocks. */
#pragma once

#include "base/status.h"

/* Each of these has its own family of codes. */
typedef enum hc_library { HC_LIBRARY_ACL, HC_LIBRARY_ACLNN, HC_LIBRARY_HCCL } hc_library;

/* 0 for HC_OK, and for nothing else. */
int32_t hc_public_code(hc_library library, hc_status status);
