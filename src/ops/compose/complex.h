/* Complex values, which only an eager program has. Views, copies and elementwise kernels take them
 * as they are. The sink has any other kernel expressed through the real and imaginary parts, so a
 * composite needs no complex form of its own. */
#pragma once

#include "ops/compose/emitter.h"

static inline bool hc_any_complex(hc_values values) {
    for (int i = 0; i < values.count; i++)
        if (values.items[i] && hc_dtype_is_complex(values.items[i]->dtype)) return true;
    return false;
}

/* Whether a constant of one element, real or complex, equals a real number. */
bool hc_is_number(hc_value constant, double number);

/* A view. A real value is its own real part, and has zeros as its imaginary part. */
hc_value hc_part_of(hc_emitter *e, hc_value z, hc_part part);
/* The parts broadcast, and are converted. */
hc_value hc_complex(hc_emitter *e, hc_value real, hc_value imaginary, hc_dtype dtype);

/* For sinks: what a kernel for real numbers means for complex inputs. */
hc_status hc_compose_complex(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                             hc_value *outputs, int output_count);
