"""What a transcription gives. Times are seconds on the input's own timeline.

Texts keep the space before them, so words join into their segment and segments into the transcript as they are.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from typing import Any, BinaryIO, cast

from .._core import GenerationStatus
from .._files import write_atomically
from .._streaming.results import PerfMetrics
from .limits import CueLimits

FORMATS = ("txt", "srt", "vtt", "tsv", "json", "md")
JSON_VERSION = 1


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
    speaker: str | None = None
    """With `channels="split"`, the channel as "1", "2". Segments of different speakers may overlap."""
    model: str | None = None
    """The model that wrote it."""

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

    @property
    def _speaker_name(self) -> str | None:
        """On one line, whatever a caller has put there."""
        from .lines import plain

        return None if self.speaker is None else plain(str(self.speaker)).strip() or None

    def _to_dict(self) -> dict[str, Any]:
        saved = asdict(self)
        for name in "speaker", "model":
            if saved[name] is None:
                del saved[name]
        if self._timed_words and not self.words:
            saved["timed_words"] = [[word.start, word.end, word.text] for word in self._timed_words]
        return saved

    @classmethod
    def _from_core(cls, core: Any, with_words: bool, model: str | None) -> Segment:
        words = [Word(word.start, word.end, word.text, word.probability) for word in core.words]
        scores = (core.avg_logprob, core.no_speech_prob, core.temperature)
        shown, language = words if with_words else [], core.language or None
        segment = cls(core.start, core.end, core.text, shown, language, *scores, core.tokens, core.speaker)
        segment.model, segment._timed_words = core.model or model, words
        return segment


@dataclass
class Transcript:
    text: str = ""
    segments: list[Segment] = field(default_factory=list)
    language: str | None = None
    """The code of the language that is spoken most. `None` if there was too little speech to tell."""
    language_probability: float = 0.0
    duration: float = 0.0
    """Where the audio ends, or with `end=` the part that was transcribed."""
    tokens: list[int] = field(default_factory=list, repr=False)
    status: GenerationStatus = GenerationStatus.FINISHED
    warnings: list[str] = field(default_factory=list)
    """What was damaged in the input, or may be missing from the text."""
    perf_metrics: PerfMetrics = field(default_factory=PerfMetrics, repr=False, compare=False)
    model: str | None = field(default=None, compare=False)
    """The model that wrote the text. Of several, the busiest comes first, with ", " between them. It is not saved."""

    def __str__(self) -> str:
        return self.text

    @property
    def texts(self) -> list[str]:
        return [self.text]

    @staticmethod
    def load(path: str | os.PathLike[str] | BinaryIO) -> Transcript:
        """Reads the json format, of any version so far. Raises `ValueError` for a file that holds something else."""
        from .loading import read_transcript

        if hasattr(path, "read"):
            return read_transcript(cast(BinaryIO, path), str(getattr(path, "name", "<data>")))
        with open(os.fspath(path), "rb") as file:
            return read_transcript(file, os.fsdecode(path))

    def to_dict(self) -> dict[str, Any]:
        """What the json format holds."""
        return {
            "version": JSON_VERSION,
            "text": self.text,
            "language": self.language,
            "language_probability": self.language_probability,
            "duration": self.duration,
            "status": self.status.name,
            "warnings": list(self.warnings),
            "segments": [segment._to_dict() for segment in self.segments],
        }

    def render(
        self,
        format: str = "txt",
        *,
        max_line_width: int = CueLimits.max_line_width,
        max_lines: int = CueLimits.max_lines,
        min_duration: float = CueLimits.min_duration,
        max_duration: float = CueLimits.max_duration,
        max_cps: float = CueLimits.max_cps,
    ) -> str:
        """The content of a txt, srt, vtt, tsv, json or md file.

        The options shape the cues of srt, vtt and tsv. Width is in columns, durations are in seconds, and `max_cps` is
        the reading speed in columns a second.
        """
        from .formats import RENDERERS

        if format not in FORMATS:
            raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
        limits = CueLimits(max_line_width, max_lines, min_duration, max_duration, max_cps)
        return RENDERERS[format](self, limits)

    def save(self, path: str | os.PathLike[str], format: str | None = None, **options: Any) -> None:
        """Writes the format that the suffix names, with the options of `render`. It appears whole or not at all."""
        if not (format := format or format_of(path)):
            raise ValueError(f"{os.fspath(path)}: the suffix must be one of .{', .'.join(FORMATS)}")
        write_atomically(path, self.render(format, **options))


def format_of(path: str | os.PathLike[str]) -> str | None:
    suffix = os.path.splitext(path)[1][1:].lower()
    return suffix if suffix in FORMATS else None
