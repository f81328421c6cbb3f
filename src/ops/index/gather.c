/* Reading and writing through indices. Every index is checked before any is used, and a negative
 * one counts from the end. */
#include "ops/elementwise/map.h"
#include "ops/rows.h"
#include "ops/transfer.h"
#include "ops/walk.h"

enum { DATA, INDICES, UPDATES };
enum { REPLACE, ADD, MULTIPLY };

static const char *const reductions[] = {"none", "add", "mul", "max", "min", NULL};
static const hc_function combiners[] = {0, HC_FN_Add, HC_FN_Mul, HC_FN_Max, HC_FN_Min};

typedef struct state {
    int axis;
    int reduction;
    bool combines_inexactly;
} state;

static hc_status infer_common(hc_kernel *k) {
    HC_TRY(hc_check_dtype(&k->in[INDICES], "the indices", HC_INDICES));
    return hc_axis_resolve(hc_attr_int(k->attrs, "axis", 0), k->in[DATA].rank,
                           &((state *)k->state)->axis);
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[INDICES], ACL_INT64);

    /* An element may be updated many times, and must round only once. */
    bool combines = ((const state *)k->state)->combines_inexactly;
    if (combines && hc_dtype_in(k->out[0].dtype, HC_HALVES))
        hc_kernel_stage_dense(k, &k->out[0], ACL_FLOAT);
    return HC_OK;
}

static hc_status check_indices(const hc_args *args) {
    hc_tensor indices = hc_input(args, INDICES);
    int axis = ((const state *)args->kernel->state)->axis;
    int64_t size = args->kernel->in[DATA].dims[axis];
    for (int64_t i = 0, count = hc_elements(&indices); i < count; i++) {
        int64_t index = ((const int64_t *)indices.data)[i];
        HC_CHECK(index >= -size && index < size,
                 "index %lld, at position %lld, is out of range for axis %d of size %lld",
                 (long long)index, (long long)i, axis, (long long)size);
    }
    return HC_OK;
}

/* Clamped as well as checked, since a racing stream could change an index in between. */
static int64_t wrap(int64_t index, int64_t size) {
    return HC_MIN(HC_MAX(index < 0 ? index + size : index, 0), size - 1);
}

/* The shape of data with the indices' shape in place of the axis. */
static hc_status sliced_shape(const hc_kernel *k, hc_tensor *shape) {
    const hc_tensor *indices = &k->in[INDICES];
    int axis = ((const state *)k->state)->axis;
    *shape = hc_view_remove(&k->in[DATA], axis);
    HC_CHECK(shape->rank + indices->rank <= HC_MAX_RANK,
             "the result would have more than %d dimensions", HC_MAX_RANK);
    for (int d = 0; d < indices->rank; d++) {
        *shape = hc_view_insert(shape, axis + d);
        shape->dims[axis + d] = indices->dims[d];
        shape->strides[axis + d] = 0;
    }
    return HC_OK;
}

/* All four operators pair the elements of a dense side with those of an indexed side, whose
 * stride along the axis is 0 in the walk and comes from the index instead. */
typedef struct job {
    hc_tensor sides[3]; /* dense, indexed, indices */
    int64_t size, stride;
    bool scatters;
    int reduction;
    hc_walk walk;
} job;

static void combine(const job *j, char *to, const char *from, int64_t length) {
    const hc_simd *simd = hc_simd_get();
    const int64_t *strides = j->walk.strides[0];
    hc_dtype from_type = j->sides[0].dtype, to_type = j->sides[1].dtype;
    hc_compute compute = hc_compute_for(to_type);
    hc_chunk totals, terms;
    for (int64_t done = 0; done < length; done += HC_CHUNK) {
        int64_t count = HC_MIN(HC_CHUNK, length - done);
        char *target = to + done * strides[1] * (int64_t)hc_dtype_size(to_type);
        simd->load[compute][to_type](&totals, target, strides[1], count);
        simd->load[compute][from_type](&terms,
                                       from + done * strides[0] * (int64_t)hc_dtype_size(from_type),
                                       strides[0], count);
        hc_accumulate(simd->map[combiners[j->reduction]][compute], &totals, &terms, count);
        simd->store[compute][to_type](target, strides[1], &totals, count);
    }
}

static void move_line(void *context, const int64_t *offsets, int64_t length) {
    const job *j = context;
    const hc_tensor *dense = &j->sides[0], *indexed = &j->sides[1];
    const int64_t *strides = j->walk.strides[0],
                  *indices = (const int64_t *)j->sides[2].data + offsets[2];
    int64_t step = strides[2] == 0 ? length : 1;
    for (int64_t i = 0; i < length; i += step) {
        void *here = hc_element(dense, offsets[0] + i * strides[0]);
        void *there = hc_element(indexed, offsets[1] + i * strides[1] +
                                              wrap(indices[i * strides[2]], j->size) * j->stride);
        if (!j->scatters)
            hc_convert(here, dense->dtype, strides[0], there, indexed->dtype, strides[1], step);
        else if (j->reduction == REPLACE)
            hc_convert(there, indexed->dtype, strides[1], here, dense->dtype, strides[0], step);
        else
            combine(j, there, here, step);
    }
}

