/* Fourier transforms of a batch of signals, which are padded with zeros to "points" samples.
 * "onesided" keeps only the bins up to points / 2. Nothing is scaled.
 *
 * Fourier is the form for models. It takes [..., samples, 1 or 2], with a real and perhaps an
 * imaginary part for each sample, and gives [..., bins, 2]. */
#pragma once

#include "ops/op.h"

/* Along the last axis of a real or complex tensor, and the result is complex. "inverse" turns the
 * other way. With "hermitian" the input is the first half of a signal whose second half mirrors it,
 * and the result is real. */
extern const hc_op hc_op_ComplexFourier;
