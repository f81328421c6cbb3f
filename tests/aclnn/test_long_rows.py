"""Operators that read a long row a part at a time, with ties and NaN on both sides of a cut."""

import math

import pytest
import torch

import acl
from support.aclnn_harness import run as run_operator
from support.aclnn_harness import unplaced, workspace_of
from support.harness import ok

LENGTH = 2100
DTYPES = [torch.float32, torch.float16, torch.float64, torch.int8, torch.int64]


@pytest.fixture
def stream():
    return ok(acl.rt.create_stream())


def rows_of(dtype):
    """Spread widely, of a few values, all equal, rising, and with NaN and zeros of both signs."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(6, LENGTH, generator=generator, dtype=torch.float64)
    x[0], x[1], x[2], x[3] = x[0] * 30, x[1].round(), 3, torch.linspace(-99, 99, LENGTH)
    x[4, 600:1500] = x[4, 600:1500].sign() * 0
    if dtype.is_floating_point:
        x[5, [700, 1600]] = math.nan
    return x.to(dtype)


def indices_from(name, stream, x, shape, **options):
    values, indices = torch.zeros(shape, dtype=x.dtype), torch.zeros(shape, dtype=torch.int64)
    given = dict(self=x, dim=1, values=values, indices=indices, **options)
    return run_operator(name, stream, wanted="indices", **given)


@pytest.mark.parametrize("dtype", DTYPES)
def test_ranks_are_those_of_a_stable_sort(dtype, stream):
    x = rows_of(dtype)
    rising, falling = (x.argsort(stable=True, descending=way) for way in (False, True))
    for k in 1, 9, 700:
        assert indices_from("Topk", stream, x, [6, k], k=k).equal(rising[:, :k])
        assert indices_from("Topk", stream, x, [6, k], k=k, descending=True).equal(falling[:, :k])
    for k in 1, 1000, LENGTH - 1, LENGTH:
        assert indices_from("Kthvalue", stream, x, [6], k=k).equal(rising[:, k - 1])
    assert indices_from("MaxDim", stream, x, [6]).equal(x.argmax(1))
    assert indices_from("MinDim", stream, x, [6]).equal(x.argmin(1))


@pytest.mark.parametrize(
    ("name", "results", "options"),
    [("ArgMax", [], {}), ("Topk", [5], dict(k=5)), ("MedianDim", [], {}), ("Cummax", [2**28], {})],
)
def test_the_workspace_does_not_grow_with_the_row(name, results, options):
    views = dict(values=unplaced(torch.int8, *results), indices=unplaced(torch.int64, *results))
    assert workspace_of(name, self=unplaced(torch.int8, 2**28), **views, **options) < 2**20
