import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from decimal import Decimal

import pytest
from selenium.webdriver import ActionChains

import acl
from hostcann.report import timeline
from support.harness import ROOT, Net, convert
from support.hccl_jobs import ENVIRONMENT, rank_command
from support.reports import HOSTILE, Trace, colours_in, open_page, read_csv


@pytest.fixture
def program(build):
    return build("profiled.c")


def run(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def msprof(folder, *words, **options):
    return run("msprof", f"--output={folder}", *words, **options)


def msprof_op(folder, *words, **options):
    return run("msprof", "op", f"--output={folder}", *words, **options)


def task_counts(folder):
    return Counter(row["kernel_name"] for row in read_csv(folder, "task_time_*.csv"))


def names_of(arrows):
    return Counter((source["name"], target["name"]) for source, target in arrows)


def test_every_task_call_and_arrow_is_there(tmp_path, program):
    printed = msprof(tmp_path, program, "pipeline").stdout
    assert "MatMul" in printed and "CPU times" in printed
    work = {"InplaceAdd_Add": 6, "Matmul_MatMul": 3, "event record": 6, "event wait": 6, "copy": 3}
    assert task_counts(tmp_path) == work

    trace = Trace(tmp_path, "msprof_*.json")
    on_device = Counter(e["name"] for e in trace.slices("Ascend Hardware"))
    assert on_device == {**work, "aclnnInplaceAdd": 6, "aclnnMatmul": 3}
    launches = names_of(trace.arrows["HostToDevice"])
    assert launches["aclnnMatmul", "aclnnMatmul"] == 3 and launches["aclrtMemcpy", "copy"] == 2
    assert sum(launches.values()) == 24
    assert names_of(trace.arrows["RecordToWait"]) == {("event record", "event wait"): 6}
    assert all(a["track"] != b["track"] for a, b in trace.arrows["RecordToWait"])
    assert max(trace.counter("Device memory, MiB")) >= 3 * 64 * 64 * 4 / 2**20
    assert len(trace.slices("Marks")) == 8

    product = read_csv(tmp_path, "op_summary_*.csv")[-1]
    assert (product["Input Shapes"], product["Output Data Types"]) == ("64,64;64,64", "FLOAT")
    assert (product["Infer ID"], product["total_cycles"]) == ("3", "N/A")
    statistic = read_csv(tmp_path, "op_statistic_*.csv")
    assert {row["OP Type"]: row["Count"] for row in statistic} == {"Add": "6", "MatMul": "3"}
    assert sum(float(row["Ratio(%)"]) for row in statistic) == pytest.approx(100, abs=0.01)
    calls = {row["API Name"]: row for row in read_csv(tmp_path, "api_statistic_*.csv")}
    assert (calls["aclrtRecordEvent"]["Count"], calls["aclInit"]["Clock"]) == ("6", "CPU time")
    for row in read_csv(tmp_path, "msprof_tx_*.csv"):
        assert row["domain"] == {"ready": "default", "round": "math"}[row["message"]]
        assert Decimal(row["Start_time(us)"]) <= Decimal(row["Device Start_time(us)"])


def test_children_graphs_and_the_exit_status(tmp_path, program):
    script = f"{program} replayed & {program} fills 7; wait; exit 5"
    msprof(tmp_path, f"--application=sh -c '{script}'", status=5)
    rows = read_csv(tmp_path, "task_time_*.csv")
    fills = Counter(row["PID"] for row in rows if row["kernel_name"] == "fill")
    assert sorted(fills.values()) == [7, 10]
    Trace(tmp_path, "msprof_*.json")


def test_a_model_keeps_its_names_as_text(tmp_path, browser):
    net = Net()
    x = net.input(4, 8)
    for name, op in zip(HOSTILE, ("Softmax", "LogSoftmax", "Softmax")):
        x = getattr(net, op)(x)
        net.nodes[-1].name = name
    source = f"""
import acl, mstx, numpy
from support import harness
acl.rt.set_device(0)
domain = mstx.domain_create({HOSTILE[1]!r})
first, second = mstx.range_start({HOSTILE[0]!r}, None, domain), mstx.range_start("never ends")
harness.run_om({str(convert(net.model(x), tmp_path))!r}, [numpy.ones((4, 8), "f")])
mstx.range_end(first)
assert mstx.get_tool_id() == 0x1000
"""
    msprof(tmp_path, sys.executable, "-c", source, env=ENVIRONMENT)
    names = [row["Op Name"] for row in read_csv(tmp_path, "op_summary_*.csv")]
    assert names == ["'" + HOSTILE[0], *HOSTILE[1:]]
    trace = Trace(tmp_path, "msprof_*.json")
    assert set(HOSTILE) <= {e["name"] for e in trace.slices("Ascend Hardware")}
    assert [e["args"]["domain"] for e in trace.slices("Marks")] == [HOSTILE[1], "default"]
    assert "LogSoftmax" in open_page(browser, tmp_path) and browser.title.startswith("Profile of")


@pytest.mark.plain_build
def test_the_report_in_a_browser(tmp_path, program, browser):
    msprof(tmp_path, program, "pipeline")
    text = open_page(browser, tmp_path)
    assert all(words in text for words in ("CPU times", "MatMul\t3", "Idle, ms", "Device memory"))
    assert colours_in(browser, ".timeline canvas") > 20 and colours_in(browser, ".chart canvas") > 5
    canvas, shown = (browser.find_element("css selector", x) for x in ("canvas", "output"))
    views = [shown.text]
    browser.find_element("xpath", "//button[.='Zoom in']").click()
    views.append(shown.text)
    ActionChains(browser).drag_and_drop_by_offset(canvas, 100, 0).perform()
    views.append(shown.text)
    browser.find_element("xpath", "//button[.='Show all']").click()
    assert len(set(views)) == 3 and shown.text == views[0]
    tips = browser.execute_script(
        """const canvas = document.querySelector("canvas"), tips = new Set();
        for (let offsetY = 10; offsetY < canvas.clientHeight; offsetY += 20)
          for (let offsetX = 0; offsetX < canvas.clientWidth; offsetX += 2) {
            canvas.onpointermove({ offsetX, offsetY });
            tips.add(document.getElementById("tip").textContent);
          }
        return [...tips];"""
    )
    assert any(tip.startswith("Matmul_MatMul") and "64,64" in tip for tip in tips)


def profile_a_model_with_free_shapes(folder):
    """It plans on the host, and again within its task once NonZero has a result."""
    net = Net()
    y = net.Softmax(net.Relu(net.MatMul(net.input("n", 8), net.normal(8, 5))))
    model = net.model(net.Neg(net.NonZero(y)), typed=True)
    source = f"""
import acl, numpy
from support import harness
acl.rt.set_device(0)
with harness.loaded({str(convert(model, folder, "--free_shapes=true"))!r}) as model:
    for rows in 3, 7, 3:
        harness.execute(model, [numpy.ones((rows, 8), "f")])
"""
    return msprof(folder, sys.executable, "-c", source, env=ENVIRONMENT).stdout


def test_planning_is_named_and_is_not_computing(tmp_path):
    def lies_in(inner, outer):
        return outer["ts"] <= inner["ts"] and inner["end"] <= outer["end"]

    assert "Planning" in profile_a_model_with_free_shapes(tmp_path)
    trace = Trace(tmp_path, "msprof_*.json")
    plans = [e for e in trace.slices("Ascend Hardware") if e["name"] == "Planning"]
    calls = [e for e in trace.slices("CANN") if e["name"] == "aclmdlExecute"]
    assert [sum(lies_in(plan, call) for plan in plans) for call in calls] == [2, 2, 0]
    assert task_counts(tmp_path)["Planning"] == 4

    computing = [e for e in trace.slices("Overlap") if e["name"] == "Computing"]
    steps = [e for e in trace.slices("Ascend Hardware") if "OP Type" in e["args"]]
    assert steps and all(any(lies_in(step, c) for c in computing) for step in steps)
    assert not any(c["ts"] < p["end"] and p["ts"] < c["end"] for c in computing for p in plans)


@pytest.mark.plain_build
def test_from_an_operator_to_its_node_and_shapes(tmp_path, browser):
    def section(title, part):
        return browser.find_element("xpath", f"//section[h2='{title}']//{part}")

    profile_a_model_with_free_shapes(tmp_path)
    open_page(browser, tmp_path)
    whole_view = section("Timeline", "output").text

    section("Top operators", "button[.='MatMul']").click()
    rows = [line.split()[:6] for line in section("Nodes", "table").text.splitlines()[1:]]
    assert sorted(rows) == [
        ["MatMul0+Relu1", "MatMul", "net", "3,8;8,5", "3,5", "2"],
        ["MatMul0+Relu1", "MatMul", "net", "7,8;8,5", "7,5", "1"],
    ]

    section("Nodes", "button").click()
    matches, selection = section("Timeline", "output[@class='matches']"), section("Timeline", "dl")
    assert matches.text == "1 of 3" and section("Timeline", "output").text != whole_view
    assert "Node\nMatMul0+Relu1" in selection.text and "Input Shapes\n3,8;8,5" in selection.text

    box = section("Timeline", "input")
    box.clear()
    box.send_keys("7,8;")
    assert matches.text == "1 found"
    box.send_keys("\n")
    assert "Output Shapes\n7,5" in selection.text
    box.send_keys("none")
    assert matches.text == "0 found" and browser.get_log("browser") == []


def test_ranks_share_an_axis_and_waiting_is_not_transfer(tmp_path):
    source = """
        me = join()
        me.queue("Barrier"), me.wait()
        time.sleep(0.3 * me.rank)
        data = me.upload(np.ones(1000, "f"))
        me.queue("AllReduce", data, data, 1000, FP32, SUM), me.wait()
    """
    msprof(tmp_path, "hostcann", "launch", "-n", 2, *rank_command(source), env=ENVIRONMENT)
    slices = Trace(tmp_path, "msprof_*.json").slices("Communication")
    early, late = sorted((e for e in slices if "AllReduce" in e["name"]), key=lambda e: e["ts"])
    assert early["pid"] != late["pid"] and late["ts"] < early["end"]
    transfer = max((e for e in slices if e["pid"] == early["pid"]), key=lambda e: e["ts"])
    assert transfer["name"] == "transfer" and transfer["ts"] >= late["ts"]
    row = read_csv(tmp_path, "communication_statistic_*.csv")
    assert max(float(r["Wait Time(us)"]) for r in row) >= late["ts"] - early["ts"]

    msprof(tmp_path, "--analyze=on")
    (path,) = tmp_path.rglob("analyze/communication.json")
    entries = json.loads(path.read_text())
    times = [e["Communication Time Info"] for name, e in entries.items() if "AllReduce" in name]
    assert sorted(t["Elapse Time(ms)"] for t in times) == pytest.approx(
        sorted(float(e["dur"]) / 1000 for e in (early, late))
    )


def test_for_torch_npu_times_follow_the_raw_clock(tmp_path, program):
    def starts():
        rows = read_csv(tmp_path, "task_time_*.csv")
        return [Decimal(row["task_start(us)"]) for row in rows]

    msprof(tmp_path, program, "fills", 5)
    before, (host,) = starts(), tmp_path.glob("PROF_*/host")
    (tmp_path / "profiler_info.json").touch()
    begin = {"collectionTimeBegin": str(before[0]), "clockMonotonicRaw": "0"}
    twice_as_fast = {"collectionTimeEnd": str(before[0] + 1), "clockMonotonicRaw": "2000"}
    (host / "start_info").write_text(json.dumps(begin))
    (host / "end_info").write_text(json.dumps(twice_as_fast))

    msprof(tmp_path, "--export=on")
    assert starts() == [2 * time - before[0] for time in before]
    (trace,) = tmp_path.rglob("msprof_*.json")
    assert f'"ts":"{starts()[-1]}"' in trace.read_text()


def test_an_export_outlasts_torch_npus_next_look(tmp_path, program):
    """It looks for a table every 0.1 s, and gives up soon after msprof has ended."""
    msprof(tmp_path, program, "fills", 5)
    (tmp_path / "profiler_info.json").touch()
    msprof(tmp_path, "--export=on")
    (ended := tmp_path / "ended").touch()

    (trace,) = tmp_path.rglob("msprof_*.json")
    first_table = min(path.stat().st_mtime for path in trace.parent.glob("*.csv"))
    assert trace.stat().st_mtime <= first_table <= ended.stat().st_mtime - 0.3


def test_a_killed_program_leaves_its_records(tmp_path, program):
    assert "Killed" in msprof(tmp_path, program, "killed", status=137).stderr
    assert task_counts(tmp_path) == {"fill": 100}


def test_a_size_limit_counts_what_it_drops(tmp_path, program):
    result = msprof(tmp_path, "--storage-limit=1MB", program, "fills", 20000)
    assert "size limit" in result.stderr and "finished" in result.stdout
    dropped = int(result.stdout.split(" records were dropped")[0].split()[-1])
    calls = {row["API Name"]: int(row["Count"]) for row in read_csv(tmp_path, "api_statistic_*")}
    kept = 2 * calls["aclrtMemsetAsync"] + task_counts(tmp_path)["fill"]  # a call also submits
    assert kept > 0 and dropped == pytest.approx(3 * 20000 - kept, abs=20)


def test_a_full_disk_stops_only_the_recording(tmp_path, program):
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=512k none {tmp_path}"
    if subprocess.run([*unshare, mount]).returncode:
        pytest.skip("this machine does not allow mount namespaces")
    script = f"{mount} && msprof --output={tmp_path} {program} fills 20000 || find {tmp_path}"
    result = run(*unshare, script)
    assert "cannot write the reports" in result.stderr and "PROF_" in result.stdout
    assert "profiling has stopped" in result.stderr and "No space left" in result.stderr
    assert "finished" in result.stdout and ".json" not in result.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--output=/proc/none"], "cannot write to /proc/none"),
        (["op", "--output=/proc/none"], "cannot write to /proc/none"),
        (["--storage-limit=lots"], "such as 200MB"),
        (["--tsk-time=on"], "--tsk-time"),
        (["op", "--launch-count=0"], "from 1 to 5000"),
        (["--application=nothing-here"], "no program 'nothing-here'"),
        (["--export=on"], "no PROF_ folder"),
    ],
)
@pytest.mark.plain_build
def test_bad_arguments_are_refused_before_the_program_starts(tmp_path, words, cause):
    result = subprocess.run(["msprof", *words, "touch", "ran"], cwd=tmp_path, capture_output=True)
    assert result.returncode and cause in result.stderr.decode() and not any(tmp_path.iterdir())


