"""Random arguments for every aclnn operator, and what PyTorch makes of them.

A case takes a Draw and the operator's name. It gives the inputs, and a function from them to
every written argument in order. An in-place form uses the case of its plain form.
"""

import math
import random

import torch
import torch.nn.functional as F

from hostcann.aclnn import OPERATORS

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


# ---- Elementwise ----


def elementwise(names, function, dtypes=ANY, adjust=None, special=False):
    @case(*names.split())
    def draw(d, name):
        shape, family = d.shape(), [d.choice(dtypes)] if d.flag() else dtypes
        arguments = {}
        for p in OPERATORS[name]:
            if p.kind == "tensor" and p.role != ">":
                arguments[p.name] = d.tensor(d.narrower(shape), family, special)
            elif p.kind == "scalar":
                arguments[p.name] = d.scalar(dtypes)
        if adjust:
            adjust(d, arguments)
        return arguments, lambda **given: function(*given.values())


def is_float(x):
    return x.is_floating_point() if torch.is_tensor(x) else isinstance(x, float)


def whole_alpha(d, a):
    if not any(is_float(x) for key, x in a.items() if key != "alpha"):
        a["alpha"] = d.randint(0, 3)


def nonzero_divisor(d, a):
    key = "other" if "other" in a else "tensor2"
    a[key] = a[key] + (a[key] == 0)


def with_mode(d, a):
    nonzero_divisor(d, a)
    a["mode"] = d.randrange(3)


def small_exponent(d, a):
    exponent = a["exponent"]
    a["exponent"] = abs(exponent) % 4 if not is_float(exponent) else exponent


def one_type(d, a):
    for key, x in a.items():
        a[key] = x.to(a["self"].dtype) if torch.is_tensor(x) else x


def same_category(d, a):
    one_type(d, a)
    for key, x in a.items():
        if not torch.is_tensor(x):
            a[key] = d.scalar([a["self"].dtype])


def drop_a_bound(d, a):
    if d.flag():
        a[d.choice(["min", "max"])] = None


for name in """Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Erfc Exp Exp2 Expm1 Log Log10 Log1p
        Log2 Reciprocal Rsqrt Sigmoid Sign Sin Sinh Sqrt Tan Tanh IsFinite IsInf IsNegInf IsPosInf
        Maximum Minimum Atan2""".split():
    elementwise(name, getattr(torch, name.lower()), special=True)
for name in "Abs Ceil Floor Neg Relu Round Trunc".split():
    elementwise(name, getattr(torch, name.lower()), NUMBERS, special=True)
for name in "Gelu Hardsigmoid Hardswish Mish Silu".split():
    elementwise(name, getattr(F, name.lower()), FLOATS)
for name in "Eq Ne Gt Ge Lt Le".split():
    elementwise(f"{name}Tensor {name}Scalar", getattr(torch, name.lower()), special=True)
for name in "And Or Xor".split():
    elementwise(f"Logical{name}", getattr(torch, f"logical_{name.lower()}"))
    bitwise = getattr(torch, f"bitwise_{name.lower()}")
    elementwise(f"Bitwise{name}Tensor Bitwise{name}Scalar", bitwise, WHOLE)
