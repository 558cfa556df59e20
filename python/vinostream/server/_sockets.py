"""What the WebSocket routes share: their place among the sessions, their messages, their tasks, and how they end."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from fastapi import WebSocket, WebSocketDisconnect, status

from ._errors import ApiError, shutting_down
from ._events import Json
from ._service import Queue, Service

_PROTOCOLS = ("vinostream", "realtime")  # a browser that offers its key as a protocol needs one to be accepted
_CLOSE_CODES = {429: status.WS_1013_TRY_AGAIN_LATER, 500: status.WS_1011_INTERNAL_ERROR, 503: status.WS_1001_GOING_AWAY}
_READ_AHEAD, _MESSAGE_BYTES = 4 << 20, 64


class Inbox:
    """The client's messages. They are read ahead, since word that it has left comes only after them."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._size = socket, 0
        self._waiting: asyncio.Queue[bytes | str] = asyncio.Queue()
        self._was_read = asyncio.Event()

    async def run(self) -> None:
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            content = message["text"] if message.get("bytes") is None else message["bytes"]
            self._waiting.put_nowait(content)
            self._size += len(content) + _MESSAGE_BYTES
            while self._size > _READ_AHEAD:
                self._was_read.clear()
                await self._was_read.wait()
        raise WebSocketDisconnect

    async def __aiter__(self) -> AsyncIterator[bytes | str]:
        while True:
            content = await self._waiting.get()
            self._size -= len(content) + _MESSAGE_BYTES
            self._was_read.set()
            yield content
            await asyncio.sleep(0)  # messages that are ready would otherwise hold the loop


def event_body(content: bytes | str, service: Service) -> bytes:
    if not isinstance(content, str):
        raise ApiError(400, "an event is JSON in a text message, with any audio in base64", code="invalid_event")
    body, limit = content.encode(), service.limits.max_json_mb
    if len(body) > limit * 1e6:
        raise ApiError(413, f"the event is over the limit of {limit:g} MB", code="request_too_large")
    return body


async def serve_socket(
    socket: WebSocket,
    service: Service,
    places: Queue,
    session: Callable[[Inbox], Awaitable[None]],
    report: Callable[[ApiError], Json],
) -> None:
    """The session is cancelled when its client leaves. `report` makes the last message of one that fails."""

    async def fail_when_out_of_time() -> None:
        await service.out_of_time.wait()
        raise shutting_down()

    with contextlib.suppress(WebSocketDisconnect):
        # Accepted first, because a browser can read the reason for a refusal only from a message.
        await socket.accept(next((each for each in socket.scope.get("subprotocols", ()) if each in _PROTOCOLS), None))
        try:
            with places.place():
                inbox = Inbox(socket)
                await run_together(session(inbox), inbox.run(), fail_when_out_of_time())
        except WebSocketDisconnect:
            raise
        except Exception as error:
            failure = ApiError.of(error)
            await socket.send_json(report(failure))
            await socket.close(_CLOSE_CODES.get(failure.status, status.WS_1008_POLICY_VIOLATION))
        else:
            await socket.close(
                status.WS_1001_GOING_AWAY if service.draining.is_set() else status.WS_1000_NORMAL_CLOSURE
            )


async def run_together(main: Awaitable[None], *others: Awaitable[None]) -> None:
    """Ends with `main`, or with the first failure."""
    first = asyncio.ensure_future(main)
    tasks = {first, *map(asyncio.ensure_future, others)}
    try:
        while first in tasks:
            done, tasks = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for failure in [task.exception() for task in done]:
                if failure:
                    raise failure
    finally:
        for task in tasks:
            task.cancel()
