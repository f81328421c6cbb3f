#include "compare/cure.h"

#include <stdlib.h>
#include <string.h>

#include "compare/text_file.h"
#include "graph/compile.h"

/* After so many trials, all that leads to a wrong node is kept. */
enum { MOST_CAUTIOUS_TRIALS = 12 };

typedef struct search {
    const hc_graph *graph;
    hc_compile_options *options;
    bool *is_kept; /* by the node's position */
    size_t *reach; /* by value index: how many nodes to keep, from its own backwards */
    size_t kept_count;
} search;

/* A line must give the name back as it is. */
static bool fits_on_a_line(const char *name) {
    size_t length = strlen(name);
    return length > 0 && !strpbrk(name, "\r\n") && !strchr(" \t", name[0]) &&
           !strchr(" \t", name[length - 1]);
}

static hc_status keep_node(search *s, size_t position) {
    const hc_node *node = s->graph->nodes.items[position];
    bool is_narrow = node->precision.narrow != ACL_FLOAT || node->bodies[0];
    if (s->is_kept[position] || !is_narrow || !fits_on_a_line(node->name)) return HC_OK;

    s->is_kept[position] = true;
    s->kept_count++;
    return hc_precision_keep(&s->options->precision, node->name);
}

/* Uses up `reach`. */
static hc_status keep_within_reach(search *s) {
    for (size_t n = s->graph->nodes.count; n-- > 0;) {
        const hc_node *node = s->graph->nodes.items[n];
        size_t reach = 0;
        for (int i = 0; i < node->output_count; i++)
            reach = HC_MAX(reach, s->reach[node->outputs[i]->index]);
        if (reach == 0) continue;

        HC_TRY(keep_node(s, n));
        for (int i = 0; i < node->input_count; i++) {
            if (!node->inputs[i]) continue;
            size_t *of_input = &s->reach[node->inputs[i]->index];
            *of_input = HC_MAX(*of_input, reach - 1);
        }
    }
    memset(s->reach, 0, s->graph->values.count * sizeof *s->reach);
    return HC_OK;
}

static bool reads_wrong_value(const analysis *a, const hc_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (analysis_is_wrong(a, node->inputs[i])) return true;
    return false;
}

/* Marks where a trial first goes wrong. Each trial reaches twice as far back from there. */
static bool mark_wrong_values(search *s, const analysis *a, int trial) {
    bool is_last = trial == MOST_CAUTIOUS_TRIALS, has_any = *a->failure;
    size_t reach = is_last ? SIZE_MAX : (size_t)1 << trial;
    HC_FOREACH (r, &a->rows) {
        if (!analysis_is_wrong(a, r->value)) continue;
        has_any = true;
        if (is_last || !reads_wrong_value(a, r->value->producer)) s->reach[r->value->index] = reach;
    }

    /* Nothing says where a failure comes from. */
    if (*a->failure && is_last)
        HC_FOREACH (output, &a->graph->outputs) s->reach[output->value->index] = reach;
    return has_any;
}

static hc_status make_trial(search *s, const analysis *found, hc_graph *imported, int trial,
                            bool *is_whole) {
    hc_graph *graph;
    HC_TRY(hc_compile_open(imported, s->options, &graph));
    analysis a = {.graph = graph,
                  .inputs = found->inputs,
                  .reference = found->reference,
                  .rounding = found->rounding,
                  .tolerance = found->tolerance};

    hc_status status = analysis_measure(&a);
    if (status == HC_OK) *is_whole = !mark_wrong_values(s, &a, trial);
    analysis_clear(&a);
    hc_release(graph);
    return status;
}

static hc_status run_search(search *s, const analysis *found, hc_graph *imported, bool *is_whole) {
    if (!s->is_kept || !s->reach) return HC_NO_MEMORY;

    /* These inputs may not show what such a constant does to others. */
    HC_FOREACH (node, &s->graph->nodes)
        if ((*node)->precision.has_unfit_constant) s->reach[(*node)->outputs[0]->index] = 1;
    HC_FOREACH (r, &found->rows)
        if (verdict_on(&r->alone, found->tolerance) != CLOSE) s->reach[r->value->index] = 1;

    for (int trial = 0; trial <= MOST_CAUTIOUS_TRIALS + 1 && !*is_whole; trial++) {
        HC_TRY(keep_within_reach(s));
        HC_TRY(make_trial(s, found, imported, trial, is_whole));
    }
    return HC_OK;
}

hc_status cure_find(const analysis *found, hc_graph *imported, hc_compile_options *options,
                    cure *result) {
    const hc_graph *graph = found->graph;
    search s = {.graph = graph,
                .options = options,
                .is_kept = hc_alloc_array(graph->nodes.count + 1, sizeof(bool)),
                .reach = hc_alloc_array(graph->values.count, sizeof(size_t))};
    *result = (cure){0};
    hc_status status = run_search(&s, found, imported, &result->is_whole);
    result->kept_count = s.kept_count;
    hc_free(s.is_kept);
    hc_free(s.reach);
    return status;
}

static void write_if_kept(FILE *stream, const hc_precision_rule *rule) {
    if (strcmp(rule->flag, "keep_dtype") != 0) return;
    fprintf(stream, "%s%s\n", rule->names_type ? "OpType::" : "", rule->name);
}

hc_status cure_write(const hc_precision_rules *rules, const char *path) {
    text_file file;
    HC_TRY(text_file_begin(&file));
    HC_FOREACH (rule, &rules->of_types) write_if_kept(file.stream, rule);
    HC_FOREACH (rule, &rules->of_nodes) write_if_kept(file.stream, rule);
    return text_file_end(&file, path);
}
