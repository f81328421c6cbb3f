"""Mixtures of experts: routing, and grouped products."""

import math
from itertools import accumulate

import torch
import torch.nn.functional as F

from support.aclnn_cases.draw import INDICES, NARROW, case
from support.aclnn_cases.quantized import as_result, quantize_lines, rescale

ACTIVATIONS = [
    lambda x: x,
    F.relu,
    lambda x: F.gelu(x, approximate="tanh"),
    F.gelu,
    lambda x: x * (1.702 * x).sigmoid(),
    F.silu,
]


def by_depth(d, sizes):
    x = d.normal([d.choice([1, 20]), sum(sizes)], NARROW)
    weight = d.like(x, [sum(sizes), d.choice([1, 40])])

    def expect(x, weight, **_):
        pairs = zip(x[0].split(sizes, 1), weight[0].split(sizes))
        return [torch.stack([a @ b for a, b in pairs])], None, None

    return dict(x=[x], weight=[weight], groupType=2), expect


def group_parameters(d, x, shape):
    """Those with a first axis of groups. Gives the type of the result too."""
    columns = [shape[0], shape[2]]
    if x.dtype != torch.int8 and d.flag():
        return dict(weight=d.like(x, shape), bias=d.maybe(d.like(x, columns))), x.dtype

    given = dict(weight=d.integers(shape, -128, 128, torch.int8))
    if x.dtype != torch.int8:
        given |= dict(antiquantScale=d.like(x, columns) / 128, bias=d.maybe(d.like(x, columns)))
        return dict(given, antiquantOffset=d.maybe(d.like(x, columns))), x.dtype

    dtype = d.choice([*NARROW, torch.int8, torch.int32])
    scale = None if dtype == torch.int32 else d.normal(columns, [torch.float32]) / 512
    return dict(given, scale=scale, bias=d.maybe(d.tensor(columns, [torch.int32]))), dtype


def multiply_group(x, row_scale, weight, bias=None, scale=None, **antiquant):
    if x.dtype == torch.int8:
        sums = x.int() @ weight.int()
        if scale is None:
            return sums if bias is None else sums + bias
        return rescale(sums, scale, row_scale, None, bias)
    if antiquant:
        weight = (weight.to(x.dtype) + antiquant.get("antiquantOffset", 0)) * antiquant[
            "antiquantScale"
        ]
    return F.linear(x, weight.T, bias)


def by_rows(d, sizes):
    k, n = d.choice([1, 9, 70]), d.choice([1, 5, 40])
    x = (
        d.normal([sum(sizes), k], NARROW)
        if d.random() < 0.7
        else d.tensor([sum(sizes), k], [torch.int8])
    )
    parameters, dtype = group_parameters(d, x, [len(sizes), k, n])
    parameters = {key: value for key, value in parameters.items() if value is not None}
    splits_x, splits_out, activation = d.flag(), d.flag(), d.randrange(6) * dtype.is_floating_point

    given = {key: list(value) if d.flag() else [value] for key, value in parameters.items()}
    given |= dict(x=list(x.split(sizes)) if splits_x else [x], actType=activation)
    if "scale" in given and d.flag():
        given["perTokenScale"] = [d.normal([sum(sizes)], [torch.float32])]

    def expect(x, perTokenScale=None, **given):
        tables = {
            key: torch.stack(given[key]).view(value.shape) for key, value in parameters.items()
        }
        row_scales = perTokenScale[0].split(sizes) if perTokenScale else [None] * len(sizes)
        ys = []
        for i, part in enumerate(torch.cat(x).split(sizes)):
            y = multiply_group(part, row_scales[i], **{key: t[i] for key, t in tables.items()})
            ys.append(as_result(ACTIVATIONS[activation](y), dtype))
        return (ys if splits_out else [torch.cat(ys)]), None, None

    return given, expect


@case("GroupedMatmulV4", "GroupedMatmulV5")
def grouped_product(d, name):
    sizes = [d.choice([0, 1, 3, 5, 30]) for _ in range(d.randint(1, 5))]
    given, expect = (by_depth if d.random() < 0.2 else by_rows)(d, sizes)
    has_sizes = d.randrange(2)
    groups = torch.tensor(sizes if has_sizes else list(accumulate(sizes)))
    return dict(given, groupList=groups, groupListType=has_sizes), expect


