#include "compare/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compare/text_file.h"
#include "graph/precision/narrow.h"
#include "tree.h"

#define PAGE "python/site-packages/hostcann/report/page"

/* ---- Words ---- */

typedef struct phrase {
    char text[2 * HC_MESSAGE_SIZE];
} phrase;

static int position_of(const row *r) {
    return (int)(r->value->index - r->value->producer->outputs[0]->index);
}

static phrase name_of(const row *r) {
    const hc_node *node = r->value->producer;
    phrase name;
    if (r->output_name)
        snprintf(name.text, sizeof name.text, "output \"%s\"", r->output_name);
    else if (node->output_count > 1)
        snprintf(name.text, sizeof name.text, "%s:%d (%s)", node->name, position_of(r),
                 node->op->name);
    else
        snprintf(name.text, sizeof name.text, "%s (%s)", node->name, node->op->name);
    return name;
}

static const char *verdict_word(const analysis *a, const row *r) {
    static const char *const words[] = {[CLOSE] = "", [DRIFTS] = "drift", [OVERFLOWS] = "overflow"};
    verdict own = verdict_on(row_cause(r), a->tolerance);
    return own != CLOSE && r->blame == NO_BLAME ? "follows" : words[own];
}

static phrase explain_overflow(const row *r) {
    const difference *d = row_cause(r);
    const hc_precision *precision = &r->value->producer->precision;
    phrase why;
    int used = snprintf(why.text, sizeof why.text, "%lld of its values differ by infinity or NaN",
                        (long long)d->overflows);
    char *end = why.text + used;
    size_t room = sizeof why.text - (size_t)used;

    if (precision->narrow != ACL_FLOAT16 || r->blame == OPTIMISATION) return why;
    if (precision->has_unfit_constant)
        snprintf(end, room, ": it has a constant past %d, where float16 ends", HC_LARGEST_FLOAT16);
    else if (hc_overflows_float16((float)d->largest))
        snprintf(end, room, ": they reach %g, and float16 ends at %d", d->largest,
                 HC_LARGEST_FLOAT16);
    else
        snprintf(end, room, ": an input may be past %d, or have been rounded to 0",
                 HC_LARGEST_FLOAT16);
    return why;
}

static phrase explain(const row *r) {
    static const char *const sources[] = {[OWN_FAULT] = "even on the reference's inputs",
                                          [BUILDS_UP] = "as small errors before it add up",
                                          [OPTIMISATION] = "though its nodes are right one by one"};
    const difference *d = row_cause(r);
    if (d->overflows) return explain_overflow(r);

    phrase why;
    if (d->has_other_shape)
        snprintf(why.text, sizeof why.text, "it has another shape, %s", sources[r->blame]);
    else
        snprintf(why.text, sizeof why.text,
                 "it is off by %.3g, where its largest value is %.3g, %s", d->absolute, d->largest,
                 sources[r->blame]);
    return why;
}

static phrase summarise(const analysis *a) {
    size_t causes = analysis_count_causes(a);
    phrase summary;
    int used;
    if (causes == 0)
        used =
            snprintf(summary.text, sizeof summary.text,
                     "Every node stays finite, and within %g of its largest value.", a->tolerance);
    else
        used = snprintf(summary.text, sizeof summary.text, "%zu %s with a cause of its own.",
                        causes, causes == 1 ? "result is wrong," : "results are wrong, each");
    if (a->unjudged)
        snprintf(summary.text + used, sizeof summary.text - (size_t)used,
                 " The reference has nothing for %zu of the nodes.", a->unjudged);
    return summary;
}

/* ---- The terminal ---- */

static void print_row(const analysis *a, const row *r) {
    const difference *d = &r->whole;
    if (d->has_other_shape)
        printf("%54s", "another shape");
    else
        printf("%10.3g %10.3g %10.3g %10.3g %10.6f", d->largest, d->absolute, d->share, d->relative,
               d->cosine);
    printf("  %-9s %s\n", verdict_word(a, r), HC_PRINTABLE(name_of(r).text));
}

void report_print(const analysis *a, const char *title) {
    printf("%s\n\n%10s %10s %10s %10s %10s  %-9s %s\n", HC_PRINTABLE(title), "largest", "absolute",
           "share", "relative", "cosine", "", "node");
    HC_FOREACH (r, &a->rows) print_row(a, r);

    printf("\n%s\n", summarise(a).text);
    HC_FOREACH (r, &a->rows) {
        if (r->blame == NO_BLAME) continue;
        printf("%s: %s: %s.\n", verdict_word(a, r), HC_PRINTABLE(name_of(r).text), explain(r).text);
    }
    if (*a->failure) printf("failure: %s.\n", a->failure);
}

/* ---- CSV ---- */

/* A spreadsheet must not run it as a formula, nor a terminal as an escape sequence. */
static void write_cell(FILE *stream, const char *text) {
    const char *printable = HC_PRINTABLE(text);
    fputs(*printable && strchr("=+-@", *printable) ? "\"'" : "\"", stream);
    for (const char *c = printable; *c; c++) {
        if (*c == '"') fputc('"', stream);
        fputc(*c, stream);
    }
    fputs("\",", stream);
}

