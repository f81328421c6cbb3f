/* Routing tokens in a mixture of experts. */
#include "aclnn/arguments/experts.h"

#include "ops/compose/experts.h"
#include "ops/compose/quantize.h"

/* ---- Gating ---- */

/* Copies are numbered choice by choice: the first of every token, then the second. */
static hc_value number_copies(hc_emitter *e, hc_value chosen) {
    int64_t tokens = hc_extent(chosen, 0, chosen->rank - 1), k = chosen->dims[chosen->rank - 1];
    hc_value firsts = hc_emit_by(e, &hc_op_Mul, hc_emit_positions(e, k, 0, 1), (double)tokens);
    hc_value numbers = HC_OP(e, Add, hc_emit_positions(e, tokens, 0, 2), firsts);
    return hc_emit_reshape(e, numbers, chosen->rank, chosen->dims);
}

void hc_translate_softmax_gate(hc_emitter *e, const hc_softmax_gate_arguments *a) {
    hc_value x = hc_emit_widened(e, a->x);
    HC_ENSURE(e, x->rank >= 2, "x must have at least 2 dimensions");
    hc_value weights = HC_OP(e, Softmax, x);
    hc_ranking best = hc_greatest(e, a->renorm ? x : weights, a->k);
    if (!hc_emitting(e)) return;

    /* A token that has finished goes to the expert after the last. */
    hc_value chosen = best.places;
    if (a->finished)
        chosen = HC_OP(e, Where, hc_emit_on_axis(e, &hc_op_Unsqueeze, a->finished, -1),
                       hc_emit_integer(e, x->dims[x->rank - 1]), chosen);

    hc_give(e, a->out, a->renorm ? HC_OP(e, Softmax, best.values) : best.values);
    hc_give(e, a->expert_idx_out, chosen);
    if (a->row_idx_out) hc_give(e, a->row_idx_out, number_copies(e, best.places));
    if (a->output_softmax) hc_give(e, a->softmax_out, weights);
}

void hc_translate_grouped_gate(hc_emitter *e, const hc_grouped_gate_arguments *a) {
    hc_value x = hc_emit_widened(e, a->x);
    HC_ENSURE(e, x->rank == 2, "x must be a matrix");
    HC_ENSURE(e, !a->bias || hc_broadcasts_to(a->bias, x),
              "bias must have an entry for each expert");
    const bool is_sigmoid = a->norm_type == 1, counts_two = a->group_select_mode == 1;
    hc_value all = is_sigmoid ? HC_OP(e, Sigmoid, x) : HC_OP(e, Softmax, x);

    /* The bias sways the choice, and not the weights. */
    hc_value scores = a->bias ? HC_OP(e, Add, all, a->bias) : all;
    if (a->group_count != 1)
        scores = hc_limit_to_groups(e, scores, a->group_count, a->k_group, counts_two ? 2 : 1);
    hc_value chosen = hc_greatest(e, scores, a->k).places;
    hc_value weights = HC_OP_WITH(e, GatherElements, HC_INT("axis", 1), all, chosen);
    if (is_sigmoid) {
        hc_value sum = hc_emit_on_axis(e, &hc_op_ReduceSum, weights, -1);
        weights = HC_OP(e, Div, weights, hc_emit_by(e, &hc_op_Add, sum, a->eps));
    }

    hc_give(e, a->y_out, hc_emit_by(e, &hc_op_Mul, weights, a->routed_scaling_factor));
    hc_give(e, a->expert_idx_out, chosen);
    if (a->out_flag) hc_give(e, a->norm_out, all);
}

/* ---- To the experts ---- */

static bool demand_choices(hc_emitter *e, hc_value x, hc_value chosen) {
    return HC_DEMAND(
        e, x->rank == 2 && chosen->rank > 0 && chosen->rank <= 2 && chosen->dims[0] == x->dims[0],
        "the tokens are %s, and their experts are %s", HC_SHAPE(x), HC_SHAPE(chosen));
}

/* The first `count` of some copies that are numbered token by token. */
static hc_value copy_tokens(hc_emitter *e, hc_value x, hc_value copies, int64_t k, int64_t count) {
    hc_value tokens = hc_emit_by(e, &hc_op_FloorDiv, copies, (double)HC_MAX(k, 1));
    return HC_OP(e, Gather, x, hc_emit_slice(e, tokens, 0, 0, count));
}

