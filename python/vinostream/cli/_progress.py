"""Progress through many recordings, on standard error: a bar on a terminal, and otherwise a line for each."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from ._recordings import Recording, seconds_of


class Progress:
    def __init__(self, recordings: Sequence[Recording], start: float, end: float) -> None:
        """Only what lies between `start` and `end` counts."""
        self._first_second = start
        self._lengths = {each: max(min(seconds_of(each.source) or 0, end) - start, 0) for each in recordings}
        self._total = sum(self._lengths.values())
        self._reached = dict.fromkeys(recordings, 0.0)
        self._done = 0.0
        self._finished = 0
        self._start = time.monotonic()

    @contextlib.contextmanager
    def bar(self) -> Iterator[None]:
        from rich.console import Console, RenderableType
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        def draw() -> RenderableType:
            row = Table.grid(padding=(0, 2))
            count = f"{self._finished}/{len(self._lengths)} files"
            row.add_row(ProgressBar(self._total or None, self._done, width=30), count, self._time_left())
            return row

        with Live(get_renderable=draw, console=Console(stderr=True), transient=True, redirect_stdout=False):
            yield

    def reach(self, recording: Recording, seconds: float) -> None:
        seconds = min(seconds - self._first_second, self._lengths[recording])
        self._done += seconds - self._reached[recording]
        self._reached[recording] = seconds

    def finish(self, recording: Recording, *, announce: bool) -> None:
        self.reach(recording, math.inf)
        self._finished += 1
        if announce:
            left = f" ({self._time_left()})" if self._finished < len(self._lengths) and self._done else ""
            print(f"[{self._finished}/{len(self._lengths)}] {recording.source}{left}", file=sys.stderr, flush=True)

    def _time_left(self) -> str:
        if not self._done:
            return ""
        seconds = (time.monotonic() - self._start) * max(self._total / self._done - 1, 0)
        return f"{timedelta(seconds=round(seconds))} left"
