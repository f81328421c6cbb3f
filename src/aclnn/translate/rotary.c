/* Rotary embedding. */
#include "aclnn/arguments/rotary.h"

#include "ops/compose/transformer.h"

void hc_translate_rotary(hc_emitter *e, const hc_rotary_arguments *a) {
    hc_value x = a->x;
    HC_ENSURE(e, hc_broadcasts_to(a->cos, x) && hc_broadcasts_to(a->sin, x),
              "cos and sin must broadcast to x");
    hc_value cosines = hc_emit_expand(e, a->cos, x->rank, x->dims);
    hc_value sines = hc_emit_expand(e, a->sin, x->rank, x->dims);
    hc_give(e, a->out, hc_rotate_pairs(e, x, cosines, sines, a->mode));
}