static void write_csv_row(FILE *stream, const analysis *a, const row *r) {
    const hc_node *node = r->value->producer;
    const difference *d = &r->whole;
    write_cell(stream, r->output_name ? r->output_name : node->name);
    write_cell(stream, r->output_name ? "output" : node->op->name);
    write_cell(stream, r->value->name);
    if (d->has_other_shape)
        fputs(",,,,,", stream);
    else
        fprintf(stream, "%.9g,%.9g,%.9g,%.9g,%.9g,", d->cosine, d->absolute, d->relative, d->share,
                d->largest);
    write_cell(stream, verdict_word(a, r));
    fprintf(stream, "\"%s\"\r\n", r->blame == NO_BLAME ? "" : explain(r).text);
}

hc_status report_write_csv(const analysis *a, const char *path) {
    text_file file;
    HC_TRY(text_file_begin(&file));
    fputs("node,type,tensor,cosine_similarity,max_absolute_error,max_relative_error,error_share,"
          "largest_value,verdict,cause\r\n",
          file.stream);
    HC_FOREACH (r, &a->rows) write_csv_row(file.stream, a, r);
    return text_file_end(&file, path);
}

/* ---- HTML, which the profilers' page.js draws ---- */

static json_t *figure_json(const row *r, int digits, double figure) {
    return r->whole.has_other_shape ? json_string("") : json_sprintf("%.*g", digits, figure);
}

static json_t *causes_json(const analysis *a) {
    json_t *rows = json_array();
    HC_FOREACH (r, &a->rows)
        if (r->blame != NO_BLAME)
            hc_json_append(&rows, json_pack("[oss]", hc_json_string(name_of(r).text),
                                            verdict_word(a, r), explain(r).text));
    if (*a->failure) hc_json_append(&rows, json_pack("[sss]", "", "failure", a->failure));
    return json_pack("{ss ss s[sss] s[bbb] so ss}", "kind", "table", "title", "Causes", "columns",
                     "Node", "Verdict", "Why", "isText", true, true, true, "rows", rows, "ifEmpty",
                     "There is none.");
}

static json_t *nodes_json(const analysis *a) {
    json_t *rows = json_array();
    HC_FOREACH (r, &a->rows) {
        const difference *d = &r->whole;
        hc_json_append(&rows,
                       json_pack("[os ooooo]", hc_json_string(name_of(r).text), verdict_word(a, r),
                                 figure_json(r, 6, d->cosine), figure_json(r, 3, d->absolute),
                                 figure_json(r, 3, d->relative), figure_json(r, 3, d->share),
                                 figure_json(r, 3, d->largest)));
    }
    return json_pack("{ss ss s[sssssss] s[bbbbbbb] so sb}", "kind", "table", "title", "Nodes",
                     "columns", "Node", "Verdict", "Cosine", "Absolute error", "Relative error",
                     "Share", "Largest value", "isText", true, true, false, false, false, false,
                     false, "rows", rows, "isSearchable", true);
}

/* JSON has no infinity, so a share without bound is null. */
static json_t *plot_json(const analysis *a) {
    json_t *rows = json_array();
    HC_FOREACH (r, &a->rows) {
        bool has_share = !r->whole.has_other_shape && isfinite(r->whole.share);
        hc_json_append(&rows, json_pack("[oos]", hc_json_string(name_of(r).text),
                                        has_share ? json_real(r->whole.share) : json_null(),
                                        verdict_word(a, r)));
    }
    return json_pack("{ss ss so so}", "kind", "errors", "title",
                     "Each node's error, as a share of its largest value", "rows", rows,
                     "tolerance", isfinite(a->tolerance) ? json_real(a->tolerance) : json_null());
}

static hc_status read_part_of_page(const char *extension, char **text) {
    char root[PATH_MAX], path[PATH_MAX + sizeof PAGE + 8];
    HC_TRY(tree_root(root));
    snprintf(path, sizeof path, "%s/" PAGE ".%s", root, extension);
    return hc_text_read(path, text);
}

static hc_status write_page(const char *head, const char *content, const char *script,
                            const char *path) {
    text_file file;
    HC_TRY(text_file_begin(&file));
    fprintf(file.stream, "%s<script id=\"content\" type=\"application/json\">", head);
    for (const char *c = content; *c; c++) {
        if (*c == '<')
            fputs("\\u003c", file.stream);
        else
            fputc(*c, file.stream);
    }
    fprintf(file.stream, "</script>\n<script>\n%s</script>\n", script);
    return text_file_end(&file, path);
}

hc_status report_write_html(const analysis *a, const char *title, const char *path) {
    json_t *page =
        json_pack("{so s[s] s[ooo]}", "title", hc_json_string(title), "notes", summarise(a).text,
                  "sections", plot_json(a), causes_json(a), nodes_json(a));
    char *head = NULL, *content = NULL, *script = NULL;
    hc_status status = hc_json_format(page, &content);
    if (status == HC_OK) status = read_part_of_page("html", &head);
    if (status == HC_OK) status = read_part_of_page("js", &script);
    if (status == HC_OK) status = write_page(head, content, script, path);

    hc_free(head);
    hc_free(content);
    hc_free(script);
    json_decref(page);
    return status;
}
