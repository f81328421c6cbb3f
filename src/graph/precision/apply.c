#include "graph/precision/apply.h"

#include "graph/precision/narrow.h"
#include "ops/operators.h"

/* What is known of one of the original's values. */
typedef struct value_state {
    bool is_from_shapes;
    hc_dtype narrow;         /* that the chip would hold it in, or ACL_FLOAT */
    hc_graph_value *rounded; /* its copy, rounded to `rounded_to`, or NULL */
    hc_dtype rounded_to;
    bool is_examined, overflows; /* of a constant, for float16 */
} value_state;

/* One graph, or one body, on its way through. */
typedef struct applier {
    hc_copier *copier;
    hc_compile_options *options;
    value_state *states;                 /* by the original's index */
    const hc_precision_rule *outer_rule; /* of the If or Loop that it is in, or NULL */
} applier;

static bool is_from_data(const applier *a, const hc_graph_value *value) {
    return value && !hc_is_constant(value) && !a->states[value->index].is_from_shapes;
}

static bool is_from_shapes(const applier *a, const hc_node *node) {
    if (node->bodies[0]) return false;
    if (node->op->ignores_values) return true;

    for (int i = 0; i < node->input_count; i++)
        if (is_from_data(a, node->inputs[i])) return false;
    return true;
}

static bool follows_narrow(const applier *a, const hc_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const hc_graph_value *input = node->inputs[i];
        if (!is_from_data(a, input) || hc_is_shape_input(node->op, i)) continue;
        if (a->states[input->index].narrow == ACL_FLOAT) return false;
    }
    return true;
}

/* A body's own nodes round what they read and give. */
static hc_precision choose(const applier *a, const hc_node *node, const hc_precision_rule *rule) {
    if (node->bodies[0] || is_from_shapes(a, node)) return (hc_precision){0};

    hc_precision precision =
        rule ? rule->precision
             : hc_precision_by_mode(&a->options->precision, node, follows_narrow(a, node));
    if (a->options->only_marks_precision) precision.is_applied = false;
    return precision;
}

/* ---- Constants ---- */

static void examine_constant(const applier *a, const hc_node *node, const hc_graph_value *value) {
    value_state *state = &a->states[value->index];
    float peak = hc_peak(&value->tensor);
    state->is_examined = true;
    state->overflows = hc_overflows_float16(peak);

    if (state->overflows)
        hc_compile_note(
            a->options,
            "float16 cannot hold the constant \"%s\" of node \"%s\": it reaches %g, and "
            "float16 ends at %d",
            value->name, node->name, peak, HC_LARGEST_FLOAT16);
    if (hc_underflows_float16(peak))
        hc_compile_note(a->options,
                        "float16 cannot hold the constant \"%s\" of node \"%s\": it reaches only "
                        "%g, which rounds to 0",
                        value->name, node->name, peak);
}

static void examine_constants(const applier *a, const hc_node *node, hc_precision *precision) {
    if (precision->narrow != ACL_FLOAT16) return;
    for (int i = 0; i < node->input_count; i++) {
        const hc_graph_value *input = node->inputs[i];
        if (!hc_is_constant(input) || !hc_narrows_input(precision, node->op, i)) continue;

        if (!a->states[input->index].is_examined) examine_constant(a, node, input);
        if (a->states[input->index].overflows) precision->has_unfit_constant = true;
    }
}

/* ---- Rounding ---- */

/* Replaces *copy, which stands for the original's `value`. */
static hc_status round_value(const applier *a, const hc_node *node, hc_dtype narrow,
                             const hc_graph_value *value, hc_graph_value **copy) {
    value_state *state = &a->states[value->index];
    if (!state->rounded || state->rounded_to != narrow) {
        hc_graph_value *exact = *copy;
        hc_attrs attrs = narrow == ACL_BF16 ? HC_ATTRS(HC_INT("to", narrow)) : HC_NO_ATTRS;
        hc_node_spec spec = hc_unary_node(&hc_composite_RoundToHalf, node->name, attrs, &exact);
        HC_TRY(hc_graph_add_node(a->copier->to, &spec, &state->rounded));
        state->rounded->name = exact->name;
        state->rounded_to = narrow;
    }
    *copy = state->rounded;
    return HC_OK;
}

static hc_status round_inputs(const applier *a, const hc_node *node, const hc_precision *precision,
                              hc_graph_value **copies) {
    for (int i = 0; i < node->input_count; i++)
        if (copies[i] && hc_narrows_input(precision, node->op, i))
            HC_TRY(round_value(a, node, precision->narrow, node->inputs[i], &copies[i]));
    return HC_OK;
}

static hc_status finish_outputs(const applier *a, const hc_node *node,
                                const hc_precision *precision) {
    bool are_from_shapes = is_from_shapes(a, node);
    for (int i = 0; i < node->output_count; i++) {
        const hc_graph_value *output = node->outputs[i];
        hc_graph_value **copy = &a->copier->copies[output->index];
        a->states[output->index].is_from_shapes = are_from_shapes;
        if (!*copy || !hc_narrows_output(precision, i)) continue;

        a->states[output->index].narrow = precision->narrow;
        if (precision->is_applied) HC_TRY(round_value(a, node, precision->narrow, output, copy));
    }
    return HC_OK;
}

