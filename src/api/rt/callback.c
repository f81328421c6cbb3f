#include "runtime/callback.h"
#include "api/call.h"

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    HC_EXPECT(&call, threadId, "threadId is 0, and must be a pthread_t");
    return HC_FINISH(&call, hc_callback_subscribe(threadId, s));
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, hc_callback_unsubscribe(threadId, s));
}

aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
                             aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    HC_NOT_NULL(&call, fn);
    HC_EXPECT(&call, (unsigned)blockType <= ACL_CALLBACK_BLOCK, "%d is not a block type",
              blockType);
    return HC_FINISH(
        &call, hc_callback_launch_subscribed(s, fn, userData, blockType == ACL_CALLBACK_BLOCK));
}

aclError aclrtProcessReport(int32_t timeout) {
    hc_call call = hc_call_begin(__func__);
    int64_t deadline = hc_arg_deadline(&call, timeout);
    aclError code = HC_FINISH(&call, hc_callback_process(deadline));
    pthread_testcancel(); /* programs end a thread that loops on this with pthread_cancel */
    return code;
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc func, void *args) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    HC_NOT_NULL(&call, func);
    return HC_FINISH(&call, hc_callback_launch(s, func, args));
}
