/* Range rules for operators that rearrange elements, or make them from shapes. */
#include <math.h>

#include "graph/range/rule.h"
#include "ops/shape/pack.h"

static void give_numbers(hc_rule_call *c, const hc_term *const *terms, int count) {
    const hc_term **numbers = hc_numbers_create(c->t, count);
    for (int i = 0; numbers && i < count; i++) numbers[i] = terms[i];
    c->out->numbers = numbers;
    c->out->dtype = ACL_INT64;
}

static int clamp_axis(int64_t axis, int rank) {
    return (int)HC_MIN(HC_MAX(axis < 0 ? axis + rank : axis, 0), rank);
}

static void shape(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    if (x->rank == HC_ANY_RANK) {
        c->out[0] = HC_FACTS(hc_term_between(c->t, 0, HC_MAX_RANK));
        return;
    }
    int start = clamp_axis(hc_attr_int(c->attrs, "start", 0), x->rank);
    int end = clamp_axis(hc_attr_int(c->attrs, "end", x->rank), x->rank);
    int count = HC_MAX(end - start, 0);
    c->out[0] = HC_FACTS(hc_term_constant(c->t, count));
    give_numbers(c, x->dims + start, count);
}

static void size(hc_rule_call *c) {
    const hc_term *count = hc_facts_elements(c->t, hc_input_facts(c, 0));
    c->out[0] = hc_facts_of_rank(0);
    give_numbers(c, &count, 1);
}

static void common_length(hc_rule_call *c) {
    const hc_term *length = hc_dim(hc_input_facts(c, 0), hc_attr_int(c->attrs, "axes", 0));
    c->out[0] = hc_facts_of_rank(0);
    give_numbers(c, &length, 1);
}

/* What a number in a Reshape's list makes of its axis, unless it is the -1. */
static const hc_term *reshaped_size(hc_rule_call *c, const hc_term *number, int axis,
                                    const hc_term *elements) {
    const hc_term *own = hc_dim(hc_input_facts(c, 0), axis);
    if (number->low < 0) return &hc_any_size;
    if (number->low > 0 || hc_attr_int(c->attrs, "allowzero", 0)) return number;
    if (number->high == 0) return own;
    return hc_term_vanishes_with(elements, number) ? number : hc_term_either(c->t, number, own);
}

static void reshape(hc_rule_call *c) {
    hc_term_list list = hc_read_terms(c, "shape", 1);
    const hc_term *elements = hc_facts_elements(c->t, hc_input_facts(c, 0));
    const hc_term *others = hc_term_constant(c->t, 1);
    hc_facts y = hc_facts_of_rank(list.count);
    int free_axis = -1;
    for (int d = 0; d < y.rank; d++) {
        /* In a list of one, any number must be the count of elements. */
        if (list.items[d]->high < 0 || y.rank == 1) {
            free_axis = d;
            continue;
        }
        y.dims[d] = reshaped_size(c, list.items[d], d, elements);
        others = hc_term_product(c->t, others, y.dims[d]);
    }
    if (free_axis >= 0) y.dims[free_axis] = hc_term_quotient(c->t, elements, others);
    if (y.rank == 1 && list.items[0]->low > 0) y.dims[0] = hc_term_both(list.items[0], y.dims[0]);
    c->out[0] = y;
}

static void flatten(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    int axis = clamp_axis(hc_attr_int(c->attrs, "axis", 1), HC_MAX(x->rank, 0));
    c->out[0] =
        HC_FACTS(hc_facts_extent(c->t, x, 0, axis), hc_facts_extent(c->t, x, axis, x->rank));
}

static void squeeze(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    hc_term_list list = hc_read_terms(c, "axes", 1);
    int axes[HC_MAX_RANK];
    unsigned mask;
    if (!hc_resolve_axes(&list, y.rank, axes, &mask)) return;
    for (int d = y.rank; d-- > 0;) {
        bool may_be_one = y.dims[d]->low <= 1 && y.dims[d]->high >= 1;
        if (!list.count && may_be_one && !hc_term_is_constant(y.dims[d])) return;
        if (list.count ? mask >> d & 1 : may_be_one) hc_facts_remove(&y, d);
    }
    c->out[0] = y;
}

static void unsqueeze(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    hc_term_list list = hc_read_terms(c, "axes", 1);
    int axes[HC_MAX_RANK], rank = y.rank + list.count;
    unsigned mask;
    if (!hc_resolve_axes(&list, rank, axes, &mask)) return;
    for (int d = 0; d < rank; d++)
        if (mask >> d & 1) hc_facts_insert(&y, d, hc_term_constant(c->t, 1));
    c->out[0] = y;
}

static void transpose(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list list = hc_read_terms(c, "perm", -1);
    int order[HC_MAX_RANK];
    unsigned mask;
    if (!hc_resolve_axes(&list, x->rank, order, &mask)) return;
    c->out[0] = hc_facts_shape(x);
    for (int d = 0; d < x->rank; d++)
        c->out->dims[d] = x->dims[list.given ? order[d] : x->rank - 1 - d];
}

