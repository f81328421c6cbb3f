"""Factorisations and Fourier transforms. tests/aclnn/test_linalg.py has the large matrices."""

import torch

from support.aclnn_cases.draw import case

WIDE = [torch.float32, torch.float64]


def batch_of(d):
    return [d.choice([0, 1, 2, 2, 3, 3]) for _ in range(d.choice([0, 0, 1, 1, 2]))]


def side_of(d):
    return d.choice([0, 1, 2, 3, 5, 5, 9, 9, 20])


def near_diagonal(d, rows, columns, batch=None):
    """Well conditioned, with singular values far apart, so that the factors are stable."""
    noise = d.normal([*(batch_of(d) if batch is None else batch), rows, columns], WIDE)
    steps = torch.eye(rows, columns) * torch.arange(columns, 2 * columns).flip(0)
    return (steps + noise / 16) / max(columns, 1)


@case("Inverse", "Slogdet")
def by_elimination(d, name):
    side = side_of(d)
    x = near_diagonal(d, side, side)[..., d.sample(range(side), side), :]
    function = torch.linalg.inv if name == "Inverse" else torch.linalg.slogdet
    return dict(self=x), lambda self: function(self)


@case("LinalgCholesky")
def cholesky(d, name):
    side = side_of(d)
    x = near_diagonal(d, side, side)
    given = dict(self=x @ x.mH, upper=d.flag())
    return given, lambda self, upper: torch.linalg.cholesky(self, upper=upper)


@case("LinalgQr")
def qr(d, name):
    def expect(self, mode):
        q, r = torch.linalg.qr(self, ["reduced", "complete", "r"][mode])
        return None if mode == 2 else q, r

    return dict(self=near_diagonal(d, side_of(d), side_of(d)), mode=d.randrange(3)), expect


@case("Svd")
def singular_values(d, name):
    """The vectors are not unique, so they have a test of their own."""
    x = d.normal([*batch_of(d), side_of(d), side_of(d)], WIDE)
    given = dict(self=x, fullMatrices=d.flag(), computeUV=False)
    return given, lambda self, **_: (torch.linalg.svdvals(self), None, None)


@case("aclStft")
def stft(d, name):
    points = d.choice([1, 2, 4, 7, 14, 15, 16, 50, 97])
    x = d.normal([*[d.randint(1, 3)] * d.flag(), points + d.randint(0, 200)], WIDE)
    width = d.choice([points, d.randint(1, points)])
    given = dict(
        self=x,
        window=d.maybe(d.like(x, [width])),
        nFft=points,
        hopLength=d.randint(1, 40),
        winLength=width,
        normalized=d.flag(),
        onesided=d.flag() and not x.is_complex(),
        returnComplex=d.flag(),
    )

    def expect(self, window, nFft, hopLength, winLength, normalized, onesided, returnComplex):
        window = torch.ones(winLength, dtype=self.dtype) if window is None else window
        options = dict(center=False, normalized=normalized, onesided=onesided, return_complex=True)
        spectra = torch.stft(self, nFft, hopLength, winLength, window, **options)
        return spectra if returnComplex else torch.view_as_real(spectra)

    return given, expect
