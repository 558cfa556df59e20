"""The tools of a `VoiceAgent`. They run beside the conversation, and their results are told at a free moment."""

from __future__ import annotations

import asyncio
import concurrent.futures
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from .conversation import Conversation, Response
from .events import EventQueue, VoiceEvent
from .history import Item

if TYPE_CHECKING:
    from .._streaming.results import ToolCall
    from .._text.tools import Toolbox

HOLD_AFTER = 1.0  # seconds
_POLL = 0.02


@dataclass(frozen=True)
class ToolOptions:
    toolbox: Toolbox
    max_rounds: int
    holding_phrase: str | None
    timeout: float | None


class Host(Protocol):
    conversation: Conversation
    events: EventQueue
    tools: ToolOptions
    started: list[ToolCall]
    is_replying: bool
    is_closed: bool

    def is_free(self) -> bool:
        """Whether a reply would talk over nobody."""

    def call(self, function: Callable[[], Any]) -> Any: ...
    def follow_up(self, turn: SpokenTurn) -> None: ...


class SpokenTurn:
    """A reply that has made calls, and those that follow their results."""

    def __init__(self, host: Host, calls: Sequence[ToolCall]) -> None:
        self._host, self._conversation, self._calls = host, host.conversation, calls
        self._has_held = False

    async def reply(self, tool_choice: str | None) -> Sequence[ToolCall]:
        if tool_choice is None:
            return self._calls
        while not self._host.is_free():
            await asyncio.sleep(_POLL)
        if not any(call in self._conversation.calls.untold for call in self._calls):
            return []  # the answer to something else has had the results
        ended: asyncio.Future[Sequence[ToolCall]] = asyncio.get_running_loop().create_future()
        self._conversation.respond(
            Response(self._conversation.options.with_text(tool_choice=tool_choice), details=ended)
        )
        self._calls = await asyncio.shield(ended)
        return self._calls

    async def answer(self, calls: Sequence[ToolCall]) -> bool:
        holding = asyncio.get_running_loop().call_later(HOLD_AFTER, self._hold, calls)
        try:
            for call in calls:
                await self._run(call)
        finally:
            holding.cancel()
        return True

    async def _run(self, call: ToolCall) -> None:
        """A tool is never stopped, since it may have done half of its work. So its result always joins the history."""
        host, recorded = self._host, asyncio.get_running_loop().create_future()

        def run() -> None:
            result = host.tools.toolbox.run(call)
            host.call(lambda: record(result))

        def record(result: str) -> None:
            self._conversation.items.append(Item("tool", result, call=call))
            self._conversation.calls.finish(call)
            host.started.remove(call)
            if host.is_closed:
                return
            if recorded.cancelled():
                host.follow_up(SpokenTurn(host, [call]))
            else:
                recorded.set_result(None)

        host.events.put(VoiceEvent("tool_call", tool_call=call))
        host.started.append(call)
        thread = concurrent.futures.ThreadPoolExecutor(1, "vinostream-tool")  # which the interpreter waits for at exit
        thread.submit(run)
        thread.shutdown(wait=False)
        await asyncio.wait([recorded], timeout=host.tools.timeout)
        if recorded.cancel():
            late = f"Error: the tool has not finished after {host.tools.timeout:g} seconds. It may yet do so."
            self._conversation.items.append(Item("tool", late, call=call))
            self._conversation.calls.untold.append(call)

    def _hold(self, calls: Sequence[ToolCall]) -> None:
        phrase = self._host.tools.holding_phrase
        if phrase and not self._has_held and self._host.is_replying and self._host.is_free():
            self._has_held = True
            first = next((item for item in self._conversation.items if item.call is calls[0]), None)
            self._conversation.respond(
                Response(dataclasses.replace(self._conversation.options, script=phrase), before=first)
            )
