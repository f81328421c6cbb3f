/* The Foreach family: one operation on each member of some lists. Each member is one step that is
 * written in place, so the time to plan is linear in the length of the lists. */
#include "aclnn/arguments/foreach.h"

#include "ops/compose/statistics.h"
#include "ops/elementwise/map.h"

static hc_values operands_of_member(hc_emitter *e, const hc_foreach_arguments *a, int i,
                                    hc_value *operands) {
    int count = 0;
    if (a->base) operands[count++] = a->base;
    operands[count++] = a->x.items[i];
    if (a->y.count) operands[count++] = a->y.items[i];
    if (a->z.count) operands[count++] = a->z.items[i];
    if (a->scalar) operands[count++] = hc_single(e, "the scalar", a->scalar);
    if (a->scalars.count) operands[count++] = a->scalars.items[i];

    /* A factor in device memory cannot be a kernel's parameter, so it takes a step of its own. */
    hc_value factor = a->factors ? hc_emit_pick(e, a->factors, 0, i) : a->factor;
    if (factor) {
        hc_values product =
            HC_VALUES(hc_emit_widened(e, a->y.items[i]), hc_single(e, "the scalar", factor));
        operands[1] = hc_apply_promoted(e, &hc_op_Mul, product);
    }
    return hc_first_values(operands, count);
}

void hc_translate_foreach(hc_emitter *e, const hc_foreach_arguments *a) {
    int count = a->x.count;
    hc_demand_members(e, "out", a->out.count, count);
    if (a->y.items) hc_demand_members(e, "the second list", a->y.count, count);
    if (a->z.items) hc_demand_members(e, "the third list", a->z.count, count);
    if (a->scalars.items) hc_demand_members(e, "scalars", a->scalars.count, count);
    HC_ENSURE(e, !a->factors || (a->factors->rank == 1 && a->factors->dims[0] == count),
              "scalars must be a vector of %d", count);

    for (int i = 0; i < count && hc_emitting(e); i++) {
        hc_value room[HC_MAP_INPUTS];
        hc_values operands = operands_of_member(e, a, i, room);
        if (hc_emitting(e)) hc_give(e, &a->out.items[i], hc_apply_promoted(e, a->op, operands));
    }
}

void hc_translate_foreach_round(hc_emitter *e, const hc_foreach_round_arguments *a) {
    int64_t mode = hc_scalar_of(a->mode).integer;
    HC_ENSURE(e,
              mode == HC_ROUND_TO_EVEN || mode == HC_ROUND_DOWN || mode == HC_ROUND_UP ||
                  mode == HC_ROUND_TOWARD_ZERO || mode == HC_ROUND_FRACTION,
              "mode is %lld, and must be 1, 2, 3, 5 or 7", (long long)mode);

    hc_foreach_arguments each = {
        .op = &hc_op_RoundByMode, .x = a->x, .scalar = a->mode, .out = a->out};
    hc_translate_foreach(e, &each);
}

void hc_translate_foreach_norm(hc_emitter *e, const hc_foreach_norm_arguments *a) {
    hc_demand_members(e, "out", a->out.count, a->x.count);
    for (int i = 0; i < a->x.count && hc_emitting(e); i++) {
        hc_value x = hc_emit_widened(e, a->x.items[i]);
        hc_value norm = hc_vector_norm(e, x, hc_real_at(a->p, 0), hc_axes_from(0, x->rank), false);
        hc_give(e, &a->out.items[i], norm);
    }
}

void hc_translate_foreach_copy(hc_emitter *e, const hc_foreach_copy_arguments *a) {
    hc_demand_members(e, "out", a->out.count, a->x.count);
    for (int i = 0; i < a->x.count && hc_emitting(e); i++) {
        hc_out out = &a->out.items[i];
        HC_ENSURE(e, hc_same_shape(a->x.items[i], &out->view),
                  "member %d of x is %s, and of out %s", i, HC_SHAPE(a->x.items[i]),
                  HC_SHAPE(&out->view));
        hc_give_converted(e, out, a->x.items[i]);
    }
}

void hc_translate_foreach_zero(hc_emitter *e, const hc_foreach_zero_arguments *a) {
    hc_value zero = hc_emit_integer(e, 0);
    for (int i = 0; i < a->out.count; i++) hc_give_converted(e, &a->out.items[i], zero);
}
