/* What composite operators are written with. The first failure sticks: after it the functions
 * here do nothing and give a stand-in, so that they can be nested like expressions. */
#pragma once

#include "graph/lower/composite.h"
#include "ops/define.h"

struct hc_lowering {
    hc_graph *graph;
    const hc_node_spec *spec;
    hc_attrs attrs;
    int variant;
    hc_value **in;  /* up to max_inputs can be looked at: missing ones are NULL */
    hc_value **out; /* likewise */
    hc_status status;
};

#define HC_VALUES(...) (hc_value *[]){__VA_ARGS__}, (int)HC_COUNT(((hc_value *[]){__VA_ARGS__}))
#define HC_LIST(...)                                                                               \
    (int)HC_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]) {                                       \
        __VA_ARGS__                                                                                \
    }

/* An operator of the table or, if it has none of that name, a composite. */
void hc_emit_outputs(hc_lowering *l, const char *op, hc_attrs attrs, hc_value *const *inputs,
                     int count, hc_value **outputs, int output_count);
hc_value *hc_emit_op(hc_lowering *l, const char *op, hc_attrs attrs, hc_value *const *inputs,
                     int count);
#define HC_OP(l, op, ...) hc_emit_op(l, op, HC_NO_ATTRS, HC_VALUES(__VA_ARGS__))
#define HC_OP_WITH(l, op, attr, ...) hc_emit_op(l, op, HC_ATTRS(attr), HC_VALUES(__VA_ARGS__))

/* ---- Constants ---- */

/* Zeroed, and to be filled in through *data before it is used. */
hc_status hc_emit_table(hc_lowering *l, hc_dtype dtype, int rank, const int64_t *dims,
                        hc_value **value, void *data);
hc_value *hc_emit_number(hc_lowering *l, hc_dtype dtype, double number);
hc_value *hc_emit_integer(hc_lowering *l, int64_t number);
/* 0, 1, 2 ... along one axis of a shape whose other axes have size 1. */
hc_value *hc_emit_positions(hc_lowering *l, int64_t count, int axis, int rank);

/* ---- Common operators ---- */

/* op(x, number), with the number in x's type. */
hc_value *hc_emit_by(hc_lowering *l, const char *op, hc_value *x, double number);
hc_value *hc_emit_cast(hc_lowering *l, hc_value *x, hc_dtype dtype);
hc_value *hc_emit_reshape(hc_lowering *l, hc_value *x, int rank, const int64_t *dims);
hc_value *hc_emit_expand(hc_lowering *l, hc_value *x, int rank, const int64_t *dims);
hc_value *hc_emit_transpose(hc_lowering *l, hc_value *x, int rank, const int64_t *order);
hc_value *hc_emit_move_axis(hc_lowering *l, hc_value *x, int from, int to);
hc_value *hc_emit_slice(hc_lowering *l, hc_value *x, int axis, int64_t start, int64_t end);
/* One place along an axis, without the axis. */
hc_value *hc_emit_pick(hc_lowering *l, hc_value *x, int axis, int64_t place);
/* For the operators whose attribute is "axes": Unsqueeze, Squeeze, and reductions, which keep it.
 */
hc_value *hc_emit_on_axis(hc_lowering *l, const char *op, hc_value *x, int axis);
/* A list with an entry for each place along an axis, shaped to broadcast at this rank. */
hc_value *hc_emit_along(hc_lowering *l, hc_value *list, int axis, int rank);
/* The first `count` places along an axis, where the count comes from the data. */
hc_value *hc_emit_trimmed(hc_lowering *l, hc_value *x, int axis, hc_value *count);

/* ---- Reading ---- */

hc_status hc_lowering_ints(const hc_lowering *l, const char *name, int input, hc_int_list *list);
hc_status hc_lowering_axis(const hc_lowering *l, int64_t fallback, int rank, int *axis);
/* An element of a constant. */
double hc_real_at(const hc_value *constant, int64_t index);
/* An optional input that steers, and must be one number. */
hc_status hc_lowering_number(const hc_lowering *l, int input, double fallback, double *number);

/* ---- The families, each ending with an unnamed entry ---- */

// clang-format off
#define HC_COMPOSITE_FAMILIES(X) \
    X(pointwise) X(arrange) X(select) X(statistics) X(windows) X(resize) X(einsum) X(quantize) \
    X(sequence) X(transformer) X(spectrum) X(control) X(image) X(warp)
// clang-format on

#define X(family) extern const hc_composite hc_##family##_composites[];
HC_COMPOSITE_FAMILIES(X)
#undef X
