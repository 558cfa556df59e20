from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._core import GenerationFinishReason
from .._text import llm
from .._text.chat_history import ChatHistory
from ._config import GenerationConfig
from ._facade import Facade
from ._metrics import PerfMetrics
from ._tensor import is_tensor
from ._tokenizer import TokenizedInputs


@dataclass
class _Results:
    scores: list[float]
    finish_reasons: list[GenerationFinishReason]
    perf_metrics: PerfMetrics


@dataclass
class DecodedResults(_Results):
    texts: list[str]

    def __str__(self) -> str:
        if len(self.texts) == 1:
            return self.texts[0]
        return "\n".join(f"{score:f}: {text}" for score, text in zip(self.scores, self.texts, strict=True))


@dataclass
class EncodedResults(_Results):
    tokens: list[list[int]]


def token_rows(inputs: Any) -> list[list[int]] | None:
    """None for text."""
    if isinstance(inputs, TokenizedInputs):
        return inputs._rows()
    return inputs.data.tolist() if is_tensor(inputs) else None


class LLMPipeline(Facade):
    _pipeline_type = llm.LLMPipeline
    _config_type = GenerationConfig

    def generate(
        self, inputs: Any, generation_config: GenerationConfig | None = None, streamer: Any = None, **options: Any
    ) -> Any:
        """A `str` for one text with one sequence, `EncodedResults` for tokens, and otherwise `DecodedResults`."""
        rows = token_rows(inputs)
        prompts: list[Any] = (
            [inputs] if isinstance(inputs, str | ChatHistory) else list(inputs) if rows is None else rows
        )
        if len(prompts) == 1:
            results = [self._native.generate(prompts[0], generation_config, streamer, **options)]
        else:
            results = self._native.generate(prompts, generation_config, streamer, **options)

        outputs = [output for result in results for output in result.sequences]
        if isinstance(inputs, str) and len(outputs) == 1:
            return outputs[0].text
        common = [each.score for each in outputs], [each.finish_reason for each in outputs], self._metrics(results)
        if rows is None:
            return DecodedResults(*common, [each.text for each in outputs])
        return EncodedResults(*common, [each.tokens for each in outputs])

    __call__ = generate

    def start_chat(self, system_message: str = "") -> None:
        self._native.start_chat(system_message)

    def finish_chat(self) -> None:
        self._native.finish_chat()
