/* A model's inputs and outputs, as callers see them. It is an hc_object that owns copies of all it
 * has, so a description can outlive the model. Only `latest_gear` ever changes. */
#pragma once

#include "graph/graph.h"

/* A model with gears has one more input, the last, which holds the chosen gear's key. */
#define HC_GEAR_INPUT "ascend_mbatch_shape_data"

typedef enum hc_side { HC_INPUTS, HC_OUTPUTS } hc_side;

typedef struct hc_signature {
    hc_object object;
    hc_arena arena;
    size_t counts[2];  /* by side */
    hc_port *ports[2]; /* with no values */
    hc_gears gears;
    _Atomic size_t latest_gear; /* that was chosen, or HC_NO_INDEX */
} hc_signature;

hc_status hc_signature_create(const hc_graph *graph, hc_signature **signature);

/* Without the gears' input. */
static inline size_t hc_signature_real_inputs(const hc_signature *signature) {
    size_t count = signature->counts[HC_INPUTS];
    return signature->gears.count > 0 ? count - 1 : count;
}

const hc_shape_range *hc_signature_gear_shape(const hc_signature *signature, size_t gear,
                                              hc_side side, size_t index);
/* The port's shape in the gear that makes it largest or, without gears, its range. */
const hc_shape_range *hc_signature_largest_shape(const hc_signature *signature, hc_side side,
                                                 size_t index);
/* The most bytes that the port takes, or 0 if there is no bound. */
size_t hc_signature_size(const hc_signature *signature, hc_side side, size_t index);
hc_status hc_signature_find_gear(const hc_signature *signature, const int64_t *key, size_t *gear);

static inline const char *hc_side_name(hc_side side) {
    return side == HC_INPUTS ? "input" : "output";
}
