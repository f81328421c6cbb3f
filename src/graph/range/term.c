#include "graph/range/term.h"

#include <math.h>
#include <stdint.h>

/* A double holds every integer up to this. */
#define LARGEST_EXACT 0x1p53

const hc_term hc_any_number = {.low = -INFINITY, .high = INFINITY, .symbol_count = -1};
const hc_term hc_any_size = {.low = 0, .high = INFINITY, .symbol_count = -1};

static hc_term *store(hc_terms *t, hc_term term) {
    hc_term *stored = hc_arena_copy(&t->arena, &term, sizeof term);
    t->is_exhausted |= !stored;
    return stored;
}

const hc_term *hc_term_constant(hc_terms *t, double number) {
    if (!isfinite(number)) return &hc_any_number;
    const hc_term *term = store(t, (hc_term){.low = number, .high = number, .factor = number});
    return term ? term : &hc_any_number;
}

static const hc_term *new_symbol(hc_terms *t, hc_term bounds) {
    if (bounds.low == bounds.high) return hc_term_constant(t, bounds.low);
    hc_term *term = bounds.low < bounds.high ? store(t, bounds) : NULL;
    if (!term) return &hc_any_number;
    term->factor = 1;
    term->symbol_count = 1;
    term->symbols[0] = term;
    return term;
}

const hc_term *hc_term_between(hc_terms *t, double low, double high) {
    return new_symbol(t, (hc_term){.low = low, .high = high});
}

/* Widens bounds that arithmetic on doubles may have rounded. */
static hc_term safe_bounds(double low, double high) {
    return (hc_term){.low = low < -LARGEST_EXACT ? -INFINITY : fmin(low, LARGEST_EXACT),
                     .high = high > LARGEST_EXACT ? INFINITY : fmax(high, -LARGEST_EXACT)};
}

