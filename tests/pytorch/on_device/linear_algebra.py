"""Complex numbers, Fourier transforms and factorisations, as torch_npu calls them."""

import pytest
import torch
from torch.testing import assert_close

from support.on_npu import to_device

COMPLEX = [torch.complex64, torch.complex128]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_agrees(function, *inputs):
    """In its results and in its gradients, to within the precision of the largest element."""
    found = []
    for device in ("npu", "cpu"):
        leaves = [x.clone().requires_grad_() for x in to_device(inputs, device)]
        result = function(*leaves)
        weights = torch.randn(result.shape, dtype=result.dtype, generator=torch.Generator())
        found.append([result, *torch.autograd.grad(result, leaves, weights.to(device))])

    for ours, theirs in zip(*found):
        bound = 100 * torch.finfo(theirs.dtype).eps * theirs.abs().max().item()
        assert_close(ours.cpu(), theirs, rtol=0, atol=bound)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("points", [1, 2, 12, 15, 22, 1009])
def test_one_dimensional_transforms(points, dtype):
    z = torch.randn(3, points, 2, dtype=dtype)
    for function in (torch.fft.fft, torch.fft.ifft, torch.fft.irfft, torch.fft.hfft):
        assert_agrees(lambda x, f=function: f(x, points, 1, "ortho"), z)
    for function in (torch.fft.fft, torch.fft.rfft, torch.fft.ihfft):
        assert_agrees(lambda x, f=function: f(x, dim=1), z.real.contiguous())


def test_more_queued_transforms_than_torch_npu_keeps_plans_for():
    x = torch.randn(64, dtype=torch.complex64)
    on_npu = x.npu()
    spectra = [torch.fft.fft(on_npu[:points]) for points in range(2, 64)]
    for spectrum in spectra:
        assert_close(spectrum.cpu(), torch.fft.fft(x[: len(spectrum)]), rtol=0, atol=1e-4)


def test_a_filter_in_two_dimensions():
    def filtered(x, response):
        return torch.fft.irfft2(torch.fft.rfft2(x) * response.conj())

    assert_agrees(filtered, torch.randn(2, 12, 10), torch.randn(12, 6, dtype=torch.complex64))


def test_a_spectrogram():
    def power(x):
        window = torch.hann_window(400).to(x.device)
        return torch.stft(x, 400, 160, window=window, return_complex=True).abs() ** 2

    assert_agrees(power, torch.randn(2, 4000))


def test_a_conjugated_factor_is_honoured():
    a, b = torch.randn(2, 5, 5, dtype=torch.complex64)
    assert_close((a.npu().mH @ b.npu()).cpu(), a.mH @ b)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.linalg.cholesky(x @ x.mT),
        lambda x: torch.linalg.qr(x).Q,
        torch.linalg.svdvals,
        torch.linalg.pinv,
    ],
    ids=["cholesky", "qr", "svdvals", "pinv"],
)
def test_factorisations(function):
    assert_agrees(function, torch.randn(2, 6, 6) / 4 + torch.diag(torch.arange(3.0, 9)))
