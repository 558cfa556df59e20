"""One recording: its samples on their way to the engine, and its transcript on the way back."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _core
from .._options import warn
from .._selection import Selection
from .._streaming.results import PerfMetrics
from .._transcript.transcript import Segment, Transcript

if TYPE_CHECKING:
    from .._audio import Audio


class Source:
    """What the engine reads, on threads of its own."""

    def __init__(self, audio: Audio) -> None:
        self._blocks = (block.tobytes() for block in audio.blocks if len(block))
        self._read_ahead = b""
        self.seconds = audio.seconds

    def next_block(self, is_cancelled: Callable[[], bool]) -> bytes:
        """It is empty only at the end."""
        from .._audio.byte_source import cancellation

        cancellation.set(is_cancelled)
        block, self._read_ahead = self._read_ahead, b""
        return block or next(self._blocks, b"")


class Reading(Source):
    def __init__(
        self, input: Any, selection: Selection, with_words: bool, model: str, sample_rate: int | None = None
    ) -> None:
        from .._audio import open_audio
        from .._audio.shared_file import share

        self._model = model
        if selection.channels == "split":
            another = share(input)
            self._open: Callable[[int], Audio] = lambda channel: open_audio(
                another(), sample_rate, selection.replace(channels=channel)
            )
            self._audios = [self._open(0)]
        else:
            self._audios = [open_audio(input, sample_rate, selection)]
        super().__init__(self._audios[0])
        self._with_words = with_words
        self._warned: set[str] = set()
        self.notes: list[str] = []
        """Warnings that are not about the audio."""

    def open_channels(self, is_cancelled: Callable[[], bool]) -> list[Source]:
        self._read_ahead = self.next_block(is_cancelled)  # only then does a pipe tell how many it has
        self._audios += map(self._open, range(1, self._audios[0].channels()))
        return [self, *map(Source, self._audios[1:])]

    def item(self, core: _core.Segment | None) -> Segment | None:
        self._report([])
        return None if core is None else Segment._from_core(core, self._with_words)

    def finish(self, core: _core.Transcript) -> None:
        if core.status is _core.GenerationStatus.FINISHED and not core.text:
            self._audios[0].note_no_speech()
        self._report(core.warnings)

    def transcript(self, core: _core.Transcript) -> Transcript:
        self.finish(core)
        finished = core.status is _core.GenerationStatus.FINISHED
        return Transcript(
            text=core.text,
            segments=[Segment._from_core(segment, self._with_words) for segment in core.segments],
            language=core.language or None,
            language_probability=core.language_probability,
            duration=core.duration if finished else max(core.duration, self.seconds or 0),
            tokens=core.tokens,
            status=core.status,
            warnings=self._warnings(core.warnings),
            perf_metrics=PerfMetrics._from_core(core.perf_metrics),
            model=core.model or self._model,
        )

    def _warnings(self, of_engine: list[str]) -> list[str]:
        """Every channel of a damaged file has the same ones."""
        return list(dict.fromkeys(itertools.chain(self.notes, *(audio.warnings for audio in self._audios), of_engine)))

    def _report(self, of_engine: list[str]) -> None:
        """On the caller's thread, where its filters and its line number apply."""
        for message in self._warnings(of_engine):
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
