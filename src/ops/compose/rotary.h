/* Rotary embedding, which turns pairs of elements along the last axis. */
#pragma once

#include "ops/compose/emitter.h"

/* How far apart the two elements of a pair are. */
typedef enum hc_pairing { HC_HALVES_APART, HC_NEIGHBOURS, HC_QUARTERS_APART } hc_pairing;

/* The tables have an entry for each element, or for each pair unless that is by quarters. */
typedef struct hc_rotation {
    hc_value cosines, sines;
    hc_pairing pairing;
    bool is_transposed; /* as for the gradient */
} hc_rotation;

hc_value hc_rotate(hc_emitter *e, hc_value x, hc_rotation rotation);
