"""Losses and their gradients."""

import math

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import INDICES, case
from support.aclnn_cases.reference import gradient_of, in_float32

REDUCTIONS = ["none", "mean", "sum"]


def with_logits(self, target, weight, posWeight, reduction):
    return F.binary_cross_entropy_with_logits(
        self, target, weight, pos_weight=posWeight, reduction=reduction
    )


def divergence(self, target, logTarget, reduction):
    terms = F.kl_div(self, target, log_target=logTarget, reduction="none")
    return dict(none=terms, mean=terms.mean(), sum=terms.sum())[reduction]


POINTWISE = dict(
    MseLoss=F.mse_loss,
    L1Loss=F.l1_loss,
    SmoothL1Loss=F.smooth_l1_loss,
    SoftMarginLoss=F.soft_margin_loss,
    BinaryCrossEntropy=F.binary_cross_entropy,
    BinaryCrossEntropyWithLogits=with_logits,
    KlDiv=divergence,
)


def pointwise_arguments(d, kind):
    x = d.tensor(dtypes=[d.normal([]).dtype])
    given = dict(self=x, target=d.tensor(x.shape, [x.dtype]))
    if kind == "SmoothL1Loss":
        given.update(beta=d.choice([0.0, 0.5, 2.0]))
    if kind.startswith("Binary"):
        given.update(target=given["target"].abs() / 4)
        given.update(weight=d.maybe(d.like(x, d.narrower(x.shape)).abs()))
    if kind == "BinaryCrossEntropy":
        given.update(self=x.abs() / 4)
    if kind.endswith("Logits"):
        given.update(posWeight=d.maybe(d.like(x, x.shape[-1:]).abs()))
    if kind == "KlDiv":
        given.update(logTarget=d.flag(), target=given["target"].abs() / 4)
    return dict(given, reduction=d.randrange(3))


@case(*POINTWISE, *(f"{kind}Backward" for kind in POINTWISE), "KlDivTargetBackward")
def pointwise(d, name):
    kind = name.removesuffix("Backward").removesuffix("Target")
    given = pointwise_arguments(d, kind)
    operand = "target" if "Target" in name else "self"
    if operand == "target":
        given["target"] = given["target"] + 0.25
    if kind != name:
        given["gradOutput"] = d.like(given["self"], [] if given["reduction"] else None)

    def loss(self, target, reduction, **options):
        return POINTWISE[kind](self, target, **options, reduction=REDUCTIONS[reduction])

    def expect(gradOutput=None, **a):
        if gradOutput is None:
            return loss(**a)
        return gradient_of(lambda x: loss(**{**a, operand: x}), a[operand], gradOutput)

    return given, in_float32(expect)


@case("SoftmaxCrossEntropyWithLogits")
def cross_entropy(d, name):
    x = d.normal(d.shape(2, 2, False))

    def expect(features, labels):
        return F.cross_entropy(features, labels, reduction="none"), features.softmax(1) - labels

    return dict(features=x, labels=d.like(x).softmax(1)), expect


@case("NLLLoss", "NLLLoss2d", "NLLLossBackward", "NLLLoss2dBackward")
def likelihood(d, name):
    classes = d.choice([1, 3, 70])
    batch = d.choice([[], [0], [5], [9], [300]])
    if "2d" in name:
        batch = [d.randint(1, 4) for _ in range(3)]
    x = d.normal([*batch[:1], classes, *batch[1:]])
    target, ignored = d.integers(batch, 0, classes, d.choice(INDICES)), d.choice([-100, 1])
    target[d.integers(batch, 0, 4) == 0] = ignored
    given = dict(self=x, target=target, weight=d.maybe(d.like(x, [classes]).abs() + 0.5))
    given.update(reduction=d.randrange(3), ignoreIndex=ignored)

    def loss(self, target, weight, reduction, ignoreIndex):
        return F.nll_loss(
            self, target.long(), weight, ignore_index=ignoreIndex, reduction=REDUCTIONS[reduction]
        )

    def forward(**a):
        return loss(**a), loss(**{**a, "self": -torch.ones_like(a["self"]), "reduction": 2})

    def backward(gradOutput, totalWeight, **a):
        if a["reduction"] == 1:
            gradOutput, a["reduction"] = gradOutput / totalWeight, 2
        return gradient_of(lambda x: loss(**{**a, "self": x}), a["self"], gradOutput)

    if "Backward" not in name:
        return given, in_float32(forward)
    given.update(gradOutput=d.like(x, [] if given["reduction"] else batch))
    return dict(given, totalWeight=d.like(x, []).abs() + 1), in_float32(backward)