enum { BY_SLICE, BY_ELEMENT };

static void move(const hc_args *args, hc_tensor dense, hc_tensor data, bool scatters) {
    const state *s = args->kernel->state;
    hc_tensor indices = hc_input(args, INDICES);
    job j = {{dense, data, indices}, data.dims[s->axis],
             data.strides[s->axis],  scatters,
             s->reduction,           {0}};
    int spread = args->kernel->op->variant == BY_SLICE ? indices.rank : 1;
    for (int d = 0; d < dense.rank; d++) {
        bool by_index = d >= s->axis && d < s->axis + spread;
        j.sides[1].strides[d] = by_index ? 0 : data.strides[d < s->axis ? d : d - spread + 1];
        if (args->kernel->op->variant == BY_SLICE)
            j.sides[2].strides[d] = by_index ? indices.strides[d - s->axis] : 0;
    }
    if (args->kernel->op->variant == BY_ELEMENT)
        for (int d = 0; d < dense.rank; d++) j.sides[0].dims[d] = indices.dims[d];
    j.walk = hc_walk_plan(j.sides, 3);
    /* Repeated indices would race, so a scatter stays on one thread. */
    hc_walk_parallel(&j.walk, scatters ? 0 : 2, move_line, &j);
}

static hc_status check_element_indices(const hc_kernel *k, const hc_tensor *other, int free_axis) {
    const hc_tensor *indices = &k->in[INDICES];
    bool fits = indices->rank == other->rank;
    for (int d = 0; fits && d < other->rank; d++)
        fits = d == free_axis || indices->dims[d] <= other->dims[d];
    HC_CHECK(fits, "the indices %s do not fit %s", HC_SHAPE(indices), HC_SHAPE(other));
    return HC_OK;
}

static hc_status infer_gather(hc_kernel *k) {
    hc_tensor shape = k->in[INDICES];
    HC_TRY(infer_common(k));
    HC_TRY(k->op->variant == BY_SLICE
               ? sliced_shape(k, &shape)
               : check_element_indices(k, &k->in[DATA], ((state *)k->state)->axis));
    k->out[0] = hc_dense_like(&shape, k->in[DATA].dtype);
    return HC_OK;
}

static hc_status run_gather(const hc_args *args) {
    HC_TRY(check_indices(args));
    move(args, hc_output(args, 0), hc_input(args, DATA), false);
    return HC_OK;
}

static hc_status infer_scatter(hc_kernel *k) {
    state *s = k->state;
    HC_TRY(infer_common(k));
    HC_TRY(hc_attr_choice(k->attrs, "reduction", reductions, &s->reduction));
    HC_TRY(hc_check_dtype(&k->in[UPDATES], "the updates", HC_STORABLE));
    if (k->op->variant == BY_SLICE) {
        hc_tensor shape;
        HC_TRY(sliced_shape(k, &shape));
        HC_CHECK(hc_same_shape(&shape, &k->in[UPDATES]), "the updates are %s, and must be %s",
                 HC_SHAPE(&k->in[UPDATES]), HC_SHAPE(&shape));
    } else {
        HC_TRY(check_element_indices(k, &k->in[DATA], s->axis));
        HC_TRY(check_element_indices(k, &k->in[UPDATES], -1));
    }

    s->combines_inexactly = s->reduction == ADD || s->reduction == MULTIPLY;
    k->overwrites = DATA;
    k->out[0] = hc_dense_like(&k->in[DATA], k->in[DATA].dtype);
    return HC_OK;
}

static hc_status run_scatter(const hc_args *args) {
    hc_tensor x = hc_input(args, DATA), y = hc_output(args, 0);
    HC_TRY(check_indices(args));
    hc_transfer(&y, &x);
    move(args, hc_input(args, UPDATES), y, true);
    return HC_OK;
}

#define INDEX_OP(op_name, inputs, how, spec, verb)                                                 \
    const hc_op hc_op_##op_name = {.name = #op_name,                                               \
                                   .min_inputs = inputs,                                           \
                                   .max_inputs = inputs,                                           \
                                   .dtypes = HC_STORABLE,                                          \
                                   .attributes = spec,                                             \
                                   .state_size = sizeof(state),                                    \
                                   .variant = how,                                                 \
                                   .infer = infer_##verb,                                          \
                                   .plan = plan,                                                   \
                                   .run = run_##verb}

INDEX_OP(Gather, 2, BY_SLICE, "axis:i", gather);
INDEX_OP(GatherElements, 2, BY_ELEMENT, "axis:i", gather);
INDEX_OP(ScatterSlices, 3, BY_SLICE, "axis:i reduction:s", scatter);
INDEX_OP(ScatterElements, 3, BY_ELEMENT, "axis:i reduction:s", scatter);