elementwise("BitwiseNot", torch.bitwise_not, WHOLE)
elementwise("LogicalNot", torch.logical_not)
elementwise("Elu", torch.ops.aten.elu, FLOATS)
elementwise("LeakyRelu", F.leaky_relu, FLOATS)
elementwise("Softplus", F.softplus, FLOATS, lambda d, a: a.update(beta=d.choice([0.5, 1, 2])))
elementwise("Threshold", F.threshold, NUMBERS, same_category, special=True)
elementwise("Hardtanh", torch.clamp, NUMBERS, same_category)
elementwise("Add Adds", lambda x, y, alpha: torch.add(x, y, alpha=alpha), NUMBERS, whole_alpha)
elementwise("Sub Subs", lambda x, y, alpha: torch.sub(x, y, alpha=alpha), NUMBERS, whole_alpha)
elementwise("Rsub Rsubs", lambda x, y, alpha: torch.rsub(x, y, alpha=alpha), NUMBERS, whole_alpha)
elementwise("Mul Muls", torch.mul, special=True)
elementwise("Div Divs", torch.div, special=True)
elementwise(
    "DivMod DivMods",
    lambda x, y, mode: torch.div(x, y, rounding_mode=[None, "trunc", "floor"][mode]),
    NUMBERS,
    with_mode,
)
elementwise("FloorDivide FloorDivides", torch.floor_divide, NUMBERS, nonzero_divisor)
elementwise("FmodTensor FmodScalar", torch.fmod, NUMBERS, nonzero_divisor)
elementwise(
    "RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor",
    torch.remainder,
    NUMBERS,
    nonzero_divisor,
)
elementwise("PowTensorTensor PowTensorScalar PowScalarTensor", torch.pow, NUMBERS, small_exponent)
elementwise("Addcmul", lambda x, y, z, v: torch.addcmul(x, y, z, value=v), NUMBERS, whole_alpha)
elementwise("Addcdiv", lambda x, y, z, v: torch.addcdiv(x, y, z, value=v), FLOATS, nonzero_divisor)
elementwise("Clamp ClampTensor", torch.clamp, NUMBERS, drop_a_bound, special=True)
elementwise("ClampMin ClampMinTensor", torch.clamp_min, NUMBERS, special=True)
elementwise("ClampMax ClampMaxTensor", torch.clamp_max, NUMBERS, special=True)
elementwise("SWhere", torch.where, ANY, lambda d, a: a.update(condition=a["condition"] > 0))


def gelu(x, approximate):
    return F.gelu(x, approximate=["none", "tanh"][approximate])


elementwise("GeluV2", gelu, FLOATS, lambda d, a: a.update(approximate=d.randrange(2)))


@case("Prelu")
def prelu(d, name):
    x = d.normal()
    weight = d.like(x, [x.shape[1] if x.dim() > 1 and d.flag() else 1])
    return dict(self=x, weight=weight), lambda self, weight: F.prelu(self, weight)


@case("SwiGlu", "GeGluV3")
def gated(d, name):
    half = d.normal(d.shape(1))
    dim, approximate, left = d.axis(half), d.randrange(2), d.flag()

    def expect(self, **_):
        a, b = self.tensor_split(2, dim)
        gate = gelu(a if left else b, approximate)
        return F.silu(a) * b if name == "SwiGlu" else (gate * (b if left else a), gate)

    x = torch.cat([half, d.like(half)], dim)
    return dict(self=x, dim=dim, approximate=approximate, activateLeft=left), expect


@case("InplaceMaskedFillScalar", "InplaceMaskedFillTensor")
def masked_fill(d, name):
    x = d.tensor(special=True)
    value = d.scalar([x.dtype]) if "Scalar" in name else d.tensor([], [x.dtype])
    mask = d.tensor(d.narrower(x.shape), [torch.bool])
    return dict(self=x, mask=mask, value=value), lambda self, **a: self.masked_fill(**a)


@case("Sum")
def sum_list(d, name):
    shape, dtype = d.shape(), d.choice(NUMBERS)
    terms = [d.tensor(d.narrower(shape), [dtype]) for _ in range(d.randint(1, 4))]
    return dict(tensors=terms), lambda tensors: sum(tensors[1:], tensors[0])


# ---- Filling, copying and layout ----


def unary(names, choose, function, dtypes=ANY, ranks=(0, 8), empty=True, special=False):
    """`choose` gives the arguments after self, and `function` takes them all in that order."""

    @case(*names.split())
    def draw(d, name):
        x = d.tensor(d.shape(*ranks, empty), dtypes, special)
        return dict(self=x, **choose(d, x)), lambda **given: function(*given.values())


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


def border(axes):
    return lambda d, x: dict(
        padding=[d.randrange(min(size, 9)) for size in x.shape[::-1][:axes] for _ in "lr"]
    )


def upsampling(d, x):
    return dict(outputSize=[d.choice([n, 2 * n, d.randint(1, 12)]) for n in x.shape[2:]])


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
for axes in (1, 2):
    for kind in ("Reflection", "Replication"):
        function = getattr(torch.ops.aten, f"{kind.lower()}_pad{axes}d")
        unary(f"{kind}Pad{axes}d", border(axes), function, FLOATS, (axes + 1, axes + 2), False)
