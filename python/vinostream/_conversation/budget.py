"""How much history a text model is given."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from .history import Item
from .reply import ReplyOptions

if TYPE_CHECKING:
    from .._text.llm import ChatPipeline

USUAL_RETENTION = 0.5

# In tokens.
_REPLY_ROOM = 512
_TOOLS_PREAMBLE = 200
_CONTEXT_WITHOUT_MODEL = 8192

_LONGEST_COUNTED = 20_000  # characters; tokenising more would hold up the event loop


class Budget:
    def __init__(self, llm: ChatPipeline | None) -> None:
        self.max_tokens: int | None = None
        """Of the history. The model's context limits it too."""
        self.retention: float | None = USUAL_RETENTION
        """The share of its limit that a full history is cut down to, or None to let it overflow. Many turns go at once,
        because each time the rest has to be computed again."""
        self._llm, self._context = llm, llm._context_size() if llm else _CONTEXT_WITHOUT_MODEL
        self._preamble = Item("system")  # remembers its count of tokens

    def excess(self, items: list[Item], options: ReplyOptions, spare: int = 0) -> list[Item]:
        """The whole turns that must go. System messages, the last question and the last item stay."""
        limit, size = self._limit(options), sum(item.tokens(self._count) for item in items)
        if self.retention is None or size + spare <= limit:
            return []
        question = next((item for item in reversed(items) if item.role == "user" and item.text), None)
        old: list[Item] = []
        in_last_turn = question is None
        for item in items[:-1]:
            is_boundary = item.role == "user" or (in_last_turn and item.role != "tool")
            if is_boundary and size <= min(self.retention * limit, limit - spare):
                break
            if item is question:
                in_last_turn = True
            elif item.role != "system":
                old.append(item)
                size -= item.tokens(self._count)
        return old

    def _count(self, text: str) -> int:
        if self._llm is None or len(text) > _LONGEST_COUNTED:
            return len(text.encode()) // 3
        return len(self._llm.get_tokenizer().encode(text, False))

    def _limit(self, options: ReplyOptions) -> int:
        tools = options.text.get("tools")
        self._preamble.said = (options.system or "") + (json.dumps(tools) if tools else "")
        fixed = self._preamble.tokens(self._count) + _TOOLS_PREAMBLE * bool(tools)
        room = self._context - fixed - min(_REPLY_ROOM, self._context // 4)
        return min(room, self.max_tokens or room)