void hc_translate_route_numbered(hc_emitter *e, const hc_route_numbered_arguments *a) {
    if (!demand_choices(e, a->x, a->expert_idx)) return;
    HC_ENSURE(e, hc_same_shape(a->row_idx, a->expert_idx), "rowIdx and expertIdx differ in shape");
    HC_ENSURE(e, a->active_num >= 0, "activeNum is negative");
    const int64_t tokens = a->x->dims[0], k = hc_extent(a->expert_idx, 1, a->expert_idx->rank);

    hc_ranking sorted = hc_ascending(e, a->expert_idx);
    hc_value copies = HC_OP(e, Gather, hc_emit_flattened(e, a->row_idx), sorted.places);
    hc_value active = hc_emit_slice(e, copies, 0, 0, HC_MIN(a->active_num, tokens) * k);
    hc_value sources = hc_emit_by(e, &hc_op_Mod, active, (double)HC_MAX(tokens, 1));

    hc_give(e, a->expanded_x_out, HC_OP(e, Gather, a->x, sources));
    hc_give(e, a->expanded_row_idx_out, hc_ascending(e, copies).places);
    hc_give(e, a->expanded_expert_idx_out, sorted.values);
}

/* Each copy's expert, counting from the first that is here, or else the number that are here. */
static hc_value local_experts(hc_emitter *e, hc_value chosen, int64_t first, int64_t count) {
    hc_value local = HC_OP(e, Sub, hc_emit_flattened(e, chosen), hc_emit_integer(e, first));
    hc_value is_before = hc_emit_by(e, &hc_op_Less, local, 0), none = hc_emit_integer(e, count);
    return HC_OP(e, Where, is_before, none, HC_OP(e, Min, local, none));
}

static void give_routed_tokens(hc_emitter *e, const hc_route_arguments *a, hc_value copies) {
    enum { UNQUANTIZED = -1, DYNAMIC = 1 };
    int64_t k = hc_extent(a->expert_idx, 1, a->expert_idx->rank);
    int64_t count = a->active_num > 0 ? a->active_num : HC_MAX_ELEMENTS;
    if (a->quant_mode == UNQUANTIZED) {
        hc_give(e, a->expanded_x_out, copy_tokens(e, a->x, copies, k, count));
        return;
    }

    HC_ENSURE(e, a->quant_mode == DYNAMIC, "quantMode must be -1 or 1");
    hc_quantized q = hc_quantize_lines(e, a->x, ACL_INT8, true);
    hc_give(e, a->expanded_x_out, copy_tokens(e, q.levels, copies, k, count));
    hc_give_statistic(e, a->expanded_scale_out, copy_tokens(e, q.scale, copies, k, count));
}

void hc_translate_route(hc_emitter *e, const hc_route_arguments *a) {
    if (!demand_choices(e, a->x, a->expert_idx)) return;
    const hc_ints range = a->active_expert_range;
    HC_ENSURE(e, range.count == 0 || range.count == 2, "activeExpertRange must have two numbers");
    const int64_t first = range.count ? range.values[0] : 0;
    const int64_t end = range.count ? range.values[1] : a->expert_num;
    HC_ENSURE(e, first >= 0 && end >= first, "the range of experts is from %lld to %lld",
              (long long)first, (long long)end);

    /* Copies for experts that are elsewhere go last, and their place is -1. */
    hc_value local = local_experts(e, a->expert_idx, first, end - first);
    hc_ranking sorted = hc_ascending(e, local);
    give_routed_tokens(e, a, sorted.places);

    const bool lists_sources = a->row_idx_type == 1;
    hc_value places = lists_sources ? sorted.places : hc_ascending(e, sorted.places).places;
    hc_value is_here =
        HC_OP(e, Less, lists_sources ? sorted.values : local, hc_emit_integer(e, end - first));
    hc_give(e, a->expanded_row_idx_out, HC_OP(e, Where, is_here, places, hc_emit_integer(e, -1)));
    if (!a->expert_tokens_num_flag) return;

    hc_value counts = hc_count_copies(e, local, end - first);
    const bool wants_counts = a->expert_tokens_num_type == 1;
    hc_give(e, a->expert_tokens_out, wants_counts ? counts : hc_running_total(e, counts));
}

void hc_translate_expert_ends(hc_emitter *e, const hc_expert_ends_arguments *a) {
    hc_give(e, a->out, hc_running_total(e, hc_count_copies(e, a->sorted_experts, a->num_experts)));
}