def greatest(x, k):
    return (t[..., :k] for t in x.sort(dim=-1, descending=True, stable=True))


@case("MoeGatingTopKSoftmax", "MoeGatingTopKSoftmaxV2")
def softmax_gate(d, name):
    x = d.tensor([*d.choice([[7], [2, 5]]), d.choice([1, 8, 60])], NARROW)
    is_newer, experts = "V2" in name, x.shape[-1]
    given = dict(x=x, finished=d.maybe(d.integers(x.shape[:-1], 0, 3) == 0))
    given |= dict(k=d.randint(1, min(experts, 6)), renorm=int(is_newer and d.flag()))

    def expect(x, finished, k, renorm, outputSoftmax):
        best, chosen = greatest(x, k)
        y = best.softmax(-1) if renorm else x.softmax(-1).gather(-1, chosen)
        numbers = torch.arange(chosen.numel()).view(k, -1).T.reshape(chosen.shape)
        if finished is not None:
            chosen = chosen.masked_fill(finished[..., None], experts)
        if not is_newer:
            return y, chosen.int(), numbers.int()
        return y, chosen.int(), x.softmax(-1) if outputSoftmax else None

    return dict(given, outputSoftmax=d.flag()), expect


@case("MoeGatingTopK")
def grouped_gate(d, name):
    groups, size = d.choice([1, 4]), d.choice([4, 16])
    x = d.normal([d.randint(1, 9), groups * size], NARROW)
    bias, kept, k = d.maybe(d.like(x, x.shape[1:])), d.randint(1, groups), d.randint(1, 4)
    counted, is_sigmoid = d.randint(1, 2), d.flag()
    activate = torch.sigmoid if is_sigmoid else lambda x: x.softmax(-1)

    scores = (activate(x.double()) + (0 if bias is None else bias)).view(-1, groups, size)
    _, best = greatest(scores.topk(counted).values.sum(-1), kept)
    is_out = torch.ones(scores.shape[:2], dtype=torch.bool).scatter(1, best, False)
    _, chosen = greatest(scores.masked_fill(is_out[..., None], -math.inf).flatten(1), k)

    def expect(x, outFlag, **_):
        y = activate(x).gather(1, chosen)
        y = y / (y.sum(-1, keepdim=True) + 1e-3) if is_sigmoid else y
        return y * 2.5, chosen.int(), activate(x) if outFlag else None

    given = dict(x=x, bias=bias, k=k, kGroup=kept, groupCount=groups, groupSelectMode=counted - 1)
    given |= dict(normType=int(is_sigmoid), outFlag=d.flag(), routedScalingFactor=2.5, eps=1e-3)
    return given, expect


def draw_routing(d):
    """Tokens, the experts of each, and their copies in the order of the experts."""
    x = d.normal([d.randint(1, 20), d.choice([1, 24, 130])], NARROW)
    chosen = d.integers([len(x), d.randint(1, 4)], 0, 8, d.choice(INDICES))
    return x, chosen, chosen.flatten().argsort(stable=True)


@case("MoeInitRouting")
def route_numbered(d, name):
    x, chosen, order = draw_routing(d)
    numbers = torch.arange(chosen.numel()).view(-1, len(x)).T

    def expect(x, activeNum, **_):
        copies = numbers.flatten()[order]
        active = copies[: activeNum * chosen.shape[1]]
        return x[active % len(x)], copies.argsort().int(), chosen.flatten()[order]

    return dict(x=x, rowIdx=numbers.int(), expertIdx=chosen, activeNum=d.randint(1, 30)), expect


