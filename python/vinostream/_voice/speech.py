"""What a voice makes, as plain values that can be pickled."""

from __future__ import annotations

import bisect
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .. import _core
from .._core import GenerationStatus
from .._options import warn
from .._streaming.results import PerfMetrics

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class SpokenWord:
    start: float
    end: float
    text: str
    """As it was written, with the marks that touch it."""
    offset: int
    """Its first character in the text of the `Speech` that holds it."""


@dataclass(frozen=True)
class Pronunciation:
    """A phrase as a voice would say it."""

    text: str
    """With numbers, abbreviations and the like in words."""
    phonemes: str
    ids: list[list[int]] = field(repr=False)
    """The network's inputs: one list, or several if the phrase is too long for that."""


@dataclass(eq=False)
class Speech:
    """What a voice made: all of it, or one item of its stream. Times are seconds from the start of the whole."""

    samples: NDArray[np.float32] = field(repr=False)
    """Mono, between -1 and 1."""
    sample_rate: int
    text: str = ""
    """The input, up to the last word that ends in these samples. The items' texts join as they are."""
    words: list[SpokenWord] = field(default_factory=list, repr=False)
    start: float = 0.0
    status: GenerationStatus = GenerationStatus.RUNNING
    perf_metrics: PerfMetrics = field(default_factory=PerfMetrics, repr=False)

    @classmethod
    def _from_core(cls, core: _core.Speech) -> Speech:
        import numpy as np

        for message in core.warnings:
            warn(message)
        samples, words = np.frombuffer(core.samples, np.float32).copy(), [SpokenWord(*word) for word in core.words]
        metrics = PerfMetrics._from_core(core.perf_metrics)
        return cls(samples, core.sample_rate, core.text, words, core.start, core.status, metrics)

    @classmethod
    def join(cls, items: Iterable[Speech]) -> Speech:
        """One `Speech` of consecutive items."""
        import numpy as np

        items = list(items)
        if not items:
            raise ValueError("there is no speech to join")
        words, offset = [], 0
        for item in items:
            words += [replace(word, offset=offset + word.offset) for word in item.words]
            offset += len(item.text)
        samples, text = np.concatenate([item.samples for item in items]), "".join(item.text for item in items)
        return cls(samples, items[0].sample_rate, text, words, items[0].start)

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate

    def text_until(self, seconds: float) -> str:
        """The start of `text` whose words were spoken in full by then."""
        if seconds != seconds:
            raise ValueError("seconds cannot be NaN")
        spoken = bisect.bisect_right(self.words, seconds, key=lambda word: word.end)
        if spoken == len(self.words):
            return self.text if self.words or seconds >= self.start else ""
        return self.text[: self.words[spoken - 1].offset + len(self.words[spoken - 1].text)] if spoken else ""

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Writes a wav, mp3, opus, aac, flac or pcm file. By default the name's ending says which."""
        from .encoding import format_of, write_audio

        write_audio(Path(path), format_of(Path(path), format), self.sample_rate, [self.samples])
