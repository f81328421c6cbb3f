#include "ops/linear/matmul.h"
#include "ops/transfer.h"

typedef struct job {
    hc_matrices m;
    hc_compute compute;
} job;

#define ADD_PRODUCTS(T)                                                                            \
    for (int64_t p = 0; p < depth; p++) {                                                          \
        T factor = ((const T *)a)[p * a_step];                                                     \
        const T *line = (const T *)b + p * b_pitch;                                                \
        for (int64_t c = 0; c < width; c++) ((T *)y)[c] += factor * line[c * b_step];              \
    }

static void multiply_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const hc_matrices *m = &j->m;
    int last = m->y.rank - 1;
    int64_t depth = m->a.dims[last], height = m->y.dims[last - 1], width = m->y.dims[last];
    int64_t a_step = m->a.strides[last], b_pitch = m->b.strides[last - 1],
            b_step = m->b.strides[last];
    for (int64_t row = begin; row < end; row++) {
        int64_t batch = row / height;
        const void *a = hc_element(&m->a, hc_batch_offset(&m->a, &m->y, batch) +
                                              row % height * m->a.strides[last - 1]);
        const void *b = hc_element(&m->b, hc_batch_offset(&m->b, &m->y, batch));
        void *y = hc_element(&m->y, row * width);
        if (j->compute == HC_F64) ADD_PRODUCTS(double)
        if (j->compute == HC_I64) ADD_PRODUCTS(uint64_t) /* which wraps */
    }
}

static hc_status run(const hc_args *args) {
    const hc_product *s = args->kernel->state;
    hc_tensor a = hc_input(args, HC_SOURCE), y = hc_output(args, 0);
    hc_fill(&y, 0);
    if (hc_elements(&a) > 0) {
        job j = {hc_matrices_of(s, a, hc_input(args, HC_WEIGHTS), y), s->compute};
        int last = j.m.y.rank - 1;
        hc_parallel_for(hc_extent(&j.m.y, 0, last), j.m.a.dims[last] * j.m.y.dims[last],
                        multiply_rows, &j);
    }
    return hc_product_finish(args);
}

hc_status hc_plain_product_plan(hc_kernel *k) {
    hc_product *s = k->state;
    HC_CHECK(s->linear.problem.activation == HC_LINEAR,
             "an empty product cannot have an activation");
    hc_dtype dtype = hc_compute_dtype(s->compute);
    hc_kernel_stage_dense(k, &k->in[HC_SOURCE], dtype);
    hc_kernel_stage_dense(k, &k->in[HC_WEIGHTS], dtype);
    hc_kernel_stage_dense(k, &k->out[0], dtype);
    s->linear.run = run;
    return HC_OK;
}
