"""The input audio buffer. It is transcribed as it arrives, so a commit finds most of the work done."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import av
import numpy as np

from ... import LiveEvent
from ..._conversation.conversation import Conversation
from ..._conversation.history import Item
from ..._streaming.slow_work import offload
from ..._voice.encoding import FORMATS
from .._errors import ApiError
from .._feeder import Feeder
from .._service import Service
from .._speech_options import SpeechOptions
from .settings import AudioFormat, AudioInput


def to_pcm(data: bytes, format: AudioFormat) -> bytes:
    if format.name == "pcm" or not data:
        return data
    codec: Any = av.CodecContext.create(FORMATS[format.name].codec, "r")
    codec.sample_rate, codec.layout = format.sample_rate, "mono"
    return b"".join(frame.to_ndarray().tobytes() for frame in codec.decode(av.Packet(data)))


class Listener:
    def __init__(self, service: Service, conversation: Conversation, fail: Callable[[Exception], None]) -> None:
        self.seconds = 0.0
        """All the audio of the session."""
        self._service, self._conversation, self._fail = service, conversation, fail
        self._input, self._only_transcribes = AudioInput(), False
        self._live: tuple[Feeder, asyncio.Task[None]] | None = None
        self._finds_turns = True
        self._buffer_start = 0.0

    async def configure(self, input: AudioInput, only_transcribes: bool) -> None:
        """Audio that has arrived is transcribed by the settings that it was sent under."""
        if input != self._input and input.transcription:
            (await self._open(input)).close()  # refuses what the model cannot honour
        if (self._recognition(input), only_transcribes) != (self._recognition(self._input), self._only_transcribes):
            await self.finish()
        self._input, self._only_transcribes = input, only_transcribes

    async def append(self, data: bytes) -> None:
        if self._live is None:
            live, self._finds_turns = await self._open(self._input), self._input.turn_detection is not None
            self._live = live, asyncio.create_task(self._read(live, self.seconds))
        pcm = to_pcm(data, self._input.format)
        self.seconds += len(pcm) / 2 / self._input.format.sample_rate
        await self._live[0].feed(pcm)

    async def commit(self) -> None:
        if self.seconds == self._buffer_start:
            raise ApiError(400, "the input audio buffer is empty", code="input_audio_buffer_commit_empty")
        self._finds_turns = False
        await self.finish()
        turn = self._conversation.turn or Item("user", is_spoken=True)
        turn.seconds, self._buffer_start = self.seconds - self._buffer_start, self.seconds
        self._conversation.commit(turn)

    def clear(self) -> None:
        if self._live is not None:
            self._live[0].close()
            self._live[1].cancel()
        self._live, self._buffer_start = None, self.seconds
        self._conversation.forget_turn()

    async def finish(self) -> None:
        """Waits for the text of all that has arrived."""
        if (live := self._live) is not None:
            await live[0].finish()
            await asyncio.wait([live[1]])
            live[0].close()
            self._live = None

    async def transcribe(self, data: bytes) -> tuple[str, float]:
        """The text and the seconds of an item's own audio."""
        format, asked = self._input.format, self._input.speech_options()
        pcm, model = to_pcm(data, format), self._service.speech_model(asked.model)
        samples = np.frombuffer(pcm, "<i2", len(pcm) // 2)
        with contextlib.ExitStack() as holding:
            await self._service.models.hold(holding, model)
            options = asked.keywords(self._service)
            handle = await offload(model.pipeline.submit, samples, sample_rate=format.sample_rate, **options)
            return (await handle).text.strip(), len(samples) / format.sample_rate

    def _recognition(self, input: AudioInput) -> tuple[SpeechOptions, dict[str, Any]]:
        live_options: dict[str, Any] = {"sample_rate": input.format.sample_rate}
        if input.turn_detection:
            live_options |= self._conversation.live_options(*input.turn_detection.pauses)
        if self._only_transcribes:  # and so writes down every speaker
            live_options |= {"turn_judge": None, "one_speaker": False}
        return input.speech_options(), live_options

    async def _open(self, input: AudioInput) -> Feeder:
        asked, live_options = self._recognition(input)
        return await Feeder.open(self._service, asked, **live_options)

    async def _read(self, live: Feeder, start: float) -> None:
        try:
            async for event in live.events:
                self._hear(dataclasses.replace(event, start=start + event.start, end=start + event.end))
        except Exception as error:
            self._fail(error)

    def _hear(self, event: LiveEvent) -> None:
        if not self._finds_turns:
            self._conversation.note(event)
            return
        self._conversation.hear(event)
        if event.speech_stopped:
            self._buffer_start = max(self._buffer_start, event.end)
