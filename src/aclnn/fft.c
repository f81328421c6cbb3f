/* A transform is planned as an aclnn operator is, though no such operator is exported. */
#include "aclnn/fft.h"

#include "aclnn/executor.h"
#include "aclnn/rules.h"
#include "aclnn/translate.h"
#include "ops/fft/fourier.h"

/* The length of torch_npu's task queue. */
enum { RETIRED_PLANS = 4096 };

typedef struct arguments {
    hc_value in;
    hc_out out;
    int64_t points, signals, kind, is_inverse;
} arguments;

static void translate(hc_emitter *e, const void *decoded) {
    const arguments *a = decoded;
    int64_t samples = a->kind == HC_FFT_C2R ? a->points / 2 + 1 : a->points;
    HC_ENSURE(e, a->in->rank == 2 && a->in->dims[0] == a->signals && a->in->dims[1] == samples,
              "the plan is for an input of [%lld, %lld]", (long long)a->signals,
              (long long)samples);
    HC_ENSURE(e, hc_dtype_is_complex(a->in->dtype) == (a->kind != HC_FFT_R2C),
              "the plan is not for an input of %s", hc_dtype_name(a->in->dtype));

    hc_attrs attrs = HC_ATTRS(HC_INT("points", a->points), HC_INT("inverse", a->is_inverse),
                              HC_INT("onesided", a->kind == HC_FFT_R2C),
                              HC_INT("hermitian", a->kind == HC_FFT_C2R));
    hc_give_exactly(e, a->out, hc_emit_op(e, &hc_op_ComplexFourier, attrs, HC_VALUES(a->in)));
}

#define INTEGER(member)                                                                            \
    {                                                                                              \
        .name = #member, .kind = HC_PARAMETER_INTEGER, .is_read = true,                            \
        .field_kind = HC_FIELD_INTEGER, .field = offsetof(arguments, member)                       \
    }

static const hc_parameter parameters[] = {
    {.name = "inData",
     .kind = HC_PARAMETER_TENSOR,
     .is_read = true,
     .dtypes = HC_FLOATS | HC_COMPLEX,
     .field_kind = HC_FIELD_VALUE,
     .field = offsetof(arguments, in)},
    {.name = "outData",
     .kind = HC_PARAMETER_TENSOR,
     .is_written = true,
     .dtypes = HC_FLOATS | HC_COMPLEX,
     .output_field = offsetof(arguments, out)},
    INTEGER(points),
    INTEGER(signals),
    INTEGER(kind),
    INTEGER(is_inverse),
};

static const hc_aclnn_op transform = {
    .name = "asdFft",
    .parameter_count = HC_COUNT(parameters),
    .parameters = parameters,
    .rules = (const hc_operator_rule[]){{0}},
    .settings = &(const arguments){0},
    .struct_size = sizeof(arguments),
    .translate = translate,
};

hc_status hc_fft_launch(const hc_fft_plan *plan, const aclTensor *in, const aclTensor *out,
                        hc_stream *stream) {
    const hc_argument packed[] = {{.pointer = in},           {.pointer = out},
                                  {.integer = plan->points}, {.integer = plan->signals},
                                  {.integer = plan->kind},   {.integer = plan->is_inverse}};
    hc_executor *executor;
    HC_TRY(hc_executor_create(&transform, packed, &executor));
    hc_status status = hc_eager_submit(&executor->program, stream);
    hc_release(executor);
    return status;
}

void hc_fft_retire(void *handle) {
    static void *_Atomic retired[RETIRED_PLANS];
    static atomic_uint count;
    void *oldest = atomic_exchange(&retired[atomic_fetch_add(&count, 1) % RETIRED_PLANS], handle);
    if (oldest) hc_handle_close(HC_HANDLE_FFT_PLAN, oldest);
}
