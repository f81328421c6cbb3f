"""Group and batch normalisation."""

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import case
from support.aclnn_cases.reference import gradient_of, in_float32, masked


def grouped(d):
    n, group = d.randint(1, 3), d.randint(1, 4)
    x = d.normal([n, group * d.randint(2, 4), *d.shape(0, 2, False)])
    return x, dict(N=n, C=x.shape[1], HxW=x[0, 0].numel(), group=group)


def per_channel(d, x):
    return d.like(x, x.shape[1:2])


def swish(y, scale):
    return y * torch.sigmoid(scale * y)


@case("GroupNorm", "GroupNormSilu", "GroupNormSwish")
def group_norm(d, name):
    x, sizes = grouped(d)
    given = dict(self=x, weight=d.maybe(per_channel(d, x)), bias=d.maybe(per_channel(d, x)))
    activates, scale = name == "GroupNormSilu", 1.0
    if name == "GroupNormSwish":
        activates, scale = d.random() < 0.8, d.choice([1.0, 1.5])
        given.update(dataFormat="NCHW", activateSwish=activates, swishScale=scale)

    def expect(self, weight, bias, eps, **_):
        y, *saved = torch.native_group_norm(self.contiguous(), weight, bias, *sizes.values(), eps)
        return swish(y, scale) if activates else y, *saved

    return dict(given, **sizes, eps=0.01), expect


@case("GroupNormBackward", "GroupNormSwishGrad")
def group_norm_backward(d, name):
    x, sizes = grouped(d)
    statistics = [sizes["N"], sizes["group"]]
    mask = [name == "GroupNormSwishGrad" or d.random() < 0.8, d.flag(), d.flag()]
    given = dict(gradOutput=d.like(x), self=x, weight=d.maybe(per_channel(d, x)), **sizes)
    given.update(mean=d.like(x, statistics) / 4, rstd=d.like(x, statistics).abs() / 4 + 0.5)
    given.update(outputMask=mask, wantsWeight=mask[1], wantsBias=mask[2], dataFormat="NCHW")
    given.update(bias=per_channel(d, x), swishScale=d.choice([1.0, 1.5]))

    def expect(gradOutput, self, mean, rstd, weight, bias, swishScale, **_):
        weight = torch.ones_like(bias) if weight is None else weight
        if name == "GroupNormSwishGrad":
            rows = (self.reshape(*statistics, -1) - mean[..., None]) * rstd[..., None]
            y = rows.reshape(*x.shape[:2], -1) * weight[:, None] + bias[:, None]
            gradOutput = gradient_of(lambda y: swish(y, swishScale), y.view(x.shape), gradOutput)
        gradients = torch.ops.aten.native_group_norm_backward(
            gradOutput, self, mean, rstd, weight, *sizes.values(), [True] * 3
        )
        return masked(gradients, mask)

    return given, in_float32(expect)


def batch(d):
    return d.normal([d.randint(2, 4), d.randint(1, 20), *d.shape(0, 3, False)[:2]])


def along_channels(x, *lists):
    return (values.view(-1, *[1] * (x.dim() - 2)) for values in lists)


def other_axes(x):
    return [0, *range(2, x.dim())]


@case("BatchNorm")
def batch_norm(d, name):
    x = batch(d)
    weight, bias, mean, variance = (per_channel(d, x) for _ in range(4))
    given = dict(self=x, weight=d.maybe(weight), bias=d.maybe(bias), runningMean=mean)
    given.update(runningVar=variance.abs() + 0.5, training=d.flag(), momentum=0.25, eps=0.1)

    def expect(**a):
        y, *saved = torch.native_batch_norm(*a.values())
        return a["runningMean"], a["runningVar"], y, *(saved if a["training"] else [None] * 2)

    return given, expect


def saved_statistics(d, x):
    return per_channel(d, x) / 4, per_channel(d, x).abs() / 4 + 0.5


@case("BatchNormBackward")
def batch_norm_backward(d, name):
    x, mask = batch(d), [d.random() < 0.8, d.flag(), d.flag()]
    given = dict(gradOutput=d.like(x), self=x, weight=d.maybe(per_channel(d, x)))
    given.update(zip(["runningMean", "runningVar"], saved_statistics(d, x)))
    given.update(zip(["saveMean", "saveInvstd"], saved_statistics(d, x)))
    given.update(training=d.random() < 0.7, eps=0.1)

    def expect(outputMask, **a):
        return masked(torch.ops.aten.native_batch_norm_backward(*a.values(), [True] * 3), mask)

    return dict(given, outputMask=mask), in_float32(expect)


