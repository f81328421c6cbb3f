/* The plans of libasdsip.so, the signal library on which torch_npu runs one-dimensional FFTs. */
#pragma once

#include "aclnn/descriptor.h"
#include "runtime/stream.h"

typedef enum hc_fft_kind { HC_FFT_C2C = 0x10, HC_FFT_C2R, HC_FFT_R2C } hc_fft_kind;

/* An hc_object. Only its stream changes once it is made. */
typedef struct hc_fft_plan {
    hc_object object;
    int64_t points, signals; /* no points until it is made */
    hc_fft_kind kind;
    bool is_inverse;
    void *_Atomic stream; /* a handle */
} hc_fft_plan;

/* Both tensors are [signals, samples]. Nothing is scaled. Work memory comes from the context. */
hc_status hc_fft_launch(const hc_fft_plan *plan, const aclTensor *in, const aclTensor *out,
                        hc_stream *stream);
/* Closes the plan's handle, but only after many more have been retired. torch_npu destroys plans
 * that transforms in its task queue still name. */
void hc_fft_retire(void *handle);
