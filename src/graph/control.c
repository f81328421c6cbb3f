/* An If is replaced by one branch once its condition is a constant. A Loop stays open, for the
 * executor to repeat, and is composed only to guess at its outputs. */
#include "graph/control.h"

#include <string.h>

#include "graph/copy.h"

static hc_status branch(hc_emitter *e, hc_operation *c) {
    hc_graph_sink *sink = hc_graph_sink_of(e);
    hc_graph *const *bodies = sink->node->bodies;
    hc_value condition = c->in[0];
    HC_CHECK(hc_elements(condition) == 1, "the condition is %s, and must be one value",
             HC_SHAPE(condition));

    bool takes_second =
        condition->data ? hc_real_at(condition, 0) == 0 : sink->graph->guess == HC_GUESS_LEAST;
    hc_graph *taken = takes_second ? bodies[1] : bodies[0];
    HC_CHECK(1 + bodies[0]->inputs.count + bodies[1]->inputs.count == (size_t)c->input_count &&
                 taken->outputs.count == (size_t)c->output_count,
             "a branch's inputs and outputs do not match its own");

    size_t first_input = takes_second ? 1 + bodies[0]->inputs.count : 1;
    HC_TRY(hc_graph_keep(sink->graph, taken));
    return hc_graph_inline(sink->graph, taken, c->in + first_input, c->out);
}

static bool is_true(hc_value condition) {
    return condition->data && hc_elements(condition) == 1 && hc_real_at(condition, 0) != 0;
}

/* A value of this type and shape, whose numbers nothing can know. */
static hc_status add_opaque(hc_graph_sink *sink, const hc_tensor *shape, hc_value *result) {
    hc_graph_value *value;
    HC_TRY(hc_graph_add_value(sink->graph, sink->node->name, shape->dtype, (size_t)shape->rank,
                              shape->dims, NULL, &value));
    *result = hc_as_value(value);
    return HC_OK;
}

static hc_status guess_loop(hc_emitter *e, hc_operation *c) {
    hc_graph_sink *sink = hc_graph_sink_of(e);
    int carried = (int)hc_attr_int(c->attrs, "carried", 0);
    bool has_limit = c->in[HC_LOOP_LIMIT] && c->in[HC_LOOP_LIMIT]->data,
         has_condition = c->in[HC_LOOP_CONDITION];
    double limit = 0;
    if (has_limit) HC_TRY(hc_operation_number(c, HC_LOOP_LIMIT, 0, &limit));
    HC_CHECK((has_limit && limit <= INT32_MAX) || carried == c->output_count,
             "nothing limits its trips");

    hc_value *results = hc_value_list(e, c->output_count + 1);
    if (!has_condition) c->in[HC_LOOP_CONDITION] = hc_emit_number(e, ACL_BOOL, 1);
    HC_TRY(e->status);
    HC_TRY(add_opaque(sink, &(hc_tensor){.dtype = ACL_INT64}, &c->in[HC_LOOP_LIMIT]));
    HC_TRY(hc_graph_inline(sink->graph, sink->node->bodies[0], c->in, results));

    bool may_stop = has_condition && !(is_true(c->in[HC_LOOP_CONDITION]) && is_true(results[0]));
    bool makes_no_trip = limit < 1 || (may_stop && sink->graph->guess == HC_GUESS_LEAST);
    for (int i = 0; i < c->output_count; i++) {
        hc_tensor shape = *results[1 + i];
        bool is_stacked = i >= carried;
        HC_CHECK(hc_present(&shape) &&
                     (is_stacked || hc_same_shape(&shape, c->in[HC_LOOP_FIRST_CARRIED + i])),
                 "its shapes change from trip to trip");
        if (is_stacked) {
            HC_CHECK(shape.rank < HC_MAX_RANK, "a stack has too many dimensions");
            shape = hc_view_insert(&shape, 0);
            shape.dims[0] = makes_no_trip ? 0 : (int64_t)limit;
        }
        /* Never the body's own result, which may be a constant that holds for one trip only. */
        HC_TRY(add_opaque(sink, &shape, &c->out[i]));
    }
    return HC_OK;
}

/* With no trip to go by, the shape of a piece comes from inference alone, if that can tell. */
hc_tensor hc_loop_empty_stack(hc_graph *body, const hc_tensor *arguments, size_t output) {
    hc_dtype declared = body->outputs.items[output].dtype;
    hc_tensor stack =
        hc_dense(declared == ACL_DT_UNDEFINED ? ACL_FLOAT : declared, 1, &(int64_t){0});

    hc_graph *inferred;
    if (hc_graph_specialize(body, arguments, HC_GUESS_LEAST, &inferred) == HC_OK) {
        const hc_tensor *piece = &inferred->outputs.items[output].value->tensor;
        if (hc_present(piece) && piece->rank < HC_MAX_RANK) stack = hc_view_insert(piece, 0);
        stack.dims[0] = 0;
        hc_release(inferred);
    }
    return hc_dense_like(&stack, stack.dtype);
}

const hc_op hc_composite_If = {
    .name = "If",
    .min_inputs = 1,
    .max_inputs = HC_ANY_COUNT,
    .max_outputs = HC_ANY_COUNT,
    .shape_inputs = HC_INPUT(0),
    .body_count = 2,
    .compose = branch,
};

const hc_op hc_composite_Loop = {
    .name = "Loop",
    .max_inputs = HC_MAX_PORTS,
    .max_outputs = HC_ANY_COUNT,
    .attributes = "carried:i",
    .body_count = 1,
    .compose = guess_loop,
};

const hc_op hc_composite_Unknown = {
    .name = "Unknown",
    .max_inputs = HC_MAX_PORTS,
    .max_outputs = HC_ANY_COUNT,
    .attributes = "type:s axis:i keepdims:i",
};

const hc_op *hc_graph_composite_find(const char *name) {
    if (strcmp(name, hc_composite_If.name) == 0) return &hc_composite_If;
    if (strcmp(name, hc_composite_Loop.name) == 0) return &hc_composite_Loop;
    return hc_composite_find(name);
}
