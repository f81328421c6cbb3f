/* The kernels that only complex numbers need. No model can name them. */
#pragma once

#include "ops/op.h"

/* Of a real and an imaginary part, which broadcast. The attribute "dtype" is the result's. */
extern const hc_op hc_op_Complex;
/* Running products along the last axis, or with "adds" running sums. With "last_only", only the
 * whole product, without the axis. */
extern const hc_op hc_op_ComplexScan;