/* An infinite bound is never reached, so 0 times it is 0. */
static double times(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

static hc_term product_bounds(const hc_term *a, const hc_term *b) {
    double p = times(a->low, b->low), q = times(a->low, b->high);
    double r = times(a->high, b->low), s = times(a->high, b->high);
    return safe_bounds(fmin(fmin(p, q), fmin(r, s)), fmax(fmax(p, q), fmax(r, s)));
}

/* The term with the factor and symbols of `form`. */
static const hc_term *multiply_out(hc_terms *t, hc_term form) {
    if (form.symbol_count == 1 && form.factor == 1) return form.symbols[0];
    hc_term bounds = safe_bounds(form.factor, form.factor);
    for (int i = 0; i < form.symbol_count; i++) bounds = product_bounds(&bounds, form.symbols[i]);
    if (bounds.low == bounds.high || fabs(form.factor) > LARGEST_EXACT)
        return new_symbol(t, bounds);

    form.low = bounds.low;
    form.high = bounds.high;
    form.addends[0] = form.addends[1] = NULL;
    const hc_term *term = store(t, form);
    return term ? term : &hc_any_number;
}

static bool have_same_symbols(const hc_term *a, const hc_term *b) {
    if (a->symbol_count < 0 || a->symbol_count != b->symbol_count) return false;
    for (int i = 0; i < a->symbol_count; i++)
        if (a->symbols[i] != b->symbols[i]) return false;
    return true;
}

bool hc_terms_are_equal(const hc_term *a, const hc_term *b) {
    return have_same_symbols(a, b) && a->factor == b->factor;
}

static int find_symbol(const hc_term *a, const hc_term *symbol) {
    for (int i = 0; i < a->symbol_count; i++)
        if (a->symbols[i] == symbol) return i;
    return -1;
}

bool hc_term_vanishes_with(const hc_term *a, const hc_term *b) {
    for (int i = 0; i < b->symbol_count; i++)
        if (b->symbols[i]->low <= 0 && find_symbol(a, b->symbols[i]) < 0) return false;
    return b->symbol_count > 0;
}

static bool is_number(const hc_term *a, double number) {
    return hc_term_is_constant(a) && a->factor == number;
}

/* The addend of `sum` that can be joined with `other`, or -1. */
static int addend_like(const hc_term *sum, const hc_term *other) {
    if (!sum->addends[0] || !sum->addends[1]) return -1;
    for (int i = 0; i < 2; i++)
        if (have_same_symbols(sum->addends[i], other)) return i;
    return -1;
}

/* Looks no further into the two than their factors. */
static const hc_term *plain_sum(hc_terms *t, const hc_term *a, const hc_term *b) {
    if (is_number(a, 0)) return b;
    if (is_number(b, 0)) return a;
    if (have_same_symbols(a, b)) {
        hc_term form = *a;
        form.factor += b->factor;
        return multiply_out(t, form);
    }
    hc_term sum = safe_bounds(a->low + b->low, a->high + b->high);
    sum.addends[0] = a;
    sum.addends[1] = b;
    return new_symbol(t, sum);
}

const hc_term *hc_term_sum(hc_terms *t, const hc_term *a, const hc_term *b) {
    int in_a = addend_like(a, b), in_b = addend_like(b, a);
    if (in_a >= 0) return plain_sum(t, a->addends[1 - in_a], plain_sum(t, a->addends[in_a], b));
    if (in_b >= 0) return plain_sum(t, b->addends[1 - in_b], plain_sum(t, b->addends[in_b], a));
    return plain_sum(t, a, b);
}

const hc_term *hc_term_difference(hc_terms *t, const hc_term *a, const hc_term *b) {
    bool shares_an_addend = addend_like(b, a) >= 0;
    for (int i = 0; i < 2 && a->addends[i]; i++)
        shares_an_addend |= addend_like(b, a->addends[i]) >= 0;
    if (!shares_an_addend || hc_terms_are_equal(a, b))
        return hc_term_sum(t, a, hc_term_times(t, b, -1));

    const hc_term *less_first = hc_term_sum(t, a, hc_term_times(t, b->addends[0], -1));
    return hc_term_sum(t, less_first, hc_term_times(t, b->addends[1], -1));
}

const hc_term *hc_term_product(hc_terms *t, const hc_term *a, const hc_term *b) {
    if (is_number(a, 1)) return b;
    if (is_number(b, 1)) return a;
    int count = a->symbol_count + b->symbol_count;
    if (a->symbol_count < 0 || b->symbol_count < 0 || count > HC_MAX_SYMBOLS)
        return new_symbol(t, product_bounds(a, b));

    hc_term form = {.factor = a->factor * b->factor, .symbol_count = count};
    for (int i = 0, from_a = 0, from_b = 0; i < count; i++) {
        bool takes_a = from_b == b->symbol_count ||
                       (from_a < a->symbol_count &&
                        (uintptr_t)a->symbols[from_a] < (uintptr_t)b->symbols[from_b]);
        form.symbols[i] = takes_a ? a->symbols[from_a++] : b->symbols[from_b++];
    }
    return multiply_out(t, form);
}

static void remove_symbol(hc_term *form, int index) {
    form->symbol_count--;
    for (int i = index; i < form->symbol_count; i++) form->symbols[i] = form->symbols[i + 1];
}

/* Takes what the two have in common out of both. */
static void cancel(hc_terms *t, const hc_term **dividend, const hc_term **divisor) {
    hc_term above = **dividend, below = **divisor;
    if (above.symbol_count < 0 || below.symbol_count < 0 || below.factor == 0) return;
    for (int i = below.symbol_count; i-- > 0;) {
        int match = find_symbol(&above, below.symbols[i]);
        if (match < 0) continue;
        remove_symbol(&above, match);
        remove_symbol(&below, i);
    }
    if (fmod(above.factor, below.factor) == 0) {
        above.factor /= below.factor;
        below.factor = 1;
    }
    *dividend = multiply_out(t, above);
    *divisor = multiply_out(t, below);
}

const hc_term *hc_term_quotient(hc_terms *t, const hc_term *a, const hc_term *b) {
    cancel(t, &a, &b);
    if (is_number(b, 1)) return a;
    if (b->low < 0 || b->high < 1) return &hc_any_number;

    double least = fmax(b->low, 1);
    double low = a->low / (a->low < 0 ? least : b->high);
    double high = a->high / (a->high > 0 ? least : b->high);
    return new_symbol(t, safe_bounds(trunc(low), trunc(high)));
}

const hc_term *hc_term_plus(hc_terms *t, const hc_term *a, double number) {
    return number == 0 ? a : hc_term_sum(t, a, hc_term_constant(t, number));
}

const hc_term *hc_term_times(hc_terms *t, const hc_term *a, double number) {
    return hc_term_product(t, a, hc_term_constant(t, number));
}

const hc_term *hc_term_steps(hc_terms *t, const hc_term *size, double step) {
    if (size->symbol_count >= 0 && fmod(size->factor, step) == 0)
        return hc_term_quotient(t, size, hc_term_constant(t, step));
    return hc_term_between(t, ceil(size->low / step), ceil(size->high / step));
}

const hc_term *hc_term_min(hc_terms *t, const hc_term *a, const hc_term *b) {
    if (a->high <= b->low || hc_terms_are_equal(a, b)) return a;
    if (b->high <= a->low) return b;
    return hc_term_between(t, fmin(a->low, b->low), fmin(a->high, b->high));
}

const hc_term *hc_term_max(hc_terms *t, const hc_term *a, const hc_term *b) {
    if (a->low >= b->high || hc_terms_are_equal(a, b)) return a;
    if (b->low >= a->high) return b;
    return hc_term_between(t, fmax(a->low, b->low), fmax(a->high, b->high));
}

const hc_term *hc_term_at_least(hc_terms *t, const hc_term *a, double number) {
    if (a->low >= number && a->symbol_count >= 0) return a;
    return hc_term_between(t, fmax(a->low, number), fmax(a->high, number));
}

const hc_term *hc_term_up_to(hc_terms *t, const hc_term *a) {
    return hc_term_between(t, 0, fmax(a->high, 0));
}

const hc_term *hc_term_either(hc_terms *t, const hc_term *a, const hc_term *b) {
    if (hc_terms_are_equal(a, b)) return a;
    return hc_term_between(t, fmin(a->low, b->low), fmax(a->high, b->high));
}

const hc_term *hc_term_both(const hc_term *a, const hc_term *b) {
    if (hc_term_is_constant(a)) return a;
    return hc_term_is_constant(b) || b->high < a->high || a->symbol_count < 0 ? b : a;
}

const hc_term *hc_term_broadcast(hc_terms *t, const hc_term *a, const hc_term *b) {
    if (is_number(a, 1)) return b;
    if (is_number(b, 1) || hc_terms_are_equal(a, b)) return a;
    bool a_stays = a->low > 1 || a->high<1, b_stays = b->low> 1 || b->high < 1;
    if (a_stays && b_stays) return hc_term_both(a, b);
    if (a_stays || b_stays) return a_stays ? a : b;
    return hc_term_either(t, a, b);
}
