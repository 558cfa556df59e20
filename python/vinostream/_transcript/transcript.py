"""What a transcription gives. Times are seconds on the input's own timeline.

Texts keep the space before them, so words join into their segment and segments into the transcript as they are.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, cast

from .._core import GenerationStatus
from .._files import write_atomically
from .._streaming.results import PerfMetrics
from .limits import CueLimits
from .segment import Segment
from .word import Word

FORMATS = ("txt", "srt", "vtt", "tsv", "json", "md", "rttm", "ass")
JSON_VERSION = 1


class _Text:
    """A transcript's text follows the corrections of its segments, unless it was set to something else."""

    def __get__(self, transcript: Transcript | None, owner: type) -> str:
        if transcript is None:
            return ""  # the field's default
        follows = vars(transcript).get("_follows_segments")
        return _joined(transcript.segments) if follows else cast(str, vars(transcript)["text"])

    def __set__(self, transcript: Transcript, text: str) -> None:
        segments = vars(transcript).get("segments")
        vars(transcript).update(text=text, _follows_segments=segments is not None and text == _joined(segments))


def _joined(segments: list[Segment]) -> str:
    return "".join(segment.text for segment in segments)


@dataclass
class Transcript:
    text: _Text = _Text()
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

    def __post_init__(self) -> None:
        self.text = self.text  # now that it has its segments

    def __str__(self) -> str:
        return self.text

    @property
    def texts(self) -> list[str]:
        return [self.text]

    @property
    def speakers(self) -> list[str]:
        """In the order of first speech."""
        return list(dict.fromkeys(segment.speaker for segment in self.segments if segment.speaker is not None))

    def rename_speakers(self, names: Mapping[str, str]) -> Transcript:
        """Changes this transcript, and returns it. Two speakers who get the same name become one."""
        speakers = self.speakers
        for old, new in names.items():
            if old not in speakers:
                raise ValueError(f"there is no speaker {old!r}: the transcript has {speakers}")
            if not isinstance(new, str) or not new.strip():
                raise ValueError(f"the name for speaker {old!r} must be some text, not {new!r}")
        for segment in self.segments:
            parts: list[Segment | Word] = [segment, *segment.words]
            for part in parts:
                part.speaker = part.speaker and names.get(part.speaker, part.speaker)
        return self

    @staticmethod
    def load(path: str | os.PathLike[str] | BinaryIO, *, encoding: str | None = None) -> Transcript:
        """Reads the json format, of any version so far, or SRT, WebVTT or ASS. Anything else is a `ValueError`.

        `encoding` is for a file that is not in UTF-8 or UTF-16, such as "cp1252".
        """
        from .loading import read_fields

        if hasattr(path, "read"):
            name = str(getattr(path, "name", "<data>"))
            return Transcript(**read_fields(cast(BinaryIO, path), name, encoding, JSON_VERSION))
        with open(os.fspath(path), "rb") as file:
            return Transcript(**read_fields(file, os.fsdecode(path), encoding, JSON_VERSION))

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
        max_line_width: int | None = None,
        max_lines: int | None = None,
        min_duration: float | None = None,
        max_duration: float | None = None,
        max_cps: float | None = None,
        min_gap: float | None = None,
        fps: float | None = None,
        file_id: str = "audio",
    ) -> str:
        """The content of a txt, srt, vtt, ass, tsv, json, md or rttm file. The last names its recording by `file_id`.

        The options shape the cues of srt, vtt, ass and tsv. By default a cue has 2 lines of 42 columns, lasts 5/6 to
        7 s, and stays until it can be read at 20 columns a second. It ends `min_gap` seconds before the next, and with
        `fps` its times are those of frames. The cues of a subtitle file are held only to the options that are given.
        """
        from .formats import RENDERERS, rttm

        if format not in FORMATS:
            raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
        limits = CueLimits.of(
            max_line_width=max_line_width,
            max_lines=max_lines,
            min_duration=min_duration,
            max_duration=max_duration,
            max_cps=max_cps,
            min_gap=min_gap,
            fps=fps,
        )
        return rttm(self.segments, file_id) if format == "rttm" else RENDERERS[format](self, limits)

    def save(self, path: str | os.PathLike[str], format: str | None = None, **options: Any) -> None:
        """Writes the format that the suffix names, with the options of `render`. It appears whole or not at all."""
        if not (format := format or format_of(path)):
            raise ValueError(f"{os.fspath(path)}: the suffix must be one of .{', .'.join(FORMATS)}")
        options.setdefault("file_id", os.path.splitext(os.path.basename(os.fsdecode(path)))[0])
        write_atomically(path, self.render(format, **options))


def format_of(path: str | os.PathLike[str]) -> str | None:
    suffix = os.path.splitext(path)[1][1:].lower()
    return suffix if suffix in FORMATS else None
