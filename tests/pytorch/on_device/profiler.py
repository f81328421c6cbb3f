"""torch_npu's profiler, which runs msprof and reads what that writes."""

import csv
import json

import pytest
import torch
from torch_npu import profiler


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    x = torch.ones(192, 192).npu()
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=0, warmup=1, active=2, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler(str(folder)),
        experimental_config=profiler._ExperimentalConfig(profiler.ProfilerLevel.Level1),
        record_shapes=True,
    ) as profile:
        for _ in range(3):
            torch.mm(x, x).tanh()
            torch.npu.synchronize()
            profile.step()
    (found,) = folder.glob("*/ASCEND_PROFILER_OUTPUT")
    return found


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_kernels_are_listed_by_step(output):
    kernels = rows(output / "kernel_details.csv")
    assert [(kernel["Step Id"], kernel["Type"]) for kernel in kernels] == [
        (step, kind) for step in "12" for kind in ("MatMul", "Tanh")
    ]
    assert all(float(kernel["Duration(us)"]) > 0 for kernel in kernels)


def test_an_operators_device_time_covers_its_kernel(output):
    operators = [row for row in rows(output / "operator_details.csv") if row["Name"] == "aten::mm"]
    kernels = [row for row in rows(output / "kernel_details.csv") if row["Type"] == "MatMul"]
    assert len(operators) == 2
    for operator, kernel in zip(operators, kernels):
        assert float(operator["Device Total Duration(us)"]) >= float(kernel["Duration(us)"])


def test_steps_have_computing_time(output):
    steps = rows(output / "step_trace_time.csv")
    assert [step["Step"] for step in steps] == ["1", "2"]
    assert all(float(step["Computing"]) > 0 for step in steps)


def test_the_trace_leads_from_operators_to_the_device(output):
    events = json.loads((output / "trace_view.json").read_text())
    assert sum(event["name"] == "torch_to_npu" and event["ph"] == "f" for event in events) == 4
