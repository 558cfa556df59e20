"""The options that say which part of a recording is transcribed."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Literal

from ._options import Options

_LATEST_TIME = 1e9


@dataclass(init=False)
class Selection(Options):
    start: float | None = None
    end: float | None = None
    """In seconds. Only this part is transcribed, and times stay on the recording's timeline."""
    track: int | None = None
    """The audio track, from 0. By default it is the one that a player would choose."""
    channels: Literal["mix", "split"] | int = "mix"
    """A channel's number from 0, or "split" for each channel by itself, as a speaker of its own."""

    def validate(self) -> None:
        for name, time in ("start", self.start), ("end", self.end):
            is_time = isinstance(time, numbers.Real) and not isinstance(time, bool) and float(time) >= 0
            if time is not None and not is_time:
                raise ValueError(f"{name} must be a number of seconds, 0 or more, not {time!r}")
        if self.start is not None and self.start > _LATEST_TIME:
            raise ValueError(f"start must be a time in the recording, not {self.start!r}")
        if self.track is not None and not _is_index(self.track):
            raise ValueError(f"track must be a number from 0, not {self.track!r}")
        if not _is_index(self.channels) and self.channels not in ("mix", "split"):
            raise ValueError(f'channels must be "mix", "split" or a channel\'s number from 0, not {self.channels!r}')

    @property
    def _range(self) -> tuple[float, float]:
        return float(self.start or 0), float(min(_LATEST_TIME if self.end is None else self.end, _LATEST_TIME))

    @property
    def _channel(self) -> int | None:
        return None if isinstance(self.channels, str) else int(self.channels)

    def _refuse_selection(self, where: str) -> None:
        for name in Selection.__dataclass_fields__:
            if getattr(self, name) != getattr(Selection, name):
                raise ValueError(f"{name} chooses a part of a recording, and does not apply to {where}")


def _is_index(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0
