"""LSTM and GRU layers, step by step in PyTorch, with the gates that its own modules do not give."""

from collections import defaultdict

import torch
import torch.nn.functional as F


def lstm_step(sums, cell):
    i, f, j, o = sums.chunk(4, 1)
    i, f, j, o = i.sigmoid(), f.sigmoid(), j.tanh(), o.sigmoid()
    c = f * cell + i * j
    return dict(i=i, j=j, f=f, o=o, h=o * c.tanh(), c=c)


def gru_step(from_input, from_hidden, hidden):
    (ir, iz, i_n), (hr, hz, hn) = from_input.chunk(3, 1), from_hidden.chunk(3, 1)
    r, z = (ir + hr).sigmoid(), (iz + hz).sigmoid()
    n = (i_n + r * hn).tanh()
    return dict(r=r, z=z, n=n, hn=hn, h=(1 - z) * n + z * hidden)


class Stack:
    """Takes aclnn's arguments. `saved` has a list for each name, with a tensor for each entry."""

    def __init__(self, is_lstm, input, params, hx, numLayers, bidirectional, **settings):
        self.is_lstm, directions = is_lstm, 1 + bidirectional
        count, sizes = numLayers * directions, settings.get("batchSizes")
        self.input, *self.params = (t.detach().requires_grad_() for t in [input, *params])
        x = self.input if sizes is None else self.input.unflatten(0, (len(sizes), -1))
        x = x.transpose(0, 1) if settings.get("batchFirst") else x
        self.sizes = [x.shape[1]] * len(x) if sizes is None else sizes.tolist()

        zeros = x.new_zeros(count, x.shape[1], params[1].shape[1])
        states = [zeros] * (1 + is_lstm) if hx is None else hx if is_lstm else [hx]
        self.states = [state.detach().requires_grad_() for state in states]

        self.saved, lasts = defaultdict(list), []
        for first in range(0, count, directions):
            entries = [self.run(first + d, count, x, reverse=d) for d in range(directions)]
            x = torch.cat([y for y, _ in entries], 2)
            lasts += [last for _, last in entries]
        y = x.transpose(0, 1) if settings.get("batchFirst") else x
        self.outputs = [y, *map(torch.stack, zip(*lasts))]
        self.results = [output.detach() for output in self.outputs]

    def run(self, entry, count, x, reverse):
        each = len(self.params) // count
        w_ih, w_hh, b_ih, b_hh, *_ = [*self.params[entry * each : (entry + 1) * each], None, None]
        state = {key: given[entry] for key, given in zip("hc", self.states)}

        steps = [None] * len(x)
        for t in reversed(range(len(x))) if reverse else range(len(x)):
            parts = F.linear(x[t], w_ih, b_ih), F.linear(state["h"], w_hh, b_hh)
            if self.is_lstm:
                new = lstm_step(sum(parts), state["c"])
            else:
                new = gru_step(*parts, state["h"])
            is_running = (torch.arange(x.shape[1]) < self.sizes[t])[:, None]
            steps[t] = {key: new[key].where(is_running, state.get(key, 0)) for key in new}
            steps[t]["y"] = new["h"].where(is_running, 0)
            state = {key: steps[t][key] for key in state}

        history = {key: torch.stack([step[key] for step in steps]) for key in steps[0]}
        y = history.pop("y")
        if self.is_lstm:
            history["tanhc"] = history["c"].tanh()
        for key, value in history.items():
            self.saved[key].append(value.detach())
        return y, list(state.values())

    def backward(self, *gradients):
        """Gives the gradients of the input, of each state, and of the parameters as a list."""
        loss = sum((y * g).sum() for y, g in zip(self.outputs, gradients) if g is not None)
        leaves = [self.input, *self.states, *self.params]
        found = torch.autograd.grad(loss, leaves, materialize_grads=True)
        return (*found[: -len(self.params)], list(found[-len(self.params) :]))
