"""What the routes share: the models, the queues and the metrics."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

from fastapi import Depends
from starlette.requests import HTTPConnection

from .. import ASRPipeline, Text2SpeechPipeline
from .._text.llm import ChatPipeline
from ._bodies import JsonBodies
from ._errors import ApiError
from ._metrics import Metrics
from ._models import Models
from ._served import Served
from ._settings import Access, Limits
from ._store import Store

_SECRETS_MB = 16
_LONGEST_LIVE_LAG = 0.8  # words are then stable after about 2 s


class Queue:
    """Counts what is in progress. The waiting itself is done in the engine's scheduler."""

    def __init__(self, size: int, of: str) -> None:
        self._size, self._of = size, of
        self.taken = 0

    def _require_room(self) -> None:
        if self.taken >= self._size:
            raise ApiError(429, f"the server is full: its limit of {self._of} is {self._size}", code="queue_full")

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        self._require_room()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class LiveSessions(Queue):
    """Also refuses a session for which the CPU has no time, since that would make all of them late."""

    def __init__(self, size: int, recognisers: list[Served[Any]]) -> None:
        super().__init__(size, "live sessions")
        self._recognisers = recognisers

    def _require_room(self) -> None:
        super()._require_room()
        lag = max((each.loaded.get_metrics().live_lag for each in self._recognisers if each.loaded), default=0)
        if lag > _LONGEST_LIVE_LAG:
            message = f"the server is full: its CPU is {lag:.1f} s behind the live sessions that it has"
            raise ApiError(429, message, code="queue_full")


class Service:
    def __init__(self, models: Models, access: Access, limits: Limits) -> None:
        self.models, self.access, self.limits = models, access, limits
        self.text_queue = Queue(limits.max_requests, "text requests")
        self.speech_queue = Queue(limits.max_requests, "speech requests")
        self.voice_queue = Queue(limits.max_requests, "requests to the voice")
        self.live_sessions = LiveSessions(limits.max_live_sessions, models.of("speech"))
        self.response_sockets = Queue(limits.max_requests, "WebSockets for responses")
        self.responses, self.client_secrets = (
            Store(limits.max_stored_mb),
            Store(max(_SECRETS_MB, 2 * limits.max_json_mb)),
        )
        self.metrics = Metrics(models)
        self.json_bodies = JsonBodies(limits.max_prompt_chars)
        self.draining, self.out_of_time = asyncio.Event(), asyncio.Event()
        self.started = int(time.time())

    # These only look a model up. Its pipeline is there for one who has called `models.hold`.

    def text_model(self, name: str | None) -> Served[ChatPipeline]:
        return self.models.find("text", name)

    def speech_model(self, name: str | None) -> Served[ASRPipeline]:
        return self.models.find("speech", name)

    def voice_model(self, name: str | None, voice: str | None = None) -> Served[Text2SpeechPipeline]:
        """Where a request names no model of ours, its `voice` may."""
        model = self.models.find("voice", name)
        return model if name and model.has_name(name) else self.models.named("voice", voice) or model

    def check_spoken_size(self, characters: int, param: str) -> None:
        if characters > self.limits.max_spoken_chars:
            message = f"{param} has {characters} characters, and the limit is {self.limits.max_spoken_chars}"
            raise ApiError(400, message, param=param, code="string_above_max_length")

    def check_prompt_size(self, characters: int, param: str) -> None:
        if characters > self.limits.max_prompt_chars:
            message = f"{param} has {characters} characters, and the limit is {self.limits.max_prompt_chars}"
            raise ApiError(400, message, param=param, code="context_length_exceeded")

    def check_choices(self, count: int, param: str) -> None:
        if count > self.limits.max_choices:
            message = f"the request needs {count} choices or beams, and the limit is {self.limits.max_choices}"
            raise ApiError(400, message, param=param)


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _cleanup() -> AsyncIterator[contextlib.AsyncExitStack]:
    async with contextlib.AsyncExitStack() as stack:
        yield stack


TheService = Annotated[Service, Depends(_service)]
#: Unwinds when the response has ended, however it ended, and even if a stream's generator never started.
Cleanup = Annotated[contextlib.AsyncExitStack, Depends(_cleanup)]
