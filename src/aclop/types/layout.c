#include "aclop/type.h"

/* Every storage format is held in the order of the original one, so a change of format copies. */
static void identity(hc_emitter *e, hc_aclop_operation *c) {
    (void)e;
    c->out[0] = c->in[0];
}

const hc_aclop_type hc_aclop_layout_types[] = {
    {.name = "Identity", .min_inputs = 1, .max_inputs = 1, .translate = identity},
    {0},
};
