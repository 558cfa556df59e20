"""Keeps a model from doing a thing twice. A small one calls a tool again whenever it is spoken to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .backchannel import is_backchannel

if TYPE_CHECKING:
    from .._streaming.results import ToolCall


class Calls:
    def __init__(self) -> None:
        self.running: list[ToolCall] = []
        self.untold: list[ToolCall] = []
        """Those with an outcome that no reply has had yet."""
        self._told: list[ToolCall] = []

    def admit(self, calls: Iterable[ToolCall]) -> list[ToolCall]:
        """Those of one reply that may run: none of a tool that is busy, and none that this request has had already."""
        busy, admitted = {call.name for call in self.running}, list["ToolCall"]()
        for call in calls:
            made = (*admitted, *self.untold, *self._told)
            if call.name not in busy and all(
                (each.name, each.arguments) != (call.name, call.arguments) for each in made
            ):
                admitted.append(call)
        self.running += admitted
        return admitted

    def finish(self, call: ToolCall) -> None:
        self.forget(call)
        self.untold.append(call)

    def forget(self, call: ToolCall) -> None:
        self.running = [each for each in self.running if each is not call]

    def tell(self, calls: list[ToolCall]) -> None:
        for call in calls:
            if call in self.untold:
                self.untold.remove(call)
                self._told.append(call)

    def hear_request(self, text: str) -> None:
        """Once the user knows how a call went, they may ask for it again. "Thanks" does not."""
        if not is_backchannel(text):
            self._told.clear()
