/* The steps that deliver a result whose size depends on the data. */
#include "ops/eager/steps.h"
#include "ops/transfer.h"

enum { PADDED, COUNT };

static hc_status infer_pack(hc_kernel *k) {
    *(int *)k->state = (int)hc_attr_int(k->attrs, "axis", 0);
    k->out[0] = hc_dense_like(&k->in[PADDED], k->in[PADDED].dtype);
    return HC_OK;
}

static hc_status plan_pack(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->out[0], k->out[0].dtype);
    return HC_OK;
}

static hc_status run_pack(const hc_args *args) {
    int axis = *(const int *)args->kernel->state;
    hc_tensor padded = hc_input(args, PADDED), result = hc_output(args, 0);
    int64_t count = *(const int64_t *)hc_operand_data(args, COUNT);
    HC_CHECK(count >= 0 && count <= padded.dims[axis], "the workspace has been overwritten");

    hc_tensor kept = hc_view_range(&padded, axis, 0, count);
    hc_tensor packed = hc_dense_like(&kept, result.dtype);
    packed.data = result.data;
    hc_transfer(&packed, &kept);

    hc_tensor rest = hc_dense(result.dtype, HC_LIST(hc_elements(&result) - hc_elements(&kept)));
    rest.data = hc_element(&result, hc_elements(&kept));
    hc_fill(&rest, 0);
    return HC_OK;
}

static const hc_op pack_op = {
    .name = "Pack",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_STORABLE,
    .attributes = "axis:i",
    .state_size = sizeof(int),
    .infer = infer_pack,
    .plan = plan_pack,
    .run = run_pack,
};

hc_value hc_eager_packed(hc_emitter *e, hc_value trimmed) {
    hc_trim trim = hc_eager_trim_of(trimmed);
    assert(trim.count && trim.count->dtype == ACL_INT64);
    return hc_emit_op(e, &pack_op, HC_ATTRS(HC_INT("axis", trim.axis)),
                      HC_VALUES(hc_eager_untrimmed(e, trimmed), trim.count));
}

/* ---- Reporting ---- */

typedef struct reporter {
    hc_trim_report *report;
    void *listener;
    int axis;
} reporter;

/* A kernel runs only if it has an output, so this one passes the count on. */
static hc_status infer_report(hc_kernel *k) {
    k->out[0] = hc_dense_like(&k->in[0], ACL_INT64);
    return HC_OK;
}

static hc_status run_report(const hc_args *args) {
    const reporter *r = args->kernel->state;
    int64_t count = *(const int64_t *)hc_operand_data(args, 0);
    *(int64_t *)hc_output(args, 0).data = count;
    r->report(r->listener, r->axis, count);
    return HC_OK;
}

static const hc_op report_op = {
    .name = "ReportCount",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_TYPE(ACL_INT64),
    .state_size = sizeof(reporter),
    .infer = infer_report,
    .run = run_report,
};

void hc_eager_report(hc_emitter *e, hc_trim trim, hc_trim_report *report, void *listener) {
    assert(hc_elements(trim.count) == 1);
    hc_eager_sink *sink = (hc_eager_sink *)e;
    hc_emit_op(e, &report_op, HC_NO_ATTRS, HC_VALUES(trim.count));
    if (!HC_ATTEMPT(e, hc_program_keep(sink->program->steps, listener))) return;

    hc_eager_step *step = TAILQ_LAST(&sink->steps, hc_eager_steps);
    *(reporter *)step->kernel->state =
        (reporter){.report = report, .listener = listener, .axis = trim.axis};
    step->is_live = true;
}
