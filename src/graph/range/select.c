/* Range rules for operators that pick elements, by position or by value. */
#include <math.h>

#include "graph/range/rule.h"

/* A Slice's start or end, counted from the front. It may lie outside the axis. */
static const hc_term *from_front(hc_terms *t, const hc_term *place, const hc_term *size) {
    if (place->low >= (double)HC_MAX_ELEMENTS) return size;
    if (place->high < -(double)HC_MAX_ELEMENTS) return hc_term_constant(t, -1);
    if (place->low >= 0) return place;
    const hc_term *from_back = hc_term_sum(t, size, place);
    return place->high < 0 ? from_back : hc_term_either(t, place, from_back);
}

/* How many of the places from `first` up to, but not including, `end` lie in the axis. Each of the
 * four limits is worked out apart, so that the size cancels wherever it can. */
static const hc_term *places_between(hc_terms *t, const hc_term *first, const hc_term *end,
                                     const hc_term *size) {
    const hc_term *count =
        hc_term_min(t, hc_term_difference(t, end, first), hc_term_difference(t, size, first));
    if (first->low < 0) count = hc_term_min(t, count, hc_term_min(t, end, size));
    return hc_term_at_least(t, count, 0);
}

static const hc_term *sliced_size(hc_terms *t, const hc_term *size, const hc_term *start,
                                  const hc_term *end, const hc_term *step) {
    if (!hc_term_is_constant(step) || step->low == 0) return hc_term_up_to(t, size);
    start = from_front(t, start, size);
    end = from_front(t, end, size);
    if (step->low > 0) return hc_term_steps(t, places_between(t, start, end, size), step->low);

    /* Backwards, a start before the axis is moved to its first place. */
    const hc_term *past_start = hc_term_at_least(t, hc_term_plus(t, start, 1), 1);
    return hc_term_steps(t, places_between(t, hc_term_plus(t, end, 1), past_start, size),
                         -step->low);
}

static void slice(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list starts = hc_read_terms(c, "starts", 1), ends = hc_read_terms(c, "ends", 2);
    hc_term_list list = hc_read_terms(c, "axes", 3), steps = hc_read_terms(c, "steps", 4);
    int axes[HC_MAX_RANK], count = starts.count;
    unsigned mask;
    bool is_known = hc_resolve_axes(&list, x->rank, axes, &mask) && count >= 0 &&
                    count <= x->rank && ends.count == count &&
                    (!list.given || list.count == count) && (!steps.given || steps.count == count);

    c->out[0] = hc_facts_shape(x);
    if (!is_known) {
        for (int d = 0; d < x->rank; d++) c->out->dims[d] = hc_term_up_to(c->t, x->dims[d]);
        return;
    }
    for (int i = 0; i < count; i++) {
        const hc_term *step = steps.given ? steps.items[i] : hc_term_constant(c->t, 1);
        c->out->dims[axes[i]] =
            sliced_size(c->t, x->dims[axes[i]], starts.items[i], ends.items[i], step);
    }
}

static void gather(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0), *indices = hc_input_facts(c, 1);
    int axis;
    if (!hc_read_axis(c, 0, x->rank, &axis)) return;
    c->out[0] = hc_facts_of_dims(x->dims, axis);
    hc_facts_append(c->out, indices, 0, indices->rank);
    hc_facts_append(c->out, x, axis + 1, x->rank);
}

static void gather_elements(hc_rule_call *c) {
    c->out[0] = hc_facts_shape(hc_input_facts(c, 1));
}

static void gather_nd(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0), *indices = hc_input_facts(c, 1);
    const hc_term *depth = hc_dim(indices, -1);
    double indexed = (double)hc_attr_int(c->attrs, "batch_dims", 0) + depth->low;
    if (!hc_term_is_constant(depth) || indexed < 0 || indexed > x->rank) return;
    c->out[0] = hc_facts_of_dims(indices->dims, indices->rank - 1);
    hc_facts_append(c->out, x, (int)indexed, x->rank);
}

