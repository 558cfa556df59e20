"""What the pipelines that write text share: the way from an input and options to a request."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .. import _core
from .._core import Message
from .._log import log_once
from .._options import warn
from .._streaming.pipeline import Pipeline, Prepared
from .._streaming.results import GenerationResult
from .chat_history import ChatHistory
from .config import GenerationConfig
from .messages import to_messages
from .prompts import CorePrompt, Prompt, PromptEncoder, call_template, render, to_prompt
from .schemas import is_model
from .tokenizer import Tokenizer

_SAMPLING_OPTIONS = {"temperature": (0, 1), "top_k": (0, 1), "top_p": (1,), "min_p": (0,)}
"""With the values at which greedy decoding does what they say."""


class TextPipeline(Pipeline[Prompt, GenerationConfig, GenerationResult, str]):
    """An input is a `str`, a list of `{"role", "content"}` messages, or a list of token ids."""

    _core: _core.TextPipeline
    _render = staticmethod(render)

    def __init__(self, kind: Callable[..., Any], folder: Path, *arguments: Any) -> None:
        tokenizer: Tokenizer
        render = self._render  # a template that held the pipeline would make a cycle through C++
        core = kind(folder, lambda *chat: call_template(render, tokenizer, *chat), log_once, *arguments)
        tokenizer = Tokenizer._wrap(core.get_tokenizer(), folder)
        super().__init__(core, tokenizer, GenerationConfig(**core.default_config()))
        self._prompts = PromptEncoder(tokenizer, render)

    def _context_size(self) -> int:
        """The tokens that a prompt and its reply can have."""
        model = self.describe()
        return int(min(model["context_length"], model["num_kv_blocks"] * model["block_size"]))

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
