"""How much a model thinks and writes. It is told through its chat template, and only if that has such a variable."""

from typing import Any, Literal, get_args

from .. import ModelError, Tokenizer
from ._fields import ignore

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
_EFFORTS: tuple[Effort, ...] = get_args(Effort)


def _thinks(effort: Effort) -> bool:
    return effort not in ("none", "minimal")


class TemplateHints:
    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self._template = (tokenizer and tokenizer.chat_template) or ""
        has_efforts = "reasoning_effort" in self._template
        self._efforts = [effort for effort in _EFFORTS if tokenizer and has_efforts and _takes(tokenizer, effort)]

    def arguments(self, effort: Effort | None, verbosity: str | None = None) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        if effort and "enable_thinking" in self._template:
            arguments["enable_thinking"] = _thinks(effort)
        if effort and self._efforts:
            arguments["reasoning_effort"] = nearest = self._nearest(effort)
            if nearest != effort:
                ignore(f"the reasoning effort {effort}", f"the chat template lacks it, and gets {nearest}")
        if effort and not arguments:
            ignore("the reasoning effort", "the chat template has no such variable")
        if verbosity and "verbosity" in self._template:
            arguments["verbosity"] = verbosity
        elif verbosity:
            ignore("verbosity", "the chat template has no such variable")
        return arguments

    def _nearest(self, effort: Effort) -> Effort:
        def distance(other: Effort) -> tuple[bool, int]:
            return _thinks(other) != _thinks(effort), abs(_EFFORTS.index(other) - _EFFORTS.index(effort))

        return min(self._efforts, key=distance)


def _takes(tokenizer: Tokenizer, effort: Effort) -> bool:
    try:
        question = [{"role": "user", "content": "Hello"}]
        tokenizer.apply_chat_template(question, reasoning_effort=effort, enable_thinking=_thinks(effort))
    except (ValueError, ModelError):
        return False
    return True
