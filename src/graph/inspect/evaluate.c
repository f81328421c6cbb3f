#include "graph/inspect/evaluate.h"

#include <string.h>

#include "graph/control.h"
#include "graph/precision/narrow.h"
#include "graph/sink.h"
#include "ops/transfer.h"

/* ---- Data ---- */

typedef struct block {
    hc_object object;
    _Alignas(max_align_t) char data[];
} block;

hc_status hc_datum_create(const hc_tensor *shape, hc_datum *datum) {
    HC_TRY(hc_shape_check((size_t)shape->rank, shape->dims));
    block *memory = hc_alloc_uninitialized(sizeof *memory + hc_dense_bytes(shape));
    if (!memory) return HC_NO_MEMORY;
    hc_object_init(&memory->object, hc_free);

    *datum = (hc_datum){.tensor = hc_dense_like(shape, shape->dtype), .owner = memory};
    datum->tensor.data = memory->data;
    return HC_OK;
}

void hc_datum_clear(hc_datum *datum) {
    hc_release(datum->owner);
    *datum = (hc_datum){.tensor = HC_ABSENT};
}

static hc_datum share(const hc_datum *datum) {
    hc_retain(datum->owner);
    return *datum;
}

/* `narrow` is the type to round float32 to, or ACL_FLOAT. */
static hc_status copy_datum(const hc_tensor *from, hc_dtype narrow, hc_datum *to) {
    HC_TRY(hc_datum_create(from, to));
    if (from->dtype == ACL_FLOAT && narrow != ACL_FLOAT)
        hc_round_to_narrow(to->tensor.data, from, narrow);
    else
        memcpy(to->tensor.data, from->data, hc_dense_bytes(from));
    return HC_OK;
}

/* All absent. NULL if there is no memory. */
static hc_datum *create_list(size_t count) {
    hc_datum *list = hc_alloc_array(count + 1, sizeof *list);
    for (size_t i = 0; list && i < count; i++) list[i].tensor = HC_ABSENT;
    return list;
}

static void destroy_list(hc_datum *list, size_t count) {
    for (size_t i = 0; list && i < count; i++) hc_release(list[i].owner);
    hc_free(list);
}

/* ---- One node ---- */

typedef struct call {
    const hc_evaluator *evaluator;
    const hc_node *node;
    const hc_datum *inputs;
    hc_datum *outputs;
} call;

static hc_status evaluate_graph(const hc_evaluator *evaluator, const hc_graph *graph, bool is_body,
                                const hc_datum *inputs, hc_datum *outputs);

/* Where the precision is applied, nodes of their own have rounded the inputs. */
static hc_status add_operand(const call *c, hc_graph *scratch, int index, hc_graph_value **value) {
    const hc_precision *precision = &c->node->precision;
    const hc_tensor *t = &c->inputs[index].tensor;
    void *data = t->data ? t->data : hc_arena_alloc(&scratch->arena, 0, 1);

    bool rounds = c->evaluator->rounding == HC_ROUND_AS_CHIP && !precision->is_applied;
    if (rounds && t->dtype == ACL_FLOAT && hc_narrows_input(precision, c->node->op, index)) {
        data = hc_arena_alloc(&scratch->arena, hc_dense_bytes(t), 1);
        if (data) hc_round_to_narrow(data, t, precision->narrow);
    }
    if (!data) return HC_NO_MEMORY;
    return hc_graph_add_value(scratch, "", t->dtype, (size_t)t->rank, t->dims, data, value);
}

static hc_dtype rounding_of_output(const call *c, int index) {
    const hc_precision *precision = &c->node->precision;
    hc_rounding_mode rounding = c->evaluator->rounding;
    bool rounds =
        rounding == HC_ROUND_AS_CHIP || (rounding == HC_ROUND_AS_HERE && precision->is_applied);
    return rounds && hc_narrows_output(precision, index) ? precision->narrow : ACL_FLOAT;
}