unary("Tril", lambda d, x: dict(diagonal=d.randint(-4, 4)), torch.tril, ranks=(2, 8))
unary("Triu", lambda d, x: dict(diagonal=d.randint(-4, 4)), torch.triu, ranks=(2, 8))
unary(
    "UpsampleNearest2d",
    upsampling,
    lambda x, size: F.interpolate(x.float(), size).to(x.dtype),  # float64 rounds places otherwise
    FLOATS,
    (4, 4),
    False,
)


@case("Arange")
def arange(d, name):
    dtype = d.choice([torch.float32, torch.float64, *INDICES])
    start, step = d.scalar([dtype]), d.scalar([dtype]) or -2
    end = start + step * d.choice([0, 1, 7, 1200]) + (step > 0) * d.randrange(2)
    return dict(start=start, end=end, step=step), lambda **a: torch.arange(**a, dtype=dtype)


@case("Eye")
def eye(d, name):
    dtype = d.choice(ANY)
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


# ---- Indexing ----


def with_axis(x, dim, *sizes):
    return [*x.shape[: dim % x.dim()], *sizes, *x.shape[dim % x.dim() + 1 :]]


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
unary("GatherV2", picking(3), take, ranks=(1, 5), empty=False)
unary("Gather", element_index, lambda x, dim, i: x.gather(dim, i.long()), ANY, (1, 8), False)


@case("Embedding")
def embedding(d, name):
    weight = d.tensor([d.randint(1, 50), d.randint(1, 70)])
    indices = d.integers(d.shape(0, 3)[:2], 0, len(weight), d.choice(INDICES))
    return dict(weight=weight, indices=indices), lambda weight, indices: weight[indices.long()]


@case("IndexAdd", "IndexCopy", "IndexFillTensor")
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
    given = dict(self=x, dim=dim, index=places, value=d.scalar([x.dtype]))
    return given, lambda self, value, **_: self.index_fill(dim, index, value)


@case("Scatter", "ScatterValue", "ScatterAdd")
def scatter(d, name):
    x = d.integers(d.shape(1, empty=False), 0, 4, d.choice(NUMBERS))
    dim, index = element_index(d, x).values()
    reduce = 1 if name == "ScatterAdd" else d.randrange(3)
    src = d.integers([size + d.flag() for size in index.shape], 0, 3, x.dtype)

    def expect(self, src, **_):
        src = src if torch.is_tensor(src) else torch.full(index.shape, src, dtype=self.dtype)
        if reduce == 0:
            return self.scatter(dim, index.long(), src)
        return self.scatter_reduce(dim, index.long(), src, ["sum", "prod"][reduce - 1])

    src = d.randint(0, 2) if name == "ScatterValue" else src
    return dict(self=x, dim=dim, index=index, src=src, reduce=reduce), expect


# ---- Reductions and order ----


def over_axes(d, x):
    return dict(dim=d.axes(x), keepDim=d.flag())


def along_axis(d, x):
    return dict(dim=d.axis(x), keepDim=d.flag())


