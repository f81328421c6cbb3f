/* Fused optimisers, and the loss scaling of mixed precision. */
#include "aclnn/arguments/optimizer.h"

#include "ops/optimizer/step.h"

/* The operands of a step for one weight. An array that has no output is left alone. */
typedef struct update {
    hc_value inputs[HC_STEP_INPUTS];
    hc_out outputs[HC_STEP_ARRAYS];
} update;

static void emit_update(hc_emitter *e, const hc_op *op, hc_attrs attrs, const update *u,
                        int count) {
    hc_value results[HC_STEP_ARRAYS];
    hc_emit_outputs(e, op, attrs, hc_first_values(u->inputs, HC_STEP_INPUTS), results, count);
    for (int i = 0; i < count; i++) hc_give(e, u->outputs[i], results[i]);
}

static void set_array(update *u, hc_step_array array, hc_values list, hc_outs outs, int member) {
    u->inputs[array] = list.items[member];
    u->outputs[array] = &outs.items[member];
}

void hc_translate_adamw(hc_emitter *e, const hc_adamw_arguments *a) {
    HC_ENSURE(e, !a->amsgrad || a->peak_variance, "amsgrad needs peakVariance");

    update u = {.inputs = {[HC_STEP_WEIGHT] = a->weight,
                           [HC_STEP_GRADIENT] = a->grad,
                           [HC_STEP_MOMENTUM] = a->momentum,
                           [HC_STEP_VARIANCE] = a->variance,
                           [HC_STEP_PEAK_VARIANCE] = a->amsgrad ? a->peak_variance : NULL,
                           [HC_STEP_NUMBER] = a->step},
                .outputs = {[HC_STEP_WEIGHT] = a->out,
                            [HC_STEP_MOMENTUM] = a->momentum_out,
                            [HC_STEP_VARIANCE] = a->variance_out,
                            [HC_STEP_PEAK_VARIANCE] = a->peak_variance_out}};
    hc_attrs attrs =
        HC_ATTRS(HC_REAL("lr", a->lr), HC_REAL("beta1", a->beta1), HC_REAL("beta2", a->beta2),
                 HC_REAL("eps", a->eps), HC_REAL("weight_decay", a->weight_decay),
                 HC_INT("maximize", a->maximize));
    emit_update(e, &hc_op_AdamWStep, attrs, &u,
                a->amsgrad ? HC_STEP_ARRAYS : HC_STEP_PEAK_VARIANCE);
}

void hc_translate_fused_sgd(hc_emitter *e, const hc_fused_sgd_arguments *a) {
    int count = a->weights.count;
    bool has_momentum = a->momentum != 0;
    hc_demand_members(e, "grads", a->grads.count, count);
    if (has_momentum) hc_demand_members(e, "momenta", a->momenta.count, count);
    hc_attrs attrs =
        HC_ATTRS(HC_REAL("lr", a->lr), HC_REAL("momentum", a->momentum),
                 HC_REAL("dampening", a->dampening), HC_REAL("weight_decay", a->weight_decay),
                 HC_INT("nesterov", a->nesterov), HC_INT("maximize", a->maximize));

    for (int i = 0; i < count && hc_emitting(e); i++) {
        update u = {.inputs = {[HC_STEP_GRADIENT_SCALE] = a->grad_scale}};
        set_array(&u, HC_STEP_WEIGHT, a->weights, a->out, i);
        set_array(&u, HC_STEP_GRADIENT, a->grads, a->grads_out, i);
        if (has_momentum) set_array(&u, HC_STEP_MOMENTUM, a->momenta, a->momenta_out, i);

        /* As in PyTorch, the gradient changes only by being unscaled. */
        if (!a->grad_scale) u.outputs[HC_STEP_GRADIENT] = NULL;
        if (a->is_first_step) u.inputs[HC_STEP_MOMENTUM] = NULL;
        emit_update(e, &hc_op_SgdStep, attrs, &u, HC_STEP_VARIANCE);
    }
}

void hc_translate_unscale(hc_emitter *e, const hc_unscale_arguments *a) {
    hc_value found_inf = a->found_inf;
    for (int i = 0; i < a->grads.count && hc_emitting(e); i++) {
        hc_value results[2];
        hc_emit_outputs(e, &hc_op_Unscale, HC_NO_ATTRS,
                        HC_VALUES(a->grads.items[i], found_inf, a->inv_scale), results, 2);
        hc_give(e, &a->out.items[i], results[0]);
        found_inf = results[1];
    }
    hc_give(e, a->found_inf_out, found_inf);
}

/* The scale shrinks after an overflow, and grows after `growthInterval` steps with none. */
void hc_translate_update_scale(hc_emitter *e, const hc_update_scale_arguments *a) {
    hc_value scale = hc_single(e, "scale", a->scale);
    hc_value overflowed = hc_single(e, "foundInf", a->found_inf);
    hc_value good_steps =
        hc_emit_by(e, &hc_op_Add, hc_single(e, "growthTracker", a->growth_tracker), 1);
    hc_value is_due = HC_OP(e, Equal, good_steps, hc_emit_integer(e, a->growth_interval));

    hc_value grown = hc_emit_by(e, &hc_op_Mul, scale, a->growth_factor);
    hc_value grows = HC_OP(e, And, is_due, HC_OP(e, IsFinite, grown));
    hc_value shrunk = hc_emit_by(e, &hc_op_Mul, scale, a->backoff_factor);
    hc_value unless_shrunk = HC_OP(e, Where, grows, grown, scale);

    hc_value restarts = HC_OP(e, Or, overflowed, is_due);
    hc_value zero = hc_emit_number(e, good_steps->dtype, 0);
    hc_give(e, a->new_scale, HC_OP(e, Where, overflowed, shrunk, unless_shrunk));
    hc_give(e, a->new_growth_tracker, HC_OP(e, Where, restarts, zero, good_steps));
}