/* A node whose inputs are all constants is computed as it is added. */
static hc_status fold_node(const call *c, hc_graph *scratch) {
    const hc_node *node = c->node;
    hc_graph_value **inputs =
        hc_graph_value_list(scratch, (size_t)node->input_count + (size_t)node->output_count);
    if (!inputs) return HC_NO_MEMORY;
    for (int i = 0; i < node->input_count; i++)
        if (hc_present(&c->inputs[i].tensor)) HC_TRY(add_operand(c, scratch, i, &inputs[i]));

    hc_node_spec spec = hc_node_spec_of(node);
    hc_graph_value **outputs = inputs + node->input_count;
    spec.inputs = inputs;
    HC_TRY(hc_graph_add_part(scratch, &spec, outputs));

    for (int i = 0; i < node->output_count; i++) {
        if (!outputs[i]) continue;
        HC_REQUIRE(hc_is_constant(outputs[i]), HC_UNSUPPORTED, "it is not supported");
        HC_TRY(copy_datum(&outputs[i]->tensor, rounding_of_output(c, i), &c->outputs[i]));
    }
    return HC_OK;
}

static hc_status compute_operator(const call *c) {
    hc_graph *scratch;
    HC_TRY(hc_graph_create("", &scratch));
    scratch->folds_everything = true;
    hc_status status = fold_node(c, scratch);
    hc_release(scratch);
    return status;
}

/* ---- If and Loop, whose operands control.h lists ---- */

static hc_status read_scalar(const hc_datum *datum, const char *role, int64_t *number) {
    const hc_tensor *t = &datum->tensor;
    HC_REQUIRE(hc_present(t) && hc_elements(t) == 1, HC_INVALID, "its %s must be one value", role);
    hc_convert(number, ACL_INT64, 1, t->data, t->dtype, 1, 1);
    return HC_OK;
}

static hc_status set_scalar(hc_datum *datum, hc_dtype dtype, int64_t number) {
    hc_datum_clear(datum);
    HC_TRY(hc_datum_create(&(hc_tensor){.dtype = dtype}, datum));
    hc_convert(datum->tensor.data, dtype, 1, &number, ACL_INT64, 1, 1);
    return HC_OK;
}

static hc_status compute_if(const call *c) {
    hc_graph *const *bodies = c->node->bodies;
    int64_t condition;
    HC_TRY(read_scalar(&c->inputs[0], "condition", &condition));

    const hc_graph *taken = condition ? bodies[0] : bodies[1];
    size_t first_input = condition ? 1 : 1 + bodies[0]->inputs.count;
    HC_REQUIRE(first_input + taken->inputs.count <= (size_t)c->node->input_count &&
                   taken->outputs.count == (size_t)c->node->output_count,
               HC_INVALID, "a branch's inputs and outputs do not match its own");
    return evaluate_graph(c->evaluator, taken, true, c->inputs + first_input, c->outputs);
}

typedef struct loop {
    const call *call;
    hc_graph *body;
    size_t carried, stack_count;
    hc_datum *arguments, *results; /* of the body */
    HC_VECTOR(hc_datum) pieces;    /* of the stacks, trip by trip */
    int64_t trips;
} loop;

static hc_status make_trip(loop *l) {
    const hc_evaluator *evaluator = l->call->evaluator;
    if (evaluator->before_trip) HC_TRY(evaluator->before_trip(evaluator->context));
    HC_TRY(HC_RESERVE(&l->pieces, l->pieces.count + l->stack_count));
    HC_TRY(evaluate_graph(evaluator, l->body, true, l->arguments, l->results));

    size_t state_count = 1 + l->carried; /* the condition goes round too */
    for (size_t i = 0; i < state_count + l->stack_count; i++) {
        if (i < state_count) {
            hc_datum_clear(&l->arguments[HC_LOOP_CONDITION + i]);
            l->arguments[HC_LOOP_CONDITION + i] = share(&l->results[i]);
        } else {
            l->pieces.items[l->pieces.count++] = share(&l->results[i]);
        }
        hc_datum_clear(&l->results[i]);
    }
    return set_scalar(&l->arguments[HC_LOOP_LIMIT], ACL_INT64, ++l->trips);
}

