#include "graph/allowance.h"

#include "base/limits.h"

/* Arithmetic on shapes always folds, or a graph that has used up its folding would stay open. */
enum { NEGLIGIBLE_COST = 256 };

static double limit_of(const hc_allowance *payer) {
    return HC_BASE_ALLOWANCE + HC_ALLOWANCE_PER_BYTE * payer->source_size;
}

hc_status hc_allowance_check(hc_allowance *allowance, const hc_arena *arena, size_t more) {
    hc_allowance *payer = allowance->payer;
    payer->memory += (double)(arena->size - allowance->charged);
    allowance->charged = arena->size;
    HC_REQUIRE(payer->memory + (double)more <= limit_of(payer), HC_INVALID,
               "the model expands to more than %.0f MiB, which is the limit for files of its size",
               limit_of(payer) / (1 << 20));
    return HC_OK;
}

bool hc_allowance_folds(hc_allowance *allowance, double cost) {
    hc_allowance *payer = allowance->payer;
    if (cost <= NEGLIGIBLE_COST) return true;
    /* Folding leaves half the base for the graph itself. It reads about as much as it writes. */
    double limit = HC_BASE_ALLOWANCE / 2.0 + 2 * HC_ALLOWANCE_PER_BYTE * payer->source_size;
    if (payer->folding + cost > limit ||
        payer->memory + cost > limit_of(payer) - HC_BASE_ALLOWANCE / 2.0)
        return false;
    payer->folding += cost;
    return true;
}
