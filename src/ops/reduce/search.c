/* SearchSorted: where each value would go in a sorted sequence, before its equals or, with "right",
 * after them. There is one sequence, or one for each row of the values. */
#include "ops/define.h"

enum { SEQUENCES, VALUES };

typedef struct state {
    bool goes_right;
    int64_t length;       /* of a sequence */
    int64_t per_sequence; /* how many values search each */
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *sequences = &k->in[SEQUENCES], *values = &k->in[VALUES];
    HC_TRY(hc_check_dtype(values, "the values", HC_ARITHMETIC));
    int last = sequences->rank - 1;
    bool fits = last == 0 || (last > 0 && values->rank == sequences->rank);
    for (int d = 0; fits && d < last; d++) fits = values->dims[d] == sequences->dims[d];
    HC_CHECK(fits, "the sequences %s do not fit the values %s", HC_SHAPE(sequences),
             HC_SHAPE(values));

    s->goes_right = hc_attr_int(k->attrs, "right", 0);
    s->length = sequences->dims[last];
    s->per_sequence = hc_extent(values, last, values->rank);
    k->out[0] = hc_dense_like(values, ACL_INT64);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_dtype common = hc_dtype_promote(k->in[SEQUENCES].dtype, k->in[VALUES].dtype);
    hc_dtype compared = hc_compute_dtype(hc_compute_for(common));
    hc_kernel_stage_dense(k, &k->in[SEQUENCES], compared);
    hc_kernel_stage_dense(k, &k->in[VALUES], compared);
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT64);
    return HC_OK;
}

/* The comparison is written so that a NaN value goes last. */
#define SEARCH(T)                                                                                  \
    for (int64_t i = begin; i < end; i++) {                                                        \
        T value = ((const T *)values)[i];                                                          \
        int64_t start = i / s->per_sequence * s->length, low = 0, high = s->length;                \
        while (low < high) {                                                                       \
            int64_t middle = low + (high - low) / 2;                                               \
            T found = ((const T *)sequences)[start + middle];                                      \
            bool goes_before = s->goes_right ? found > value : found >= value;                     \
            high = goes_before ? middle : high;                                                    \
            low = goes_before ? low : middle + 1;                                                  \
        }                                                                                          \
        places[i] = low;                                                                           \
    }

static void search_values(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const void *sequences = hc_operand_data(args, SEQUENCES);
    const void *values = hc_operand_data(args, VALUES);
    int64_t *places = hc_output(args, 0).data;

    switch (args->kernel->in[VALUES].dtype) {
    case ACL_FLOAT: SEARCH(float) break;
    case ACL_DOUBLE: SEARCH(double) break;
    default: SEARCH(int64_t)
    }
}

static hc_status run(const hc_args *args) {
    enum { COST = 32 };
    hc_parallel_for(hc_elements(&args->kernel->out[0]), COST, search_values, (void *)args);
    return HC_OK;
}

const hc_op hc_op_SearchSorted = {
    .name = "SearchSorted",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_ARITHMETIC,
    .attributes = "right:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
};
