#include "compare/analysis.h"

#include <stdio.h>

#include "graph/precision/narrow.h"
#include "ops/transfer.h"

/* A value's tag, while the nodes run alone. */
enum { IS_UNFIT = 1 };

const row *analysis_row(const analysis *a, const hc_graph_value *value) {
    size_t index = value ? a->row_of[value->index] : HC_NO_INDEX;
    return index == HC_NO_INDEX ? NULL : &a->rows.items[index];
}

static bool is_wrong(const analysis *a, const difference *d) {
    return verdict_on(d, a->tolerance) != CLOSE;
}

bool analysis_is_wrong(const analysis *a, const hc_graph_value *value) {
    const row *r = analysis_row(a, value);
    return r && is_wrong(a, &r->whole);
}

const difference *row_cause(const row *r) {
    return r->blame == OWN_FAULT ? &r->alone : &r->whole;
}

size_t analysis_count_causes(const analysis *a) {
    size_t count = *a->failure ? 1 : 0;
    HC_FOREACH (r, &a->rows)
        if (r->blame != NO_BLAME) count++;
    return count;
}

void analysis_clear(analysis *a) {
    hc_free(a->rows.items);
    hc_free(a->row_of);
    hc_free(a->follows_blame);
}

/* NULL unless the two can be compared. */
static const hc_tensor *expected_of(const analysis *a, const hc_graph_value *value,
                                    const hc_tensor *actual) {
    const hc_tensor *expected = &a->reference->values[value->index].tensor;
    bool are_numbers =
        hc_dtype_in(expected->dtype, HC_STORABLE) && hc_dtype_in(actual->dtype, HC_STORABLE);
    return are_numbers ? expected : NULL;
}

/* A node may refuse what rounding has made of its inputs, such as an index. That is a finding. */
static hc_status evaluate(analysis *a, hc_status (*visit)(void *context, const hc_visit *visit)) {
    hc_evaluator evaluator = {.rounding = a->rounding, .visit = visit, .context = a};
    hc_status status = hc_evaluate(&evaluator, a->graph, a->inputs);
    if (status != HC_INVALID) return status;
    if (!*a->failure) snprintf(a->failure, sizeof a->failure, "%s", hc_message());
    return HC_OK;
}

/* ---- As a whole ---- */

static hc_status measure_whole(void *context, const hc_visit *visit) {
    analysis *a = context;
    if (visit->is_in_body) return HC_OK;

    size_t rows_before = a->rows.count;
    for (int i = 0; i < visit->node->output_count; i++) {
        const hc_graph_value *value = visit->node->outputs[i];
        const hc_tensor *actual = &visit->outputs[i].tensor;
        const hc_tensor *expected = expected_of(a, value, actual);
        if (!expected || !value->uses) continue;

        a->row_of[value->index] = a->rows.count;
        row r = {.value = value, .whole = measure_difference(actual, expected)};
        HC_TRY(HC_PUSH(&a->rows, r));
    }
    if (a->rows.count == rows_before) a->unjudged++;
    return HC_OK;
}

hc_status analysis_measure(analysis *a) {
    size_t count = a->graph->values.count;
    assert(count == a->reference->count);
    a->row_of = hc_alloc_array(count, sizeof *a->row_of);
    a->follows_blame = hc_alloc_array(count, sizeof *a->follows_blame);
    if (!a->row_of || !a->follows_blame) return HC_NO_MEMORY;

    for (size_t i = 0; i < count; i++) a->row_of[i] = HC_NO_INDEX;
    return evaluate(a, measure_whole);
}

/* ---- Alone ---- */

/* Whether no node could read such a tensor in float16, and be right. */
static bool is_unfit(const analysis *a, double largest) {
    const double least_rounding_error = 0x1p-25;
    return hc_overflows_float16((float)largest) || largest * a->tolerance < least_rounding_error;
}

/* The nodes after it then read the reference's value. */
static void measure_and_replace(const analysis *a, row *r, hc_datum *output) {
    hc_tensor expected = a->reference->values[r->value->index].tensor;
    r->alone = measure_difference(&output->tensor, &expected);
    if (r->alone.has_other_shape) {
        output->tag = IS_UNFIT;
        return;
    }

    output->tag = is_wrong(a, &r->alone) && is_unfit(a, r->alone.largest) ? IS_UNFIT : 0;
    hc_convert(output->tensor.data, output->tensor.dtype, 1, expected.data, expected.dtype, 1,
               hc_elements(&expected));
}

static hc_status measure_alone(void *context, const hc_visit *visit) {
    analysis *a = context;
    if (visit->is_in_body) return HC_OK;

    unsigned tags = 0;
    for (int i = 0; i < visit->node->input_count; i++) tags |= visit->inputs[i].tag;

    for (int i = 0; i < visit->node->output_count; i++) {
        size_t index = a->row_of[visit->node->outputs[i]->index];
        visit->outputs[i].tag = tags;
        if (index == HC_NO_INDEX) continue;
        a->rows.items[index].reads_unfit = tags & IS_UNFIT;
        measure_and_replace(a, &a->rows.items[index], &visit->outputs[i]);
    }
    return HC_OK;
}

/* ---- Blame ---- */

static blame blame_for(const analysis *a, const row *r, bool follows_blame) {
    if (!is_wrong(a, &r->whole)) return NO_BLAME;
    bool is_excused = r->reads_unfit && follows_blame;
    if (is_wrong(a, &r->alone) && !is_excused) return OWN_FAULT;
    return follows_blame ? NO_BLAME : BUILDS_UP;
}

static void blame_node(analysis *a, const hc_node *node) {
    bool follows = false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && a->follows_blame[node->inputs[i]->index]) follows = true;

    for (int i = 0; i < node->output_count; i++) {
        size_t value = node->outputs[i]->index;
        a->follows_blame[value] = follows;
        if (a->row_of[value] == HC_NO_INDEX) continue;

        row *r = &a->rows.items[a->row_of[value]];
        r->blame = blame_for(a, r, follows);
        if (r->blame != NO_BLAME) a->follows_blame[value] = true;
    }
}

hc_status analysis_blame(analysis *a) {
    HC_TRY(evaluate(a, measure_alone));
    HC_FOREACH (node, &a->graph->nodes) blame_node(a, *node);
    return HC_OK;
}

hc_status analysis_add_output(analysis *a, const hc_port *port, const hc_tensor *actual) {
    const hc_graph_value *value = port->value;
    while (value->producer && value->producer->op == &hc_composite_RoundToHalf)
        value = value->producer->inputs[0];

    /* --output_type may have cut a float down to an integer. */
    const hc_tensor *expected = expected_of(a, value, actual);
    if (!expected || hc_dtype_is_float(expected->dtype) != hc_dtype_is_float(actual->dtype))
        return HC_OK;

    row r = {
        .value = value, .output_name = port->name, .whole = measure_difference(actual, expected)};
    if (is_wrong(a, &r.whole) && !a->follows_blame[value->index]) r.blame = OPTIMISATION;
    return HC_PUSH(&a->rows, r);
}
