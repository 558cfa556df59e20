"""What a transcription gives. Times are seconds on the input's own timeline.

Texts keep the space before them, so words join into their segment and segments into the transcript as they are.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, BinaryIO, cast

from .._core import GenerationStatus
from .._files import write_atomically
from .._streaming.results import PerfMetrics
from .limits import CueLimits
from .segment import Segment

FORMATS = ("txt", "srt", "vtt", "tsv", "json", "md")
JSON_VERSION = 1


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
        from .loading import read_fields

        if hasattr(path, "read"):
            return Transcript(**read_fields(cast(BinaryIO, path), str(getattr(path, "name", "<data>")), JSON_VERSION))
        with open(os.fspath(path), "rb") as file:
            return Transcript(**read_fields(file, os.fsdecode(path), JSON_VERSION))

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
