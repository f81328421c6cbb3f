/* The loss of connectionist temporal classification (Graves and others, 2006), and its gradient.
 *
 * The log-probabilities are [time, batch, classes]. The targets are a row for each sequence, or all
 * the sequences end to end. The lengths are constant vectors. A sequence of n labels has 2n + 1
 * *states*: its labels, with a blank before, between and after them. alpha[sequence, time, state]
 * is the logarithm of the probability of all the paths that are in that state at that time. */
#include <math.h>
#include <string.h>

#include "ops/define.h"
#include "ops/transfer.h"

enum { LOG_PROBS, TARGETS, INPUT_LENGTHS, TARGET_LENGTHS, GRADIENT, LOSSES, ALPHA };
enum { LOSSES_OUT, ALPHA_OUT };
enum { TIME, BATCH, CLASS };

typedef struct state {
    int64_t blank;
    bool zeroes_infinity;
    int64_t states; /* that alpha has room for */
    size_t starts;  /* in the workspace: where each sequence's labels begin */
    hc_thread_scratch beta, classes;
} state;

static hc_status check_lengths(const hc_kernel *k, int64_t *longest) {
    const hc_tensor *x = &k->in[LOG_PROBS], *targets = &k->in[TARGETS];
    int64_t batch = x->dims[BATCH], used = 0;
    for (int i = INPUT_LENGTHS; i <= TARGET_LENGTHS; i++) {
        const hc_tensor *t = &k->in[i];
        HC_CHECK(t->dtype == ACL_INT64 && t->rank == 1 && t->dims[0] == batch && hc_is_dense(t) &&
                     (t->data || batch == 0),
                 "each list of lengths must be %lld constant int64 values", (long long)batch);
    }

    *longest = 0;
    for (int64_t n = 0; n < batch; n++) {
        int64_t steps = ((const int64_t *)k->in[INPUT_LENGTHS].data)[n];
        int64_t labels = ((const int64_t *)k->in[TARGET_LENGTHS].data)[n];
        int64_t room = targets->rank == 2 ? targets->dims[1] : targets->dims[0] - used;
        HC_CHECK(steps >= 0 && steps <= x->dims[TIME] && labels >= 0 && labels <= room,
                 "sequence %lld has %lld steps and %lld labels, which do not fit %s and %s",
                 (long long)n, (long long)steps, (long long)labels, HC_SHAPE(x), HC_SHAPE(targets));
        if (targets->rank == 1) used += labels;
        *longest = HC_MAX(*longest, labels);
    }
    return HC_OK;
}

static hc_status infer_common(hc_kernel *k, int64_t states) {
    state *s = k->state;
    const hc_tensor *x = &k->in[LOG_PROBS], *targets = &k->in[TARGETS];
    HC_TRY(hc_check_dtype(targets, "the targets", HC_INDICES));
    HC_CHECK(x->rank == 3 &&
                 (targets->rank == 1 || (targets->rank == 2 && targets->dims[0] == x->dims[BATCH])),
             "the targets %s do not fit the log-probabilities %s", HC_SHAPE(targets), HC_SHAPE(x));

    s->blank = hc_attr_int(k->attrs, "blank", 0);
    HC_CHECK(s->blank >= 0 && s->blank < x->dims[CLASS], "the blank, %lld, is not a class of %s",
             (long long)s->blank, HC_SHAPE(x));

    int64_t longest;
    HC_TRY(check_lengths(k, &longest));
    HC_CHECK(states > 2 * longest, "alpha has room for %lld states, and needs %lld",
             (long long)states, (long long)(2 * longest + 1));
    s->states = states;
    return HC_OK;
}

static hc_status infer_loss(hc_kernel *k) {
    const hc_tensor *x = &k->in[LOG_PROBS];
    HC_CHECK(k->output_count == 2, "it must have two outputs");
    HC_TRY(infer_common(k, hc_attr_int(k->attrs, "states", 0)));

    int64_t dims[] = {x->dims[BATCH], x->dims[TIME], ((const state *)k->state)->states};
    HC_TRY(hc_shape_check(HC_COUNT(dims), dims));
    k->out[LOSSES_OUT] = hc_dense(x->dtype, 1, dims);
    k->out[ALPHA_OUT] = hc_dense(x->dtype, HC_COUNT(dims), dims);
    return HC_OK;
}

