/* Looking, in an evaluation that rounds nothing, for values that the chip would hold in float16 and
 * that do not fit. A node is named only if no value that it reads has overflowed before. */
#pragma once

#include "graph/inspect/evaluate.h"

enum { HC_MOST_NAMED_OVERFLOWS = 6 };

/* Zeroed at first. The caller frees the items of `nodes`. */
typedef struct hc_overflow_search {
    HC_VECTOR(const hc_node *) nodes;
    char names[HC_MESSAGE_SIZE / 2]; /* of the first few */
    char details[HC_MESSAGE_SIZE];   /* the same, with what each does */
} hc_overflow_search;

/* Whether the chip would compute any of its nodes in float16. */
bool hc_has_float16_nodes(const hc_graph *graph);
/* A visitor, whose context is a search. */
hc_status hc_overflow_visit(void *context, const hc_visit *visit);
/* Tells the tools what was found, if anything. */
void hc_overflow_report(const hc_overflow_search *search, const char *model, const hc_run *run);
