"""Random operators, value for value. tests/aclnn/test_random.py judges their distributions."""

import math

import numpy as np
import torch

from support import philox
from support.aclnn_cases.draw import ANY, FLOATS, INDICES, case


def draw_key(d, name):
    """The seed and the offset, and the arguments that give them."""
    seed, offset = d.randrange(-(2**63), 2**63), d.choice([0, 12, 2**40 + 4])
    if not name.endswith("Tensor") or name.startswith(("Normal", "Bernoulli")):
        return (seed, offset), dict(seed=seed, offset=offset)
    tensors = dict(seedTensor=torch.tensor([seed]), offsetTensor=torch.tensor([offset]))
    return (seed, offset + 8), dict(tensors, offset=8)


def giving(values):
    """For an operator whose result has the type of self."""
    return lambda self, **_: values.reshape(self.shape).to(self.dtype)


@case("InplaceUniform", "InplaceUniformTensor")
def uniform(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=FLOATS)
    low, high = d.choice([(0.0, 1.0), (-2.0, 0.5)])
    ceiling = torch.nextafter(*torch.tensor([high, low], dtype=x.dtype)).item()
    values = (low + (high - low) * philox.units(key, x.numel(), x.dtype)).clamp_max(ceiling)
    return {"self": x, "from": low, "to": high, **arguments}, giving(values)


@case("InplaceNormal", "InplaceNormalTensor", "NormalFloatFloat")
def normal_fill(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=FLOATS)
    mean, std = d.scalar(FLOATS), d.choice([0.0, 0.5, 1.0])
    values = mean + std * philox.normals(key, x.numel(), x.dtype)
    return dict(self=x, mean=mean, std=std, **arguments), giving(values)


@case("NormalFloatTensor", "NormalTensorFloat", "NormalTensorTensor")
def normal(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=FLOATS)
    mean = x if name.startswith("NormalTensor") else 0.5
    std = d.tensor(d.narrower(x.shape), [x.dtype]).abs() / 4 if name.endswith("Tensor") else 0.75

    def expect(mean, std, **_):
        like = mean + std
        noise = philox.normals(key, like.numel(), x.dtype).reshape(like.shape)
        return (mean + std * noise).to(like.dtype)

    return dict(mean=mean, std=std, **arguments), expect


@case("SimThreadExponential")
def exponential(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=FLOATS)
    rate = d.choice([0.5, 3.0])
    values = philox.exponentials(key, x.numel(), x.dtype) / rate
    return dict(self=x, count=x.numel(), lambd=rate, **arguments), giving(values)


def below(key, limits):
    return [int(bits) * limit >> 64 for bits, limit in zip(philox.pairs(key, len(limits)), limits)]


@case("InplaceRandom", "InplaceRandomTensor")
@case("InplaceRandomWithoutFromTo", "InplaceRandomWithoutFromToTensor")
def integers(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=ANY)
    if x.dtype == torch.bool:
        low, high = 0, 2
    elif "Without" not in name:
        low, high = (-(2**62), 2**62 + 5) if x.dtype == torch.int64 else (3, 100)
    elif x.is_floating_point():
        low, high = 0, int(2 / torch.finfo(x.dtype).eps) + 1
    else:
        low, high = 0, min(torch.iinfo(x.dtype).max + 1, 2**63 - 1)
    values = low + torch.tensor(below(key, [high - low] * x.numel()), dtype=torch.int64)
    return {"self": x, "from": low, "to": high, **arguments}, giving(values)


