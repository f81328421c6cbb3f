/* Choosing a token from each row of logits. The filters see each row sorted, the likeliest first,
 * and what they keep are the candidates. topKGuess only steers the chip's search. */
#include "aclnn/arguments/sampling.h"

#include <math.h>

#include "ops/compose/experts.h"
#include "ops/compose/update.h"

/* The chip rounds ksMax up to a whole block. */
enum { LARGEST_K = 1024, K_BLOCK = 8 };

typedef struct candidates {
    hc_value tokens, is_kept, probabilities; /* in sorted order */
    hc_value is_ranked; /* for each row: whether it has a filter that needs that order */
} candidates;

static hc_value for_each_row(hc_emitter *e, const char *name, hc_value list, hc_value logits) {
    HC_NEED(e, hc_elements(list) == logits->dims[0], "%s must have an element for each row", name);
    return hc_emit_along(e, list, 0, 2);
}

static hc_value keep_or(hc_emitter *e, hc_value is_kept, hc_value x, double other) {
    return HC_OP(e, Where, is_kept, x, hc_emit_number(e, x->dtype, other));
}

static hc_value places_of(hc_emitter *e, hc_value x) {
    return hc_emit_positions(e, x->dims[1], 1, 2);
}

static hc_value running_before(hc_emitter *e, hc_value x) {
    return hc_emit_op(e, &hc_op_CumSum, HC_ATTRS(HC_INT("axis", 1), HC_INT("exclusive", 1)),
                      HC_VALUES(x));
}

static hc_value gather_in_rows(hc_emitter *e, hc_value x, hc_value places) {
    return HC_OP_WITH(e, GatherElements, HC_INT("axis", 1), x, places);
}

static void keep_top_k(hc_emitter *e, const hc_sample_arguments *a, candidates *c) {
    hc_ranking sorted = hc_greatest(e, a->logits, a->logits->dims[1]);
    int64_t largest =
        HC_MIN((int64_t)hc_round_up(HC_MIN(a->ks_max, LARGEST_K), K_BLOCK), a->logits->dims[1]);
    hc_value k = for_each_row(e, "topK", a->top_k, a->logits);
    c->tokens = sorted.places;
    c->is_ranked = HC_OP(e, And, hc_emit_by(e, &hc_op_Greater, k, 0),
                         HC_OP(e, LessOrEqual, k, hc_emit_integer(e, largest)));
    c->is_kept =
        HC_OP(e, Or, HC_OP(e, Less, places_of(e, a->logits), k), HC_OP(e, Not, c->is_ranked));

    hc_value values = hc_emit_widened(e, sorted.values);
    c->probabilities =
        a->input_is_logits ? HC_OP(e, Softmax, keep_or(e, c->is_kept, values, -INFINITY)) : values;
}

/* The likeliest token passes every filter. */
static void keep_where(hc_emitter *e, hc_value passes, candidates *c) {
    hc_value is_first = hc_emit_by(e, &hc_op_Equal, places_of(e, c->tokens), 0);
    c->is_kept = HC_OP(e, And, c->is_kept, HC_OP(e, Or, passes, is_first));
}

static void keep_top_p(hc_emitter *e, hc_value p, candidates *c) {
    hc_value applies = hc_emit_by(e, &hc_op_Less, p, 1);
    hc_value is_needed = HC_OP(e, Less, running_before(e, c->probabilities), p);
    keep_where(e, HC_OP(e, Or, is_needed, HC_OP(e, Not, applies)), c);
    c->is_ranked = HC_OP(e, Or, c->is_ranked, applies);
}

static void keep_min_p(hc_emitter *e, hc_value share, candidates *c) {
    hc_value least = HC_OP(e, Mul, hc_emit_slice(e, c->probabilities, 1, 0, 1), share);
    hc_value is_likely = HC_OP(e, GreaterOrEqual, c->probabilities, least);
    keep_where(e, HC_OP(e, And, is_likely, hc_emit_by(e, &hc_op_Less, share, 1)), c);
}

/* Where each comes in the list of its row's candidates. A row that is not ranked keeps the order of
 * its tokens. */
static hc_value places_in_list(hc_emitter *e, const candidates *c, hc_value is_token_kept) {
    hc_value earlier = running_before(e, hc_emit_cast(e, is_token_kept, ACL_INT64));
    return HC_OP(e, Where, c->is_ranked, places_of(e, c->tokens),
                 gather_in_rows(e, earlier, c->tokens));
}

/* The list, padded with zeros. */
static hc_value listed(hc_emitter *e, const candidates *c, hc_value places, hc_value x) {
    hc_value zeros = hc_emit_filled(e, x->dtype, x->rank, x->dims, 0);
    return hc_scatter(e, &hc_op_ScatterElements, "add", zeros, 1, places,
                      keep_or(e, c->is_kept, x, 0));
}

/* With exponential noise in q, the greatest quotient is a fair draw. */
static hc_value select_token(hc_emitter *e, const hc_sample_arguments *a, const candidates *c,
                             hc_value places) {
    hc_value merits = c->probabilities;
    if (a->q) {
        HC_NEED(e, hc_same_shape(a->q, a->logits), "q must have the shape of logits");
        hc_value noise = HC_OP(e, Abs, gather_in_rows(e, hc_emit_widened(e, a->q), places));
        merits = HC_OP(e, Div, merits, hc_emit_by(e, &hc_op_Add, noise, a->eps));
    }
    hc_value best =
        HC_OP_WITH(e, ArgMax, HC_INT("axis", 1), keep_or(e, c->is_kept, merits, -INFINITY));
    return hc_emit_flattened(e, gather_in_rows(e, c->tokens, best));
}

/* With isNeedSampleResult, the caller draws from the list for itself. */
void hc_translate_sample(hc_emitter *e, const hc_sample_arguments *a) {
    hc_value logits = a->logits;
    HC_ENSURE(e, logits->rank == 2 && logits->dims[1] > 0, "logits must be a matrix with columns");
    HC_ENSURE(e, a->ks_max > 0, "ksMax must be positive");

    candidates c;
    keep_top_k(e, a, &c);
    keep_top_p(e, for_each_row(e, "topP", a->top_p, logits), &c);
    if (a->min_ps) keep_min_p(e, for_each_row(e, "minPs", a->min_ps, logits), &c);
    if (!hc_emitting(e)) return;

    hc_value is_token_kept =
        HC_OP_WITH(e, ScatterElements, HC_INT("axis", 1), c.is_kept, c.tokens, c.is_kept);
    hc_give_wanted(e, a->is_need_logits, "logitsOut", a->logits_out,
                   keep_or(e, is_token_kept, logits, a->input_is_logits ? -INFINITY : 0));

    hc_value places = places_in_list(e, &c, is_token_kept);
    if (a->is_need_sample_result) {
        hc_give_wanted(e, true, "candidatesOut", a->candidates_out,
                       listed(e, &c, places, c.tokens));
        hc_give_wanted(e, true, "probabilitiesOut", a->probabilities_out,
                       listed(e, &c, places, c.probabilities));
    } else {
        hc_give_wanted(e, true, "selectedOut", a->selected_out, select_token(e, a, &c, places));
    }
}
