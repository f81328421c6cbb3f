/* A term stands for a number that is not known until the model runs, such as a length. It has
 * bounds, and is a factor times some *symbols*: terms that are not products themselves. So 12 * n *
 * 32 over 384 is known to be n, however little is known of n.
 *
 * Terms never change, and live as long as their hc_terms. No function here fails: without memory
 * it gives a term that could be anything, and sets `is_exhausted`. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

enum { HC_MAX_SYMBOLS = 6 };

typedef struct hc_term {
    double low, high; /* inclusive, and infinite where there is no bound */
    double factor;
    int symbol_count; /* negative for a shared term, which is not even equal to itself */
    const struct hc_term *symbols[HC_MAX_SYMBOLS]; /* by address */
    const struct hc_term *addends[2];              /* if it was made as their sum */
} hc_term;

typedef struct hc_terms {
    hc_arena arena;
    bool is_exhausted;
} hc_terms;

/* The shared terms. */
extern const hc_term hc_any_number, hc_any_size;

const hc_term *hc_term_constant(hc_terms *t, double number);
/* A new symbol, or a constant if the bounds meet. */
const hc_term *hc_term_between(hc_terms *t, double low, double high);

static inline bool hc_term_is_constant(const hc_term *a) {
    return a->symbol_count == 0;
}

/* Whether the two are the same number in every run. */
bool hc_terms_are_equal(const hc_term *a, const hc_term *b);
/* Whether `a` is 0 in every run in which `b` is. */
bool hc_term_vanishes_with(const hc_term *a, const hc_term *b);

/* Arithmetic on integers. The quotient drops its fraction, and its divisor is taken not to be 0. */
const hc_term *hc_term_sum(hc_terms *t, const hc_term *a, const hc_term *b);
const hc_term *hc_term_difference(hc_terms *t, const hc_term *a, const hc_term *b);
const hc_term *hc_term_product(hc_terms *t, const hc_term *a, const hc_term *b);
const hc_term *hc_term_quotient(hc_terms *t, const hc_term *a, const hc_term *b);
const hc_term *hc_term_plus(hc_terms *t, const hc_term *a, double number);
const hc_term *hc_term_times(hc_terms *t, const hc_term *a, double number);
/* The quotient of a size and a positive number, rounded up. */
const hc_term *hc_term_steps(hc_terms *t, const hc_term *size, double step);

const hc_term *hc_term_min(hc_terms *t, const hc_term *a, const hc_term *b);
const hc_term *hc_term_max(hc_terms *t, const hc_term *a, const hc_term *b);
const hc_term *hc_term_at_least(hc_terms *t, const hc_term *a, double number);
/* From 0 to `a`. */
const hc_term *hc_term_up_to(hc_terms *t, const hc_term *a);

/* A number that is one or the other. */
const hc_term *hc_term_either(hc_terms *t, const hc_term *a, const hc_term *b);
/* A number that must be both, or the run fails: the better known of the two. */
const hc_term *hc_term_both(const hc_term *a, const hc_term *b);
/* The size that two sizes broadcast to. */
const hc_term *hc_term_broadcast(hc_terms *t, const hc_term *a, const hc_term *b);