/* ---- Copying ---- */

static hc_status copy_nodes(applier a, bool shows_progress);

/* Replaces *body with a copy. */
static hc_status copy_body(const applier *outer, const hc_precision_rule *rule, hc_graph **body) {
    const hc_graph *original = *body;
    hc_copier c;
    HC_TRY(hc_graph_create_body(outer->copier->to, body));
    HC_TRY(hc_copier_begin(&c, *body, original));

    HC_FOREACH (port, &original->inputs)
        HC_TRY(hc_graph_add_open_input(c.to, *port, &c.copies[port->value->index]));
    HC_TRY(
        copy_nodes((applier){.copier = &c, .options = outer->options, .outer_rule = rule}, false));
    return hc_copier_outputs(&c, original->outputs.items, original->outputs.count);
}

static hc_status copy_node(const applier *a, const hc_node *node) {
    const hc_precision_rule *rule = hc_precision_find_rule(&a->options->precision, node);
    if (!rule) rule = a->outer_rule;
    hc_precision precision = choose(a, node, rule);
    examine_constants(a, node, &precision);

    hc_node_spec spec = hc_node_spec_of(node);
    hc_graph_value **inputs;
    HC_TRY(hc_copier_inputs(a->copier, node, &inputs));
    if (precision.is_applied) HC_TRY(round_inputs(a, node, &precision, inputs));
    for (int i = 0; i < HC_MAX_BODIES && spec.bodies[i]; i++)
        HC_TRY(copy_body(a, rule, &spec.bodies[i]));

    spec.inputs = inputs;
    spec.precision = precision;
    HC_TRY(hc_copier_add(a->copier, node, &spec));
    return finish_outputs(a, node, &precision);
}

static hc_status copy_nodes(applier a, bool shows_progress) {
    const hc_graph *from = a.copier->from;
    a.states = hc_alloc_array(from->values.count, sizeof *a.states);
    if (!a.states) return HC_NO_MEMORY;

    hc_status status = HC_OK;
    for (size_t i = 0; i < from->nodes.count && status == HC_OK; i++) {
        if (shows_progress) hc_compile_progress(a.options, "Preparing nodes", i, from->nodes.count);
        status = copy_node(&a, from->nodes.items[i]);
    }
    hc_free(a.states);
    return status;
}

/* ---- Telling the user ---- */

/* A line of --keep_dtype that begins with # and names no node is a comment. */
static void note_unmatched(const hc_compile_options *options, const hc_precision_rule *rule) {
    if (rule->has_matched || rule->name[0] == '#') return;
    hc_compile_note(options, "--%s names the %s \"%s\", which the model does not compute",
                    rule->flag, rule->names_type ? "operator" : "node", rule->name);
}

static void tell_choice(const hc_compile_options *options, const char *soc) {
    static const char *const on_chip[] = {
        [HC_FLOAT16_ON_CHIP] = "float16",
        [HC_FLOAT16_PRODUCTS_ON_CHIP] = "float16 for products and convolutions",
        [HC_OWN_TYPES] = "the model's own types",
        [HC_FLOAT16] = "float16",
        [HC_FLOAT16_FACTORS] = "float16 for the factors of products and convolutions",
        [HC_MIXED_FLOAT16] = "a mix of float16 and float32",
        [HC_MIXED_BFLOAT16] = "a mix of bfloat16 and float32"};
    const hc_precision_rules *rules = &options->precision;
    bool is_mixed = rules->mode == HC_MIXED_FLOAT16 || rules->mode == HC_MIXED_BFLOAT16;
    bool has_rules = rules->of_nodes.count + rules->of_types.count > 0;

    HC_FOREACH (rule, &rules->of_nodes) note_unmatched(options, rule);
    HC_FOREACH (rule, &rules->of_types) note_unmatched(options, rule);
    if (rules->mix_changes.count && !is_mixed)
        hc_compile_note(options, "--modify_mixlist has no effect without a mixed precision mode");

    if (!options->listener.precision) return;
    hc_precision_mode here = hc_precision_mode_rounds(rules->mode) ? rules->mode : HC_OWN_TYPES;
    options->listener.precision(options->listener.context,
                                &(hc_precision_choice){.here = on_chip[here],
                                                       .on_chip = on_chip[rules->mode],
                                                       .soc = soc,
                                                       .has_exceptions = has_rules});
}

hc_status hc_copy_with_precision(hc_copier *c, hc_compile_options *options) {
    hc_precision_rules_sort(&options->precision);
    HC_TRY(copy_nodes((applier){.copier = c, .options = options}, true));
    tell_choice(options, c->to->soc);
    return HC_OK;
}
