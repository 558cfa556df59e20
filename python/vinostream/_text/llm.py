"""The pipelines that write text."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from .. import _core
from .._core import Message
from .._hub import ModelName, loading, resolve_model
from .._options import check_option_names, warn
from .._streaming.handle import GenerationHandle
from .._streaming.pipeline import Pipeline, Prepared
from .._streaming.results import GenerationResult
from .chat import Chat
from .chat_history import ChatHistory
from .config import GenerationConfig, SchedulerConfig, core_options
from .messages import to_messages
from .prompts import CorePrompt, Prompt, as_token_ids, call_template, render, system_text, to_prompt
from .schemas import is_model
from .tokenizer import Tokenizer
from .tools import Tool

_SAMPLING_OPTIONS = {"temperature": (0, 1), "top_k": (0, 1), "top_p": (1,), "min_p": (0,)}
"""With the values at which greedy decoding does what they say."""


class TextPipeline(Pipeline[Prompt, GenerationConfig, GenerationResult, str]):
    """An input is a `str`, a list of `{"role", "content"}` messages, or a list of token ids."""

    _core: _core.TextPipeline
    _render = staticmethod(render)

    def __init__(self, kind: Callable[..., Any], folder: Path, *arguments: Any) -> None:
        tokenizer: Tokenizer
        render = self._render  # a template that held the pipeline would make a cycle through C++
        core = kind(folder, lambda *chat: call_template(render, tokenizer, *chat), *arguments)
        tokenizer = Tokenizer._wrap(core.get_tokenizer(), folder)
        super().__init__(core, tokenizer, GenerationConfig(**core.default_config()))

    def _is_batch(self, input: Any) -> bool:
        if isinstance(input, list | tuple):
            return not input or isinstance(input[0], str | list | tuple) or getattr(input[0], "ndim", 0) > 0
        return getattr(input, "ndim", 0) == 2

    def _prepare(self, input: Prompt, config: GenerationConfig, **input_options: Any) -> Prepared:
        if isinstance(input, ChatHistory):
            variables = input._template_variables() | dict(config.chat_template_kwargs or {})
            input, config = input.get_messages(), config.replace(chat_template_kwargs=variables)
        return Prepared(self._prompt(input, **input_options), config._to_core(), self._result_converter(config))

    def _result_converter(self, config: GenerationConfig) -> Callable[[Any], GenerationResult]:
        schema = config._constraints()["json_schema"]
        return partial(GenerationResult._from_core, model=schema if is_model(schema) else None)

    def _prompt(self, input: Any, **input_options: Any) -> CorePrompt:
        return to_prompt(input)

    def _messages(self, messages: Sequence[Mapping[str, Any]]) -> list[Message]:
        return to_messages(messages)

    def _resolve_config(self, config: object, options: Mapping[str, Any]) -> GenerationConfig:
        if config is None and options.get("num_beams", 1) != 1:
            options = {"do_sample": False, **options}  # in case the model samples by default
        resolved = super()._resolve_config(config, options)
        if not resolved.do_sample and "do_sample" not in options:
            for name, neutral in _SAMPLING_OPTIONS.items():
                if (value := getattr(resolved, name)) not in (*neutral, getattr(self._config, name)):
                    warn(f"{name}={value} has no effect without do_sample=True")
        if resolved.dola_layers is not None and resolved.repetition_penalty < 1.2:
            warn("DoLa tends to repeat itself with a repetition_penalty below 1.2")
        return resolved


class ChatPipeline(TextPipeline):
    """A text pipeline with a thread of its own, and chats."""

    _core: _core.LLMPipeline

    def chat(self, system: str | None = None, tools: Sequence[Tool] | None = None, max_tool_rounds: int = 8) -> Chat:
        """A new conversation, which runs the `tools` that are functions. Any number may share the pipeline."""
        return Chat(self, system, tools, max_tool_rounds)

    def start_chat(self, system: str | None = None, *, system_message: str | None = None) -> None:
        """Until `finish_chat`, `generate` and `stream` are turns of one chat. `system_message` is an alias."""
        self._core.start_chat(system_text(system or system_message))

    def finish_chat(self) -> None:
        self._core.finish_chat()


class LLMPipeline(ChatPipeline):
    """Text generation with a model given by its Hugging Face id or folder.

    `draft_model`, a smaller model with the same vocabulary, turns on speculative decoding. `prompt_lookup` is the
    default for the option of that name.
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
        prompt_lookup: bool = False,
        revision: str | None = None,
    ) -> None:
        options = core_options(device, weights, kernels, threads, scheduler_config)
        with loading(model, revision) as folder:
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
    ) -> None:
        options = core_options(device, weights, kernels, threads, scheduler_config)
        with loading(model, revision) as folder:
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
