"""A live transcriber as a WebSocket uses it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import LiveTranscriber
from .._streaming.slow_work import offload
from ._errors import checking_input
from ._service import Service
from ._speech_options import SpeechOptions


class Feeder:
    """`feed` waits while the transcriber is far behind. That slows its client down, and holds no shared thread."""

    def __init__(self, events: LiveTranscriber) -> None:
        self.events = events
        self._thread = ThreadPoolExecutor(1)

    @classmethod
    async def open(cls, service: Service, asked: SpeechOptions, **live_options: Any) -> "Feeder":
        """It may have a model to download."""
        asr = service.speech_model(asked.model).pipeline
        with checking_input(asked.field_names()):
            return cls(await offload(asr.live, **live_options, **asked.keywords(service)))

    async def feed(self, pcm: bytes) -> None:
        await asyncio.wrap_future(self._thread.submit(self.events.feed, pcm))

    async def finish(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self.events.finish))

    def close(self) -> None:
        self.events.close()
        self._thread.shutdown(wait=False, cancel_futures=True)
