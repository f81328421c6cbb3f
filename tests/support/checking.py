"""Running a command under `hostcann check`."""

import json
import subprocess
import tempfile
from dataclasses import dataclass

from support.hccl_jobs import ENVIRONMENT


@dataclass
class Run:
    status: int
    output: str
    report: str
    findings: list

    @property
    def bugs(self):
        return [finding for finding in self.findings if finding["kind"] != "leak"]


def check(*words, **variables):
    with tempfile.NamedTemporaryFile("r") as file:
        result = subprocess.run(
            ["hostcann", "check", "--json", file.name, *map(str, words)],
            env={**ENVIRONMENT, **variables},
            capture_output=True,
            text=True,
            timeout=250,
        )
        with open(file.name) as replaced:
            return Run(
                result.returncode, result.stdout, result.stderr, json.loads(replaced.read() or "[]")
            )


def lines_of(finding, file):
    """For each site, the innermost line in the file."""
    stacks = (site["stack"] for site in finding["sites"])
    in_file = ([f["line"] for f in stack if f.get("file", "").endswith(file)] for stack in stacks)
    return [lines[0] for lines in in_file if lines]
