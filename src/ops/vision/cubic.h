#pragma once

#include <math.h>

/* Keys's cubic convolution kernel, with the coefficient `a`. */
static inline double hc_cubic_weight(double distance, double a) {
    double x = fabs(distance);
    return x <= 1  ? ((a + 2) * x - (a + 3)) * x * x + 1
           : x < 2 ? a * (((x - 5) * x + 8) * x - 4)
                   : 0;
}