def test_switches_choose_what_is_recorded(tmp_path, program):
    flags = "--ascendcl=off --aic-metrics=Memory --mstx-domain-exclude=math --environment=A=1;B="
    msprof(tmp_path / "some", *flags.split(), program, "pipeline")
    trace = Trace(tmp_path / "some", "msprof_*.json")
    assert not trace.slices("CANN") and {e["name"] for e in trace.slices("Marks")} == {"ready"}
    msprof(tmp_path / "late", "--delay=1000", program, "fills", 5)
    assert not task_counts(tmp_path / "late")


def test_a_program_profiles_itself(tmp_path, program):
    run(program, "self_profiled", tmp_path / "calls")
    msprof(tmp_path / "calls", "--export=on")
    assert task_counts(tmp_path / "calls") == {"fill": 20}
    assert [row["message"] for row in read_csv(tmp_path, "msprof_tx_*.csv")] == ["pushed"]
    assert "148047" in msprof(tmp_path, program, "self_profiled", tmp_path, status=3).stderr

    block = {"switch": "on", "output": str(tmp_path / "config"), "task_time": "l3"}
    (tmp_path / "acl.json").write_text(json.dumps({"profiler": block}))
    run(program, "fills", 9, env={**os.environ, "ACL_JSON": str(tmp_path / "acl.json")})
    msprof(tmp_path / "config", "--export=on")
    assert task_counts(tmp_path / "config") == {"fill": 9}


