"""Rotary embedding."""

import torch

from support.aclnn_cases.draw import case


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
