"""The Foreach family. Each member is judged by PyTorch's operator for one tensor."""

import re

import torch

from hostcann.aclnn import OPERATORS
from support.aclnn_cases.draw import ANY, FLOATS, case

WITH_INTEGERS = [*FLOATS, torch.int32]
ROUNDINGS = {1: torch.round, 2: torch.floor, 3: torch.ceil, 5: torch.trunc, 7: torch.frac}


def draw_list(d, dtypes):
    dtype = d.choice(dtypes)
    return [d.tensor(d.shape(0, 3), [dtype]) for _ in range(d.randint(1, 3))]


def draw_number(d, dtype):
    """Not 0, since it may be a divisor, nor negative, since it may be an integer's exponent."""
    return d.randint(1, 8) / 4 if dtype.is_floating_point else d.randint(1, 3)


def draw_argument(d, parameter, xs):
    dtype = xs[0].dtype
    if parameter.kind == "tensors":
        return [d.tensor(x.shape, [dtype]).abs() % 3 + 1 for x in xs]
    if parameter.name == "scalars":
        numbers = [draw_number(d, dtype) for _ in xs]
        return numbers if parameter.kind == "scalars" else torch.tensor(numbers, dtype=dtype)
    number = draw_number(d, dtype)
    return number if parameter.kind == "scalar" else torch.tensor(number, dtype=dtype)


def member_of(key, value, i):
    if isinstance(value, list):
        return value[i]
    if torch.is_tensor(value):
        return (value[i] if key == "scalars" else value).item()
    return value


def foreach(stem, function, dtypes):
    pattern = re.compile(f"Foreach{stem}(Scalar|List|ScalarList|ScalarAndTensor)?(V2)?")

    @case(*filter(pattern.fullmatch, OPERATORS))
    def draw(d, name):
        xs = draw_list(d, dtypes)
        inputs = [p for p in OPERATORS[name] if not p.role]
        arguments = {p.name: xs if p.name == "x" else draw_argument(d, p, xs) for p in inputs}

        def expect(**given):
            return [
                function(*(member_of(*pair, i) for pair in given.items())) for i in range(len(xs))
            ]

        return arguments, expect


for stem in """Acos Asin Atan Cos Cosh Erf Erfc Exp Expm1 Log Log10 Log1p Log2 Reciprocal Sigmoid
        Sin Sinh Sqrt Tan Tanh Div Lerp""".split():
    foreach(stem, getattr(torch, stem.lower()), FLOATS)
for stem in "Abs Neg Sign Mul Pow".split():
    foreach(stem, getattr(torch, stem.lower()), WITH_INTEGERS)
foreach("Add", lambda x, y, alpha=1: torch.add(x, y, alpha=alpha), WITH_INTEGERS)
foreach("Sub", lambda x, y, alpha=1: torch.sub(x, y, alpha=alpha), WITH_INTEGERS)
foreach("Maximum", torch.clamp_min, WITH_INTEGERS)
foreach("Minimum", torch.clamp_max, WITH_INTEGERS)
foreach("Addcmul", lambda x, y, z, value: torch.addcmul(x, y, z, value=value), WITH_INTEGERS)
foreach("Addcdiv", lambda x, y, z, value: torch.addcdiv(x, y, z, value=value), FLOATS)


@case("ForeachRoundOffNumber", "ForeachRoundOffNumberV2")
def round_off(d, name):
    mode = d.choice(list(ROUNDINGS))
    given = mode if name.endswith("V2") else torch.tensor(mode, dtype=torch.int8)
    return dict(x=draw_list(d, FLOATS), mode=given), lambda x, **_: [*map(ROUNDINGS[mode], x)]


@case("ForeachNorm")
def norm(d, name):
    arguments = dict(x=draw_list(d, FLOATS), p=d.choice([1, 2.0]))
    return arguments, lambda x, p: [torch.linalg.vector_norm(member, p) for member in x]


@case("ForeachCopy")
def copy(d, name):
    xs = draw_list(d, ANY)
    dtype = d.choice([xs[0].dtype, torch.float32])
    return dict(x=xs), lambda **_: [x.to(dtype) for x in xs]


@case("ForeachZeroInplace")
def zero(d, name):
    return dict(x=draw_list(d, ANY)), lambda x: [*map(torch.zeros_like, x)]
