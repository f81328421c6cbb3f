/* What translations are written with. A translation is given a struct of its arguments, checks what
 * operators.txt cannot say, promotes types as PyTorch does, and emits operations or calls a
 * composite. It ends by giving a value to each output that it writes.
 *
 * In the struct, an argument that is NULL, or that an operator does not have, is NULL, empty or 0.
 * A scalar is a constant with no axes. Failures stick in the emitter. */
#pragma once

#include "ops/compose/emitter.h"
#include "ops/eager/program.h"

typedef struct hc_ints {
    size_t count;
    const int64_t *values;
} hc_ints;

typedef struct hc_reals {
    size_t count;
    const double *values;
} hc_reals;

/* An output. Its `view` has the type and shape that the caller gave it. */
typedef const hc_binding *hc_out;

typedef struct hc_outs {
    int count;
    const hc_binding *items;
} hc_outs;

/* ---- Results. Each of these does nothing for an output that is NULL. ---- */

/* The value has the output's shape, and a type that PyTorch would cast to the output's. If it was
 * trimmed, each launch writes its true length to the caller's descriptor. */
void hc_give(hc_emitter *e, hc_out out, hc_value value);
/* The same, but the types must be equal. */
void hc_give_exactly(hc_emitter *e, hc_out out, hc_value value);
/* A value of any type that broadcasts to the output. */
void hc_give_converted(hc_emitter *e, hc_out out, hc_value value);
/* A value with as many elements as the output. Clients disagree on the rank of a statistic, do not
 * always align it, and pass an empty one that they do not want. */
void hc_give_statistic(hc_emitter *e, hc_out out, hc_value value);
/* For an optional output that a flag asks for. `name` is for the message if it is NULL. */
void hc_give_wanted(hc_emitter *e, bool is_wanted, const char *name, hc_out out, hc_value value);
/* Whether an output has a type that an argument names, or is NULL. */
bool hc_demand_dtype(hc_emitter *e, hc_out out, int64_t dtype);
/* What a quantised output holds: int8, or int4 if it is int32. */
hc_dtype hc_level_type(hc_emitter *e, hc_out out);

/* ---- Arguments. `name` is for the message. ---- */

/* Counts a negative axis from the end. As in PyTorch, a tensor with no axes has axis 0 or -1. */
int hc_axis(hc_emitter *e, const char *name, int64_t axis, int rank);
/* The same for a list, as a bit mask. The axis of a tensor that has none is left out. */
unsigned hc_axes(hc_emitter *e, const char *name, hc_ints axes, int rank);
/* The place of a text in a list that ends with NULL. The first is for a text that is NULL. */
int hc_choice(hc_emitter *e, const char *name, const char *text, const char *const *choices);
/* Whether a list is as long as the one that it goes with. */
bool hc_demand_members(hc_emitter *e, const char *name, int count, int wanted);
/* An optional scalar. */
double hc_real_or(hc_value scalar, double fallback);
/* A tensor of one element, or a scalar, with no axes. */
hc_value hc_single(hc_emitter *e, const char *name, hc_value x);

/* ---- Type promotion ---- */

/* PyTorch's rule. Operands that are NULL have no say. */
hc_dtype hc_result_type(hc_values operands);
/* An elementwise operator, computed as PyTorch does for operands that promote to `dtype`. */
hc_value hc_apply(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values operands,
                  hc_dtype dtype);
/* The same in their own result type. Operands past the operator's inputs are scalars, for its
 * parameters in order. */
hc_value hc_apply_promoted(hc_emitter *e, const hc_op *op, hc_values operands);

/* The type that intermediate results are kept in. */
static inline hc_dtype hc_working_dtype(hc_dtype dtype) {
    return hc_dtype_in(dtype, HC_HALVES) ? ACL_FLOAT : dtype;
}
