"""Windows."""

import torch
import torch.nn.functional as F

from hostcann.aclnn import OPERATORS
from support.aclnn_cases.draw import (
    FLOATS,
    case,
)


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
