"""Elementwise."""

import torch
import torch.nn.functional as F

from hostcann.aclnn import OPERATORS
from support.aclnn_cases.draw import (
    ANY,
    FLOATS,
    NUMBERS,
    WHOLE,
    case,
)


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
    is_whole = not is_float(exponent) and not torch.as_tensor(exponent).is_complex()
    a["exponent"] = abs(exponent) % 4 if is_whole else exponent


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
        Log2 Reciprocal Rsqrt Sigmoid Sin Sinh Sqrt Tan Tanh IsFinite IsInf IsNegInf IsPosInf
        Maximum Minimum Atan2""".split():
    elementwise(name, getattr(torch, name.lower()), special=True)
elementwise("Sign", torch.sgn, special=True)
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
elementwise("ClampMin", torch.clamp_min, NUMBERS, special=True)
elementwise("ClampMax", torch.clamp_max, NUMBERS, special=True)
elementwise("ClampMinTensor", torch.clamp_min, special=True)
elementwise("ClampMaxTensor", torch.clamp_max, special=True)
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
