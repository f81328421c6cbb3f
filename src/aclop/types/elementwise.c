#include "aclop/type.h"

static void cast(hc_emitter *e, hc_aclop_operation *c) {
    hc_dtype described = c->call->outputs[0].view.dtype;
    int64_t asked = hc_attr_int(c->attrs, "dst_type", described);
    HC_ENSURE(e, asked == described, "dst_type is %lld, and the output's type is %d",
              (long long)asked, described);
    c->out[0] = hc_emit_cast(e, c->in[0], described);
}

const hc_aclop_type hc_aclop_elementwise_types[] = {
    {.name = "Cast",
     .min_inputs = 1,
     .max_inputs = 1,
     .attributes = "dst_type:i truncate:i",
     .translate = cast},
    {0},
};
