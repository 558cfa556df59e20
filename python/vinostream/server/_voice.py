"""Speech from text, sent as it is made."""

import asyncio
import base64
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from .. import Speech, Stream, Text2SpeechPipeline
from .._voice.encoding import FORMATS, Encoder
from ._errors import ApiError, checking_input
from ._events import EventStream, Json
from ._fields import Fields, ignore
from ._served import Served, hosted_kind
from ._service import Cleanup, TheService

router = APIRouter()

PATH = "/v1/audio/speech"
_OPENAI_VOICES = frozenset(
    ["alloy", "ash", "ballad", "cedar", "coral", "echo", "fable", "marin", "nova", "onyx", "sage", "shimmer", "verse"]
)


class _CustomVoice(BaseModel):
    id: str


class _SpeechRequest(Fields):
    input: Annotated[str, Field(min_length=1)]
    model: str | None = None
    voice: str | _CustomVoice | None = None
    instructions: str | None = None
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = 1.0
    stream_format: Literal["audio", "sse"] = "audio"
    seed: Annotated[int, Field(ge=0, lt=2**64)] = 0


def _read(fields: Json) -> _SpeechRequest:
    return _SpeechRequest.model_validate({name: value for name, value in fields.items() if value is not None})


def speaker_options(model: Served[Text2SpeechPipeline], voice: str | None) -> dict[str, Any]:
    """A request's `voice` is one of the speakers. OpenAI's names and the model's own stand for the default."""
    speakers = model.pipeline.speakers
    if voice in speakers:
        return {"speaker": voice}
    if voice in _OPENAI_VOICES and (namesakes := [name for name in speakers if name[2:] == f"_{voice}"]):
        return {"speaker": namesakes[0]}  # Kokoro has af_alloy, am_onyx and more
    if not voice or voice in _OPENAI_VOICES or model.has_name(voice) or hosted_kind(voice) == "voice":
        return {}
    choices = ", ".join(map(repr, [model.name, *speakers[:8]]))
    raise ApiError(400, f"there is no voice {voice[:200]!r}: give {choices} or one of OpenAI's names", param="voice")


@router.post(PATH)
async def speak(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    asked = await service.json_bodies.read(await request.body(), _read)
    voice = asked.voice.id if isinstance(asked.voice, _CustomVoice) else asked.voice
    model = service.voice_model(asked.model, voice)
    service.check_spoken_size(len(asked.input), "input")
    if asked.instructions:
        ignore("a voice's instructions field", "a speaker has one manner of speaking, and only its speed can change")
    await service.models.hold(cleanup, model)
    speaker = speaker_options(model, voice)
    with checking_input({"speed": "speed"}):
        items = model.pipeline.stream(asked.input, speed=asked.speed, rng_seed=asked.seed, **speaker)
    cleanup.callback(items.cancel)

    chunks = _encoded(items, Encoder(asked.response_format, model.pipeline.sample_rate))
    if asked.stream_format == "sse":
        return EventStream(_events(chunks, items))
    media_type = FORMATS[asked.response_format].media_type
    return StreamingResponse(chunks, media_type=media_type, headers={"X-Accel-Buffering": "no"})


async def _encoded(items: Stream[Speech, Speech], encoder: Encoder) -> AsyncIterator[bytes]:
    async for item in items:
        if data := await asyncio.to_thread(encoder.encode, item.samples):
            yield data
    if data := encoder.finish():
        yield data


async def _events(chunks: AsyncIterator[bytes], items: Stream[Speech, Speech]) -> AsyncIterator[Json]:
    async for data in chunks:
        yield {"type": "speech.audio.delta", "audio": base64.b64encode(data).decode()}
    speech = await asyncio.to_thread(items.result)
    read, made = speech.perf_metrics.num_input_tokens, speech.perf_metrics.num_generated_tokens
    yield {
        "type": "speech.audio.done",
        "usage": {"input_tokens": read, "output_tokens": made, "total_tokens": read + made},
        "words": [{"word": word.text, "start": word.start, "end": word.end} for word in speech.words],
    }
