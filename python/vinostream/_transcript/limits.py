from __future__ import annotations

import numbers
from dataclasses import dataclass

_LONGEST_MINIMUM = 3600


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

    def __post_init__(self) -> None:
        for name, kind, least, noun in (
            ("max_line_width", numbers.Integral, 2, "a whole number of columns"),
            ("max_lines", numbers.Integral, 1, "a whole number"),
            ("min_duration", numbers.Real, 0, "a number of seconds"),
            ("max_duration", numbers.Real, 0.001, "a number of seconds"),
            ("max_cps", numbers.Real, 0.001, "a number"),
        ):
            value = getattr(self, name)
            if not (value is not True and value is not False and isinstance(value, kind) and float(value) >= least):
                raise ValueError(f"{name} must be {noun}, at least {least}, not {value!r}")
        if self.min_duration > _LONGEST_MINIMUM:
            raise ValueError(f"min_duration must be at most {_LONGEST_MINIMUM} s, not {self.min_duration!r}")
        if self.min_duration > self.max_duration:
            raise ValueError(f"min_duration ({self.min_duration:.3g} s) exceeds max_duration ({self.max_duration:g} s)")
