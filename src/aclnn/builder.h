/* What translations are written with. A translation looks its arguments up by name, and emits
 * steps of the operator table. The first failure sticks, and later steps give absent tensors.
 *
 * While building, a tensor's `data` is a symbolic address: a slot of the program and an offset
 * in it. So the view functions of ops/tensor.h all work, and the memory is bound at launch. */
#pragma once

#include "aclnn/executor.h"

typedef struct hc_tensors {
    int count;
    const hc_tensor *items;
} hc_tensors;

#define HC_TENSORS(...)                                                                            \
    ((hc_tensors){sizeof((hc_tensor[]){__VA_ARGS__}) / sizeof(hc_tensor),                          \
                  (hc_tensor[]){__VA_ARGS__}})

typedef struct hc_ints {
    size_t count;
    const int64_t *values;
} hc_ints;

/* An argument, copied out of its handle. */
typedef struct hc_given {
    hc_argument argument;
    bool was_read;
    size_t input, output, count; /* the first bindings, and how many */
    hc_ints ints;
    hc_tensor scalar;
} hc_given;

enum { HC_MAX_DEFERRED = 4 };

struct hc_builder {
    const hc_aclnn_op *op;
    hc_status status;
    hc_executor *executor;
    hc_arena *arena;     /* the program's */
    hc_given *arguments; /* for each parameter */
    hc_tensor *tensors;  /* for each binding */
    size_t temporaries, scratch;
    hc_tensor deferred[HC_MAX_DEFERRED][2]; /* copies to end with: from, to */
    int deferred_count;
};

static inline bool hc_building(const hc_builder *b) {
    return b->status == HC_OK;
}

#define HC_DEMAND(b, condition, ...)                                                               \
    (hc_building(b) && ((condition) || ((b)->status = hc_fail(HC_INVALID, __VA_ARGS__), false)))
/* Leaves a translation that has failed, now or earlier. */
#define HC_ENSURE(b, condition, ...)                                                               \
    do {                                                                                           \
        if (!HC_DEMAND(b, condition, __VA_ARGS__)) return;                                         \
    } while (0)

/* ---- Arguments. One that the operator lacks, or is NULL, is absent, empty or the fallback. Any
 * that is not NULL or 0, and is never looked up, is refused. ---- */

/* A tensor, or a scalar as a constant. */
hc_tensor hc_in(hc_builder *b, const char *name);
hc_tensor hc_in_of(hc_builder *b, const char *name, uint32_t dtypes);
/* An in-place form gives its first tensor for "out". */
hc_tensor hc_out(hc_builder *b, const char *name);
hc_tensor hc_out_of(hc_builder *b, const char *name, uint32_t dtypes);
hc_tensor hc_out_typed(hc_builder *b, const char *name, hc_dtype dtype);
hc_tensors hc_in_list(hc_builder *b, const char *name);
hc_tensors hc_out_list(hc_builder *b, const char *name);
hc_ints hc_in_ints(hc_builder *b, const char *name);
int64_t hc_in_int(hc_builder *b, const char *name, int64_t fallback);
double hc_in_real(hc_builder *b, const char *name, double fallback);
const char *hc_in_text(hc_builder *b, const char *name, const char *fallback);
/* As in PyTorch, a tensor of rank 0 has axis 0 or -1. */
int hc_in_axis(hc_builder *b, const char *name, int rank);
/* One axis or a list of them, as a bit mask. */
unsigned hc_in_axes(hc_builder *b, const char *name, int rank);
/* An integer from 0 up to, but not including, `limit`. */
int hc_in_choice(hc_builder *b, const char *name, int limit);
/* Checks cubeMathType. Every mode allows what we do, which is to compute in float32. */
void hc_accept_math_type(hc_builder *b);
/* A tensor whose second axis is the channels, and whose format does not say otherwise. */
hc_tensor hc_in_image(hc_builder *b, const char *name);

/* ---- Steps ---- */

/* A target that is a new temporary, of the operator's own type or of a chosen one. */
#define HC_NEW HC_ABSENT
#define HC_NEW_OF(type) ((hc_tensor){.dtype = (type)})

/* A target must have the result's shape, and a type that PyTorch would cast the result to. */
hc_tensor hc_emit(hc_builder *b, const char *op, hc_attrs attrs, hc_tensors inputs,
                  hc_tensor target);
void hc_emit_all(hc_builder *b, const char *op, hc_attrs attrs, hc_tensors inputs,
                 hc_tensor *targets, int count);
/* Copies to a target of the same shape and any type. */
hc_tensor hc_copy(hc_builder *b, hc_tensor from, hc_tensor target);
/* The same, if `from` broadcasts to the target. */
void hc_spread(hc_builder *b, hc_tensor from, hc_tensor target);
/* The tensor itself if it has the type, and otherwise a copy. */
hc_tensor hc_as(hc_builder *b, hc_tensor t, hc_dtype dtype);
/* A view if the strides allow it, and otherwise a copy. */
hc_tensor hc_reshape(hc_builder *b, hc_tensor t, int rank, const int64_t *dims);
/* An output seen with another shape. It may be a temporary, copied when the translation ends. */
hc_tensor hc_reshape_target(hc_builder *b, hc_tensor target, int rank, const int64_t *dims);
/* Whether an output has the shape. */
bool hc_demand_shape(hc_builder *b, const hc_tensor *target, const hc_tensor *shape);

hc_tensor hc_temporary(hc_builder *b, hc_tensor layout);
/* A dense constant, whose values are copied, or left for the caller to fill in if NULL. */
hc_tensor hc_constant(hc_builder *b, hc_dtype dtype, int rank, const int64_t *dims,
                      const void *values);
hc_tensor hc_number(hc_builder *b, double value);
bool hc_builder_is_constant(const hc_tensor *t);

/* The type for intermediate results, so that 16-bit floats are rounded once. */
static inline hc_dtype hc_working_dtype(hc_dtype dtype) {
    return hc_compute_dtype(hc_compute_for(dtype));
}

/* Rank 0 as one element of rank 1. */
static inline hc_tensor hc_at_least_vector(hc_tensor t) {
    return t.rank ? t : hc_view_insert(&t, 0);
}

/* ---- For prepare.c ---- */

hc_status hc_builder_read_arguments(hc_builder *b, const hc_argument *arguments);
hc_tensor hc_builder_bound(const hc_builder *b, size_t binding);
/* Adds all the arguments and their values to the failure's message. */
void hc_builder_explain(const hc_builder *b);
