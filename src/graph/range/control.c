/* Range rules for If and Loop. */
#include <math.h>

#include "graph/control.h"
#include "graph/range/rule.h"

static hc_facts either(hc_terms *t, const hc_facts *a, const hc_facts *b) {
    if (a->rank != b->rank) return HC_NO_FACTS;
    hc_facts result = hc_facts_shape(a);
    for (int d = 0; d < a->rank; d++) result.dims[d] = hc_term_either(t, a->dims[d], b->dims[d]);
    return result;
}

/* Inputs: the condition, then those of the first branch, then those of the second. `room` has facts
 * for the node's inputs and outputs. */
static void branch_with(hc_rule_call *c, hc_facts *room) {
    hc_graph *const *bodies = c->node->bodies;
    size_t count = (size_t)c->node->output_count;
    if (1 + bodies[0]->inputs.count + bodies[1]->inputs.count != (size_t)c->node->input_count ||
        bodies[0]->outputs.count != count || bodies[1]->outputs.count != count)
        return;
    const hc_facts *first_inputs = room + 1,
                   *second_inputs = first_inputs + bodies[0]->inputs.count;
    hc_facts *second_outputs = room + c->node->input_count;

    const hc_term *condition = hc_read_term(c, "", 0, &hc_any_number);
    if (hc_term_is_constant(condition) && condition->low == 0) {
        c->inference->infer_body(c->inference, bodies[1], second_inputs, c->out);
        return;
    }
    c->inference->infer_body(c->inference, bodies[0], first_inputs, c->out);
    if (hc_term_is_constant(condition)) return;
    c->inference->infer_body(c->inference, bodies[1], second_inputs, second_outputs);
    for (size_t i = 0; i < count; i++) c->out[i] = either(c->t, &c->out[i], &second_outputs[i]);
}

/* Widens what is assumed of a carried value at the start of every trip, so that it also covers what
 * the body gives for the next. False if it did so already.
 *
 * A size that changes gets a symbol of its own, which stands for whatever it is on the trip. One
 * that outgrows that too loses its bounds, so each is widened twice at most. */
static bool widen(hc_terms *t, hc_facts *assumed, const hc_facts *initial, const hc_facts *next) {
    if (assumed->rank == HC_ANY_RANK) return false;
    if (assumed->rank != next->rank) {
        *assumed = HC_NO_FACTS;
        return true;
    }
    bool has_widened = false;
    for (int d = 0; d < assumed->rank; d++) {
        const hc_term *size = assumed->dims[d], *given = next->dims[d];
        bool has_own_symbol = size != initial->dims[d];
        bool is_within = given->low >= size->low && given->high <= size->high;
        if (hc_terms_are_equal(size, given) || (has_own_symbol && is_within)) continue;
        double high = has_own_symbol ? INFINITY : fmax(size->high, given->high);
        assumed->dims[d] =
            hc_term_between(t, has_own_symbol ? 0 : fmin(size->low, given->low), high);
        has_widened = true;
    }
    return has_widened;
}

/* The same bounds, and no tie to any other size: what held within a trip does not after the
 * loop. */
static hc_facts detached(hc_terms *t, const hc_facts *x) {
    hc_facts result = hc_facts_shape(x);
    for (int d = 0; d < x->rank; d++)
        result.dims[d] = hc_term_between(t, x->dims[d]->low, x->dims[d]->high);
    return result;
}

static bool is_true(const hc_facts *condition) {
    return condition->numbers && hc_number_count(condition) == 1 && condition->numbers[0]->low > 0;
}

static hc_facts scalar(hc_terms *t, hc_dtype dtype, const hc_term *number) {
    const hc_term **numbers = hc_numbers_create(t, 1);
    if (numbers) numbers[0] = number;
    return (hc_facts){.rank = 0, .numbers = numbers, .dtype = dtype};
}

/* graph/control.h lists a loop's inputs and outputs. `room` has facts for the body's. */
static void loop_with(hc_rule_call *c, hc_facts *room) {
    int carried = (int)hc_attr_int(c->attrs, "carried", 0);
    bool tests = hc_has_input(c, HC_LOOP_CONDITION);
    const hc_term *limit =
        hc_term_at_least(c->t, hc_read_term(c, "", HC_LOOP_LIMIT, &hc_any_size), 0);
    hc_facts *assumed = room + HC_LOOP_FIRST_CARRIED, *results = room + c->node->input_count;

    /* Where the condition is tested, a trip begins only if it holds. It is a scalar unless the
     * loop or its body gives another shape. */
    room[HC_LOOP_LIMIT] = scalar(c->t, ACL_INT64, hc_term_up_to(c->t, limit));
    room[HC_LOOP_CONDITION] = scalar(c->t, ACL_BOOL, hc_term_between(c->t, tests ? 1 : 0, 1));
    if (tests && hc_input_facts(c, HC_LOOP_CONDITION)->rank != 0)
        room[HC_LOOP_CONDITION] = HC_NO_FACTS;
    for (int i = 0; i < carried; i++) assumed[i].numbers = NULL;

    for (bool has_widened = true; has_widened;) {
        c->inference->infer_body(c->inference, c->node->bodies[0], room, results);
        has_widened = results[0].rank != 0 && room[HC_LOOP_CONDITION].rank == 0;
        if (has_widened) room[HC_LOOP_CONDITION] = HC_NO_FACTS;
        for (int i = 0; i < carried; i++)
            has_widened |= widen(c->t, &assumed[i], hc_input_facts(c, HC_LOOP_FIRST_CARRIED + i),
                                 &results[1 + i]);
    }

    bool may_stop =
        !hc_has_input(c, HC_LOOP_LIMIT) ||
        (tests && !(is_true(hc_input_facts(c, HC_LOOP_CONDITION)) && is_true(&results[0])));
    const hc_term *trips = may_stop ? hc_term_up_to(c->t, limit) : limit;
    for (int i = 0; i < c->node->output_count; i++) {
        c->out[i] = detached(c->t, i < carried ? &assumed[i] : &results[1 + i]);
        if (i >= carried) hc_facts_insert(&c->out[i], 0, trips);
    }
}

enum { BRANCH, LOOP };

static void with_bodies(hc_rule_call *c) {
    const hc_node *node = c->node;
    hc_facts *room =
        hc_facts_create(c->t, (size_t)node->input_count + (size_t)node->output_count + 1);
    if (!room) return;
    for (int i = 0; i < node->input_count; i++) room[i] = *hc_input_facts(c, i);
    if (c->variant == BRANCH)
        branch_with(c, room);
    else
        loop_with(c, room);
    hc_free(room);
}

const hc_range_rule hc_control_rules[] = {
    {.op = &hc_composite_If, .infer = with_bodies, .variant = BRANCH, .takes_any_rank = true},
    {.op = &hc_composite_Loop, .infer = with_bodies, .variant = LOOP, .takes_any_rank = true},
    {0},
};
