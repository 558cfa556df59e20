from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


class ChatHistory:
    """Messages, with the tools and the further variables that the chat template gets."""

    def __init__(self, messages: Iterable[Mapping[str, Any]] = ()) -> None:
        self.set_messages(messages)
        self.set_tools([])
        self.set_extra_context({})

    def __len__(self) -> int:
        return len(self._messages)

    def append(self, message: Mapping[str, Any]) -> None:
        self._messages.append(dict(message))

    def pop(self) -> dict[str, Any]:
        return self._messages.pop()

    def clear(self) -> None:
        self._messages.clear()

    def get_messages(self) -> list[dict[str, Any]]:
        return [dict(message) for message in self._messages]

    def set_messages(self, messages: Iterable[Mapping[str, Any]]) -> None:
        self._messages = [dict(message) for message in messages]

    def get_tools(self) -> list[Mapping[str, Any]]:
        return list(self._tools)

    def set_tools(self, tools: Iterable[Mapping[str, Any]]) -> None:
        self._tools = list(tools)

    def get_extra_context(self) -> dict[str, Any]:
        return dict(self._extra_context)

    def set_extra_context(self, extra_context: Mapping[str, Any]) -> None:
        self._extra_context = dict(extra_context)

    def _template_variables(self) -> dict[str, Any]:
        return self._extra_context | ({"tools": self._tools} if self._tools else {})
