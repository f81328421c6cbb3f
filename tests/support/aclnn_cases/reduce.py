"""Reductions and order."""

import math

import torch

from support.aclnn_cases.draw import (
    FLOATS,
    NUMBERS,
    along_axis,
    case,
    unary,
)


def over_axes(d, x):
    return dict(dim=d.axes(x), keepDim=d.flag())


@case("ReduceSum", "Mean", "Prod", "ProdDim", "Cumsum", "Cumprod", "ReduceNansum")
def accumulate(d, name):
    x = d.tensor(dtypes=FLOATS if name == "Mean" else NUMBERS, special=name == "ReduceNansum")
    if "prod" in name.lower():  # mostly ones, so that nothing overflows
        x = torch.where(d.integers(x.shape, 0, x.numel() // 3 + 1) == 0, x, torch.ones_like(x))
    wider = [torch.float32, torch.float64] if x.is_floating_point() else [torch.int64]
    dtype = d.choice([x.dtype, *([torch.complex128] if x.is_complex() else wider)])
    choose = over_axes if name in ("ReduceSum", "ReduceNansum", "Mean") else along_axis
    axes = {} if name == "Prod" else choose(d, x)
    function = getattr(torch, name.removeprefix("Reduce").removesuffix("Dim").lower())
    given = [axes["dim"]] if name.startswith("Cum") else axes.values()

    def expect(self, **_):
        was_widened = self.dtype != x.dtype
        return function(self, *given, dtype=self.dtype if was_widened else dtype)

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


@case("LinalgVectorNorm")
def vector_norm(d, name):
    x = d.tensor(d.shape(empty=False), FLOATS)
    p, dim, keep = with_order(d, x).values()
    dtype = d.choice([x.dtype, torch.promote_types(x.dtype, torch.float32), torch.float64])

    def expect(self, **_):
        chosen = torch.promote_types(self.dtype, dtype)
        return torch.linalg.vector_norm(self, p, dim, keep, dtype=chosen)

    return dict(self=x, ord=p, dim=dim, keepDim=keep, dtype=dtype), expect


def extremes(x, dim, keep):
    return x.amin(dim, keep), x.amax(dim, keep)


def log_sum_exp(x, dim, keep):
    return x.logsumexp(dim or list(range(max(x.dim(), 1))), keep)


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
    unary(
        f"Cum{name}", lambda d, x: dict(dim=d.axis(x)), getattr(torch, f"cum{name}"), special=True
    )
unary("Aminmax", over_axes, extremes, **options)
unary("AminmaxDim", along_axis, extremes, **options)
unary("AminmaxAll", lambda d, x: {}, torch.aminmax, **options)
unary("LogSumExp", over_axes, log_sum_exp, special=True)
unary("StdMeanCorrection", with_correction, spread(torch.std_mean), FLOATS, empty=False)
unary("VarMean", with_correction, spread(torch.var_mean), FLOATS, empty=False)
unary("All", over_axes, truth(torch.all))
unary("Any", over_axes, truth(torch.any))
unary("Norm", with_order, torch.linalg.vector_norm, FLOATS, empty=False)
unary("Std", with_correction, spread(torch.std), FLOATS, empty=False)
unary("VarCorrection", with_correction, spread(torch.var), FLOATS, empty=False)
unary("Sort", sorting, sort, special=True)
unary("Argsort", sorting, lambda *a: sort(*a)[1], special=True)
unary("Topk TopkV2", top, sort, NUMBERS, special=True)
