"""From the input of a text pipeline to token ids."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .config import GenerationConfig
from .tokenizer import Tokenizer

Prompt: TypeAlias = str | Sequence[Mapping[str, Any]] | Sequence[int]


def prompt_tokens(tokenizer: Tokenizer, input: Any, config: GenerationConfig) -> list[int]:
    if isinstance(input, str):
        if not (config.apply_chat_template and tokenizer.chat_template):
            return tokenizer.encode(_not_empty(input))
        input = [user_message(input)]
    if not isinstance(input, list | tuple) or not input or not isinstance(input[0], Mapping):
        return as_token_ids(input)
    if not config.apply_chat_template:
        raise ValueError("messages need apply_chat_template")
    text = tokenizer.apply_chat_template(input, **(config.chat_template_kwargs or {}))
    return tokenizer.encode(text, add_special_tokens=False)  # the template writes them itself


def user_message(text: str) -> dict[str, Any]:
    return {"role": "user", "content": _not_empty(text)}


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


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("the prompt is empty")
    return text