static void place_first_axis(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    int axis;
    if (!hc_read_axis(c, 0, x->rank, &axis)) return;
    c->out[0] = hc_facts_shape(x);
    hc_facts_remove(c->out, 0);
    hc_facts_insert(c->out, axis, x->dims[0]);
}

static hc_facts listed_shape(hc_rule_call *c, int input) {
    hc_term_list list = hc_read_terms(c, "shape", input);
    for (int i = 0; i < list.count; i++) list.items[i] = hc_term_at_least(c->t, list.items[i], 0);
    return hc_facts_of_dims(list.items, list.count);
}

static void expand(hc_rule_call *c) {
    hc_facts target = listed_shape(c, 1);
    c->out[0] = hc_facts_broadcast(c->t, hc_input_facts(c, 0), &target);
}

static void constant_of_shape(hc_rule_call *c) {
    const hc_facts *fill = hc_input_facts(c, 1);
    c->out[0] = listed_shape(c, 0);
    int count = hc_number_count(c->out);
    if (count < 0 || !fill->numbers || hc_number_count(fill) != 1) return;

    const hc_term **numbers = hc_numbers_create(c->t, count);
    for (int i = 0; numbers && i < count; i++) numbers[i] = fill->numbers[0];
    c->out->numbers = numbers;
    c->out->dtype = fill->dtype;
}

static void range(hc_rule_call *c) {
    const hc_term *start = hc_read_term(c, "", 0, &hc_any_number);
    const hc_term *limit = hc_read_term(c, "", 1, &hc_any_number);
    const hc_term *step = hc_read_term(c, "", 2, &hc_any_number);
    c->out[0] = hc_facts_of_rank(1);
    if (!hc_term_is_constant(step) || step->low == 0) return;

    const hc_term *from = step->low > 0 ? start : limit, *to = step->low > 0 ? limit : start;
    bool is_real = false;
    for (int i = 0; i < 3; i++) {
        const hc_facts *x = hc_input_facts(c, i);
        is_real |= x->numbers && hc_dtype_is_float(x->dtype);
    }
    double stride = fabs(step->low);
    if (is_real) {
        c->out->dims[0] = hc_term_between(c->t, ceil((to->low - from->high) / stride),
                                          ceil((to->high - from->low) / stride));
    } else {
        const hc_term *span = hc_term_at_least(c->t, hc_term_difference(c->t, to, from), 0);
        c->out->dims[0] = hc_term_steps(c->t, span, stride);
    }
}

static void tile(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list repeats = hc_read_terms(c, "repeats", 1);
    c->out[0] = hc_facts_of_rank(x->rank);
    for (int d = 0; d < x->rank && repeats.count == x->rank; d++)
        c->out->dims[d] = hc_term_product(c->t, x->dims[d], repeats.items[d]);
}

static void pad(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list pads = hc_read_terms(c, "pads", 1), list = hc_read_terms(c, "axes", 3);
    int axes[HC_MAX_RANK], count = list.given ? list.count : x->rank;
    unsigned mask;
    c->out[0] = hc_facts_of_rank(x->rank);
    if (!hc_resolve_axes(&list, x->rank, axes, &mask) || pads.count != 2 * count) return;

    c->out[0] = hc_facts_shape(x);
    for (int i = 0; i < count; i++) {
        const hc_term *added = hc_term_sum(c->t, pads.items[i], pads.items[count + i]);
        c->out->dims[axes[i]] = hc_term_sum(c->t, x->dims[axes[i]], added);
    }
}

static void crop_or_pad(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list sizes = hc_read_terms(c, "", 1), list = hc_read_terms(c, "axes", -1);
    int axes[HC_MAX_RANK], count = list.given ? list.count : x->rank;
    unsigned mask;
    c->out[0] = hc_facts_of_rank(x->rank);
    if (!hc_resolve_axes(&list, x->rank, axes, &mask) || sizes.count != count) return;

    c->out[0] = hc_facts_shape(x);
    for (int i = 0; i < count; i++) c->out->dims[axes[i]] = sizes.items[i];
}

static void pack(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    hc_code_groups groups;
    int axis;
    if (!hc_read_axis(c, -1, y.rank, &axis) || hc_code_groups_read(c->attrs, &groups) != HC_OK)
        return;

    double word_bits = hc_attr_int(c->attrs, "output_type", ACL_UINT8) == ACL_UINT32 ? 32 : 8;
    const hc_term *count = hc_term_steps(c->t, y.dims[axis], (double)groups.size);
    y.dims[axis] = hc_term_steps(c->t, hc_term_times(c->t, count, groups.bits), word_bits);
    c->out[0] = y;
}

static void unpack(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    int axis;
    if (!hc_read_axis(c, -1, y.rank, &axis)) return;
    y.dims[axis] = hc_read_term(c, "", 1, &hc_any_size);
    c->out[0] = y;
}