# PyTorch has the steps of SyncBatchNorm only for accelerators, so these are their formulas.


@case("BatchNormStats")
def batch_statistics(d, name):
    def expect(self, eps):
        variance, mean = torch.var_mean(self, other_axes(self), correction=0)
        return mean, (variance + eps).rsqrt()

    return dict(self=batch(d), eps=0.1), expect


@case("BatchNormGatherStatsWithCounts")
def gather_statistics(d, name):
    x, eps = batch(d), 0.1
    shape = [d.randint(1, 4), x.shape[1]]
    given = dict(self=x, mean=d.like(x, shape), invstd=d.like(x, shape).sigmoid() + 0.5)
    given.update(zip(["runningMean", "runningVar"], saved_statistics(d, x)))
    given.update(momentum=0.25, eps=eps, counts=d.integers(shape[:1], 2, 50, x.dtype))

    def expect(mean, invstd, runningMean, runningVar, momentum, counts, **_):
        total = counts.sum()
        whole_mean = counts @ mean / total
        variance = counts @ (invstd**-2 - eps + mean**2) / total - whole_mean**2
        return (
            runningMean.lerp(whole_mean, momentum),
            runningVar.lerp(variance * total / (total - 1), momentum),
            whole_mean,
            (variance + eps).rsqrt(),
        )

    return given, in_float32(expect)


@case("BatchNormElemt")
def apply_statistics(d, name):
    x = batch(d)
    given = dict(self=x, weight=d.maybe(per_channel(d, x)), bias=d.maybe(per_channel(d, x)))
    given.update(zip(["mean", "invstd"], saved_statistics(d, x)), eps=0.1)

    def expect(self, weight, bias, mean, invstd, eps):
        return F.batch_norm(self, mean, invstd**-2 - eps, weight, bias, eps=eps)

    return given, in_float32(expect)


@case("BatchNormReduceBackward", "BatchNormElemtBackward")
def synchronised_backward(d, name):
    x, wanted = batch(d), [d.random() < 0.8, d.flag(), d.flag()]
    given = dict(gradOutput=d.like(x), self=x, weight=per_channel(d, x))
    given.update(zip(["mean", "invstd"], saved_statistics(d, x)))
    given.update(zip(["inputG", "weightG", "biasG"], wanted))
    given.update(sumDy=per_channel(d, x), sumDyXmu=per_channel(d, x))
    given.update(counts=d.integers([3], 1, 5, torch.int32))

    def reduce(gradOutput, self, mean, invstd, **_):
        (centre,) = along_channels(x, mean)
        plain, centred = (y.sum(other_axes(x)) for y in (gradOutput, gradOutput * (self - centre)))
        return masked((plain, centred, centred * invstd, plain), [wanted[0], *wanted])

    def apply(gradOutput, self, mean, invstd, weight, sumDy, sumDyXmu, counts, **_):
        mean, invstd, weight, plain, centred = along_channels(
            x, mean, invstd, weight, sumDy / counts.sum(), sumDyXmu / counts.sum()
        )
        return (gradOutput - plain - (self - mean) * invstd**2 * centred) * invstd * weight

    return given, in_float32(reduce if "Reduce" in name else apply)


@case("BatchNormReduce")
def batch_sums(d, name):
    x = d.tensor(d.shape(2, 5, False), [torch.float32])
    others = [0, *range(2, x.dim())]
    return dict(self=x), lambda self: (self.sum(others), self.square().sum(others))


@case("SyncBatchNormGatherStats")
def gather_sums(d, name):
    channels, counts = d.randint(1, 20), [d.randint(2, 6) for _ in range(d.randint(1, 4))]
    whole = d.tensor([sum(counts), channels], [torch.float32])
    given = dict(counts=torch.tensor(counts, dtype=torch.int32), momentum=0.25, eps=0.125)
    given["sum"] = torch.stack([part.sum(0) for part in whole.split(counts)])
    given["squareSum"] = torch.stack([part.square().sum(0) for part in whole.split(counts)])
    given.update(runningMean=d.like(whole, [channels]), runningVar=d.like(whole, [channels]).abs())

    def expect(runningMean, runningVar, momentum, eps, **_):
        x = whole.to(runningMean.dtype)
        saved = torch.native_batch_norm(x, None, None, runningMean, runningVar, True, momentum, eps)
        return runningMean, runningVar, *saved[1:]

    return given, expect
