/* Building facts, and reading what decides a node's shapes. */
#include "graph/range/rule.h"

bool hc_has_input(const hc_rule_call *c, int index) {
    return index >= 0 && hc_node_input(c->node, index);
}

const hc_facts *hc_input_facts(const hc_rule_call *c, int index) {
    static const hc_facts absent = {.rank = HC_ANY_RANK};
    return hc_has_input(c, index) ? &c->values[c->node->inputs[index]->index] : &absent;
}

const hc_term *hc_dim(const hc_facts *x, int64_t axis) {
    if (axis < 0 && x->rank > 0) axis += x->rank;
    return axis >= 0 && axis < x->rank ? x->dims[axis] : &hc_any_size;
}

const hc_term *hc_facts_extent(hc_terms *t, const hc_facts *x, int first, int end) {
    if (x->rank == HC_ANY_RANK) return &hc_any_size;
    const hc_term *count = hc_term_constant(t, 1);
    for (int d = first; d < end; d++) count = hc_term_product(t, count, hc_dim(x, d));
    return count;
}

const hc_term *hc_facts_elements(hc_terms *t, const hc_facts *x) {
    return hc_facts_extent(t, x, 0, x->rank);
}

int hc_number_count(const hc_facts *x) {
    double count = 1;
    for (int d = 0; d < x->rank; d++) {
        if (!hc_term_is_constant(x->dims[d]) || x->dims[d]->low > HC_MAX_NUMBERS) return -1;
        count *= x->dims[d]->low;
    }
    return x->rank != HC_ANY_RANK && count <= HC_MAX_NUMBERS ? (int)count : -1;
}

const hc_term **hc_numbers_create(hc_terms *t, int count) {
    const hc_term **numbers = hc_arena_alloc(&t->arena, (size_t)count, sizeof(hc_term *));
    t->is_exhausted |= !numbers;
    return numbers;
}

hc_facts *hc_facts_create(hc_terms *t, size_t count) {
    hc_facts *facts = hc_alloc_array(count + 1, sizeof *facts);
    t->is_exhausted |= !facts;
    for (size_t i = 0; facts && i < count; i++) facts[i] = HC_NO_FACTS;
    return facts;
}

hc_facts hc_facts_shape(const hc_facts *x) {
    hc_facts shape = *x;
    shape.numbers = NULL;
    return shape;
}

hc_facts hc_facts_of_rank(int64_t rank) {
    if (rank < 0 || rank > HC_MAX_RANK) return HC_NO_FACTS;
    hc_facts facts = {.rank = (int)rank};
    for (int d = 0; d < rank; d++) facts.dims[d] = &hc_any_size;
    return facts;
}

hc_facts hc_facts_of_dims(const hc_term *const *dims, int rank) {
    hc_facts facts = hc_facts_of_rank(rank);
    for (int d = 0; d < facts.rank; d++) facts.dims[d] = dims[d];
    return facts;
}

void hc_facts_insert(hc_facts *x, int axis, const hc_term *size) {
    if (axis < 0 || axis > x->rank || x->rank == HC_MAX_RANK) {
        *x = HC_NO_FACTS;
        return;
    }
    for (int d = x->rank++; d > axis; d--) x->dims[d] = x->dims[d - 1];
    x->dims[axis] = size;
}

void hc_facts_remove(hc_facts *x, int axis) {
    if (axis < 0 || axis >= x->rank) {
        *x = HC_NO_FACTS;
        return;
    }
    x->rank--;
    for (int d = axis; d < x->rank; d++) x->dims[d] = x->dims[d + 1];
}

void hc_facts_append(hc_facts *x, const hc_facts *from, int first, int end) {
    if (from->rank == HC_ANY_RANK) *x = HC_NO_FACTS;
    for (int d = first; d < end; d++) hc_facts_insert(x, x->rank, hc_dim(from, d));
}

hc_facts hc_facts_broadcast(hc_terms *t, const hc_facts *a, const hc_facts *b) {
    if (a->rank == HC_ANY_RANK || b->rank == HC_ANY_RANK) return HC_NO_FACTS;
    hc_facts result = hc_facts_shape(a->rank >= b->rank ? a : b);
    for (int back = 1; back <= HC_MIN(a->rank, b->rank); back++)
        result.dims[result.rank - back] = hc_term_broadcast(t, hc_dim(a, -back), hc_dim(b, -back));
    return result;
}

void hc_set_output(hc_rule_call *c, int index, hc_facts facts) {
    if (index < c->node->output_count) c->out[index] = facts;
}

void hc_infer_same_shape(hc_rule_call *c) {
    for (int i = 0; i < c->node->output_count; i++)
        c->out[i] = hc_facts_shape(hc_input_facts(c, 0));
}

hc_term_list hc_read_terms(const hc_rule_call *c, const char *name, int input) {
    const hc_attr *attr = hc_attr_find(c->attrs, name);
    hc_term_list list = {.given = attr || hc_has_input(c, input)};
    if (attr) {
        list.count = attr->count <= HC_MAX_NUMBERS ? (int)attr->count : -1;
        for (int i = 0; i < list.count; i++)
            list.items[i] = hc_term_constant(c->t, hc_attr_real_at(attr, (size_t)i));
    } else if (list.given) {
        const hc_facts *source = hc_input_facts(c, input);
        list.count = hc_number_count(source);
        for (int i = 0; i < list.count; i++)
            list.items[i] = source->numbers ? source->numbers[i] : &hc_any_number;
    }
    return list;
}

const hc_term *hc_read_term(const hc_rule_call *c, const char *name, int input,
                            const hc_term *fallback) {
    hc_term_list list = hc_read_terms(c, name, input);
    if (!list.given) return fallback;
    return list.count == 1 ? list.items[0] : &hc_any_number;
}

bool hc_read_axis(const hc_rule_call *c, int64_t fallback, int rank, int *axis) {
    return hc_axis_resolve(hc_attr_int(c->attrs, "axis", fallback), rank, axis) == HC_OK;
}

bool hc_resolve_axes(const hc_term_list *list, int rank, int *axes, unsigned *mask) {
    *mask = 0;
    for (int i = 0; i < HC_MAX_RANK; i++) axes[i] = i;
    if (list->count < 0 || list->count > rank || rank > HC_MAX_RANK) return false;

    for (int i = 0; i < list->count; i++) {
        const hc_term *axis = list->items[i];
        if (!hc_term_is_constant(axis) || axis->low < -rank || axis->low >= rank) return false;
        axes[i] = ((int)axis->low + rank) % rank;
        if (*mask >> axes[i] & 1) return false;
        *mask |= 1U << axes[i];
    }
    return true;
}
