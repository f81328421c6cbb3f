"""Recurrent layers."""

import torch

from support.aclnn_cases.draw import NARROW, case
from support.recurrent import Stack, lstm_step

LSTM_SAVED = ["i", "j", "f", "o", "h", "c", "tanhc"]
GRU_SAVED = ["r", "z", "n", "hn", "h"]


def draw_stack(d, is_lstm, dtypes):
    """Gives the arguments that both directions of differentiation have."""
    steps, batch, features = d.randint(1, 4), d.choice([1, 2, 5]), d.randint(1, 6)
    width, depth, directions = d.choice([1, 3, 20]), d.randint(1, 2), d.randint(1, 2)
    has_biases, is_packed, rows = d.flag(), d.random() < 0.3, width * (4 if is_lstm else 3)
    batch_first = d.flag() and not is_packed

    x = d.normal([batch, steps, features] if batch_first else [steps, batch, features], dtypes)
    params = []
    for entry in range(depth * directions):
        depths = [features if entry < directions else width * directions, width]
        params += [d.like(x, [rows, n]) / 4 for n in depths]
        params += [d.like(x, [rows]) for _ in range(2 * has_biases)]
    states = [d.like(x, [depth * directions, batch, width]) for _ in range(2)]
    sizes = [batch, *sorted((d.randint(1, batch) for _ in range(steps - 1)), reverse=True)]

    return dict(
        input=x.flatten(0, 1) if is_packed else x,
        params=params,
        hx=d.maybe(states if is_lstm else states[0]),
        batchSizes=torch.tensor(sizes) if is_packed else None,
        hasBiases=has_biases,
        numLayers=depth,
        bidirectional=directions == 2,
        batchFirst=batch_first,
    )


@case("LSTM", "GRU")
def layers(d, name):
    is_lstm, train = name == "LSTM", d.flag()
    names = LSTM_SAVED if is_lstm else GRU_SAVED

    def expect(**given):
        stack = Stack(is_lstm, **given)
        return (*stack.results, *(stack.saved[key] if train else None for key in names))

    return dict(draw_stack(d, is_lstm, NARROW), dropout=0.0, train=train), expect


@case("LstmBackward", "GRUBackward")
def layers_backward(d, name):
    """In float32 only, since the saved steps are inputs, and would be rounded."""
    is_lstm = name == "LstmBackward"
    arguments = draw_stack(d, is_lstm, [torch.float32])
    stack = Stack(is_lstm, **arguments)
    gradients = dict(zip(["dy", "dh", "dc"], (d.like(result) for result in stack.results)))
    if d.flag():
        gradients[d.choice(list(gradients))] = None
    settings = dict(dropout=0.0, train=True) if is_lstm else {}

    def expect(**given):
        return Stack(is_lstm, **given).backward(*(given[key] for key in gradients))

    return dict(arguments, **gradients, **stack.saved, **settings), expect


@case("ThnnFusedLstmCell")
def cell(d, name):
    cx = d.normal([d.randint(1, 5), d.choice([1, 3, 40])], NARROW)
    gates = [d.like(cx, [len(cx), 4 * cx.shape[1]]) for _ in range(2)]
    biases = [d.maybe(d.like(cx, gates[0].shape[1:])) for _ in range(2)]

    def expect(cx, **terms):
        step = lstm_step(sum(term for term in terms.values() if term is not None), cx)
        return step["h"], step["c"], torch.cat([step[key] for key in "ifjo"], 1)

    names = ["inputGates", "hiddenGates", "inputBias", "hiddenBias"]
    return dict(zip(names, gates + biases), cx=cx), expect


@case("ThnnFusedLstmCellBackward")
def cell_backward(d, name):
    cx = d.normal([d.randint(1, 5), d.choice([1, 3, 40])], [torch.float32])
    sums, has_bias = d.like(cx, [len(cx), 4 * cx.shape[1]]), d.flag()
    step = lstm_step(sums, cx)

    def expect(gradHy, gradCy, cx, **_):
        leaves = [sums.to(cx.dtype, copy=True).requires_grad_(), cx.requires_grad_()]
        again = lstm_step(*leaves)
        loss = (again["h"] * gradHy).sum() + (0 if gradCy is None else (again["c"] * gradCy).sum())
        d_sums, d_cell = torch.autograd.grad(loss, leaves)
        return d_sums, d_cell, d_sums.sum(0) if has_bias else None

    saved = dict(cx=cx, cy=step["c"], storage=torch.cat([step[key] for key in "ifjo"], 1))
    return dict(gradHy=d.like(cx), gradCy=d.maybe(d.like(cx)), **saved, hasBias=has_bias), expect
