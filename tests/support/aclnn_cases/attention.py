"""Attention."""

import math

import torch

from support.aclnn_cases.draw import (
    NARROW,
    case,
)


@case("RotaryPositionEmbedding")
def rotary(d, name):
    shape = [d.randint(1, 4), d.randint(1, 9), d.randint(1, 4), d.choice([2, 16, 80])]
    x = d.normal(shape)
    table = [*d.narrower(shape[:-1]), shape[-1]]

    def expect(x, cos, sin, mode):
        a, b = (x[..., 0::2], x[..., 1::2]) if mode else x.chunk(2, -1)
        turned = torch.stack([-b, a], -1).flatten(-2) if mode else torch.cat([-b, a], -1)
        return x * cos + turned * sin

    return dict(x=x, cos=d.like(x, table), sin=d.like(x, table), mode=d.randrange(2)), expect


def to_layout(x, layout):
    return x if layout == "BNSD" else x.transpose(1, 2).flatten(2, 3 if layout == "BSH" else 2)


@case("FusedInferAttentionScoreV2")
def attention(d, name):
    batch, key_heads, width = d.randint(1, 2), d.randint(1, 2), d.choice([8, 40, 64, 80])
    heads, queries, keys = (
        key_heads * d.randint(1, 3),
        d.choice([1, 1, 3, 20, 200]),
        d.choice([1, 7, 64, 300, 600]),
    )
    q = d.normal([batch, heads, queries, width], NARROW)
    k, v = (d.like(q, [batch, key_heads, keys, size]) for size in (width, d.choice([width, 24])))
    bias = d.maybe(d.like(q, [d.choice([1, batch]), d.choice([1, heads]), queries, keys]))
    mask = d.maybe(d.integers([*d.choice([[], [batch], [batch, 1]]), queries, keys], 0, 4) == 0)
    layout, mode = d.choice(["BNSD", "BSND", "BSH", "BNSD_BSND"]), d.choice([0, 0, 1, 2, 3, 4])
    before, after, log_sums = d.choice([5, 150, 2**31]), d.choice([0, 9, 2**31]), d.flag()

    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * (mode > 2)
    hidden = ahead > 0 if mode in (2, 3) else (ahead > after) | (ahead < -before)
    if mode == 1 or (mode == 0 and (mask is None or queries == 1)):
        hidden = torch.zeros_like(hidden)
    if mode < 2 and mask is not None:
        hidden = hidden | (mask[:, None] if mask.dim() == 3 else mask)

    def expect(query, **_):
        q64, k64, v64 = (t.double().repeat_interleave(heads // t.shape[1], 1) for t in (q, k, v))
        scores = q64 @ k64.mT * 0.2 + (0 if bias is None else bias.double())
        scores = scores.masked_fill(hidden, -math.inf)
        y = to_layout(scores.softmax(-1).nan_to_num(0) @ v64, layout.split("_")[-1])
        log_sum = scores.logsumexp(-1, keepdim=True).float() if log_sums else None
        return y.to(query.dtype), log_sum

    query, key, value = (to_layout(t, layout.split("_")[0]) for t in (q, k, v))
    given = dict(query=query, key=[key], value=[value], pseShift=bias, attenMask=mask)
    given.update(numHeads=heads, numKeyValueHeads=key_heads, scaleValue=0.2, inputLayout=layout)
    given.update(preTokens=before, nextTokens=after, sparseMode=mode, softmaxLseFlag=log_sums)
    return given, expect
