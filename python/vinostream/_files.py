"""Files that appear whole or not at all."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ._core import remove_if_abandoned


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