@case("MoeInitRoutingV3")
def route(d, name):
    x, chosen, _ = draw_routing(d)
    first, end = d.choice([(0, 8), (2, 6)])
    is_here = ((chosen >= first) & (chosen < end)).flatten()
    order = chosen.flatten().where(is_here, end).argsort(stable=True)

    def expect(x, activeNum, quantMode, rowIdxType, expertTokensNumType, **_):
        rows = x[order // chosen.shape[1]][: activeNum if activeNum > 0 else None]
        rows, scales, _ = quantize_lines(rows.float()) if quantMode == 1 else (rows, None, None)
        places = (
            order.where(is_here[order], -1) if rowIdxType else order.argsort().where(is_here, -1)
        )
        counts = chosen.flatten().bincount(minlength=8)[first:end]
        return rows, places.int(), counts if expertTokensNumType else counts.cumsum(0), scales

    given = dict(x=x, expertIdx=chosen, activeNum=d.choice([-1, 0, 9]), quantMode=d.choice([-1, 1]))
    given |= dict(expertNum=8, activeExpertRange=[first, end], rowIdxType=d.randrange(2))
    return dict(given, expertTokensNumType=d.randrange(2), expertTokensNumFlag=True), expect


@case("MoeComputeExpertTokens")
def expert_ends(d, name):
    experts = d.integers([d.randint(1, 50)], 0, 9, torch.int32).sort().values
    ends = torch.searchsorted(experts, torch.arange(8).int(), right=True).int()
    return dict(sortedExperts=experts, numExperts=8), lambda **_: ends


@case("MoeFinalizeRoutingV2")
def finalize(d, name):
    x, chosen, order = draw_routing(d)
    if d.random() < 0.3:
        chosen, order, scales = chosen[:, :1], torch.arange(len(x)).flip(0), None
    else:
        scales = d.like(x, chosen.shape)
    mode = d.randrange(4)
    places = order.argsort().view(chosen.shape)
    places = places.where(d.integers(chosen.shape, 0, 4) > 0, -1) if mode % 2 else places

    def expect(expandedX, x1, x2, bias, scales, **_):
        copies = expandedX[places] * (places >= 0)[..., None]
        copies = copies if bias is None else copies + bias[chosen]
        y = (copies if scales is None else copies * scales[..., None]).sum(1)
        return sum((skip for skip in (x1, x2) if skip is not None), y)

    given = dict(expandedX=d.like(x, [chosen.numel(), x.shape[1]]), scales=scales, expertIdx=chosen)
    given |= dict(expandedRowIdx=(places if mode > 1 else places.T).flatten().int())
    given |= dict(x1=d.maybe(x), x2=d.maybe(d.like(x)), bias=d.maybe(d.like(x, [8, x.shape[1]])))
    return dict(given, dropPadMode=mode), expect


@case("MoeTokenPermute", "MoeTokenPermuteGrad")
def permute(d, name):
    x, chosen, order = draw_routing(d)
    count = d.choice([len(order), d.randint(1, len(order))])
    sources, places = order[:count] // chosen.shape[1], order.argsort().int()
    if not name.endswith("Grad"):
        given = dict(tokens=x, indices=chosen, numOutTokens=count)
        return given, lambda tokens, **_: (tokens[sources], places)

    def expect(permutedOutputGrad, **_):
        return permutedOutputGrad.new_zeros(x.shape).index_add(0, sources, permutedOutputGrad)

    given = dict(permutedOutputGrad=d.like(x[sources]), sortedIndices=places)
    return dict(given, numTopk=chosen.shape[1]), expect


@case("MoeTokenUnpermute", "MoeTokenUnpermuteGrad")
def unpermute(d, name):
    x, chosen, order = draw_routing(d)
    probs = d.maybe(d.like(x, chosen.shape))
    k = 1 if probs is None else chosen.shape[1]
    kept = order[: d.choice([len(order), d.randint(1, len(order))])]
    given = dict(permutedTokens=d.like(x, [len(kept), x.shape[1]]), probs=probs)
    given["sortedIndices"] = order.argsort().int()

    def forward(permutedTokens, probs, **_):
        rows = permutedTokens if probs is None else permutedTokens * probs.flatten()[kept, None]
        return rows.new_zeros(len(order) // k, x.shape[1]).index_add(0, kept // k, rows)

    def backward(permutedTokens, probs, unpermutedTokensGrad, **_):
        leaves = [t.requires_grad_() for t in (permutedTokens, probs) if t is not None]
        gradients = torch.autograd.grad(
            forward(permutedTokens, probs), leaves, unpermutedTokensGrad
        )
        return (*gradients, None)[:2]

    if name.endswith("Grad"):
        return dict(given, unpermutedTokensGrad=d.like(forward(**given))), backward
    return given, forward
