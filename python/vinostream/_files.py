"""Files that appear whole or not at all, and the parts that a killed process leaves."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    with open_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """What the block writes takes the place of `path` when the block ends, and not if it raises."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
        with open(path, "wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _open_partial(target) as file:  # open to the last, or it would look abandoned
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(target, file.name)
                os.replace(file.name, target)
            except BaseException:
                Path(file.name).unlink(missing_ok=True)
                raise
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not under the temporary name


def _open_partial(target: Path) -> BinaryIO:
    """Its name follows from the target's, so the next attempt at that file finds what a killed one has left."""
    for number in itertools.count():
        partial = target.with_name(f".vinostream-{zlib.crc32(os.fsencode(target.name)):08x}-{number}.tmp")
        remove_if_abandoned(partial)
        with contextlib.suppress(FileExistsError):
            return open(partial, "xb")
    raise AssertionError


def remove_if_abandoned(path: Path) -> int:
    """Removes a partial file unless a process is writing it. Gives the bytes that were freed."""
    with contextlib.suppress(OSError):
        status = path.lstat()
        if path.is_file() and _is_abandoned(path, status):
            path.unlink()
            return status.st_size
    return 0


def _is_abandoned(path: Path, status: os.stat_result) -> bool:
    """Linux grants a read lease only on a file that no process has open for writing."""
    try:
        with path.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return False
    except OSError:  # another user's file, or a file system without leases
        return time.time() - status.st_mtime > 3600
    return True
