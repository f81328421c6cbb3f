"""The operators that take complex numbers, on their usual cases with complex values."""

import itertools
import math

import pytest
import torch

import acl
from hostcann import aclnn
from support.aclnn_cases.draw import ANY, FLOATS, Draw
from support.aclnn_harness import draw_case, launch, members, placed, run, verify, views_of
from support.harness import fails, ok

INVALID = 161002
CASES_EACH = 6
TAKE_COMPLEX = [
    name
    for name, parameters in aclnn.OPERATORS.items()
    if any(p.takes_complex for p in parameters) and name not in ("Complex", "Polar")  # real inputs
]
pytestmark = pytest.mark.filterwarnings("ignore:.*(degrees of freedom|imaginary part)")
torch.set_num_threads(1)


class ComplexDraw(Draw):
    """Most floats get an imaginary part, which is never 0 so that none lies on a branch cut."""

    def made_complex(self, x):
        if not x.is_floating_point():
            return x
        real = x.double() if x.dtype == torch.float64 else x.float()
        return torch.complex(real, super().integers(x.shape, -4, 4, real.dtype) + 0.5)

    def integers(self, shape, low, high, dtype=torch.int64):
        x = super().integers(shape, low, high, dtype.to_real())
        return self.made_complex(x) if dtype.is_complex or self.random() < 0.9 else x

    def tensor(self, shape=None, dtypes=ANY, special=False):
        return super().tensor(shape, [dtype.to_real() for dtype in dtypes])

    def normal(self, shape=None, dtypes=FLOATS):
        return self.made_complex(super().normal(shape, [dtype.to_real() for dtype in dtypes]))

    def scalar(self, dtypes=ANY):
        real = super().scalar([dtype.to_real() for dtype in dtypes])
        return complex(real, 0.75) if dtypes[0].is_complex and self.flag() else real


def has_complex(arguments):
    values = [x for value in arguments.values() for x in members(value)]
    return any(torch.is_tensor(x) and x.is_complex() for x in values)


def complex_cases(name):
    """Those that PyTorch can run."""
    for seed in range(400):
        try:
            arguments, expected = draw_case(name, seed, ComplexDraw)
        except (RuntimeError, TypeError):
            continue
        if has_complex(arguments):
            yield seed, arguments, expected


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


@pytest.mark.parametrize("name", TAKE_COMPLEX)
def test_agrees_with_pytorch(name, stream):
    cases = list(itertools.islice(complex_cases(name), CASES_EACH))
    assert len(cases) == CASES_EACH
    for seed, arguments, expected in cases:
        with placed(name, arguments, seed) as tensors:
            print("seed", seed, views_of(tensors))
            call = aclnn.Call(name, views_of(tensors))
            ok(call.prepare())
            ok(launch(call, stream))
            verify(tensors, expected, name.startswith(("Nonzero", "MaskedSelect")))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        pair
        for pair in itertools.product(aclnn.DTYPES, repeat=2)
        if any(dtype.is_complex for dtype in pair)
    ],
    ids=str,
)
def test_conversions(source, target, stream):
    x = torch.tensor([0, 2, 3j, 5.5 + 1j, 100 - 7j], dtype=torch.complex128).repeat(300).to(source)
    out = torch.zeros(len(x), dtype=target)
    assert torch.equal(run("Cast", stream, self=x, dtype=target, out=out), x.to(target))


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_large_and_small_parts_neither_overflow_nor_vanish(dtype, stream):
    limits = torch.finfo(dtype)
    z = torch.tensor([limits.max / 8, limits.tiny * 8], dtype=dtype) * (3 + 4j)
    sizes = run("Abs", stream, self=z, out=z.real)
    torch.testing.assert_close(sizes, z.abs(), atol=0, rtol=4 * limits.eps)
    torch.testing.assert_close(run("Div", stream, self=z, other=z, out=z), torch.ones_like(z))


def test_special_values(stream):
    parts = torch.tensor([0, 1, -math.inf, math.nan])
    z = torch.complex(*torch.cartesian_prod(parts, parts).unbind(1))
    truths = torch.zeros(len(z), dtype=torch.bool)
    assert torch.equal(run("IsFinite", stream, self=z, out=truths), z.isfinite())
    assert torch.equal(run("IsInf", stream, self=z, out=truths), z.isinf())
    torch.testing.assert_close(run("Abs", stream, self=z, out=z.real), z.abs(), equal_nan=True)


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("Add", dict(self=torch.ones(2), other=torch.ones(2), alpha=1j), "alpha is complex"),
        ("Muls", dict(self=torch.ones(2), other=1j), "cannot go in out"),
        ("DivMods", dict(self=torch.ones(2), other=1j, mode=1), "divided with rounding"),
        ("Dot", dict(self=torch.ones(2) * 1j, other=torch.ones(2)), "complex64 is not supported"),
    ],
)
def test_an_imaginary_part_is_never_dropped_silently(name, arguments, words):
    with placed(name, dict(out=torch.ones(2), **arguments), 0) as tensors:
        call = aclnn.Call(name, views_of(tensors))
        fails(call.prepare(), INVALID, words)
        call.destroy_descriptors()
