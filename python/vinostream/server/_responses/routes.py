"""The routes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from .._errors import ApiError
from .._events import EventStream, Json, encode
from .._service import Cleanup, Service, TheService
from .._sockets import Inbox, event_body, run_together, serve_socket
from .._store import Store
from .._text import submit_chat
from .memory import Memory
from .request import ResponseRequest, in_own_words
from .writer import Writer

router = APIRouter()

PATH = "/v1/responses"


@router.post(PATH)
async def respond(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    asked = await service.json_bodies.read(await request.body(), ResponseRequest.read)
    writer = await _start(service, Memory(service), asked, cleanup)
    if (asked.model_extra or {}).get("stream"):
        return EventStream(writer.events(), named=True)
    async for _ in writer.events():
        pass
    return JSONResponse(writer.response)


@router.get(PATH + "/{id}")
async def retrieve(id: str, service: TheService) -> Response:
    return Response(Memory(service).response(id), media_type="application/json")


@router.delete(PATH + "/{id}")
async def delete(id: str, service: TheService) -> Json:
    Memory(service).response(id)
    service.responses.remove(id)
    return {"id": id, "object": "response.deleted", "deleted": True}


@router.websocket(PATH)
async def socket_mode(socket: WebSocket, service: TheService) -> None:
    await serve_socket(socket, service, service.response_sockets, _Connection(socket, service).run, _error_event)


async def _start(
    service: Service, memory: Memory, asked: ResponseRequest, cleanup: contextlib.AsyncExitStack
) -> Writer:
    try:
        chat = asked.as_chat(await memory.history(asked.previous_response_id, asked.items))
        reply = await submit_chat(service, chat, cleanup, truncates=asked.truncation == "auto")
    except (ApiError, ValidationError) as error:
        raise in_own_words(ApiError.of(error)) from None
    history = chat.messages[bool(asked.instructions) :]
    return Writer(reply, asked, lambda response: memory.keep(response, history))


def _error_event(error: ApiError) -> Json:
    return {"type": "error", "status": error.status, **error.body()}


class _Create(BaseModel):
    type: Literal["response.create"]
    stream_id: Annotated[str, Field(max_length=256)] | None = None


class _Connection:
    """Responses with one `stream_id` are made in turn, and those with different ones together."""

    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._socket, self._service = socket, service
        self._unstored = Store(service.limits.max_json_mb)
        self._memory = Memory(service, self._unstored)
        self._lanes: dict[asyncio.Task[None], str | None] = {}

    async def run(self, inbox: Inbox) -> None:
        try:
            await run_together(self._drain(), self._receive(inbox))
        finally:
            self._unstored.clear()
            for task in self._lanes:
                task.cancel()

    async def _drain(self) -> None:
        await self._service.draining.wait()
        if self._lanes:
            await asyncio.wait(self._lanes)

    async def _receive(self, inbox: Inbox) -> None:
        async for content in inbox:
            if not self._service.draining.is_set():
                await self._accept(content)

    async def _accept(self, content: bytes | str) -> None:
        lane = None

        def read(fields: Json) -> ResponseRequest:
            nonlocal lane
            lane = _Create.model_validate(fields).stream_id
            return ResponseRequest.read({name: fields[name] for name in fields if name not in _Create.model_fields})

        async def send(event: Json) -> None:
            await self._socket.send_text(encode(event if lane is None else event | {"stream_id": lane}))

        try:
            asked = await self._service.json_bodies.read(event_body(content, self._service), read)
        except (ApiError, ValidationError) as error:
            await send(_error_event(ApiError.of(error)))
            return
        earlier = [task for task, its_lane in self._lanes.items() if its_lane == lane][-1:]
        task = asyncio.ensure_future(self._respond(asked, earlier, send))
        self._lanes[task] = lane
        task.add_done_callback(self._lanes.pop)
        if len(self._lanes) >= self._service.limits.max_choices:
            await asyncio.wait(self._lanes, return_when=asyncio.FIRST_COMPLETED)

    async def _respond(
        self, asked: ResponseRequest, earlier: list[asyncio.Task[None]], send: Callable[[Json], Awaitable[None]]
    ) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # Starlette's, for a socket that is closed
            try:
                async with contextlib.AsyncExitStack() as cleanup:
                    cleanup.enter_context(self._service.text_queue.place())
                    if earlier:
                        await asyncio.wait(earlier)
                    async for event in (await _start(self._service, self._memory, asked, cleanup)).events():
                        await send(event)
                        await asyncio.sleep(0)
            except WebSocketDisconnect:
                raise
            except Exception as error:
                await send(_error_event(ApiError.of(error)))
