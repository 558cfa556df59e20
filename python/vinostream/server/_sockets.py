"""What the WebSocket routes share: their place among the sessions, their tasks, and how they end."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from fastapi import WebSocket, WebSocketDisconnect, status

from ._errors import ApiError, shutting_down
from ._events import Json
from ._service import Service

_PROTOCOLS = ("vinostream", "realtime")  # a browser that offers its key as a protocol needs one to be accepted
_CLOSE_CODES = {429: status.WS_1013_TRY_AGAIN_LATER, 500: status.WS_1011_INTERNAL_ERROR, 503: status.WS_1001_GOING_AWAY}


async def serve_socket(
    socket: WebSocket, service: Service, session: Callable[[], Awaitable[None]], report: Callable[[ApiError], Json]
) -> None:
    """`report` makes the last message of a session that fails."""
    with contextlib.suppress(WebSocketDisconnect):
        # Accepted first, because a browser can read the reason for a refusal only from a message.
        await socket.accept(next((each for each in socket.scope.get("subprotocols", ()) if each in _PROTOCOLS), None))
        try:
            with service.live_sessions.place():
                await session()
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


async def run_together(service: Service, main: Awaitable[None], *others: Awaitable[None]) -> None:
    """Ends with `main`, with the first failure, or when a shutdown runs out of time."""

    async def fail_when_out_of_time() -> None:
        await service.out_of_time.wait()
        raise shutting_down()

    first = asyncio.ensure_future(main)
    tasks = {first, *map(asyncio.ensure_future, (*others, fail_when_out_of_time()))}
    try:
        while first in tasks:
            done, tasks = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for failure in [task.exception() for task in done]:
                if failure:
                    raise failure
    finally:
        for task in tasks:
            task.cancel()
