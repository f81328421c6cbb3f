"""Indexing with a subscript for each axis, or over all the elements."""

import math

import torch

from support.aclnn_cases.draw import ANY, FLOATS, INDICES, NUMBERS, case, unary, with_axis


def subscripts(d, x):
    """An index or None for each of the first axes, and the same as torch_npu passes them."""
    count, shape = d.randint(1, x.dim()), [d.randint(0, 6) for _ in range(d.randint(0, 2))]
    indices = [
        d.integers(d.narrower(shape), -size, size, d.choice(INDICES))
        if axis == count - 1 or d.flag()
        else None
        for axis, size in enumerate(x.shape[:count])
    ]
    if x.dtype in INDICES and any(i is not None and i.shape == (0,) for i in indices[:-1]):
        return subscripts(d, x)  # such an index cannot be told from a gap
    return indices, [x.new_empty(0) if index is None else index for index in indices]


@case("Index")
def index(d, name):
    x = d.tensor(d.shape(1, 5, empty=False), special=True)
    indices, passed = subscripts(d, x)
    return dict(self=x, indices=passed), lambda self, **_: torch.ops.aten.index(self, indices)


@case("IndexPutImpl")
def index_put(d, name):
    x = d.tensor(d.shape(1, 5, empty=False))
    chosen, passed = subscripts(d, x)
    values = d.tensor(d.narrower(torch.ops.aten.index(x, chosen).shape), [x.dtype])
    given = dict(self=x, indices=passed, values=values, accumulate=d.flag(), unsafe=d.flag())
    return given, lambda self, values, accumulate, **_: torch.ops.aten.index_put(
        self, chosen, values, accumulate
    )


@case("ScatterNdUpdate")
def scatter_nd(d, name):
    x, rows = d.tensor(d.shape(1, 5, empty=False)), [d.randint(0, 4), d.randint(1, 3)]
    columns = [d.integers(rows, 0, size) for size in x.shape[: d.randint(1, x.dim())]]
    indices = torch.stack(columns, -1).to(d.choice(INDICES))
    updates = d.tensor([*rows, *x.shape[len(columns) :]], [x.dtype])
    given = dict(self=x, indices=indices, updates=updates)
    return given, lambda self, updates, **_: self.index_put(columns, updates)


@case("Take", "InplacePut")
def flat(d, name):
    x = d.tensor(d.shape(empty=False))
    index = d.integers(d.shape(0, 3), -x.numel(), x.numel())
    if name == "Take":
        return dict(self=x, index=index), lambda self, index: self.take(index)
    source = d.tensor([index.numel()], [x.dtype])
    given = dict(self=x, index=index, source=source, accumulate=d.flag())
    return given, lambda self, **rest: self.put(**rest)


@case("InplaceMaskedScatter")
def masked_scatter(d, name):
    x = d.tensor(special=True)
    mask = d.tensor(d.narrower(x.shape), [torch.bool])
    source = d.tensor([int(mask.expand(x.shape).sum()) + d.randint(0, 2)], [x.dtype])
    return dict(self=x, mask=mask, source=source), lambda self, **rest: self.masked_scatter(**rest)


@case("InplaceFillDiagonal")
def fill_diagonal(d, name):
    shape = d.choice([[d.randint(0, 30), d.randint(1, 9)], [d.randint(1, 4)] * 3])
    x = d.tensor(shape)
    given = dict(self=x, fillValue=d.scalar([x.dtype]), wrap=d.flag())
    return given, lambda self, fillValue, wrap: self.fill_diagonal_(fillValue, wrap)


unary("Trace", lambda d, x: {}, lambda x: x.diagonal().sum(), ANY, (2, 2))


@case("OneHot")
def one_hot(d, name):
    classes, dtype = d.randint(1, 40), d.choice(NUMBERS)
    x = d.integers(d.shape(0, 3)[:2], 0, classes, d.choice(INDICES))
    axis = d.randint(-x.dim() - 1, x.dim())
    values = dict(onValue=d.tensor([1], [dtype]), offValue=d.tensor([1], [dtype]))

    def expect(onValue, offValue, **_):
        is_on = x.unsqueeze(-1) == torch.arange(classes)
        return torch.where(is_on, onValue, offValue).movedim(-1, axis)

    return dict(self=x, numClasses=classes, axis=axis, **values), expect


