"""Indexing."""

import math

import torch

from support.aclnn_cases.draw import (
    ANY,
    INDICES,
    NUMBERS,
    case,
    unary,
    with_axis,
)


def picking(most_rank):
    def choose(d, x):
        dim, shape = d.axis(x), [d.randint(0, 6) for _ in range(d.randint(0, most_rank))]
        return dict(dim=dim, index=d.integers(shape, 0, x.shape[dim], d.choice(INDICES)))

    return choose


def element_index(d, x):
    dim = d.axis(x)
    shape = [d.randint(1, size) for size in with_axis(x, dim, 5)]
    return dict(dim=dim, index=d.integers(shape, 0, x.shape[dim], d.choice(INDICES)))


def take(x, dim, index):
    return x.index_select(dim, index.flatten()).reshape(with_axis(x, dim, *index.shape))


unary("IndexSelect", picking(1), torch.index_select, ranks=(1, 8), empty=False)
unary("GatherV2 GatherV3", picking(3), take, ranks=(1, 5), empty=False)
unary("Gather", element_index, lambda x, dim, i: x.gather(dim, i.long()), ANY, (1, 8), False)


@case("Embedding")
def embedding(d, name):
    weight = d.tensor([d.randint(1, 50), d.randint(1, 70)])
    indices = d.integers(d.shape(0, 3)[:2], 0, len(weight), d.choice(INDICES))
    return dict(weight=weight, indices=indices), lambda weight, indices: weight[indices.long()]


@case("IndexAdd", "IndexCopy", "IndexFill", "IndexFillTensor")
def write_slices(d, name):
    x = d.integers(d.shape(1, empty=False), 0, 9, d.choice(NUMBERS))
    dim = d.axis(x)
    places = d.sample(range(x.shape[dim]), d.randint(0, min(x.shape[dim], 6)))
    index = torch.tensor(places * (1 + (name == "IndexAdd")), dtype=torch.int64)
    source = d.integers(with_axis(x, dim, len(index)), 0, 9, x.dtype)
    given = dict(self=x, dim=dim, index=index.to(d.choice(INDICES)), source=source)
    if name == "IndexAdd":
        return dict(given, alpha=d.randint(0, 3)), lambda self, **a: self.index_add(**a)
    if name == "IndexCopy":
        return given, lambda self, source, **_: self.index_copy(dim, index, source)
    passed = given["index"] if name == "IndexFill" else places
    given = dict(self=x, dim=dim, index=passed, value=d.scalar([x.dtype]))
    return given, lambda self, value, **_: self.index_fill(dim, index, value)


@case("Scatter", "ScatterValue", "ScatterAdd")
def scatter(d, name):
    x = d.integers(d.shape(1, empty=False), 0, 4, d.choice(NUMBERS))
    dim, index = element_index(d, x).values()
    reduce = 1 if name == "ScatterAdd" else d.randrange(2 if x.is_complex() else 3)
    src = d.integers([size + d.flag() for size in index.shape], 0, 3, x.dtype)

    def expect(self, src, **_):
        src = src if torch.is_tensor(src) else torch.full(index.shape, src, dtype=self.dtype)
        if reduce == 0:
            return self.scatter(dim, index.long(), src)
        return self.scatter_reduce(dim, index.long(), src, ["sum", "prod"][reduce - 1])

    src = d.randint(0, 2) if name == "ScatterValue" else src
    return dict(self=x, dim=dim, index=index, src=src, reduce=reduce), expect


@case("Nonzero")
def nonzero(d, name):
    x = d.tensor(special=True)
    room = torch.zeros(x.numel(), x.dim(), dtype=torch.int64)
    return dict(self=x, out=room), lambda self, **_: self.nonzero()


@case("MaskedSelect")
def masked_select(d, name):
    shape = d.shape()
    x, mask = d.tensor(d.narrower(shape), special=True), d.tensor(d.narrower(shape), [torch.bool])
    room = torch.zeros(math.prod(torch.broadcast_shapes(x.shape, mask.shape)), dtype=x.dtype)
    return dict(self=x, mask=mask, out=room), lambda self, mask, **_: self.masked_select(mask)