@case("CrossEntropyLoss", "CrossEntropyLossGrad")
def class_entropy(d, name):
    rows, classes = d.choice([1, 9, 300]), d.choice([2, 3, 70])
    x, ignored = d.normal([rows, classes]), d.choice([-100, 1])
    target = d.integers([rows], 0, classes, d.choice(INDICES))
    target[d.integers([rows], 0, 4) == 0], target[0] = ignored, 0
    given = dict(target=target, weight=d.maybe(d.like(x, [classes]).abs() + 0.5))
    given.update(reduction=d.choice(REDUCTIONS), ignoreIndex=ignored)
    given.update(labelSmoothing=d.choice([0.0, 0.25]))

    def loss(x, target, weight, reduction, ignoreIndex, labelSmoothing):
        options = dict(ignore_index=ignoreIndex, label_smoothing=labelSmoothing)
        return F.cross_entropy(x, target.long(), weight, reduction=reduction, **options)

    def forward(self, **a):
        return loss(self, **a), self.log_softmax(1), None, None

    def backward(gradOutput, logProb, **a):
        return gradient_of(lambda x: loss(x, **a), logProb, gradOutput)

    if "Grad" not in name:
        return dict(given, self=x), in_float32(forward)
    x = d.normal(x.shape, [torch.float32])  # in 16 bits, the probabilities would not add up to 1
    given.update(weight=None if given["weight"] is None else given["weight"].float())
    gradient = d.like(x, [rows] if given["reduction"] == "none" else [])
    return dict(given, gradOutput=gradient, logProb=x.log_softmax(1)), backward


@case("MultilabelMarginLoss")
def multilabel_margin(d, name):
    classes = d.choice([1, 4, 30])
    x = d.normal([d.randint(1, 6), classes][d.flag() :])
    target = d.integers(x.shape, -1, classes, d.choice(INDICES))

    def expect(self, target, reduction):
        return torch.ops.aten.multilabel_margin_loss_forward(self, target.long(), reduction)

    return dict(self=x, target=target, reduction=d.randrange(3)), in_float32(expect)


@case("CtcLoss", "CtcLossBackward")
def ctc(d, name):
    time, batch, classes, longest = (d.randint(*ends) for ends in [(4, 12), (1, 3), (2, 6), (1, 4)])
    x = d.normal([time, batch, classes], [torch.float32, torch.float64]).log_softmax(2)
    steps = [d.randint(1, time) for _ in range(batch)]
    lengths = [d.randint(0, longest) for _ in range(batch)]
    blank = d.choice([0, classes - 1])
    targets = d.integers([batch, longest], 0, classes - 1, d.choice(INDICES)) + (blank == 0)
    if d.flag():
        targets = torch.cat([row[:length] for row, length in zip(targets, lengths)])
    given = dict(logProbs=x, targets=targets, inputLengths=steps, targetLengths=lengths)
    given.update(blank=blank, zeroInfinity=True)

    def forward(logProbs, targets, **_):
        losses, known = torch._ctc_loss(logProbs, targets, steps, lengths, blank)
        alpha = torch.full_like(known, -math.inf)
        for n, (used, length) in enumerate(zip(steps, lengths)):
            alpha[n, :used, : 2 * length + 1] = known[n, :used, : 2 * length + 1]
        return losses, alpha

    def backward(gradOutput, logProbs, targets, negLogLikelihood, logAlpha, **_):
        return torch.ops.aten._ctc_loss_backward(
            gradOutput, logProbs, targets, steps, lengths, negLogLikelihood, logAlpha, blank, True
        )

    if name == "CtcLoss":
        return given, forward
    losses, alpha = forward(**given)
    given.update(gradOutput=d.like(losses), negLogLikelihood=losses, logAlpha=alpha)
    return given, backward