@case("ReduceSum", "Mean", "Prod", "ProdDim", "Cumsum")
def accumulate(d, name):
    x = d.tensor(dtypes=FLOATS if name == "Mean" else NUMBERS)
    if name.startswith("Prod"):  # mostly ones, so that nothing overflows
        x = torch.where(d.integers(x.shape, 0, x.numel() // 3 + 1) == 0, x, torch.ones_like(x))
    wider = [torch.float32, torch.float64] if x.is_floating_point() else [torch.int64]
    dtype = d.choice([x.dtype, *wider])
    axes = (
        {} if name == "Prod" else (over_axes if name in ("ReduceSum", "Mean") else along_axis)(d, x)
    )
    function = dict(ReduceSum=torch.sum, Mean=torch.mean, Cumsum=torch.cumsum).get(name, torch.prod)
    given = [axes["dim"]] if name == "Cumsum" else axes.values()

    def expect(self, **_):
        was_widened = self.dtype != x.dtype
        return function(self, *given, dtype=torch.float64 if was_widened else dtype)

    return dict(self=x, dtype=dtype, **axes), expect


def truth(function):
    return lambda x, dim, keep: function(x, dim or list(range(x.dim())), keep).bool()


def spread(function):
    return lambda x, dim, keep, correction: function(
        x, dim or None, correction=correction, keepdim=keep
    )


def with_correction(d, x):
    return dict(over_axes(d, x), correction=d.randrange(2))


def with_order(d, x):
    return dict(p=d.choice([0, 1, 2, 2, 3, 0.5, math.inf, -math.inf]), **over_axes(d, x))


def top(d, x):
    dim = d.axis(x)
    size = x.shape[dim] if x.dim() else 1
    k = d.choice([min(size, 3), d.randint(x.dim() == 0, size)])
    return dict(dim=dim, descending=d.flag(), k=k, sorted=d.flag())


def sort(x, dim, descending, k=None, *_):
    results = torch.sort(x, stable=True, dim=dim, descending=descending)
    return tuple(t if k is None or x.dim() == 0 else t.narrow(dim, 0, k) for t in results)


def sorting(d, x):
    return dict(dim=d.axis(x), descending=d.flag())


for name in ("max", "min"):
    options = dict(dtypes=NUMBERS, empty=False, special=True)
    unary(f"A{name}", over_axes, getattr(torch, f"a{name}"), **options)
    unary(name.title(), lambda d, x: {}, getattr(torch, name), **options)
    unary(f"Arg{name.title()}", along_axis, getattr(torch, f"arg{name}"), **options)
    unary(f"{name.title()}Dim", along_axis, getattr(torch, name), **options)
unary("All", over_axes, truth(torch.all))
unary("Any", over_axes, truth(torch.any))
unary("Norm", with_order, torch.linalg.vector_norm, FLOATS, empty=False)
unary("Std", with_correction, spread(torch.std), FLOATS, empty=False)
unary("VarCorrection", with_correction, spread(torch.var), FLOATS, empty=False)
unary("Sort", sorting, sort, special=True)
unary("Argsort", sorting, lambda *a: sort(*a)[1], special=True)
unary("Topk", top, sort, NUMBERS, special=True)


# ---- Normalisation ----

unary("Softmax", lambda d, x: dict(dim=d.axis(x)), torch.softmax, FLOATS, special=True)
unary("LogSoftmax", lambda d, x: dict(dim=d.axis(x)), torch.log_softmax, FLOATS, special=True)


@case("SoftmaxCrossEntropyWithLogits")
def cross_entropy(d, name):
    x = d.normal(d.shape(2, 2, False))

    def expect(features, labels):
        return F.cross_entropy(features, labels, reduction="none"), features.softmax(1) - labels

    return dict(features=x, labels=d.like(x).softmax(1)), expect


def statistics(x, axes, eps):
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
    return mean, (variance + eps).rsqrt()


@case("LayerNorm", "RmsNorm", "AddRmsNorm")
def normalise_rows(d, name):
    x = d.normal(d.shape(1, empty=False))
    row = list(x.shape[d.randrange(x.dim()) :])
    row = row if name == "LayerNorm" or row[0] > 1 else row[-1:]
    axes, eps, wanted = list(range(-len(row), 0)), 0.01, d.flag()

    def layer_norm(self, weight, bias, **_):
        extras = statistics(self, axes, eps) if wanted else (None, None)
        return F.layer_norm(self, row, weight, bias, eps), *extras

    def rms_norm(self, gamma, other=None, **_):
        total = self if other is None else self + other
        rstd = (total.square().mean(axes, keepdim=True) + eps).rsqrt() if wanted else None
        return (F.rms_norm(total, row, gamma, eps), rstd, total)[: 2 + (other is not None)]

    if name == "LayerNorm":
        weight, bias = d.maybe(d.like(x, row)), d.maybe(d.like(x, row))
        return dict(self=x, normalizedShape=row, weight=weight, bias=bias, eps=eps), layer_norm
    other = d.like(x) if name == "AddRmsNorm" else None
    return dict(self=x, other=other, gamma=d.like(x, row), eps=eps), rms_norm


@case("GroupNorm")
def group_norm(d, name):
    n, group = d.randint(1, 3), d.randint(1, 4)
    x = d.normal([n, group * d.randint(2, 4), *d.shape(0, 2, False)])
    weight, bias = d.maybe(d.like(x, x.shape[1:2])), d.maybe(d.like(x, x.shape[1:2]))
    sizes = dict(N=n, C=x.shape[1], HxW=x[0, 0].numel(), group=group, eps=0.01)

    def expect(self, weight, bias, **_):
        return torch.native_group_norm(self.contiguous(), weight, bias, *sizes.values())

    return dict(self=x, weight=weight, bias=bias, **sizes), expect


@case("BatchNorm")
def batch_norm(d, name):
    x = d.normal([d.randint(2, 4), d.randint(1, 20), *d.shape(0, 3, False)[:2]])
    weight, bias, mean, variance = (d.like(x, x.shape[1:2]) for _ in range(4))
    given = dict(self=x, weight=d.maybe(weight), bias=d.maybe(bias), runningMean=mean)
    given.update(runningVar=variance.abs() + 0.5, training=d.flag(), momentum=0.25, eps=0.1)

    def expect(**a):
        y, *saved = torch.native_batch_norm(*a.values())
        return a["runningMean"], a["runningVar"], y, *(saved if a["training"] else [None] * 2)

    return given, expect


# ---- Products ----


def product_sizes(d):
    """Three sizes on both sides of each tile's edge. At most two are large."""
    sizes = [d.choice([0, *[1, 2, 5, 7, 33, 64, 70, 200, 1100] * 3]) for _ in range(2)]
    return d.sample([*sizes, d.choice([1, 4, 9, 70])], 3)


@case("Matmul", "Mm", "BatchMatMul", "Mv", "Dot", "Ger", "Addmm", "Baddbmm", "Gemm")
def product(d, name):
    m, k, n = product_sizes(d)
    batch = [d.randint(1, 3) for _ in range(d.randrange(3))]
    left, right = dict(
        Matmul=(d.choice([[k], [*d.narrower(batch), m, k]]), d.choice([[k], [*batch, k, n]])),
        BatchMatMul=([2, m, k], [2, k, n]),
        Baddbmm=([2, m, k], [2, k, n]),
        Mv=([m, k], [k]),
        Dot=([k], [k]),
        Ger=([m], [n]),
    ).get(name, ([m, k], [k, n]))
    dtype = d.choice([*FLOATS, *NARROW, torch.int32])
    a, b = d.tensor(left, [dtype]), d.tensor(right, [dtype])
    if "alpha" not in [p.name for p in OPERATORS[name]]:
        function = torch.outer if name == "Ger" else torch.matmul
        return dict(
            self=a, other=b, cubeMathType=d.randrange(5)
        ), lambda self, other, **_: function(self, other)
    flips = dict(transA=d.flag(), transB=d.flag()) if name == "Gemm" else {}
    a, b = (t.mT if flips.get(key) else t for t, key in ((a, "transA"), (b, "transB")))

    def expect(self, mat1, mat2, alpha, beta, transA=False, transB=False):
        function = torch.baddbmm if name == "Baddbmm" else torch.addmm
        factors = mat1.mT if transA else mat1, mat2.mT if transB else mat2
        return function(self, *factors, alpha=alpha, beta=beta)

    bias = d.tensor(d.narrower([*left[:-1], n]), [dtype])
    alpha, beta = (d.choice([1, d.scalar([dtype])]) for _ in range(2))
    return dict(self=bias, mat1=a, mat2=b, alpha=alpha, beta=beta, **flips), expect


@case("TransMatmulWeight")
def keep_weight(d, name):
    return dict(weight=d.normal(d.shape(2))), lambda weight: weight


@case("WeightQuantBatchMatmulV2")
def quantised_product(d, name):
    m, k, n = (max(size, 2) for size in product_sizes(d))
    group, limit = d.choice([0, 32, 32, 48]), d.choice([8, 128])
    x = d.normal([m, k], NARROW)
    weight = d.integers([k, n], -limit, limit, torch.int8)
    shape = [math.ceil(k / group), n] if group else d.choice([[n], [1], [1, n]])

    def expect(x, antiquantScale, antiquantOffset, bias, **_):
        def by_row(t):
            return t.repeat_interleave(group, 0)[:k] if group else t

        shifted = weight + (0 if antiquantOffset is None else by_row(antiquantOffset))
        return F.linear(x, (shifted * by_row(antiquantScale)).T, bias)

    given = dict(x=x, weight=weight.as_subclass(Nibbles) if limit == 8 else weight)
    given.update(antiquantScale=d.like(x, shape) / limit, antiquantOffset=d.maybe(d.like(x, shape)))
    return dict(given, bias=d.maybe(d.like(x, [n])), antiquantGroupSize=group), expect


@case("TriangularSolve")
def solve(d, name):
    size, batch = d.randint(1, 20), [d.randint(1, 3) for _ in range(d.randrange(3))]
    a = d.normal([*d.narrower(batch), size, size], [torch.float32, torch.float64]) / size
    b = d.like(a, [*d.narrower(batch), size, d.randint(1, 9)])
    flags = dict(upper=d.flag(), transpose=d.flag(), unitriangular=d.flag())

    def expect(self, A, upper, transpose, unitriangular):
        x = torch.linalg.solve_triangular(
            A.mT if transpose else A, self, upper=upper != transpose, unitriangular=unitriangular
        )
        return x, A.expand(*x.shape[:-1], size)

    return dict(self=b, A=a + 2 * torch.eye(size), **flags), expect


# ---- Windows ----


def window(d, axes):
    size = [d.randint(1, 3) for _ in range(axes)]
    given = dict(kernelSize=size, padding=[d.randint(0, s // 2) for s in size])
    given.update({key: [d.randint(1, 2) for _ in size] for key in ("stride", "dilation")})
    return given, [d.randint(5, 11) for _ in size]


def convolution_arguments(d):
    """Any that PyTorch allows: padding may exceed the kernel, and output padding the stride."""
    axes, transposed = d.randint(1, 3), d.flag()
    groups, ins, outs = d.choice([1, 1, 2, 3]), d.choice([1, 2, 5, 19]), d.choice([1, 3, 9, 40, 70])
    if d.random() < 0.25:  # depthwise
        groups, ins, outs = d.choice([2, 16, 21]), 1, d.choice([1, 1, 2])
    size, stride, dilation, padding = (
        [d.choice(options) for _ in range(axes)]
        for options in ([1, 2, 3, 3, 5][: 7 - axes], [1, 1, 2, 3], [1, 1, 2, 3], [0, 0, 1, 2, 4])
    )
    image, extra = [], []
    for k, s, spread, p in zip(size, stride, dilation, padding):
        reach = (k - 1) * spread + 1
        least = max(1, -(-(2 * p + 1 - reach) // s) + 1 if transposed else reach - 2 * p)
        image.append(least + d.randrange([40, 8, 3][axes - 1]))
        extra.append(d.randrange(max(s, spread)) if transposed else 0)
    x = d.normal([d.choice([0, *[1, 2, 3] * 6]), ins * groups, *image], FLOATS)
    weight = d.like(x, ([ins * groups, outs] if transposed else [outs * groups, ins]) + size)
    settings = dict(stride=stride, padding=padding, dilation=dilation, transposed=transposed)
    return x, weight, outs * groups, dict(settings, outputPadding=extra, groups=groups)


@case("Convolution")
def convolution(d, name):
    x, weight, channels, settings = convolution_arguments(d)
    given = dict(self=x, weight=weight, bias=d.maybe(d.like(x, [channels])), **settings)
    return given, lambda **a: without_onednn(torch.convolution, *a.values())


@case("ConvolutionBackward")
def convolution_backward(d, name):
    x, weight, channels, settings = convolution_arguments(d)
    y = torch.convolution(x.double(), weight.double(), None, *settings.values())
    mask = d.choice([[True] * 3, [True] * 3, [d.flag(), d.flag(), True], [True, False, False]])
    given = dict(gradOutput=d.like(x, y.shape), input=x, weight=weight, biasSizes=[channels])

    def expect(**a):
        gradients = without_onednn(torch.ops.aten.convolution_backward, *a.values())
        return tuple(g if wanted else None for g, wanted in zip(gradients, mask))

    return dict(given, **settings, outputMask=mask), expect


def without_onednn(function, *arguments):
    """PyTorch's own loops take every shape and type."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return function(*arguments)


@case("AvgPool2d", "MaxPool", "Im2col", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d")
def pool(d, name):
    given, image = window(d, 3 if name.endswith("3d") else 2)
    given.update(self=d.normal([2, d.randint(1, 20), *image][d.flag() :]), ceilMode=d.flag())
    given.update(countIncludePad=d.flag(), divisorOverride=d.choice([None, 3]))
    given.update(outputSize=[d.randint(1, 7) for _ in image])
    order = [p.name for p in OPERATORS[name] if p.name in given]
    function = dict(
        AvgPool2d=F.avg_pool2d,
        MaxPool=F.max_pool2d,
        Im2col=F.unfold,
        AdaptiveAvgPool2d=F.adaptive_avg_pool2d,
        AdaptiveAvgPool3d=F.adaptive_avg_pool3d,
    )[name]
    return given, lambda **a: function(*map(a.get, order))


# ---- Attention ----


@case("RotaryPositionEmbedding")
def rotary(d, name):
    shape = [d.randint(1, 4), d.randint(1, 9), d.randint(1, 4), d.choice([2, 16, 80])]
    x = d.normal(shape)
    table = [*d.narrower(shape[:-1]), shape[-1]]

    def expect(x, cos, sin, mode):
        a, b = (x[..., 0::2], x[..., 1::2]) if mode else x.chunk(2, -1)
        turned = torch.stack([-b, a], -1).flatten(-2) if mode else torch.cat([-b, a], -1)
        return x * cos + turned * sin

    return dict(x=x, cos=d.like(x, table), sin=d.like(x, table), mode=d.randrange(2)), expect


def to_layout(x, layout):
    return x if layout == "BNSD" else x.transpose(1, 2).flatten(2, 3 if layout == "BSH" else 2)


@case("FusedInferAttentionScoreV2")
def attention(d, name):
    batch, key_heads, width = d.randint(1, 2), d.randint(1, 2), d.choice([8, 40, 64, 80])
    heads, queries, keys = (
        key_heads * d.randint(1, 3),
        d.choice([1, 1, 3, 20, 200]),
        d.choice([1, 7, 64, 300, 600]),
    )
    q = d.normal([batch, heads, queries, width], NARROW)
    k, v = (d.like(q, [batch, key_heads, keys, size]) for size in (width, d.choice([width, 24])))
    bias = d.maybe(d.like(q, [d.choice([1, batch]), d.choice([1, heads]), queries, keys]))
    mask = d.maybe(d.integers([*d.choice([[], [batch], [batch, 1]]), queries, keys], 0, 4) == 0)
    layout, mode = d.choice(["BNSD", "BSND", "BSH", "BNSD_BSND"]), d.choice([0, 0, 1, 2, 3, 4])
    before, after, log_sums = d.choice([5, 150, 2**31]), d.choice([0, 9, 2**31]), d.flag()

    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * (mode > 2)
    hidden = ahead > 0 if mode in (2, 3) else (ahead > after) | (ahead < -before)
    if mode == 1 or (mode == 0 and (mask is None or queries == 1)):
        hidden = torch.zeros_like(hidden)
    if mode < 2 and mask is not None:
        hidden = hidden | (mask[:, None] if mask.dim() == 3 else mask)

    def expect(query, **_):
        q64, k64, v64 = (t.double().repeat_interleave(heads // t.shape[1], 1) for t in (q, k, v))
        scores = q64 @ k64.mT * 0.2 + (0 if bias is None else bias.double())
        scores = scores.masked_fill(hidden, -math.inf)
        y = to_layout(scores.softmax(-1).nan_to_num(0) @ v64, layout.split("_")[-1])
        log_sum = scores.logsumexp(-1, keepdim=True).float() if log_sums else None
        return y.to(query.dtype), log_sum

    query, key, value = (to_layout(t, layout.split("_")[0]) for t in (q, k, v))
    given = dict(query=query, key=[key], value=[value], pseShift=bias, attenMask=mask)
    given.update(numHeads=heads, numKeyValueHeads=key_heads, scaleValue=0.2, inputLayout=layout)
    given.update(preTokens=before, nextTokens=after, sparseMode=mode, softmaxLseFlag=log_sums)
    return given, expect
