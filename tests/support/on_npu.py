"""Comparing a PyTorch model on the NPU with itself on the CPU."""

import copy

import torch
import torch_npu  # noqa: F401
from torch.utils._pytree import tree_leaves, tree_map_only


def relative_error(actual, expected):
    """Of two lists of tensors, each taken as one vector."""
    actual, expected = (
        torch.cat([t.detach().cpu().double().flatten() for t in side])
        for side in (actual, expected)
    )
    return ((actual - expected).norm() / expected.norm()).item()


def to_device(inputs, device):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), inputs)


def first_output(model, inputs):
    return tree_leaves(model(**inputs))[0]


def loss_of(output):
    """An output with no axes is a loss already. Any other is scored against fixed noise."""
    if output.dim() == 0:
        return output
    target = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return torch.nn.functional.mse_loss(output.float(), target.to(output.device))


def output_and_gradients(model, inputs, device):
    model = copy.deepcopy(model).to(device)
    output = first_output(model, to_device(inputs, device))
    loss_of(output).backward()
    return output, [p.grad for p in model.parameters() if p.grad is not None]


def assert_same_step(model, inputs):
    output, gradients = output_and_gradients(model, inputs, "npu")
    cpu_output, cpu_gradients = output_and_gradients(model, inputs, "cpu")
    errors = relative_error([output], [cpu_output]), relative_error(gradients, cpu_gradients)
    print(f"output {errors[0]:.1e}, gradients {errors[1]:.1e}")
    assert all(error < 1e-4 for error in errors), errors
