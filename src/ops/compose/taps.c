#include "ops/compose/taps.h"

hc_status hc_taps_create(hc_emitter *e, hc_dtype dtype, int64_t length, int64_t count,
                         hc_taps *taps) {
    void *data;
    hc_dtype weight_type = dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
    taps->count = count;
    HC_TRY(hc_emit_table(e, ACL_INT64, HC_LIST(length, count), &taps->places, &data));
    return hc_emit_table(e, weight_type, HC_LIST(length, count), &taps->weights, &data);
}

void hc_taps_set(const hc_taps *taps, int64_t result_place, int64_t tap, int64_t input_place,
                 double weight) {
    assert(result_place < taps->places->dims[0] && tap < taps->count);
    int64_t index = result_place * taps->count + tap;

    ((int64_t *)taps->places->data)[index] = input_place;
    if (taps->weights->dtype == ACL_DOUBLE)
        ((double *)taps->weights->data)[index] = weight;
    else
        ((float *)taps->weights->data)[index] = (float)weight;
}

hc_value hc_taps_apply(hc_emitter *e, const hc_taps *taps, hc_value x, int axis) {
    return HC_OP_WITH(e, Resample, HC_INT("axis", axis), x, taps->places, taps->weights);
}

hc_value hc_taps_gradient(hc_emitter *e, const hc_taps *taps, hc_value gradient, int axis,
                          int64_t size) {
    hc_attrs attrs = HC_ATTRS(HC_INT("axis", axis), HC_INT("size", size));
    return hc_emit_op(e, &hc_op_ResampleGradient, attrs,
                      HC_VALUES(hc_emit_widened(e, gradient), taps->places, taps->weights));
}
