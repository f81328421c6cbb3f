/* Finding nodes to keep in their own types, so that every node is close to the reference. */
#pragma once

#include "compare/analysis.h"
#include "graph/options.h"

typedef struct cure {
    size_t kept_count; /* that it has added */
    bool is_whole;     /* false if some node is wrong even so */
} cure;

/* `found` is of the graph that these options make of `imported`. This adds rules to the options,
 * whose names lie in that graph, and tries each set that it arrives at. */
hc_status cure_find(const analysis *found, hc_graph *imported, hc_compile_options *options,
                    cure *result);
/* All that the rules keep, as --keep_dtype reads it. */
hc_status cure_write(const hc_precision_rules *rules, const char *path);
