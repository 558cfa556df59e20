"""The pipelines that write text."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from .. import _core
from .._hub import ModelName, resolve_model
from .._options import check_option_names, warn
from .._streaming.handle import GenerationHandle
from .._streaming.results import GenerationResult
from .chat import Chat
from .config import GenerationConfig, SchedulerConfig, core_options
from .pipeline import TextPipeline
from .prompts import Prompt, as_token_ids, system_text
from .tools import Tool


class ChatPipeline(TextPipeline):
    """A text pipeline with a thread of its own, and chats."""

    _core: _core.LLMPipeline

    def chat(self, system: str | None = None, tools: Sequence[Tool] | None = None, max_tool_rounds: int = 8) -> Chat:
        """A new conversation, which runs the `tools` that are functions. Any number may share the pipeline."""
        return Chat(self, system, tools, max_tool_rounds)

    def start_chat(self, system: str | None = None) -> None:
        """Until `finish_chat`, `generate` and `stream` are turns of one chat."""
        self._core.start_chat(system_text(system or None))

    def finish_chat(self) -> None:
        self._core.finish_chat()


class LLMPipeline(ChatPipeline):
    """Text generation with a model given by its Hugging Face id or folder.

    `draft_model`, a smaller model with the same vocabulary, turns on speculative decoding. `prompt_lookup` is the
    default for the option of that name. `adapter` is the id or folder of a LoRA, which is merged as the model loads.
    """

    def __init__(
        self,
        model: ModelName,
        device: str = "CPU",
        *,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        scheduler_config: SchedulerConfig | None = None,
        draft_model: ModelName | None = None,
        prompt_lookup: bool | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
    ) -> None:
        options = core_options(device, weights, kernels, threads, scheduler_config, adapter)
        folder = resolve_model(model, revision)
        super().__init__(_core.LLMPipeline, folder, *options, _resolve_draft(draft_model))
        _warn_of_fixed_weights(self, weights)
        self._config.prompt_lookup = prompt_lookup

    def score(self, token_ids: Sequence[int], *, start: int = 1, **options: Any) -> list[float]:
        """The log-probability of each token after the first, or from index `start` on.

        With `dola_layers` it is log p - log q, not normalised; set `dola_relative_top=0` to rule no token out.
        """
        check_option_names(options, vars(self._config))
        if unused := sorted(options.keys() - {"dola_layers", "dola_relative_top"}):
            raise ValueError(f"score takes only the DoLa options, not {unused[0]}")
        config = GenerationConfig(**options)._to_core()
        return self._core.score(as_token_ids(token_ids), config, max(start, 0))


class ContinuousBatchingPipeline(TextPipeline):
    """The engine of `LLMPipeline` with no thread of its own: requests move only within `step` and `generate`."""

    _core: _core.ContinuousBatchingPipeline

    def __init__(
        self,
        model: ModelName,
        scheduler_config: SchedulerConfig | None = None,
        device: str = "CPU",
        *,
        weights: str = "int8",
        kernels: str = "auto",
        threads: int | None = None,
        draft_model: ModelName | None = None,
        revision: str | None = None,
        adapter: ModelName | None = None,
    ) -> None:
        options = core_options(device, weights, kernels, threads, scheduler_config, adapter)
        folder = resolve_model(model, revision)
        super().__init__(_core.ContinuousBatchingPipeline, folder, *options, _resolve_draft(draft_model))
        self._handles: WeakValueDictionary[Hashable, GenerationHandle[GenerationResult]] = WeakValueDictionary()
        _warn_of_fixed_weights(self, weights)
        self._adding = threading.Lock()

    def add_request(
        self, request_id: Hashable, prompt: Prompt, generation_config: GenerationConfig | None = None, **options: Any
    ) -> GenerationHandle[GenerationResult]:
        """No two unfinished requests may have one id. Keep the handle: dropping it cancels the request."""
        with self._adding:
            if (earlier := self._handles.get(request_id)) and not earlier.is_finished():
                raise ValueError(f"request_id {request_id!r} belongs to an unfinished request")
            self._handles[request_id] = handle = self.submit(prompt, generation_config, **options)
        return handle

    def step(self) -> None:
        self._core.step()

    def has_non_finished_requests(self) -> bool:
        """Whether a `step` has anything to do."""
        return self._core.has_non_finished_requests()


def _warn_of_fixed_weights(pipeline: TextPipeline, weights: str) -> None:
    if weights not in ("int8", stored := pipeline.describe()["weights"]):
        warn(f"the model was exported with {stored} weights, which weights={weights!r} does not change")


def draft_model(models_path: ModelName, device: str = "", **properties: Any) -> ModelName:
    """For a pipeline's `draft_model=`. The draft runs where the main model does, and with its settings."""
    unused = [*properties] + [device] * (device not in ("", "CPU"))
    if unused:
        warn(f"a draft model shares the main model's device and settings, so {unused[0]} has no effect")
    return models_path


def _resolve_draft(model: ModelName | None) -> Path | None:
    return None if model is None else resolve_model(model)
