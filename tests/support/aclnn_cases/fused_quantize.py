"""Norms and activations whose result is quantised."""

import torch
import torch.nn.functional as F

from hostcann import aclnn
from support.aclnn_cases.draw import NARROW, case
from support.aclnn_cases.quantized import powers_of_two, saturate

INT8 = aclnn.DTYPES[torch.int8]


def or_else(x, default):
    return default if x is None else x.double()


def dynamic(x):
    scale = x.abs().amax(-1) / 127
    return saturate(x / scale[..., None]), scale.float()


def norm_arguments(d):
    x = d.normal([d.randint(1, 3), d.randint(1, 2), 8], NARROW)
    return dict(x=x, other=d.like(x), gamma=d.like(x, [8]), beta=d.like(x, [8]), eps=0.125)


def normalized(x, other, gamma, beta, eps):
    total = x.double() + or_else(other, 0)
    return total, F.rms_norm(total, [8], gamma.double(), eps) + or_else(beta, 0)


@case("AddRmsNormQuant", "AddRmsNormQuantV2", "RmsNormQuant")
def norm_quant(d, name):
    given = norm_arguments(d)
    given.update(scale=powers_of_two(d, [d.choice([1, 8])], -3, 4))
    given.update(offset=d.integers([1], -9, 9, torch.int32))
    if name == "RmsNormQuant":
        given.update(other=None)
    else:
        given.update(axis=-1, divMode=d.flag(), scale2=d.maybe(powers_of_two(d, [8], -3, 4)))
        given.update(beta=d.maybe(given["beta"]) if "V2" in name else None)

    def expect(x, other, gamma, beta, eps, scale, offset, divMode=False, scale2=None, **_):
        total, y = normalized(x, other, gamma, beta, eps)
        power = -1 if divMode else 1
        first = saturate(y * scale**power + offset)
        second = None if scale2 is None else saturate(y * scale2**power)
        results = first, second, total.to(x.dtype), y.to(x.dtype)
        return results[: dict(RmsNormQuant=1, AddRmsNormQuant=3).get(name)]

    return given, expect


@case("AddRmsNormDynamicQuantV2")
def norm_dynamic_quant(d, name):
    given = norm_arguments(d)
    given.update(smoothScale=d.maybe(d.like(given["gamma"])), outputMask=d.maybe([d.flag(), True]))
    given.update(smoothScale2=d.maybe(d.like(given["gamma"])))

    def expect(smoothScale, smoothScale2, outputMask, **a):
        total, y = normalized(**a)
        mask = outputMask or [True, smoothScale is not None and smoothScale2 is not None]
        levels, scales = zip(
            *(
                dynamic(y * or_else(smoothing, 1)) if wanted else (None, None)
                for wanted, smoothing in zip(mask, [smoothScale, smoothScale2])
            )
        )
        return *levels, total.to(a["x"].dtype), *scales

    return given, expect


@case("GeluQuant")
def gelu_quant(d, name):
    x = d.normal([d.randint(1, 5), 8], NARROW)
    given = dict(x=x, scale=d.like(x, [8]) * 9, offset=d.maybe(d.like(x, [8])), dstType=INT8)
    given.update(approximate=d.choice(["none", "tanh"]), roundMode="rint")

    def expect(x, scale, offset, approximate, quantMode, **_):
        y = F.gelu(x.double(), approximate=approximate) * scale
        return dynamic(y) if quantMode == "dynamic" else (saturate(y + or_else(offset, 0)), None)

    return dict(given, quantMode=d.choice(["static", "dynamic"])), expect


def dequantized(x, weightScale, activationScale, bias):
    is_early = bias is not None and not bias.is_floating_point()
    y = (x + bias if is_early else x) * weightScale.double()
    y = y if activationScale is None else y * activationScale[:, None]
    return y if is_early else y + or_else(bias, 0)


def integer_sums(d, rows, groups):
    given = dict(x=d.integers([rows, 8], -60, 60, torch.int32))
    given.update(weightScale=powers_of_two(d, [*groups, 8], -5, -2))
    given.update(activationScale=d.maybe(powers_of_two(d, [rows], -1, 2)))
    return dict(given, bias=d.maybe(d.tensor([*groups, 8], [torch.int32, torch.float32])))


@case("DequantBias")
def dequant_bias(d, name):
    dtype = d.choice(NARROW)
    given = dict(integer_sums(d, d.randint(1, 5), []), outputDtype=aclnn.DTYPES[dtype])

    def expect(outputDtype, **a):
        y = dequantized(**a)
        return y if a["weightScale"].dtype == torch.float64 else y.to(dtype)

    return given, expect


def clipped_swiglu(x, gate, alpha, limit, bias):
    x = x.clamp(max=limit)
    return x * (alpha * x).sigmoid() * (gate.clamp(-limit, limit) + bias)


@case("ClippedSwiglu")
def clipped(d, name):
    x, interleaved = d.normal([d.randint(1, 3) * 2, d.randint(1, 40) * 2]), d.flag()
    given = dict(self=x, dim=-1 if interleaved else d.axis(x), interleaved=interleaved)

    def expect(self, dim, interleaved, **factors):
        halves = (self[:, 0::2], self[:, 1::2]) if interleaved else self.chunk(2, dim)
        return clipped_swiglu(*halves, **factors)

    return dict(given, alpha=1.75, limit=1.25, bias=0.5), expect


@case("DequantSwigluQuant", "DequantSwigluQuantV2")
def swiglu_quant(d, name):
    counts = d.maybe(d.integers([3], 1, 3))
    rows, groups = (d.randint(1, 5), []) if counts is None else (int(counts.sum()), [3])
    given = integer_sums(d, rows, groups) if d.flag() else dict(x=d.normal([rows, 8], NARROW))
    given.update(scale=d.maybe(d.normal([*groups, 4], [torch.float32]).abs() + 0.125))
    given.update(offset=d.maybe(d.normal([*groups, 4], [torch.float32])), groupIndex=counts)
    given.update(activateLeft=d.flag(), quantMode=d.choice(["static", "dynamic"]))
    if "V2" in name:
        given.update(dstType=INT8, activateDim=-1, swigluMode=d.randrange(3))
        given.update(clampLimit=2.5, gluAlpha=1.75, gluBias=0.371)

    def for_rows(table):
        return table if table is None or counts is None else table.repeat_interleave(counts, 0)

    def expect(x, scale, offset, activateLeft, quantMode, swigluMode=0, **a):
        if not x.is_floating_point():
            x = dequantized(
                x, for_rows(a["weightScale"]), a["activationScale"], for_rows(a["bias"])
            )
        halves = x.double().chunk(2, 1)[:: 1 if activateLeft else -1]
        if swigluMode == 1:
            halves = x.double()[:, 0::2], x.double()[:, 1::2]
        y = (
            clipped_swiglu(*halves, 1.75, 2.5, 0.371)
            if swigluMode
            else F.silu(halves[0]) * halves[1]
        )
        if quantMode == "dynamic":
            return dynamic(y * or_else(for_rows(scale), 1))
        return saturate(y / or_else(for_rows(scale), 1) + or_else(for_rows(offset), 0)), None

    return given, expect
