"""torch.npu's streams, memory, graphs and errors."""

import copy
import os

import pytest
import torch
import torch_npu
from torch.testing import assert_close

MEBIBYTE = 1 << 20


def slow_identity(x):
    """Keeps a stream busy for long enough that a missing wait would show."""
    identity = torch.eye(len(x)).to(x.device)
    for _ in range(20):
        x = identity @ x
    return x


def test_a_tensor_prints_as_on_the_cpu():
    x = torch.tensor([0.5, 0, float("nan"), -2])
    assert str(x.npu()) == str(x).replace("])", "], device='npu:0')")


def test_an_event_orders_two_streams_and_times_one():
    x, side = torch.randn(256, 256), torch.npu.Stream()
    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    with torch.npu.stream(side):
        start.record()
        y = slow_identity(x.npu())
        end.record()

    torch.npu.current_stream().wait_event(end)
    assert_close((y + 1).cpu(), x + 1)
    assert end.query() and side.query() and start.elapsed_time(end) > 0


def test_pinned_memory_is_copied_without_blocking():
    source, target = torch.randn(256, 256).pin_memory(), torch.empty(256, 256, pin_memory=True)
    target.copy_(slow_identity(source.to("npu", non_blocking=True)), non_blocking=True)
    torch.npu.synchronize()
    assert target.is_pinned()
    assert_close(target, source)


def test_tensors_pass_between_devices():
    x = torch.randn(5, 7)
    second = x.to("npu:1") * 2
    first = second.to("npu:0") + 1
    assert (second.device.index, first.device.index, torch.npu.current_device()) == (1, 0, 0)
    assert_close(first.cpu(), x * 2 + 1)


def test_the_allocator_caches_and_gives_back():
    torch.npu.empty_cache()
    free_before = torch.npu.mem_get_info()[0]
    x = torch.full((16 * MEBIBYTE,), 3.0, device="npu")
    address = x.data_ptr()
    assert x[-1].item() == 3 and torch.npu.mem_get_info()[0] <= free_before - 44 * MEBIBYTE
    is_expandable = any(segment["is_expandable"] for segment in torch.npu.memory_snapshot())
    assert is_expandable == ("PYTORCH_NPU_ALLOC_CONF" in os.environ)

    del x
    assert torch.empty(16 * MEBIBYTE, device="npu").data_ptr() == address
    torch.npu.empty_cache()
    assert torch.npu.mem_get_info()[0] >= free_before - 2 * MEBIBYTE


def test_running_out_of_memory_is_an_exception():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(torch.npu.mem_get_info()[1] + MEBIBYTE, dtype=torch.uint8, device="npu")
    assert torch.ones(3, device="npu").sum().item() == 3


@pytest.mark.skipif(os.environ.get("TASK_QUEUE_ENABLE") == "2", reason="torch_npu refuses it")
def test_a_graph_is_replayed_on_new_inputs():
    layer, x = torch.nn.Linear(8, 4), torch.zeros(2, 8, device="npu")
    on_device, graph = copy.deepcopy(layer).npu(), torch.npu.NPUGraph()
    with torch.no_grad(), torch.npu.graph(graph):
        y = on_device(x).relu()

    for fresh in torch.randn(3, 2, 8):
        x.copy_(fresh)
        graph.replay()
        assert_close(y.cpu(), layer(fresh).relu().detach())


def test_views_are_saved_and_loaded(tmp_path):
    x = torch.randn(4, 6)
    on_device = x.npu()
    torch.save({"whole": on_device, "view": on_device.t()[1:]}, tmp_path / "saved.pt")

    loaded = torch.load(tmp_path / "saved.pt")
    assert loaded["view"].is_npu
    assert_close(loaded["view"].cpu(), x.t()[1:])
    assert_close(torch.load(tmp_path / "saved.pt", map_location="cpu")["whole"], x)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128, torch.float8_e4m3fn])
def test_views_of_complex_and_8_bit_floats_are_copied(dtype):
    x = torch.randn(3, 4, 5, dtype=dtype if dtype.is_complex else None).to(dtype)
    copied = x.npu().permute(2, 0, 1)[1:].contiguous().cpu()
    expected = x.permute(2, 0, 1)[1:].contiguous()
    assert torch.equal(copied.view(torch.uint8), expected.view(torch.uint8))


def test_a_saved_generator_draws_the_same_again():
    state = torch.npu.get_rng_state()
    first, second = (torch.randn(100, device="npu").cpu() for _ in range(2))
    torch.npu.set_rng_state(state)
    assert torch.equal(torch.randn(100, device="npu").cpu(), first)
    assert not torch.equal(first, second)


def test_an_index_out_of_range_fails_the_next_synchronise():
    table, rows = torch.ones(4, 2, device="npu"), torch.tensor([1, 77]).npu()
    torch.nn.functional.embedding(rows, table)
    with pytest.raises(RuntimeError, match=r"index 77"):
        torch.npu.synchronize()
    assert table.sum().item() == 8


def test_a_device_that_does_not_exist_is_named():
    with pytest.raises(RuntimeError, match="99"):
        torch.ones(1).to("npu:99")
    assert torch.ones(1, device="npu").item() == 1


def test_a_missing_operator_is_named():
    x = torch.ones(32, 32, dtype=torch.float16, device="npu")
    with pytest.raises(RuntimeError, match=r"aclnnFFN\w* .*not in libopapi"):
        torch_npu.npu_ffn(x, x, x, "relu")
        torch.npu.synchronize()


def test_a_refused_operand_is_named():
    """This comes last, since torch_npu's task queue takes no more work after a failure in it."""
    with pytest.raises(RuntimeError, match=r"aclnnInplaceAdd\w* failed with \d+: .*\[2, ?3\]"):
        torch.ones(2, 4, device="npu").add_(torch.ones(2, 3, device="npu"))
        torch.npu.synchronize()
