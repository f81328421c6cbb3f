/* Running sums and products along an axis. Floats accumulate in float64. */
#include "ops/rows.h"

typedef struct state {
    int axis;
    bool exclusive, reverse;
    hc_rows x, y;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    hc_int_list axis;
    HC_TRY(hc_kernel_ints(k, "axis", 1, &axis));
    HC_CHECK(axis.count == 1, "it needs one axis, and has %zu", axis.count);
    HC_TRY(hc_axis_resolve(axis.values[0], k->in[0].rank, &s->axis));
    s->exclusive = hc_attr_int(k->attrs, "exclusive", 0);
    s->reverse = hc_attr_int(k->attrs, "reverse", 0);

    hc_dtype dtype;
    HC_TRY(hc_kernel_dtype(k, k->in[0].dtype, &dtype));
    k->out[0] = hc_dense_like(&k->in[0], dtype);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    bool real = hc_dtype_is_float(hc_dtype_promote(k->in[0].dtype, k->out[0].dtype));
    s->x = hc_rows_plan(k, &k->in[0], 1U << s->axis, real ? HC_F64 : HC_I64);
    s->y = hc_rows_plan(k, &k->out[0], 1U << s->axis, s->x.compute);
    return HC_OK;
}

#define SCAN(T)                                                                                    \
    T total = multiplies;                                                                          \
    for (int64_t done = 0; done < s->x.length; done++) {                                           \
        int64_t i = s->reverse ? s->x.length - 1 - done : done;                                    \
        T before = total, next = ((const T *)x)[i];                                                \
        total = multiplies ? total * next : total + next;                                          \
        ((T *)y)[i] = s->exclusive ? before : total;                                               \
    }

static void scan_rows(void *context, int64_t begin, int64_t end, int thread) {
    const hc_args *args = context;
    const state *s = args->kernel->state;
    bool multiplies = args->kernel->op->variant;
    for (int64_t row = begin; row < end; row++) {
        const void *x = hc_row_read(args, &s->x, row, thread);
        void *y = hc_row_target(args, &s->y, row, thread);
        if (s->x.compute == HC_F64) {
            SCAN(double)
        } else {
            SCAN(uint64_t) /* which wraps */
        }
        hc_row_commit(args, &s->y, row, thread);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->x.count, 4 * s->x.length, scan_rows, (void *)args);
    return HC_OK;
}

#define SCAN_OP(op_name, multiplies)                                                               \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = 1,                                                \
                                   .max_inputs = 2,                                                \
                                   .dtypes = HC_ARITHMETIC,                                        \
                                   .attributes = "axis:i exclusive:i reverse:i dtype:i",           \
                                   .shape_inputs = HC_INPUT(1),                                    \
                                   .works_in_place = true,                                         \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (multiplies),                                        \
                                   .infer = infer,                                                 \
                                   .plan = plan,                                                   \
                                   .run = run}

SCAN_OP(CumSum, false);
SCAN_OP(CumProd, true);
