/* Reading and writing through indices. Each operator here only says how elements pair up. A
 * negative index counts from the end, unless the attribute "wraps" is 0.
 *
 *   Gather, ScatterSlices             each index chooses a slice along one axis
 *   GatherElements, ScatterElements   each index chooses one element along one axis
 *   Index, IndexPut                   NumPy's subscripts: an optional index for each axis */
#include "ops/index/pairing.h"
#include "ops/transfer.h"

enum { BY_SLICE, BY_ELEMENT, BY_SUBSCRIPTS };
enum { DATA, INDICES, UPDATES };

typedef struct state {
    hc_pairing pairing;
    int updates; /* which input they are */
    hc_scatter_mode mode;
} state;

static hc_status add_index(const hc_kernel *k, hc_pairing *p, int input, int axis) {
    HC_TRY(hc_check_dtype(&k->in[input], "the indices", HC_INDICES));
    p->indices[p->index_count++] = (hc_index_input){.input = input, .axis = axis};
    return hc_broadcast_shapes(&p->index_shape, &k->in[input]);
}

static void append_axis(hc_pairing *p, int64_t size, int data_axis) {
    p->shape.dims[p->shape.rank] = size;
    p->data_axes[p->shape.rank++] = data_axis;
}

/* The indices' shape takes the place of the indexed axes if those are neighbours, and otherwise
 * comes first. */
static hc_status pair_slices(hc_pairing *p, const hc_tensor *data) {
    HC_CHECK(data->rank - p->index_count + p->index_shape.rank <= HC_MAX_RANK,
             "the result would have more than %d dimensions", HC_MAX_RANK);
    int first = p->indices[0].axis, last = p->indices[p->index_count - 1].axis;
    bool are_neighbours = last - first + 1 == p->index_count;
    p->index_start = are_neighbours ? first : 0;

    unsigned indexed = 0;
    for (int i = 0; i < p->index_count; i++) indexed |= 1U << p->indices[i].axis;
    for (int d = 0; d < data->rank; d++) {
        if (d == p->index_start)
            for (int i = 0; i < p->index_shape.rank; i++)
                append_axis(p, p->index_shape.dims[i], HC_NO_AXIS);
        if (!(indexed >> d & 1)) append_axis(p, data->dims[d], d);
    }
    return hc_shape_check((size_t)p->shape.rank, p->shape.dims);
}

static hc_status check_indices_fit(const hc_tensor *indices, const hc_tensor *other,
                                   int free_axis) {
    bool fits = indices->rank == other->rank;
    for (int d = 0; fits && d < other->rank; d++)
        fits = d == free_axis || indices->dims[d] <= other->dims[d];
    HC_CHECK(fits, "the indices %s do not fit %s", HC_SHAPE(indices), HC_SHAPE(other));
    return HC_OK;
}

static hc_status pair_elements(hc_pairing *p, const hc_tensor *data, int axis) {
    HC_TRY(check_indices_fit(&p->index_shape, data, axis));
    for (int d = 0; d < data->rank; d++)
        append_axis(p, p->index_shape.dims[d], d == axis ? HC_NO_AXIS : d);
    return HC_OK;
}

/* The last HC_MAX_RANK inputs are the subscripts. */
static hc_status pair_subscripts(const hc_kernel *k, hc_pairing *p) {
    const hc_tensor *data = &k->in[DATA];
    for (int axis = 0; axis < HC_MAX_RANK; axis++) {
        int input = k->op->max_inputs - HC_MAX_RANK + axis;
        if (!hc_present(&k->in[input])) continue;
        HC_CHECK(axis < data->rank, "there are too many indices for %s", HC_SHAPE(data));
        HC_TRY(add_index(k, p, input, axis));
    }
    HC_CHECK(p->index_count > 0, "there is no index");
    return pair_slices(p, data);
}

static hc_status infer_pairing(const hc_kernel *k, hc_pairing *p) {
    p->wraps = hc_attr_int(k->attrs, "wraps", 1);
    if (k->op->variant == BY_SUBSCRIPTS) return pair_subscripts(k, p);

    const hc_tensor *data = &k->in[DATA];
    int axis;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), data->rank, &axis));
    HC_TRY(add_index(k, p, INDICES, axis));
    return k->op->variant == BY_SLICE ? pair_slices(p, data) : pair_elements(p, data, axis);
}

/* ---- Gathering ---- */

static hc_status infer_gather(hc_kernel *k) {
    state *s = k->state;
    HC_TRY(infer_pairing(k, &s->pairing));
    k->out[0] = hc_dense_like(&s->pairing.shape, k->in[DATA].dtype);
    return HC_OK;
}

