/* Products whose groups are known only as the kernel runs, as in a mixture of experts. `ends` says
 * where each group ends.
 *
 * With weights of [groups, k, n], the groups divide the rows of x, and rows after the last group
 * are zeros. Each group may have a bias, and a scale and an offset as in QuantizedMatMul. With
 * weights of [k, n], the groups divide k, and the result is [groups, m, n]. */
#include "ops/linear/linear.h"
#include "ops/transfer.h"

enum { SOURCE, WEIGHTS, ENDS, BIAS, SCALE, OFFSET };

/* An expert often gets very few rows, and those want another method. */
enum { FEW_ROWS = 4 };

typedef struct state {
    bool divides_rows;
    hc_product for_many, for_few;
    hc_thread_scratch scratch;
} state;

static hc_status check_parameters(const hc_kernel *k, int64_t groups, int64_t columns) {
    static const char *const roles[] = {[BIAS] = "the bias", "the scale", "the offset"};
    const state *s = k->state;
    const hc_tensor shape = {.rank = 2, .dims = {groups, columns}};
    bool takes_parameters = s->divides_rows && hc_dtype_is_float(k->in[SOURCE].dtype);

    for (int i = BIAS; i <= OFFSET; i++) {
        if (!hc_present(&k->in[i])) continue;
        HC_CHECK(takes_parameters, "%s is only for floats that are grouped by rows", roles[i]);
        HC_TRY(hc_check_dtype(&k->in[i], roles[i], HC_NARROW_FLOATS));
        HC_CHECK(hc_same_shape(&k->in[i], &shape), "%s is %s, and must be %s", roles[i],
                 HC_SHAPE(&k->in[i]), HC_SHAPE(&shape));
    }
    HC_CHECK(hc_present(&k->in[SCALE]) || !hc_present(&k->in[OFFSET]), "the scale is missing");
    return HC_OK;
}

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *x = &k->in[SOURCE], *w = &k->in[WEIGHTS], *ends = &k->in[ENDS];
    bool is_integer = x->dtype == ACL_INT8;
    HC_TRY(hc_check_dtype(w, "the weights", HC_TYPE(ACL_INT8) | (is_integer ? 0 : k->op->dtypes)));
    HC_TRY(hc_check_dtype(ends, "the list of groups", HC_INDICES));
    HC_CHECK(x->rank == 2 && (w->rank == 2 || w->rank == 3) && x->dims[1] == w->dims[w->rank - 2],
             "cannot multiply %s by %s in groups", HC_SHAPE(x), HC_SHAPE(w));

    s->divides_rows = w->rank == 3;
    HC_CHECK(ends->rank == 1 && (!s->divides_rows || ends->dims[0] == w->dims[0]),
             "the list of groups is %s, and the weights are %s", HC_SHAPE(ends), HC_SHAPE(w));
    const int64_t dims[] = {ends->dims[0], x->dims[0], w->dims[w->rank - 1]};
    HC_TRY(check_parameters(k, dims[0], dims[2]));

    int rank = s->divides_rows ? 2 : 3;
    HC_TRY(hc_shape_check((size_t)rank, dims + 3 - rank));
    k->out[0] = hc_dense(is_integer ? ACL_INT32 : x->dtype, rank, dims + 3 - rank);
    return HC_OK;
}

static hc_product plan_product(const hc_kernel *k, int64_t rows) {
    const hc_tensor *x = &k->in[SOURCE], *y = &k->out[0];
    int64_t depth = x->dims[1], columns = y->dims[y->rank - 1];
    hc_product p = {.compute = hc_dtype_is_float(x->dtype) ? HC_F32 : HC_I64,
                    .left = hc_plain_left(x->dtype, rows, depth, depth, columns),
                    .right = {.values = hc_matrix_of(&k->in[WEIGHTS]), .group = HC_MAX(depth, 1)},
                    .columns = columns,
                    .result_dtype = y->dtype,
                    .epilogue.alpha = 1};

    /* The method for tiny matrices would not apply a scale. */
    bool is_tiny = hc_product_is_tiny(rows, columns, depth);
    hc_product_make_plan(&p, (hc_product_options){.may_specialize = k->may_specialize && !is_tiny});
    return p;
}

static hc_status plan(hc_kernel *k) {
    state *s = k->state;
    hc_kernel_stage_dense(k, &k->in[SOURCE], k->in[SOURCE].dtype);
    hc_kernel_stage_dense(k, &k->in[ENDS], ACL_INT64);
    hc_kernel_stage_dense(k, &k->in[BIAS], ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->out[0], k->out[0].dtype);

    s->for_many = plan_product(k, k->in[SOURCE].dims[0]);
    s->for_few = plan_product(k, FEW_ROWS);
    s->scratch = hc_kernel_thread_scratch(
        k, HC_MAX(s->for_many.plan.scratch_size, s->for_few.plan.scratch_size));
    return HC_OK;
}

/* With no data if the operand is absent. */
static hc_tensor part_of(const hc_args *args, int operand, int axis, int64_t first, int64_t count) {
    hc_tensor t = hc_input(args, operand);
    return t.data ? hc_view_range(&t, axis, first, count) : t;
}

static void multiply_group(const hc_args *args, int64_t group, int64_t first, int64_t count) {
    const state *s = args->kernel->state;
    const int result = args->kernel->input_count;
    hc_tensor x = part_of(args, SOURCE, s->divides_rows ? 0 : 1, first, count);
    hc_product p = x.dims[0] <= FEW_ROWS ? s->for_few : s->for_many;
    p.left_data = x.data;

    if (s->divides_rows) {
        hc_tensor scale = part_of(args, SCALE, 0, group, 1);
        hc_tensor offset = part_of(args, OFFSET, 0, group, 1);
        p.left.axes[HC_ACROSS].count = count;
        p.right.values.data = part_of(args, WEIGHTS, 0, group, 1).data;
        p.right.scales = hc_matrix_of(&scale);
        p.right.offsets = hc_matrix_of(&offset);
        p.epilogue.bias = part_of(args, BIAS, 0, group, 1).data;
        p.result = part_of(args, result, 0, first, count).data;
    } else {
        p.left.axes[HC_ACROSS].count = x.dims[0];
        p.left.channels = count;
        p.right.values.data = part_of(args, WEIGHTS, 0, first, count).data;
        p.result = part_of(args, result, 0, group, 1).data;
    }
    hc_linear_run(args, &p, s->scratch);
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    const hc_tensor ends = hc_input(args, ENDS), y = hc_output(args, 0);
    const int64_t room = args->kernel->in[SOURCE].dims[s->divides_rows ? 0 : 1];

    int64_t first = 0;
    for (int64_t group = 0; group < ends.dims[0]; group++) {
        int64_t end = ((const int64_t *)ends.data)[group];
        HC_CHECK(end >= first && end <= room, "group %lld ends at %lld, and not from %lld to %lld",
                 (long long)group, (long long)end, (long long)first, (long long)room);
        if (end > first || !s->divides_rows) multiply_group(args, group, first, end - first);
        first = end;
    }

    if (s->divides_rows && first < room) {
        hc_tensor rest = hc_view_range(&y, 0, first, room - first);
        hc_fill(&rest, 0);
    }
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    const hc_tensor *w = &k->in[WEIGHTS];
    return 2 * (double)hc_elements(&k->in[SOURCE]) * (double)w->dims[w->rank - 1];
}

const hc_op hc_op_RaggedMatMul = {
    .name = "RaggedMatMul",
    .min_inputs = 3,
    .max_inputs = 6,
    .dtypes = HC_NARROW_FLOATS | HC_TYPE(ACL_INT8),
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
