"""Replies and metrics, as plain values that can be pickled."""

from __future__ import annotations

import json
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
    live_lag: float = 0.0
    """The seconds that the slowest live session has lately needed for an update."""


@dataclass(frozen=True)
class ToolCall:
    """A whole call, whose arguments fit all that is enforced of the tool's schema."""

    id: str
    name: str
    arguments: dict[str, Any]

    @classmethod
    def _from_core(cls, core: _core.ToolCall) -> ToolCall:
        return cls(core.id, core.name, json.loads(core.arguments))

    def to_dict(self) -> dict[str, Any]:
        """As an entry of a message's "tool_calls"."""
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments}}


@dataclass
class GenerationOutput:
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
    reasoning: str = ""
    """Empty without `parse_reasoning`."""
    num_reasoning_tokens: int = 0
    tool_calls: list[ToolCall] = field(default_factory=list)
    parsed: Any = None
    """In a result, the value of the `json_schema` or the instance of its model. None if the reply was cut short."""

    @classmethod
    def _from_core(cls, core: _core.GenerationOutput, model: Any = None) -> GenerationOutput:
        output = cls(*(getattr(core, name) for name in cls.__dataclass_fields__))
        output.tool_calls = [ToolCall._from_core(call) for call in core.tool_calls]
        output.parsed = None if core.parsed is None else _parse(core.parsed, model)
        return output

    def __setstate__(self, state: dict[str, Any]) -> None:
        """One that an earlier version pickled lacks the newer fields."""
        self.__dict__.update({"tool_calls": []} | state)


def _parse(text: str, model: Any) -> Any:
    try:
        return json.loads(text) if model is None else model.model_validate_json(text)
    except ValueError as error:  # a model's validators are not in its schema
        warn(f"parsed is None, since the reply fits the schema but was refused: {error}")
        return None


@dataclass
class GenerationResult:
    """A reply. `text` and the other fields of a `GenerationOutput` are those of its first sequence."""

    sequences: list[GenerationOutput]
    """Every returned sequence; beams come best first."""
    status: GenerationStatus
    perf_metrics: PerfMetrics = field(compare=False)

    @classmethod
    def _from_core(cls, core: _core.GenerationResult, model: Any = None) -> GenerationResult:
        sequences = [GenerationOutput._from_core(sequence, model) for sequence in core.sequences]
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
    def reasoning(self) -> str:
        return self.sequences[0].reasoning

    @property
    def tool_calls(self) -> list[ToolCall]:
        return self.sequences[0].tool_calls

    @property
    def parsed(self) -> Any:
        return self.sequences[0].parsed

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the next of a list of messages."""
        more = {"reasoning_content": self.reasoning, "tool_calls": [call.to_dict() for call in self.tool_calls]}
        return {"role": "assistant", "content": self.text} | {key: value for key, value in more.items() if value}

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
