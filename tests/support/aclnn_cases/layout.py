"""Filling, copying and layout."""

import math

import torch

from support.aclnn_cases.draw import (
    ANY,
    INDICES,
    case,
    unary,
)


def castable(d, x):
    """A negative float has no defined value in an unsigned type."""
    return d.choice([t for t in ANY if t != torch.uint8 or not x.is_floating_point()])


def slice_bounds(d, x):
    start, end = d.randint(-7, 7), d.choice([d.randint(-7, 30), 2**63 - 1])
    return dict(dim=d.axis(x), start=start, end=end, step=d.randint(1, 3))


def interleaving(d, x):
    dim, repeats = d.axis(x), d.randint(0, 3)
    return dict(repeats=repeats, dim=dim, outputSize=x.shape[dim] * repeats)


def rolling(d, x):
    dims = d.axes(x)
    return dict(shifts=[d.randint(-9, 9) for _ in dims or [0]], dims=dims)


def splitting(d, x):
    dim = d.axis(x)
    cuts = sorted([0, x.shape[dim], *(d.randint(0, x.shape[dim]) for _ in range(d.randrange(20)))])
    return dict(splitSize=[b - a for a, b in zip(cuts, cuts[1:])], dim=dim)


def constant_padding(d, x):
    sizes = x.shape[::-1][: d.randint(0, min(x.dim(), 3))]
    padding = [d.randint(-((size - 1) // 2) if size < 9 else -2, 2) for size in sizes for _ in "lr"]
    return dict(padding=padding, value=d.scalar([x.dtype]))


unary("Cast", lambda d, x: dict(dtype=castable(d, x)), torch.Tensor.to)
unary("InplaceCopy", lambda d, x: dict(src=d.tensor(d.narrower(x.shape)) ** 2), torch.Tensor.copy_)
unary("InplaceFillScalar", lambda d, x: dict(value=d.scalar([x.dtype])), torch.fill_)
unary("InplaceFillTensor", lambda d, x: dict(value=d.tensor([], [x.dtype])), torch.fill_)
unary("InplaceOne", lambda d, x: {}, torch.ones_like)
unary("InplaceZero", lambda d, x: {}, torch.zeros_like, special=True)
unary(
    "Flatten",
    lambda d, x: dict(axis=d.randint(0, x.dim())),
    lambda x, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
)
unary("Flip", lambda d, x: dict(dims=d.axes(x)), torch.flip)
unary("Permute", lambda d, x: dict(dims=d.sample(range(x.dim()), x.dim())), torch.permute)
unary("Slice", slice_bounds, torch.ops.aten.slice, ranks=(1, 8))
unary(
    "Repeat",
    lambda d, x: dict(repeats=[d.choice([1, 1, 2, 3]) for _ in range(x.dim() + d.flag())]),
    torch.Tensor.repeat,
    ranks=(0, 4),
)
unary(
    "RepeatInterleaveIntWithDim",
    interleaving,
    lambda x, repeats, dim, _: x.repeat_interleave(repeats, dim),
    ranks=(1, 8),
)
unary("Roll", rolling, torch.roll)
unary("SplitWithSize", splitting, lambda *a: list(torch.split_with_sizes(*a)), ranks=(1, 8))
unary("ConstantPadNd", constant_padding, torch.constant_pad_nd, empty=False)
unary("Tril", lambda d, x: dict(diagonal=d.randint(-4, 4)), torch.tril, ranks=(2, 8))
unary("Triu", lambda d, x: dict(diagonal=d.randint(-4, 4)), torch.triu, ranks=(2, 8))


@case("Arange")
def arange(d, name):
    dtype = d.choice([torch.float32, torch.float64, *INDICES])
    start, step = d.scalar([dtype]), d.scalar([dtype]) or -2
    if not dtype.is_floating_point and d.flag():  # the fractions are dropped
        start, step = start + 0.75, step + 0.5
    end = start + step * d.choice([0, 1, 7, 1200]) + (step > 0) * d.randrange(2)
    return dict(start=start, end=end, step=step), lambda **a: torch.arange(**a, dtype=dtype)


@case("Eye")
def eye(d, name):
    dtype = d.tensor([]).dtype
    return dict(n=d.randint(0, 9), m=d.randint(0, 9)), lambda n, m: torch.eye(n, m, dtype=dtype)


@case("Cat", "Stack")
def join(d, name):
    shape = d.shape(1, 7)
    dim, parts = d.randrange(-len(shape), len(shape)), []
    for _ in range(d.choice([1, 2, 3, 12])):
        if name == "Cat":
            shape[dim] = d.randint(0, 4)
        parts.append(d.tensor(shape, [torch.float16, torch.int32, torch.float32]))
    return dict(tensors=parts, dim=dim), getattr(torch, name.lower())
