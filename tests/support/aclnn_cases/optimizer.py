"""Fused optimisers and loss scaling, judged by PyTorch's optimisers that are not fused."""

import torch
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from support.aclnn_cases.draw import NARROW, case


def draw_weights(d, count):
    dtype = d.choice(NARROW)
    return [d.normal(d.shape(0, 4), [dtype]) for _ in range(count)]


def draw_states(d, weights):
    return [d.like(weight) for weight in weights]


def unscaled(a):
    scale = a["gradScale"]
    return a["grads"] if scale is None else [grad / scale.item() for grad in a["grads"]]


@case("ApplyAdamWV2")
def adamw(d, name):
    (weight,) = draw_weights(d, 1)
    options = dict(lr=0.125, beta1=0.875, beta2=0.96875, eps=2**-10)
    options |= dict(amsgrad=d.flag(), maximize=d.flag())
    arrays = dict(weight=weight, grad=d.like(weight), momentum=d.like(weight))
    arrays["variance"] = d.like(weight).abs() + 0.25
    arrays["peakVariance"] = d.like(weight).abs() if options["amsgrad"] else None
    step = torch.tensor(d.choice([0, 1, 50]), dtype=d.choice([torch.float32, torch.int64]))

    def expect(step, weightDecay, **a):
        lists = [[a[key]] for key in arrays]
        decay = dict(weight_decay=weightDecay, decoupled_weight_decay=True)
        adam(*lists, [step.float()], foreach=False, **decay, **options)
        return a["weight"], a["momentum"], a["variance"], a["peakVariance"]

    return dict(**arrays, **options, step=step, weightDecay=d.choice([0.0, 0.25])), expect


@case("FusedSgd")
def fused_sgd(d, name):
    weights = draw_weights(d, d.randint(1, 3))
    momentum, is_first = d.choice([0.0, 0.5, 0.875]), d.flag()
    momenta = draw_states(d, weights) if momentum else None
    if momenta and is_first:
        momenta = [torch.full_like(state, torch.nan) for state in momenta]
    options = dict(momentum=momentum, lr=0.125, dampening=d.choice([0.0, 0.25]))
    options |= dict(nesterov=d.flag(), maximize=d.flag())

    def expect(**a):
        grads = unscaled(a)
        states = [None] * len(weights) if is_first or not momentum else a["momenta"]
        sgd(a["weights"], grads, states, foreach=False, weight_decay=a["weightDecay"], **options)
        return a["weights"], grads, states if momentum else None

    arguments = dict(weights=weights, grads=draw_states(d, weights), momenta=momenta, **options)
    arguments |= dict(gradScale=d.maybe(torch.tensor(4.0)), weightDecay=d.choice([0.0, 0.25]))
    return dict(arguments, isFirstStep=is_first), expect


@case("ForeachNonFiniteCheckAndUnscale")
def unscale(d, name):
    dtype, special = d.choice(NARROW), d.flag()
    grads = [d.tensor(d.shape(0, 4), [dtype], special) for _ in range(d.randint(1, 3))]

    def expect(grads, foundInf, invScale):
        has_overflowed = not all(grad.isfinite().all() for grad in grads)
        return [grad * invScale.item() for grad in grads], foundInf.clamp_min(has_overflowed)

    found = torch.tensor([float(d.random() < 0.2)])
    return dict(grads=grads, foundInf=found, invScale=torch.tensor(0.375)), expect


@case("AmpUpdateScale")
def update_scale(d, name):
    scale = torch.tensor([d.choice([8.0, 2.0**127])])
    tracker = torch.tensor([d.randrange(2)], dtype=torch.int32)
    found = torch.tensor([float(d.random() < 0.3)])
    options = dict(growthFactor=2.0, backoffFactor=0.25, growthInterval=2)

    expected = scale.clone(), tracker.clone()
    torch._amp_update_scale_(*expected, found, *options.values())
    return dict(scale=scale, growthTracker=tracker, foundInf=found, **options), lambda **_: expected
