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
    config = llm._resolve_config(None, options)
    longer = [*messages[:-1], messages[-1] | {"content": messages[-1]["content"] + " and"}]
    tokens, going_on = llm._prompts.encode(messages, config), llm._prompts.encode(longer, config)
    end = next((at for at, (one, other) in enumerate(zip(tokens, going_on, strict=False)) if one != other), len(tokens))
    scores = llm._core.score(tokens[: end + 1], type(config)()._to_core(), end)
    return min(math.exp(sum(scores)), 0.999)  # 1 would say that the sound does not matter
