"""What has been said, with the time at which each spoken word ended."""

from __future__ import annotations

import bisect
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._streaming.results import ToolCall
    from .._voice.speech import Speech

Message = dict[str, Any]

_MARKUP_TOKENS = 8  # about what a chat template puts around a message
_CALL_MARKUP_TOKENS = 32
# In seconds: an answer may come a little before its question has ended, or after the speaker has gone on.
_EARLY_ANSWER, _LATE_ANSWER = 1.0, 1.5


def new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex[:24]}"


@dataclass(eq=False)
class Item:
    """A message, an assistant's call of a tool, or with the role "tool" the result of one."""

    role: str
    said: str = ""
    """The text, before any cut."""
    id: str = field(default_factory=lambda: new_id("item"))
    call: ToolCall | None = None
    """The call that it makes, or that it answers."""
    status: str = "completed"
    is_spoken: bool = False
    continues: bool = False
    """Whether it takes up the message before it, in the middle of a sentence."""
    seconds: float = 0.0
    _word_ends: list[float] = field(default_factory=list)
    _lengths: list[int] = field(default_factory=lambda: [0])
    """Of the text that holds no word, one word, two words..."""
    _kept: int | None = None
    _counted: tuple[str, int] | None = None

    @property
    def text(self) -> str:
        return self.said[: self._kept]

    def add_speech(self, speech: Speech) -> None:
        self._word_ends += [word.end for word in speech.words]
        self._lengths += [len(self.said) + len(speech.text_until(word.end)) for word in speech.words]
        self.said += speech.text
        self.seconds += speech.duration

    def cut(self, seconds: float) -> bool:
        """Keeps the words that were spoken in full by then, and says whether any is lost. A later cut replaces it."""
        words = bisect.bisect_right(self._word_ends, seconds)
        self._kept = self._lengths[words] if words < len(self._word_ends) else None
        return self._kept is not None

    def has_words_after(self, seconds: float) -> bool:
        return self._kept is None and bool(self._word_ends) and self._word_ends[-1] > seconds

    def has_just_asked(self, seconds: float) -> bool:
        first = bisect.bisect_left(self._word_ends, min(seconds, self.seconds) - _LATE_ANSWER)
        last = bisect.bisect_right(self._word_ends, seconds + _EARLY_ANSWER)
        return any(mark in self.text[self._lengths[first] : self._lengths[max(first, last)]] for mark in "?？؟")

    def tokens(self, count: Callable[[str], int]) -> int:
        is_call = self.call is not None and self.role == "assistant"
        text = repr(self.call) if is_call else self.text
        if not text:
            return 1  # it is in no prompt, but must not stay for ever
        if self._counted is None or self._counted[0] != text:
            self._counted = text, count(text) + (_CALL_MARKUP_TOKENS if is_call else _MARKUP_TOKENS)
        return self._counted[1]


def to_messages(system: str | None, items: Iterable[Item]) -> list[Message]:
    """A reply is several items, and so is a sentence that a pause broke.

    Each result follows its call. One that came after the talk had gone on also stands where it came, as the news to
    reply to.
    """
    messages: list[Message] = [{"role": "system", "content": system}] if system else []
    results: dict[str, Message] = {}
    waiting: list[Message] = []
    is_answered = False
    for item in items:
        if item.role == "tool" and item.call:
            result = results.get(item.call.id) or _result_of(item.call)
            result["content"], is_answered = item.text, True
            if not any(each is result for each in waiting):
                messages, waiting = [*messages, *waiting, dict(result)], []
            continue
        if not (item.call or item.text.strip()):
            continue
        if not item.call or is_answered:
            messages += waiting
            waiting, is_answered = [], False
        if not messages or messages[-1]["role"] != item.role or (not item.call and "tool_calls" in messages[-1]):
            messages.append({"role": item.role, "content": ""})
        last = messages[-1]
        if call := item.call:
            last.setdefault("tool_calls", []).append(call.to_dict())
            results[call.id] = _result_of(call)
            waiting.append(results[call.id])
        else:
            last["content"] += item.text if item.continues or not last["content"] else f" {item.text}"
    return messages + waiting


def _result_of(call: ToolCall) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": "The tool is still running."}
