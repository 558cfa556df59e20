"""Replies and metrics, as plain values that can be pickled."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from .. import _core
from .._core import GenerationFinishReason, GenerationStatus
from .._options import warn

_Record = TypeVar("_Record", bound="_FromCore")


class _DroppedByHandle:
    def __get__(self, instance: object, owner: type) -> GenerationStatus:
        warn("GenerationStatus.DROPPED_BY_HANDLE is deprecated: use GenerationStatus.STOP", DeprecationWarning)
        return GenerationStatus.STOP


setattr(GenerationStatus, "DROPPED_BY_HANDLE", _DroppedByHandle())  # noqa: B010  (a member could not warn)


class _FromCore:
    @classmethod
    def _from_core(cls: type[_Record], core: object) -> _Record:
        names: dict[str, Any] = vars(cls)["__dataclass_fields__"]
        return cls(*(getattr(core, name) for name in names))


class Mean(NamedTuple):
    """A figure in the shape that OpenVINO GenAI's getters give."""

    mean: float


@dataclass(frozen=True)
class PerfMetrics(_FromCore):
    """The cost of one request, as the engine saw it: a slow consumer changes none of it. Times are in milliseconds."""

    num_input_tokens: int = 0
    num_cached_tokens: int = 0
    """Input tokens that came from the prefix cache."""
    num_generated_tokens: int = 0
    """Over all returned sequences, and with any that were made after the last one delivered."""
    num_draft_tokens: int = 0
    num_accepted_tokens: int = 0
    acceptance_rate: float = 0.0
    ttft: float = 0.0
    """Time to the first token, from submission."""
    tpot: float = 0.0
    """Mean time for each token after the first."""
    throughput: float = 0.0
    """Tokens a second, after the first."""
    generate_duration: float = 0.0

    def get_num_input_tokens(self) -> int:
        return self.num_input_tokens

    def get_num_generated_tokens(self) -> int:
        return self.num_generated_tokens

    def get_ttft(self) -> Mean:
        return Mean(self.ttft)

    def get_tpot(self) -> Mean:
        return Mean(self.tpot)

    def get_throughput(self) -> Mean:
        return Mean(self.throughput)

    def get_generate_duration(self) -> Mean:
        return Mean(self.generate_duration)


@dataclass(frozen=True)
class PipelineMetrics(_FromCore):
    """The state of a pipeline's engine."""

    requests: int
    """Requests that have not ended."""
    scheduled_requests: int
    """Requests in the latest step; 0 when the engine is idle."""
    cache_usage: float
    """Per cent of the cache's blocks that unfinished requests hold."""
    max_cache_usage: float
    used_blocks: int
    """A stopped or cancelled request counts here until the engine has let it go."""
    steps: int
    computed_tokens: int
    recycled_requests: int


@dataclass
class GenerationOutput(_FromCore):
    """One returned sequence, or the part of it that is new since the last `read`."""

    index: int
    tokens: list[int]
    """The end token is never listed."""
    text: str
    log_probs: list[float]
    """One for each token: the model's own, before penalties, temperature and DoLa."""
    top_log_probs: list[list[tuple[int, float]]]
    """For each token, the likeliest tokens in its place, if the config's `logprobs` asks for them."""
    score: float
    """The sum of the log-probabilities so far, the end token's too. For a beam, the score that ranked it."""
    finish_reason: GenerationFinishReason


@dataclass
class GenerationResult:
    """A reply. `text`, `tokens`, `log_probs` and `finish_reason` are those of its first sequence."""

    sequences: list[GenerationOutput]
    """Every returned sequence; beams come best first."""
    status: GenerationStatus
    perf_metrics: PerfMetrics = field(compare=False)

    @classmethod
    def _from_core(cls, core: _core.GenerationResult) -> GenerationResult:
        sequences = [GenerationOutput._from_core(sequence) for sequence in core.sequences]
        return cls(sequences, core.status, PerfMetrics._from_core(core.perf_metrics))

    @property
    def text(self) -> str:
        return self.sequences[0].text

    @property
    def tokens(self) -> list[int]:
        return self.sequences[0].tokens

    @property
    def log_probs(self) -> list[float]:
        return self.sequences[0].log_probs

    @property
    def top_log_probs(self) -> list[list[tuple[int, float]]]:
        return self.sequences[0].top_log_probs

    @property
    def finish_reason(self) -> GenerationFinishReason:
        return self.sequences[0].finish_reason

    @property
    def texts(self) -> list[str]:
        return [sequence.text for sequence in self.sequences]

    @property
    def scores(self) -> list[float]:
        return [sequence.score for sequence in self.sequences]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return (
            f"GenerationResult(text={self.text!r}, status={self.status.name}, finish_reason={self.finish_reason.name})"
        )
