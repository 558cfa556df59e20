"""Transcriptions and translations of uploaded files."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, field_validator
from starlette.datastructures import UploadFile

from .. import Segment, Stream, Transcript, _core
from ._errors import ApiError, checking_input, unsupported
from ._events import Json, event_stream
from ._service import Cleanup, Service, TheService

router = APIRouter()

_RAW_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
_LISTS = ("timestamp_granularities", "include")


class SpeechOptions(BaseModel):
    """What files and live sessions share. Every value arrives as a string, and is converted here."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: str | None = None
    language: str | None = None
    prompt: str | None = None
    hotwords: str | None = None

    def keywords(self, service: Service) -> dict[str, Any]:
        service.check_prompt_size(len(self.prompt or "") + len(self.hotwords or ""), "prompt")
        given = {"language": self.language, "initial_prompt": self.prompt, "hotwords": self.hotwords}
        return {name: value for name, value in given.items() if value}


class _FileOptions(SpeechOptions):
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = []
    include: list[Literal["srt", "vtt"]] = []
    stream: bool = False
    temperature: Annotated[float, Field(ge=0)] = 0
    num_beams: Annotated[int, Field(ge=1)] = 1
    chunking_strategy: Literal["auto"] = "auto"
    user: str | None = None

    @field_validator("include", mode="before")
    @classmethod
    def _no_logprobs(cls, values: list[Any]) -> list[Any]:
        if "logprobs" in values:
            raise unsupported("include[]=logprobs", "verbose_json has the probabilities of segments and words")
        return values

    def keywords(self, service: Service) -> dict[str, Any]:
        service.check_choices(self.num_beams, "num_beams")
        keywords = super().keywords(service) | {"num_beams": self.num_beams}
        if self.temperature:  # OpenAI's 0 means "raise it as needed", which is what the library does by default
            keywords["temperature"] = self.temperature
        if "word" in self.timestamp_granularities:
            if self.response_format != "verbose_json":
                raise ApiError(400, "word times need the format verbose_json", param="timestamp_granularities")
            keywords["word_timestamps"] = True
        return keywords


@router.post("/v1/audio/transcriptions")
async def transcribe(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    return await _respond("transcribe", request, service, cleanup)


@router.post("/v1/audio/translations")
async def translate(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    return await _respond("translate", request, service, cleanup)


async def _respond(task: str, request: Request, service: Service, cleanup: contextlib.AsyncExitStack) -> Response:
    form = await cleanup.enter_async_context(request.form(max_files=1, max_fields=32))  # spills to disk at 1 MB
    upload = form.get("file")
    if not isinstance(upload, UploadFile):
        raise ApiError(400, "file must be an uploaded file, in a multipart form", param="file")
    asked = _FileOptions.model_validate(_fields(form.multi_items()))
    pipeline, keywords = service.speech_model(asked.model).pipeline, asked.keywords(service)

    # The library gets the bytes and not the name, which says nothing about the format.
    if asked.stream:
        with checking_input():
            segments = await asyncio.to_thread(pipeline.stream, upload.file, task=task, **keywords)
        cleanup.callback(segments.cancel)
        return event_stream(_events(segments, task, asked, service))
    with checking_input():
        handle = await asyncio.to_thread(pipeline.submit, upload.file, task=task, **keywords)
    cleanup.callback(handle.cancel)
    transcript = await handle
    service.metrics.audio_seconds.inc(transcript.duration)
    if asked.response_format not in _RAW_TYPES:
        usage = {"type": "duration", "seconds": transcript.duration}
        return JSONResponse(_json(transcript, task, asked) | {"usage": usage})
    is_text = asked.response_format == "text"
    body = transcript.text.strip() + "\n" if is_text else transcript.render(asked.response_format)
    return Response(body, media_type=_RAW_TYPES[asked.response_format])


def _fields(items: Iterable[tuple[str, Any]]) -> Json:
    fields: Json = {}
    for name, value in items:
        if name.removesuffix("[]") in _LISTS:
            fields.setdefault(name.removesuffix("[]"), []).append(value)
        elif name != "file" and value != "":
            fields[name] = value
    return fields


async def _events(
    segments: Stream[Segment, Transcript], task: str, asked: _FileOptions, service: Service
) -> AsyncIterator[Json]:
    text, held = "", ""
    async for segment in segments:
        # The deltas must join to the final text, which has no space at either end.
        piece = held + segment.text if text else segment.text.lstrip()
        delta = piece.rstrip()
        text, held = text + delta, piece[len(delta) :]
        if delta:
            yield {"type": "transcript.text.delta", "delta": delta, "start": segment.start, "end": segment.end}
    transcript = await asyncio.to_thread(segments.result)
    service.metrics.audio_seconds.inc(transcript.duration)
    yield {"type": "transcript.text.done", "duration": transcript.duration, **_json(transcript, task, asked)}


def _json(transcript: Transcript, task: str, asked: _FileOptions) -> Json:
    body: Json = {"text": transcript.text.strip()}
    body |= {
        name: transcript.render(name) for name in ("srt", "vtt") if name in (*asked.include, asked.response_format)
    }
    if transcript.warnings:
        body["warnings"] = transcript.warnings
    if asked.response_format == "verbose_json":
        language = "en" if task == "translate" else transcript.language  # OpenAI gives that of the text
        body |= {"task": task, "language": _core.language_name(language) if language else ""}
        body |= {"duration": transcript.duration, "segments": [_segment(*s) for s in enumerate(transcript.segments)]}
    if "word" in asked.timestamp_granularities:
        body["words"] = [
            {"word": word.text.strip(), "start": word.start, "end": word.end, "probability": word.probability}
            for segment in transcript.segments
            for word in segment.words
        ]
    return body


def _segment(number: int, segment: Segment) -> Json:
    names = ("start", "end", "text", "tokens", "temperature", "avg_logprob", "compression_ratio", "no_speech_prob")
    return {"id": number, "seek": round(segment.start * 100), **{name: getattr(segment, name) for name in names}}
