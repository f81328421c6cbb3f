"""Windows."""

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import FLOATS, case
from support.aclnn_cases.reference import gradient_of, in_float32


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
    if d.random() < 0.8:
        return given, lambda **a: without_onednn(torch.convolution, *a.values())

    def each_tensor(convert, arguments):
        return {k: convert(v) if torch.is_tensor(v) else v for k, v in arguments.items()}

    def exactly(**a):
        """PyTorch has integer loops for only some kinds, and these sums fit in float64."""
        return torch.convolution(*each_tensor(torch.Tensor.double, a).values()).long()

    return each_tensor(lambda t: d.integers(t.shape, -9999, 9999, torch.int64), given), exactly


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


@case("ConvDepthwise2d")
def depthwise(d, name):
    given, image = window(d, 2)
    x = d.normal([2, d.randint(1, 20), *image])
    weight = d.like(x, [x.shape[1] * d.randint(1, 2), 1, *given["kernelSize"]])

    def expect(self, weight, bias, stride, padding, dilation, **_):
        return without_onednn(F.conv2d, self, weight, bias, stride, padding, dilation, x.shape[1])

    return dict(given, self=x, weight=weight, bias=d.maybe(d.like(x, [len(weight)]))), expect


@case("ConvTbc", "ConvTbcBackward")
def time_convolution(d, name):
    x, pad = d.normal([d.randint(3, 20), d.randint(1, 3), d.randint(1, 20)]), d.randint(0, 2)
    weight = d.like(x, [d.randint(1, 3), x.shape[2], d.randint(1, 20)])
    given = dict(weight=weight, bias=d.like(x, weight.shape[2:]), pad=pad)
    if name == "ConvTbc":
        return dict(self=x, **given), in_float32(lambda **a: torch.conv_tbc(*a.values()))

    gradient = d.like(x, [len(x) + 2 * pad - len(weight) + 1, x.shape[1], weight.shape[2]])
    given = dict(gradOutput=gradient, input=x, **given)
    return given, in_float32(lambda **a: torch.ops.aten.conv_tbc_backward(*a.values()))


@case("Im2col", "Im2colBackward")
def im2col(d, name):
    given, image = window(d, 2)
    settings = [given[key] for key in ("kernelSize", "dilation", "padding", "stride")]
    x = d.tensor([2, d.randint(1, 20), *image][d.flag() :], [*FLOATS, torch.bool])
    if name == "Im2col":
        return dict(given, self=x), lambda self, **_: F.unfold(self, *settings)

    given.update(gradOutput=d.tensor(F.unfold(x, *settings).shape, [x.dtype]), inputSize=image)
    return given, lambda gradOutput, **_: F.fold(gradOutput, image, *settings)


@case("UnfoldGrad")
def unfold_backward(d, name):
    x = d.normal(d.shape(0, 7))
    dim = d.axis(x)
    size, step = d.randint(0, min(x.shape[dim], 20) if x.dim() else 1), d.randint(1, 4)
    given = dict(gradOutput=d.like(x, x.unfold(dim, size, step).shape), inputSizes=list(x.shape))

    def expect(gradOutput, **_):
        return gradient_of(lambda y: y.unfold(dim, size, step), x.to(gradOutput.dtype), gradOutput)

    return dict(given, dim=dim, size=size, step=step), in_float32(expect)


@case("ChannelShuffle")
def channel_shuffle(d, name):
    groups = d.randint(1, 4)
    x = d.tensor([d.randint(1, 3), groups * d.randint(1, 5), *d.shape(1, 3, False)])
    return dict(self=x, groups=groups), lambda self, groups: F.channel_shuffle(self, groups)
