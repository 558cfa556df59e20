"""The WebSocket."""

import asyncio
import contextlib

from fastapi import APIRouter, WebSocket
from pydantic_core import from_json

from .._access import REALTIME_PATH
from .._errors import ApiError
from .._events import Json
from .._service import Service, TheService
from .._sockets import Inbox, event_body, run_together, serve_socket
from .client_events import ClientEvent, to_event
from .outbox import Outbox, error_event
from .session import Session

router = APIRouter()


@router.websocket(REALTIME_PATH)
async def realtime(socket: WebSocket, service: TheService) -> None:
    await serve_socket(socket, service, service.live_sessions, _Connection(socket, service).run, error_event)


class _Connection:
    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._socket, self._service = socket, service
        self._outbox = Outbox(socket)
        self._session = Session(service, self._outbox)
        self._handling = asyncio.Lock()

    async def run(self, inbox: Inbox) -> None:
        with contextlib.closing(self._session):
            if "realtime=v1" in self._socket.headers.get("openai-beta", ""):
                raise ApiError(
                    400, "this server speaks the current Realtime protocol, not the beta: use client.realtime"
                )
            query, preset = self._socket.query_params, from_json(self._socket.scope.get("client_session", b"{}"))
            await self._session.open(query.get("model"), query.get("intent"), preset)
            await run_together(self._drain(), self._receive(inbox), self._outbox.run(), self._watch())

    async def _receive(self, inbox: Inbox) -> None:
        async for content in inbox:
            if not self._service.draining.is_set():
                async with self._handling:
                    await self._handle(content)
                await self._outbox.wait_for_room()

    async def _handle(self, content: bytes | str) -> None:
        """A bad event gets an error, and the session goes on."""
        id = None

        def read(fields: Json) -> ClientEvent:
            nonlocal id
            id = fields.get("event_id")
            return to_event(fields)

        try:
            await self._session.handle(await self._service.json_bodies.read(event_body(content, self._service), read))
        except Exception as error:
            self._outbox.put(error_event(ApiError.of(error), id[:512] if isinstance(id, str) else None))

    async def _drain(self) -> None:
        await self._service.draining.wait()
        async with self._handling:
            await self._session.finish()
        await self._outbox.flush()

    async def _watch(self) -> None:
        raise await self._session.failure
