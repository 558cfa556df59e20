"""Transcription of audio that is still arriving."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from .. import _core
from .._options import warn
from .._streaming.waiting import woken

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_SAMPLES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class LiveEvent:
    stable: str
    """Newly committed text, which is never taken back. The pieces join as they are."""
    tentative: str
    """The present guess at what follows. It replaces the last one."""
    start: float
    end: float
    """When `stable` was spoken, in seconds from the first sample."""
    end_of_turn: bool
    language: str | None
    speech_started: bool = False
    """The first event of a turn. It comes with the first syllable and does not wait for text."""
    speech_stopped: bool = False
    """The last event of a turn. It comes without `end_of_turn` if the sound had no words."""
    paused: bool = False
    """A `short_pause` has begun. Unless the next event says that speech goes on, `tentative` is the turn's rest."""
    warnings: tuple[str, ...] = ()
    """Each gives the time of speech that got no text, and the reason. They are `UserWarning`s too."""
    speaker: str | None = None
    """With `diarize`, at the end of each sentence and turn: who said the text since the last event with a speaker."""


class LiveTranscriber:
    """Takes audio through `feed`, and gives events to `for` or `async for`. Events wait until they are read.

    Closing it or dropping it ends it.
    """

    def __init__(self, core: _core.LiveTranscriber, sample_rate: int, pipeline: object) -> None:
        from .._audio.pcm import Converter, check_sample_rate

        self._converter = Converter(check_sample_rate(sample_rate))
        self._core = core
        self._pipeline = pipeline  # keeps the engine alive
        self._feeding = threading.Lock()
        self._half_sample = b""
        self._channels: int | None = None
        self._finished = False

    def feed(self, pcm: bytes | bytearray | memoryview | ArrayLike) -> None:
        """Takes a chunk of any size: bytes of mono little-endian 16-bit samples, or an array.

        It returns at once, unless two minutes of audio are waiting to be transcribed. Then it waits for room.
        """
        import numpy as np

        from .._audio.pcm import check_array

        with self._feeding:
            if self._finished:
                raise _core.Error("audio cannot be fed after finish()")
            if isinstance(pcm, bytes | bytearray | memoryview):
                data = self._half_sample + bytes(pcm)
                pcm, self._half_sample = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
            array = check_array(pcm, self._channels)
            self._channels = array.shape[1] if array.shape[1] > 1 else self._channels
            for start in range(0, len(array), _SAMPLES_AT_ONCE):
                self._send(self._converter.convert(array[start : start + _SAMPLES_AT_ONCE]))

    def finish(self) -> None:
        """Says that no more audio comes, which ends the turn. The events end after its text."""
        with self._feeding:
            if not self._finished:
                self._finished = True
                with contextlib.suppress(_core.Error):  # it has ended already, and its reader hears why
                    self._send(self._converter.flush())
                self._core.finish()

    def close(self) -> None:
        """Ends at once, and drops the audio that is untranscribed."""
        self._core.close()

    def __enter__(self) -> LiveTranscriber:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> LiveTranscriber:
        return self

    def __next__(self) -> LiveEvent:
        if (event := self._read()) is None:
            raise StopIteration
        return event

    def __aiter__(self) -> LiveTranscriber:
        return self

    async def __anext__(self) -> LiveEvent:
        while not self._core.can_read():
            await woken(self._core.wake_when_readable)
        if (event := self._read()) is None:
            raise StopAsyncIteration
        return event

    def _send(self, blocks: Iterable[NDArray[Any]]) -> None:
        for block in blocks:
            self._core.feed(block.tobytes())

    def _read(self) -> LiveEvent | None:
        if (event := self._core.read()) is None:
            return None
        values = {field.name: getattr(event, field.name) for field in fields(LiveEvent)}
        for message in event.warnings:
            warn(message)
        values.update(language=event.language or None, warnings=tuple(event.warnings))
        return LiveEvent(**values)
