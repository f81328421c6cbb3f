"""The unchanged torch_npu wheel. It takes over its process, so each test starts its own.

The files in on_device/ also run alone, as in `pytest --noconftest on_device/models.py -k llama`.
"""

import ast
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.harness import ROOT
from support.manual import blocks
from support.serving import serve

pytestmark = pytest.mark.plain_build
ON_DEVICE = Path(__file__).with_name("on_device")
PYTEST = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--standalone", "--local-addr=127.0.0.1"]
REPEATS = int(os.environ.get("HOSTCANN_TEST_REPEATS", "1"))
AS_ON_A_CHIP = {"HOSTCANN_CHIP_RULES": "on"}
large = pytest.mark.skipif(not os.environ.get("HOSTCANN_TEST_LARGE"), reason="takes minutes")


def start(*command, **variables):
    search_path = f"{ROOT / 'tests'}:{os.environ['PYTHONPATH']}"
    variables = {**os.environ, "PYTHONPATH": search_path, "HOSTCANN_THREADS": "2", **variables}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        list(map(str, command)), env=variables, stdout=pipe, stderr=pipe, text=True
    )


def finish(process, status=0):
    try:
        output, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == status, output + errors
    return output, errors


def run(*command, status=0, **variables):
    return finish(start(*command, **variables), status)


def run_checked(tmp_path, *command, status=0, **variables):
    report = tmp_path / "findings.json"
    output, _ = run("hostcann", "check", "--json", report, *command, status=status, **variables)
    return output, json.loads(report.read_text())


def test_importing_torch_is_enough_and_we_print_nothing():
    source = "import torch; print((torch.ones(3).npu() + 1).tolist())"
    output, errors = run(sys.executable, "-c", source, TORCH_DEVICE_BACKEND_AUTOLOAD="1")
    assert output == "[2.0, 2.0, 2.0]\n" and "hostcann" not in errors


@pytest.mark.parametrize(
    "variables",
    [
        dict(TASK_QUEUE_ENABLE="0"),
        dict(TASK_QUEUE_ENABLE="1", PYTORCH_NPU_ALLOC_CONF="expandable_segments:True"),
        dict(TASK_QUEUE_ENABLE="2"),
    ],
    ids=lambda variables: f"queue{variables['TASK_QUEUE_ENABLE']}",
)
def test_the_runtime(variables):
    run(*PYTEST, ON_DEVICE / "runtime.py", **variables)


def test_models():
    chosen = "test_gradients or llama or scaler"
    run(*PYTEST, ON_DEVICE / "models.py", "-k", chosen, **AS_ON_A_CHIP)


def test_recurrent_layers_single_operators_and_linear_algebra():
    run(*PYTEST, ON_DEVICE / "single_operators.py", ON_DEVICE / "linear_algebra.py")


@large
@pytest.mark.parametrize("name", ["models", "language_model", "architectures"])
def test_all_models(name):
    run(*PYTEST, ON_DEVICE / f"{name}.py", **AS_ON_A_CHIP)


def test_the_demo():
    output, _ = run(sys.executable, ROOT / "examples/train_on_npu.py", **AS_ON_A_CHIP)
    losses = [float(line.split()[-1]) for line in output.splitlines()[2:]]
    assert losses[-1] < losses[0] / 4


def test_a_sample_of_the_operator_database():
    sample = "--entries 60 --samples 3 --seed 1".split()
    output, _ = run(sys.executable, ROOT / "scripts/opinfo", *sample)
    failures, _, totals = output.partition("| Type ")
    failed = {line.split()[0] for line in failures.splitlines() if line}
    only_for_cuda = {name for name in failed if name.startswith("jiterator_")}
    assert failed == only_for_cuda, failures
    assert "| float32 | forward | 56 |" in totals and "| float32 | backward | 44 |" in totals


def test_ddp_and_fsdp2_train_as_one_process_does_and_are_clean(tmp_path):
    output, findings = run_checked(tmp_path, *TORCHRUN, ON_DEVICE / "ranks.py", "train")
    assert output.count("rank ") == 4 and findings == []


@large
def test_the_checker_finds_a_collective_that_was_not_waited_for(tmp_path):
    program = [*TORCHRUN, ON_DEVICE / "ranks.py", "forget_to_wait"]
    for _ in range(REPEATS):
        (race,) = run_checked(tmp_path, *program, status=1)[1]
        assert [site["call"] for site in race["sites"][:2]] == ["HcclAllReduce", "aclnnInplaceDivs"]
        assert {site["stack"][0]["function"] for site in race["sites"]} == {"forget_to_wait"}


