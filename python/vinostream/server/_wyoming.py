"""Recognition and the voice for Home Assistant, in the Wyoming protocol: events over plain TCP, with no key."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Iterator

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.ping import Ping, Pong
from wyoming.tts import SynthesizeChunk, SynthesizeStart, SynthesizeStopped, SynthesizeVoice

from .. import Speech, Stream, TextFeed
from .._audio.pcm import check_sample_rate
from .._streaming.slow_work import offload
from .._voice.encoding import to_pcm16
from ._connections import limit_stalled_writes
from ._discovery import announce
from ._errors import ApiError, checking_input, log, shutting_down, unsupported
from ._service import Queue, Service
from ._voice import speaker_options
from ._wyoming_info import Describer

_MAX_EVENT_BYTES = 4 << 20
_MAX_AUDIO_BYTES = 32 << 20  # a quarter of an hour at 16 kHz


class WyomingServer:
    def __init__(self, service: Service, listener: socket.socket) -> None:
        self._service, self._listener = service, listener
        self._info = Describer(service)
        self._places = Queue(service.limits.max_requests, "Wyoming connections")
        self._connections: dict[asyncio.Future[None], _Connection] = {}

    async def start(self) -> None:
        limit_stalled_writes(self._listener, self._service.limits.read_timeout)
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(
            lambda: asyncio.StreamReaderProtocol(_BoundedReader(), self._serve), sock=self._listener
        )
        log.info("serving Wyoming on port %d", self._listener.getsockname()[1])
        self._announcement = contextlib.AsyncExitStack()
        self._announcing = asyncio.ensure_future(announce(self._listener, self._announcement))

    async def close(self) -> None:
        self._server.close()
        self._announcing.cancel()
        await self._announcement.aclose()

    def is_busy(self) -> bool:
        """Once time is up, idle connections count too, until they have closed."""
        return any(each.is_busy() or self._service.out_of_time.is_set() for each in self._connections.values())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(self._service, self._info, reader, writer)
        work = asyncio.ensure_future(connection.run(self._places))
        late = asyncio.ensure_future(self._service.out_of_time.wait())
        self._connections[work] = connection
        try:
            await asyncio.wait([work, late], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise shutting_down()
            work.result()
        except (OSError, EOFError):
            pass  # the client has left
        except Exception as error:
            with contextlib.suppress(OSError):
                await connection.report(error)
        finally:
            work.cancel()
            late.cancel()
            del self._connections[work]
            writer.close()


class _BoundedReader(asyncio.StreamReader):
    """An event states its own length, which the library would otherwise believe."""

    async def readexactly(self, n: int) -> bytes:
        if n > _MAX_EVENT_BYTES:
            raise ApiError(413, f"an event is over the limit of {_MAX_EVENT_BYTES} bytes", code="request_too_large")
        return await super().readexactly(n)


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ApiError(400, f"{what} lacks the field {error}") from None
    except (TypeError, AttributeError, ValueError, RecursionError) as error:
        raise ApiError(400, f"{what} is malformed: {error}") from None


class _Connection:
    """A refusal gives one `error` event. The rest of that request is skipped, and the connection goes on."""

    def __init__(
        self, service: Service, info: Describer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._service, self._info, self._reader, self._writer = service, info, reader, writer
        self._request = contextlib.ExitStack()
        self._refused = ""
        self._asked = Transcribe()
        self._audio: bytearray | None = None
        self._audio_format = (0, 0, 0)
        self._feed: TextFeed | None = None
        self._characters = 0
        self._speaking: asyncio.Future[None] | None = None

    def is_busy(self) -> bool:
        return self._audio is not None or self._speaking is not None

    async def run(self, places: Queue) -> None:
        handlers: dict[str, Callable[[Event], Awaitable[None]]] = {
            "describe": self._describe,
            "ping": lambda event: self._send(Pong(Ping.from_event(event).text)),
            "transcribe": self._transcribe,
            "audio-start": self._audio_start,
            "audio-chunk": self._audio_chunk,
            "audio-stop": self._audio_stop,
            "synthesize": self._synthesize,
            "synthesize-start": self._synthesize_start,
            "synthesize-chunk": self._synthesize_chunk,
            "synthesize-stop": self._synthesize_stop,
        }
        with places.place(), self._request:
            while event := await self._read():
                if event.type not in handlers:
                    continue  # as the protocol asks
                subject, _, part = event.type.partition("-")
                if subject == self._refused:
                    self._refused = "" if part in ("start", "stop") else subject
                    if part != "start":
                        continue
                try:
                    with _reading(f"the event {event.type}"):
                        await handlers[event.type](event)
                except ApiError as error:
                    self._refused = subject if part in ("start", "chunk") else ""
                    self._end_request()
                    await self.report(error)

    async def report(self, error: Exception) -> None:
        failure = ApiError.of(error)
        log.info("wyoming %d", failure.status)
        await self._send(Error(str(failure)[:1000], failure.code))

    async def _read(self) -> Event | None:
        timeout = self._service.limits.read_timeout
        try:
            with _reading("an event"):
                event = await asyncio.wait_for(async_read_event(self._reader), timeout)
        except asyncio.TimeoutError:
            raise ApiError(408, f"no event came for {timeout:g} s") from None
        if not (isinstance(event.type, str) if event else self._reader.at_eof()):
            raise ApiError(400, "this port speaks the Wyoming protocol, whose events begin with a line of JSON")
        return event

    async def _send(self, event: Eventable) -> None:
        await async_write_event(event.event(), self._writer)

    async def _describe(self, _: Event) -> None:
        await self._send(await self._info.describe())

    def _end_request(self) -> None:
        self._request.close()
        self._asked, self._audio, self._feed, self._speaking = Transcribe(), None, None, None

    # Recognition. The client finds the end of the speech, so all of it is transcribed at once, as a file is.

    async def _transcribe(self, event: Event) -> None:
        self._end_request()
        self._asked = Transcribe.from_event(event)

    async def _audio_start(self, event: Event) -> None:
        start, asked = AudioStart.from_event(event), self._asked
        self._end_request()
        self._service.speech_model(asked.name)
        if start.width not in (2, 3, 4) or start.channels not in range(1, 9):
            raise ApiError(400, "the audio must have samples of 2 to 4 bytes, and 1 to 8 channels")
        self._request.enter_context(self._service.live_sessions.place())
        self._asked, self._audio = asked, bytearray()
        self._audio_format = check_sample_rate(start.rate), start.width, start.channels

    async def _audio_chunk(self, event: Event) -> None:
        chunk = AudioChunk.from_event(event)
        if self._audio is None:
            await self._audio_start(event)
        assert self._audio is not None
        if (chunk.rate, chunk.width, chunk.channels) != self._audio_format:
            raise ApiError(400, "the audio's rate, width or channels changed after audio-start")
        if len(self._audio) + len(chunk.audio) > _MAX_AUDIO_BYTES:
            raise ApiError(413, f"the audio is over the limit of {_MAX_AUDIO_BYTES} bytes", code="request_too_large")
        self._audio += chunk.audio

    async def _audio_stop(self, _: Event) -> None:
        if self._audio is None:
            raise ApiError(400, "audio-stop came before audio-start")
        asked, (rate, width, channels) = self._asked, self._audio_format
        frames = np.frombuffer(self._audio, np.uint8, len(self._audio) // (width * channels) * width * channels)
        samples = frames.reshape(-1, width)[:, -2:].copy().view("<i2").reshape(-1, channels)  # the top 16 bits
        hotwords = ", ".join([*(asked.transcript_names or ()), *(asked.transcript_terms or ())])
        self._service.check_prompt_size(len(hotwords), "transcript_names")
        options = {name: value for name, value in [("language", asked.language), ("hotwords", hotwords)] if value}
        await self._service.models.hold(self._request, model := self._service.speech_model(asked.name))
        with checking_input({}):
            handle = await offload(model.pipeline.submit, samples, None, sample_rate=rate, **options)
        self._request.callback(handle.cancel)
        transcript = await handle
        self._service.metrics.audio_seconds.inc(transcript.duration)
        await self._send(Transcript(transcript.text.strip(), language=transcript.language))
        self._end_request()

    # The voice.

    async def _synthesize(self, event: Event) -> None:
        if self._feed:
            return  # a client that streams its text also sends all of it, for older servers
        await self._synthesize_start(event)
        await self._synthesize_chunk(event)
        await self._finish_speaking()

    async def _synthesize_start(self, event: Event) -> None:
        asked = SynthesizeStart.from_event(event)
        self._end_request()
        voice = asked.voice or SynthesizeVoice()
        await self._service.models.hold(self._request, model := self._service.voice_model(None, voice.name))
        if asked.text_format not in (None, "text"):
            raise unsupported("text_format", "the voice reads plain text and Markdown")
        options = speaker_options(model, voice.name) | speaker_options(model, voice.speaker)
        self._request.enter_context(self._service.voice_queue.place())
        self._feed, self._characters = TextFeed(), 0
        items = self._request.enter_context(model.pipeline.stream(self._feed, **options))
        self._speaking = asyncio.ensure_future(self._send_speech(items, model.pipeline.sample_rate))
        self._request.callback(self._speaking.cancel)

    async def _synthesize_chunk(self, event: Event) -> None:
        if not self._feed:
            raise ApiError(400, "synthesize-chunk came before synthesize-start")
        text = SynthesizeChunk.from_event(event).text
        self._characters += len(text)
        self._service.check_spoken_size(self._characters, "the text")
        self._feed.write(text)

    async def _synthesize_stop(self, _: Event) -> None:
        await self._finish_speaking()
        await self._send(SynthesizeStopped())

    async def _finish_speaking(self) -> None:
        if not self._feed or not self._speaking:
            raise ApiError(400, "synthesize-stop came before synthesize-start")
        self._feed.close()
        await self._speaking
        self._end_request()

    async def _send_speech(self, items: Stream[Speech, Speech], rate: int) -> None:
        await self._send(AudioStart(rate, 2, 1))
        async for item in items:
            if len(item.samples):
                await self._send(AudioChunk(rate, 2, 1, to_pcm16(item.samples).tobytes(), round(item.start * 1000)))
        await self._send(AudioStop())
