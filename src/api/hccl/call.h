/* What the entry points of libhccl.so share. */
#pragma once

#include "api/call.h"
#include "comm/submit.h"
#include "hccl/hccl.h"

static inline hc_call hc_hccl_begin(const char *name) {
    return hc_call_begin_in(HC_LIBRARY_HCCL, name);
}
