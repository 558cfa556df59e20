"""Transcribes each channel of a recording as a request of its own, and merges their segments in time order."""

from __future__ import annotations

import dataclasses
import heapq
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from .._core import GenerationStatus
from .._options import warn
from .._streaming.results import PerfMetrics
from .._streaming.stream import Stream
from .._transcript.transcript import Segment, Transcript

if TYPE_CHECKING:
    from .._audio import Audio


class Merge:
    """One request, as its readers see it: segments that grow, and then a status. Making it queues nothing."""

    def __init__(
        self,
        open_channel: Callable[[int], Audio],
        transcribe: Callable[[Audio], Stream[Segment, Transcript]],
        split: bool,
    ) -> None:
        self._open_channel, self._transcribe, self._split = open_channel, transcribe, split
        self._audios = [open_channel(0)]
        self._streams: list[Stream[Segment, Transcript]] = []
        self._warned: set[str] = set()
        self.changed = threading.Condition()
        self.listeners: set[Callable[[], object]] = set()
        """Called, under the lock, whenever `changed` is notified."""
        self.segments: list[Segment] = []
        self.status = GenerationStatus.RUNNING
        self._error: BaseException | None = None

    @property
    def has_ended(self) -> bool:
        return self.status is not GenerationStatus.RUNNING

    def start(self) -> Merge:
        try:
            self._start_channels()
            threading.Thread(target=self._run, name="vinostream merge", daemon=True).start()
        except BaseException:
            self.end(GenerationStatus.CANCEL)
            raise
        return self

    def end(self, status: GenerationStatus, error: BaseException | None = None) -> None:
        """Only the first call counts."""
        with self.changed:
            if self.has_ended:
                return
            self.status, self._error = status, error
            self._notify()
        for stream in self._streams:
            stream.cancel()

    def raise_failure(self) -> None:
        if self._error:
            raise self._error

    def report_warnings(self) -> None:
        """On the caller's thread, where its filters and its line number apply."""
        for message in self._audio_warnings():
            if message not in self._warned:
                self._warned.add(message)
                warn(message)

    def transcript(self, segments: Sequence[Segment], status: GenerationStatus) -> Transcript:
        """Of a request that has ended, as far as `segments`."""
        if status is GenerationStatus.FAILED:
            self.raise_failure()
        if status is GenerationStatus.FINISHED and not segments:
            self._audios[0].note_no_speech()
        self.report_warnings()
        parts = [part for stream in self._streams if (part := _result_of(stream))] or [Transcript()]

        def tokens_in_its_language(part: Transcript) -> int:
            return sum(len(segment.tokens) for segment in segments if segment.language == part.language)

        return dataclasses.replace(
            max(parts, key=tokens_in_its_language),
            text="".join(segment.text for segment in segments),
            segments=list(segments),
            tokens=[token for segment in segments for token in segment.tokens],
            duration=max(part.duration for part in parts),
            status=status,
            warnings=list(dict.fromkeys(itertools.chain(self._audio_warnings(), *(part.warnings for part in parts)))),
            perf_metrics=_total([part.perf_metrics for part in parts]),
        )

    def _audio_warnings(self) -> list[str]:
        return [message for audio in self._audios for message in audio.warnings]

    def _notify(self) -> None:
        self.changed.notify_all()
        for listener in list(self.listeners):
            listener()

    def _start_channels(self) -> None:
        count = max(self._audios[0].channels(), 1) if self._split else 1
        self._audios += map(self._open_channel, range(len(self._audios), count))
        for audio in self._audios[len(self._streams) :]:
            # Its warnings are given from here, once for all channels.
            stream = self._transcribe(dataclasses.replace(audio, warnings=[], note_no_speech=lambda: None))
            self._streams.append(stream)
            if self.has_ended:
                stream.cancel()

    def _run(self) -> None:
        try:
            first = self._segments_of(0)
            head = list(itertools.islice(first, 1))
            if not self.has_ended:
                self._start_channels()  # a pipe has told by now how many it has
            channels = [itertools.chain(head, first), *map(self._segments_of, range(1, len(self._streams)))]
            for segment in heapq.merge(*channels, key=lambda segment: segment.start):
                with self.changed:
                    if self.has_ended:
                        return
                    self.segments.append(segment)
                    self._notify()
            self.end(GenerationStatus.FINISHED)
        except BaseException as error:
            self.end(GenerationStatus.FAILED, error)

    def _segments_of(self, channel: int) -> Iterator[Segment]:
        stream = self._streams[channel]
        for segment in stream:
            segment.speaker = str(channel + 1) if self._split else None
            yield segment
        if stream.result().status is not GenerationStatus.FINISHED:  # the pipeline was closed
            self.end(GenerationStatus.CANCEL)


def _result_of(stream: Stream[Segment, Transcript]) -> Transcript | None:
    stream.cancel()
    try:
        return stream.result()
    except Exception:  # it failed beyond the place where the caller stopped
        return None


def _total(parts: Sequence[PerfMetrics]) -> PerfMetrics:
    """Of requests that ran side by side."""
    counts = {name: sum(getattr(part, name) for part in parts) for name in vars(parts[0]) if name.startswith("num_")}
    ttft = min((part.ttft for part in parts if part.num_generated_tokens), default=0.0)
    duration = max(part.generate_duration for part in parts)
    tpot = (duration - ttft) / later if (later := counts["num_generated_tokens"] - 1) > 0 else 0.0
    return PerfMetrics(**counts, ttft=ttft, tpot=tpot, throughput=tpot and 1000 / tpot, generate_duration=duration)
