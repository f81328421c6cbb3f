/* What building one graph may cost, so that a small file cannot take unbounded memory or time.
 * Past its memory, the model is refused. Past its folding, nodes are left to run time. */
#pragma once

#include "base/arena.h"

typedef struct hc_budget {
    struct hc_budget *payer; /* itself or, for a body, the outermost graph's */
    size_t charged;          /* of its own graph's arena */
    /* These count only in the payer. */
    double source_size; /* of the model's files, or infinite for a graph that a program builds */
    double memory;
    double folding; /* a copy carries on from its original's, since it shares the results */
} hc_budget;

/* Charges what the graph's arena has taken since the last call, and checks that it may take
 * `more`. */
hc_status hc_budget_check(hc_budget *budget, const hc_arena *arena, size_t more);
/* Charges for folding a node, or gives false. The cost is in bytes read and written. */
bool hc_budget_folds(hc_budget *budget, double cost);
