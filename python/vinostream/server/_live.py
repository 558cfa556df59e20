"""Live captions over a WebSocket: 16-bit samples in, stable and tentative text out."""

import contextlib
import dataclasses
import json
from typing import Literal

from fastapi import APIRouter, WebSocket
from pydantic import ConfigDict

from ._errors import ApiError
from ._feeder import Feeder
from ._service import Service, TheService
from ._sockets import Inbox, run_together, serve_socket
from ._speech_options import SpeechOptions, read_fields

router = APIRouter()

PATH = "/v1/audio/live"


class _LiveOptions(SpeechOptions):
    """The route is our own, so an unknown field is a mistake, and `rate=8000` would garble all the text."""

    model_config = ConfigDict(extra="forbid")

    sample_rate: int = 16000
    task: Literal["transcribe", "translate"] = "transcribe"
    end_of_turn_pause: float | None = None


@router.websocket(PATH)
async def live(socket: WebSocket, service: TheService) -> None:
    async def session(inbox: Inbox) -> None:
        asked = _LiveOptions.model_validate(read_fields(socket.query_params.multi_items()))
        own = asked.model_dump(include={"sample_rate", "task", "end_of_turn_pause"}, exclude_none=True)
        with contextlib.closing(await Feeder.open(service, asked, **own)) as feeder:
            await _Session(socket, service, feeder).run(inbox)

    await serve_socket(socket, service, service.live_sessions, session, ApiError.body)


class _Session:
    def __init__(self, socket: WebSocket, service: Service, feeder: Feeder) -> None:
        self._socket, self._service, self._feeder = socket, service, feeder
        self._finished = False

    async def run(self, inbox: Inbox) -> None:
        """Ends once the last event is sent, or with the first failure in either direction."""
        await run_together(self._send_events(), self._receive(inbox), self._finish_on_drain())

    async def _send_events(self) -> None:
        async for event in self._feeder.events:
            await self._socket.send_json(dataclasses.asdict(event))

    async def _receive(self, inbox: Inbox) -> None:
        async for content in inbox:
            if self._finished:
                continue
            if isinstance(content, bytes):
                await self._feeder.feed(content)
            elif _is_finish(content):
                await self._finish()
            else:
                raise ApiError(400, 'send 16-bit samples as binary messages, and {"type": "finish"} as text at the end')

    async def _finish_on_drain(self) -> None:
        await self._service.draining.wait()
        await self._finish()

    async def _finish(self) -> None:
        if not self._finished:
            self._finished = True
            await self._feeder.finish()


def _is_finish(text: str) -> bool:
    try:
        return len(text) < 100 and json.loads(text) == {"type": "finish"}
    except ValueError:
        return False
