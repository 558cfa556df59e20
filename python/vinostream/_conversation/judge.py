"""Asks the text model whether a speaker has finished. It has read the question that was put."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._core import Error
from .history import Message

if TYPE_CHECKING:
    from .._text.llm import ChatPipeline

_FINISHED = {"role": "user", "content": "What is the capital of France?"}
_can_judge: weakref.WeakKeyDictionary[ChatPipeline, bool] = weakref.WeakKeyDictionary()


def end_probability(llm: ChatPipeline, messages: list[Message], options: Mapping[str, Any]) -> float | None:
    """That the last message ends where it does. None from a model that never expects a user to stop."""
    try:
        if llm not in _can_judge:
            _can_judge[llm] = _probability(llm, [_FINISHED], {}) > 0.3
        return _probability(llm, messages, options) if _can_judge[llm] else None
    except (ValueError, Error):  # the reply will fail alike, and report it
        return None


def _probability(llm: ChatPipeline, messages: list[Message], options: Mapping[str, Any]) -> float:
    """The prompt is that of the reply, so the two share their work through the prefix cache."""
    config, text = llm._resolve_config(None, options), messages[-1]["content"]

    def encode(ending: str) -> list[int]:
        return llm._prompts.encode([*messages[:-1], messages[-1] | {"content": text + ending}], config)

    total, going_on = 0.0, encode(" and")
    for mark in ("", "?") if text[-1].isalnum() else ("",):  # a recogniser may not have written the mark yet
        tokens = encode(mark)
        first, end = _shared(tokens, going_on), _shared(tokens, encode(f"{mark} and") if mark else going_on)
        total += math.exp(sum(llm._core.score(tokens[: end + 1], type(config)()._to_core(), first)))
    return min(total, 0.999)  # 1 would say that the sound does not matter


def _shared(tokens: list[int], others: list[int]) -> int:
    return next((at for at, (one, other) in enumerate(zip(tokens, others, strict=False)) if one != other), len(tokens))
