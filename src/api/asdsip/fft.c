/* What torch_npu looks up in libasdsip.so. Without it, its FFTs are products with tables that it
 * builds on the host. No header declares these. Its C++ references are pointers here. */
#include "aclnn/fft.h"

#include "api/aclnn_call.h"
#include "base/alloc.h"

enum { FORWARD = 0x10, BACKWARD = 0x11 };
enum { ALONG_ROWS = 0x10 };

int asdFftCreate(void **handle) {
    hc_call call = hc_aclnn_begin(__func__);
    HC_NOT_NULL(&call, handle);
    hc_fft_plan *plan = hc_call_ok(&call) ? hc_object_create(sizeof *plan, hc_free) : NULL;
    return HC_FINISH(&call, plan ? hc_handle_open(HC_HANDLE_FFT_PLAN, plan, handle) : HC_NO_MEMORY);
}

int asdFftDestroy(void *handle) {
    hc_call call = hc_aclnn_begin(__func__);
    if (hc_arg(&call, HC_HANDLE_FFT_PLAN, handle)) hc_fft_retire(handle);
    return hc_call_end(&call);
}

int asdFftMakePlan1D(void *handle, int64_t fftSize, int fftType, int direction, int64_t batchSize,
                     int dimType) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_fft_plan *plan = hc_arg(&call, HC_HANDLE_FFT_PLAN, handle);
    HC_EXPECT(&call, plan->points == 0, "the plan has been made already");
    HC_EXPECT(&call, fftSize > 0 && batchSize >= 0, "there cannot be %lld signals of %lld points",
              (long long)batchSize, (long long)fftSize);
    HC_EXPECT(&call, fftType >= HC_FFT_C2C && fftType <= HC_FFT_R2C, "fftType %#x is not supported",
              fftType);
    HC_EXPECT(&call, direction == FORWARD || direction == BACKWARD, "direction cannot be %#x",
              direction);
    HC_EXPECT(&call, dimType == ALONG_ROWS, "dimType %#x is not supported", dimType);
    if (!hc_call_ok(&call)) return hc_call_end(&call);

    plan->points = fftSize;
    plan->signals = batchSize;
    plan->kind = (hc_fft_kind)fftType;
    plan->is_inverse = direction == BACKWARD;
    return hc_call_end(&call);
}

/* We bring our own. torch_npu may set the next transform's before its queue has launched this
 * one. */
int asdFftGetWorkspaceSize(void *handle, size_t *workSize) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_arg(&call, HC_HANDLE_FFT_PLAN, handle);
    return HC_FINISH_WITH(&call, workSize, 0);
}

int asdFftSetWorkspace(void *handle, void *workspace) {
    (void)workspace;
    hc_call call = hc_aclnn_begin(__func__);
    hc_arg(&call, HC_HANDLE_FFT_PLAN, handle);
    return hc_call_end(&call);
}

int asdFftSetStream(void *handle, void *stream) {
    hc_call call = hc_aclnn_begin(__func__);
    hc_fft_plan *plan = hc_arg(&call, HC_HANDLE_FFT_PLAN, handle);
    hc_arg_any_stream(&call, stream);
    return HC_FINISH_SETTING(&call, plan->stream, stream);
}

int asdFftSynchronize(void *handle) {
    hc_call call = hc_aclnn_begin(__func__);
    const hc_fft_plan *plan = hc_arg(&call, HC_HANDLE_FFT_PLAN, handle);
    void *stream = plan ? plan->stream : NULL;
    int code = hc_call_end(&call);
    return code ? code : aclrtSynchronizeStream(stream);
}

static int execute(const char *name, hc_fft_kind kind, void *handle, const aclTensor *in,
                   const aclTensor *out) {
    hc_call call = hc_aclnn_begin(name);
    const hc_fft_plan *plan = hc_arg(&call, HC_HANDLE_FFT_PLAN, handle);
    HC_EXPECT(&call, plan->kind == kind, "the plan was not made for this kind of transform");
    hc_stream *stream = hc_arg_stream(&call, plan ? plan->stream : NULL);
    return HC_FINISH(&call, hc_fft_launch(plan, in, out, stream));
}

int asdFftExecC2C(void *handle, const aclTensor *inData, const aclTensor *outData) {
    return execute(__func__, HC_FFT_C2C, handle, inData, outData);
}

int asdFftExecC2R(void *handle, const aclTensor *inData, const aclTensor *outData) {
    return execute(__func__, HC_FFT_C2R, handle, inData, outData);
}

int asdFftExecR2C(void *handle, const aclTensor *inData, const aclTensor *outData) {
    return execute(__func__, HC_FFT_R2C, handle, inData, outData);
}
