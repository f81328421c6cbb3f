"""Quantising, and quantised products."""

import math

import torch
import torch.nn.functional as F

from hostcann import aclnn
from support.aclnn_cases.draw import INDICES, NARROW, Nibbles, Words, case
from support.aclnn_cases.linear import product_sizes


def to_words(levels):
    """Eight int4 in each int32, with the first in the low bits."""
    nibbles = levels.contiguous().to(torch.uint8) & 15
    return (nibbles[..., 0::2] | nibbles[..., 1::2] << 4).contiguous().view(torch.int32)


def saturate(x, dtype=torch.int8):
    x = x.nan_to_num(0)
    if dtype == torch.int32:
        return to_words(x.round().clamp(-8, 7).to(torch.int8))
    return x.round().clamp(-128, 127).to(torch.int8)


def pack_scale(scale, offset):
    bits = scale.float().view(torch.int32).long() & 0xFFFFE000 | 1 << 46
    return bits if offset is None else bits | (offset.round().clamp(-256, 255).long() & 511) << 37


def powers_of_two(d, shape, low, high):
    return 2.0 ** d.integers(shape, low, high, torch.float32)


@case("AscendQuant", "AscendQuantV3")
def quantize(d, name):
    x = d.normal([d.randint(1, 5), d.randint(1, 5), d.choice([8, 72])], NARROW)
    axis, dtype = d.choice([-1, -2]) if "V3" in name else -1, d.choice([torch.int8, torch.int32])
    shape = [d.choice([1, x.shape[axis]])]
    x[0, 0, :4] = torch.tensor([math.nan, math.inf, -math.inf, -3e4])

    def expect(x, scale, offset, sqrtMode, **_):
        y = x.float().movedim(axis, -1) * scale.float()
        y = y * scale.float() if sqrtMode else y
        return saturate((y if offset is None else y + offset.float()).movedim(-1, axis), dtype)

    given = dict(x=x, scale=d.like(x, shape) * 9, offset=d.maybe(d.like(x, shape)), axis=axis)
    return dict(given, sqrtMode=d.flag(), roundMode="round", dstType=aclnn.DTYPES[dtype]), expect


@case("AscendAntiQuant")
def dequantize(d, name):
    limit = d.choice([8, 128])
    levels = d.integers([d.randint(1, 5), d.choice([8, 72])], -limit, limit, torch.int8)
    scale = d.normal([d.choice([1, levels.shape[1]])], NARROW)

    def expect(scale, offset, sqrtMode, **_):
        return (levels + (0 if offset is None else offset)) * scale * (scale if sqrtMode else 1)

    given = dict(x=to_words(levels) if limit == 8 else levels, scale=scale, sqrtMode=d.flag())
    return dict(given, offset=d.maybe(d.like(scale)), dstType=aclnn.DTYPES[scale.dtype]), expect


def quantize_lines(x, dtype=torch.int8, is_symmetric=True):
    top = torch.tensor(127.0 if dtype == torch.int8 else 7.0)
    high, low = x.amax(-1, keepdim=True), x.amin(-1, keepdim=True)
    scale = x.abs().amax(-1, keepdim=True) / top if is_symmetric else (high - low) / (2 * top + 1)
    divisor = scale.where(scale != 0, 1)
    if is_symmetric:
        return saturate(x / divisor, dtype), scale[..., 0], None
    offset = top - high / divisor
    return saturate(x / divisor + offset, dtype), scale[..., 0], offset[..., 0]


@case("DynamicQuant", "DynamicQuantV2")
def quantize_dynamically(d, name):
    x = d.normal([d.randint(1, 3), d.randint(1, 9), d.choice([8, 72, 600])], NARROW)
    x[0, 0] *= d.flag()
    is_newer, dtype = "V2" in name, d.choice([torch.int8, torch.int32])
    is_symmetric, rows = not is_newer or d.flag(), x.shape[0] * x.shape[1]
    given = dict(x=x, smoothScales=d.maybe(d.like(x, x.shape[-1:])), dstType=aclnn.DTYPES[dtype])
    if is_newer and d.flag():
        ends = torch.tensor([*sorted(d.randint(0, rows) for _ in range(3)), rows])
        given |= dict(
            groupIndex=ends.to(d.choice(INDICES)), smoothScales=d.like(x, [4, x.shape[2]])
        )

    def expect(x, smoothScales, groupIndex=None, **_):
        factors = 1 if smoothScales is None else smoothScales.float()
        if groupIndex is not None:
            sizes = groupIndex.diff(prepend=torch.zeros(1, dtype=groupIndex.dtype))
            factors = factors.repeat_interleave(sizes, 0).view(x.shape)
        return quantize_lines(x.float() * factors, dtype, is_symmetric)[: 2 + is_newer]

    return given, expect


