"""bisheng: preprocesses Ascend C with the host's C++ compiler, rewrites it, and compiles that."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hostcann._toolkit import ROOT, version_line

from .rewrite import rewrite
from .tokens import SourceError

USAGE = """\
usage: bisheng [--npu-arch=dav-2201] [--cce-auto-sync=on|off] [compiler flags] FILE...

Builds Ascend C kernels, and the host code beside them, to run on hostcann.
The flags are those of the host's C++ compiler: c++, or the command in HOSTCANN_CXX.

  --cce-auto-sync=off    hostcann check then expects the kernel to order the vector and scalar pipes
  --launch-headers=DIR   also defines aclrtlaunch_NAME for each kernel, and writes its header there

example: bisheng -g main.asc -o app
"""
INCLUDES = ["-isystem", str(ROOT / "include/ascendc"), "-isystem", str(ROOT / "include")]
LIBRARIES = [f"-L{ROOT / 'lib64'}", f"-Wl,-rpath,{ROOT / 'lib64'}", "-lascendcl", "-lhostcann"]
# Kernels are written for Clang, and count on what it lets pass. Findings need each call's line.
_DIALECT = ["-fpermissive", "-Wno-narrowing", "-fno-strict-aliasing", "-g1"]
_DIALECT += ["-fno-optimize-sibling-calls", "-std=gnu++20"]
_SOURCE_SUFFIXES = {".asc", ".cce", ".cpp", ".cc", ".cxx"}
_TAKES_VALUE = {
    *("-I", "-D", "-U", "-L", "-l", "-include", "-imacros", "-isystem", "-iquote", "-idirafter"),
    *("-isysroot", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-T", "-u", "-z", "--param"),
}
_FOR_DEVICE_CODE = re.compile(r"--?(cce|asc)-.*|-forward-options-to-host-compiler|-std=\w+\+\+1.")
_FOR_PREPROCESSOR = re.compile(r"-[IDU].*|-include|-imacros|-isystem|-iquote|-idirafter")
_FOR_LINKER = re.compile(r"-[lL].*|-Wl,.*|-Xlinker|-shared|-rdynamic")
_MODELLED_CHIP = re.compile(r"dav-2201|dav-c220.*|ascend910(b.*|_93.*)", re.IGNORECASE)


class UsageError(Exception):
    pass


@dataclass
class Command:
    words: list[list[str] | Path] = field(default_factory=list)  # flags, inputs, and our sources
    dependency_flags: list[str] = field(default_factory=list)
    output: str | None = None
    auto_sync: bool = True
    launch_headers: Path | None = None

    def has(self, *flags: str) -> bool:
        return any([flag] in self.words for flag in flags)


def compiler() -> list[str]:
    return shlex.split(os.environ.get("HOSTCANN_CXX") or "c++")


def _parse(arguments: Sequence[str]) -> Command:
    command, language = Command(), "none"
    pending = list(reversed(arguments))

    def value_of(flag: str) -> str:
        if not pending:
            raise UsageError(f"{flag} needs a value")
        return pending.pop()

    while pending:
        word = pending.pop()
        flag, _, value = word.partition("=")
        if flag in ("--npu-arch", "--npu-soc", "--cce-aicore-arch", "--cce-soc-version"):
            chip = value or value_of(flag)
            if not _MODELLED_CHIP.fullmatch(chip):
                raise UsageError(f"{flag} is {chip}, and only the 910B, dav-2201, is modelled")
        elif flag == "--cce-auto-sync":
            if value not in ("", "on", "off"):
                raise UsageError(f"{flag} is {value}, and may be on or off")
            command.auto_sync = value != "off"
        elif flag == "--launch-headers":
            command.launch_headers = Path(value or value_of(flag))
        elif word == "-mllvm":
            value_of(word)
        elif word.startswith("-x"):
            language = word[2:] or value_of(word)
        elif word.startswith("-o"):
            command.output = word[2:] or value_of(word)
        elif word.startswith("-M"):
            takes_value = word in ("-MF", "-MT", "-MQ")
            command.dependency_flags += [word, value_of(word)] if takes_value else [word]
        elif word in _TAKES_VALUE:
            command.words.append([word, value_of(word)])
        elif word.startswith("-") and word != "-":
            if not _FOR_DEVICE_CODE.fullmatch(word):
                command.words.append([word])
        elif Path(word).suffix in _SOURCE_SUFFIXES or _is_source(word, language):
            command.words.append(Path(word))
        else:
            command.words.append([word])
    return command


def _is_source(word: str, language: str) -> bool:
    return language in ("asc", "cce", "c++") and Path(word).suffix not in (".o", ".a", ".so")


def _flags(command: Command, left_out: re.Pattern[str]) -> list[str]:
    flags = (w for w in command.words if isinstance(w, list) and w[0].startswith("-"))
    return [part for flag in flags if not left_out.fullmatch(flag[0]) for part in flag]


def _dependency_flags(command: Command, source: Path) -> list[str]:
    """The preprocessor does not know the object's name, from which the defaults come."""
    flags = list(command.dependency_flags)
    target = command.output or f"{source.stem}.o"
    if {"-MD", "-MMD"} & set(flags):
        if not any(flag.startswith("-MF") for flag in flags):
            flags += ["-MF", str(Path(target).with_suffix(".d"))]
        if not any(flag.startswith(("-MT", "-MQ")) for flag in flags):
            flags += ["-MQ", target]
    return flags


