#include "runtime/capture.h"

#include <stdio.h>
#include <string.h>

#include "api/call.h"
#include "base/file.h"
#include "base/rules.h"
#include "runtime/replay.h"

static void arg_mode(hc_call *call, aclmdlRICaptureMode mode) {
    HC_EXPECT(call, (unsigned)mode <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED, "%d is not a capture mode",
              mode);
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    arg_mode(&call, mode);
    return HC_FINISH(&call, hc_capture_begin(s, call.thread, mode));
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    HC_NOT_NULL(&call, modelRI);
    return HC_FINISH(&call, hc_capture_end(s, call.thread, modelRI));
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status,
                                aclmdlRI *modelRI) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_any_stream(&call, stream);
    HC_STEP(&call, hc_rule_check(&hc_rule_capture_info, false, "that was asked of stream %u",
                                 s->timeline.id));
    aclmdlRI unwanted;
    return HC_FINISH_WITH(&call, status, hc_capture_status(s, modelRI ? modelRI : &unwanted));
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, mode);
    if (mode) arg_mode(&call, *mode);
    if (hc_call_ok(&call)) {
        aclmdlRICaptureMode previous = call.thread->capture_mode;
        call.thread->capture_mode = *mode;
        *mode = previous;
    }
    return hc_call_end(&call);
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_recording *recording = hc_arg(&call, HC_HANDLE_RECORDING, modelRI);
    hc_stream *s = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, hc_replay_launch(recording, s));
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
    hc_call call = hc_call_begin(__func__);
    hc_recording *recording = hc_arg(&call, HC_HANDLE_RECORDING, modelRI);
    return HC_FINISH(&call, hc_recording_destroy(recording));
}

aclError aclmdlRIDestroyRegisterCallback(aclmdlRI modelRI, aclrtCallback callback, void *userData) {
    hc_call call = hc_call_begin(__func__);
    hc_recording *recording = hc_arg(&call, HC_HANDLE_RECORDING, modelRI);
    HC_NOT_NULL(&call, callback);
    return HC_FINISH(&call, hc_recording_on_destroy(recording, callback, userData));
}

aclError aclmdlRICaptureTaskGrpBegin(aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, hc_capture_group_begin(s));
}

aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp *handle) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    HC_NOT_NULL(&call, handle);
    return HC_FINISH(&call, hc_capture_group_end(s, handle));
}

aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream stream, aclrtTaskGrp handle) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    hc_segment *group = hc_arg(&call, HC_HANDLE_TASK_GROUP, handle);
    return HC_FINISH(&call, hc_capture_update_begin(s, group));
}

aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    return HC_FINISH(&call, hc_capture_update_end(s));
}

/* To standard error if there is no path. */
static aclError print_graph(hc_call *call, aclmdlRI modelRI, const char *path) {
    hc_recording *recording = hc_arg(call, HC_HANDLE_RECORDING, modelRI);
    char *text = NULL;
    HC_STEP(call, hc_recording_to_json(recording, &text));
    if (text && !path) fputs(text, stderr);
    if (text && path) call->status = hc_file_replace(path, text, strlen(text));
    hc_free(text);
    return hc_call_end(call);
}

aclError aclmdlRIDebugPrint(aclmdlRI modelRI) {
    hc_call call = hc_call_begin(__func__);
    return print_graph(&call, modelRI, NULL);
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char *path, uint32_t flags) {
    hc_call call = hc_call_begin(__func__);
    HC_NOT_NULL(&call, path);
    HC_EXPECT(&call, flags == 0, "flags is %u, and must be 0", flags);
    return print_graph(&call, modelRI, path);
}