def test_a_killed_rank_is_an_exception_on_the_other(tmp_path):
    """Without torchrun, which would end the other rank itself."""
    command = [sys.executable, ON_DEVICE / "ranks.py", "die"]
    meeting = f"file://{tmp_path}/meeting?world_size=2"
    no_watchdog = dict(TORCH_HCCL_ASYNC_ERROR_HANDLING="0")
    survivor, victim = (
        start(*command, LOCAL_RANK=rank, MEETING_FILE=f"{meeting}&rank={rank}", **no_watchdog)
        for rank in "01"
    )
    killed_at = float(finish(victim, status=-9)[0])
    raised_at, _, message = finish(survivor)[0].partition(" ")
    assert 0 < float(raised_at) - killed_at < 2 and "rank 1" in message


@pytest.mark.parametrize("queue", [pytest.param("0", marks=large), "1"])
def test_the_profiler(queue):
    run(*PYTEST, ON_DEVICE / "profiler.py", TASK_QUEUE_ENABLE=queue)


def test_a_servers_steps_drive_the_profiler(tmp_path):
    source = """
        import torch, torch_npu
        x = torch.ones(2).npu()
        for _ in range(5):
            prof_step()
            x.sin().cpu()
        torch_npu.profiler.profiler.analyse(str(next(Path("trace").rglob("*_ascend_pt"))))
    """
    serve(tmp_path, source, acl_task_time=3, torch_prof_step_num=2)
    (kernels,) = tmp_path.rglob("kernel_details.csv")
    assert kernels.read_text().count(",Sin,") == 2


def read_stream_bugs():
    """For each scenario: its kind of finding, its lines, and those that are marked."""
    source = (ON_DEVICE / "stream_bugs.py").read_text()
    marked = {n for n, line in enumerate(source.splitlines(), 1) if line.endswith("# HERE")}
    for node in ast.parse(source).body:
        if getattr(node, "decorator_list", None):
            lines = set(range(node.lineno, node.end_lineno + 1))
            yield node.decorator_list[0].args[0].value, lines, marked & lines


QUEUES = [pytest.param("0", marks=large), "1", pytest.param("2", marks=large)]


@pytest.mark.parametrize("queue", QUEUES)
def test_the_checker_finds_nothing_in_correct_programs(tmp_path, queue):
    program = [sys.executable, ON_DEVICE / "stream_bugs.py", "correct"]
    assert run_checked(tmp_path, *program, TASK_QUEUE_ENABLE=queue)[1] == []


@pytest.mark.parametrize("queue", QUEUES)
def test_the_checker_names_the_lines_of_their_faulty_twins(tmp_path, queue):
    program = [sys.executable, ON_DEVICE / "stream_bugs.py", "faulty"]
    for _ in range(REPEATS):
        _, findings = run_checked(tmp_path, *program, status=1, TASK_QUEUE_ENABLE=queue)
        stacks = [site["stack"] for finding in findings for site in finding["sites"]]
        assert all(stacks) and {f["file"] for s in stacks for f in s} == {str(program[1])}

        for kind, lines, marked in read_stream_bugs():
            own = [f for f in findings if lines & {x["line"] for x in f["sites"][0]["stack"]}]
            named = {x["line"] for f in own for site in f["sites"] for x in site["stack"]}
            assert {f["kind"] for f in own} == {kind} and marked <= named, own


@large
@pytest.mark.parametrize("name", ["runtime", "models", "single_operators", "architectures"])
def test_the_checker_finds_nothing_in_our_workloads(tmp_path, name):
    assert run_checked(tmp_path, *PYTEST, ON_DEVICE / f"{name}.py")[1] == []


def test_the_recipe_for_ci(tmp_path):
    """From after the installation."""
    source = """
        import pytest, torch, torch_npu

        @pytest.mark.parametrize("waits", [False, True])
        def test_download(waits):
            host = torch.ones(8, device="npu").to("cpu", non_blocking=True)
            if waits:
                torch.npu.synchronize()
            host.sum()
    """
    (tmp_path / "test_project.py").write_text(textwrap.dedent(source))
    recipe = blocks("docs/ci.md", "sh")[1]
    script = f"cd {tmp_path}\n{recipe[recipe.index('eval') :]}"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    output, _ = run("bash", "-ec", script, status=1, PATH=path, PYTEST_XDIST_AUTO_NUM_WORKERS="1")
    assert (
        "1 failed, 1 passed" in output and "FAILED test_project.py::test_download[False]" in output
    )

    # On a busy machine, pytest-xdist kills a worker that is slow to exit, which is a warning.
    results = json.loads((tmp_path / "findings.sarif").read_text())["runs"][0]["results"]
    (result,) = (each for each in results if each["level"] == "error")
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        "test_project.py",
        9,
    )
