"""Elementwise operators at the edges of their ranges, and optimisers on long lists."""

import math

import numpy as np
import pytest
import torch

import acl
from hostcann import aclnn
from support.aclnn_harness import launch, placed, run, verify, views_of, workspace_of
from support.harness import ok

aten = torch.ops.aten


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def test_softmax_keeps_subnormal_results(stream):
    x = torch.tensor([[100.0, 200, 300], [0, -88, -95], [-math.inf, -103, 0]])
    actual = run("Softmax", stream, self=x, dim=1, out=x)
    torch.testing.assert_close(actual, x.double().softmax(1).float(), rtol=1e-6, atol=0)


@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-6), (torch.float64, 1e-14)])
def test_erfinv_is_accurate_near_zero_and_in_the_tails(dtype, rtol, stream):
    """Judged by erf and erfc, since PyTorch's own erfinv loses digits in the tails."""
    small = torch.logspace(-1, math.log2(torch.finfo(dtype).eps), 400, base=2, dtype=dtype)
    centre = run("Erfinv", stream, self=small, out=small).double()
    torch.testing.assert_close(centre.erf(), small.double(), rtol=rtol, atol=0)

    tail = run("Erfinv", stream, self=small - 1, out=small).double()
    slope = 2 / math.sqrt(math.pi) * (-tail * tail).exp()
    error = ((-tail).erfc() - (1 + (small - 1).double())) / slope
    assert (error / tail).abs().max() < rtol


@pytest.mark.parametrize(
    ("name", "options", "function"),
    [
        ("GeluBackward", {}, aten.gelu_backward),
        ("GeluBackwardV2", dict(approximate="tanh"), aten.gelu_backward),
        ("SiluBackward", {}, aten.silu_backward),
        ("MishBackward", {}, aten.mish_backward),
        ("SoftplusBackward", dict(beta=1, threshold=20), aten.softplus_backward),
    ],
)
def test_a_gradient_holds_far_from_zero(name, options, function, stream):
    sizes = torch.tensor([5.0, 9, 15, 21, 39, 45, 90, 200, 1e4, 1e9])
    x = torch.cat([sizes, -sizes, torch.tensor([math.nan])])
    ones = torch.ones_like(x)
    actual = run(name, stream, gradOutput=ones, self=x, out=x, **options)
    expected = function(ones.double(), x.double(), **options)
    torch.testing.assert_close(actual.double(), expected, rtol=2e-6, atol=2e-7, equal_nan=True)


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0.5, 1, 2, 3])
def test_a_common_power_agrees_with_the_general_one(exponent, stream):
    sizes = torch.tensor([0, 1e-10, 0.3, 1, 7, 1e10, 1e30, math.inf, math.nan])
    x = torch.cat([sizes, -sizes])
    actual = run("PowTensorScalar", stream, self=x, exponent=exponent, out=x)
    expected = x.double().pow(torch.full_like(x, exponent)).float()
    torch.testing.assert_close(actual, expected, rtol=3e-7, atol=0, equal_nan=True)


@pytest.mark.parametrize("octaves", [3, 24, 27, 100])
def test_a_remainder_is_exact_whatever_the_quotient(octaves, stream):
    generator = torch.Generator().manual_seed(octaves)
    whole = (2 ** (torch.rand(3000, generator=generator) * octaves)).round()
    divisor = torch.randn(3000, generator=generator)
    near = whole * divisor * torch.tensor([1, -1]).repeat(1500)
    x = torch.stack([near, near.nextafter(2 * near), near.nextafter(0 * near), 0 * near])
    actual = run("FmodTensor", stream, self=x, other=divisor, out=torch.zeros_like(x))
    expected = torch.from_numpy(np.fmod(x.numpy(), divisor.numpy()))
    assert actual.view(torch.int32).equal(expected.view(torch.int32))


def test_lists_of_thousands_are_updated_in_place():
    """Each list is the slices of one flat buffer, as in FSDP. Planning reads none of them."""
    count, size = 5000, 1000

    def slices(buffer, size=size):
        return [aclnn.View(0, [size], [1], i * size, buffer << 32) for i in range(count)]

    weights, grads, momenta, variances = (slices(buffer) for buffer in range(1, 5))
    flag, factor = slices(5, 1)[:2]
    assert (
        workspace_of(
            "ForeachAddcdivScalarV2", x=weights, y=momenta, z=variances, scalar=0.1, out=weights
        )
        == 0
    )
    assert workspace_of("ForeachLerpScalar", x=momenta, y=grads, weight=0.1, out=momenta) == 0
    assert workspace_of("ForeachCopy", x=grads, out=momenta) == 0
    assert (
        workspace_of("ForeachNonFiniteCheckAndUnscale", grads=grads, foundInf=flag, invScale=factor)
        < size
    )

    assert (
        workspace_of("FusedSgd", weights=weights, grads=grads, momenta=momenta, momentum=0.9) == 0
    )


def test_an_optional_list_may_be_empty(stream):
    arguments = dict(weights=[torch.ones(3)], grads=[torch.arange(3.0)], momenta=[], lr=0.5)
    with placed("FusedSgd", arguments, 0) as tensors:
        call = aclnn.Call("FusedSgd", views_of(tensors))
        ok(call.prepare())
        ok(launch(call, stream))
        verify(tensors, dict(weights=[torch.tensor([1, 0.5, 0])]))
