"""Decodes a recording once for all its channels, each of which is read at its own pace."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Iterator

import numpy as np

from .mixer import Samples
from .pcm import SAMPLE_RATE

_SLOT_SAMPLES = SAMPLE_RATE
_SLOT_BYTES = 4 * _SLOT_SAMPLES
_BYTES_IN_MEMORY = 1 << 20


class Splitter:
    """Takes blocks of `[samples, channels]`, or of `[samples]` that are alike in all.

    What the channel in front has decoded waits for the others in a temporary file, whose slots are used again.
    """

    def __init__(self, blocks: Iterator[Samples], channels: int) -> None:
        self._blocks = (
            block[at : at + _SLOT_SAMPLES] for block in blocks for at in range(0, len(block), _SLOT_SAMPLES)
        )
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._slots = 0
        self._free: list[int] = []
        # Of each channel: a slot, or `None` for silence, and the number of samples.
        self._waiting: list[deque[tuple[int | None, int]]] = [deque() for _ in range(channels)]
        self._decoding, self._storing = threading.Lock(), threading.Lock()

    def channel(self, number: int) -> Iterator[Samples]:
        waiting = self._waiting[number]
        while True:
            if not waiting:  # those behind do not wait with the one in front
                with self._decoding:
                    if not waiting and not self._decode():
                        return
            yield self._take(*waiting.popleft())

    def _decode(self) -> bool:
        if (block := next(self._blocks, None)) is None:
            return False
        columns = list(block.T) if block.ndim == 2 else [block] * len(self._waiting)
        for number, waiting in enumerate(self._waiting):
            sounds = number < len(columns) and columns[number].any()  # a broadcast may have fewer channels for a while
            waiting.append((self._store(columns[number]) if sounds else None, len(block)))
        return True

    def _store(self, samples: Samples) -> int:
        with self._storing:
            slot = self._free.pop() if self._free else self._slots
            self._slots = max(self._slots, slot + 1)
            self._file.seek(slot * _SLOT_BYTES)
            self._file.write(samples.tobytes())
        return slot

    def _take(self, slot: int | None, count: int) -> Samples:
        if slot is None:
            return np.zeros(count, np.float32)
        with self._storing:
            self._free.append(slot)
            self._file.seek(slot * _SLOT_BYTES)
            return np.frombuffer(self._file.read(4 * count), np.float32)
