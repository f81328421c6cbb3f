"""Ways to get an expected value out of PyTorch."""

import torch


def in_float32(function):
    """For what PyTorch lacks in 16 bits. Float results take the first float argument's type."""

    def run(**given):
        floats = [x for x in given.values() if torch.is_tensor(x) and x.is_floating_point()]
        dtype = floats[0].dtype if floats else torch.float64
        if dtype == torch.float64:
            return function(**given)

        results = function(**{key: as_float(x, torch.float32) for key, x in given.items()})
        if isinstance(results, tuple):
            return tuple(as_float(y, dtype) for y in results)
        return as_float(results, dtype)

    return run


def as_float(x, dtype):
    return x.to(dtype) if torch.is_tensor(x) and x.is_floating_point() else x


def gradient_of(function, x, gradient):
    x = x.detach().clone().requires_grad_()
    return torch.autograd.grad(function(x), x, gradient)[0]


def masked(results, mask):
    return tuple(y if wanted else None for y, wanted in zip(results, mask))
