"""Files that appear whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edgel.errors import EdgelError

PathLike = str | os.PathLike[str]
PARTIAL_PREFIX = ".edgel-partial-"

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield an empty scratch file with the same suffix, which replaces ``path`` if the block succeeds.

    A file that is replaced keeps its mode, and its owner where the system allows that. One that is
    write-protected is refused. Errors name ``path``, never the scratch file.
    """
    scratch = Path(path)
    try:
        with ExitStack() as stack:
            # A scratch file may be handed to a writer that asks for one itself.
            if not scratch.name.startswith(PARTIAL_PREFIX):
                scratch = stack.enter_context(_replacement(path))
            yield scratch
    except OSError as error:
        raise EdgelError(f"{path}: cannot write: {error.strerror or error}") from error
    except EdgelError as error:
        error.args = (str(error).replace(str(scratch), str(path)),)
        raise


def check_writable(path: PathLike) -> None:
    """Refuse to replace what is no regular file, or is write-protected. That binds the superuser too."""
    try:
        mode = Path(path).stat().st_mode
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise EdgelError(f"{path}: cannot write: {error.strerror}") from error
        return
    if not stat.S_ISREG(mode):
        raise EdgelError(f"{path}: cannot write: it is not a regular file")
    if not mode & _WRITE_BITS or not os.access(path, os.W_OK):
        raise EdgelError(f"{path}: cannot write: it is write-protected")


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files that killed processes left in a folder, and spare those still in use."""
    for file in folder.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            with file.open("r+b") as stream:
                _lock(stream.fileno())
            file.unlink()


@contextmanager
def _replacement(path: PathLike) -> Iterator[Path]:
    check_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f"{PARTIAL_PREFIX}{os.urandom(6).hex()}{Path(path).suffix}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch.open("xb") as held:
            with suppress(OSError):  # Some network file systems have no locks.
                _lock(held.fileno())
            _copy_permissions(target, scratch)
            yield scratch
            if sys.platform == "win32":
                held.close()
            scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


def _lock(descriptor: int) -> None:
    """Mark a file as in use until it is closed. Windows needs no mark: it never deletes an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _copy_permissions(old: Path, new: Path) -> None:
    """Done before any byte is written, so that a private file's successor is never open to others."""
    with suppress(OSError):  # There is no old file, or the disk keeps no modes.
        status = old.stat()
        new.chmod(stat.S_IMODE(status.st_mode))
        if sys.platform != "win32":
            # Anyone may keep a group of their own, but only the superuser the owner.
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