def _write_launch_headers(folder: Path, launchers: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, prototype in launchers.items():
        lines = ["#pragma once", "#include <stddef.h>", "#include <stdint.h>", ""]
        lines += ["#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel", f"{prototype};", ""]
        (folder / f"aclrtlaunch_{name}.h").write_text("\n".join(lines))


def _translate(command: Command, source: Path) -> bytes:
    flags = [*_DIALECT, *_flags(command, _FOR_LINKER), *INCLUDES, "-DHOSTCANN_BISHENG"]
    flags += ["-include", "parts/launch.h", *_dependency_flags(command, source)]
    words = [*compiler(), *flags, "-E", "-x", "c++", str(source)]
    text = subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout

    adds_launchers = command.launch_headers is not None
    result = rewrite(text.decode(errors="surrogateescape"), command.auto_sync, adds_launchers)
    if command.launch_headers:
        _write_launch_headers(command.launch_headers, result.launchers)
    return result.text.encode(errors="surrogateescape")


def _build(command: Command, scratch: Path) -> None:
    words = [*compiler(), *_DIALECT]
    has_other_sources = any(isinstance(w, list) and w[0].endswith(".c") for w in command.words)
    for index, word in enumerate(command.words):
        if isinstance(word, Path):
            translated = scratch / str(index) / f"{word.stem}.ii"
            translated.parent.mkdir()
            translated.write_bytes(_translate(command, word))
            words.append(str(translated))
        elif has_other_sources or not _FOR_PREPROCESSOR.fullmatch(word[0]):
            words += word

    if command.output:
        words += ["-o", command.output]
    has_inputs = any(isinstance(w, Path) or not w[0].startswith("-") for w in command.words)
    if has_inputs and not command.has("-c", "-S", "-fsyntax-only"):
        words += LIBRARIES
    subprocess.run(words, check=True)


def run(arguments: Sequence[str]) -> None:
    """Raises UsageError, SourceError, OSError, or CalledProcessError if the compiler fails."""
    command = _parse(arguments)
    if command.has("-E") or {"-M", "-MM"} & set(command.dependency_flags):
        text = b"".join(_translate(command, w) for w in command.words if isinstance(w, Path))
        if command.output:
            Path(command.output).write_bytes(text)
        else:
            sys.stdout.buffer.write(text)
        return
    with tempfile.TemporaryDirectory(prefix="bisheng") as scratch:
        _build(command, Path(scratch))


def main() -> int:
    arguments = sys.argv[1:]
    if not arguments or "--help" in arguments or "-h" in arguments:
        print(USAGE, end="", file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    if arguments == ["--version"]:
        print(version_line("bisheng"))
        return 0

    try:
        run(arguments)
    except subprocess.CalledProcessError as failure:
        return max(failure.returncode, 1)
    except SourceError as problem:
        print(problem, file=sys.stderr)
        return 1
    except (UsageError, OSError) as problem:
        print(f"bisheng: {problem}", file=sys.stderr)
        return 2
    return 0
