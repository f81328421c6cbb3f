"""tests/data has a file of each version of each format, up to what the code writes now.

Each one must open. test_om, test_msprof and test_service_analysis check what is in them.
"""

import contextlib
import os
import shutil
import sqlite3
import subprocess

import pytest

import acl
from support.harness import ROOT, Net, convert, ok, run_script

pytestmark = pytest.mark.plain_build
DATA = ROOT / "tests/data"


def header_version(path):
    """Models and traces both have it after eight bytes of magic."""
    return int.from_bytes(path.read_bytes()[8:12], "little")


def database_version(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def require_all(stored, current):
    assert set(stored) == set(range(1, current + 1)), f"store a file of version {current}"


def test_models(tmp_path):
    stored = sorted(DATA.glob("format*.om"))
    for path in stored:
        ok(acl.mdl.unload(ok(acl.mdl.load_from_file(path))))
    net = Net()
    fresh = convert(net.model(net.Relu(net.input(1))), tmp_path)
    require_all(map(header_version, stored), header_version(fresh))


def test_profiler_traces(tmp_path, build):
    versions = []
    for archive in DATA.glob("trace*.tar.xz"):
        folder = tmp_path / archive.name
        shutil.unpack_archive(archive, folder / "PROF_000001_20261225000000_1/host/data")
        subprocess.run(["msprof", "--export=on", f"--output={folder}"], check=True)
        assert any(folder.rglob("task_time_*.csv"))
        versions += map(header_version, folder.rglob("*.trace"))
    command = ["msprof", f"--output={tmp_path / 'fresh'}", build("profiled.c"), "fills", "1"]
    subprocess.run(command, check=True)
    (fresh,) = (tmp_path / "fresh").rglob("*.trace")
    require_all(versions, header_version(fresh))


def test_service_databases(tmp_path):
    versions = []
    for archive in DATA.glob("service*.tar.xz"):
        folder = tmp_path / archive.name
        shutil.unpack_archive(archive, folder)
        versions += map(database_version, folder.glob("*.db"))
        command = ["msserviceprofiler", "parse", "--input-path=.", "--output-path=out"]
        subprocess.run(command, cwd=folder, check=True)
        assert (folder / "out/request.csv").exists()
    (tmp_path / "config.json").write_text('{"enable": 1, "prof_dir": "fresh"}')
    source = "from ms_service_profiler import Level, Profiler; Profiler(Level.INFO).event('e')"
    environment = {**os.environ, "SERVICE_PROF_CONFIG_PATH": "config.json"}
    run_script(source, cwd=tmp_path, env=environment, check=True)
    (fresh,) = (tmp_path / "fresh").rglob("*.db")
    require_all(versions, database_version(fresh))
