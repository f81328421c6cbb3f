/* What composites are written with. A composite is a pure function: it takes values and gives
 * values, and never says where they lie. The emitter hands each operation to a sink, which builds
 * either a graph (graph/sink.h) or a program (ops/eager/sink.h).
 *
 * The first failure sticks in the emitter. After it, the functions here do nothing and give a
 * stand-in, so calls can be nested like expressions. Nothing here blocks or takes a lock. */
#pragma once

#include "ops/define.h"

/* Names a tensor that the sink owns, or is NULL for an optional one that is absent. Its type and
 * shape may be read, and the `data` of a constant. Its strides are the sink's own business. */
typedef const hc_tensor *hc_value;

typedef struct hc_values {
    int count;
    const hc_value *items;
} hc_values;

#define HC_VALUES(...)                                                                             \
    ((hc_values){(int)HC_COUNT(((hc_value[]){__VA_ARGS__})), (hc_value[]){__VA_ARGS__}})

static inline hc_values hc_first_values(const hc_value *items, int count) {
    return (hc_values){count, items};
}

/* A literal shape, as the two arguments `rank` and `dims`. */
#define HC_LIST(...)                                                                               \
    (int)HC_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]) {                                       \
        __VA_ARGS__                                                                                \
    }

typedef struct hc_sink {
    /* Its data is zeroed, and its shape has been checked. */
    hc_status (*add_constant)(hc_emitter *e, const hc_tensor *shape, hc_value *constant);
    /* Of a kernel or a composite. Keeps neither the attributes nor the list of inputs. */
    hc_status (*add_operation)(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                               hc_value *outputs, int output_count);
    /* As hc_emit_widened, for a 16-bit float, and hc_emit_trimmed. */
    hc_value (*widen)(hc_emitter *e, hc_value x);
    hc_value (*trim)(hc_emitter *e, hc_value x, int axis, hc_value count);
    /* A view of one part of a complex value. NULL if the sink has no complex values. */
    hc_value (*part)(hc_emitter *e, hc_value z, hc_part part);
} hc_sink;

struct hc_emitter {
    const hc_sink *sink;
    hc_arena *arena; /* outlives the composite */
    hc_status status;
};

/* ---- Failing ---- */

/* One float32, with a size of 1 along every axis that might be looked at. */
extern const hc_tensor hc_stand_in;

static inline bool hc_emitting(const hc_emitter *e) {
    return e->status == HC_OK;
}

/* Whether all is well so far and the condition holds. If it does not, that is the failure. */
#define HC_DEMAND(e, condition, ...)                                                               \
    (hc_emitting(e) && ((condition) || ((e)->status = hc_fail(HC_INVALID, __VA_ARGS__), false)))
/* The same for something that gives a status. */
#define HC_ATTEMPT(e, expression) (hc_emitting(e) && hc_emitter_note(e, expression))

static inline bool hc_emitter_note(hc_emitter *e, hc_status status) {
    if (hc_emitting(e)) e->status = status;
    return hc_emitting(e);
}

/* These leave a function that has failed, now or earlier: one that gives a value, or nothing. */
#define HC_NEED(e, condition, ...)                                                                 \
    do {                                                                                           \
        if (!HC_DEMAND(e, condition, __VA_ARGS__)) return &hc_stand_in;                            \
    } while (0)
#define HC_ENSURE(e, condition, ...)                                                               \
    do {                                                                                           \
        if (!HC_DEMAND(e, condition, __VA_ARGS__)) return;                                         \
    } while (0)

/* ---- Operations ---- */

void hc_emit_outputs(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                     hc_value *outputs, int output_count);
hc_value hc_emit_op(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs);

/* For an operator that has a kernel: HC_OP(e, Add, x, y). */
#define HC_OP(e, name, ...) hc_emit_op(e, &hc_op_##name, HC_NO_ATTRS, HC_VALUES(__VA_ARGS__))
#define HC_OP_WITH(e, name, attr, ...)                                                             \
    hc_emit_op(e, &hc_op_##name, HC_ATTRS(attr), HC_VALUES(__VA_ARGS__))

/* Room for `count` values, all NULL. NULL after a failure. */
hc_value *hc_value_list(hc_emitter *e, int count);

/* ---- Constants ---- */

/* Zeroed, and to be filled in through *data before it is used. */
hc_status hc_emit_table(hc_emitter *e, hc_dtype dtype, int rank, const int64_t *dims,
                        hc_value *value, void *data);
/* With no axes. `number` is of the type `given`, and is converted. */
hc_value hc_emit_scalar(hc_emitter *e, hc_dtype dtype, const void *number, hc_dtype given);
hc_value hc_emit_number(hc_emitter *e, hc_dtype dtype, double number);
hc_value hc_emit_integer(hc_emitter *e, int64_t number);
hc_value hc_emit_filled(hc_emitter *e, hc_dtype dtype, int rank, const int64_t *dims,
                        double number);
/* 0, 1, 2 ... along one axis of a shape whose other axes have size 1. */
hc_value hc_emit_positions(hc_emitter *e, int64_t count, int axis, int rank);

/* An element of a constant. */
double hc_real_at(hc_value constant, int64_t index);
hc_scalar hc_scalar_of(hc_value constant);

/* ---- Types and arithmetic ---- */

hc_value hc_emit_cast(hc_emitter *e, hc_value x, hc_dtype dtype);
/* A 16-bit float as float32, so that what is computed from it rounds only when it is stored. Any
 * other value, or NULL, is given back. In a program this copies nothing. */
hc_value hc_emit_widened(hc_emitter *e, hc_value x);
/* op(x, number), with the number in x's type. */
hc_value hc_emit_by(hc_emitter *e, const hc_op *op, hc_value x, double number);
/* A reduction over the axes whose bits are set. With none, it reduces nothing. */
hc_value hc_emit_reduced(hc_emitter *e, const hc_op *op, hc_value x, unsigned axes, bool keeps);

/* ---- Views, which copy nothing unless a reshape must ---- */

hc_value hc_emit_reshape(hc_emitter *e, hc_value x, int rank, const int64_t *dims);
hc_value hc_emit_expand(hc_emitter *e, hc_value x, int rank, const int64_t *dims);
hc_value hc_emit_transpose(hc_emitter *e, hc_value x, int rank, const int64_t *order);
hc_value hc_emit_move_axis(hc_emitter *e, hc_value x, int from, int to);
hc_value hc_emit_slice(hc_emitter *e, hc_value x, int axis, int64_t start, int64_t end);
/* One place along an axis, without the axis. */
hc_value hc_emit_pick(hc_emitter *e, hc_value x, int axis, int64_t place);
/* For the operators whose attribute is "axes": Unsqueeze, Squeeze, and reductions, which keep
 * it. */
hc_value hc_emit_on_axis(hc_emitter *e, const hc_op *op, hc_value x, int axis);
/* A list with an entry for each place along an axis, shaped to broadcast at this rank. */
hc_value hc_emit_along(hc_emitter *e, hc_value list, int axis, int rank);
/* All the elements, as a vector. */
hc_value hc_emit_flattened(hc_emitter *e, hc_value x);
/* With new axes in front, if it has fewer than `rank`. */
hc_value hc_emit_at_rank(hc_emitter *e, hc_value x, int rank);

/* The first `count` places along an axis, where the count comes from the data. A program can do
 * nothing more with the result than give it to its caller, so a composite should trim last. */
hc_value hc_emit_trimmed(hc_emitter *e, hc_value x, int axis, hc_value count);
