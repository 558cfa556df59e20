"""The options of `transcribe` that choose a part of each recording."""

import dataclasses
import re
from typing import Annotated, Any

import typer

_TIME = re.compile(r"(\d+(:[0-5]?\d){0,2})?([.,]\d*)?", re.ASCII)


def _part(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Part of the recording", **settings)


@dataclasses.dataclass
class PartOptions:
    start: Annotated[str | None, _part("In seconds, or as [H:]MM:SS.", metavar="TIME")] = None
    end: Annotated[str | None, _part("Times in the output stay those of the whole file.", metavar="TIME")] = None
    track: Annotated[int | None, _part("The audio track, from 0. Default: the one a player chooses.")] = None
    channels: Annotated[
        str, _part("Mix them, transcribe each as a speaker, or take one, from 0.", metavar="mix|split|N")
    ] = "mix"

    def keywords(self) -> dict[str, Any]:
        """For a `WhisperGenerationConfig`. Raises `ValueError`."""
        channels = int(self.channels) if self.channels.isdecimal() else self.channels
        times = {name: _seconds(name, time) for name in ("start", "end") if (time := getattr(self, name)) is not None}
        return {**times, "track": self.track, "channels": channels}


def _seconds(name: str, time: str) -> float:
    """A comma may mark the fraction, as in a time that was copied from an SRT file."""
    if not _TIME.fullmatch(time) or not time.strip(".,"):
        raise ValueError(f"--{name} must be seconds such as 90.5, or a time such as 1:30 or 1:02:03.5, not {time!r}")
    return sum(float(field) * 60.0**place for place, field in enumerate(reversed(time.replace(",", ".").split(":"))))
