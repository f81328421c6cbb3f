"""The gradients of activations, and the activations that came with them."""

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import FLOATS, NUMBERS, case, unary
from support.aclnn_cases.elementwise import elementwise

aten = torch.ops.aten
FORMS = ["none", "tanh"]


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def gradient_of(function):
    """For a forward function with no backward operator in PyTorch."""

    def backward(gradient, x, *rest):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(function(x, *rest), x, gradient)[0]

    return backward


def backward(names, function, choose=lambda d: {}, dtypes=FLOATS, argument="self"):
    """`choose` gives the arguments after the two tensors, in the order that `function` wants."""

    @case(*names.split())
    def draw(d, name):
        x = d.tensor(dtypes=dtypes)
        arguments = {"gradOutput": d.tensor(x.shape, [x.dtype]), argument: x, **choose(d)}
        return arguments, lambda **given: function(*given.values())


def threshold(d, x=None):
    return dict(lambd=d.randint(0, 8) / 4)


def hardswish_with_ends(gradient, x):
    inside = gradient * (x / 3 + 0.5)
    return torch.where(x.abs() == 3, inside, aten.hardswish_backward(gradient, x))


def hardswish_without_ends(gradient, x):
    outside = gradient * (x > 0)
    return torch.where(x.abs() == 3, outside, aten.hardswish_backward(gradient, x))


def elu_options(d):
    alpha, scale, input_scale = (d.randint(1, 8) / 4 for _ in range(3))
    return dict(alpha=alpha, scale=scale, inputScale=input_scale, isResult=d.flag())


elementwise("FastGelu", fast_gelu, FLOATS)
elementwise("LogSigmoid", F.logsigmoid, FLOATS, special=True)
unary("Celu", lambda d, x: dict(alpha=d.choice([0.5, 1, 2.0])), F.celu, FLOATS)
unary("Hardshrink", threshold, F.hardshrink, FLOATS, special=True)
unary("Softshrink", threshold, F.softshrink, FLOATS, special=True)
unary("Hardtanh", lambda d, x: dict(min=d.choice([0, 1.5]), max=4.5), F.hardtanh, NUMBERS)
unary("LogSigmoidForward", lambda d, x: {}, lambda x: (F.logsigmoid(x), (-x.abs()).exp()), FLOATS)

backward("FastGeluBackward", gradient_of(fast_gelu))
backward("GeluBackward", aten.gelu_backward)
backward(
    "GeluBackwardV2",
    lambda gradient, x, form: aten.gelu_backward(gradient, x, approximate=form),
    lambda d: dict(approximate=d.choice(FORMS)),
)
backward("SiluBackward", aten.silu_backward)
backward("MishBackward", aten.mish_backward)
backward("SigmoidBackward", aten.sigmoid_backward, argument="output")
backward("TanhBackward", aten.tanh_backward, argument="output")
backward("LogSigmoidBackward", gradient_of(F.logsigmoid))
backward("HardsigmoidBackward", lambda gradient, x: gradient * (x.abs() < 3) / 6)
backward("HardswishBackward", hardswish_with_ends)
backward("HardswishBackwardV2", hardswish_without_ends)
backward("HardtanhBackward", aten.hardtanh_backward, lambda d: dict(min=-1, max=d.scalar(FLOATS)))
backward("HardshrinkBackward", aten.hardshrink_backward, threshold)
backward("SoftshrinkBackward", aten.softshrink_backward, threshold)
backward("ThresholdBackward", aten.threshold_backward, lambda d: dict(threshold=1), NUMBERS)
backward(
    "SoftplusBackward",
    aten.softplus_backward,
    lambda d: dict(beta=d.choice([0.5, 1, 2]), threshold=d.choice([2, 20])),
)
backward(
    "LeakyReluBackward",
    aten.leaky_relu_backward,
    lambda d: dict(slope=d.randint(0, 4) / 8, isResult=d.flag()),
)
backward(
    "EluBackward",
    lambda gradient, x, *options: aten.elu_backward(gradient, *options, x),
    elu_options,
    argument="selfOrResult",
)


@case("PreluBackward")
def prelu_backward(d, name):
    x = d.tensor(dtypes=FLOATS)
    weight = d.like(x, [x.shape[1] if x.dim() > 1 and d.flag() else 1])

    def expect(gradOutput, self, weight):
        inputs = self.requires_grad_(), weight.requires_grad_()
        return torch.autograd.grad(F.prelu(*inputs), inputs, gradOutput)

    return dict(gradOutput=d.tensor(x.shape, [x.dtype]), self=x, weight=weight), expect


@case("Glu", "GeluMul", "GluBackward", "SwiGluGrad", "GeGluV3Backward")
def gated(d, name):
    half = d.normal(d.shape(1))
    dim = -1 if name == "GeluMul" else d.axis(half)
    form = d.randrange(2)
    is_left = d.flag() if name.startswith("GeGlu") else not name.startswith("Glu")
    activation = {"Gl": torch.sigmoid, "Sw": F.silu}.get(
        name[:2], lambda x: F.gelu(x, approximate=FORMS[form])
    )

    def argument_and_gate(x):
        return x.tensor_split(2, dim)[:: 1 if is_left else -1]

    def forward(x):
        argument, gate = argument_and_gate(x)
        return activation(argument) * gate

    x = torch.cat([half, d.like(half)], dim)
    if name in ("Glu", "GeluMul"):
        return dict(self=x, dim=dim, approximate=FORMS[form]), lambda self, **_: forward(self)

    gelu = activation(argument_and_gate(x)[0].double())
    arguments = dict(gradOutput=d.like(half), self=x, gelu=gelu, dim=dim)
    arguments |= dict(approximate=form, activateLeft=is_left)
    return arguments, lambda gradOutput, self, **_: gradient_of(forward)(gradOutput, self)
