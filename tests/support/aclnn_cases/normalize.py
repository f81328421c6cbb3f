"""Normalisation."""

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import (
    FLOATS,
    case,
    unary,
)

unary("Softmax", lambda d, x: dict(dim=d.axis(x)), torch.softmax, FLOATS, special=True)
unary("LogSoftmax", lambda d, x: dict(dim=d.axis(x)), torch.log_softmax, FLOATS, special=True)


@case("SoftmaxCrossEntropyWithLogits")
def cross_entropy(d, name):
    x = d.normal(d.shape(2, 2, False))

    def expect(features, labels):
        return F.cross_entropy(features, labels, reduction="none"), features.softmax(1) - labels

    return dict(features=x, labels=d.like(x).softmax(1)), expect


def statistics(x, axes, eps):
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
    return mean, (variance + eps).rsqrt()


@case("LayerNorm", "RmsNorm", "AddRmsNorm")
def normalise_rows(d, name):
    x = d.normal(d.shape(1, empty=False))
    row = list(x.shape[d.randrange(x.dim()) :])
    row = row if name == "LayerNorm" or row[0] > 1 else row[-1:]
    axes, eps, wanted = list(range(-len(row), 0)), 0.01, d.flag()

    def layer_norm(self, weight, bias, **_):
        extras = statistics(self, axes, eps) if wanted else (None, None)
        return F.layer_norm(self, row, weight, bias, eps), *extras

    def rms_norm(self, gamma, other=None, **_):
        total = self if other is None else self + other
        rstd = (total.square().mean(axes, keepdim=True) + eps).rsqrt() if wanted else None
        return (F.rms_norm(total, row, gamma, eps), rstd, total)[: 2 + (other is not None)]

    if name == "LayerNorm":
        weight, bias = d.maybe(d.like(x, row)), d.maybe(d.like(x, row))
        return dict(self=x, normalizedShape=row, weight=weight, bias=bias, eps=eps), layer_norm
    other = d.like(x) if name == "AddRmsNorm" else None
    return dict(self=x, other=other, gamma=d.like(x, row), eps=eps), rms_norm


@case("GroupNorm")
def group_norm(d, name):
    n, group = d.randint(1, 3), d.randint(1, 4)
    x = d.normal([n, group * d.randint(2, 4), *d.shape(0, 2, False)])
    weight, bias = d.maybe(d.like(x, x.shape[1:2])), d.maybe(d.like(x, x.shape[1:2]))
    sizes = dict(N=n, C=x.shape[1], HxW=x[0, 0].numel(), group=group, eps=0.01)

    def expect(self, weight, bias, **_):
        return torch.native_group_norm(self.contiguous(), weight, bias, *sizes.values())

    return dict(self=x, weight=weight, bias=bias, **sizes), expect


@case("BatchNorm")
def batch_norm(d, name):
    x = d.normal([d.randint(2, 4), d.randint(1, 20), *d.shape(0, 3, False)[:2]])
    weight, bias, mean, variance = (d.like(x, x.shape[1:2]) for _ in range(4))
    given = dict(self=x, weight=d.maybe(weight), bias=d.maybe(bias), runningMean=mean)
    given.update(runningVar=variance.abs() + 0.5, training=d.flag(), momentum=0.25, eps=0.1)

    def expect(**a):
        y, *saved = torch.native_batch_norm(*a.values())
        return a["runningMean"], a["runningVar"], y, *(saved if a["training"] else [None] * 2)

    return given, expect
