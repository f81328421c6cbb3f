/* ONNX's windows for spectra. Each is a sum of cosines. */
#include <math.h>

#include "ops/compose/composite.h"

enum { HANN, HAMMING, BLACKMAN };

static hc_status taper(hc_emitter *e, hc_operation *c) {
    const double weights[][3] = {[HANN] = {0.5, 0.5, 0},
                                 [HAMMING] = {hc_attr_real(c->attrs, "alpha", 0.54),
                                              hc_attr_real(c->attrs, "beta", 0.46), 0},
                                 [BLACKMAN] = {0.42, 0.5, 0.08}};
    const double *w = weights[c->op->variant];
    double size, *samples;
    HC_TRY(hc_operation_number(c, 0, 0, &size));
    HC_CHECK(size >= 0 && size <= (double)HC_MAX_ELEMENTS, "the size is %g", size);

    hc_value table;
    HC_TRY(hc_emit_table(e, ACL_DOUBLE, HC_LIST((int64_t)size), &table, &samples));
    double period = hc_attr_int(c->attrs, "periodic", 1) ? size : size - 1;
    for (int64_t n = 0; n < (int64_t)size; n++) {
        double angle = 2 * M_PI * (double)n / period;
        samples[n] = w[0] - w[1] * cos(angle) + w[2] * cos(2 * angle);
    }

    int64_t dtype = hc_attr_int(c->attrs, "output_datatype", ACL_FLOAT);
    c->out[0] = HC_OP_WITH(e, Cast, HC_INT("to", dtype), table);
    return HC_OK;
}

#define TAPER(op_name, kind, more_attributes)                                                      \
    const hc_op hc_composite_##op_name = {.name = #op_name,                                        \
                                          .min_inputs = 1,                                         \
                                          .max_inputs = 1,                                         \
                                          .dtypes = HC_INDICES,                                    \
                                          .attributes =                                            \
                                              "periodic:i output_datatype:i" more_attributes,      \
                                          .shape_inputs = HC_INPUT(0),                             \
                                          .variant = (kind),                                       \
                                          .compose = taper}

TAPER(HannWindow, HANN, "");
TAPER(HammingWindow, HAMMING, " alpha:f beta:f");
TAPER(BlackmanWindow, BLACKMAN, "");
