"""What `msprof` and `msprof op` share: their arguments, their folder, and running the program."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hostcann._native import Library, array
from hostcann._toolkit import library_path, version_line
from hostcann.report.files import writing
from hostcann.report.tables import printable

from . import NOTHING_RECORDED
from .records import SIGNAL_FILE, Profile

SWITCH = ("on", "off")
_PREFIX = "HOSTCANN_MSPROF_"


def within(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return int(text)

    return number


def user_path(text: str) -> Path:
    """A shell leaves the ~ in --output=~/profiles."""
    return Path(os.path.expanduser(text))


def create_parser(name: str, purpose: str, example: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        name, description=purpose, epilog=f"example: {example}", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=version_line("msprof"))
    parser.add_argument(
        "--output", type=user_path, default=Path(), help="where the result folder goes"
    )
    parser.add_argument("--application", help="the program and its arguments, as one argument")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="APP ARGS")
    return parser


def accept_without_effect(parser: argparse.ArgumentParser, names: str) -> None:
    for name in names.split():
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS)


def command_of(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[str]:
    command: list[str] = options.command
    if command[:1] == ["--"]:
        command = command[1:]
    try:
        command = shlex.split(options.application or "") + command
    except ValueError as error:
        parser.error(f"--application: {error}")

    if not command:
        parser.error("name a program to run")
    if not shutil.which(command[0]):
        if not shutil.which(f"./{command[0]}"):
            parser.error(f"there is no program {command[0]!r}, or it is not executable")
        command[0] = f"./{command[0]}"
    return command


def create_folder(output: Path, prefix: str) -> Path:
    folder = output.absolute() / f"{prefix}_{time.strftime('%Y%m%d%H%M%S')}_{os.getpid()}"
    try:
        folder.mkdir(parents=True)  # which fails if someone has put a link there
        (folder / "host" / "data").mkdir(parents=True)
    except OSError as error:
        sys.exit(f"msprof: cannot write to {output}: {error.strerror}")
    return folder


def _c_strings(texts: Iterable[str]) -> Any:
    return array(ctypes.c_char_p, [*map(os.fsencode, texts), None])


def _variables(folder: Path, settings: Mapping[str, object]) -> dict[str, str]:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(_PREFIX)}
    variables |= {f"{_PREFIX}{name}": str(value) for name, value in settings.items()}
    variables[f"{_PREFIX}FOLDER"] = str(folder)
    variables["MSTX_INJECTION_PATH"] = library_path("libms_tools_ext.so")
    return variables


def run(
    command: Sequence[str], folder: Path, settings: Mapping[str, object], extra: Mapping[str, str]
) -> int:
    """Gives the exit status as a shell would. A signal ends the program, and we go on to report."""
    # Python ignores these, and the program would inherit that. A handler ends at exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, lambda *_: None)

    variables = {**_variables(folder, settings), **extra}
    assignments = (f"{name}={value}" for name, value in variables.items())
    run_child = Library("libhostcann.so").bind("hc_child_run")
    status, fatal_signal, error = run_child(_c_strings(command), _c_strings(assignments))
    if error:
        print(f"msprof: cannot run {command[0]}: {os.strerror(error)}", file=sys.stderr)
        sys.exit(status)

    if fatal_signal:
        print(f"msprof: the program ended: {signal.strsignal(fatal_signal)}", file=sys.stderr)
        # On a full disk, writing the reports fails too, and says so.
        with contextlib.suppress(OSError), writing(folder / SIGNAL_FILE) as file:
            file.write(str(fatal_signal))
    return int(status)


def try_to_report(report: Callable[[], Profile], folder: Path, must_be_whole: bool = True) -> bool:
    """Gives whether the reports were written, and if need be, whether no record was lost."""
    try:
        profile = report()
    except OSError as error:
        print(f"msprof: cannot write the reports in {folder}: {error.strerror}", file=sys.stderr)
        return False

    if profile.is_damaged:
        print(f"msprof: {printable(' '.join(profile.losses))}", file=sys.stderr)
    elif not profile.processes:
        print(f"msprof: {NOTHING_RECORDED}", file=sys.stderr)
    is_whole = bool(profile.processes) and not profile.is_damaged
    return is_whole or not must_be_whole