static hc_status infer_gradient(hc_kernel *k) {
    const hc_tensor *x = &k->in[LOG_PROBS], *alpha = &k->in[ALPHA];
    for (int i = GRADIENT; i <= ALPHA; i++)
        HC_TRY(hc_check_dtype(&k->in[i], "an input", HC_FLOATS));
    HC_CHECK(alpha->rank == 3, "alpha is %s, and must have 3 dimensions", HC_SHAPE(alpha));
    HC_TRY(infer_common(k, alpha->dims[2]));

    int64_t batch = x->dims[BATCH];
    HC_CHECK(alpha->dims[0] == batch && alpha->dims[1] == x->dims[TIME] &&
                 hc_elements(&k->in[GRADIENT]) == batch && hc_elements(&k->in[LOSSES]) == batch,
             "the gradient, the losses and alpha must fit the log-probabilities %s", HC_SHAPE(x));
    ((state *)k->state)->zeroes_infinity = hc_attr_int(k->attrs, "zero_infinity", 0);
    k->out[0] = hc_dense_like(x, x->dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[LOG_PROBS];
    hc_kernel_stage_dense(k, &k->in[TARGETS], ACL_INT64);
    s->starts = hc_kernel_scratch(k, (size_t)x->dims[BATCH] * sizeof(int64_t));
    s->classes = hc_kernel_thread_scratch(k, (size_t)x->dims[CLASS] * sizeof(double));

    if (k->input_count > GRADIENT) {
        for (int i = GRADIENT; i <= ALPHA; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_DOUBLE);
        s->beta = hc_kernel_thread_scratch(k, (size_t)s->states * sizeof(double));
    } else {
        hc_kernel_stage_dense(k, &k->out[LOSSES_OUT], ACL_DOUBLE);
        hc_kernel_stage_dense(k, &k->out[ALPHA_OUT], ACL_DOUBLE);
    }
    return HC_OK;
}

/* ---- One sequence ---- */

typedef struct sequence {
    int64_t steps, states;
    const int64_t *targets;
    int64_t start; /* of its labels among the targets */
    int64_t blank, classes;
} sequence;

static int64_t length_of(const hc_args *args, int input, int64_t n) {
    return ((const int64_t *)hc_operand_data(args, input))[n];
}

static sequence sequence_at(const hc_args *args, int64_t n) {
    const state *s = args->kernel->state;
    return (sequence){.steps = length_of(args, INPUT_LENGTHS, n),
                      .states = 2 * length_of(args, TARGET_LENGTHS, n) + 1,
                      .targets = hc_operand_data(args, TARGETS),
                      .start = ((const int64_t *)hc_scratch(args, s->starts))[n],
                      .blank = s->blank,
                      .classes = args->kernel->in[LOG_PROBS].dims[CLASS]};
}

/* Clamped as well as checked, since a racing stream could change a label in between. */
static int64_t class_of(const sequence *q, int64_t at) {
    if (at % 2 == 0) return q->blank;
    return HC_MIN(HC_MAX(q->targets[q->start + at / 2], 0), q->classes - 1);
}

/* Whether a path may reach this state from two states back, past a blank. */
static bool may_skip_to(const sequence *q, int64_t at) {
    return at >= 2 && at < q->states && class_of(q, at) != class_of(q, at - 2);
}

static double log_of_sum(double a, double b, double c) {
    double top = HC_MAX(a, HC_MAX(b, c));
    if (top == -INFINITY) return a + b + c; /* which passes NaN on */
    return top + log(exp(a - top) + exp(b - top) + exp(c - top));
}

static void *classes_at(const hc_tensor *t, int64_t time, int64_t n) {
    return hc_element(t, time * t->strides[TIME] + n * t->strides[BATCH]);
}

static double *read_classes(const hc_args *args, int64_t time, int64_t n, int thread) {
    hc_tensor x = hc_input(args, LOG_PROBS);
    double *row = hc_scratch_of(args, ((const state *)args->kernel->state)->classes, thread);
    hc_convert(row, ACL_DOUBLE, 1, classes_at(&x, time, n), x.dtype, x.strides[CLASS],
               x.dims[CLASS]);
    return row;
}

/* Finds where each sequence's labels begin, and checks them. */
static hc_status prepare_labels(const hc_args *args) {
    const hc_tensor *x = &args->kernel->in[LOG_PROBS], *targets = &args->kernel->in[TARGETS];
    const int64_t *labels = hc_operand_data(args, TARGETS);
    int64_t *starts = hc_scratch(args, ((const state *)args->kernel->state)->starts), start = 0;

    for (int64_t n = 0; n < x->dims[BATCH]; n++) {
        int64_t count = length_of(args, TARGET_LENGTHS, n);
        for (int64_t i = start; i < start + count; i++)
            HC_CHECK(labels[i] >= 0 && labels[i] < x->dims[CLASS],
                     "label %lld of sequence %lld is out of range for %lld classes",
                     (long long)labels[i], (long long)n, (long long)x->dims[CLASS]);
        starts[n] = start;
        start += targets->rank == 2 ? targets->dims[1] : count;
    }
    return HC_OK;
}

/* ---- The loss ---- */

static double run_forward(const hc_args *args, int64_t n, double *alpha, int thread) {
    int64_t pitch = ((const state *)args->kernel->state)->states;
    sequence q = sequence_at(args, n);
    if (q.steps == 0) return q.states == 1 ? 0 : INFINITY;

    const double *log_probs = read_classes(args, 0, n, thread);
    for (int64_t i = 0; i < HC_MIN(q.states, 2); i++) alpha[i] = log_probs[class_of(&q, i)];

    for (int64_t time = 1; time < q.steps; time++, alpha += pitch) {
        log_probs = read_classes(args, time, n, thread);
        for (int64_t i = 0; i < q.states; i++) {
            double stepped = i > 0 ? alpha[i - 1] : -INFINITY;
            double skipped = may_skip_to(&q, i) ? alpha[i - 2] : -INFINITY;
            alpha[pitch + i] = log_of_sum(alpha[i], stepped, skipped) + log_probs[class_of(&q, i)];
        }
    }

    double in_last_label = q.states > 1 ? alpha[q.states - 2] : -INFINITY;
    return -log_of_sum(alpha[q.states - 1], in_last_label, -INFINITY);
}

static void find_losses(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    hc_tensor all = hc_output(args, ALPHA_OUT);
    double *losses = hc_output(args, LOSSES_OUT).data;
    int64_t size = hc_extent(&all, 1, all.rank);

    for (int64_t n = begin; n < end; n++) {
        double *alpha = size ? hc_element(&all, n * size) : NULL;
        for (int64_t i = 0; i < size; i++) alpha[i] = -INFINITY;
        losses[n] = run_forward(args, n, alpha, thread);
    }
}

/* ---- The gradient ---- */

/* beta[state] is the logarithm of the probability of finishing from that state. This moves it one
 * step back in time, over a step that has these log-probabilities. */
static void step_back(const sequence *q, double *beta, const double *log_probs) {
    for (int64_t i = 0; i < q->states; i++) beta[i] += log_probs[class_of(q, i)];
    for (int64_t i = 0; i < q->states; i++) {
        double stepped = i + 1 < q->states ? beta[i + 1] : -INFINITY;
        double skipped = may_skip_to(q, i + 2) ? beta[i + 2] : -INFINITY;
        beta[i] = log_of_sum(beta[i], stepped, skipped);
    }
}

/* As in PyTorch, it is the gradient for scores whose log-softmax the input is: each class's
 * probability, less the share of the paths that pass through it. */
static void run_backward(const hc_args *args, int64_t n, int thread) {
    const state *s = args->kernel->state;
    hc_tensor out = hc_output(args, 0);
    sequence q = sequence_at(args, n);
    double loss = ((const double *)hc_operand_data(args, LOSSES))[n];
    double gradient = ((const double *)hc_operand_data(args, GRADIENT))[n];
    int64_t steps = s->zeroes_infinity && loss == INFINITY ? 0 : q.steps;

    double *beta = hc_scratch_of(args, s->beta, thread);
    for (int64_t i = 0; i < q.states; i++) beta[i] = i + 2 >= q.states ? 0 : -INFINITY;

    for (int64_t time = out.dims[TIME] - 1; time >= 0; time--) {
        double *row = hc_scratch_of(args, s->classes, thread);
        if (time >= steps) {
            memset(row, 0, (size_t)q.classes * sizeof(double));
        } else {
            if (time + 1 < steps) step_back(&q, beta, read_classes(args, time + 1, n, thread));
            const double *alpha = (const double *)hc_operand_data(args, ALPHA) +
                                  (n * out.dims[TIME] + time) * s->states;

            row = read_classes(args, time, n, thread);
            for (int64_t c = 0; c < q.classes; c++) row[c] = gradient * exp(row[c]);
            for (int64_t i = 0; i < q.states; i++)
                row[class_of(&q, i)] -= gradient * exp(alpha[i] + beta[i] + loss);
        }
        hc_convert(classes_at(&out, time, n), out.dtype, out.strides[CLASS], row, ACL_DOUBLE, 1,
                   q.classes);
    }
}

static void find_gradients(void *context, int64_t begin, int64_t end, int thread) {
    for (int64_t n = begin; n < end; n++) run_backward(context, n, thread);
}

static hc_status run(const hc_args *args) {
    const hc_kernel *k = args->kernel;
    const hc_tensor *x = &k->in[LOG_PROBS];
    HC_TRY(prepare_labels(args));

    int64_t cost = x->dims[TIME] * (x->dims[CLASS] + 32 * ((const state *)k->state)->states);
    hc_parallel_for(x->dims[BATCH], cost, k->input_count > GRADIENT ? find_gradients : find_losses,
                    (void *)args);
    return HC_OK;
}

const hc_op hc_op_CtcLoss = {
    .name = "CtcLoss",
    .min_inputs = 4,
    .max_inputs = 4,
    .max_outputs = 2,
    .dtypes = HC_FLOATS,
    .attributes = "blank:i states:i",
    .state_size = sizeof(state),
    .infer = infer_loss,
    .plan = plan,
    .run = run,
};

const hc_op hc_op_CtcLossGradient = {
    .name = "CtcLossGradient",
    .min_inputs = 7,
    .max_inputs = 7,
    .dtypes = HC_FLOATS,
    .attributes = "blank:i zero_infinity:i",
    .state_size = sizeof(state),
    .infer = infer_gradient,
    .plan = plan,
    .run = run,
};
