/* Control flow. An If is replaced by one branch once its condition is a constant. A Loop stays
 * open, for the executor to repeat, and is lowered only to guess at its outputs. */
#include "graph/copy.h"
#include "graph/lower/lower.h"

/* Inputs: the condition, then those of the first branch, then those of the second. */
static hc_status branch(hc_lowering *l) {
    hc_graph *const *bodies = l->spec->bodies;
    const hc_tensor *condition = &l->in[0]->tensor;
    HC_CHECK(hc_elements(condition) == 1, "the condition is %s, and must be one value",
             HC_SHAPE(condition));
    bool otherwise =
        condition->data ? hc_real_at(l->in[0], 0) == 0 : l->graph->guess == HC_GUESS_LEAST;
    HC_CHECK(1 + bodies[0]->inputs.count + bodies[1]->inputs.count ==
                     (size_t)l->spec->input_count &&
                 bodies[otherwise]->outputs.count == (size_t)l->spec->output_count,
             "a branch's inputs and outputs do not match its own");
    HC_TRY(hc_graph_keep(l->graph, bodies[otherwise]));
    return hc_graph_inline(l->graph, bodies[otherwise],
                           l->in + 1 + (otherwise ? bodies[0]->inputs.count : 0), l->out);
}

static bool is_true(const hc_value *condition) {
    return hc_is_constant(condition) && hc_elements(&condition->tensor) == 1 &&
           hc_real_at(condition, 0) != 0;
}

static hc_status guess_loop(hc_lowering *l) {
    hc_value *limit = l->in[0],
             **results = hc_graph_value_list(l->graph, (size_t)l->spec->output_count + 1);
    int carried = (int)hc_attr_int(l->attrs, "carried", 0);
    if (!results) return HC_NO_MEMORY;
    HC_CHECK(hc_is_constant(limit) || carried == l->spec->output_count, "nothing limits its trips");
    double most = 0;
    if (hc_is_constant(limit)) HC_TRY(hc_lowering_number(l, 0, 0, &most));
    HC_CHECK(most <= INT32_MAX || carried == l->spec->output_count, "nothing limits its trips");
    bool tests = l->in[1];
    if (!tests) l->in[1] = hc_emit_number(l, ACL_BOOL, 1);
    HC_TRY(hc_graph_add_value(l->graph, l->spec->name, ACL_INT64, 0, NULL, NULL, &l->in[0]));
    HC_TRY(l->status);
    HC_TRY(hc_graph_inline(l->graph, l->spec->bodies[0], l->in, results));
    bool may_stop = tests && !(is_true(l->in[1]) && is_true(results[0]));
    for (int i = 0; i < l->spec->output_count; i++) {
        hc_value *y = results[1 + i];
        HC_CHECK(!hc_is_open(y) &&
                     (i >= carried || hc_same_shape(&y->tensor, &l->in[2 + i]->tensor)),
                 "its shapes change from trip to trip");
        hc_tensor shape = y->tensor;
        if (i >= carried) {
            HC_CHECK(shape.rank < HC_MAX_RANK, "a stack has too many dimensions");
            shape = hc_view_insert(&shape, 0);
            shape.dims[0] =
                most < 1 || (may_stop && l->graph->guess == HC_GUESS_LEAST) ? 0 : (int64_t)most;
        }
        /* Never the body's own result, which may be a constant that holds for one trip only. */
        HC_TRY(hc_graph_add_value(l->graph, l->spec->name, shape.dtype, (size_t)shape.rank,
                                  shape.dims, NULL, &l->out[i]));
    }
    return HC_OK;
}

static hc_status refuse(hc_lowering *l) {
    return hc_fail(HC_UNSUPPORTED, "%s is not supported", hc_attr_string(l->attrs, "type", "it"));
}

const hc_composite hc_control_composites[] = {
    {{"Loop", 0, HC_MAX_PORTS, HC_ANY_COUNT, .attributes = "carried:i"},
     guess_loop,
     .body_count = 1},
    {{"Unknown", 0, HC_MAX_PORTS, HC_ANY_COUNT, .attributes = "type:s axis:i keepdims:i"}, refuse},
    {{"If", 1, HC_ANY_COUNT, HC_ANY_COUNT, .shape_inputs = 1}, branch, .body_count = 2},
    {{0}},
};

const hc_composite *const hc_loop = &hc_control_composites[0], *const hc_unknown =
                                                                   &hc_control_composites[1];
