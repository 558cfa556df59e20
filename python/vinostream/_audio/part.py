"""Holds a selection against what a recording has."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

from .._core import AudioError
from .._selection import Selection
from .mixer import Samples
from .pcm import SAMPLE_RATE


class SelectionError(AudioError, ValueError):
    """A track, a channel or a range that the recording does not have."""


class Part:
    def __init__(self, selection: Selection, name: str) -> None:
        self.start, self.end = selection._range
        self.track, self.channel = selection.track, selection._channel
        self._name = name

    def check_track(self, tracks: int) -> None:
        self._check_index("track", self.track, tracks, "audio track")

    def check(self, channels: int, seconds: float | None) -> None:
        self._check_index("channels", self.channel, channels, "channel")
        if round(self.end * SAMPLE_RATE) <= round(self.start * SAMPLE_RATE):
            length = "" if seconds is None else f": its sound lasts {seconds:.2f} s"
            raise SelectionError(
                f"{self._name}: the range from start={self.start:g} to end={self.end:g} is empty{length}"
            )

    def _check_index(self, option: str, index: int | None, count: int, noun: str) -> None:
        if index is not None and index >= count:
            has = f"1 {noun}, number 0" if count == 1 else f"{count} {noun}s, numbered 0 to {count - 1}"
            raise SelectionError(f"{self._name}: {option}={index} is not there: it has {has}")

    def past_the_end(self, seconds: float) -> SelectionError:
        return SelectionError(f"{self._name}: start={self.start:g} is past the end: its sound lasts {seconds:.2f} s")

    def cut(self, timeline: Generator[Samples, None, None]) -> Generator[Samples, None, None]:
        """Takes the range out of blocks that begin at time zero, and reads none beyond it."""
        first, last, position = round(self.start * SAMPLE_RATE), round(self.end * SAMPLE_RATE), 0
        with closing(timeline):
            for block in timeline:
                if position + len(block) > first:
                    yield block[max(first - position, 0) : last - position]
                position += len(block)
                if position >= last:
                    return
        if position <= first > 0:
            raise self.past_the_end(position / SAMPLE_RATE)
