"""A live transcriber as a WebSocket uses it."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import LiveTranscriber
from .._streaming.slow_work import offload
from ._errors import checking_input
from ._service import Service
from ._speech_options import SpeechOptions


class Feeder:
    """`feed` waits while the transcriber is far behind. That slows its client down, and holds no shared thread."""

    def __init__(self, events: LiveTranscriber, holding: contextlib.ExitStack) -> None:
        self.events, self._holding = events, holding
        self._thread = ThreadPoolExecutor(1)

    @classmethod
    async def open(cls, service: Service, asked: SpeechOptions, **live_options: Any) -> "Feeder":
        """It may have a model to download."""
        model = service.speech_model(asked.model)
        with contextlib.ExitStack() as holding, checking_input(asked.field_names()):
            await service.models.hold(holding, model, is_session=True)
            return cls(await offload(model.pipeline.live, **live_options, **asked.keywords(service)), holding.pop_all())

    async def feed(self, pcm: bytes) -> None:
        await asyncio.wrap_future(self._thread.submit(self.events.feed, pcm))

    async def finish(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self.events.finish))

    def close(self) -> None:
        self.events.close()
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._holding.close()