@case("ScatterReduce")
def scatter_reduce(d, name):
    x = d.integers(d.shape(1, empty=False), 0, 4, d.choice(NUMBERS))
    dim, reduce = d.axis(x), d.randint(1, 5)
    shape = [d.randint(1, size) for size in with_axis(x, dim, 5)]
    index, src = d.integers(shape, 0, x.shape[dim]), d.integers(shape, 0, 3, x.dtype)
    given = dict(self=x, dim=dim, index=index, src=src, reduce=reduce, includeSelf=d.flag())
    kind = [None, "sum", "prod", "amax", "amin", "mean"][reduce]
    return given, lambda self, src, includeSelf, **_: self.scatter_reduce(
        dim, index, src, kind, include_self=includeSelf
    )


@case("CoalesceSparse")
def coalesce(d, name):
    count = d.randint(2, 60)
    indices = d.integers([count, 2], 0, 5, torch.int32)
    values = d.tensor([count, *d.choice([[], [3]])], [*FLOATS, torch.int32])
    distinct, labels = (indices[:, 0] * 5 + indices[:, 1]).unique(return_inverse=True)

    def expect(values, **_):
        shape = [5, 5, *values.shape[1:]]
        sparse = torch.sparse_coo_tensor(indices.T, values, shape, check_invariants=True).coalesce()
        return sparse.indices().T.int(), sparse.values()

    given = dict(uniqueLen=distinct, uniqueIndices=labels.int(), indices=indices, values=values)
    return given, expect


@case("ChunkCat")
def chunk_cat(d, name):
    lead, dtype = d.choice([[], [], [2]]), d.choice(FLOATS)
    shapes = [d.shape(1, 3, empty=False) for _ in range(d.randint(1, 4))]
    given = dict(tensors=[d.tensor(lead + shape, [dtype]) for shape in shapes])
    return dict(given, dim=len(lead), numChunks=d.randint(1, 4)), lambda **a: torch._chunk_cat(
        *a.values()
    )


@case("RepeatInterleave", "RepeatInterleaveWithDim", "RepeatInterleaveInt")
def repeat_interleave(d, name):
    x = d.tensor(d.shape(1))
    dim = d.axis(x) if name.endswith("Dim") else None
    count = x.numel() if dim is None else x.shape[dim]
    repeats = d.integers(d.choice([[], [1], [count], [count]]), 0, 4, d.choice(INDICES))
    size = int(repeats.expand(count).sum()) if count else 0
    if name.endswith("Int"):
        repeats = d.randint(0, 3)
        size = repeats * count
    given = dict(self=x, repeats=repeats, dim=dim, outputSize=size)
    return given, lambda self, **_: self.repeat_interleave(repeats, dim)


@case("RepeatInterleaveTensor")
def repeat_positions(d, name):
    repeats = d.integers(d.shape(1, 1), 0, 4, d.choice(INDICES))
    given = dict(repeats=repeats, outputSize=int(repeats.sum()))
    return given, lambda repeats, **_: torch.repeat_interleave(repeats)


@case("RepeatInterleaveGrad")
def repeat_gradient(d, name):
    x = d.tensor(d.shape(1, 4, empty=False), FLOATS)
    dim = d.axis(x)
    repeats = d.integers([x.shape[dim]], 0, 4)
    grad = d.tensor(with_axis(x, dim, int(repeats.sum())), [x.dtype])

    def expect(grad, **_):
        leaf = x.to(grad.dtype, copy=True).requires_grad_()
        return torch.autograd.grad(leaf.repeat_interleave(repeats, dim), leaf, grad)[0]

    return dict(grad=grad, repeats=repeats, dim=dim), expect


@case("NonzeroV2")
def nonzero_columns(d, name):
    x = d.tensor(special=True)
    room = torch.zeros(x.dim(), math.prod(x.shape), dtype=torch.int64)
    return dict(self=x, out=room), lambda self, **_: self.nonzero().T


@case("InplaceScatterUpdate")
def write_runs(d, name):
    x, axis = d.tensor([d.randint(1, 3), 4, 6, 5]), d.choice([1, -2, -1])
    length = d.randint(1, 3)
    given = dict(self=x, indices=d.integers(x.shape[:1], 0, x.shape[axis] - length + 1), axis=axis)

    def expect(self, indices, updates, axis):
        for member, start, update in zip(self.split(1), indices, updates.split(1)):
            member.narrow(axis, start, length).copy_(update)
        return self

    return dict(given, updates=d.tensor(x.narrow(axis, 0, length).shape, [x.dtype])), expect