@case("TransQuantParamV2", "TransQuantParamV3")
def packed_scale(d, name):
    scale = d.normal([d.randint(1, 40)], [torch.float32]).sign() * (d.random() + 0.5)
    scale = scale * (1 + d.integers(scale.shape, 0, 4096) / 4096)
    rounds = "V3" in name and d.flag()

    def expect(scale, offset, **_):
        return pack_scale(scale.half() if rounds else scale, offset)  # which has as many bits

    return dict(scale=scale, offset=d.maybe(d.like(scale) * 200), roundMode=int(rounds)), expect


def rescale(sums, scale, row_scale, offset, bias):
    """In the type of the scale."""
    is_integer = bias is not None and not bias.is_floating_point()
    y = (sums + bias if is_integer else sums).to(scale.dtype) * scale
    y = y if row_scale is None or not len(row_scale) else y * row_scale[:, None]
    y = y if offset is None else y + offset
    return y if bias is None or is_integer else y + bias


def as_result(y, dtype):
    """The harness asks once for the type, and once in float64 for the values."""
    if dtype == torch.int8:
        return saturate(y)
    return y if y.dtype == torch.float64 else y.to(dtype)


@case("QuantMatmulV5")
def integer_product(d, name):
    m, k, n = d.choice([1, 5, 40]), d.choice([8, 72, 2200]), d.choice([8, 72])
    limit, batch = d.choice([8, 128, 128]), d.choice([[], [], [2]])
    a = d.integers([*batch, m, k], d.choice([-limit, limit - 2]), limit, torch.int8)
    b = d.integers([*d.choice([[], batch]), k, n], d.choice([-limit, limit - 2]), limit, torch.int8)
    dtype = d.choice([*NARROW, torch.int8, torch.int32])
    given = dict(x1=a, x2=b, transposeX1=d.flag() and limit > 8, transposeX2=d.flag())
    if limit == 8:
        given |= dict(x1=to_words(a), x2=to_words(b) if d.flag() else to_words(b.mT).mT)
    for side in "12":
        given[f"x{side}"] = (
            given[f"x{side}"].mT if given[f"transposeX{side}"] else given[f"x{side}"]
        )

    scale = d.tensor([d.choice([1, n])], [torch.float32]) / 2**13
    offset = d.maybe(d.integers(scale.shape, -9, 9, torch.float32))
    given |= dict(x2Scale=scale, x2Offset=offset, x1Scale=d.like(scale, [d.choice([m, 0])]))
    if d.flag():
        given |= dict(x2Scale=pack_scale(scale, offset), x2Offset=None)
    given["bias"] = d.maybe(
        d.tensor([n], [torch.int32, torch.int32 if dtype == torch.int32 else torch.float32])
    )
    sums = (a.double() @ b.double()).int()

    def expect(x1Scale, bias, **_):
        if dtype == torch.int32:
            return sums if bias is None else sums + bias
        return as_result(rescale(sums, scale.to(x1Scale.dtype), x1Scale, offset, bias), dtype)

    return given, expect


@case("WeightQuantBatchMatmulV2", "WeightQuantBatchMatmulV3")
def quantised_product(d, name):
    m, k, n = (max(size, 2) for size in product_sizes(d))
    group, limit, is_in_words = d.choice([0, 32, 32, 48]), d.choice([8, 128]), d.flag()
    if limit == 8 and is_in_words:
        k, n = (math.ceil(size / 8) * 8 for size in (k, n))
    x = d.normal([m, k], NARROW)
    weight = d.integers([k, n], -limit, limit, torch.int8)
    shape = [math.ceil(k / group), n] if group else d.choice([[n], [1], [1, n]])

    given = dict(x=x, weight=weight, bias=d.maybe(d.like(x, [n])), antiquantGroupSize=group)
    given.update(antiquantScale=d.like(x, shape) / limit, antiquantOffset=d.maybe(d.like(x, shape)))
    if limit == 8 and is_in_words:
        given["weight"] = (to_words(weight) if d.flag() else to_words(weight.T).T).as_subclass(
            Words
        )
    elif limit == 8:
        given["weight"] = weight.as_subclass(Nibbles)

    # Every sum is exact, so that a result rounds to the same level in any order.
    scale, offset = powers_of_two(d, [n], -4, 0), d.maybe(d.integers([n], -9, 9, torch.float32))
    is_quantised = d.random() < 0.3
    if is_quantised:
        given.update(x=d.integers([m, k], -3, 4, x.dtype), antiquantOffset=None, bias=None)
        given.update(antiquantScale=powers_of_two(d, shape, -3, 0).to(x.dtype))
        given.update(quantScale=pack_scale(scale, offset))

    def expect(x, antiquantScale, antiquantOffset, bias, **_):
        def by_row(t):
            return t.repeat_interleave(group, 0)[:k] if group else t

        shifted = weight + (0 if antiquantOffset is None else by_row(antiquantOffset))
        weights = (shifted * by_row(antiquantScale)).T
        if not is_quantised:
            return F.linear(x, weights, bias)
        return saturate(rescale(F.linear(x.float(), weights.float()), scale, None, offset, None))

    return given, expect
