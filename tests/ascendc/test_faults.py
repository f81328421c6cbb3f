"""What hostcann check finds in kernels, and how their faults end without it."""

import random
import re
import subprocess
from collections import defaultdict

import pytest

from support.checking import check
from support.kernels import PROGRAMS, build_program

SOURCE = PROGRAMS / "faults.asc"


def read_marks():
    """By kernel: the line, the kind, words of the message, and the launch's code."""
    marks, kernel = {}, None
    for number, line in enumerate(SOURCE.read_text().splitlines(), start=1):
        if start := re.match(r"KERNEL\((\w+)", line):
            kernel = start[1]
        elif mark := re.search(r"// ([\w-]+): (.*?)(?:, (5070\d\d))?$", line):
            marks[kernel] = number, mark[1], mark[2], int(mark[3] or 0)
    return marks


def by_kernel(run):
    found = defaultdict(list)
    for finding in run.bugs:
        found[finding["message"].partition(":")[0]].append(finding)
    return found


def codes(output):
    return {name: int(code) for name, code in re.findall(r"^(\w+) (\d+) ", output, re.M)}


def output_of_program(program, chosen):
    return subprocess.check_output([program, str(chosen)], text=True)


MARKS = read_marks()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(SOURCE, tmp_path_factory.mktemp("faults"))


def test_each_fault_is_the_only_finding_and_is_at_its_line(program):
    found = by_kernel(check(program, 1))
    assert sorted(found) == sorted(MARKS)
    for kernel, (line, kind, words, _) in MARKS.items():
        assert [finding["kind"] for finding in found[kernel]] == [kind], kernel
        (finding,) = found[kernel]
        assert words in finding["message"] and "block " in finding["message"]
        place, launch = finding["sites"][0]["stack"][0], finding["sites"][-1]
        assert (place["file"], place["line"]) == (str(SOURCE), line), kernel
        assert launch["call"] == "aclrtLaunchKernel"


def test_the_twins_are_clean(program):
    run = check(program, 0)
    assert (run.status, run.findings) == (0, []), run.report
    assert codes(run.output) == dict.fromkeys(MARKS, 0)


def test_without_the_checker_a_fault_gives_the_chips_code_and_the_program_goes_on(program):
    assert codes(output_of_program(program, 1)) == {
        kernel: mark[3] for kernel, mark in MARKS.items()
    }
    assert codes(output_of_program(program, 0)) == dict.fromkeys(MARKS, 0)


# ---- Random kernels, judged by a graph of what waits for what ----

KERNELS, STEPS = 16, 10


def draw_step(draw):
    """The pipe, the statement, and the buffers that it reads and writes."""
    to, source = draw.sample("abc", 2)
    return draw.choice(
        [
            ("MTE2", f"DataCopy({to}, m.x, 64)", "", to),
            ("V", f"Abs({to}, {source}, 64)", source, to),
            ("V", f"Adds({to}, {to}, 1, 64)", to, to),
            ("MTE3", f"DataCopy(m.z[8 * stores++], {source}, 8)", source, ""),
            ("S", f"{to}.SetValue(3, {source}.GetValue(5))", source, to),
        ]
    )


def is_ordered(items, first, second):
    """An item is a step, or a pair of pipes. A pipe is in the set once it must wait for `first`."""
    waiting = {"S"} if items[first][0] == "S" else set()
    for item in items[first + 1 : second]:
        if len(item) == 2 and (item[0] == items[first][0] or item[0] in waiting):
            waiting.update(item)
    return bool({"S", items[second][0]} & waiting)


def conflict(a, b):
    return len(a) == len(b) == 4 and bool(set(a[3]) & set(b[2] + b[3]) or set(a[2]) & set(b[3]))


def has_race(items):
    pairs = ((i, j) for j in range(len(items)) for i in range(j))
    return any(conflict(items[i], items[j]) and not is_ordered(items, i, j) for i, j in pairs)


def draw_kernel(seed):
    draw, items = random.Random(seed), []
    for _ in range(STEPS):
        step = draw_step(draw)
        for index in reversed(range(len(items))):
            if conflict(items[index], step) and not is_ordered([*items, step], index, len(items)):
                items.append((items[index][0], step[0]))
        items.append(step)
    return items


def needed_syncs(items):
    syncs = (index for index, item in enumerate(items) if len(item) == 2)
    return [index for index in syncs if has_race(items[:index] + items[index + 1 :])]


def write_kernel(name, items):
    """`chosen` deletes one of the needed synchronisations, counting from 1."""
    lines = [f"KERNEL({name}, 1) {{", "Arrays m(x, y, z); [[maybe_unused]] int stores = 0;"]
    lines += [
        f"LocalTensor<float> {b}(TPosition::VECCALC, {i * 256}, 64);" for i, b in enumerate("abc")
    ]
    lines += ["Duplicate(a, 0, 3 * 64); PipeBarrier<PIPE_ALL>();"]
    needed = needed_syncs(items)
    for index, item in enumerate(items):
        if len(item) == 4:
            lines.append(f"{item[1]};")
            continue
        event = "HardEvent::" + "_".join(item)
        sync = f"SetFlag<{event}>(0), WaitFlag<{event}>(0)"
        if item[0] == item[1]:
            sync = f"PipeBarrier<PIPE_{item[0]}>()"
        lines.append(f"if (chosen != {needed.index(index) + 1 if index in needed else -1}) {sync};")
    return "\n".join([*lines, "}\n"])


def test_deleting_any_needed_synchronisation_from_a_random_kernel_is_found(tmp_path):
    kernels = {f"random{seed}": draw_kernel(seed) for seed in range(KERNELS)}
    assert not any(map(has_race, kernels.values()))
    source = tmp_path / "random.asc"
    source.write_text(
        '#include "harness.inc"\n' + "".join(write_kernel(*k) for k in kernels.items())
    )
    program = build_program(source, tmp_path, f"-I{PROGRAMS}", "--cce-auto-sync=off")

    counts = {name: len(needed_syncs(items)) for name, items in kernels.items()}
    assert sum(counts.values()) > 5 * KERNELS
    for deleted in range(max(counts.values()) + 1):
        found = by_kernel(check(program, deleted))
        assert set(found) == {name for name, count in counts.items() if 1 <= deleted <= count}
        assert all(f["kind"] == "pipe-race" for findings in found.values() for f in findings)
