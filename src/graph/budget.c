#include "graph/budget.h"

#include "base/limits.h"

/* Arithmetic on shapes always folds, or a graph that has used up its folding would stay open. */
enum { NEGLIGIBLE_COST = 256 };

static double limit_of(const hc_budget *payer) {
    return HC_BASE_BUDGET + HC_BUDGET_PER_BYTE * payer->source_size;
}

hc_status hc_budget_check(hc_budget *budget, const hc_arena *arena, size_t more) {
    hc_budget *payer = budget->payer;
    payer->memory += (double)(arena->size - budget->charged);
    budget->charged = arena->size;

    HC_REQUIRE(payer->memory + (double)more <= limit_of(payer), HC_INVALID,
               "the model expands to more than %.0f MiB, which is the limit for files of its size",
               limit_of(payer) / (1 << 20));
    return HC_OK;
}

bool hc_budget_folds(hc_budget *budget, double cost) {
    hc_budget *payer = budget->payer;
    if (cost <= NEGLIGIBLE_COST) return true;

    /* Folding reads about as much as it writes, and leaves half the base for the graph itself. */
    double half_base = HC_BASE_BUDGET / 2.0;
    double folding_limit = half_base + 2 * HC_BUDGET_PER_BYTE * payer->source_size;
    double memory_limit = limit_of(payer) - half_base;
    if (payer->folding + cost > folding_limit || payer->memory + cost > memory_limit) return false;

    payer->folding += cost;
    return true;
}
