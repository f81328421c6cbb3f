"""build_custom_op: builds op_host and op_kernel into a library of aclnn functions."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from hostcann._toolkit import ROOT, version_line

from . import bisheng, operators
from .operators import Operator, Project, ProjectError
from .tokens import SourceError

_DESCRIBER = """\
extern "C" void hostcann_describe_operators();
int main() { hostcann_describe_operators(); }
"""
_SHARED = ["-fPIC", "-fvisibility=hidden"]


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="build_custom_op",
        description="Builds custom operators. Put the output in ASCEND_CUSTOM_OPP_PATH.",
        epilog="example: build_custom_op examples/silu -o custom",
    )
    add = parser.add_argument
    add("--version", action="version", version=version_line("build_custom_op"))
    add("project", type=Path, help="the folder that has op_host and op_kernel")
    add("-o", "--output", type=Path, required=True, help="the folder to write op_api in")
    add("-I", dest="folders", action="append", default=[], metavar="DIR", help="for both sides")
    add("-D", dest="macros", action="append", default=[], metavar="NAME", help="for both sides")
    add("--kernel-flags", type=shlex.split, default=[], metavar="FLAGS", help="for bisheng")
    return parser


def _compile_for_host(flags: Sequence[str], source: Path, output: Path) -> Path:
    words = [*bisheng.compiler(), "-std=gnu++17", "-g1", *_SHARED, *flags, *bisheng.INCLUDES]
    subprocess.run([*words, "-c", str(source), "-o", str(output)], check=True)
    return output


def _link(output: Path, *words: str | Path) -> None:
    subprocess.run([*bisheng.compiler(), *words, *bisheng.LIBRARIES, "-o", output], check=True)


def _describe(objects: Sequence[Path], scratch: Path) -> Project:
    """By running the host code's constructors."""
    (scratch / "describe.cpp").write_text(_DESCRIBER)
    _link(scratch / "describe", scratch / "describe.cpp", *objects)
    result = subprocess.run([scratch / "describe"], stdout=subprocess.PIPE, check=True)
    project = operators.parse(result.stdout.decode(errors="replace"))
    if not project.operators:
        raise ProjectError("op_host has no OP_ADD")
    return project


def _find_kernel(folder: Path, operator: Operator) -> Path:
    stem = operator.settings.get("opFile.value", operator.snake_name)
    for path in sorted(folder.rglob("*.cpp")):
        if path.stem.replace("_", "").lower() == stem.replace("_", "").lower():
            return path
    raise ProjectError(f"{folder} has no {stem}.cpp, for the operator {operator.name}")


class _Builder:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.folder: Path = options.project
        self.flags = [f"-I{folder}" for folder in options.folders]
        self.flags += [f"-D{macro}" for macro in options.macros]
        self.kernel_flags: list[str] = options.kernel_flags
        self.scratch = scratch
        self.api = scratch / "op_api"

    def build_variant(self, project: Project, operator: Operator, index: int) -> Path:
        """Each is a library of its own, since their classes have the same names."""
        kernel = _find_kernel(self.folder / "op_kernel", operator)
        symbol = operators.variant_symbol(operator, index)
        prelude, entry = self.scratch / f"{symbol}.h", self.scratch / f"{symbol}.cpp"
        prelude.write_text(operators.kernel_prelude(project, operator, operator.variants()[index]))
        function = operator.settings.get("opInterface.value", kernel.stem)
        entry.write_text(operators.variant_entry(operator, index, function))

        library = self.api / "lib" / f"lib{symbol}.so"
        words = [
            *_SHARED,
            "-shared",
            f"-Wl,-soname,{library.name}",
            *self.flags,
            *self.kernel_flags,
        ]
        words += [f"-I{kernel.parent}", "-include", str(prelude), "-include", str(kernel.resolve())]
        bisheng.run([*words, str(entry), "-o", str(library)])
        return library

    def build(self, pool: ThreadPoolExecutor) -> None:
        host = self.folder / "op_host"
        sources = sorted(p for p in host.rglob("*") if p.suffix in (".cpp", ".cc"))
        if not sources:
            raise ProjectError(f"{host} has no C++ sources")
        outputs = [self.scratch / f"host{index}.o" for index in range(len(sources))]
        # Headers that both sides include may be in either folder.
        folders = [f"-I{host}", f"-I{self.folder / 'op_kernel'}"]
        compile_host = partial(_compile_for_host, [*self.flags, *folders])
        objects = list(pool.map(compile_host, sources, outputs))
        project = _describe(objects, self.scratch)

        (self.api / "lib").mkdir(parents=True)
        (self.api / "include").mkdir()
        functions = self.scratch / "aclnn.cpp"
        functions.write_text(operators.aclnn_source(project))
        jobs = [pool.submit(compile_host, functions, self.scratch / "aclnn.o")]
        for operator in project.operators:
            header = self.api / "include" / f"aclnn_{operator.snake_name}.h"
            header.write_text(operators.header(operator))
            for index in range(len(operator.variants())):
                jobs.append(pool.submit(self.build_variant, project, operator, index))

        parts = [job.result() for job in jobs]
        # torch_npu may look for aclCreateTensor and its like through this library's handle.
        more = ["-Wl,-rpath,$ORIGIN", f"-L{ROOT / 'lib64'}", "-Wl,--no-as-needed", "-lnnopbase"]
        _link(self.api / "lib/libcust_opapi.so", "-shared", *objects, *parts, *more)


def _install(built: Path, output: Path) -> None:
    """Each file is replaced whole, and the library that names the others comes last."""
    files = (path for path in built.rglob("*") if path.is_file())
    for path in sorted(files, key=lambda path: path.name == "libcust_opapi.so"):
        target = output / built.name / path.relative_to(built)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)


def main() -> int:
    options = _create_parser().parse_args()
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".build", dir=options.output) as scratch:
            builder = _Builder(options, Path(scratch).resolve())
            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                builder.build(pool)
            _install(builder.api, options.output)
    except subprocess.CalledProcessError as failure:
        print(f"build_custom_op: {Path(failure.cmd[0]).name} failed", file=sys.stderr)
        return 1
    except (ProjectError, SourceError, bisheng.UsageError, OSError) as problem:
        print(f"build_custom_op: {problem}", file=sys.stderr)
        return 1
    return 0
