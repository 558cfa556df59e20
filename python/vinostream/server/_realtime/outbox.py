"""Events on their way to the client."""

import asyncio
import json
from typing import Any

from fastapi import WebSocket

from ..._conversation.history import new_id
from .._errors import ApiError
from .._events import Json

_FULL = 16 << 20  # characters


def event(type: str, **fields: Any) -> Json:
    return {"type": type, "event_id": new_id("event"), **fields}


def error_event(error: ApiError, cause: str | None = None) -> Json:
    """`cause` is the id of the client's event."""
    return event("error", error=error.body()["error"] | {"event_id": cause})


class Outbox:
    """The conversation never waits for the client. Only the client's next event does, once much is unread."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._waiting: asyncio.Queue[str] = asyncio.Queue()
        self._size = 0

    def put(self, event: Json) -> None:
        self._waiting.put_nowait(text := json.dumps(event))
        self._size += len(text)

    def send(self, type: str, **fields: Any) -> None:
        self.put(event(type, **fields))

    async def wait_for_room(self) -> None:
        if self._size > _FULL:
            await self.flush()

    async def flush(self) -> None:
        await self._waiting.join()

    async def run(self) -> None:
        while True:
            await self._socket.send_text(text := await self._waiting.get())
            self._size -= len(text)
            self._waiting.task_done()
