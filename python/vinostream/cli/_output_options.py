"""The options that `transcribe`, `align` and `convert` share: what is written, and where."""

import dataclasses
import enum
from typing import Annotated, Any

import typer

from .._transcript.limits import CUE_OPTIONS, CueLimits
from .._transcript.transcript import format_of

Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of a text that is not in UTF-8 or UTF-16, such as cp1252.")
]


class Format(str, enum.Enum):
    txt = "txt"
    srt = "srt"
    vtt = "vtt"
    ass = "ass"
    tsv = "tsv"
    json = "json"
    md = "md"
    rttm = "rttm"


def _cue(help: str, default: object = None) -> Any:
    return typer.Option(help=help, rich_help_panel="Subtitles", show_default=default is not None and str(default))


@dataclasses.dataclass
class OutputOptions:
    format: Annotated[
        list[Format] | None,
        typer.Option("--format", "-f", help="May be given several times. Default: the suffix of -o, or txt."),
    ] = None
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A folder, or for one input a file such as talk.srt."),
    ] = None
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Redo inputs whose files exist.")] = False

    max_line_width: Annotated[int | None, _cue("In columns: a wide character takes two.", CueLimits.max_line_width)] = (
        None
    )
    max_lines: Annotated[int | None, _cue("Of one cue.", CueLimits.max_lines)] = None
    min_duration: Annotated[float | None, _cue("In seconds.", "5/6")] = None
    max_duration: Annotated[float | None, _cue("In seconds.", CueLimits.max_duration)] = None
    max_cps: Annotated[float | None, _cue("The reading speed, in columns a second.", CueLimits.max_cps)] = None
    min_gap: Annotated[float | None, _cue("The seconds between two cues.", CueLimits.min_gap)] = None
    fps: Annotated[float | None, _cue("Put times on the frames of a video with this rate, such as 23.976.")] = None

    @property
    def needs_speakers(self) -> bool:
        return Format.rttm in (self.format or ()) or format_of(self.output or "") == "rttm"

    def limits(self) -> dict[str, Any]:
        """For `save` and `render`. Raises `ValueError`."""
        limits = {name: getattr(self, name) for name in CUE_OPTIONS}
        CueLimits.of(**limits)
        return limits
