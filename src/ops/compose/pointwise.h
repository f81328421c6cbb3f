/* Composites that work element by element. */
#pragma once

#include "ops/compose/emitter.h"

/* Joins the terms from left to right with an operator of two inputs. */
hc_value hc_chain(hc_emitter *e, const hc_op *op, hc_values terms);
/* activation(x) * gate. If `activated` is not NULL, it is given the first factor. */
hc_value hc_gated(hc_emitter *e, const hc_op *activation, hc_value x, hc_value gate,
                  hc_value *activated);

/* x * sigmoid(alpha * x) * (gate + bias), with x at most `limit` and the gate at most that in
 * size. */
hc_value hc_clipped_swiglu(hc_emitter *e, hc_value x, hc_value gate, double alpha, double limit,
                           double bias);

typedef struct hc_gated_gradients {
    hc_value x, gate;
} hc_gated_gradients;

/* Of hc_gated, for Sigmoid, Silu, Gelu or GeluTanh. `activated` is the first factor, or NULL. */
hc_gated_gradients hc_gated_backward(hc_emitter *e, const hc_op *activation, hc_value gradient,
                                     hc_value x, hc_value gate, hc_value activated);

hc_value hc_celu(hc_emitter *e, hc_value x, double alpha);