@case("Bernoulli", "BernoulliTensor")
def bernoulli(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor()
    p = d.choice([0.0, 0.25, 1])
    if name == "BernoulliTensor":
        p = d.tensor(d.narrower(x.shape), FLOATS).abs() / 4
    values = philox.units(key, x.numel(), torch.float32).reshape(x.shape) < p
    return dict(self=x, p=p, **arguments), giving(values)


@case("RReluWithNoise")
def rrelu(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=FLOATS)
    drawn = 0.125 + 0.25 * philox.units(key, x.numel(), x.dtype).reshape(x.shape)

    def expect(self, noise, training, **_):
        slopes = torch.where(self <= 0, drawn if training else 0.25, 1).to(self.dtype)
        return slopes if training else noise, self * slopes

    arguments |= dict(lower=0.125, upper=0.375, training=d.flag())
    return dict(self=x, noise=d.like(x), **arguments), expect


@case("Randperm")
def randperm(d, name):
    key, arguments = draw_key(d, name)
    n, dtype = d.choice([0, 1, 2, 33, 2000]), d.choice([*INDICES, torch.float16, torch.float32])
    order = list(range(n))
    for i, other in enumerate(below(key, range(1, n + 1))):
        order[i], order[other] = order[other], order[i]
    return dict(n=n, **arguments), lambda **_: torch.tensor(order, dtype=dtype)


def sample_row(weights, units, replaces):
    samples = []
    for unit in units:
        samples.append(torch.searchsorted(weights.cumsum(0), unit * weights.sum(), right=True))
        weights[samples[-1]] *= replaces
    return torch.stack(samples)


@case("Multinomial", "MultinomialTensor")
def multinomial(d, name):
    """With a power of two of categories, a draw inverts their cumulative distribution."""
    key, arguments = draw_key(d, name)
    rows, width, replaces = d.choice([[], [1], [3]]), d.choice([1, 2, 8, 1024]), d.flag()
    weights = d.tensor([*rows, width], FLOATS).abs() + 0.25
    count = d.randint(1, 40 if replaces else min(width, 40))

    units = philox.units(key, math.prod(rows) * count, torch.float64).reshape(-1, count)
    each_row = zip(weights.reshape(-1, width).double().clone(), units)
    samples = torch.stack([sample_row(*row, replaces) for row in each_row]).reshape(*rows, count)
    return dict(self=weights, count=count, replacement=replaces, **arguments), lambda **_: samples


@case("ApplyTopKTopP")
def top_k_top_p(d, name):
    rows, width = d.randint(1, 4), d.choice([1, 7, 60])
    logits = d.tensor([rows, width], FLOATS)
    k = d.maybe(d.integers([rows], 1, width + 1, torch.int32))
    p = d.integers([rows], 0, 8) / 8 + 0.0123 if k is None or d.flag() else None

    def expect(logits, p, k):
        values, order = logits.double().sort(stable=True)
        if k is not None:
            values[values < values.gather(1, width - k.long()[:, None])] = -math.inf
        if p is not None:
            is_hidden = values.softmax(1).cumsum(1) <= 1 - p[:, None]
            values[:, :-1][is_hidden[:, :-1]] = -math.inf
        return values.scatter(1, order, values).to(logits.dtype)

    return dict(logits=logits, p=p, k=k), expect


def draw_mask(d, key, count):
    p = d.choice([0.0, 0.1, 0.5, 1.0])
    bit_count = -(-count // 128) * 128 if d.flag() else -(-count // 8) * 8
    is_kept = philox.words(key, bit_count) >= int(p * 2**32)
    mask = torch.from_numpy(np.packbits(is_kept, bitorder="little"))
    return p, mask, torch.from_numpy(is_kept[:count]).double() / (1 - p or 1)


@case("DropoutGenMask", "DropoutGenMaskV2", "DropoutGenMaskV2Tensor")
def dropout_mask(d, name):
    (key, arguments), shape = draw_key(d, name), d.shape()
    p, mask, _ = draw_mask(d, key, math.prod(shape))
    return dict(shape=shape, p=p, pType=d.choice(FLOATS), **arguments), lambda **_: mask


@case("DropoutDoMask", "DropoutV3")
def dropout(d, name):
    (key, arguments), x = draw_key(d, name), d.tensor(dtypes=FLOATS, special=True)
    p, mask, factors = draw_mask(d, key, x.numel())

    def dropped(self, **_):
        return (self * factors.reshape(self.shape)).to(self.dtype)

    if name == "DropoutDoMask":
        return dict(self=x, mask=d.choice([mask, factors.reshape(x.shape) > 0]), p=p), dropped
    return dict(self=x, p=p, **arguments), lambda **given: (dropped(**given), mask)
