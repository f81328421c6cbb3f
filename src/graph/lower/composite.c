#include <string.h>

#include "graph/lower/lower.h"

const hc_composite *hc_composite_find(const char *name) {
#define X(family) hc_##family##_composites,
    static const hc_composite *const families[] = {HC_COMPOSITE_FAMILIES(X)};
#undef X
    for (size_t i = 0; i < HC_COUNT(families); i++)
        for (const hc_composite *c = families[i]; c->op.name; c++)
            if (strcmp(c->op.name, name) == 0) return c;
    return NULL;
}

static hc_status check_loop(const hc_node_spec *spec) {
    const hc_graph *body = spec->bodies[0];
    int64_t carried = hc_attr_int(spec->attrs, "carried", -1);
    HC_CHECK(body->inputs.count == (size_t)spec->input_count &&
                 body->outputs.count == (size_t)spec->output_count + 1 && carried >= 0 &&
                 carried <= HC_MIN(spec->input_count - 2, spec->output_count),
             "its body's inputs and outputs do not match its own");
    for (int i = 2; i < spec->input_count; i++) HC_CHECK(spec->inputs[i], "input %d is missing", i);
    return HC_OK;
}

hc_status hc_composite_check(const hc_node_spec *spec) {
    const hc_composite *composite = hc_as_composite(spec->op);
    for (int i = 0; i < HC_MAX_BODIES; i++)
        HC_CHECK(!!spec->bodies[i] == (composite && i < composite->body_count),
                 "it has the wrong number of subgraphs");
    return composite == hc_loop ? check_loop(spec) : HC_OK;
}

static bool is_16_bit_float(const hc_value *value) {
    return value && hc_dtype_in(value->tensor.dtype, HC_TYPE(ACL_FLOAT16) | HC_TYPE(ACL_BF16));
}

hc_status hc_composite_lower(hc_graph *graph, const hc_node_spec *spec, hc_value **outputs) {
    const hc_op *op = spec->op;
    const hc_composite *composite = hc_as_composite(op);
    int inputs = op->max_inputs >= HC_MAX_PORTS ? spec->input_count : op->max_inputs;
    int results = op->max_outputs == HC_ANY_COUNT ? spec->output_count : HC_MAX(op->max_outputs, 1);
    hc_lowering l = {graph, spec, spec->attrs, op->variant,
                     hc_graph_value_list(graph, (size_t)inputs + (size_t)results)};
    if (!l.in) return HC_NO_MEMORY;
    l.out = l.in + inputs;
    if (op->dtypes) HC_TRY(hc_check_dtype(&spec->inputs[0]->tensor, "the input", op->dtypes));
    for (int i = 0; i < spec->input_count; i++) {
        bool widens =
            composite->widens && is_16_bit_float(spec->inputs[i]) && !hc_is_shape_input(op, i);
        l.in[i] = widens ? hc_emit_cast(&l, spec->inputs[i], ACL_FLOAT) : spec->inputs[i];
    }
    hc_status status = composite->lower(&l);
    for (int i = 0; i < spec->output_count && status == HC_OK; i++) {
        bool narrows = composite->widens && is_16_bit_float(spec->inputs[0]) && l.out[i] &&
                       l.out[i]->tensor.dtype == ACL_FLOAT;
        outputs[i] = narrows ? hc_emit_cast(&l, l.out[i], spec->inputs[0]->tensor.dtype) : l.out[i];
    }
    return l.status == HC_OK ? status : l.status;
}