static hc_status make_trips(loop *l) {
    const hc_datum *given = l->call->inputs;
    bool has_limit = hc_present(&given[HC_LOOP_LIMIT].tensor);
    bool has_condition = hc_present(&given[HC_LOOP_CONDITION].tensor);
    int64_t limit = INT64_MAX;
    if (has_limit) HC_TRY(read_scalar(&given[HC_LOOP_LIMIT], "limit", &limit));

    for (size_t i = 0; i < l->body->inputs.count; i++) l->arguments[i] = share(&given[i]);
    HC_TRY(set_scalar(&l->arguments[HC_LOOP_LIMIT], ACL_INT64, 0));
    if (!has_condition) HC_TRY(set_scalar(&l->arguments[HC_LOOP_CONDITION], ACL_BOOL, true));

    while (l->trips < limit) {
        int64_t goes_on = true;
        if (has_condition || !has_limit)
            HC_TRY(read_scalar(&l->arguments[HC_LOOP_CONDITION], "condition", &goes_on));
        if (!goes_on) break;
        HC_TRY(make_trip(l));
    }
    return HC_OK;
}

static hc_status make_empty_stack(const loop *l, size_t index, hc_datum *stack) {
    hc_tensor *arguments = hc_alloc_array(l->body->inputs.count, sizeof *arguments);
    if (!arguments) return HC_NO_MEMORY;
    for (size_t i = 0; i < l->body->inputs.count; i++) arguments[i] = l->arguments[i].tensor;

    hc_tensor shape = hc_loop_empty_stack(l->body, arguments, 1 + l->carried + index);
    hc_free(arguments);
    return hc_datum_create(&shape, stack);
}

static hc_status make_stack(const loop *l, size_t index, hc_datum *stack) {
    if (l->trips == 0) return make_empty_stack(l, index, stack);

    const hc_tensor *first = &l->pieces.items[index].tensor;
    HC_REQUIRE(first->rank < HC_MAX_RANK, HC_INVALID, "a stack of %s has too many dimensions",
               HC_SHAPE(first));
    hc_tensor shape = hc_view_insert(first, 0);
    shape.dims[0] = l->trips;
    HC_TRY(hc_datum_create(&shape, stack));

    char *end = stack->tensor.data;
    for (size_t i = index; i < l->pieces.count; i += l->stack_count) {
        const hc_tensor *piece = &l->pieces.items[i].tensor;
        HC_REQUIRE(hc_same_shape(piece, first) && piece->dtype == first->dtype, HC_INVALID,
                   "it cannot stack %s and %s", HC_SHAPE(first), HC_SHAPE(piece));
        end = mempcpy(end, piece->data, hc_dense_bytes(piece));
        stack->tag |= l->pieces.items[i].tag;
    }
    return HC_OK;
}

static hc_status run_loop(loop *l) {
    if (!l->arguments || !l->results) return HC_NO_MEMORY;
    HC_TRY(make_trips(l));

    hc_datum *outputs = l->call->outputs;
    for (size_t i = 0; i < l->carried; i++)
        outputs[i] = share(&l->arguments[HC_LOOP_FIRST_CARRIED + i]);
    for (size_t i = 0; i < l->stack_count; i++) HC_TRY(make_stack(l, i, &outputs[l->carried + i]));
    return HC_OK;
}

static hc_status compute_loop(const call *c) {
    hc_graph *body = c->node->bodies[0];
    size_t carried = (size_t)hc_attr_int(c->node->attrs, "carried", 0);
    loop l = {.call = c,
              .body = body,
              .carried = carried,
              .stack_count = (size_t)c->node->output_count - carried,
              .arguments = create_list(body->inputs.count),
              .results = create_list(body->outputs.count)};

    hc_status status = run_loop(&l);
    destroy_list(l.arguments, body->inputs.count);
    destroy_list(l.results, body->outputs.count);
    destroy_list(l.pieces.items, l.pieces.count);
    return status;
}

/* A body may give back an input or a constant, which a visitor must not write to. */
static hc_status compute_control(const call *c) {
    HC_TRY(c->node->op == &hc_composite_If ? compute_if(c) : compute_loop(c));
    for (int i = 0; i < c->node->output_count; i++) {
        hc_datum *output = &c->outputs[i], copy;
        if (output->owner && hc_is_unique(output->owner)) continue;
        HC_TRY(copy_datum(&output->tensor, ACL_FLOAT, &copy));
        copy.tag = output->tag;
        hc_datum_clear(output);
        *output = copy;
    }
    return HC_OK;
}

