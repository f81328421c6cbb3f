"""Attention for training, and the plain formula that all fused attention is judged by."""

import math
from itertools import accumulate

import numpy as np
import torch

from hostcann import aclnn
from support.aclnn_cases.draw import NARROW, case

SCALE = 0.2


def to_layout(x, layout):
    """From [B, N, S, D]."""
    if layout in ("TND", "NTD", "NSD"):
        return x[0].transpose(0, 1) if layout == "TND" else x[0]
    axes = layout.replace("H", "ND")
    return x.permute(*map("BNSD".index, axes)).flatten(len(layout) - 1)


def outside_band(mode, queries, keys, before, after):
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * (mode > 2)
    if mode in (1, 5):
        return torch.zeros(queries, keys, dtype=torch.bool)
    return ahead > 0 if mode in (2, 3, 6) else (ahead > after) | (ahead < -before)


def attend(q, k, v, bias, hidden, sinks=None, kept=1):
    """One sequence, as [N, S, D]. Gives the result, the top scores, and the sums under them."""
    k, v = (t.repeat_interleave(len(q) // len(t), 0) for t in (k, v))
    scores = (q @ k.mT * SCALE + bias).masked_fill(hidden, -math.inf)
    extra = torch.full([len(q)], -math.inf) if sinks is None else sinks
    scores = torch.cat([scores, extra[:, None, None].expand(*q.shape[:2], 1)], -1)

    top = scores.detach().amax(-1, keepdim=True)
    weights = (scores - top.nan_to_num(neginf=0)).exp()
    total = weights.sum(-1, keepdim=True)
    weights = weights[..., :-1] / total.where(total > 0, 1)
    return (weights * kept) @ v, top, total


def part_of(x, batch, queries, keys):
    """Of a bias or mask, for one sequence."""
    x = x[(None,) * (4 - x.dim())]
    return x[batch % len(x), :, :queries, :keys]


def arguments_of(name):
    return {p.name for p in aclnn.OPERATORS[name]}


class Training:
    """Random operands in float64 and as [B, N, S, D], and the arguments that describe them."""

    def __init__(self, d, name):
        self.takes = arguments_of(name)
        self.is_packed = "actualSeqQlen" in self.takes
        self.layout = "TND" if self.is_packed else d.choice(["BNSD", "BSND", "BSH", "SBH"])
        self.dtype, self.heads = d.choice(NARROW), d.choice([1, 2, 6])
        self.given = dict(headNum=self.heads, inputLayout=self.layout, scaleValue=SCALE)
        self.draw_lengths(d)
        self.draw_operands(d)
        self.draw_hiding(d)
        self.draw_dropout(d)

    def draw_lengths(self, d):
        count = d.randint(1, 3)
        empty = [0] * self.is_packed
        # With one key, the scores' gradient is all cancellation, and has no size to be judged by.
        fewest = 3 if "dy" in self.takes else 1
        pairs = [
            (d.choice([1, 3, 20, 20, 200, *empty]), d.choice([fewest, 7, 64, 64, 300, *empty]))
            for _ in range(count)
        ]
        self.lengths = [*pairs, (2, 5)] if self.is_packed else pairs[:1] * count
        self.queries, self.keys = zip(*self.lengths)
        if self.is_packed:
            self.given["actualSeqQlen"] = list(accumulate(self.queries))
            self.given["actualSeqKvLen"] = list(accumulate(self.keys))
        if "softmaxLayout" in self.takes:
            self.given["softmaxLayout"] = d.choice(["", "same_as_input"])

    def draw_operands(self, d):
        count, width = len(self.lengths), d.choice([8, 40, 64])
        key_heads = d.choice([n for n in (1, 2, 6) if self.heads % n == 0])

        def tensor(heads, lengths, features):
            batch, positions = (1, sum(lengths)) if self.is_packed else (count, lengths[0])
            return d.normal([batch, heads, positions, features], [self.dtype])

        split = dict(
            query=tensor(self.heads, self.queries, width),
            key=tensor(key_heads, self.keys, width),
            value=tensor(key_heads, self.keys, d.choice([width, 24])),
        )
        if "queryRope" in self.takes and d.flag():
            split["queryRope"] = tensor(self.heads, self.queries, 4)
            split["keyRope"] = tensor(key_heads, self.keys, 4)
        self.given |= {key: to_layout(x, self.layout) for key, x in split.items()}

        if d.flag():
            shape = [d.choice([1, size]) for size in (count, self.heads, max(self.queries))]
            split["pse"] = self.given["pse"] = d.normal([*shape, max(self.keys)], [self.dtype])
        if "sink" in self.takes and d.flag():
            split["sink"] = self.given["sink"] = d.normal([self.heads], [torch.float32])
        if "pseType" in self.takes:
            self.given["pseType"] = d.randrange(2)
        self.leaves = {key: x.double().requires_grad_() for key, x in split.items()}

    def draw_hiding(self, d):
        count = len(self.lengths)
        mode = d.choice([0, 1, 2, 3, 4, 6, *([7, 8] if self.is_packed else [5])])
        before, after = d.choice([5, 150, 2**31]), d.choice([-2, 0, 9, 2**31])
        prefixes = [d.randint(0, keys) for keys in self.keys]
        shape = [*d.choice([[], [count, 1], [count, self.heads]]), *map(max, zip(*self.lengths))]
        mask = d.integers(shape, 0, 4) == 0 if d.random() < 0.8 else None
        self.given |= dict(sparseMode=mode, preTokens=before, nextTokens=after)
        self.given |= dict(attenMask=mask, prefix=prefixes)

        modes = {7: [3] * (count - 1) + [4], 8: [4] + [2] * (count - 1)}.get(mode, [mode] * count)
        self.hidden = []
        for i, lengths in enumerate(self.lengths):
            hidden = outside_band(1 if mask is None else modes[i], *lengths, before, after)
            if mode == 6:
                hidden[:, : prefixes[i]] = False
            if mask is not None and mode in (0, 1, 5):
                hidden = hidden | part_of(mask, i, *lengths)
            self.hidden.append(hidden)

    def draw_dropout(self, d):
        keep = self.given["keepProb"] = d.choice([1, 1, 1, 0.75, 0.75, 0])
        sizes = [self.heads * queries * keys for queries, keys in self.lengths]
        bits = d.integers([sum(sizes)], 0, 4) < 4 * keep
        if keep < 1:
            self.given["dropMask"] = torch.from_numpy(np.packbits(bits, bitorder="little"))
        factors = (bits.double() / (keep or 1)).split(sizes)
        self.kept = [x.view(self.heads, *lengths) for x, lengths in zip(factors, self.lengths)]

    def sequences(self, name, lengths):
        x = self.leaves[name]
        if f"{name}Rope" in self.leaves:
            x = torch.cat([x, self.leaves[f"{name}Rope"]], -1)
        return x[0].split(lengths, 1) if self.is_packed else x

    def join_statistic(self, parts):
        if not self.is_packed:
            x = torch.stack(parts)
        elif self.given.get("softmaxLayout"):
            x = torch.cat(parts, 1).transpose(0, 1)
        else:
            x = torch.cat([part.flatten() for part in parts]).view(-1, self.heads, 1)
        return x.detach().expand(*x.shape[:-1], 8)

    def forward(self):
        pse, sink = self.leaves.get("pse"), self.leaves.get("sink")
        factor = SCALE if self.given.get("pseType", 1) else 1
        q = self.sequences("query", self.queries)
        k, v = self.sequences("key", self.keys), self.sequences("value", self.keys)
        results = []
        for i, lengths in enumerate(self.lengths):
            bias = 0 if pse is None else part_of(pse, i, *lengths) * factor
            results.append(attend(q[i], k[i], v[i], bias, self.hidden[i], sink, self.kept[i]))

        ys, tops, sums = zip(*results)
        y = torch.cat(ys, 1)[None] if self.is_packed else torch.stack(ys)
        return to_layout(y, self.layout), self.join_statistic(tops), self.join_statistic(sums)


def variants(stem, last):
    return [f"FlashAttention{stem}{'' if n == 1 else f'V{n}'}" for n in range(1, last + 1)]


def typed_like(query, x):
    """The harness asks once for the types, and once in float64 for the values."""
    return x.detach().to(query.dtype)


def statistic_like(query, x):
    return x if query.dtype == torch.float64 else x.float()


@case(*variants("Score", 3), *variants("VarLenScore", 5))
def forward(d, name):
    problem = Training(d, name)
    y, top, total = problem.forward()

    def expect(query, **_):
        return statistic_like(query, top), statistic_like(query, total), None, typed_like(query, y)

    return problem.given, expect


@case(*variants("ScoreGrad", 3), *variants("UnpaddingScoreGrad", 5))
def backward(d, name):
    problem = Training(d, name)
    y, top, total = problem.forward()
    dy = d.normal(y.shape, [problem.dtype])
    y.backward(dy.double())

    # A result in 16 bits would bring its own rounding into the gradients.
    saved = dict(attentionIn=y.detach().float(), softmaxMax=top.float(), softmaxSum=total.float())
    sources = dict(dqOut="query", dqRopeOut="queryRope", dkOut="key", dkRopeOut="keyRope")
    sources |= dict(dvOut="value", dpseOut="pse", dsinkOut="sink")

    def expect(**given):
        def gradient(key):
            if key not in given:
                return None
            x = problem.leaves[key].grad
            return typed_like(given[key], x if key in ("pse", "sink") else to_layout(x, layout))

        return tuple(gradient(key) for out, key in sources.items() if out in problem.takes)

    layout = problem.layout
    return dict(**problem.given, **saved, dy=dy), expect


@case("TransformBiasRescaleQkv")
def split_qkv(d, name):
    heads, width = d.randint(1, 4), d.choice([1, 8, 20])
    qkv = d.normal([d.randint(1, 3), d.randint(1, 9), 3 * heads * width])
    given = dict(qkv=qkv, qkvBias=d.like(qkv, qkv.shape[-1:]), numHeads=heads)
    return given, lambda **given: torch._transform_bias_rescale_qkv(*given.values())
