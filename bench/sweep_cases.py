"""The cases of the sweep. The largest operand of each has about a million elements."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Callable, NamedTuple

import torch
import torch.nn.functional as F
import torch_npu

SIDE = 1024
MILLION = SIDE * SIDE
Function = Callable[..., Any]


class Case(NamedTuple):
    name: str
    function: Function
    operands: list[Any]
    has_gradient: bool = True
    extension: Function | None = None  # torch_npu's own way to do the same


def call(function: Function, *operands: Any, note: str = "", **options: Any) -> Case:
    words = [f"{key}={value}" for key, value in options.items()] + ([note] if note else [])
    name = function.__name__.lstrip("_") + (f"({', '.join(words)})" if words else "")
    return Case(name, partial(function, **options), list(operands))


def named(module: Any, names: str) -> list[Function]:
    return [getattr(module, name) for name in names.split()]


def forward_only(*some: Case) -> Iterator[Case]:
    return (case._replace(has_gradient=False) for case in some)


torch.manual_seed(0)
X, Y = torch.randn(2, SIDE, SIDE)
ROW = Y[0].clone()
FRACTIONS = X.sigmoid()
MASK = Y > 0
WHOLE = torch.randint(1, SIDE, (SIDE, SIDE))
ORDER = torch.randperm(SIDE)
SIGNAL, IMAGE, VOLUME = X.view(16, 64, -1), X.view(4, 64, 64, 64), X.view(2, 16, 32, 32, 32)
CHANNELS = ROW[:64].abs() + 1


def elementwise() -> Iterator[Case]:
    unary = "abs acos asin asinh atan atanh ceil cos cosh erf erfc erfinv exp exp2 expm1 frac log"
    unary += " log10 log1p log2 logit neg reciprocal round rsqrt sigmoid sign signbit sin sinc sinh"
    unary += " sqrt tan tanh isfinite isinf nan_to_num logical_not"
    yield from (call(function, FRACTIONS) for function in named(torch, unary))
    activations = "relu relu6 elu celu selu gelu silu mish softplus hardshrink softshrink"
    activations += " hardsigmoid hardswish hardtanh leaky_relu logsigmoid glu"
    yield from (call(function, X) for function in named(F, activations))
    binary = "add sub mul div atan2 pow fmod remainder maximum logaddexp xlogy eq lt logical_and"
    yield from (call(function, FRACTIONS, Y.exp()) for function in named(torch, binary))

    for function in named(torch, "add mul floor_divide remainder gcd bitwise_and eq"):
        yield call(function, WHOLE, WHOLE.flip(0), note="int64")
    for dtype in torch.float16, torch.bfloat16, torch.int32, torch.uint8:
        yield call(torch.add, WHOLE.to(dtype), WHOLE.to(dtype), note=str(dtype))
        yield call(torch.Tensor.to, FRACTIONS, dtype=dtype)
    yield call(torch.logical_and, MASK, X > 0, note="bool")
    yield call(torch.add, X, ROW, note="a row")
    yield call(torch.add, X.view(-1, 4), ROW[:4], note="a short row")
    yield call(torch.mul, X, other=2.0)
    yield call(torch.pow, X, exponent=2)
    yield call(torch.clamp, X, min=-1, max=1)
    yield call(torch.lerp, X, Y, FRACTIONS)
    yield call(torch.addcmul, X, Y, FRACTIONS)
    yield call(torch.masked_fill, X, MASK, value=1.0)
    yield call(torch.isclose, X, Y)
    yield call(F.prelu, IMAGE, CHANNELS)
    yield from forward_only(call(torch.where, MASK, X, Y), call(torch.floor_divide, X, Y))


def reductions() -> Iterator[Case]:
    for function in named(
        torch, "sum mean prod amax var logsumexp argmax max cumsum cumprod cummax"
    ):
        yield from (call(function, FRACTIONS + 0.5, dim=dim) for dim in (0, 1))
    for function in named(torch, "sum nansum max std median aminmax argmax"):
        yield from forward_only(call(function, X))
    yield call(torch.sum, X.view(-1, 4), dim=1, note="short rows")
    yield call(torch.sum, X.view(-1, 4), dim=0, note="short rows")
    yield call(torch.sum, IMAGE, dim=(0, 2, 3))
    yield call(torch.sum, WHOLE.int(), note="int32")
    yield call(torch.cumsum, X.flatten(), dim=0, note="one row")
    yield from (call(torch.any, MASK, dim=1), call(torch.all, MASK))
    yield from (call(torch.linalg.vector_norm, X, ord=order, dim=1) for order in (1, 2, 3))
    yield call(torch.renorm, X, p=2, dim=0, maxnorm=1)
    yield from (call(torch.sort, X), call(torch.sort, X.flatten(), note="one row"))
    yield from (
        call(torch.topk, X, k=8),
        call(torch.kthvalue, X, k=9),
        call(torch.median, X, dim=1),
    )
    yield call(torch.searchsorted, ROW.sort().values, X)
    yield from (call(torch.unique, WHOLE), call(torch.unique_consecutive, WHOLE))
    yield call(torch.bincount, WHOLE.flatten())
    yield from forward_only(call(torch.histc, X), call(F.pdist, X[:, :16]))
    yield call(torch.cdist, X[:, :16], Y[:, :16], p=1)
    yield call(torch.linalg.cross, X[:, 1:].reshape(-1, 3), Y[:, 1:].reshape(-1, 3))


def movement() -> Iterator[Case]:
    yield Case("transpose", lambda x: x.T.contiguous(), [X])
    yield Case("to channels last", lambda x: x.permute(0, 2, 3, 1).contiguous(), [IMAGE])
    yield Case("cat", lambda x, y: torch.cat([x, y], 1), [X, Y])
    yield Case("stack", lambda x, y: torch.stack([x, y], -1), [X, Y])
    yield Case("repeat", lambda x: x.repeat(2, 2), [X[:512, :512]])
    yield from (call(torch.clone, X), call(torch.zeros_like, X), call(torch.tril, X))
    yield from (call(torch.flip, X, dims=[1]), call(torch.roll, X, shifts=3, dims=1))
    yield call(torch.repeat_interleave, X[:512], repeats=2, dim=1)
    for mode in "constant", "reflect", "replicate":
        yield call(F.pad, IMAGE, pad=[2] * 4, mode=mode)
    yield call(F.pad, SIGNAL, pad=[2] * 2, mode="reflect")
    yield call(F.pad, VOLUME, pad=[2] * 6, mode="reflect")
    yield call(F.pixel_shuffle, IMAGE, upscale_factor=2)
    yield call(F.unfold, IMAGE[:1, :32], kernel_size=3)
    yield Case("arange", lambda x: torch.arange(MILLION, device=x.device), [ROW])
    yield Case("linspace", lambda x: torch.linspace(0, 1, MILLION, device=x.device), [ROW])
    yield Case("eye", lambda x: torch.eye(SIDE, device=x.device), [ROW])


def indexing() -> Iterator[Case]:
    bags, table = torch.arange(0, MILLION // 64, 16), X.view(-1, 64)
    words = torch.randint(len(table), (MILLION // 64,))
    yield Case("index_select(rows)", lambda x, index: x.index_select(0, index), [X, ORDER])
    yield Case("index_select(columns)", lambda x, index: x.index_select(1, index), [X, ORDER])
    yield Case("gather", lambda x, index: x.gather(1, index), [X, WHOLE])
    yield Case("scatter", lambda x, index, y: x.scatter(1, index, y), [X, WHOLE, Y])
    yield Case("scatter_add", lambda x, index, y: x.scatter_add(1, index, y), [X, WHOLE, Y])
    yield Case("index", lambda x, rows, columns: x[rows, columns], [X, WHOLE, WHOLE.flip(0)])
    yield Case("index_put", lambda x, index, y: x.index_put([index], y), [X, ORDER, Y])
    yield Case("index_add", lambda x, index, y: x.index_add(0, index, y), [X, ORDER, Y])
    yield Case("index_fill", lambda x, index: x.index_fill(1, index, 0), [X, ORDER[:500]])
    yield from (call(torch.take, X, WHOLE), call(torch.nonzero, MASK))
    yield from (call(torch.masked_select, X, MASK), call(torch.masked_scatter, X, MASK, Y))
    yield call(F.one_hot, ORDER, num_classes=SIDE)
    yield Case("embedding", lambda x, index: F.embedding(index, x), [table, words])
    for mode in "sum", "mean", "max":
        yield Case(
            f"embedding_bag({mode})",
            lambda x, index, starts, mode=mode: F.embedding_bag(index, x, starts, mode=mode),
            [table, words, bags],
        )


def layers() -> Iterator[Case]:
    for dim in 0, 1:
        yield from (call(torch.softmax, X, dim=dim), call(torch.log_softmax, X, dim=dim))
    yield Case("layer_norm", lambda x, w: F.layer_norm(x, [SIDE], w, w), [X, ROW])
    yield Case("group_norm", lambda x, w: F.group_norm(x, 8, w, w), [IMAGE, CHANNELS])
    for training in False, True:
        yield call(F.batch_norm, IMAGE, *(CHANNELS.clone() for _ in range(4)), training=training)

    for x, axes in (SIGNAL, 1), (IMAGE, 2), (VOLUME, 3):
        for kind in "avg", "max":
            yield call(getattr(F, f"{kind}_pool{axes}d"), x, kernel_size=2)
            for size in 1, 7:
                yield call(getattr(F, f"adaptive_{kind}_pool{axes}d"), x, output_size=size)
    yield call(F.max_pool2d, IMAGE, kernel_size=3, stride=2, padding=1)
    for mode in "nearest", "bilinear", "bicubic":
        yield call(F.interpolate, IMAGE[:1], scale_factor=2, mode=mode)
    yield call(F.interpolate, IMAGE, scale_factor=0.5, mode="bilinear", antialias=True)
    yield call(F.interpolate, SIGNAL[:8], scale_factor=2, mode="linear")
    yield call(F.interpolate, VOLUME[:1, :4], scale_factor=2, mode="trilinear")
    yield call(F.grid_sample, IMAGE, Y[:32].view(4, 64, 64, 2).tanh(), align_corners=False)

    yield from (call(torch.mm, X, Y[:, :64]), call(torch.mv, X, ROW), call(torch.outer, ROW, ROW))
    yield call(torch.dot, X.flatten(), Y.flatten())
    yield call(torch.bmm, X.view(-1, 16, 16), Y.view(-1, 16, 16))
    yield call(F.conv2d, IMAGE, Y[:4].view(64, 64, 1, 1))
    yield call(F.conv2d, IMAGE, Y[:64, :9].reshape(64, 1, 3, 3), groups=64)
    yield call(F.conv_transpose2d, IMAGE[:1], Y[:16].view(64, 64, 2, 2), stride=2)
    yield call(F.scaled_dot_product_attention, *(x.view(8, 16, -1, 64) for x in (X, Y, FRACTIONS)))


def losses() -> Iterator[Case]:
    for loss in F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.soft_margin_loss, F.binary_cross_entropy:
        yield call(loss, FRACTIONS, Y.sigmoid())
    yield call(F.binary_cross_entropy_with_logits, X, FRACTIONS)
    yield call(F.kl_div, X, FRACTIONS, reduction="sum")
    yield call(F.cross_entropy, X, ORDER)
    yield call(F.nll_loss, X.view(-1, 16), WHOLE[:64].flatten() % 16)
    yield call(F.nll_loss, IMAGE, WHOLE[:16].view(4, 64, 64) % 64, note="an image")
    scores = X.view(256, 64, 64).log_softmax(2)
    ctc = partial(torch.ctc_loss, input_lengths=[256] * 64, target_lengths=[20] * 64)
    yield Case("ctc_loss", ctc, [scores, WHOLE[:64, :20] % 63 + 1])


def random_numbers() -> Iterator[Case]:
    yield from (call(torch.rand_like, X), call(torch.randn_like, X), call(F.dropout, X))
    yield Case("randperm", lambda x: torch.randperm(MILLION, device=x.device), [ROW])
    yield from forward_only(
        call(torch.randint_like, WHOLE, high=9),
        call(torch.bernoulli, FRACTIONS),
        call(torch.multinomial, FRACTIONS, num_samples=1),
    )


def fused_adamw(*lists: list[Any]) -> None:
    rates = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.01, "eps": 1e-8}
    *arrays, steps = lists
    torch._fused_adamw_(*arrays, [], steps, **rates, amsgrad=False, maximize=False)


def optimizers() -> Iterator[Case]:
    for count in 4, 64, SIDE:
        x, y = (list(whole.view(count, -1)) for whole in (X, FRACTIONS))
        note, steps = f"{count} tensors", [torch.ones(()) for _ in x]
        yield call(torch._foreach_add_, x, y, note=note)
        yield call(torch._foreach_mul_, x, scalar=1.0, note=note)
        yield call(torch._foreach_addcdiv_, x, y, y, note=note)
        yield call(torch._foreach_sqrt, y, note=note)
        yield call(torch._foreach_norm, x, note=note)
        yield call(fused_adamw, x, x, x, y, steps, note=note)


def rotated(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def top_k_top_p(logits: Any, p: Any, k: Any) -> Any:
    values, order = logits.sort()
    values = values.masked_fill(values < values.gather(1, SIDE - k.long()[:, None]), -torch.inf)
    values = values.masked_fill(values.softmax(1).cumsum(1) <= 1 - p[:, None], -torch.inf)
    return values.scatter(1, order, values)


def extensions() -> Iterator[Case]:
    """The peer is the plain formula."""
    table = Y[:64].view(1, 1024, 1, 64)
    formulas: dict[str, tuple[Function, list[Any]]] = {
        "rms_norm": (lambda x, w: F.rms_norm(x, [SIDE], w), [X, ROW]),
        "swiglu": (lambda x: F.silu(x[:, :512]) * x[:, 512:], [X]),
        "rotary_mul": (rotated, [X.view(1, 1024, 16, 64), table, table]),
        "add_layer_norm": (lambda x, y, w, b: F.layer_norm(x + y, [SIDE], w, b), [X, Y, ROW, ROW]),
        "cross_entropy_loss": (F.cross_entropy, [X, ORDER]),
        "top_k_top_p": (top_k_top_p, [X, ROW.sigmoid(), WHOLE[0].int()]),
    }
    for name, (formula, operands) in formulas.items():
        extension = getattr(torch_npu, f"npu_{name}")
        yield Case(f"npu_{name}", formula, operands, name != "top_k_top_p", extension)


def cases() -> Iterator[Case]:
    families = elementwise, reductions, movement, indexing, layers, losses, random_numbers
    for family in *families, optimizers, extensions:
        yield from family()
