"""Special functions, evenly spaced numbers and quantising."""

import torch

from support.aclnn_cases.draw import ANY, FLOATS, INTEGERS, NARROW, NUMBERS, case, unary
from support.aclnn_cases.elementwise import elementwise, one_type, whole_alpha

aten = torch.ops.aten


def within_one(d, a):
    if a["self"].is_floating_point():
        a["self"] = a["self"] / 4


def short_shift(d, a):
    a["other"] = abs(a["other"]) % 8


def add_relu(x, y, alpha):
    return torch.add(x, y, alpha=alpha).relu()


elementwise("Erfinv", torch.erfinv, adjust=within_one, special=True)
elementwise("Frac", torch.frac, FLOATS, special=True)
elementwise("Signbit", torch.signbit)
elementwise("Sinc", torch.sinc, special=True)
elementwise("AddV3", lambda x, y, alpha: torch.add(x, y, alpha=alpha), NUMBERS, whole_alpha)
elementwise("AddRelu", add_relu, NUMBERS, whole_alpha)
elementwise("Gcd", torch.gcd, INTEGERS)
elementwise("Heaviside", torch.heaviside, adjust=one_type)
elementwise("LeftShift LeftShifts", torch.bitwise_left_shift, INTEGERS, short_shift)
elementwise("RightShift", torch.bitwise_right_shift, INTEGERS, short_shift)
elementwise("Lerp Lerps", torch.lerp, FLOATS, one_type)
elementwise("LogAddExp", torch.logaddexp, FLOATS, special=True)
elementwise("LogAddExp2", torch.logaddexp2, FLOATS, special=True)
elementwise("XLogYTensor XLogYScalarOther XLogYScalarSelf", torch.xlogy, NUMBERS, special=True)
unary(
    "NanToNum",
    lambda d, x: dict(nan=d.scalar(FLOATS), posinf=7.0, neginf=-8.0),
    torch.nan_to_num,
    special=True,
)
unary(
    "RoundDecimals",
    lambda d, x: dict(decimals=d.randint(-1, 3)),
    lambda x, decimals: torch.round(x, decimals=decimals),
    FLOATS,
    special=True,
)
unary(
    "MaskedScale",
    lambda d, x: dict(mask=d.integers(x.shape, 0, 2, torch.uint8), scale=d.scalar(FLOATS)),
    lambda x, mask, scale: x * mask * scale,
    FLOATS,
)


@case("Logit", "LogitGrad")
def logit(d, name):
    x = d.tensor(dtypes=FLOATS) / 4
    eps = d.choice([None, 0.125])
    arguments = dict(self=x, gradOutput=d.tensor(x.shape, [x.dtype]), eps=eps or -1.0)
    if name == "Logit":
        return arguments, lambda self, **_: torch.logit(self, eps)
    return arguments, lambda self, gradOutput, **_: aten.logit_backward(gradOutput, self, eps)


@case("IsClose")
def is_close(d, name):
    x = d.tensor(special=True)
    y = x.clone() if d.flag() else d.tensor(d.narrower(x.shape), [x.dtype], special=True)
    options = dict(rtol=d.choice([0.0, 0.25]), atol=d.choice([0.0, 1.0]), equalNan=d.flag())

    def expect(self, other, **_):
        wide = torch.promote_types(self.dtype, torch.float64)
        return torch.isclose(self.to(wide), other.to(wide), *options.values())

    return dict(self=x, other=y, **options), expect


@case("Equal")
def equal(d, name):
    x = d.tensor(dtypes=ANY, special=d.random() < 0.2)
    y = d.tensor(dtypes=[x.dtype]) if d.random() < 0.2 else x.clone()
    if y.numel() and d.flag():
        y.view(-1)[d.randrange(y.numel())] = 1
    return dict(self=x, other=y), lambda self, other: torch.tensor([torch.equal(self, other)])


def sequence(function, arguments, dtype):
    """PyTorch computes 16-bit sequences with more than one rounding, so those come from float64."""
    values = function(
        *arguments.values(), dtype=torch.float64 if dtype.is_floating_point else dtype
    )
    return {**arguments, "out": torch.zeros_like(values, dtype=dtype)}, lambda **_: values


@case("Linspace")
def linspace(d, name):
    dtype = d.choice([*FLOATS, torch.int32, torch.int64])
    steps = d.choice([0, 1, 2, 5, 17, 1025, 32769])
    return sequence(torch.linspace, dict(start=d.scalar(), end=d.scalar(), steps=steps), dtype)


@case("LogSpace")
def logspace(d, name):
    arguments = dict(start=d.scalar(), end=d.scalar(), steps=d.choice([0, 1, 6, 700]))
    return sequence(torch.logspace, {**arguments, "base": d.choice([0.5, 2.0])}, d.choice(FLOATS))


@case("Range")
def inclusive_range(d, name):
    dtype = d.choice([*FLOATS, torch.int32, torch.int64])
    step = d.choice([1, -2, 3]) / (4 if dtype.is_floating_point else 1)
    start = d.scalar([dtype])
    end = start + step * d.choice([0, 1, 6, 600])

    def through_end(start, end, step, dtype):
        return torch.arange(start, end + step / 2, step, dtype=torch.float64).to(dtype)

    return sequence(through_end, dict(start=start, end=end, step=step), dtype)


def channels(d, is_per_channel):
    """A tensor, an axis, and a scale and a zero point for it or for each place along the axis."""
    x = d.tensor(d.shape(1, empty=False), NARROW)
    axis = d.randrange(x.dim())
    count = [x.shape[axis] if is_per_channel else 1]
    return x, axis, 2.0 ** -d.integers(count, 0, 7), d.integers(count, 0, 8, torch.int32)


@case("Quantize")
def quantize(d, name):
    x, axis, scales, zero_points = channels(d, d.flag())
    dtype = d.choice([torch.int8, torch.uint8, torch.int32])
    along = [-1 if i == axis else 1 for i in range(x.dim())]
    levels = (x.double() / scales.view(along)).round() + zero_points.view(along)
    expected = levels.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)
    arguments = dict(self=x, scales=scales, zeroPoints=zero_points, dtype=dtype, axis=axis)
    return arguments, lambda **_: expected


@case("FakeQuantPerTensorAffineCachemask", "FakeQuantPerChannelAffineCachemask")
def fake_quantize(d, name):
    x, axis, scale, zero_point = channels(d, "Channel" in name)
    enabled = "Channel" in name or d.random() < 0.8
    low, high = d.choice([(0, 15), (-128, 127)])

    def expect(self, **_):
        if not enabled:
            return self, torch.ones_like(self, dtype=torch.bool)
        each = [t.expand(x.shape[axis]) for t in (scale, zero_point)]
        y, mask = aten.fake_quantize_per_channel_affine_cachemask(x.float(), *each, axis, low, high)
        return y.to(self.dtype), mask

    arguments = dict(self=x, scale=scale, zeroPoint=zero_point, axis=axis, enabled=float(enabled))
    return dict(arguments, quantMin=low, quantMax=high), expect


@case("Complex", "Polar")
def from_two_reals(d, name):
    first = d.tensor(dtypes=[torch.float32, torch.float64])
    second = d.like(first, d.narrower(first.shape))
    if name == "Complex":
        return dict(real=first, imag=second), torch.complex
    return dict(abs=first, angle=second), torch.polar


unary("AngleV2", lambda d, x: {}, torch.angle, special=True)
unary("Real", lambda d, x: {}, torch.real)
