"""Rotary embedding."""

import torch

from support.aclnn_cases.draw import case

MODES = ["half", "interleave", "quarter"]


def quarter_turn(x, mode):
    if mode == 2:
        return torch.cat([quarter_turn(half, 0) for half in x.chunk(2, -1)], -1)
    a, b = (x[..., 0::2], x[..., 1::2]) if mode else x.chunk(2, -1)
    return torch.stack([-b, a], -1).flatten(-2) if mode else torch.cat([-b, a], -1)


def rotated(x, cos, sin, mode=0, rotate=None):
    return x * cos + (quarter_turn(x, mode) if rotate is None else x @ rotate) * sin


def operands(d, mode):
    features = d.choice([4 if mode == 2 else 2, 16, 80])
    x = d.normal([d.randint(1, 4), d.randint(1, 9), d.randint(1, 4), features])
    table = [*d.narrower(x.shape[:-1]), features]
    return dict(x=x, cos=d.like(x, table), sin=d.like(x, table))


@case("RotaryPositionEmbedding", "RotaryPositionEmbeddingV2")
def rotary(d, name):
    mode = d.randrange(3)
    given = operands(d, mode)
    if name.endswith("V2") and d.flag():
        given["rotate"] = d.like(given["x"], [given["x"].shape[-1]] * 2)
    return dict(given, mode=mode), rotated


@case("InterleaveRope")
def interleaved(d, name):
    def expect(x, cos, sin):
        return rotated(torch.cat([x[..., 0::2], x[..., 1::2]], -1), cos, sin)

    return operands(d, 0), expect


@case("RotaryPositionEmbeddingGrad")
def rotary_gradient(d, name):
    mode = d.randrange(3)
    given = operands(d, mode)

    def expect(dy, x, cos, sin, mode):
        leaves = [t.clone().requires_grad_() for t in (dy if x is None else x, cos, sin)]
        dx, dcos, dsin = torch.autograd.grad(rotated(*leaves, mode), leaves, dy)
        return (dx, None, None) if x is None else (dx, dcos, dsin)

    return dict(given, dy=d.like(given["x"]), x=d.maybe(given["x"]), mode=mode), expect


@case("ApplyRotaryPosEmb", "ApplyRotaryPosEmbV2")
def rotate_both(d, name):
    mode = d.randrange(3) if name.endswith("V2") else 0
    batch, positions, features = d.randint(1, 3), d.randint(1, 9), d.choice([4, 16, 80])
    query = d.normal([batch, positions, 4, features])
    key, cos, sin = (d.like(query, [batch, positions, heads, features]) for heads in (2, 1, 1))

    def expect(query, key, cos, sin, **_):
        return rotated(query, cos, sin, mode), rotated(key, cos, sin, mode)

    return dict(query=query, key=key, cos=cos, sin=sin, layout=1, rotaryMode=MODES[mode]), expect


@case("RopeWithSinCosCache", "RopeWithSinCosCacheV2")
def rotate_by_position(d, name):
    tokens, head_size, sections = d.randint(1, 6), d.choice([16, 20]), [4, 2, 2]
    table = d.normal([11, 16])
    given = dict(positions=d.integers([3, tokens][d.flag() :], 0, 11), cosSinCache=table)
    given.update(
        query=d.like(table, [tokens, 3 * head_size]), key=d.like(table, [tokens, head_size])
    )
    given.update(mropeSection=sections, headSize=head_size, isNeoxStyle=d.flag())
    given.update(cacheMode=d.randrange(2) if "V2" in name else 0)

    def expect(positions, query, key, cosSinCache, isNeoxStyle, cacheMode, **_):
        angles = cosSinCache[positions]
        if positions.dim() == 2:
            followed = [0, 1, 2, 0, 1, 2, 0, 0] if cacheMode else [0, 0, 0, 0, 1, 1, 2, 2]
            angles = angles[followed * 2, :, range(16)].T
        halves = angles[:, None].chunk(2, -1)
        cos, sin = (
            t.repeat(1, 1, 2) if isNeoxStyle else t.repeat_interleave(2, -1) for t in halves
        )

        def turn(x):
            first, rest = x.view(tokens, -1, head_size).split([16, head_size - 16], -1)
            return torch.cat([rotated(first, cos, sin, int(not isNeoxStyle)), rest], -1).flatten(1)

        return turn(query), turn(key)

    return given, expect
