/* Reading an Einsum's equation. */
#pragma once

#include "ops/compose/emitter.h"

/* Letters are their own labels, and the axes of an ellipsis count up to HC_MAX_RANK. */
enum { HC_EINSUM_LABELS = 128 };

typedef struct hc_einsum_term {
    int rank; /* of the input that it is for */
    char labels[2 * HC_MAX_RANK + 1];
    hc_value value; /* for the composite */
} hc_einsum_term;

/* The terms and the result come zeroed, but for the terms' ranks. Each label is counted in `uses`,
 * once for each time that it is written. */
hc_status hc_einsum_parse(const char *equation, hc_einsum_term *terms, int count,
                          hc_einsum_term *result, int *uses);
