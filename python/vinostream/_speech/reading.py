"""One recording: its samples on their way to the engine, and its transcript on the way back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .. import _core
from .._options import warn
from .._selection import Selection
from .._streaming.results import PerfMetrics
from .._streaming.stream import Stream
from .._transcript.segment import Segment
from .._transcript.transcript import Transcript

if TYPE_CHECKING:
    from .._audio.mixer import Samples

Editor = Callable[[Segment], Segment]


class SegmentStream(Stream[Segment, Transcript]):
    """Passes over the segments that a style leaves empty."""

    def __next__(self) -> Segment:
        while not (segment := super().__next__()).text:
            pass
        return segment

    async def __anext__(self) -> Segment:
        while not (segment := await super().__anext__()).text:
            pass
        return segment


class Source:
    """What the engine reads, on threads of its own."""

    def __init__(self, blocks: Iterator[Samples], seconds: float | None) -> None:
        self._blocks = (block.tobytes() for block in blocks if len(block))
        self.seconds = seconds

    def next_block(self, is_cancelled: Callable[[], bool]) -> bytes:
        """It is empty only at the end."""
        from .._audio.byte_source import cancellation

        cancellation.set(is_cancelled)
        return next(self._blocks, b"")


class Reading(Source):
    def __init__(
        self,
        input: Any,
        selection: Selection,
        with_words: bool,
        model: str | None,
        new_editor: Callable[[], Editor] | None = None,
        sample_rate: int | None = None,
    ) -> None:
        """A stream's segments and the result's each go through an editor of their own."""
        from .._audio import open_audio

        self._model, self._audio = model, open_audio(input, sample_rate, selection)
        super().__init__(self._audio.blocks, self._audio.seconds)
        self._with_words = with_words
        self._new_editor = new_editor
        self._edit = new_editor() if new_editor else None
        self._warned: set[str] = set()
        self.notes: list[str] = []
        """Warnings that are not about the audio."""

    def open_channels(self, is_cancelled: Callable[[], bool]) -> list[Source]:
        from .._audio.byte_source import cancellation

        cancellation.set(is_cancelled)
        return [Source(blocks, self.seconds) for blocks in self._audio.split()]

    def item(self, core: _core.Segment | None) -> Segment | None:
        self._report([])
        return None if core is None else self._segment(core, self._edit)

    def finish(self, core: _core.Transcript) -> None:
        if core.status is _core.GenerationStatus.FINISHED and not core.text:
            self._audio.note_no_speech()
        self._report(core.warnings)

    def transcript(self, core: _core.Transcript) -> Transcript:
        self.finish(core)
        finished = core.status is _core.GenerationStatus.FINISHED
        edit = self._new_editor() if self._new_editor else None
        segments = [self._segment(segment, edit) for segment in core.segments]
        return Transcript(
            text="".join(segment.text for segment in segments) if edit else core.text,
            segments=[segment for segment in segments if segment.text],
            language=core.language or None,
            language_probability=core.language_probability,
            duration=core.duration if finished else max(core.duration, self.seconds or 0),
            tokens=core.tokens,
            status=core.status,
            warnings=self._warnings(core.warnings),
            perf_metrics=PerfMetrics._from_core(core.perf_metrics),
            model=core.model or self._model,
        )

    def _segment(self, core: _core.Segment, edit: Editor | None) -> Segment:
        segment = Segment._from_core(core, self._with_words, self._model)
        return edit(segment) if edit else segment

    def _warnings(self, of_engine: list[str]) -> list[str]:
        """In a batch, each must say which file it is about."""
        named = [f"{self._audio.name}: {message}" if self._audio.name else message for message in of_engine]
        return [*self.notes, *self._audio.warnings, *named]

    def _report(self, of_engine: list[str]) -> None:
        """On the caller's thread, where its filters and its line number apply."""
        for message in self._warnings(of_engine):
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
