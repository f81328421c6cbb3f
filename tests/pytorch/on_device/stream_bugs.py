"""Programs for the checker. usage: stream_bugs.py correct|faulty [SCENARIO...]

Each scenario has one bug, unless it is run as correct. A comment in capitals marks each line that
its findings must name.
"""

import ctypes
import sys
import threading

import torch
import torch_npu  # noqa: F401
from torch import nn

import acl

SCENARIOS = {}


def scenario(kind):
    def add(function):
        SCENARIOS[function.__name__] = function
        return function

    return add


def new_model():
    return nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32)).npu()


@scenario("race")
def wait_stream(correct):
    """The next batch is fetched before this one is used, so the allocators poll in between."""
    model, main, side = new_model(), torch.npu.current_stream(), torch.npu.Stream()
    optimizer = torch.optim.AdamW(model.parameters())

    def fetch():
        with torch.npu.stream(side):
            return torch.randn(4, 32).pin_memory().to("npu", non_blocking=True)  # HERE

    following = fetch()
    for _ in range(3):
        if correct:
            main.wait_stream(side)
        x, following = following, fetch()
        x.record_stream(main)
        loss = model(x).square().mean()  # HERE
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


@scenario("race")
def record_stream(correct):
    main, side = torch.npu.current_stream(), torch.npu.Stream()
    total = torch.zeros(1024, device="npu")
    for _ in range(3):
        with torch.npu.stream(side):
            x = torch.ones(1024, device="npu")  # HERE
        main.wait_stream(side)
        if correct:
            x.record_stream(main)
        total += x  # HERE
        del x  # HERE


@scenario("race")
def backward_pass(correct):
    main, side = torch.npu.current_stream(), torch.npu.Stream()
    weight, x = torch.ones(64, device="npu", requires_grad=True), torch.ones(64, device="npu")
    loss = (weight * x).sum()
    side.wait_stream(main)
    loss.backward()  # HERE
    if correct:
        side.wait_stream(main)
    with torch.npu.stream(side):
        weight.grad.mul_(2)  # HERE
    main.wait_stream(side)


@scenario("race")
def two_threads(correct):
    """Both feed one task queue at once."""
    x, streams = torch.zeros(64, device="npu"), [torch.npu.Stream(), torch.npu.Stream()]
    y = x.clone() if correct else x
    torch.npu.synchronize()

    def add():
        with torch.npu.stream(streams[0]):
            for _ in range(50):
                x.add_(torch.ones(64, device="npu"))  # HERE

    def multiply():
        with torch.npu.stream(streams[1]):
            for _ in range(50):
                y.mul_(torch.ones(64, device="npu"))  # HERE

    threads = [threading.Thread(target=add), threading.Thread(target=multiply)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.npu.synchronize()


@scenario("host-race")
def read_pinned(correct):
    host = torch.empty(100_000).pin_memory()
    host.copy_(torch.ones(100_000, device="npu"), non_blocking=True)  # HERE
    if correct:
        torch.npu.current_stream().synchronize()
    host.sum()  # HERE


@scenario("host-race")
def refill_pinned(correct):
    host, copied = torch.zeros(100_000).pin_memory(), torch.npu.Event()
    for step in range(3):
        host.fill_(step)  # HERE
        host.to("npu", non_blocking=True)  # HERE
        copied.record()
        while correct and not copied.query():
            pass


@scenario("out-of-bounds")
def leave_block(correct):
    x = torch.zeros(100, device="npu")  # HERE
    size, stream = 400 if correct else 1024, torch.npu.current_stream().npu_stream
    acl.rt.memset_async(x.data_ptr(), size, 0, size, stream)  # HERE


@scenario("uninitialized")
def recycled_block(correct):
    address = torch.ones(256, device="npu").data_ptr()
    x = torch.empty(256, device="npu")  # HERE
    assert x.data_ptr() == address
    if correct:
        x.zero_()
    x.exp()  # HERE


@scenario("uninitialized")
def scatter_into_empty(correct):
    places, values = torch.arange(256, device="npu"), torch.ones(256, device="npu")
    x = torch.empty(256, device="npu")  # HERE
    if correct:
        x.index_copy_(0, places, values)
        torch.empty_like(x).scatter_(0, places, values)
        torch.empty_like(x)[places] = values
    else:
        x.index_add_(0, places, values)  # HERE


def transpose_in_place(x):
    """Plans an operator as an extension would, and gives the workspace's size and the launch."""
    opapi, pointer, number = ctypes.CDLL("libopapi.so"), ctypes.c_void_p, ctypes.c_int64
    opapi.aclCreateTensor.restype = pointer
    dims, size, executor = (number * 2)(*x.shape), number(), pointer()

    def view(*strides):
        layout = dims, number(2), 0, (number * 2)(*strides), number(0), 2, dims, number(2)
        return pointer(opapi.aclCreateTensor(*layout, pointer(x.data_ptr())))

    views = view(len(x), 1), view(1, len(x))
    assert not opapi.aclnnInplaceCopyGetWorkspaceSize(*views, *map(ctypes.byref, (size, executor)))

    def launch(workspace):
        stream = pointer(torch.npu.current_stream().npu_stream)
        assert not opapi.aclnnInplaceCopy(pointer(workspace), size, executor, stream)
        assert not any(map(opapi.aclDestroyTensor, views))

    return size.value, launch


@scenario("use-after-free")
def released_workspace(correct):
    size, launch = transpose_in_place(_x := torch.ones(32, 32, device="npu"))
    workspace = torch.empty(size, dtype=torch.uint8, device="npu")  # HERE
    address = workspace.data_ptr()
    if not correct:
        del workspace  # HERE
    launch(address)  # HERE


@scenario("use-after-free")
def workspace_lent_again(correct):
    size, launch = transpose_in_place(_x := torch.ones(32, 32, device="npu"))
    workspace = torch.empty(size, dtype=torch.uint8, device="npu")
    address = workspace.data_ptr()
    if not correct:
        del workspace
    tensor = torch.ones(size, dtype=torch.uint8, device="npu")  # HERE
    launch(address)  # HERE
    tensor.cpu()  # HERE


if __name__ == "__main__":
    for name in sys.argv[2:] or SCENARIOS:
        SCENARIOS[name](sys.argv[1] == "correct")
        torch.npu.synchronize()
        torch.npu.empty_cache()
