#include "graph/inspect/overflow.h"

#include <stdio.h>
#include <string.h>

#include "graph/precision/narrow.h"

/* A value's tag. An input has none of these until it is measured. */
enum {
    FITS = 1,
    IS_TOO_LARGE = 2,   /* but the chip has it in float32 */
    HAS_OVERFLOWED = 4, /* at a node that has been named */
};

bool hc_has_float16_nodes(const hc_graph *graph) {
    HC_FOREACH (node, &graph->nodes) {
        if ((*node)->precision.narrow == ACL_FLOAT16) return true;
        for (int i = 0; i < HC_MAX_BODIES && (*node)->bodies[i]; i++)
            if (hc_has_float16_nodes((*node)->bodies[i])) return true;
    }
    return false;
}

static hc_status add_node(hc_overflow_search *search, const hc_node *node, const char *what) {
    HC_FOREACH (known, &search->nodes)
        if (*known == node) return HC_OK;
    HC_TRY(HC_PUSH(&search->nodes, node));
    if (search->nodes.count > HC_MOST_NAMED_OVERFLOWS) return HC_OK;

    size_t used = strlen(search->names);
    snprintf(search->names + used, sizeof search->names - used, "%s;", node->name);
    used = strlen(search->details);
    snprintf(search->details + used, sizeof search->details - used, "%snode \"%s\" (%s) %s",
             used ? "; " : "", node->name, node->op->name, what);
    return HC_OK;
}

/* Of the inputs that the chip would round. Conversion has measured the constants. */
static float peak_of_inputs(const hc_visit *visit) {
    const hc_node *node = visit->node;
    float peak = 0;
    for (int i = 0; i < node->input_count; i++) {
        bool may_be_large = visit->inputs[i].tag != FITS && !hc_is_constant(node->inputs[i]);
        if (!may_be_large || !hc_narrows_input(&node->precision, node->op, i)) continue;
        float own = hc_peak(&visit->inputs[i].tensor);
        peak = HC_MAX(peak, own);
    }
    return peak;
}

/* Tags the outputs, and gives the peak of those that the chip would round. */
static float measure_outputs(const hc_visit *visit) {
    float peak = 0;
    for (int i = 0; i < visit->node->output_count; i++) {
        float own = hc_peak(&visit->outputs[i].tensor);
        visit->outputs[i].tag = hc_overflows_float16(own) ? IS_TOO_LARGE : FITS;
        if (hc_narrows_output(&visit->node->precision, i)) peak = HC_MAX(peak, own);
    }
    return peak;
}

/* False if it does not overflow. */
static bool describe_overflow(const hc_visit *visit, float output_peak, char *what, size_t size) {
    const hc_precision *precision = &visit->node->precision;
    if (precision->narrow != ACL_FLOAT16) return false;

    float input_peak = peak_of_inputs(visit);
    if (precision->has_unfit_constant)
        snprintf(what, size, "has a constant that is too large");
    else if (hc_overflows_float16(input_peak))
        snprintf(what, size, "reads %g", input_peak);
    else if (hc_overflows_float16(output_peak))
        snprintf(what, size, "gives %g", output_peak);
    else
        return false;
    return true;
}

hc_status hc_overflow_visit(void *context, const hc_visit *visit) {
    const hc_node *node = visit->node;
    if (node->bodies[0]) return HC_OK; /* its body has tagged its outputs */

    bool follows = false;
    for (int i = 0; i < node->input_count; i++)
        if (visit->inputs[i].tag & HAS_OVERFLOWED) follows = true;

    char what[64];
    float output_peak = measure_outputs(visit);
    bool is_cause = !follows && describe_overflow(visit, output_peak, what, sizeof what);
    for (int i = 0; i < node->output_count && (is_cause || follows); i++)
        if (visit->outputs[i].tag == IS_TOO_LARGE) visit->outputs[i].tag = HAS_OVERFLOWED;
    return is_cause ? add_node(context, node, what) : HC_OK;
}

void hc_overflow_report(const hc_overflow_search *search, const char *model, const hc_run *run) {
    if (search->nodes.count == 0) return;
    char more[48] = "", message[2 * HC_MESSAGE_SIZE];
    if (search->nodes.count > HC_MOST_NAMED_OVERFLOWS)
        snprintf(more, sizeof more, "; and %zu more nodes",
                 search->nodes.count - HC_MOST_NAMED_OVERFLOWS);
    snprintf(message, sizeof message,
             "the chip would compute \"%.200s\" in float16, which ends at %d, and %s%s. "
             "atc --precision_mode=must_keep_origin_dtype cures that, and so can --keep_dtype",
             model, HC_LARGEST_FLOAT16, search->details, more);
    HC_NOTIFY(model_overflows, run, search->names, message);
}
