/* complex64 runs on KISS FFT, for lengths whose factors are 2, 3 and 5. For any other factor it
 * would allocate, and take time that grows with the factor. Debian builds it only for float, so
 * complex128 has a plain transform here, for powers of two.
 *
 * Other lengths go through Bluestein's method, which makes the transform a convolution with a
 * chirp, of a length that suits. */
#include "ops/fft/transform.h"

#include <assert.h>
#include <complex.h>
#include <kissfft/kiss_fft.h>
#include <math.h>
#include <string.h>

enum { ALIGNMENT = 64 };

static bool is_double(const hc_transform *t) {
    return t->dtype == ACL_COMPLEX128;
}

static bool has_chirp(const hc_transform *t) {
    return t->length != t->points;
}

/* With none of the care for infinities that makes C's own product slow. */
static double complex times(double complex a, double complex b) {
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* This part of a whole turn, in the transform's direction. */
static double complex rotation(const hc_transform *t, int64_t numerator, int64_t denominator) {
    double angle = 2 * M_PI * (double)numerator / (double)denominator;
    return __builtin_complex(cos(angle), t->is_inverse ? sin(angle) : -sin(angle));
}

/* ---- Lengths that suit ---- */

bool hc_kiss_suits(int length) {
    if (length < 2) return false;
    for (int factor = 2; factor <= 5; factor++)
        while (length % factor == 0) length /= factor;
    return length == 1;
}

static int suitable_length(const hc_transform *t, int least) {
    if (!is_double(t)) return kiss_fft_next_fast_size(HC_MAX(least, 2));
    int length = 1;
    while (length < least) length *= 2;
    return length;
}

/* Stockham's method, whose passes go back and forth between two arrays and leave the bins in
 * order. */
static void halve_repeatedly(const hc_transform *t) {
    const double complex *rotations = t->table;
    double complex *from = t->samples, *to = t->bins;
    for (int64_t half = t->length / 2, run = 1; half > 0; half /= 2, run *= 2) {
        for (int64_t k = 0; k < half; k++) {
            for (int64_t i = 0; i < run; i++) {
                double complex a = from[k * run + i], b = from[(k + half) * run + i];
                to[2 * k * run + i] = a + b;
                to[(2 * k + 1) * run + i] = times(a - b, rotations[k * run]);
            }
        }
        double complex *written = to;
        to = from;
        from = written;
    }
    if (from != t->bins) memcpy(t->bins, from, (size_t)t->length * sizeof *from);
}

static void transform_whole_length(const hc_transform *t) {
    if (is_double(t))
        halve_repeatedly(t);
    else
        kiss_fft(t->table, t->samples, t->bins);
}

/* ---- Bluestein's method ---- */

static double complex get(const hc_transform *t, const void *array, int64_t n) {
    return is_double(t) ? ((const double complex *)array)[n] : ((const float complex *)array)[n];
}

static void put(const hc_transform *t, void *array, int64_t n, double complex value) {
    if (is_double(t))
        ((double complex *)array)[n] = value;
    else
        ((float complex *)array)[n] = (float complex)value;
}

/* The convolution is with the chirp's conjugate, on both sides of 0. That also takes the scale of
 * the transform back. */
static void prepare_chirp(const hc_transform *t) {
    int64_t period = 2 * (int64_t)t->points;
    memset(t->samples, 0, t->array_size);
    for (int64_t n = 0; n < t->points; n++) {
        double complex chirp = rotation(t, n * n % period, period);
        put(t, t->chirp, n, chirp);
        put(t, t->samples, n, conj(chirp) / t->length);
        put(t, t->samples, (t->length - n) % t->length, conj(chirp) / t->length);
    }
    transform_whole_length(t);
    memcpy(t->chirp_bins, t->bins, t->array_size);
}

/* A transform back is the conjugate of the transform of the conjugate. */
static void convolve_with_chirp(const hc_transform *t) {
    for (int n = 0; n < t->points; n++)
        put(t, t->samples, n, times(get(t, t->samples, n), get(t, t->chirp, n)));
    for (int n = t->points; n < t->length; n++) put(t, t->samples, n, 0);
    transform_whole_length(t);

    for (int n = 0; n < t->length; n++)
        put(t, t->samples, n, conj(times(get(t, t->bins, n), get(t, t->chirp_bins, n))));
    transform_whole_length(t);

    for (int n = 0; n < t->points; n++)
        put(t, t->bins, n, times(conj(get(t, t->bins, n)), get(t, t->chirp, n)));
}

/* ---- Any length ---- */

size_t hc_transform_plan(hc_transform *t) {
    assert(t->points >= 1 && t->points <= HC_MOST_FFT_POINTS);
    t->length = suitable_length(t, t->points);
    if (has_chirp(t)) t->length = suitable_length(t, 2 * t->points);

    t->table_size = 0;
    if (is_double(t))
        t->table_size = (size_t)t->length / 2 * sizeof(double complex);
    else
        kiss_fft_alloc(t->length, t->is_inverse, NULL, &t->table_size); /* only gives the size */

    t->table_size = hc_round_up(t->table_size, ALIGNMENT);
    t->array_size = hc_round_up((size_t)t->length * hc_dtype_size(t->dtype), ALIGNMENT);
    return t->table_size + (has_chirp(t) ? 4 : 2) * t->array_size;
}

void hc_transform_prepare(hc_transform *t, void *memory) {
    t->table = memory;
    t->samples = (char *)memory + t->table_size;
    t->bins = (char *)t->samples + t->array_size;

    if (is_double(t)) {
        for (int k = 0; k < t->length / 2; k++) put(t, t->table, k, rotation(t, k, t->length));
    } else {
        size_t size = t->table_size;
        kiss_fft_alloc(t->length, t->is_inverse, t->table, &size);
    }
    if (!has_chirp(t)) return;

    t->chirp = (char *)t->bins + t->array_size;
    t->chirp_bins = (char *)t->chirp + t->array_size;
    prepare_chirp(t);
}

void hc_transform_run(const hc_transform *t) {
    if (has_chirp(t))
        convolve_with_chirp(t);
    else
        transform_whole_length(t);
}