static void concat(hc_rule_call *c) {
    hc_facts y = hc_facts_shape(hc_input_facts(c, 0));
    int axis;
    if (!hc_read_axis(c, 0, y.rank, &axis)) return;
    for (int i = 1; i < c->node->input_count; i++) {
        for (int d = 0; d < y.rank; d++) {
            const hc_term *part = hc_dim(hc_input_facts(c, i), d);
            y.dims[d] =
                d == axis ? hc_term_sum(c->t, y.dims[d], part) : hc_term_both(y.dims[d], part);
        }
    }
    c->out[0] = y;
}

static const hc_term *part_size(hc_rule_call *c, const hc_term_list *sizes, const hc_term *whole,
                                int part) {
    int parts = c->node->output_count;
    if (sizes->count == parts) return hc_term_both(sizes->items[part], hc_term_up_to(c->t, whole));
    if (sizes->count != 0) return hc_term_up_to(c->t, whole);

    const hc_term *even = hc_term_steps(c->t, whole, parts);
    if (!hc_attr_find(c->attrs, "num_outputs") || part == 0) return even;
    const hc_term *left = hc_term_difference(c->t, whole, hc_term_times(c->t, even, part));
    return hc_term_min(c->t, even, left);
}

static void split(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    hc_term_list sizes = hc_read_terms(c, "split", 1);
    int axis;
    if (!hc_read_axis(c, 0, x->rank, &axis)) return;
    for (int i = 0; i < c->node->output_count; i++) {
        c->out[i] = hc_facts_shape(x);
        c->out[i].dims[axis] = part_size(c, &sizes, x->dims[axis], i);
    }
}

/* The inputs are the tensor, the position, and the sizes or one size. */
static const hc_term *sequence_part_size(hc_rule_call *c, const hc_term *whole) {
    const hc_term *position = hc_read_term(c, "", 1, &hc_any_number);
    hc_term_list sizes = hc_read_terms(c, "", 2);
    int rank = hc_input_facts(c, 2)->rank;
    if (rank == 0 && sizes.count == 1) {
        if (position->low < 0) return hc_term_min(c->t, sizes.items[0], hc_term_up_to(c->t, whole));
        const hc_term *start = hc_term_product(c->t, position, sizes.items[0]);
        return hc_term_min(c->t, sizes.items[0], hc_term_difference(c->t, whole, start));
    }
    if (!hc_term_is_constant(position) || position->low < -sizes.count ||
        position->low >= sizes.count)
        return hc_term_up_to(c->t, whole);
    return sizes.items[((int)position->low + sizes.count) % sizes.count];
}

static void split_part(hc_rule_call *c) {
    const hc_facts *x = hc_input_facts(c, 0);
    int axis;
    if (!hc_read_axis(c, 0, x->rank, &axis)) return;
    c->out[0] = hc_facts_shape(x);
    if (hc_has_input(c, 2))
        c->out->dims[axis] = sequence_part_size(c, x->dims[axis]);
    else if (hc_attr_int(c->attrs, "keepdims", 1))
        c->out->dims[axis] = hc_term_constant(c->t, 1);
    else
        hc_facts_remove(c->out, axis);
}

#define MOVES(which, rule)                                                                         \
    { .op = (which), .infer = (rule), .compute = hc_move_numbers }

const hc_range_rule hc_arrange_rules[] = {
    {.op = &hc_composite_CenterCropPad, .infer = crop_or_pad},
    {.op = &hc_op_Pack, .infer = pack},
    {.op = &hc_op_Unpack, .infer = unpack},
    {.op = &hc_op_Shape, .infer = shape, .takes_any_rank = true},
    {.op = &hc_composite_Size, .infer = size, .takes_any_rank = true},
    {.op = &hc_composite_CommonLength, .infer = common_length, .takes_any_rank = true},
    {.op = &hc_op_Reshape, .infer = reshape, .takes_any_rank = true, .compute = hc_move_numbers},
    {.op = &hc_op_Flatten, .infer = flatten, .takes_any_rank = true, .compute = hc_move_numbers},
    MOVES(&hc_op_Identity, hc_infer_same_shape),
    MOVES(&hc_op_Squeeze, squeeze),
    MOVES(&hc_op_Unsqueeze, unsqueeze),
    MOVES(&hc_op_Transpose, transpose),
    MOVES(&hc_op_Expand, expand),
    MOVES(&hc_op_Tile, tile),
    MOVES(&hc_op_Concat, concat),
    MOVES(&hc_op_Split, split),
    {.op = &hc_composite_SplitPart, .infer = split_part},
    {.op = &hc_composite_PlaceFirstAxis, .infer = place_first_axis},
    {.op = &hc_composite_ConstantOfShape, .infer = constant_of_shape},
    {.op = &hc_op_Range, .infer = range},
    {.op = &hc_op_Pad, .infer = pad},
    {.op = &hc_composite_EyeLike, .infer = hc_infer_same_shape},
    {.op = &hc_op_Trilu, .infer = hc_infer_same_shape},
    {0},
};