/* ---- A graph ---- */

typedef struct frame {
    const hc_evaluator *evaluator;
    bool is_body;
    hc_datum *values; /* by index */
    size_t *reads_left;
} frame;

static hc_status compute_and_visit(const frame *f, const call *c) {
    const hc_node *node = c->node;
    bool only_rounds = node->op == &hc_composite_RoundToHalf;
    if (only_rounds && f->evaluator->rounding == HC_ROUND_NOTHING) {
        c->outputs[0] = share(&c->inputs[0]);
        return HC_OK;
    }

    hc_status status = node->bodies[0] ? compute_control(c) : compute_operator(c);
    if (status != HC_OK)
        return hc_fail_within(status, "node \"%s\" (%s)", node->name, node->op->name);
    if (only_rounds) {
        c->outputs[0].tag = c->inputs[0].tag;
        return HC_OK;
    }

    hc_visit visit = {
        .node = node, .is_in_body = f->is_body, .inputs = c->inputs, .outputs = c->outputs};
    return f->evaluator->visit(f->evaluator->context, &visit);
}

static hc_status evaluate_node(const frame *f, const hc_node *node) {
    size_t count = (size_t)node->input_count + (size_t)node->output_count;
    hc_datum *inputs = create_list(count);
    if (!inputs) return HC_NO_MEMORY;

    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i]) continue;
        size_t index = node->inputs[i]->index;
        inputs[i] = share(&f->values[index]);
        if (--f->reads_left[index] == 0) hc_datum_clear(&f->values[index]);
    }

    hc_datum *outputs = inputs + node->input_count;
    call c = {.evaluator = f->evaluator, .node = node, .inputs = inputs, .outputs = outputs};
    hc_status status = compute_and_visit(f, &c);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses) f->values[node->outputs[i]->index] = share(&outputs[i]);
    destroy_list(inputs, count);
    return status;
}

static hc_status run_frame(const frame *f, const hc_graph *graph, const hc_datum *inputs,
                           hc_datum *outputs) {
    if (!f->values || !f->reads_left) return HC_NO_MEMORY;
    for (size_t i = 0; i < graph->values.count; i++) {
        const hc_graph_value *value = graph->values.items[i];
        if (hc_is_constant(value)) f->values[i].tensor = value->tensor;
        f->reads_left[i] = value->uses;
    }
    for (size_t i = 0; i < graph->inputs.count; i++)
        f->values[graph->inputs.items[i].value->index] = share(&inputs[i]);

    HC_FOREACH (node, &graph->nodes) HC_TRY(evaluate_node(f, *node));

    for (size_t i = 0; outputs && i < graph->outputs.count; i++) {
        outputs[i] = share(&f->values[graph->outputs.items[i].value->index]);
        HC_REQUIRE(hc_present(&outputs[i].tensor), HC_UNSUPPORTED, "output %zu is absent", i);
    }
    return HC_OK;
}

/* `outputs` may be NULL. */
static hc_status evaluate_graph(const hc_evaluator *evaluator, const hc_graph *graph, bool is_body,
                                const hc_datum *inputs, hc_datum *outputs) {
    frame f = {.evaluator = evaluator,
               .is_body = is_body,
               .values = create_list(graph->values.count),
               .reads_left = hc_alloc_array(graph->values.count + 1, sizeof(size_t))};
    hc_status status = run_frame(&f, graph, inputs, outputs);
    destroy_list(f.values, graph->values.count);
    hc_free(f.reads_left);
    return status;
}

hc_status hc_evaluate(const hc_evaluator *evaluator, const hc_graph *graph,
                      const hc_tensor *inputs) {
    static max_align_t no_elements;
    hc_datum *data = create_list(graph->inputs.count);
    if (!data) return HC_NO_MEMORY;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        data[i].tensor = inputs[i];
        if (!inputs[i].data) data[i].tensor.data = &no_elements;
    }

    hc_status status = evaluate_graph(evaluator, graph, false, data, NULL);
    destroy_list(data, graph->inputs.count);
    return status;
}
