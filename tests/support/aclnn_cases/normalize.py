"""Normalisation."""

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import FLOATS, case, unary
from support.aclnn_cases.reference import in_float32, masked

unary("Softmax", lambda d, x: dict(dim=d.axis(x)), torch.softmax, FLOATS, special=True)
unary("LogSoftmax", lambda d, x: dict(dim=d.axis(x)), torch.log_softmax, FLOATS, special=True)


@case("SoftmaxBackward", "LogSoftmaxBackward")
def softmax_backward(d, name):
    x = d.normal([16, 9, 250] if d.random() < 0.2 else None)  # large enough to be turned
    dim, is_log = d.axis(x), name.startswith("Log")
    backward = torch._log_softmax_backward_data if is_log else torch._softmax_backward_data
    given = dict(gradOutput=d.like(x), output=x.log_softmax(dim) if is_log else x.softmax(dim))
    return dict(given, dim=dim), lambda **a: backward(*a.values(), a["output"].dtype)


@case("ScaledMaskedSoftmax", "ScaledMaskedSoftmaxBackward")
def masked_softmax(d, name):
    x = d.normal(d.shape(2, 4, False))
    given = dict(mask=d.tensor(d.narrower(x.shape), [torch.bool]), scale=0.5)
    given.update(fixedTriuMask=d.flag())
    hidden = torch.ones(x.shape[-2:]).triu(1).bool() if given["fixedTriuMask"] else given["mask"]

    def forward(self, scale, **_):
        return (self * scale).masked_fill(hidden, -10000).softmax(-1)

    def backward(gradOutput, output, scale, **_):
        gradient = torch._softmax_backward_data(gradOutput, output, -1, output.dtype)
        return (gradient * scale).masked_fill(hidden, 0)

    if "Backward" in name:
        return dict(given, gradOutput=x, output=d.like(x).softmax(-1)), backward
    return dict(given, self=x), forward


def statistics(x, axes, eps):
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
    return mean, (variance + eps).rsqrt()


def rows(d, name):
    x = d.normal(d.shape(1, empty=False))
    row = list(x.shape[d.randrange(x.dim()) :])
    row = row if "Layer" in name or row[0] > 1 else row[-1:]
    return x, row, list(range(-len(row), 0))


@case("LayerNorm", "FastLayerNorm")
def layer_norm(d, name):
    (x, row, axes), wanted = rows(d, name), d.flag()

    def expect(self, weight, bias, eps, **_):
        extras = statistics(self, axes, eps) if wanted else (None, None)
        return F.layer_norm(self, row, weight, bias, eps), *extras

    weight, bias = d.maybe(d.like(x, row)), d.maybe(d.like(x, row))
    return dict(self=x, normalizedShape=row, weight=weight, bias=bias, eps=0.01), expect


@case("RmsNorm", "GemmaRmsNorm", "AddRmsNorm", "AddRmsNormCast", "InplaceAddRmsNorm")
def rms_norm(d, name):
    (x, row, axes), wanted = rows(d, name), d.flag()

    def expect(self, other, gamma, eps):
        total = self if other is None else self + other
        y = F.rms_norm(total, row, gamma + 1 if name == "GemmaRmsNorm" else gamma, eps)
        rstd = (total.square().mean(axes, keepdim=True) + eps).rsqrt() if wanted else None
        return dict(
            AddRmsNorm=(y, rstd, total),
            AddRmsNormCast=(y.to(torch.promote_types(y.dtype, torch.float32)), y, rstd, total),
            InplaceAddRmsNorm=(y, total, rstd),
        ).get(name, (y, rstd))

    other = d.like(x) if "Add" in name else None
    return dict(self=x, other=other, gamma=d.like(x, row), eps=0.01), expect


@case("LayerNormBackward")
def layer_norm_backward(d, name):
    (x, row, axes), mask = rows(d, name), [d.random() < 0.8, d.flag(), d.flag()]
    mean, rstd = (y.to(x.dtype) for y in statistics(x.double(), axes, 0.5))
    given = dict(gradOutput=d.like(x), input=x, normalizedShape=row, mean=mean, rstd=rstd)
    given.update(weight=d.maybe(d.like(x, row)), bias=d.maybe(d.like(x, row)), outputMask=mask)

    def expect(gradOutput, input, mean, rstd, weight, **_):
        weight = input.new_ones(row) if weight is None else weight
        gradients = torch.ops.aten.native_layer_norm_backward(
            gradOutput, input, row, mean, rstd, weight, weight, [True] * 3
        )
        return masked(gradients, mask)

    return given, in_float32(expect)


@case("RmsNormGrad")
def rms_norm_backward(d, name):
    x, row, axes = rows(d, name)
    rstd = (x.double().square().mean(axes, keepdim=True) + 0.5).rsqrt().to(x.dtype)

    def expect(gradOutput, self, rstd, gamma):
        weighted = gradOutput * gamma
        through_rstd = self * rstd**3 * (weighted * self).mean(axes, keepdim=True)
        return weighted * rstd - through_rstd, (gradOutput * self * rstd).sum_to_size(row)

    return dict(gradOutput=d.like(x), self=x, rstd=rstd, gamma=d.like(x, row)), expect


@case("AddLayerNorm", "DeepNorm")
def residual_layer_norm(d, name):
    x, row, axes = rows(d, "of gamma")
    given = dict(self=x, other=d.like(x), gamma=d.like(x, row), beta=d.like(x, row), eps=0.1)
    if name == "DeepNorm":
        given.update(alpha=0.375)
    else:
        given.update(bias=d.maybe(d.like(x, row)), additionalOutput=d.flag())

    def expect(self, other, gamma, beta, eps, alpha=1, bias=None, additionalOutput=False):
        total = alpha * self + other + (0 if bias is None else bias)
        y, extras = F.layer_norm(total, row, gamma, beta, eps), statistics(total, axes, eps)
        return (
            (*extras, y)
            if name == "DeepNorm"
            else (y, *extras, *masked([total], [additionalOutput]))
        )

    return given, expect


@case("AddLayerNormGrad", "DeepNormGrad")
def residual_layer_norm_backward(d, name):
    x, row, axes = rows(d, "of gamma")
    given = dict(gradOutput=d.like(x), self=x, other=d.like(x), gamma=d.like(x, row))
    given.update(dict(alpha=0.375) if "Deep" in name else dict(gradSum=d.maybe(d.like(x))))
    total = given.get("alpha", 1) * x.double() + given["other"]
    given["mean"], given["rstd"] = (y.to(x.dtype) for y in statistics(total, axes, 0.5))

    def expect(gradOutput, self, other, gamma, mean, rstd, alpha=1, gradSum=None):
        of_sum, of_gamma, of_beta = torch.ops.aten.native_layer_norm_backward(
            gradOutput, alpha * self + other, row, mean, rstd, gamma, gamma, [True] * 3
        )
        if "Deep" in name:
            return alpha * of_sum, of_sum, of_beta, of_gamma
        return of_sum + (0 if gradSum is None else gradSum), of_gamma, of_beta

    return given, in_float32(expect)
