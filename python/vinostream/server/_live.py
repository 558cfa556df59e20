"""Live captions over a WebSocket: 16-bit samples in, stable and tentative text out."""

import asyncio
import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from .. import LiveTranscriber
from ._errors import ApiError, checking_input
from ._service import Service, TheService
from ._sockets import run_together, serve_socket
from ._speech import SpeechOptions, read_fields

router = APIRouter()

PATH = "/v1/audio/live"


class _LiveOptions(SpeechOptions):
    sample_rate: int = 16000
    task: Literal["transcribe", "translate"] = "transcribe"
    end_of_turn_pause: float | None = None


@router.websocket(PATH)
async def live(socket: WebSocket, service: TheService) -> None:
    async def session() -> None:
        with _open(socket, service) as transcriber:
            await _Session(socket, service, transcriber).run()

    await serve_socket(socket, service, session, ApiError.body)


def _open(socket: WebSocket, service: Service) -> LiveTranscriber:
    asked = _LiveOptions.model_validate(read_fields(socket.query_params.multi_items()))
    own = asked.model_dump(include={"sample_rate", "task", "end_of_turn_pause"}, exclude_none=True)
    with checking_input(asked.field_names()):
        return service.speech_model(asked.model).pipeline.live(**own, **asked.keywords(service))


class _Session:
    def __init__(self, socket: WebSocket, service: Service, transcriber: LiveTranscriber) -> None:
        self._socket, self._service, self._transcriber = socket, service, transcriber
        # `feed` waits while the transcriber is far behind. That slows this client down, and must hold no shared thread.
        self._feeder = ThreadPoolExecutor(1)
        self._finished = False

    async def run(self) -> None:
        """Ends once the last event is sent, or with the first failure in either direction."""
        try:
            await run_together(self._service, self._send_events(), self._receive(), self._finish_on_drain())
        finally:
            self._feeder.shutdown(wait=False, cancel_futures=True)

    async def _send_events(self) -> None:
        async for event in self._transcriber:
            await self._socket.send_json(dataclasses.asdict(event))

    async def _receive(self) -> None:
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            if self._finished:
                continue  # still read, so that a disconnect is noticed
            if message.get("bytes") is not None:
                await asyncio.wrap_future(self._feeder.submit(self._transcriber.feed, message["bytes"]))
            elif _is_finish(message["text"]):
                await self._finish()
            else:
                raise ApiError(400, 'send 16-bit samples as binary messages, and {"type": "finish"} as text at the end')
        raise WebSocketDisconnect

    async def _finish_on_drain(self) -> None:
        await self._service.draining.wait()
        await self._finish()

    async def _finish(self) -> None:
        if not self._finished:
            self._finished = True
            await asyncio.wrap_future(self._feeder.submit(self._transcriber.finish))


def _is_finish(text: str) -> bool:
    try:
        return len(text) < 100 and json.loads(text) == {"type": "finish"}
    except ValueError:
        return False
