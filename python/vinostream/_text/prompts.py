"""From the input of a text pipeline to the prompt that C++ takes."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from .. import _core
from .._streaming.slow_work import paced
from .chat_history import ChatHistory
from .config import GenerationConfig
from .messages import for_template, to_messages
from .tokenizer import Tokenizer, to_utf8

Prompt: TypeAlias = str | Sequence[Mapping[str, Any]] | ChatHistory | Sequence[int]
CorePrompt: TypeAlias = "_core.Prompt"


def to_prompt(input: Any) -> CorePrompt:
    if isinstance(input, str):
        return _core.Message(b"user", to_utf8(input), [], None, [])
    return to_messages(input) if is_messages(input) else as_token_ids(input)


def is_messages(input: Any) -> bool:
    return isinstance(input, list | tuple) and len(input) > 0 and isinstance(input[0], Mapping)


def render(tokenizer: Tokenizer, messages: list[dict[str, Any]], arguments: Mapping[str, Any]) -> bytes:
    return to_utf8(tokenizer.apply_chat_template(messages, **arguments))


def call_template(
    render: Callable[..., bytes],
    tokenizer: Tokenizer,
    messages: list[_core.Message],
    tools: list[_core.Tool],
    arguments: Mapping[str, Any] | None,
) -> bytes:
    """What C++ calls for the chat template."""
    functions = [{"name": t.name, "description": t.description, "parameters": json.loads(t.parameters)} for t in tools]
    offered = {"tools": [{"type": "function", "function": each} for each in functions]} if tools else {}
    return render(
        tokenizer, paced(for_template(each, tokenizer) for each in messages), {**(arguments or {}), **offered}
    )


class PromptEncoder:
    """The tokens that a pipeline would make of an input without pictures, for a caller who has none or only counts."""

    def __init__(self, tokenizer: Tokenizer, render: Callable[..., bytes] = render) -> None:
        self._core = _core.PromptEncoder(tokenizer._core, partial(call_template, render, tokenizer))

    def encode(self, input: Any, config: GenerationConfig) -> list[int]:
        return self._core.encode(to_prompt(input), config._to_core())


def system_text(system: str | None) -> bytes | None:
    if not isinstance(system, str | None):
        raise TypeError(f"system must be a str, not {type(system).__name__}")
    return None if system is None else to_utf8(system)


def as_token_ids(tokens: Any) -> list[int]:
    try:
        if isinstance(tokens, bytes | bytearray | str | Mapping | set):
            raise TypeError
        ids = [operator.index(token) for token in tokens]
    except TypeError:
        raise TypeError(f"expected a str, a list of messages or a list of token ids, not {tokens!r:.80}") from None
    for token in ids:
        if abs(token) >= 2**63:
            raise ValueError(f"the prompt holds the token id {token}, which is outside the vocabulary")
    return ids
