/* Judging each node of a model against a reference.
 *
 * The model is evaluated twice: as a whole, and with each node *alone*, on the reference's values
 * for its inputs. A node that is wrong both ways has a cause of its own. One that is right alone
 * merely follows another. */
#pragma once

#include "compare/difference.h"
#include "compare/reference.h"

typedef enum blame {
    NO_BLAME,     /* it is close, or it follows */
    OWN_FAULT,    /* it is wrong alone too */
    BUILDS_UP,    /* small errors add up to a large one, and nothing before it is named */
    OPTIMISATION, /* an output of the converted model is wrong, though its nodes are right */
} blame;

/* One output of a node, or of the converted model. */
typedef struct row {
    const hc_graph_value *value;
    const char *output_name; /* NULL for a node's */
    difference whole, alone;
    bool reads_unfit; /* it is given a value that float16 has failed to hold before */
    blame blame;
} row;

/* The caller fills in the first five, and zeroes the rest. */
typedef struct analysis {
    const hc_graph *graph;
    const hc_tensor *inputs;
    const reference *reference;
    hc_rounding_mode rounding;
    double tolerance;

    HC_VECTOR(row) rows;
    size_t *row_of;      /* by value index, or HC_NO_INDEX */
    bool *follows_blame; /* by value index: it is, or comes from, a result that is named */
    size_t unjudged;     /* nodes that the reference has nothing for */
    char failure[HC_MESSAGE_SIZE]; /* why the evaluation stopped early, or empty */
} analysis;

/* Makes the rows, with only their `whole`. */
hc_status analysis_measure(analysis *a);
/* Then fills in the rest of them. */
hc_status analysis_blame(analysis *a);
/* After those, adds a row for an output of the converted model, if it has a reference. */
hc_status analysis_add_output(analysis *a, const hc_port *port, const hc_tensor *actual);
void analysis_clear(analysis *a);

/* NULL if the value has no row. */
const row *analysis_row(const analysis *a, const hc_graph_value *value);
bool analysis_is_wrong(const analysis *a, const hc_graph_value *value);
/* What a blamed row is blamed for. */
const difference *row_cause(const row *r);
size_t analysis_count_causes(const analysis *a);