static void one_hot(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    const hc_term *depth = hc_read_term(c, "", 1, &hc_any_number);
    int axis;
    if (!hc_read_axis(c, -1, x->rank + 1, &axis)) return;
    c->out[0] = hc_facts_shape(x);
    hc_facts_insert(c->out, axis, hc_term_between(c->t, trunc(depth->low), trunc(depth->high)));
}

static void top(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    int axis;
    if (!hc_read_axis(c, -1, y.rank, &axis)) return;
    const hc_term *wanted = hc_read_term(c, "k", 1, &hc_any_number);
    y.dims[axis] = hc_term_both(wanted, hc_term_up_to(c->t, y.dims[axis]));
    for (int i = 0; i < c->node->output_count; i++) c->out[i] = y;
}

static void nonzero(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    c->out[0] =
        HC_FACTS(hc_term_constant(c->t, x->rank), hc_term_up_to(c->t, hc_facts_elements(c->t, x)));
}

/* The input, or without an axis a list of its elements. */
static hc_facts slices_of(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    return hc_attr_find(c->attrs, "axis") ? hc_facts_shape(x)
                                          : HC_FACTS(hc_facts_elements(c->t, x));
}

static void compress(hc_rule_call *c) {
    hc_facts y = slices_of(c);
    int axis;
    if (!hc_read_axis(c, 0, y.rank, &axis)) return;
    const hc_term *conditions = hc_facts_elements(c->t, hc_input_facts(c, 1));
    y.dims[axis] = hc_term_up_to(c->t, hc_term_min(c->t, y.dims[axis], conditions));
    c->out[0] = y;
}

static void unique(hc_rule_call *c) {
    hc_facts y = slices_of(c);
    int axis;
    if (!hc_read_axis(c, 0, y.rank, &axis)) return;
    const hc_term *count = y.dims[axis];
    y.dims[axis] = hc_term_up_to(c->t, count);
    c->out[0] = y;
    hc_set_output(c, 1, HC_FACTS(y.dims[axis]));
    hc_set_output(c, 2, HC_FACTS(count));
    hc_set_output(c, 3, HC_FACTS(y.dims[axis]));
}

static void suppress(hc_rule_call *c) {
    const hc_facts *scores = hc_input_facts(c, 1);
    const hc_term *limit = hc_read_term(c, "", 2, hc_term_constant(c->t, 0));
    const hc_term *boxes = hc_term_both(hc_dim(scores, 2), hc_dim(hc_input_facts(c, 0), 1));
    const hc_term *each = hc_term_up_to(c->t, hc_term_min(c->t, limit, boxes));
    const hc_term *most = hc_term_product(c->t, hc_facts_extent(c->t, scores, 0, 2), each);
    c->out[0] = HC_FACTS(hc_term_up_to(c->t, most), hc_term_constant(c->t, 3));
}

const hc_range_rule hc_select_rules[] = {
    {.op = &hc_op_Slice, .infer = slice, .compute = hc_move_numbers},
    {.op = &hc_op_Gather, .infer = gather, .compute = hc_move_numbers},
    {.op = &hc_op_GatherElements, .infer = gather_elements, .takes_any_rank = true},
    {.op = &hc_composite_GatherND, .infer = gather_nd},
    {.op = &hc_composite_OneHot, .infer = one_hot},
    {.op = &hc_op_TopK, .infer = top},
    {.op = &hc_composite_NonZero, .infer = nonzero},
    {.op = &hc_composite_Compress, .infer = compress},
    {.op = &hc_composite_Unique, .infer = unique},
    {.op = &hc_composite_NonMaxSuppression, .infer = suppress},
    {.op = &hc_composite_Hardmax, .infer = hc_infer_same_shape},
    {.op = &hc_composite_ReverseSequence, .infer = hc_infer_same_shape},
    {.op = &hc_composite_Scatter, .infer = hc_infer_same_shape},
    {.op = &hc_op_ScatterElements, .infer = hc_infer_same_shape},
    {.op = &hc_composite_ScatterND, .infer = hc_infer_same_shape},
    {.op = &hc_composite_TensorScatter, .infer = hc_infer_same_shape},
    {0},
};
