from __future__ import annotations

import io
import os
import select
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

cancellation: ContextVar[Callable[[], bool]] = ContextVar("cancellation", default=lambda: False)
"""Says whether the request that this thread reads for has ended."""


def is_seekable(file: Any) -> bool:
    return bool(file.seekable()) if hasattr(file, "seekable") else hasattr(file, "seek")


def is_pipe(source: Any) -> bool:
    if hasattr(source, "read"):
        return not getattr(source, "closed", False) and not is_seekable(source)
    return os.path.exists(source) and not os.path.isfile(source) and not os.path.isdir(source)


class _Pipe:
    """Waits for data outside the file's own `read`, whose lock would block `close()` and abort Python's exit."""

    def __init__(self, file: io.BufferedReader | io.FileIO) -> None:
        self._file = file
        self._read: Callable[[int], bytes] = getattr(file, "read1", file.read)
        self._readable = select.poll()
        self._readable.register(file, select.POLLIN)

    def read(self, size: int) -> bytes:
        ready = False
        while not cancellation.get()():
            if ready or self._file.closed:
                return self._read(size)
            ready = bool(self._readable.poll(100))
        raise OSError("the request has ended")


class ByteSource:
    """All that FFmpeg sees of a file. It has no name, so the content alone decides the format."""

    def __init__(self, file: Any, resources: ExitStack) -> None:
        self._file = file
        self._head = b""
        self.error: Exception | None = None
        """What the file raised. PyAV would print it, or report it as damage."""
        self.size: int | None = None
        if not is_seekable(file):
            if isinstance(file.raw if type(file) is io.BufferedReader else file, io.FileIO):
                self._file = file = _Pipe(file)
            while len(self._head) < 8 and (more := file.read(8 - len(self._head))):
                self._head += more
            if self._head[4:] != b"ftyp":
                return
            # An MP4 file usually has its index at its end, so it cannot be read as it arrives.
            self._file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._file.write(self.read(8))
            shutil.copyfileobj(file, self._file)
            self._file.seek(0)
        self._origin = self._file.tell()
        self._file.seek(0, os.SEEK_END)
        self.size = self._file.tell() - self._origin
        self._file.seek(self._origin)

    def read(self, size: int) -> bytes:
        if self._head:
            head, self._head = self._head[:size], self._head[size:]
            return head
        try:
            return b"" if self.error else bytes(self._file.read(size))
        except Exception as error:
            self.error = error
            return b""

    def seekable(self) -> bool:
        return self.size is not None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            target = offset + (0, self.tell(), self.size or 0)[whence]
            if target < 0:
                return -1
            self._file.seek(self._origin + target)
        except (OSError, ValueError, OverflowError):
            return -1  # a damaged index points anywhere
        return target

    def tell(self) -> int:
        return int(self._file.tell() - self._origin) if self.seekable() else 0

    def find(self, data: bytes, start: int) -> int | None:
        """Where `data` stands, if that is between `start` and the present position."""
        here = self.tell()
        if here <= start:
            return None
        self.seek(start)
        offset = self.read(min(here - start, 1 << 24)).find(data)
        self.seek(here)
        return None if offset < 0 else start + offset

    def is_cut_short(self) -> bool:
        """Checks the two formats whose length FFmpeg silently takes from what is left of them."""
        if self.size is None:
            return False
        head = self.read(8)
        cut = False
        if head.startswith(b"RIFF"):
            declared = int.from_bytes(head[4:], "little")
            cut = self.size < declared < 0x7FFF0000  # recorders that cannot know the length write a huge one
        elif head.startswith(b"OggS"):
            last_page = self._last_ogg_page()
            cut = len(last_page) < 2 or not last_page[1] & 4
        self.seek(0)
        return cut

    def is_chained_ogg(self) -> bool:
        """Whether its last page is of another stream than its first, as in files that were joined."""
        if self.size is None:
            return False
        head = self.read(18)
        chained = head.startswith(b"OggS") and head[14:] != self._last_ogg_page()[10:14]
        self.seek(0)
        return chained

    def _last_ogg_page(self) -> bytes:
        self.seek(max(0, (self.size or 0) - (1 << 16)))
        return self.read(1 << 16).rpartition(b"OggS")[2]
