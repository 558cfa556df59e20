"""Transcriptions and translations of uploaded files."""

import contextlib
import math
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.datastructures import UploadFile

from .. import Segment, Stream, Transcript, _core
from .._streaming.slow_work import offload
from . import _transcripts
from ._diarized import DiarizedSegments, known_speakers
from ._errors import ApiError, checking_input
from ._events import EventStream, Json
from ._service import Cleanup, Service, TheService
from ._speech_options import SpeechOptions, read_fields

router = APIRouter()
router.include_router(_transcripts.router)
Started = TypeVar("Started")

_LONGEST_FIELD = 3 << 20  # ten seconds of a known speaker, as stereo WAV at 48 kHz in base64
_RAW_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt", "ass": "text/plain"}


class _FileOptions(SpeechOptions, _transcripts.CueOptions):
    response_format: Literal["json", "text", "srt", "vtt", "ass", "verbose_json", "diarized_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = Field(default=[])
    include: list[Literal["srt", "vtt", "ass", "logprobs", "words"]] = Field(default=[])
    stream: bool = False
    temperature: Annotated[float, Field(ge=0)] = 0
    num_beams: Annotated[int, Field(ge=1)] = 1
    chunking_strategy: Literal["auto", "server_vad"] = "auto"  # both cut at pauses, as we always do
    user: str | None = None
    known_speaker_names: list[str] = Field(default=[])
    known_speaker_references: list[str] = Field(default=[])

    start: float | None = None
    end: float | None = None
    track: int | None = None
    channels: Annotated[int | str, Field(union_mode="left_to_right")] = "mix"
    style: Literal["verbatim", "clean"] = "verbatim"

    def keywords(self, service: Service) -> dict[str, Any]:
        service.check_choices(self.num_beams, "num_beams")
        keywords = super().keywords(service) | self.model_dump(
            include={"num_beams", "start", "end", "track", "channels", "style"}
        )
        # OpenAI's 0 means "raise it as needed", which is what the library does by default.
        if self.temperature and self._can_follow(service, "temperature", temperature=1.0):
            keywords["temperature"] = self.temperature
        if "word" in self.timestamp_granularities:
            if self.response_format != "verbose_json":
                raise ApiError(400, "word times need the format verbose_json", param="timestamp_granularities")
            keywords["word_timestamps"] = True
        if self.response_format == "diarized_json":
            keywords["diarize"] = True
        return keywords | {"known_speakers": known_speakers(self.known_speaker_names, self.known_speaker_references)}

    def field_names(self) -> dict[str, str]:
        return super().field_names() | {"known_speakers": "known_speaker_references"}

    def seconds_heard(self, transcript: Transcript) -> float:
        return transcript.duration - (self.start or 0)


class _NamedFile:
    """An upload under the client's name for it, which the library uses in its messages and for nothing else."""

    def __init__(self, upload: UploadFile) -> None:
        self._file, self.name = upload.file, (upload.filename or "file")[:255]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


@router.post("/v1/audio/transcriptions")
async def transcribe(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    return await _respond("transcribe", request, service, cleanup)


@router.post("/v1/audio/translations")
async def translate(request: Request, service: TheService, cleanup: Cleanup) -> Response:
    return await _respond("translate", request, service, cleanup)


@router.get("/v1/audio/languages")
async def languages(service: TheService, cleanup: Cleanup, model: str | None = None) -> Json:
    await service.models.hold(cleanup, recogniser := service.speech_model(model))
    codes = recogniser.pipeline.languages
    return {"object": "list", "data": [{"id": code, "name": _core.language_name(code)} for code in codes]}


async def _respond(task: str, request: Request, service: Service, cleanup: contextlib.AsyncExitStack) -> Response:
    no_file = ApiError(400, "file must be an uploaded file, in a multipart form", param="file")
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise no_file  # unread, because any other form would be held in memory
    with checking_input({}):
        reading = request.form(max_files=1, max_fields=256, max_part_size=_LONGEST_FIELD)
        form = await cleanup.enter_async_context(reading)  # the file spills to disk at 1 MB
    if not isinstance(upload := form.get("file"), UploadFile):
        raise no_file
    asked = _FileOptions.model_validate(read_fields(form.multi_items()))
    await service.models.hold(cleanup, model := service.speech_model(asked.model))
    pipeline, keywords = model.pipeline, asked.keywords(service)
    with checking_input(asked.field_names()):
        asked.cue_limits()  # refused now, and not after the work

    async def start(verb: Callable[..., Started]) -> Started:
        with checking_input(asked.field_names()):
            return await offload(verb, _NamedFile(upload), task=task, **keywords)

    if asked.stream:
        segments = await start(pipeline.stream)
        cleanup.callback(segments.cancel)
        return EventStream(_events(segments, task, asked, service))
    handle = await start(pipeline.submit)
    cleanup.callback(handle.cancel)
    transcript = await handle
    service.metrics.audio_seconds.inc(asked.seconds_heard(transcript))
    return await offload(_response, transcript, task, asked)  # hours of subtitles take a while


def _response(transcript: Transcript, task: str, asked: _FileOptions) -> Response:
    if asked.response_format not in _RAW_TYPES:
        usage = {"type": "duration", "seconds": asked.seconds_heard(transcript)}
        return JSONResponse(_json(transcript, task, asked) | {"usage": usage})
    if asked.response_format != "text":
        body = transcript.render(asked.response_format, **asked.cue_limits())
    else:
        body = transcript.render("txt") if transcript.speakers else transcript.text.strip() + "\n"
    return Response(body, media_type=_RAW_TYPES[asked.response_format])


async def _events(
    segments: Stream[Segment, Transcript], task: str, asked: _FileOptions, service: Service
) -> AsyncIterator[Json]:
    text, held, diarized = "", "", DiarizedSegments(asked.known_speaker_names)
    async for segment in segments:
        # The deltas must join to the final text, which has no space at either end.
        piece = held + segment.text if text else segment.text.lstrip()
        delta = piece.rstrip()
        text, held = text + delta, piece[len(delta) :]
        whole = diarized.next(segment) if asked.response_format == "diarized_json" else None
        if delta:
            about = {"segment_id": whole["id"]} if whole else _speaker(segment)
            if "words" in asked.include:
                about |= {"words": _words([segment]), "language": segment.language}
            yield {"type": "transcript.text.delta", "delta": delta, "start": segment.start, "end": segment.end, **about}
        if whole:
            yield whole
    transcript = await offload(segments.result)
    service.metrics.audio_seconds.inc(asked.seconds_heard(transcript))
    body = await offload(_json, transcript, task, asked)
    yield {"type": "transcript.text.done", "duration": transcript.duration, **body}


def _json(transcript: Transcript, task: str, asked: _FileOptions) -> Json:
    body: Json = {"text": transcript.text.strip()}
    body |= {
        name: transcript.render(name, **asked.cue_limits())
        for name in ("srt", "vtt", "ass")
        if name in (*asked.include, asked.response_format)
    }
    if "logprobs" in asked.include:  # of words, which mean the same for every model
        words = (word for segment in transcript.segments for word in segment._timed_words)
        body["logprobs"] = [
            {"token": word.text, "logprob": math.log(max(word.probability, 1e-30)), "bytes": list(word.text.encode())}
            for word in words
        ]
    if transcript.warnings:
        body["warnings"] = transcript.warnings
    if asked.response_format == "verbose_json":
        language = "en" if task == "translate" else transcript.language  # OpenAI gives that of the text
        body |= {"task": task, "language": _core.language_name(language) if language else ""}
        body |= {"duration": transcript.duration, "segments": [_segment(*s) for s in enumerate(transcript.segments)]}
    if asked.response_format == "diarized_json":
        segments = [*map(DiarizedSegments(asked.known_speaker_names).next, transcript.segments)]
        body |= {"task": task, "duration": transcript.duration, "segments": segments}
    if "words" in asked.include and not asked.stream:
        body["words"] = _words(transcript.segments)
    if "word" in asked.timestamp_granularities:
        body["words"] = [
            {"word": word.text.strip(), "start": word.start, "end": word.end, "probability": word.probability}
            | _speaker(segment)
            for segment in transcript.segments
            for word in segment.words
        ]
    return body


def _words(segments: Sequence[Segment]) -> list[Json]:
    """As the json format has them: their texts join to that of the segments."""
    return [
        {"start": word.start, "end": word.end, "text": word.text, "probability": round(word.probability, 4)}
        for segment in segments
        for word in segment._timed_words
    ]


def _segment(number: int, segment: Segment) -> Json:
    names = ("start", "end", "text", "tokens", "temperature", "avg_logprob", "compression_ratio", "no_speech_prob")
    fields = {name: getattr(segment, name) for name in (*names, "model")}
    return {"id": number, "seek": round(segment.start * 100), **fields, **_speaker(segment)}


def _speaker(segment: Segment) -> Json:
    return {"speaker": segment.speaker} if segment.speaker else {}
