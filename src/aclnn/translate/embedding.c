/* Tables whose rows are looked up by index. */
#include "aclnn/arguments/embedding.h"
#include "ops/compose/measure.h"
#include "ops/compose/update.h"

void hc_translate_embedding(hc_emitter *e, const hc_embedding_arguments *a) {
    HC_ENSURE(e, a->weight->rank == 2, "weight must be a matrix");
    hc_give_exactly(e, a->out, HC_OP(e, Gather, a->weight, a->indices));
}

void hc_translate_embedding_backward(hc_emitter *e, const hc_embedding_backward_arguments *a) {
    hc_give(e, a->out,
            hc_embedding_gradient(e, a->grad, a->indices, a->num_weights, a->padding_idx,
                                  a->scale_grad_by_freq));
}

void hc_translate_embedding_renorm(hc_emitter *e, const hc_embedding_renorm_arguments *a) {
    HC_ENSURE(e, a->self->rank == 2, "self must be a matrix");
    hc_value indices = hc_emit_flattened(e, a->indices);
    hc_value rows =
        hc_limit_norm(e, HC_OP(e, Gather, a->self, indices), 0, a->norm_type, a->max_norm);
    hc_give_exactly(e, a->out, HC_OP(e, ScatterSlices, a->self, indices, rows));
}

/* scaleGradByFreq and sparse bear only on the gradient. */
void hc_translate_embedding_bag(hc_emitter *e, const hc_embedding_bag_arguments *a) {
    enum { RESULT, BAG_OF_INDEX, BAG_SIZES, BEST_ROWS, OUTPUTS };
    enum { MAX_MODE = 2 };
    static const char *const modes[] = {"sum", "mean", [MAX_MODE] = "max"};
    hc_value offsets = a->include_last_offset ? hc_emit_slice(e, a->offsets, 0, 0, -1) : a->offsets;

    hc_value results[OUTPUTS];
    hc_attrs attrs = HC_ATTRS(HC_STRING("mode", modes[a->mode]), HC_INT("padding", a->padding_idx));
    hc_emit_outputs(e, &hc_op_EmbeddingBag, attrs,
                    HC_VALUES(a->weight, a->indices, offsets, a->per_sample_weights), results,
                    OUTPUTS);
    if (a->mode != MAX_MODE)
        results[BEST_ROWS] = hc_emit_filled(e, ACL_INT64, HC_LIST(hc_elements(offsets)), 0);

    hc_give_exactly(e, a->out, results[RESULT]);
    hc_give_statistic(e, a->offset2bag, results[BAG_OF_INDEX]);
    hc_give_statistic(e, a->bag_size, results[BAG_SIZES]);
    hc_give_statistic(e, a->max_indices, results[BEST_ROWS]);
}
