"""What the routes share: the loaded models, the queues and the metrics."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends
from starlette.requests import HTTPConnection

from .. import ASRPipeline, Text2SpeechPipeline
from .._hub.child_process import download_interruptibly
from .._text.llm import ChatPipeline
from ._bodies import JsonBodies
from ._errors import ApiError
from ._metrics import Metrics
from ._settings import Access, Limits
from ._store import Store
from ._template_hints import TemplateHints

PipelineT = TypeVar("PipelineT")

_OPENAI_SPEECH = re.compile(r"whisper-1|gpt-[\w.-]*(transcribe|whisper)[\w.-]*")
_OPENAI_VOICE = re.compile(r"tts-1[\w-]*|gpt-[\w.-]*tts[\w.-]*")
_OPENAI_TEXT = re.compile(r"(chat)?gpt-[^/]*|o\d(-[\w.-]*)?")
_SECRETS_MB = 16
_LONGEST_LIVE_LAG = 0.8  # words are then stable after about 2 s


class ServedASRPipeline(ASRPipeline):
    """A download ends when the last client that waits for it has left."""

    _download = staticmethod(download_interruptibly)


@dataclass
class Loaded(Generic[PipelineT]):
    name: str
    pipeline: PipelineT
    aliases: tuple[str, ...] = ()

    def answers_to(self, name: str | None) -> bool:
        """OpenAI's own names stand for the loaded model, so that a client needs no change but its `base_url`."""
        if not name or any(name in (own, PurePath(own).name) for own in (self.name, *self.aliases)):
            return True
        if isinstance(self.pipeline, Text2SpeechPipeline):
            return bool(_OPENAI_VOICE.fullmatch(name[:200]))
        if isinstance(self.pipeline, ASRPipeline):
            return bool(_OPENAI_SPEECH.fullmatch(name[:200]))
        return is_openai_text_model(name)


def is_openai_text_model(name: str) -> bool:
    kinds = [bool(pattern.fullmatch(name[:200])) for pattern in (_OPENAI_TEXT, _OPENAI_SPEECH, _OPENAI_VOICE)]
    return kinds == [True, False, False]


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

    def __init__(self, size: int, asr: Loaded[ASRPipeline] | None) -> None:
        super().__init__(size, "live sessions")
        self._asr = asr

    def _require_room(self) -> None:
        super()._require_room()
        if self._asr and (lag := self._asr.pipeline.get_metrics().live_lag) > _LONGEST_LIVE_LAG:
            message = f"the server is full: its CPU is {lag:.1f} s behind the live sessions that it has"
            raise ApiError(429, message, code="queue_full")


class Service:
    def __init__(
        self,
        llm: Loaded[ChatPipeline] | None,
        asr: Loaded[ASRPipeline] | None,
        access: Access,
        limits: Limits,
        voice: Loaded[Text2SpeechPipeline] | None = None,
    ) -> None:
        self.llm, self.asr, self.access, self.limits = llm, asr, access, limits
        self.voice = voice
        self.models: list[Loaded[Any]] = [model for model in (llm, asr, voice) if model]
        self.text_queue = Queue(limits.max_requests, "text requests")
        self.speech_queue = Queue(limits.max_requests, "speech requests")
        self.voice_queue = Queue(limits.max_requests, "requests to the voice")
        self.live_sessions = LiveSessions(limits.max_live_sessions, asr)
        self.response_sockets = Queue(limits.max_requests, "WebSockets for responses")
        self.responses, self.client_secrets = (
            Store(limits.max_stored_mb),
            Store(max(_SECRETS_MB, 2 * limits.max_json_mb)),
        )
        self.template_hints = TemplateHints(llm.pipeline.get_tokenizer() if llm else None)
        self.metrics = Metrics({model.name: model.pipeline.get_metrics for model in self.models})
        self.json_bodies = JsonBodies(limits.max_prompt_chars)
        self.draining, self.out_of_time = asyncio.Event(), asyncio.Event()
        self.started = int(time.time())

    def text_model(self, name: str | None) -> Loaded[ChatPipeline]:
        return _find(self.llm, name, "--llm")

    def speech_model(self, name: str | None) -> Loaded[ASRPipeline]:
        return _find(self.asr, name, "--asr")

    def voice_model(self, name: str | None) -> Loaded[Text2SpeechPipeline]:
        return _find(self.voice, name, "--voice")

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


def _find(model: Loaded[PipelineT] | None, name: str | None, option: str) -> Loaded[PipelineT]:
    """A request's model name is only ever compared. Nothing is loaded for it."""
    if model is not None and model.answers_to(name):
        return model
    reason = f"this route serves {model.name!r}" if model else f"the server was started without {option}"
    missing = f"no model named {name[:200]!r}" if name else "no model for this route"
    raise ApiError(404, f"{missing} is loaded: {reason}", param="model", code="model_not_found")


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _cleanup() -> AsyncIterator[contextlib.AsyncExitStack]:
    async with contextlib.AsyncExitStack() as stack:
        yield stack


TheService = Annotated[Service, Depends(_service)]
#: Unwinds when the response has ended, however it ended, and even if a stream's generator never started.
Cleanup = Annotated[contextlib.AsyncExitStack, Depends(_cleanup)]
