from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

_LONGEST_MINIMUM = 3600
_HIGHEST_FPS = 1000


@dataclass(frozen=True)
class CueLimits:
    """The subtitle options of `save` and `render`."""

    max_line_width: int = 42
    """In columns: a Chinese, Japanese or Korean character takes two, and a combining mark none."""
    max_lines: int = 2
    min_duration: float = 5 / 6
    max_duration: float = 7.0
    max_cps: float = 20.0
    """The reading speed, in columns a second."""
    min_gap: float = 0.0
    """The seconds between one cue's end and the next one's start."""
    fps: float | None = None
    """Cues start and end on the frames of a video with this rate."""
    given: frozenset[str] = frozenset()
    """The options that the caller set. No other applies to the cues of a subtitle file."""

    @classmethod
    def of(cls, **options: Any) -> CueLimits:
        """`None` is the default."""
        given = {name: value for name, value in options.items() if value is not None}
        return cls(**given, given=frozenset(given))

    def __post_init__(self) -> None:
        for name, kind, least, noun in (
            ("max_line_width", numbers.Integral, 2, "a whole number of columns"),
            ("max_lines", numbers.Integral, 1, "a whole number"),
            ("min_duration", numbers.Real, 0, "a number of seconds"),
            ("max_duration", numbers.Real, 0.001, "a number of seconds"),
            ("max_cps", numbers.Real, 0.001, "a number"),
            ("min_gap", numbers.Real, 0, "a number of seconds"),
            *([] if self.fps is None else [("fps", numbers.Real, 1, "a number of frames a second")]),
        ):
            value = getattr(self, name)
            if not (value is not True and value is not False and isinstance(value, kind) and float(value) >= least):
                raise ValueError(f"{name} must be {noun}, at least {least}, not {value!r}")
        for name, most in ("min_duration", _LONGEST_MINIMUM), ("min_gap", _LONGEST_MINIMUM), ("fps", _HIGHEST_FPS):
            if (getattr(self, name) or 0) > most:
                raise ValueError(f"{name} must be at most {most}, not {getattr(self, name)!r}")
        if self.min_duration > self.max_duration:
            raise ValueError(f"min_duration ({self.min_duration:.3g} s) exceeds max_duration ({self.max_duration:g} s)")


CUE_OPTIONS = tuple(name for name in CueLimits.__dataclass_fields__ if name != "given")
