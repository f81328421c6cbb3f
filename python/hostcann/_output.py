"""A command's standard output. What cannot be written there fails the command."""

from __future__ import annotations

import functools
import io
import os
import sys
from collections.abc import Callable
from typing import Any

Main = Callable[[], int]


class _StandardOutput(io.FileIO):
    """Keeps the first error for the end: argparse would drop it, and a report should go on."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            if not self.error:
                return os.write(self.fileno(), data)
        except OSError as error:
            self.error = error
        return len(data)


def _take_over() -> _StandardOutput:
    if sys.stdout is None:  # it was closed, and writing to this fails in the same way
        raw, encoding = _StandardOutput(os.open(os.devnull, os.O_RDONLY), "w"), "utf-8"
    else:
        raw, encoding = _StandardOutput(1, "w", closefd=False), sys.stdout.encoding
    buffer = io.BufferedWriter(raw)
    sys.stdout = io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
    return raw


def checks_output(command: str) -> Callable[[Main], Main]:
    """Decorates a command's main function."""

    def run(main: Main) -> int:
        output = _take_over()
        try:
            status = main()
        except SystemExit as stop:  # as after --help
            if stop.code:
                raise
            status = 0

        sys.stdout.flush()
        if output.error:
            reason = output.error.strerror
            print(f"{command}: cannot write to standard output: {reason}", file=sys.stderr)
        return status or int(output.error is not None)

    return lambda main: functools.wraps(main)(lambda: run(main))
