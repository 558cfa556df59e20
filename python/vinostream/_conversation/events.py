"""What a `VoiceAgent` tells its reader, and the queue in which that waits."""

from __future__ import annotations

import collections
import concurrent.futures
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .playback import Playback

if TYPE_CHECKING:
    from .._streaming.results import ToolCall
    from .._voice.speech import Speech


@dataclass(frozen=True)
class VoiceEvent:
    type: Literal[
        "speech_started",
        "caption",
        "turn",
        "reply_started",
        "audio",
        "tool_call",
        "reply_ended",
        "interrupted",
        "resumed",
    ]
    text: str = ""
    speech: Speech | None = None
    """The sound of an "audio" event."""
    tool_call: ToolCall | None = None


class EventQueue:
    """From the agent's thread to a reader, who may wait on a thread or in any event loop."""

    def __init__(self) -> None:
        self.playback = Playback()
        """That of the last reply that the reader has heard of."""
        self._waiting: collections.deque[tuple[VoiceEvent | Exception, Playback | None]] = collections.deque()
        self._lock = threading.Lock()
        self._readers: list[concurrent.futures.Future[None]] = []
        self._has_ended = False

    def put(self, event: VoiceEvent | Exception, playback: Playback | None = None) -> None:
        with self._lock:
            if self._waiting and _is(self._waiting[-1][0], "caption") and _is(event, "caption"):
                self._waiting.pop()
            self._waiting.append((event, playback))
            self._wake()

    def withdraw(self, playback: Playback) -> None:
        """Takes back the unread sound of a reply, and the event that would say that it is whole."""
        with self._lock:
            self._waiting = collections.deque(
                (event, owner)
                for event, owner in self._waiting
                if owner is not playback or not (_is(event, "audio") or _is(event, "reply_ended"))
            )

    def end(self) -> None:
        with self._lock:
            self._has_ended = True
            self._wake()

    def __iter__(self) -> EventQueue:
        return self

    def __next__(self) -> VoiceEvent:
        while not isinstance(taken := self._take(), VoiceEvent):
            if taken is None:
                raise StopIteration
            taken.result()
        return taken

    async def __anext__(self) -> VoiceEvent:
        import asyncio

        while not isinstance(taken := self._take(), VoiceEvent):
            if taken is None:
                raise StopAsyncIteration
            await asyncio.wrap_future(taken)
        return taken

    def _take(self) -> VoiceEvent | concurrent.futures.Future[None] | None:
        """The next event, a future to wait for before trying again, or None at the end."""
        with self._lock:
            if not self._waiting:
                if self._has_ended:
                    return None
                self._readers = [reader for reader in self._readers if not reader.cancelled()]
                self._readers.append(concurrent.futures.Future())
                return self._readers[-1]
            event, playback = self._waiting.popleft()
            if isinstance(event, Exception):
                raise event
            self.playback = playback or self.playback
            if event.speech is not None:
                self.playback.take(event.speech)
            return event

    def _wake(self) -> None:
        while self._readers:
            if (reader := self._readers.pop()).set_running_or_notify_cancel():
                reader.set_result(None)


def _is(event: VoiceEvent | Exception, type: str) -> bool:
    return isinstance(event, VoiceEvent) and event.type == type
