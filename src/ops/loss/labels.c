/* Kernels for losses whose targets are class labels. */
#include <string.h>

#include "ops/define.h"

/* ---- Passing labels on, if each is one of "classes" ---- */

static hc_status infer_checked(hc_kernel *k) {
    *(int64_t *)k->state = hc_attr_int(k->attrs, "classes", 0);
    k->out[0] = hc_dense_like(&k->in[0], ACL_INT64);
    return HC_OK;
}

static hc_status plan_checked(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], ACL_INT64);
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    return HC_OK;
}

static hc_status run_checked(const hc_args *args) {
    int64_t classes = *(const int64_t *)args->kernel->state;
    const int64_t *labels = hc_operand_data(args, 0);
    hc_tensor checked = hc_output(args, 0);

    for (int64_t i = 0, count = hc_elements(&checked); i < count; i++) {
        int64_t label = labels[i];
        HC_CHECK(label >= 0 && label < classes,
                 "target %lld, at position %lld, is out of range for %lld classes",
                 (long long)label, (long long)i, (long long)classes);
        ((int64_t *)checked.data)[i] = label;
    }
    return HC_OK;
}

const hc_op hc_op_CheckedLabels = {
    .name = "CheckedLabels",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_INTEGERS,
    .attributes = "classes:i",
    .state_size = sizeof(int64_t),
    .infer = infer_checked,
    .plan = plan_checked,
    .run = run_checked,
};

/* ---- The multilabel margin loss ----
 *
 * Each row of the labels lists that row's classes, up to its first negative entry. The outputs are
 * each row's loss, and 1 or 0 for whether a class is listed. */

enum { SCORES, LABELS };
enum { LOSSES, IS_LISTED };

static hc_status infer_margin(hc_kernel *k) {
    const hc_tensor *x = &k->in[SCORES], *labels = &k->in[LABELS];
    HC_CHECK(k->output_count == 2, "it must have two outputs");
    HC_TRY(hc_check_dtype(labels, "the targets", HC_INDICES));
    HC_CHECK(x->rank == 2 && x->dims[1] > 0 && hc_same_shape(x, labels),
             "the scores %s and targets %s must be rows of one length", HC_SHAPE(x),
             HC_SHAPE(labels));

    k->out[LOSSES] = hc_dense(x->dtype, 1, x->dims);
    k->out[IS_LISTED] = hc_dense_like(x, x->dtype);
    return HC_OK;
}

static hc_status plan_margin(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[SCORES], ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->in[LABELS], ACL_INT64);
    hc_kernel_stage_dense(k, &k->out[LOSSES], ACL_DOUBLE);
    hc_kernel_stage_dense(k, &k->out[IS_LISTED], ACL_FLOAT);
    return HC_OK;
}

/* The sum of the margins that the classes which are not listed leave one that is. */
static double sum_margins(const double *scores, const float *is_listed, int64_t classes,
                          double listed_score) {
    double sum = 0;
    for (int64_t c = 0; c < classes; c++) {
        double margin = 1 - listed_score + scores[c];
        sum += ((is_listed[c] == 0) & (margin > 0)) ? margin : 0;
    }
    return sum;
}

/* Labels are clamped as well as checked, since a racing stream could change one in between. */
static void find_margins(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    int64_t classes = args->kernel->in[SCORES].dims[1];

    for (int64_t row = begin; row < end; row++) {
        const double *scores = (const double *)hc_operand_data(args, SCORES) + row * classes;
        const int64_t *labels = (const int64_t *)hc_operand_data(args, LABELS) + row * classes;
        float *is_listed = (float *)hc_output(args, IS_LISTED).data + row * classes;

        int64_t count = 0;
        memset(is_listed, 0, (size_t)classes * sizeof(float));
        for (; count < classes && labels[count] >= 0; count++)
            is_listed[HC_MIN(HC_MAX(labels[count], 0), classes - 1)] = 1;

        double sum = 0;
        for (int64_t i = 0; i < count; i++) {
            int64_t label = HC_MIN(HC_MAX(labels[i], 0), classes - 1);
            sum += sum_margins(scores, is_listed, classes, scores[label]);
        }
        ((double *)hc_output(args, LOSSES).data)[row] = sum / (double)classes;
    }
}

static hc_status run_margin(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[SCORES];
    const int64_t *labels = hc_operand_data(args, LABELS);
    int64_t classes = x->dims[1];
    for (int64_t i = 0, count = hc_elements(x); i < count; i++)
        HC_CHECK(labels[i] >= -1 && labels[i] < classes,
                 "target %lld, at position %lld, is out of range for %lld classes",
                 (long long)labels[i], (long long)i, (long long)classes);

    hc_parallel_for(x->dims[0], 8 * classes, find_margins, (void *)args);
    return HC_OK;
}

static double margin_cost(const hc_kernel *k) {
    const hc_tensor *x = &k->operands[SCORES];
    return (double)hc_elements(x) * (double)x->dims[1];
}

const hc_op hc_op_MultilabelMarginLoss = {
    .name = "MultilabelMarginLoss",
    .min_inputs = 2,
    .max_inputs = 2,
    .max_outputs = 2,
    .dtypes = HC_FLOATS,
    .infer = infer_margin,
    .plan = plan_margin,
    .run = run_margin,
    .cost = margin_cost,
};
