"""Lets several readers go through one source, each at its own pace and in constant memory."""

from __future__ import annotations

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from .byte_source import ByteSource, is_pipe


def share(source: Any) -> Callable[[], Any]:
    """Gives a function that makes another source with the same content."""
    if isinstance(source, bytearray | memoryview):
        source = bytes(source)
    is_file = hasattr(source, "read") and not isinstance(source, io.TextIOBase) and not getattr(source, "closed", False)
    if (is_file or isinstance(source, str | os.PathLike)) and is_pipe(source):
        spool = _Spool(source)
        return lambda: _Cursor(spool.name, spool.read_at, 0, None)
    if not is_file:
        return lambda: source

    lock, origin = threading.Lock(), source.tell()
    source.seek(0, os.SEEK_END)
    size = source.tell()
    source.seek(origin)

    def read_at(position: int, count: int) -> bytes:
        with lock:
            source.seek(position)
            return bytes(source.read(count))

    return lambda: _Cursor(getattr(source, "name", None), read_at, origin, size)


class _Cursor:
    """A binary file with a position of its own. It is a pipe if it has no size."""

    def __init__(self, name: object, read_at: Callable[[int, int], bytes], position: int, size: int | None) -> None:
        self.name, self._read_at, self._position, self._size = name, read_at, position, size

    def read(self, count: int) -> bytes:
        data = self._read_at(self._position, count)
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return self._size is not None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size or 0)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


class _Spool:
    """Keeps what the reader in front has taken from a pipe in a temporary file, for those behind."""

    def __init__(self, source: Any) -> None:
        self.name = getattr(source, "name", None) if hasattr(source, "read") else os.fspath(source)
        self._source = source
        self._pipe: ByteSource | None = None
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)
        self._copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._size, self._ended = 0, False
        self._in_front = threading.Lock()

    def read_at(self, position: int, count: int) -> bytes:
        if position == self._size:  # those behind do not wait with the one in front
            with self._in_front:
                if position == self._size and not self._ended:
                    self._take(count)
        return os.pread(self._copy.fileno(), min(count, self._size - position), position)

    def _take(self, count: int) -> None:
        if self._pipe is None:  # only now, since opening a named pipe waits for its writer
            file = self._source
            if not hasattr(file, "read"):
                file = self._resources.enter_context(open(file, "rb"))  # noqa: SIM115
            self._pipe = ByteSource(file, self._resources)
        data = self._pipe.read(count)
        if self._pipe.error:
            raise self._pipe.error
        self._copy.write(data)
        self._copy.flush()
        self._size += len(data)
        self._ended = not data
