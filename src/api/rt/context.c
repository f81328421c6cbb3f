#include "api/call.h"
#include "runtime/process.h"

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, context);
    HC_STEP(&call, hc_device_check(deviceId));
    return HC_FINISH(&call, hc_context_create(call.thread, deviceId, context));
}

aclError aclrtDestroyContext(aclrtContext context) {
    hc_call call = hc_call_begin(__func__);
    hc_context *c = hc_arg(&call, HC_HANDLE_CONTEXT, context);
    return HC_FINISH(&call, hc_context_destroy(c));
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    hc_call call = hc_call_begin(__func__);
    hc_context *c = hc_arg(&call, HC_HANDLE_CONTEXT, context);
    return HC_FINISH(&call, hc_context_make_current(call.thread, c));
}

aclError aclrtGetCurrentContext(aclrtContext *context) {
    hc_call call = hc_call_begin(__func__);
    hc_context *current = hc_arg_context(&call);
    return HC_FINISH_WITH(&call, context, current->handle);
}

aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active) {
    hc_call call = hc_call_begin(__func__);
    HC_STEP(&call, hc_device_check(deviceId));
    if (flags) *flags = 0;
    return HC_FINISH_WITH(&call, active, hc_device_is_active(deviceId));
}

/* Results here are always deterministic, so the options need only be remembered. */
static aclError set_option(hc_call *call, _Atomic int64_t *options, aclSysParamOpt opt,
                           int64_t value) {
    HC_EXPECT(call, (unsigned)opt < HC_OPTION_COUNT, "%d is not an option", opt);
    HC_EXPECT(call, value == 0 || value == 1, "the value is %lld, and must be 0 or 1",
              (long long)value);
    if (options && hc_call_ok(call)) options[opt] = value + 1;
    return hc_call_end(call);
}

static aclError get_option(hc_call *call, _Atomic int64_t *options, aclSysParamOpt opt,
                           int64_t *value) {
    HC_EXPECT(call, (unsigned)opt < HC_OPTION_COUNT, "%d is not an option", opt);
    HC_STEP(call, options && options[opt]
                      ? HC_OK
                      : hc_fail(HC_OPTION_NOT_SET, "option %d has not been set", opt));
    return HC_FINISH_WITH(call, value, options[opt] - 1);
}

aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
    hc_call call = hc_call_begin(__func__);
    return set_option(&call, hc_process_options, opt, value);
}

aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
    hc_call call = hc_call_begin(__func__);
    return get_option(&call, hc_process_options, opt, value);
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    return set_option(&call, context ? context->options : NULL, opt, value);
}

aclError aclrtCtxGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
    hc_call call = hc_call_begin(__func__);
    hc_context *context = hc_arg_context(&call);
    return get_option(&call, context ? context->options : NULL, opt, value);
}