static hc_status plan_gather(hc_kernel *k) {
    hc_pairing_plan(k, &((state *)k->state)->pairing);
    return HC_OK;
}

static hc_status run_gather(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor data = hc_input(args, DATA), result = hc_output(args, 0);
    HC_TRY(hc_pairing_resolve(args, &s->pairing, &data));
    hc_pairing_gather(args, &s->pairing, &result, &data);
    return HC_OK;
}

/* ---- Scattering ---- */

static hc_status check_updates(const hc_kernel *k, const hc_tensor *updates,
                               const hc_tensor *shape) {
    HC_TRY(hc_check_dtype(updates, "the updates", k->op->dtypes));
    if (k->op->variant == BY_ELEMENT) return check_indices_fit(shape, updates, HC_NO_AXIS);

    bool fits = k->op->variant == BY_SLICE ? hc_same_shape(updates, shape)
                                           : hc_broadcasts_to(updates, shape);
    HC_CHECK(fits, "the updates are %s, and must be %s", HC_SHAPE(updates), HC_SHAPE(shape));
    return HC_OK;
}

static hc_status infer_scatter(hc_kernel *k) {
    static const char *const modes[] = {"none", "add", "mul", "max", "min", NULL};
    state *s = k->state;
    const hc_tensor *data = &k->in[DATA];
    HC_TRY(infer_pairing(k, &s->pairing));
    s->updates = k->op->variant == BY_SUBSCRIPTS ? DATA + 1 : UPDATES;
    HC_TRY(check_updates(k, &k->in[s->updates], &s->pairing.shape));

    int mode;
    HC_TRY(hc_attr_choice(k->attrs, "reduction", modes, &mode));
    s->mode = (hc_scatter_mode)mode;
    HC_CHECK(mode == HC_SCATTER_REPLACE || hc_traits(data->dtype)->category != HC_CATEGORY_COMPLEX,
             "updates of %s can only replace", hc_dtype_name(data->dtype));

    k->overwrites = DATA;
    k->only_replaces = mode == HC_SCATTER_REPLACE;
    k->out[0] = hc_dense_like(data, data->dtype);
    return HC_OK;
}

static hc_status plan_scatter(hc_kernel *k) {
    state *s = k->state;
    hc_pairing_plan(k, &s->pairing);

    /* An element may be updated many times, and must round only once. */
    hc_dtype widened = hc_compute_dtype(hc_compute_for(k->out[0].dtype));
    if (s->mode != HC_SCATTER_REPLACE && k->out[0].dtype != widened)
        hc_kernel_stage_dense(k, &k->out[0], widened);
    return HC_OK;
}

static hc_status run_scatter(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_tensor data = hc_input(args, DATA), result = hc_output(args, 0);
    hc_tensor updates = hc_input(args, s->updates);
    if (args->kernel->op->variant == BY_SUBSCRIPTS)
        updates = hc_view_broadcast(&updates, &s->pairing.shape);
    HC_TRY(hc_pairing_resolve(args, &s->pairing, &result));

    hc_transfer(&result, &data);
    hc_pairing_scatter(args, &s->pairing, &result, &updates, s->mode);
    return HC_OK;
}

/* Adding complex updates is left to the sink, which scatters each part. */
#define TYPES_TO_gather (HC_MODEL_TYPES | HC_COMPLEX)
#define TYPES_TO_scatter HC_MODEL_TYPES

#define INDEX_OP(op_name, verb, how, inputs, spec)                                                 \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = (inputs),                                         \
                                   .max_inputs =                                                   \
                                       (inputs) + ((how) == BY_SUBSCRIPTS ? HC_MAX_RANK : 0),      \
                                   .dtypes = TYPES_TO_##verb,                                      \
                                   .attributes = (spec),                                           \
                                   .state_size = sizeof(state),                                    \
                                   .variant = (how),                                               \
                                   .infer = infer_##verb,                                          \
                                   .plan = plan_##verb,                                            \
                                   .run = run_##verb}

INDEX_OP(Gather, gather, BY_SLICE, 2, "axis:i");
INDEX_OP(GatherElements, gather, BY_ELEMENT, 2, "axis:i");
INDEX_OP(Index, gather, BY_SUBSCRIPTS, 1, NULL);
INDEX_OP(ScatterSlices, scatter, BY_SLICE, 3, "axis:i reduction:s wraps:i");
INDEX_OP(ScatterElements, scatter, BY_ELEMENT, 3, "axis:i reduction:s wraps:i");
INDEX_OP(IndexPut, scatter, BY_SUBSCRIPTS, 2, "reduction:s");
