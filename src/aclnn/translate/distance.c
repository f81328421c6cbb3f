/* Lengths of vectors, and distances and products between them. */
#include <math.h>

#include "aclnn/arguments/distance.h"
#include "ops/compose/measure.h"

void hc_translate_renorm(hc_emitter *e, const hc_renorm_arguments *a) {
    double p = hc_real_at(a->p, 0), most = hc_real_at(a->max_norm, 0);
    HC_ENSURE(e, a->self->rank >= 2, "self must have at least 2 dimensions");
    HC_ENSURE(e, p >= 0 && most >= 0, "p and maxNorm must not be negative");
    hc_give(e, a->out,
            hc_limit_norm(e, a->self, hc_axis(e, "dim", a->dim, a->self->rank), p, most));
}

void hc_translate_cross(hc_emitter *e, const hc_cross_arguments *a) {
    int axis = hc_axis(e, "dim", a->dim, a->self->rank);
    hc_give(e, a->out, hc_cross_product(e, a->self, a->other, axis));
}

/* Every computeMode allows what we do, which is to subtract the points. */
void hc_translate_distances(hc_emitter *e, const hc_distances_arguments *a) {
    hc_give(e, a->out, hc_distances(e, a->x1, a->x2, a->p));
}

void hc_translate_distances_backward(hc_emitter *e, const hc_distances_backward_arguments *a) {
    double p = a->p == -1 ? INFINITY : a->p; /* as torch_npu writes it */
    hc_give(e, a->out, hc_distances_gradient(e, a->x1, a->x2, p, a->cdist, a->grad));
}

void hc_translate_pair_distances(hc_emitter *e, const hc_pair_distances_arguments *a) {
    hc_give(e, a->out, HC_OP_WITH(e, PairDistances, HC_REAL("p", a->p), a->self));
}
