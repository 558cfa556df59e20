"""The options that `transcribe` and `convert` share: what is written, and where."""

import dataclasses
import enum
from typing import Annotated, Any

import typer

from .._transcript.limits import CueLimits
from .._transcript.transcript import format_of


class Format(str, enum.Enum):
    txt = "txt"
    srt = "srt"
    vtt = "vtt"
    tsv = "tsv"
    json = "json"
    md = "md"
    rttm = "rttm"


def _cue(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Subtitles", **settings)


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

    max_line_width: Annotated[int, _cue("In columns: a wide character takes two.")] = CueLimits.max_line_width
    max_lines: Annotated[int, _cue("Of one cue.")] = CueLimits.max_lines
    min_duration: Annotated[float, _cue("In seconds.", show_default="5/6")] = CueLimits.min_duration
    max_duration: Annotated[float, _cue("In seconds.")] = CueLimits.max_duration
    max_cps: Annotated[float, _cue("The reading speed, in columns a second.")] = CueLimits.max_cps

    @property
    def needs_speakers(self) -> bool:
        return Format.rttm in (self.format or ()) or format_of(self.output or "") == "rttm"

    def limits(self) -> dict[str, Any]:
        """For `save` and `render`. Raises `ValueError`."""
        limits = {field.name: getattr(self, field.name) for field in dataclasses.fields(CueLimits)}
        return dataclasses.asdict(CueLimits(**limits))
