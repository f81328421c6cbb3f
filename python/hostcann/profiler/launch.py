"""What `msprof` and `msprof op` share: their arguments, their folder, and running the program."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hostcann._toolkit import library_path, version_line
from hostcann.report.tables import printable

from .records import ENDING, Profile

SWITCH = ("on", "off")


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
    parser.add_argument("--application", help="the program and its arguments, as one word")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="APP ARGS")
    return parser


def accept_without_effect(parser: argparse.ArgumentParser, names: str) -> None:
    for name in names.split():
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS)


def command_of(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[str]:
    words: list[str] = options.command[options.command[:1] == ["--"] :]
    try:
        words = shlex.split(options.application or "") + words
    except ValueError as error:
        parser.error(f"--application: {error}")
    if not words:
        parser.error("name a program to run")
    if not shutil.which(words[0]):
        if not shutil.which(f"./{words[0]}"):
            parser.error(f"there is no program {words[0]!r}, or it is not executable")
        words[0] = f"./{words[0]}"
    return words


def create_folder(output: Path, prefix: str) -> Path:
    folder = output.absolute() / f"{prefix}_{time.strftime('%Y%m%d%H%M%S')}_{os.getpid()}"
    try:
        folder.mkdir(parents=True)  # which fails if someone has put a link there
        (folder / "host" / "data").mkdir(parents=True)
    except OSError as error:
        sys.exit(f"msprof: cannot write to {output}: {error.strerror}")
    return folder


def run(
    command: Sequence[str], folder: Path, settings: Mapping[str, object], extra: Mapping[str, str]
) -> int:
    """Gives the exit status as a shell would. A signal ends the program, and we go on to report."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HOSTCANN_MSPROF_")}
    environment |= {f"HOSTCANN_MSPROF_{name}": str(value) for name, value in settings.items()}
    environment["HOSTCANN_MSPROF_FOLDER"] = str(folder)
    environment["MSTX_INJECTION_PATH"] = library_path("libms_tools_ext.so")
    try:
        program = subprocess.Popen(command, env={**environment, **extra}, close_fds=False)
    except OSError as error:
        sys.exit(f"msprof: cannot run {command[0]}: {error.strerror}")

    def pass_on(number: int, _frame: object) -> None:
        is_from_terminal = number == signal.SIGINT and os.isatty(0)  # which told the program too
        if not is_from_terminal:
            program.send_signal(number)

    before = {n: signal.signal(n, pass_on) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    status = program.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    if status < 0:
        print(f"msprof: the program ended: {signal.strsignal(-status)}", file=sys.stderr)
        with contextlib.suppress(OSError):  # on a full disk, writing the reports fails too
            (folder / ENDING).write_text(str(-status))
    return status if status >= 0 else 128 - status


def try_to_report(report: Callable[[], Profile], folder: Path, must_be_whole: bool = True) -> bool:
    """Gives whether the reports were written, and if need be, whether no record was lost."""
    try:
        profile = report()
    except OSError as error:
        print(f"msprof: cannot write the reports in {folder}: {error.strerror}", file=sys.stderr)
        return False
    if profile.is_damaged:
        print(f"msprof: {printable(' '.join(profile.losses))}", file=sys.stderr)
    return not (must_be_whole and profile.is_damaged)
