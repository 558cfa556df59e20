from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._core import GenerationFinishReason, GenerationStatus
from .._hub import ModelName
from .._streaming import handle, results
from .._text import llm
from ._config import GenerationConfig, SchedulerConfig
from ._facade import Facade
from ._metrics import PerfMetrics
from ._text import token_rows


@dataclass
class GenerationOutput:
    generated_ids: list[int]
    generated_log_probs: list[float]
    score: float
    finish_reason: GenerationFinishReason


@dataclass
class GenerationResult:
    m_request_id: int
    m_generation_ids: list[Any]
    """For each sequence its text, or its tokens if the prompt was tokens."""
    m_scores: list[float]
    m_status: GenerationStatus
    perf_metrics: PerfMetrics

    def get_generation_ids(self) -> list[Any]:
        return self.m_generation_ids


class GenerationHandle:
    def __init__(self, native: handle.GenerationHandle[Any]) -> None:
        self._native = native
        self.get_status, self.can_read = native.get_status, native.can_read
        self.stop, self.cancel = native.stop, native.cancel

    def read(self) -> dict[int, GenerationOutput]:
        return {output.index: _output(output) for output in self._native.read()}

    def read_all(self) -> list[GenerationOutput]:
        return [_output(output) for output in self._native.read_all()]


def _output(output: results.GenerationOutput) -> GenerationOutput:
    return GenerationOutput(output.tokens, output.log_probs, output.score, output.finish_reason)


def _prompt(prompt: Any) -> Any:
    rows = token_rows(prompt)
    if rows is not None and len(rows) != 1:
        raise ValueError(f"a request is one row of tokens, not {len(rows)}")
    return prompt if rows is None else rows[0]


class ContinuousBatchingPipeline(Facade):
    _pipeline_type = llm.ContinuousBatchingPipeline
    _config_type = GenerationConfig

    def __init__(
        self,
        models_path: ModelName,
        scheduler_config: SchedulerConfig,
        device: str = "CPU",
        properties: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> None:
        super().__init__(models_path, device, properties, scheduler_config=scheduler_config, **more)
        self.step, self.get_metrics = self._native.step, self._native.get_metrics
        self.has_non_finished_requests = self._native.has_non_finished_requests

    get_config = Facade.get_generation_config

    def add_request(self, request_id: int, prompt: Any, generation_config: GenerationConfig) -> GenerationHandle:
        return GenerationHandle(self._native.add_request(request_id, _prompt(prompt), generation_config))

    def generate(
        self, prompts: Any, generation_config: GenerationConfig | Sequence[GenerationConfig], streamer: Any = None
    ) -> list[GenerationResult]:
        inputs = [_prompt(prompt) for prompt in ([prompts] if isinstance(prompts, str) else prompts)]
        streamers = [streamer] if streamer is not None and len(inputs) == 1 else streamer
        return [
            GenerationResult(
                i,
                result.texts if isinstance(inputs[i], str) else [output.tokens for output in result.sequences],
                result.scores,
                result.status,
                self._metrics([result]),
            )
            for i, result in enumerate(self._native.generate(inputs, generation_config, streamers))
        ]
