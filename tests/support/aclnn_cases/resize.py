"""Padding, resizing and sampling images."""

import torch
import torch.nn.functional as F

from hostcann.aclnn import OPERATORS
from support.aclnn_cases.draw import FLOATS, NUMBERS, case
from support.aclnn_cases.reference import gradient_of, in_float32, masked

MODES = dict(
    NearestExact="nearest-exact",
    Nearest="nearest",
    Linear="linear",
    Bilinear="bilinear",
    Trilinear="trilinear",
    Bicubic="bicubic",
)


def named(*prefixes):
    return [name for name in OPERATORS if name.startswith(prefixes)]


def axes_in(name):
    return int(next(letter for letter in name if letter.isdigit()))


@case(*named("ReflectionPad", "ReplicationPad"))
def border_pad(d, name):
    axes, mode = axes_in(name), "reflect" if name.startswith("Reflection") else "replicate"
    sides, padding = [d.randint(1, 6) for _ in range(axes)], []
    for side in reversed(sides):
        most = side - 1 if mode == "reflect" else 7
        lead = d.randint(-most if d.flag() else 0, most)
        lead = max(lead, -side)
        padding += [lead, d.randint(max(1 - side - lead, -side), most)]
    shape = [2, d.randint(1, 4), *sides][d.flag() :]

    def pad(self, **_):
        return F.pad(self, padding, mode)

    def backward(self, gradOutput, **_):
        return gradient_of(pad, self, gradOutput)

    if "Backward" not in name:
        return dict(self=d.tensor(shape, NUMBERS), padding=padding), in_float32(pad)
    x = d.normal(shape)
    given = dict(self=x, padding=padding, gradOutput=d.like(x, pad(x.float()).shape))
    return given, in_float32(backward)


@case(*named("Upsample"))
def upsample(d, name):
    mode = next(mode for word, mode in MODES.items() if name.startswith(f"Upsample{word}"))
    axes, blends = axes_in(name), not mode.startswith("nearest")
    x = d.normal([d.randint(1, 2), d.randint(1, 5), *(d.randint(2, 12) for _ in range(axes))])
    scale_names = [p.name for p in OPERATORS[name] if p.name.startswith("scales")]
    scales = [d.choice([0.5, 0.6, 1.7, 2.0, 3.0]) for _ in scale_names] if d.flag() else []
    sizes = [d.randint(1, 24) for _ in range(axes)]
    options = dict(scale_factor=scales) if scales else dict(size=sizes)
    options.update(align_corners=d.flag() if blends else None, antialias="AA" in name)

    def along(axis, x):
        """Antialiases one axis. With both at once, PyTorch 2.14 is wrong for a width of 1."""
        key, unchanged = ("scale_factor", [1.0, 1.0]) if scales else ("size", list(x.shape[2:]))
        unchanged[axis] = options[key][axis]
        return F.interpolate(x, mode=mode, **{**options, key: unchanged})

    def resize(x):
        if options["antialias"]:
            return along(1, along(0, x))
        if blends:
            return F.interpolate(x, mode=mode, **options)
        # In float64, PyTorch would pick other neighbours.
        places = torch.arange(x[0, 0].numel(), dtype=torch.float32).view(1, 1, *x.shape[2:])
        return x.flatten(2)[..., F.interpolate(places, mode=mode, **options)[0, 0].long()]

    y = resize(x.float())
    given = dict(zip(scale_names, scales), outputSize=list(y.shape[2:]), inputSize=list(x.shape))
    given.update(alignCorners=options["align_corners"])

    def backward(gradOutput, **_):
        return gradient_of(resize, gradOutput.new_zeros(x.shape), gradOutput)

    if "Backward" in name or "Grad" in name:
        return dict(given, gradOutput=d.like(x, y.shape)), in_float32(backward)
    x = x if blends or d.flag() else d.tensor(x.shape)
    return dict(given, self=x), in_float32(lambda self, **_: resize(self))


@case(*named("GridSampler"))
def grid_sample(d, name):
    axes = axes_in(name)
    x = d.normal(
        [d.randint(1, 3), d.randint(1, 9), *(d.randint(1, 6) for _ in range(axes))], FLOATS
    )
    shape = [len(x), *(d.randint(1, 5) for _ in range(axes)), axes]
    grid = (d.integers(shape, -60, 60, x.dtype) + 0.5) / 32  # exact, and never on a pixel's edge
    settings = dict(interpolationMode=d.randrange(5 - axes), paddingMode=d.randrange(3))
    settings.update(alignCorners=d.flag())
    mask = d.choice([[True, True], [True, True], [True, False], [False, True]])

    def sample(input, grid, **_):
        return torch.grid_sampler(input, grid, *settings.values())

    def backward(input, grid, gradOutput, **_):
        operands = input.requires_grad_(), grid.requires_grad_()
        return masked(torch.autograd.grad(sample(*operands), operands, gradOutput), mask)

    given = dict(input=x, grid=grid, **settings)
    if "Backward" not in name:
        return given, in_float32(sample)
    given.update(gradOutput=d.like(x, [*x.shape[:2], *shape[1:-1]]), outputMask=mask)
    return given, in_float32(backward)


@case("AffineGrid")
def affine_grid(d, name):
    axes, batch = d.randint(2, 3), d.randint(1, 3)
    size = [batch, 2, *(d.randint(1, 9) for _ in range(axes))]
    given = dict(theta=d.normal([batch, axes, axes + 1], FLOATS), size=size, alignCorners=d.flag())
    return given, in_float32(lambda **a: torch.affine_grid_generator(*a.values()))
