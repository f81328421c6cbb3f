"""Pooling and unpooling."""

import math

import torch
import torch.nn.functional as F

from hostcann.aclnn import OPERATORS
from support.aclnn_cases.draw import FLOATS, INDICES, case
from support.aclnn_cases.reference import gradient_of, in_float32
from support.aclnn_cases.window import window

AVERAGES = dict(
    AvgPool2d=F.avg_pool2d,
    AvgPool3d=F.avg_pool3d,
    AdaptiveAvgPool2d=F.adaptive_avg_pool2d,
    AdaptiveAvgPool3d=F.adaptive_avg_pool3d,
)
MAXIMA = dict(
    MaxPool2dWithMask=F.max_pool2d,
    MaxPool2dWithIndices=F.max_pool2d,
    MaxPool3dWithArgmax=F.max_pool3d,
    AdaptiveMaxPool2d=F.adaptive_max_pool2d,
    AdaptiveMaxPool3d=F.adaptive_max_pool3d,
)


def pooling(d, name):
    """The arguments, the input's shape, and the settings in the order that PyTorch takes them."""
    given, image = window(d, 3 if "3d" in name else 2)
    given.update(ceilMode=d.flag(), countIncludePad=d.flag(), divisorOverride=d.choice([None, 3]))
    given.update(outputSize=[d.randint(1, 7) for _ in image])
    settings = [given[p.name] for p in OPERATORS[name] if p.name in given]
    return given, [2, d.randint(1, 20), *image][d.flag() :], settings


@case("MaxPool")
def max_pool(d, name):
    given, shape, settings = pooling(d, name)
    x = d.tensor(shape, [*FLOATS, torch.int64])
    return dict(given, self=x), lambda self, **_: F.max_pool2d(self, *settings)


@case(*AVERAGES, *(f"{name}Backward" for name in AVERAGES))
def average_pool(d, name):
    plain = name.removesuffix("Backward")
    given, shape, settings = pooling(d, plain)
    x = d.tensor(shape, [torch.int64]) if name[0:3] == "Avg" and d.random() < 0.2 else None
    x = d.normal(shape) if x is None or name != plain else x

    def pool(self, **_):
        return AVERAGES[plain](self, *settings)

    def backward(self, gradOutput, **_):
        return gradient_of(pool, self, gradOutput)

    if name == plain:
        return dict(given, self=x), in_float32(pool)
    return dict(given, self=x, gradOutput=d.like(x, pool(x.float()).shape)), in_float32(backward)


def as_mask(indices, size):
    """Each plane begins with the bytes of its int32 indices, if they fit."""
    places = indices.flatten(-2).to(torch.int32).contiguous().view(torch.int8)
    shape = [math.prod(size), (math.ceil(places.shape[-1] / 4 / 16) + 1) * 32]
    mask = torch.zeros([*indices.shape[:-2], math.prod(shape)], dtype=torch.int8)
    if places.shape[-1] <= mask.shape[-1]:
        mask[..., : places.shape[-1]] = places
    return mask.unflatten(-1, shape)


@case(*MAXIMA, *(f"{name}Backward" for name in MAXIMA))
def max_pool_with_indices(d, name):
    plain, index_type = name.removesuffix("Backward"), d.choice(INDICES)
    given, shape, settings = pooling(d, plain)
    takes_integers = name == plain and name.startswith("Max")
    x = d.tensor(shape, FLOATS + [torch.int64] * takes_integers, special=True)

    def pool(self, **_):
        y, indices = MAXIMA[plain](self, *settings, return_indices=True)
        return y, as_mask(indices, given["kernelSize"]) if "Mask" in name else indices.to(
            index_type
        )

    def backward(self, gradOutput, **_):
        return gradient_of(lambda x: pool(x)[0], self, gradOutput)

    if name == plain:
        return dict(given, self=x), in_float32(pool)
    y, indices = pool(x.float())
    return dict(given, self=x, gradOutput=d.like(x, y.shape), indices=indices), in_float32(backward)


@case("MaxUnpool2d", "MaxUnpool3d")
def unpool(d, name):
    axes = int(name[-2])
    x = d.normal([2, d.randint(1, 5), *(d.randint(1, 4) for _ in range(axes))][d.flag() :])
    size = [2 * side for side in x.shape[-axes:]]
    places = d.normal([*x.shape[:-axes], math.prod(size)], [torch.float32]).argsort()
    indices = places[..., : math.prod(x.shape[-axes:])].reshape(x.shape).to(d.choice(INDICES))

    def expect(self, indices, **_):
        return (F.max_unpool2d if axes == 2 else F.max_unpool3d)(self, indices.long(), 2)

    given = dict(self=x, indices=indices, outputSize=size, stride=[2] * 3, padding=[0] * 3)
    return given, in_float32(expect)