void hc_translate_permute_tokens(hc_emitter *e, const hc_permute_tokens_arguments *a) {
    if (!demand_choices(e, a->tokens, a->indices)) return;
    int64_t k = hc_extent(a->indices, 1, a->indices->rank);
    int64_t count = a->num_out_tokens == 0 ? HC_MAX_ELEMENTS : a->num_out_tokens;

    hc_value copies = hc_ascending(e, a->indices).places;
    hc_give(e, a->permute_tokens_out, copy_tokens(e, a->tokens, copies, k, count));
    hc_give(e, a->sorted_indices_out, hc_ascending(e, copies).places);
}

/* ---- Back from the experts ---- */

/* As [tokens, k]. The weights give k, if there are any. */
static hc_value read_places(hc_emitter *e, hc_value places, hc_value weights, int64_t k,
                            bool is_by_choice) {
    HC_NEED(e, !weights || (weights->rank == 2 && hc_elements(weights) == hc_elements(places)),
            "the weights are %s, and must be a matrix with an entry for each of %s",
            HC_SHAPE(weights), HC_SHAPE(places));
    if (weights) k = weights->dims[1];
    HC_NEED(e, k > 0 && hc_elements(places) % k == 0, "%s does not have %lld for each token",
            HC_SHAPE(places), (long long)k);

    int64_t tokens = hc_elements(places) / k;
    if (!is_by_choice) return hc_emit_reshape(e, places, HC_LIST(tokens, k));
    return hc_emit_move_axis(e, hc_emit_reshape(e, places, HC_LIST(k, tokens)), 0, 1);
}

/* Without weights, this is also the gradient of permuting. */
void hc_translate_unpermute_tokens(hc_emitter *e, const hc_unpermute_tokens_arguments *a) {
    hc_value places = read_places(e, a->sorted_indices, a->probs, a->num_topk, false);
    hc_value copies = hc_fetch_copies(e, a->permuted_tokens, places, true);
    hc_give(e, a->out, hc_sum_copies(e, copies, a->probs));
}

void hc_translate_unpermute_gradient(hc_emitter *e, const hc_unpermute_gradient_arguments *a) {
    hc_value places = read_places(e, a->sorted_indices, a->probs, 1, false);
    hc_value upstream = hc_emit_widened(e, a->unpermuted_tokens_grad);
    if (!demand_choices(e, upstream, places)) return;

    hc_value copies = hc_ascending(e, places).places;
    int64_t rows = a->permuted_tokens_grad_out->view.dims[0];
    hc_value of_rows = copy_tokens(e, upstream, copies, places->dims[1], rows);
    if (a->probs) {
        hc_value weights = hc_emit_reshape(e, a->probs, HC_LIST(hc_elements(places), 1));
        of_rows = HC_OP(e, Mul, of_rows, copy_tokens(e, weights, copies, 1, rows));

        HC_ENSURE(e, a->permuted_tokens, "the gradient of probs needs permutedTokens");
        hc_value fetched = hc_fetch_copies(e, a->permuted_tokens, places, true);
        hc_value dots =
            HC_OP(e, MatMul, fetched, hc_emit_on_axis(e, &hc_op_Unsqueeze, upstream, -1));
        hc_give(e, a->probs_grad_out, hc_emit_on_axis(e, &hc_op_Squeeze, dots, -1));
    }
    hc_give(e, a->permuted_tokens_grad_out, of_rows);
}

void hc_translate_finalize_routing(hc_emitter *e, const hc_finalize_routing_arguments *a) {
    enum { FIRST_MODE_BY_TOKEN = 2 };
    hc_value rows = a->expanded_x;
    if (rows->rank == 3)
        rows = hc_emit_reshape(e, rows, HC_LIST(hc_extent(rows, 0, 2), rows->dims[2]));
    hc_value places =
        read_places(e, a->expanded_row_idx, a->scales, 1, a->drop_pad_mode < FIRST_MODE_BY_TOKEN);

    hc_value copies = hc_emit_widened(e, hc_fetch_copies(e, rows, places, false));
    if (a->bias) {
        HC_ENSURE(e, a->bias->rank == 2 && a->expert_idx && hc_same_shape(a->expert_idx, places),
                  "bias must be a matrix, and needs an expertIdx of %s", HC_SHAPE(places));
        copies = HC_OP(e, Add, copies, HC_OP(e, Gather, a->bias, a->expert_idx));
    }

    hc_value sum = hc_sum_copies(e, copies, a->scales);
    if (a->x1) sum = HC_OP(e, Add, sum, a->x1);
    if (a->x2) sum = HC_OP(e, Add, sum, a->x2);
    hc_give(e, a->out, sum);
}
