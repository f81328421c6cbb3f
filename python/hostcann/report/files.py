"""The one way to write a file. src/base/file.c keeps to the same rules.

A file appears whole, with the permissions of the one that it replaces. A link in its place is
replaced, and the link's target is left alone.
"""

from __future__ import annotations

import contextlib
import errno
import io
import os
import secrets
import signal
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

_ACL = "system.posix_acl_access"
_NEW_FILE_MODE, _PRIVATE_MODE = 0o666, 0o600


def _may_be_planted(path: Path, old: os.stat_result) -> bool:
    """In a folder such as /tmp, anyone can put a file in our way."""
    folder = path.parent.stat()
    return bool(folder.st_mode & stat.S_ISVTX) and old.st_uid not in (os.geteuid(), folder.st_uid)


def _examine_old_file(path: Path) -> tuple[int, os.stat_result | None]:
    """Gives the mode to create with, and the file to inherit from.

    A link's target or a planted file can make the new file more private, but never less.
    """
    try:
        target, old = path.stat(), path.lstat()
    except OSError:
        return _NEW_FILE_MODE, None
    if not stat.S_ISREG(target.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    if stat.S_ISREG(old.st_mode) and not _may_be_planted(path, old):
        return _PRIVATE_MODE, old
    return _PRIVATE_MODE | (target.st_mode & _NEW_FILE_MODE), None


def _inherit_group(descriptor: int, old: os.stat_result) -> bool:
    """And the owner too, where that is allowed."""
    for owner in (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, old.st_gid)
            return True
    return False


def _inherit_acl(descriptor: int, path: Path) -> None:
    """With an access control list, the group's bits of a mode are only a limit on that list."""
    try:
        acl = os.getxattr(path, _ACL, follow_symlinks=False)
    except OSError:
        with contextlib.suppress(OSError):
            os.removexattr(descriptor, _ACL)  # one that came from the folder, if any
    else:
        os.setxattr(descriptor, _ACL, acl)


def _inherit_permissions(descriptor: int, path: Path, old: os.stat_result) -> None:
    mode = old.st_mode & 0o777
    if not _inherit_group(descriptor, old):
        as_for_others = (mode & stat.S_IRWXO) << 3
        mode &= ~stat.S_IRWXG | as_for_others
    _inherit_acl(descriptor, path)
    # A file system with one mode for all its files may refuse even to set that one.
    if os.fstat(descriptor).st_mode & 0o777 != mode:
        os.fchmod(descriptor, mode)


@contextlib.contextmanager
def _temporary_name(path: Path) -> Iterator[Path]:
    """A name that nobody can guess, which is renamed to `path` or removed. Signals wait for it."""
    temporary = path.with_name(f".hostcann-{secrets.token_hex(8)}.tmp")
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield temporary
        temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _give_name(descriptor: int, path: Path) -> None:
    # Only with a folder's descriptor does os.link follow the link in /proc. Its value is unused.
    source = f"/proc/self/fd/{descriptor}"
    try:
        os.link(source, path, src_dir_fd=descriptor)
    except FileExistsError:
        with _temporary_name(path) as temporary:
            os.link(source, temporary, src_dir_fd=descriptor)


@contextlib.contextmanager
def _new_file(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Where it can be, the file has no name until it is whole, so SIGKILL leaves no part of it."""
    unnamed = None
    if os.path.isdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # as on NFS
            unnamed = os.open(path.parent, os.O_WRONLY | os.O_TMPFILE, mode)

    if unnamed is not None:
        with open(unnamed, "wb") as file:
            yield file
            _give_name(unnamed, path)
    else:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with _temporary_name(path) as name, open(os.open(name, flags, mode), "wb") as file:
            yield file


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Gives a file that becomes `path` at the end. An exception leaves whatever was there."""
    try:
        mode, old = _examine_old_file(path)
        with _new_file(path, mode) as file:
            yield file
            file.flush()
            if old:
                _inherit_permissions(file.fileno(), path, old)
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextlib.contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """The same for text."""
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        yield text
        text.detach()  # which flushes it


def make_own_folder(path: Path) -> None:
    """For a folder whose name is ours and not the user's, so that a link there is a stranger's."""
    path.mkdir(exist_ok=True)
    if path.is_symlink():
        raise OSError(errno.ELOOP, f"{path.name} is a symbolic link", str(path))
