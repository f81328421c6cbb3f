"""Fails the test that caused a finding.

`hostcann check` puts this folder in PYTHONPATH, and pytest finds the plug-in by the entry point
beside this file. src/tools/check/folder.h describes the files through which it asks the command.
"""

from __future__ import annotations

import ctypes
import json
import os
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

PATIENCE_SECONDS = 600


class Checker:
    def __init__(self, folder: Path, preloaded: ctypes.CDLL) -> None:
        self.folder, self.preloaded = folder, preloaded
        self.runner = os.getpid()
        self.answered_size = 0  # of the log: it has nothing new if that is still its size

        preloaded.hc_preload_begin_tests()
        os.environ["HOSTCANN_CHECK_RUNNER"] = str(self.runner)

        # Tests replace these, and a fixture's mock is still in place when its test is reported.
        self.open, self.write, self.stat = os.open, os.write, os.fstat
        self.sleep, self.clock = time.sleep, time.monotonic
        self.log = os.open(folder / "log", os.O_WRONLY | os.O_APPEND)

    def await_answer(self) -> str:
        path = self.folder / f"answer-{self.runner}"
        deadline = self.clock() + PATIENCE_SECONDS
        while self.clock() < deadline and self.stat(self.log).st_nlink > 0:
            try:
                descriptor = self.open(path, os.O_RDONLY)
            except FileNotFoundError:
                self.sleep(0.002)
                continue
            path.unlink()
            with os.fdopen(descriptor, encoding="utf-8", errors="replace") as answer:
                return answer.read().strip()
        return "hostcann check gave no answer, so this test was not checked"

    def take_findings(self) -> str:
        """The text of those that this process and its children have had since the last call."""
        self.preloaded.hc_preload_settle()
        size = self.stat(self.log).st_size
        if size == self.answered_size:
            return ""

        question = json.dumps({"ask": self.runner}).encode() + b"\n"
        self.answered_size = size + self.write(self.log, question)
        return self.await_answer()

    def pytest_collection_finish(self) -> None:
        """What importing the tests has caused fails the command, but no one test."""
        self.take_findings()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        findings = self.take_findings()
        if findings and report.failed:
            report.sections.append(("hostcann check", findings))
        elif findings:
            report.outcome, report.longrepr = "failed", findings
            vars(report).pop("wasxfail", None)


def pytest_configure(config: pytest.Config) -> None:
    folder, preloaded = os.environ.get("HOSTCANN_CHECK_FOLDER"), ctypes.CDLL(None)
    if folder and hasattr(preloaded, "hc_preload_settle") and os.access(folder, os.W_OK):
        config.pluginmanager.register(Checker(Path(folder), preloaded))
