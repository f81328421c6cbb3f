"""Running a traced server, and reading what it recorded."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import textwrap

PRELUDE = """
import json, os, threading, time
from pathlib import Path
from ms_service_profiler import Level, Profiler, prof_step
from ms_service_profiler.mstx import service_profiler

def configure(**keys):
    Path("config.json").write_text(json.dumps({"prof_dir": "trace", **keys}))

def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)

def is_on(level=Level.INFO):
    return Profiler(level).enable
"""


def serve(folder, program, status=0, config=None, **keys):
    """Runs Python source or a command, and gives its log."""
    config = json.dumps({"enable": 1, "prof_dir": "trace", **keys}) if config is None else config
    if config:
        (folder / "config.json").write_text(config, encoding="utf-8")
    if isinstance(program, str):
        program = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    environment = {**os.environ, "SERVICE_PROF_CONFIG_PATH": "config.json"}
    result = subprocess.run(program, cwd=folder, env=environment, capture_output=True, timeout=200)
    assert result.returncode == status, result.stderr.decode()
    return result.stderr.decode()


def query(folder, statement):
    rows = []
    for path in sorted(folder.rglob("ms_service_*.db")):
        with contextlib.closing(sqlite3.connect(path)) as db:
            rows += db.execute(statement)
    return rows


def names(folder):
    return [name for (name,) in query(folder, "SELECT name FROM slice ORDER BY timestamp")]


def attributes(folder):
    return {name: json.loads(args) for name, args in query(folder, "SELECT name, args FROM slice")}


def parse(folder):
    command = ["msserviceprofiler", "parse", "--input-path=trace", "--output-path=out"]
    subprocess.run(command, cwd=folder, check=True)
