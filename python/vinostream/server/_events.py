"""Server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ._errors import ApiError

Json = dict[str, Any]

encode = json.JSONEncoder(separators=(",", ":")).encode  # ASCII only: some clients take U+2028 for a line break


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, events: AsyncIterator[Json], *, last_line: str = "", named: bool = False) -> None:
        """With `named`, an event's "type" is also its name."""
        self._named = named
        self._ending = f"data: {last_line}\n\n" if last_line else ""
        super().__init__(self._lines(events), headers={"X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["event_stream"] = self  # for the gate, which ends it if anything fails
        await self.stream_response(send)

    def failure(self, error: ApiError) -> bytes:
        """The rest of a stream that has failed, when it is too late for a status."""
        return f"data: {encode(error.body())}\n\n{self._ending}".encode()

    async def _lines(self, events: AsyncIterator[Json]) -> AsyncIterator[str]:
        async for event in events:
            name = f"event: {event['type']}\n" if self._named else ""
            yield f"{name}data: {encode(event)}\n\n"
            await asyncio.sleep(0)  # events that are ready would otherwise hold the loop
        yield self._ending
