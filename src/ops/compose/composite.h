/* Composites that have a name, so that a model can store them: those of HC_COMPOSITES. Each reads
 * its attributes, and emits other operators. What a front end needs too is a plain function in its
 * family's header. */
#pragma once

#include "ops/compose/emitter.h"

/* One application of a composite. It may change `in`, and fills in `out`. */
struct hc_operation {
    const hc_op *op;
    hc_attrs attrs;
    int input_count, output_count;
    hc_value *in;  /* up to max_inputs can be looked at: missing ones are NULL */
    hc_value *out; /* likewise. One that is left NULL is not supported. */
};

/* For sinks. The counts and the attributes have passed hc_op_check. */
hc_status hc_compose(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                     hc_value *outputs, int output_count);

static inline hc_values hc_all_inputs(const hc_operation *c) {
    return hc_first_values(c->in, c->input_count);
}

/* A list that is the attribute `name` or a constant input, which may be HC_NO_INPUT. */
hc_status hc_operation_ints(const hc_operation *c, const char *name, int input, hc_int_list *list);
hc_status hc_operation_axis(const hc_operation *c, int64_t fallback, int rank, int *axis);
/* An optional constant input that must be one number. */
hc_status hc_operation_number(const hc_operation *c, int input, double fallback, double *number);
