"""What the cases are written with."""

import math
import random

import torch

NARROW = [torch.float32, torch.float16, torch.bfloat16]
FLOATS = [*NARROW, torch.float64]
INDICES = [torch.int32, torch.int64]
INTEGERS = [*INDICES, torch.int8, torch.uint8, torch.int16]
NUMBERS = FLOATS + INTEGERS
WHOLE = [*INTEGERS, torch.bool]
ANY = FLOATS + WHOLE
CASES = {}


class Nibbles(torch.Tensor):
    """An int8 matrix that goes to the device as int4."""


class Words(torch.Tensor):
    """A dense int32 matrix that holds int4, and so keeps its strides on the device."""


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.generator = torch.Generator().manual_seed(self.getrandbits(32))

    def flag(self):
        return self.random() < 0.5

    def shape(self, least_rank=0, most_rank=8, empty=True):
        rank = min(max(self.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8]), least_rank), most_rank)
        dims = [self.randint(1, 5 if rank < 5 else 2) for _ in range(rank)]
        if dims and self.random() < 0.4:  # long enough for vectors, chunks or threads
            long = self.choice([17, 64, 130, 1100, 40000 // math.prod(dims)])
            dims[self.choice([-1, self.randrange(rank)])] = long
        if dims and empty and self.random() < 0.06:
            dims[self.randrange(rank)] = 0
        return dims

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        if self.flag():
            return list(shape)
        return [d if self.flag() else 1 for d in shape[self.randint(0, len(shape)) :]]

    def axis(self, x):
        return self.randrange(-max(x.dim(), 1), max(x.dim(), 1))

    def axes(self, x):
        chosen = self.sample(range(x.dim()), self.randint(0, x.dim()))
        return [axis - x.dim() * self.flag() for axis in chosen]

    def integers(self, shape, low, high, dtype=torch.int64):
        return torch.randint(low, high, shape, generator=self.generator).to(dtype)

    def tensor(self, shape=None, dtypes=ANY, special=False):
        """Values that every type holds exactly, so that ties and steps agree."""
        shape, dtype = self.shape() if shape is None else shape, self.choice(dtypes)
        if not dtype.is_floating_point:
            signed = dtype not in (torch.uint8, torch.bool)
            return self.integers(shape, -9 * signed, 2 if dtype == torch.bool else 10, dtype)
        x = self.integers(shape, -64, 65, dtype) / 16
        for value in (math.nan, math.inf, -math.inf) if special and self.flag() else ():
            x[self.integers(shape, 0, 20) == 0] = value
        return x

    def normal(self, shape=None, dtypes=FLOATS):
        shape = self.shape() if shape is None else shape
        return torch.randn(shape, generator=self.generator).to(self.choice(dtypes))

    def like(self, x, shape=None):
        return self.normal(x.shape if shape is None else shape, [x.dtype])

    def scalar(self, dtypes=ANY):
        dtype = self.choice(dtypes)
        return self.randint(-12, 12) / 4 if dtype.is_floating_point else self.randint(0, 5)

    def maybe(self, value):
        return value if self.flag() else None


def case(*names):
    def register(function):
        CASES.update(dict.fromkeys(names, function))
        return function

    return register


def unary(names, choose, function, dtypes=ANY, ranks=(0, 8), empty=True, special=False):
    """`choose` gives the arguments after self, and `function` takes them all in that order."""

    @case(*names.split())
    def draw(d, name):
        x = d.tensor(d.shape(*ranks, empty), dtypes, special)
        return dict(self=x, **choose(d, x)), lambda **given: function(*given.values())


def with_axis(x, dim, *sizes):
    return [*x.shape[: dim % x.dim()], *sizes, *x.shape[dim % x.dim() + 1 :]]


def along_axis(d, x):
    return dict(dim=d.axis(x), keepDim=d.flag())
