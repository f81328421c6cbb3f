/* Keys's cubic convolution kernel, with the coefficient `a`. */
#pragma once

#include <math.h>

static inline double hc_cubic_weight(double distance, double a) {
    double x = fabs(distance);
    if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

/* The derivative of the weight with respect to the distance. */
static inline double hc_cubic_slope(double distance, double a) {
    double x = fabs(distance), sign = distance < 0 ? -1 : 1;
    if (x <= 1) return sign * (3 * (a + 2) * x - 2 * (a + 3)) * x;
    return x < 2 ? sign * a * ((3 * x - 10) * x + 8) : 0;
}
