"""Medians, searching and counting."""

import torch

from support.aclnn_cases.draw import (
    ANY,
    FLOATS,
    INTEGERS,
    NUMBERS,
    along_axis,
    case,
    unary,
)


def kth(d, x):
    given = along_axis(d, x)
    return dict(k=d.randint(1, x.shape[given["dim"]] if x.dim() else 1), **given)


def kth_of_stable_sort(x, k, dim, keep):
    """PyTorch does not say which of equal elements kthvalue gives."""
    results = (t.unsqueeze(0) if t.dim() == 0 else t for t in x.sort(stable=True, dim=dim))
    shape = x.kthvalue(k, dim, keep).values.shape
    return tuple(t.narrow(dim, k - 1, 1).reshape(shape) for t in results)


def median_of_numbers(x, dim, keep):
    """PyTorch does not say which NaN stands for a row that has nothing else."""
    values, indices = x.nanmedian(dim, keep)
    middle = (x.shape[dim] - 1) // 2 if x.dim() else 0
    return values, torch.where(values.isnan(), middle, indices)


OPTIONS = dict(dtypes=NUMBERS, empty=False, special=True)
unary("Kthvalue", kth, kth_of_stable_sort, **OPTIONS)
unary("Median", lambda d, x: {}, torch.median, **OPTIONS)
unary("NanMedian", lambda d, x: {}, torch.nanmedian, **OPTIONS)
unary("MedianDim", along_axis, torch.median, **OPTIONS)
unary("NanMedianDim", along_axis, median_of_numbers, **OPTIONS)


@case("SearchSorted", "SearchSorteds", "Bucketize")
def search(d, name):
    x = d.tensor(dtypes=NUMBERS, special=True)
    batch = x.shape[:-1] if name == "SearchSorted" and d.flag() else []
    sequence = d.tensor([*batch, d.choice([0, 1, 9, 40])], d.choice([[x.dtype], NUMBERS]))
    options = dict(outInt32=d.flag(), right=d.flag())
    sorter = None if name == "Bucketize" else d.maybe(sequence.argsort())
    if sorter is None:
        sequence = sequence.sort().values

    def expect(self, **_):
        flags = dict(out_int32=options["outInt32"], right=options["right"])
        return torch.searchsorted(
            sequence, x if torch.is_tensor(self) else self, **flags, sorter=sorter
        )

    x = d.scalar() if name == "SearchSorteds" else x
    given = dict(self=x, sortedSequence=sequence, boundaries=sequence, sorter=sorter, **options)
    return given, expect


@case("IsInScalarTensor", "IsInTensorScalar")
def is_in(d, name):
    pair = d.tensor(dtypes=NUMBERS), d.scalar()
    element, tests = pair if name == "IsInTensorScalar" else reversed(pair)
    given = dict(element=element, testElement=tests, testElements=tests, invert=d.flag())
    return given, lambda invert, **_: torch.isin(element, tests, invert=invert)


@case("Histc")
def histogram(d, name):
    low, high = d.choice([(0, 0), (-2, 2), (-1.0, 3.0), (0.5, 1.0)])
    x = d.tensor(dtypes=[torch.float32, torch.float64], special=low != high)
    if low == high:  # ends that make the edges exact
        x = torch.cat([x.flatten(), x.new_tensor([-4, 4])])
    given = dict(self=x, bins=d.choice([1, 4, 7, 100]), min=low, max=high)
    return given, lambda self, **rest: self.histc(**rest)


@case("Bincount")
def bincount(d, name):
    x = d.integers(d.shape(1, 1, empty=False), 0, 30, d.choice(INTEGERS))
    given = dict(self=x, weights=d.maybe(d.tensor(x.shape, FLOATS)), minlength=d.randint(0, 40))
    return given, lambda self, **rest: self.bincount(**rest)


@case("Unique", "Unique2", "UniqueDim", "UniqueConsecutive")
def unique(d, name):
    has_dim = name == "UniqueDim" or (name == "UniqueConsecutive" and d.flag())
    shape = [d.randint(1, 4) for _ in range(d.randint(1, 3))] if has_dim else d.shape()
    dim = d.randrange(-len(shape), len(shape)) if has_dim else None
    if has_dim:
        shape[dim] = d.choice([1, 9, 200])
    x = d.integers(shape, 0, 2, d.choice(ANY)) if has_dim or d.flag() else d.tensor(shape)
    wants_inverse, wants_counts = (name == "UniqueDim" or d.flag() for _ in range(2))
    nothing = torch.zeros(0, dtype=torch.int64)

    def expect(self, **_):
        function = torch.unique_consecutive if name == "UniqueConsecutive" else torch.unique
        values, inverse, counts = function(self, return_inverse=True, return_counts=True, dim=dim)
        results = values, inverse if wants_inverse else nothing, counts if wants_counts else nothing
        return results[:2] if name == "Unique" else results

    room = x.shape[dim] if has_dim else x.numel()
    given = dict(
        self=x,
        sorted=d.flag(),
        returnInverse=wants_inverse,
        returnCounts=wants_counts,
        dim=dim if has_dim else 1000,
        out=x.new_zeros(x.shape if has_dim else [room]),
        countsOut=torch.zeros(room * wants_counts, dtype=torch.int64),
    )
    return given, expect
