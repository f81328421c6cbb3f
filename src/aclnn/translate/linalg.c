/* Factorisations and Fourier transforms. */
#include "aclnn/arguments/linalg.h"

#include <math.h>

#include "ops/compose/complex.h"
#include "ops/fft/fourier.h"
#include "ops/linalg/factorize.h"

void hc_translate_inverse(hc_emitter *e, const hc_inverse_arguments *a) {
    hc_give(e, a->out, HC_OP(e, Inverse, a->self));
}

void hc_translate_slogdet(hc_emitter *e, const hc_slogdet_arguments *a) {
    hc_value results[2];
    hc_emit_outputs(e, &hc_op_LogDeterminant, HC_NO_ATTRS, HC_VALUES(a->self), results, 2);
    hc_give(e, a->sign_out, results[0]);
    hc_give(e, a->log_out, results[1]);
}

void hc_translate_cholesky(hc_emitter *e, const hc_cholesky_arguments *a) {
    hc_give(e, a->out, HC_OP_WITH(e, Cholesky, HC_INT("upper", a->upper), a->self));
}

void hc_translate_qr(hc_emitter *e, const hc_qr_arguments *a) {
    enum { REDUCED, COMPLETE, ONLY_R };
    bool wants_q = a->mode != ONLY_R;
    hc_value results[2] = {0};
    hc_emit_outputs(e, &hc_op_Qr, HC_ATTRS(HC_INT("full", a->mode == COMPLETE)), HC_VALUES(a->self),
                    results, wants_q ? 2 : 1);

    hc_give(e, a->r, results[0]);
    hc_give_wanted(e, wants_q, "Q", a->q, results[1]);
}

void hc_translate_svd(hc_emitter *e, const hc_svd_arguments *a) {
    hc_value results[3];
    hc_emit_outputs(e, &hc_op_Svd, HC_ATTRS(HC_INT("full", a->full_matrices)), HC_VALUES(a->self),
                    results, a->compute_uv ? 3 : 1);
    hc_give(e, a->sigma, results[0]);
    if (!a->compute_uv || !hc_emitting(e)) return;

    int last = a->self->rank - 1;
    hc_give_wanted(e, true, "u", a->u, results[1]);
    hc_give_wanted(e, true, "v", a->v, hc_emit_move_axis(e, results[2], last - 1, last));
}

/* ---- The short-time Fourier transform ---- */

/* In the middle of the frame, and with the normalisation in it. NULL if it would change nothing. */
static hc_value whole_window(hc_emitter *e, const hc_stft_arguments *a) {
    hc_value window = a->window;
    HC_NEED(e, a->win_length >= 1 && a->win_length <= a->n_fft, "winLength must be from 1 to nFft");
    HC_NEED(e, !window || (window->rank == 1 && window->dims[0] == a->win_length),
            "window must be a vector of winLength elements");
    if (!window && a->win_length == a->n_fft && !a->normalized) return NULL;

    hc_dtype dtype = hc_working_dtype(hc_real_dtype(a->self->dtype));
    if (!window) window = hc_emit_filled(e, dtype, HC_LIST(a->win_length), 1);
    if (a->normalized)
        window = hc_emit_by(e, &hc_op_Div, hc_emit_widened(e, window), sqrt((double)a->n_fft));

    int64_t before = (a->n_fft - a->win_length) / 2;
    int64_t pads[] = {before, a->n_fft - a->win_length - before};
    return HC_OP_WITH(e, Pad, HC_INTS("pads", pads, 2), window);
}

static hc_value as_pairs(hc_emitter *e, hc_value z) {
    hc_value column = hc_emit_on_axis(e, &hc_op_Unsqueeze, z, z->rank);
    return HC_OP_WITH(e, Concat, HC_INT("axis", -1), hc_part_of(e, column, HC_REAL_PART),
                      hc_part_of(e, column, HC_IMAGINARY_PART));
}

void hc_translate_stft(hc_emitter *e, const hc_stft_arguments *a) {
    int rank = a->self->rank;
    HC_ENSURE(e, rank == 1 || rank == 2, "self must be a signal, or a batch of them");
    HC_ENSURE(e, !a->onesided || !hc_any_complex(HC_VALUES(a->self, a->window)),
              "a complex signal or window has no onesided transform");

    hc_attrs framing =
        HC_ATTRS(HC_INT("axis", -1), HC_INT("size", a->n_fft), HC_INT("step", a->hop_length));
    hc_value frames = hc_emit_op(e, &hc_op_Unfold, framing, HC_VALUES(hc_emit_widened(e, a->self)));
    hc_value window = whole_window(e, a);
    if (window) frames = HC_OP(e, Mul, frames, window);

    hc_attrs attrs = HC_ATTRS(HC_INT("points", a->n_fft), HC_INT("onesided", a->onesided));
    hc_value spectra = hc_emit_op(e, &hc_op_ComplexFourier, attrs, HC_VALUES(frames));
    if (!hc_emitting(e)) return;

    spectra = hc_emit_move_axis(e, spectra, rank, rank - 1);
    hc_give(e, a->out, a->return_complex ? spectra : as_pairs(e, spectra));
}
