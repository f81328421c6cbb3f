/* Rotary embedding. */
#include "aclnn/arguments/rotary.h"

#include <string.h>

#include "ops/compose/broadcast.h"
#include "ops/compose/rotary.h"

static hc_rotation read_rotation(hc_emitter *e, hc_value x, hc_value cosines, hc_value sines,
                                 int64_t mode) {
    (void)HC_DEMAND(e, hc_broadcasts_to(cosines, x) && hc_broadcasts_to(sines, x),
                    "cos and sin must broadcast to %s", HC_SHAPE(x));
    return (hc_rotation){.cosines = hc_emit_expand(e, cosines, x->rank, x->dims),
                         .sines = hc_emit_expand(e, sines, x->rank, x->dims),
                         .pairing = (hc_pairing)mode};
}

/* The even features, and then the odd ones. */
static hc_value deinterleave(hc_emitter *e, hc_value x) {
    int64_t features = x->rank > 0 ? x->dims[x->rank - 1] : 1;
    HC_NEED(e, features % 2 == 0, "the last axis of %s does not divide into pairs", HC_SHAPE(x));
    hc_value pairs = hc_emit_reshape(e, x, HC_LIST(hc_extent(x, 0, x->rank - 1), features / 2, 2));
    return hc_emit_reshape(e, hc_emit_move_axis(e, pairs, 1, 2), x->rank, x->dims);
}

void hc_translate_rotary(hc_emitter *e, const hc_rotary_arguments *a) {
    hc_value x = a->deinterleaves ? deinterleave(e, a->x) : a->x;
    hc_rotation rotation = read_rotation(e, x, a->cos, a->sin, a->mode);
    if (!a->rotate) {
        hc_give(e, a->out, hc_rotate(e, x, rotation));
        return;
    }

    /* The caller's matrix stands for the quarter turn. */
    hc_value turned = HC_OP(e, MatMul, hc_emit_widened(e, x), a->rotate);
    hc_give(e, a->out, HC_OP(e, TwoProducts, x, rotation.cosines, turned, rotation.sines));
}

static hc_value table_gradient(hc_emitter *e, hc_value table, hc_value upstream, hc_value factor) {
    return hc_sum_to_shape(e, HC_OP(e, Mul, hc_emit_widened(e, upstream), factor), table);
}

/* Without x, the gradients of cos and sin are not written. */
void hc_translate_rotary_gradient(hc_emitter *e, const hc_rotary_gradient_arguments *a) {
    hc_rotation rotation = read_rotation(e, a->dy, a->cos, a->sin, a->mode);
    rotation.is_transposed = true;
    hc_give(e, a->dx_out, hc_rotate(e, a->dy, rotation));
    if (!a->x) return;

    HC_ENSURE(e, hc_same_shape(a->x, a->dy), "x and dy differ in shape");
    hc_rotation quarter_turn = read_rotation(e, a->x, hc_emit_number(e, a->x->dtype, 0),
                                             hc_emit_number(e, a->x->dtype, 1), a->mode);
    hc_give(e, a->dcos_out, table_gradient(e, a->cos, a->dy, a->x));
    hc_give(e, a->dsin_out, table_gradient(e, a->sin, a->dy, hc_rotate(e, a->x, quarter_turn)));
}

static hc_pairing read_pairing(hc_emitter *e, const char *name) {
    if (!name || strcmp(name, "half") == 0) return HC_HALVES_APART;
    if (strcmp(name, "interleave") == 0) return HC_NEIGHBOURS;
    (void)HC_DEMAND(e, strcmp(name, "quarter") == 0,
                    "rotaryMode must be half, interleave or quarter");
    return HC_QUARTERS_APART;
}

/* The tables broadcast over the heads, so the layout does not matter. */
void hc_translate_rotate_both(hc_emitter *e, const hc_rotate_both_arguments *a) {
    hc_pairing pairing = read_pairing(e, a->rotary_mode);
    hc_rotation of_query = read_rotation(e, a->query, a->cos, a->sin, pairing);
    hc_rotation of_key = read_rotation(e, a->key, a->cos, a->sin, pairing);
    hc_give(e, a->out, hc_rotate(e, a->query, of_query));
    hc_give(e, a->key_out, hc_rotate(e, a->key, of_key));
}
