/* What the entry points of libhccl.so share. */
#pragma once

#include "api/call.h"
#include "comm/submit.h"
#include "hccl/hccl.h"
#include "memory/budget.h"

static inline hc_call hc_hccl_begin(const char *name) {
    return hc_call_begin_with(name, HCCL_E_PTR, HCCL_E_PARA);
}

/* The layers below comm/ fail with ACL's codes. */
static inline HcclResult hc_hccl_end(hc_call *call) {
    if (call->status == HC_INVALID) call->status = HCCL_E_PARA;
    if (call->status == HC_NO_MEMORY || call->status == HC_DEVICE_FULL)
        call->status = HCCL_E_MEMORY;
    if (call->status == ACL_ERROR_RT_RESOURCE_ALLOC_FAIL) call->status = HCCL_E_UNAVAIL;
    if (call->status > HCCL_E_RESERVED) call->status = HCCL_E_RUNTIME;
    return (HcclResult)hc_call_end(call);
}

#define HC_HCCL_FINISH(call, expression) (HC_STEP(call, expression), hc_hccl_end(call))
#define HC_HCCL_EXPECT(call, condition, ...)                                                       \
    HC_STEP(call, (condition) ? HC_OK : hc_fail(HCCL_E_PARA, __VA_ARGS__))
#define HC_HCCL_FINISH_WITH(call, pointer, value)                                                  \
    (HC_NOT_NULL(call, pointer), hc_call_ok(call) ? (void)(*(pointer) = (value)) : (void)0,        \
     hc_hccl_end(call))
