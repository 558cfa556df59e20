from __future__ import annotations

import statistics
from collections.abc import Iterable
from typing import NamedTuple

from .._streaming import results


class MeanStdPair(NamedTuple):
    mean: float
    std: float


class PerfMetrics:
    """Of one or more replies, which `+` gathers. Times are in milliseconds, and a deviation is between replies."""

    def __init__(self, replies: Iterable[results.PerfMetrics] = (), load_time: float = 0.0) -> None:
        self._replies = list(replies)
        self._load_time = load_time

    def __add__(self, other: PerfMetrics) -> PerfMetrics:
        return PerfMetrics(self._replies + other._replies, self._load_time or other._load_time)

    def get_load_time(self) -> float:
        return self._load_time

    def get_num_input_tokens(self) -> int:
        return sum(reply.num_input_tokens for reply in self._replies)

    def get_num_generated_tokens(self) -> int:
        return sum(reply.num_generated_tokens for reply in self._replies)

    def get_ttft(self) -> MeanStdPair:
        return _summary(reply.get_ttft() for reply in self._replies)

    def get_tpot(self) -> MeanStdPair:
        return _summary(reply.get_tpot() for reply in self._replies)

    def get_throughput(self) -> MeanStdPair:
        return _summary(reply.get_throughput() for reply in self._replies)

    def get_generate_duration(self) -> MeanStdPair:
        return _summary(reply.get_generate_duration() for reply in self._replies)


def _summary(measures: Iterable[results.Mean]) -> MeanStdPair:
    values = [measure.mean for measure in measures] or [0.0]
    return MeanStdPair(statistics.fmean(values), statistics.pstdev(values))
