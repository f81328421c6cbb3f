/* One discrete Fourier transform of complex numbers, of any length, in time n log n. Nothing is
 * scaled. The caller owns the memory, and one thread uses a transform at a time. */
#pragma once

#include "ops/dtype.h"

/* KISS FFT counts in int, and some lengths need a convolution that is over twice as long. */
enum { HC_MOST_FFT_POINTS = 1 << 28 };

typedef struct hc_transform {
    hc_dtype dtype; /* complex64 or complex128 */
    int points;
    bool is_inverse;

    /* From hc_transform_plan. */
    int length; /* of the fast transform underneath, which is longer if there is a chirp */
    size_t table_size, array_size;

    /* From hc_transform_prepare. The first two have room for `points` numbers. */
    void *samples, *bins;
    void *table, *chirp, *chirp_bins;
} hc_transform;

/* Whether KISS FFT has butterflies for every factor of a length. */
bool hc_kiss_suits(int length);

/* Gives the size of the memory that hc_transform_prepare needs. */
size_t hc_transform_plan(hc_transform *t);
void hc_transform_prepare(hc_transform *t, void *memory);
/* From `samples`, which it overwrites, to `bins`. */
void hc_transform_run(const hc_transform *t);
