/* Stamps and steps: the older ways to make marks and ranges. */
#include <stdio.h>

#include "acl/acl_prof.h"
#include "api/call.h"
#include "base/alloc.h"
#include "tools/annotate.h"

enum { LONGEST_MESSAGE = 255, DEEPEST = 64 };

typedef struct stamp_object {
    hc_object object;
    uint32_t range; /* of a step that has started */
    char message[LONGEST_MESSAGE + 1];
} stamp_object;

static _Thread_local struct {
    int depth;
    uint32_t ranges[DEEPEST];
} pushed;

static void *create(const char *name) {
    hc_call call = hc_call_begin(name);
    return hc_finish_create(&call, HC_HANDLE_STAMP,
                            hc_object_create(sizeof(stamp_object), hc_free));
}

static void destroy(const char *name, void *handle) {
    hc_call call = hc_call_begin(name);
    hc_finish_destroy(&call, HC_HANDLE_STAMP, handle);
}

void *aclprofCreateStamp(void) {
    return create(__func__);
}

void aclprofDestroyStamp(void *stamp) {
    destroy(__func__, stamp);
}

aclError aclprofSetStampTraceMessage(void *stamp, const char *msg, uint32_t msgLen) {
    hc_call call = hc_call_begin(__func__);
    stamp_object *s = hc_arg(&call, HC_HANDLE_STAMP, stamp);
    HC_NOT_NULL(&call, msg);
    HC_EXPECT(&call, msgLen <= LONGEST_MESSAGE, "msgLen is %u, and the limit is %d", msgLen,
              LONGEST_MESSAGE);
    if (hc_call_ok(&call)) snprintf(s->message, sizeof s->message, "%.*s", (int)msgLen, msg);
    return hc_call_end(&call);
}

aclError aclprofMark(void *stamp) {
    hc_call call = hc_call_begin(__func__);
    const stamp_object *s = hc_arg(&call, HC_HANDLE_STAMP, stamp);
    if (s) hc_annotate_mark(NULL, s->message, NULL);
    return hc_call_end(&call);
}

aclError aclprofPush(void *stamp) {
    hc_call call = hc_call_begin(__func__);
    const stamp_object *s = hc_arg(&call, HC_HANDLE_STAMP, stamp);
    HC_EXPECT(&call, pushed.depth < DEEPEST, "this thread has pushed %d stamps already", DEEPEST);
    return HC_FINISH_SETTING(&call, pushed.ranges[pushed.depth++],
                             hc_annotate_start(NULL, s->message, NULL));
}

aclError aclprofPop(void) {
    hc_call call = hc_call_begin(__func__);
    if (HC_EXPECT(&call, pushed.depth > 0, "this thread has pushed no stamp") == HC_OK)
        hc_annotate_end(pushed.ranges[--pushed.depth]);
    return hc_call_end(&call);
}

aclError aclprofRangeStart(void *stamp, uint32_t *rangeId) {
    hc_call call = hc_call_begin(__func__);
    const stamp_object *s = hc_arg(&call, HC_HANDLE_STAMP, stamp);
    return HC_FINISH_WITH(&call, rangeId, hc_annotate_start(NULL, s->message, NULL));
}

aclError aclprofRangeStop(uint32_t rangeId) {
    hc_call call = hc_call_begin(__func__);
    if (hc_call_ok(&call)) hc_annotate_end(rangeId);
    return hc_call_end(&call);
}

aclprofStepInfo *aclprofCreateStepInfo(void) {
    return create(__func__);
}

void aclprofDestroyStepInfo(aclprofStepInfo *stepinfo) {
    destroy(__func__, stepinfo);
}

aclError aclprofGetStepTimestamp(aclprofStepInfo *stepInfo, aclprofStepTag tag,
                                 aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    stamp_object *step = hc_arg(&call, HC_HANDLE_STAMP, stepInfo);
    hc_stream *s = hc_arg_stream(&call, stream);
    if (HC_EXPECT(&call, (unsigned)tag <= ACL_STEP_END, "%d is not a step tag", tag) == HC_OK) {
        hc_annotate_end(step->range);
        step->range = tag == ACL_STEP_START ? hc_annotate_start(NULL, "step", s) : 0;
    }
    return hc_call_end(&call);
}
