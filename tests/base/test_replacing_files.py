"""The two helpers that write files, in C and in Python, held to the same rules."""

import os
import signal
import stat
import struct
import subprocess
import sys

import onnx
import pytest

from support.harness import Net

ACL, STRANGER = "system.posix_acl_access", 54321
NEEDS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="makes another user's file")
WRITE_IN_PYTHON = """
import pathlib
from hostcann.report.files import writing
with writing(pathlib.Path("out.om")) as file:
    file.write("new" * 5000)
"""
# Ends the process once the data is written, and can stand in for a file system such as NFS.
INTERRUPTER = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
int fsync(int fd) { return raise(atoi(getenv("SIGNAL"))); }
int open(const char *path, int flags, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, flags);
    if ((flags & O_TMPFILE) == O_TMPFILE && *getenv("NO_TMPFILE")) return errno = EOPNOTSUPP, -1;
    return openat(AT_FDCWD, path, flags, __builtin_va_arg(rest, int));
}
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    net, path = Net(), tmp_path_factory.mktemp("model") / "m.onnx"
    onnx.save(net.model(net.Add(net.input(4000), net.normal(4000))), path)
    return path


@pytest.fixture(scope="module")
def interrupter(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "interrupter.so"
    command = ["cc", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-xc", "-", "-o", library]
    subprocess.run(command, input=INTERRUPTER, text=True, check=True)
    return str(library)


@pytest.fixture(params=["C", "Python"])
def write(request, model, tmp_path):
    """Writes tmp_path / "out.om", after some shell commands."""
    atc = ["atc", "--framework=5", f"--model={model}", "--output=out", "--soc_version=Ascend310"]
    command = atc if request.param == "C" else [sys.executable, "-B", "-c", WRITE_IN_PYTHON]

    def run(before="umask 022", status=0, **variables):
        result = subprocess.run(
            ["sh", "-c", f'{before}; exec "$@"', "sh", *command],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out.om").write_text("old")
    return tmp_path / "out.om"


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def test_a_new_file_follows_the_umask(write, tmp_path):
    write("umask 027")
    assert os.listdir(tmp_path) == ["out.om"] and mode_of(tmp_path / "out.om") == 0o640


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400], ids=oct)
def test_the_mode_is_kept(write, old, mode):
    old.chmod(mode)
    write()
    assert mode_of(old) == mode and old.stat().st_size > 10000
    assert os.listdir(old.parent) == ["out.om"]


def test_an_access_control_list_is_kept(write, old):
    """Without it, the mask in the mode would open the file to its whole group."""
    owner, user, group, mask, others, no_id = 1, 2, 4, 16, 32, 2**32 - 1
    entries = [(owner, 6, no_id), (user, 4, os.geteuid()), (group, 0, no_id)]
    entries += [(mask, 4, no_id), (others, 0, no_id)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(old, ACL, acl)
    except OSError:
        pytest.skip("this file system has no access control lists")
    write()
    assert os.getxattr(old, ACL) == acl and old.stat().st_size > 10000


@NEEDS_ROOT
def test_the_owner_and_group_are_kept(write, old):
    os.chown(old, STRANGER, STRANGER + 1)
    write()
    assert (old.stat().st_uid, old.stat().st_gid) == (STRANGER, STRANGER + 1)


@NEEDS_ROOT
def test_a_file_planted_in_a_sticky_folder_gains_nothing(write, old):
    old.parent.chmod(0o1777)
    old.chmod(0o666)
    os.chown(old, STRANGER, STRANGER)
    write("umask 077")
    assert (old.stat().st_uid, mode_of(old)) == (0, 0o600)


@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o666, 0o644)])
def test_a_link_is_replaced_and_not_followed(write, tmp_path, mode, expected):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "precious").chmod(mode)
    (tmp_path / "out.om").symlink_to("precious")
    write()
    assert (tmp_path / "precious").read_text() == "mine"
    assert mode_of(tmp_path / "out.om") == expected


def test_a_dangling_link_makes_no_file_elsewhere(write, tmp_path):
    (tmp_path / "out.om").symlink_to("elsewhere")
    write()
    assert os.listdir(tmp_path) == ["out.om"] and not (tmp_path / "out.om").is_symlink()


def test_what_is_not_a_file_is_refused(write, tmp_path):
    os.mkfifo(tmp_path / "out.om")
    assert "not a regular file" in write(status=1).lower()
    assert (tmp_path / "out.om").is_fifo()


def test_a_failed_write_says_why_and_keeps_the_old_file(write, old):
    assert "File too large" in write("ulimit -f 4", status=1)
    assert os.listdir(old.parent) == ["out.om"] and old.read_text() == "old"


@pytest.mark.plain_build
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_an_interruption_leaves_nothing(write, old, interrupter, number):
    try:
        os.close(os.open(old.parent, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    write(status=-number, LD_PRELOAD=interrupter, SIGNAL=f"{number:d}", NO_TMPFILE="")
    assert os.listdir(old.parent) == ["out.om"] and old.read_text() == "old"


@pytest.mark.plain_build
def test_without_unnamed_files_a_signal_waits_for_the_whole_file(write, old, interrupter):
    old.chmod(0o640)
    variables = {"LD_PRELOAD": interrupter, "NO_TMPFILE": "1"}
    write("ulimit -f 4", status=1, SIGNAL="0", **variables)
    assert os.listdir(old.parent) == ["out.om"] and old.read_text() == "old"

    write(status=-signal.SIGTERM, SIGNAL=f"{signal.SIGTERM:d}", **variables)
    assert os.listdir(old.parent) == ["out.om"]
    assert old.stat().st_size > 10000 and mode_of(old) == 0o640
