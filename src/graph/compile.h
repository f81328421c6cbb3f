/* The conversion options that atc and the graph builder share, and applying them. */
#pragma once

#include "base/soc.h"
#include "graph/graph.h"

/* Zeroed, it has the defaults. */
typedef struct hc_compile_options {
    const hc_soc *soc;
    bool has_input_format;
    aclFormat input_format;
    bool multi_stream;
} hc_compile_options;

/* `key` is an atc flag's name, or the "ge." option that means the same. */
hc_status hc_compile_option(hc_compile_options *options, const char *key, const char *value);
/* Changes the graph into what an .om file stores. */
hc_status hc_compile(hc_graph *graph, const hc_compile_options *options);