def test_a_switch_that_is_neither_on_nor_off_is_refused(tmp_path):
    block = {"switch": "no", "output": str(tmp_path / "profiles")}
    (tmp_path / "acl.json").write_text(json.dumps({"profiler": block}))
    assert acl.init(str(tmp_path / "acl.json")) != 0
    assert '"switch" must be "on" or "off"' in acl.get_recent_err_msg()
    assert not (tmp_path / "profiles").exists()


def test_a_null_output_is_the_current_folder(tmp_path, program):
    (tmp_path / "acl.json").write_text('{"profiler": {"switch": "on", "output": null}}')
    environment = {**os.environ, "ACL_JSON": "acl.json"}
    subprocess.run([program, "fills", "9"], cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("PROF_*"))) == 1


@pytest.mark.plain_build
def test_a_stored_trace_opens_and_a_damaged_one_is_skipped(tmp_path):
    data = tmp_path / "PROF_000001_20261225000000_1" / "host" / "data"
    shutil.unpack_archive(ROOT / "tests/data/trace1.tar.xz", data)
    (stored,) = data.iterdir()
    (data / "empty.trace").touch()
    assert "skipping" in msprof(tmp_path, "--export=on").stderr
    assert sum(task_counts(tmp_path).values()) == 24
    rng, damaged = random.Random(0), bytearray(stored.read_bytes())
    for _ in range(400):
        damaged[65536 * rng.randrange(1, len(damaged) // 65536) + rng.randrange(9000)] ^= 0xFF
    stored.write_bytes(damaged[:-1001])
    msprof(tmp_path, "--export=on")


def test_kernels_are_replayed_without_changing_the_result(tmp_path, program):
    expected = run(program, "pipeline").stdout
    flags = ("--kernel-name=Inplace*Add|Matmul", "--launch-skip-before-match=1", "--launch-count=4")
    printed = msprof_op(tmp_path, *flags, program, "pipeline").stdout
    assert printed.startswith(expected) and "peaks" in printed and "CPU times" in printed
    rows = read_csv(tmp_path, "OpBasicInfo.csv")
    assert [row["Op Type"] for row in rows] == ["Add", "MatMul", "Add", "Add"]
    for row in rows:
        assert int(row["Passes"]) >= 5 and row["Output Differed"] == "no"
        assert 0 < float(row["Min(us)"]) <= float(row["Median(us)"])
    operations = float(rows[1]["GFLOP/s"]) * float(rows[1]["Median(us)"]) * 1000
    assert operations == pytest.approx(2 * 64**3, rel=0.02)


def test_ranges_are_replayed_unless_they_call_the_host(tmp_path, program):
    flags = ("--replay-mode=range", "--mstx=on", "--mstx-include=round", "--launch-count=2")
    expected = run(program, "pipeline").stdout
    assert msprof_op(tmp_path, *flags, program, "pipeline").stdout.startswith(expected)
    rows = read_csv(tmp_path, "OpBasicInfo.csv")
    assert [(row["Op Name"], row["Output Differed"]) for row in rows] == [("round", "no")] * 2
    result = msprof_op(tmp_path, *flags, program, "pipeline", "with a callback")
    assert result.stdout == expected and "round was not replayed" in result.stderr


def test_a_filter_that_matches_nothing_lists_the_names(tmp_path, program):
    listed = msprof_op(tmp_path, "--kernel-name=Conv", program, "pipeline").stderr
    assert listed.split("seen:")[1].split() == ["InplaceAdd_Add", "Matmul_MatMul"]


@pytest.mark.parametrize("seed", range(20))
def test_intervals_agree_with_sets(seed):
    rng = random.Random(seed)
    a, b = ([(s, s + rng.randrange(1, 9)) for s in rng.sample(range(60), 9)] for _ in "ab")

    def points(intervals):
        return [x for start, end in intervals for x in range(start, end)]

    assert points(timeline.union(a)) == sorted(set(points(a)))
    left = timeline.without(timeline.union(a), timeline.union(b))
    assert points(left) == sorted(set(points(a)) - set(points(b)))


@pytest.mark.plain_build
@pytest.mark.parametrize("mode", [[], ["op"]])
def test_a_runner_that_drops_our_variables_fails_the_command(tmp_path, program, mode):
    runner = ["env", "-i", f"LD_LIBRARY_PATH={os.environ['LD_LIBRARY_PATH']}"]
    result = run("msprof", *mode, f"--output={tmp_path}", *runner, program, "pipeline", status=1)
    assert "Nothing was recorded" in result.stderr and "HOSTCANN_MSPROF_*" in result.stderr
    run(
        *runner,
        f"PATH={os.environ['PATH']}",
        "msprof",
        *mode,
        f"--output={tmp_path}",
        program,
        "pipeline",
    )


@pytest.mark.plain_build
def test_the_note_of_a_signal_follows_no_link(tmp_path):
    (tmp_path / "precious").write_text("mine")
    script = 'ln -s "$0/precious" "$HOSTCANN_MSPROF_FOLDER/host/signal"; kill -KILL $$'
    result = msprof(tmp_path, "sh", "-c", script, tmp_path, status=137)
    assert "cut short by signal 9" in result.stdout
    assert (tmp_path / "precious").read_text() == "mine"


def test_only_the_star_is_special_in_a_kernels_name(tmp_path, program):
    for pattern in ("Matmul_M?tMul", "[M]atmul", "Matmul\\"):
        result = msprof_op(tmp_path, f"--kernel-name={pattern}", program, "pipeline")
        assert "nothing was replayed" in result.stderr
    result = msprof_op(tmp_path, "--kernel-name=none||M*_Mat", "--warm-up=0", program, "pipeline")
    assert "Matmul_MatMul" in result.stdout
