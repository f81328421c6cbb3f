"""Networks for images whose trained weights cannot be fetched, with their papers' layer sizes."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


class Layer(nn.Sequential):
    """A convolution, its normalisation and its activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: Activation = nn.Identity,
        size: int = 1,
        stride: int = 1,
        groups: int = 1,
    ) -> None:
        conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        super().__init__(conv, nn.BatchNorm2d(outputs, momentum=1), activation())


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Gate(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x)


def classifier(layers: list[nn.Module], *head: nn.Module) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), *head)


# ---- Inverted residuals ----


def excitation(channels: int, squeezed: int, activation: Activation, gate: Activation) -> Gate:
    down, up = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)
    return Gate(nn.AdaptiveAvgPool2d(1), down, activation(), up, gate())


def inverted(
    widths: tuple[int, int, int], size: int, stride: int, activation: Activation, gate: nn.Module
) -> nn.Module:
    inputs, wide, outputs = widths
    layers = [Layer(inputs, wide, activation)] if wide != inputs else []
    layers += [Layer(wide, wide, activation, size, stride, groups=wide)]
    block = Residual if stride == 1 and inputs == outputs else nn.Sequential
    return block(*layers, gate, Layer(wide, outputs))


def mobilenet_v3() -> nn.Module:
    """The large one."""
    sizes = [3, 3, 3, 5, 5, 5, 3, 3, 3, 3, 3, 3, 5, 5, 5]
    wides = [16, 64, 72, 72, 120, 120, 240, 200, 184, 184, 480, 672, 672, 960, 960]
    widths = [16, 16, 24, 24, 40, 40, 40, 80, 80, 80, 80, 112, 112, 160, 160, 160]
    layers: list[nn.Module] = [Layer(3, 16, nn.Hardswish, 3, 2)]
    for i, (size, wide) in enumerate(zip(sizes, wides)):
        gate: nn.Module = nn.Identity()
        if size == 5 or i >= 10:
            gate = excitation(wide, (wide + 31) // 32 * 8, nn.ReLU, nn.Hardsigmoid)
        stride, activation = 2 if i in (1, 3, 6, 12) else 1, nn.ReLU if i < 6 else nn.Hardswish
        layers.append(inverted((widths[i], wide, widths[i + 1]), size, stride, activation, gate))
    layers.append(Layer(160, 960, nn.Hardswish))
    return classifier(layers, nn.Linear(960, 1280), nn.Hardswish(), nn.Linear(1280, 1000))


def efficientnet() -> nn.Module:
    """B0."""
    stages = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3)]
    stages += [(112, 5, 1, 3), (192, 5, 2, 4), (320, 3, 1, 1)]
    layers: list[nn.Module] = [Layer(3, 32, nn.SiLU, 3, 2)]
    inputs = 32
    for outputs, size, first_stride, blocks in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = inputs * (1 if outputs == 16 else 6)
            gate = excitation(wide, inputs // 4, nn.SiLU, nn.Sigmoid)
            layers.append(inverted((inputs, wide, outputs), size, stride, nn.SiLU, gate))
            inputs = outputs
    return classifier([*layers, Layer(320, 1280, nn.SiLU)], nn.Linear(1280, 1000))


# ---- ShuffleNetV2, whose branches have 58, 116 and 232 channels ----


class Shuffle(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half, self.shrinks = outputs // 2, inputs != outputs
        self.left = nn.Sequential()
        if self.shrinks:
            self.left.append(Layer(inputs, inputs, size=3, stride=2, groups=inputs))
            self.left.append(Layer(inputs, half, nn.ReLU))
        self.right = nn.Sequential(
            Layer(inputs if self.shrinks else half, half, nn.ReLU),
            Layer(half, half, size=3, stride=2 if self.shrinks else 1, groups=half),
            Layer(half, half, nn.ReLU),
        )

    def forward(self, x: Tensor) -> Tensor:
        left, right = (x, x) if self.shrinks else x.chunk(2, 1)
        y = torch.cat([self.left(left), self.right(right)], 1)
        images, channels, *image = y.shape
        return y.view(images, 2, channels // 2, *image).transpose(1, 2).reshape(y.shape)


def shufflenet() -> nn.Module:
    widths = [24, *[116] * 4, *[232] * 8, *[464] * 4]
    layers = [Layer(3, 24, nn.ReLU, 3, 2), nn.MaxPool2d(3, 2, 1), *map(Shuffle, widths, widths[1:])]
    return classifier([*layers, Layer(464, 1024, nn.ReLU)], nn.Linear(1024, 1000))


# ---- A one-stage detector, of the size of YOLOv8n ----


def smooth(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> Layer:
    return Layer(inputs, outputs, nn.SiLU, size, stride)


class PartialStage(nn.Module):
    """Half of the channels go through the blocks, and every block's result is joined."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1) -> None:
        super().__init__()
        half, block = outputs // 2, Residual if inputs == outputs else nn.Sequential
        self.first, self.last = smooth(inputs, outputs, 1), smooth((2 + blocks) * half, outputs, 1)
        self.blocks = nn.ModuleList(
            block(smooth(half, half), smooth(half, half)) for _ in range(blocks)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).split(self.last[0].out_channels // 2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Detector(nn.Module):
    CLASSES, BINS = 80, 16

    def __init__(self) -> None:
        super().__init__()
        self.stem = smooth(3, 16, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(smooth(width // 2, width, stride=2), PartialStage(width, width, blocks))
            for width, blocks in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.before_pools, self.after_pools = smooth(256, 128, 1), smooth(512, 256, 1)
        self.ups = nn.ModuleList([PartialStage(384, 128), PartialStage(192, 64)])
        self.shrinks = nn.ModuleList(smooth(width, width, stride=2) for width in (64, 128))
        self.downs = nn.ModuleList([PartialStage(192, 128), PartialStage(384, 256)])
        self.boxes, self.scores = self.heads(4 * self.BINS), self.heads(self.CLASSES)
        self.expectation = nn.Conv2d(self.BINS, 1, 1, bias=False)

    @staticmethod
    def heads(width: int) -> nn.ModuleList:
        return nn.ModuleList(
            nn.Sequential(smooth(inputs, width), smooth(width, width), nn.Conv2d(width, width, 1))
            for inputs in (64, 128, 256)
        )

    def pyramid(self, x: Tensor) -> list[Tensor]:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pools = [self.before_pools(levels.pop())]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))

        rising = [self.after_pools(torch.cat(pools, 1))]
        for up in self.ups:
            larger = nn.functional.interpolate(rising[-1], scale_factor=2.0)
            rising.append(up(torch.cat([larger, levels.pop()], 1)))
        falling = [rising.pop()]
        for shrink, down in zip(self.shrinks, self.downs):
            falling.append(down(torch.cat([shrink(falling[-1]), rising.pop()], 1)))
        return falling

    def forward(self, x: Tensor) -> Tensor:
        heads = zip(self.pyramid(x), self.boxes, self.scores)
        found = torch.cat([torch.cat([b(y), s(y)], 1).flatten(2) for y, b, s in heads], 2)
        boxes, scores = found.split([4 * self.BINS, self.CLASSES], 1)
        bins = boxes.unflatten(1, (4, self.BINS)).transpose(1, 2).softmax(1)
        return torch.cat([self.expectation(bins).flatten(1, 2), scores.sigmoid()], 1)


# ---- U-Net ----


def double(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(Layer(inputs, outputs, nn.ReLU, 3), Layer(outputs, outputs, nn.ReLU, 3))


class Level(nn.Module):
    def __init__(self, inputs: int, width: int, below: int) -> None:
        super().__init__()
        inner = Level(width, 2 * width, below - 1) if below > 1 else double(width, 2 * width)
        self.down, self.up = double(inputs, width), double(2 * width, width)
        self.inner = nn.Sequential(
            nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, 2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], 1))


def unet() -> nn.Module:
    return nn.Sequential(Level(3, 16, 4), nn.Conv2d(16, 2, 1))
