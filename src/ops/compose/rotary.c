#include "ops/compose/rotary.h"

#include "ops/compose/arrange.h"

/* One of the two elements of each pair. A table with an entry for each pair serves both. */
static hc_value side_of_pairs(hc_emitter *e, hc_value x, int64_t pairs, hc_pairing pairing,
                              int side) {
    if (x->dims[x->rank - 1] != 2 * pairs) return x;
    return hc_half_of(e, x, x->rank - 1, side, pairing != HC_HALVES_APART);
}

static hc_value rotate_pairs(hc_emitter *e, hc_value x, hc_rotation r) {
    bool have_axes = x->rank > 0 && r.cosines->rank > 0 && r.sines->rank > 0;
    HC_NEED(e, have_axes && x->dims[x->rank - 1] % 2 == 0,
            "the last axis of %s does not divide into pairs", HC_SHAPE(x));
    const int64_t pairs = x->dims[x->rank - 1] / 2;

    hc_value turned[2];
    for (int side = 0; side < 2; side++) {
        int sine_side = r.is_transposed ? 1 - side : side;
        hc_value own = side_of_pairs(e, x, pairs, r.pairing, side);
        hc_value other = side_of_pairs(e, x, pairs, r.pairing, 1 - side);
        hc_value cosine = side_of_pairs(e, r.cosines, pairs, r.pairing, side);
        hc_value sine = side_of_pairs(e, r.sines, pairs, r.pairing, sine_side);
        turned[side] = HC_OP_WITH(e, TwoProducts, HC_REAL("alpha", sine_side == 0 ? -1 : 1), own,
                                  cosine, other, sine);
    }

    if (r.pairing == HC_HALVES_APART)
        return HC_OP_WITH(e, Concat, HC_INT("axis", -1), turned[0], turned[1]);
    return hc_emit_reshape(e, hc_stack(e, hc_first_values(turned, 2), x->rank), x->rank, x->dims);
}

hc_value hc_rotate(hc_emitter *e, hc_value x, hc_rotation rotation) {
    if (rotation.pairing != HC_QUARTERS_APART) return rotate_pairs(e, x, rotation);
    HC_NEED(e, x->rank > 0 && x->dims[x->rank - 1] % 4 == 0,
            "the last axis of %s does not divide into quarters", HC_SHAPE(x));
    const int64_t half = x->dims[x->rank - 1] / 2;

    hc_value halves[2];
    for (int side = 0; side < 2; side++) {
        hc_rotation of_half = {
            .cosines = side_of_pairs(e, rotation.cosines, half, HC_HALVES_APART, side),
            .sines = side_of_pairs(e, rotation.sines, half, HC_HALVES_APART, side),
            .pairing = HC_HALVES_APART,
            .is_transposed = rotation.is_transposed};
        halves[side] = rotate_pairs(e, side_of_pairs(e, x, half, HC_HALVES_APART, side), of_half);
    }
    return HC_OP_WITH(e, Concat, HC_INT("axis", -1), halves[0], halves[1]);
}
