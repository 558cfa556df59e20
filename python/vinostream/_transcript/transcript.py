"""What a transcription gives. Times are seconds on the input's own timeline.

Texts keep the space before them, so words join into their segment and segments into the transcript as they are.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from typing import Any

from .._core import GenerationStatus
from .._streaming.results import PerfMetrics

FORMATS = ("txt", "srt", "vtt", "tsv", "json")
_JSON_VERSION = 1


@dataclass
class Word:
    start: float
    end: float
    text: str
    probability: float = 1.0


@dataclass
class Segment:
    """A sentence or a phrase."""

    start: float
    end: float
    text: str
    words: list[Word] = field(default_factory=list)
    """Empty unless `word_timestamps` is set."""
    language: str | None = None
    avg_logprob: float = 0.0
    no_speech_prob: float = 0.0
    temperature: float = 0.0
    tokens: list[int] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        # Subtitles break between words, so their times are kept even when the caller did not ask for them.
        self._timed_words = self.words

    def __str__(self) -> str:
        return self.text

    @property
    def compression_ratio(self) -> float:
        """How many times smaller zlib makes the text. Repetitive text has a high one."""
        import zlib

        data = self.text.encode()
        return len(data) / len(zlib.compress(data))

    @classmethod
    def _from_core(cls, core: Any, with_words: bool) -> Segment:
        words = [Word(word.start, word.end, word.text, word.probability) for word in core.words]
        scores = (core.avg_logprob, core.no_speech_prob, core.temperature)
        segment = cls(core.start, core.end, core.text, words if with_words else [], core.language, *scores, core.tokens)
        segment._timed_words = words
        return segment


@dataclass
class Transcript:
    text: str = ""
    segments: list[Segment] = field(default_factory=list)
    language: str | None = None
    """The code of the language that is spoken most. `None` if there was no speech to detect it from."""
    language_probability: float = 0.0
    duration: float = 0.0
    tokens: list[int] = field(default_factory=list, repr=False)
    status: GenerationStatus = GenerationStatus.FINISHED
    warnings: list[str] = field(default_factory=list)
    """The damage that was found in the input."""
    perf_metrics: PerfMetrics = field(default_factory=PerfMetrics, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def texts(self) -> list[str]:
        return [self.text]

    def to_dict(self) -> dict[str, Any]:
        """What the json format holds."""
        return {
            "version": _JSON_VERSION,
            "text": self.text,
            "language": self.language,
            "language_probability": self.language_probability,
            "duration": self.duration,
            "segments": [asdict(segment) for segment in self.segments],
        }

    def render(self, format: str = "txt") -> str:
        """The content of a txt, srt, vtt, tsv or json file."""
        from . import formats

        if format not in FORMATS:
            raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
        return formats.RENDERERS[format](self)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Writes the format that the suffix names. The file appears whole or not at all."""
        from . import formats

        format = format or os.path.splitext(path)[1][1:].lower()
        if format not in FORMATS:
            raise ValueError(f"{os.fspath(path)}: the suffix must be one of .{', .'.join(FORMATS)}")
        formats.write_atomically(path, self.render(format))
