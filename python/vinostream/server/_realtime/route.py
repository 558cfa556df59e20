"""The WebSocket."""

import asyncio
import contextlib

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.types import Message

from .._errors import ApiError
from .._service import Service, TheService
from .._sockets import run_together, serve_socket
from .client_events import to_event
from .outbox import Outbox, error_event
from .session import Session

router = APIRouter()

PATH = "/v1/realtime"


@router.websocket(PATH)
async def realtime(socket: WebSocket, service: TheService) -> None:
    await serve_socket(socket, service, _Connection(socket, service).run, error_event)


class _Connection:
    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._socket, self._service = socket, service
        self._outbox = Outbox(socket)
        self._session = Session(service, self._outbox)
        self._handling = asyncio.Lock()

    async def run(self) -> None:
        with contextlib.closing(self._session):
            if "realtime=v1" in self._socket.headers.get("openai-beta", ""):
                raise ApiError(
                    400, "this server speaks the current Realtime protocol, not the beta: use client.realtime"
                )
            await self._session.open(self._socket.query_params.get("model"), self._socket.query_params.get("intent"))
            await run_together(self._service, self._drain(), self._receive(), self._outbox.run(), self._watch())

    async def _receive(self) -> None:
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            if not self._service.draining.is_set():
                async with self._handling:
                    await self._handle(message)
                await self._outbox.wait_for_room()
        raise WebSocketDisconnect

    async def _handle(self, message: Message) -> None:
        """A bad event gets an error, and the session goes on."""
        id = None
        try:
            if message.get("text") is None:
                raise ApiError(
                    400, "an event is JSON in a text message, with its audio in base64", code="invalid_event"
                )
            body, limit = message["text"].encode(), self._service.limits.max_json_mb
            if len(body) > limit * 1e6:
                raise ApiError(413, f"the event is over the limit of {limit:g} MB", code="request_too_large")
            async with self._service.json_bodies.parsed(body) as fields:
                id = fields.get("event_id")
                event = to_event(fields)
            await self._session.handle(event)
        except Exception as error:
            self._outbox.put(error_event(ApiError.of(error), id[:512] if isinstance(id, str) else None))

    async def _drain(self) -> None:
        await self._service.draining.wait()
        async with self._handling:
            await self._session.finish()
        await self._outbox.flush()

    async def _watch(self) -> None:
        raise await self._session.failure
