"""Turns whatever a caller has into blocks of mono floats at 16 kHz, a little at a time."""

from __future__ import annotations

import io
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .._selection import Selection
from .mixer import Mixer, Samples
from .part import Part
from .pcm import SAMPLE_RATE, array_blocks, check_array, check_sample_rate
from .splitter import Splitter


@dataclass
class Audio:
    """An input that has been checked, and is read as `blocks` is advanced."""

    blocks: Iterator[Samples]
    seconds: float | None
    """Where it ends on the recording's timeline, as far as that is known beforehand."""
    start: float = 0.0
    """Where it begins there."""
    warnings: list[str] = field(default_factory=list)
    """What was found damaged, or may be lost. It grows during reading."""
    name: str | None = None
    """That of its file, if it has one."""
    split: Callable[[], list[Iterator[Samples]]] = list
    """With `channels="split"`, gives the blocks of each channel, in place of `blocks`. It may wait for a pipe."""
    note_no_speech: Callable[[], None] = lambda: None
    """Adds a warning if the speech may be elsewhere in the file."""


def open_audio(source: Any, sample_rate: int | None = None, selection: Selection | None = None) -> Audio:
    """Raises `AudioError`, `ValueError` or `TypeError` for whatever is wrong before the first sample."""
    rate = SAMPLE_RATE if sample_rate is None else check_sample_rate(sample_rate)
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        return _open_file(source, selection or Selection())
    return _open_array(source, rate, selection or Selection())


def _open_file(source: Any, selection: Selection) -> Audio:
    from .container import Recording

    file = Recording(source, selection)
    start, end = selection._range
    seconds = file.seconds and min(file.seconds, end)
    blocks = file.blocks()

    def split() -> list[Iterator[Samples]]:
        first = list(itertools.islice(blocks, 1))  # only then does a pipe tell how many channels it has
        splitter = Splitter(itertools.chain(first, blocks), file.channels)
        return [splitter.channel(number) for number in range(file.channels)]

    return Audio(blocks, seconds, start, file.warnings, file.name, split, file.point_to_other_tracks)


def _open_array(source: Any, rate: int, selection: Selection) -> Audio:
    array, part = check_array(source), Part(selection, "<audio array>")
    seconds, channels = len(array) / rate, array.shape[1]
    part.check_track(1)
    part.check(channels, seconds)
    if part.start >= seconds and part.start > 0:
        raise part.past_the_end(seconds)
    array = array[round(part.start * rate) : round(part.end * rate)]
    if part.channel is not None:
        array = array[:, part.channel, None]
    if selection.channels == "split":
        columns = [array_blocks(column[:, None], rate, Mixer(rate)) for column in array.T]
        return Audio(iter(()), min(seconds, part.end), part.start, split=lambda: columns)
    warnings: list[str] = []

    def warn(problem: str) -> None:
        warnings[:] = [f"<audio array>: {problem}"]  # the mixer has only one to give

    blocks = array_blocks(array, rate, Mixer(rate, warn=warn))
    return Audio(blocks, min(seconds, part.end), part.start, warnings)
