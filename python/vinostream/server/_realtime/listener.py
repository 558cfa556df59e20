"""The input audio buffer. It is transcribed as it arrives, so a commit finds most of the work done."""

import asyncio
import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import av
import numpy as np

from ... import LiveEvent, LiveTranscriber
from ..._conversation.conversation import SHORT_PAUSE, Conversation
from ..._conversation.history import Item
from ..._voice.encoding import FORMATS
from .._errors import ApiError, checking_input
from .._service import Service
from .settings import AudioFormat, AudioInput

_FIELDS = {"language": "language", "initial_prompt": "prompt", "hotwords": "keywords"}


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
        self._input = AudioInput()
        self._live: tuple[LiveTranscriber, asyncio.Task[None]] | None = None
        self._finds_turns = True
        self._buffer_start = 0.0
        # `feed` waits while the transcriber is far behind. That slows this client down, and must hold no shared thread.
        self._feeder = ThreadPoolExecutor(1)

    async def configure(self, input: AudioInput) -> None:
        """Audio that has arrived is transcribed by the settings that it was sent under."""
        if input != self._input:
            if input.transcription:
                (await self._open(input)).close()  # refuses what the model cannot honour
            if self._recognition(input) != self._recognition(self._input):
                await self.finish()
            self._input = input

    async def append(self, data: bytes) -> None:
        if self._live is None:
            live, self._finds_turns = await self._open(self._input), self._input.turn_detection is not None
            self._live = live, asyncio.create_task(self._read(live, self.seconds))
        pcm = to_pcm(data, self._input.format)
        self.seconds += len(pcm) / 2 / self._input.format.sample_rate
        await asyncio.wrap_future(self._feeder.submit(self._live[0].feed, pcm))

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
            await asyncio.wrap_future(self._feeder.submit(live[0].finish))
            await asyncio.wait([live[1]])
            self._live = None

    async def transcribe(self, data: bytes) -> tuple[str, float]:
        """The text and the seconds of an item's own audio."""
        format, asr = self._input.format, self._service.speech_model(None).pipeline
        pcm = to_pcm(data, format)
        samples, options = np.frombuffer(pcm, "<i2", len(pcm) // 2), self._input.recognition_options(self._service)
        handle = await asyncio.to_thread(asr.submit, samples, sample_rate=format.sample_rate, **options)
        return (await handle).text.strip(), len(samples) / format.sample_rate

    def close(self) -> None:
        self.clear()
        self._feeder.shutdown(wait=False, cancel_futures=True)

    def _recognition(self, input: AudioInput) -> tuple[object, ...]:
        return (
            input.format,
            input.recognition_options(self._service),
            input.turn_detection and input.turn_detection.pause,
        )

    async def _open(self, input: AudioInput) -> LiveTranscriber:
        asr = self._service.speech_model(input.transcription.model if input.transcription else None).pipeline
        options = input.recognition_options(self._service)
        if input.turn_detection:
            options |= {"end_of_turn_pause": input.turn_detection.pause, "short_pause": SHORT_PAUSE}
        with checking_input(_FIELDS):  # on a thread, because the pipeline may have a model to load
            return await asyncio.to_thread(asr.live, input.format.sample_rate, **options)

    async def _read(self, live: LiveTranscriber, start: float) -> None:
        try:
            async for event in live:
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
