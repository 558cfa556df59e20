"""Writes a transcript in another format, as `vinostream convert` does. The page's downloads come from here."""

import asyncio
import io
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from .. import Transcript
from .._streaming.slow_work import offload
from .._transcript.limits import CUE_OPTIONS, CueLimits
from ._errors import checking_input
from ._fields import Fields
from ._service import Service, TheService

router = APIRouter()

_MEDIA_TYPES = {"json": "application/json", "vtt": "text/vtt"}
_turn = asyncio.Lock()  # the work holds the GIL, so two at once would only take twice the memory


class CueOptions(Fields):
    max_line_width: int | None = None
    max_lines: int | None = None
    min_duration: float | None = None
    max_duration: float | None = None
    max_cps: float | None = None
    min_gap: float | None = None
    fps: float | None = None

    def cue_limits(self) -> dict[str, Any]:
        """Raises `ValueError`."""
        limits = self.model_dump(include=set(CUE_OPTIONS))
        CueLimits.of(**limits)
        return limits


class _Options(CueOptions):
    format: Literal["txt", "srt", "vtt", "ass", "tsv", "json", "md", "rttm"]
    name: str = "audio"


@router.post("/v1/transcripts/convert")
async def convert(request: Request, service: TheService) -> Response:
    asked, body = _Options.model_validate(dict(request.query_params)), await request.body()
    async with _turn:
        with checking_input({name: name for name in CUE_OPTIONS}):
            content = await offload(_convert, body, asked, service)
    return Response(content, media_type=_MEDIA_TYPES.get(asked.format, "text/plain"))


def _convert(body: bytes, asked: _Options, service: Service) -> str:
    file = io.BytesIO(body)
    file.name = asked.name[:255]
    transcript = Transcript.load(file)
    service.check_prompt_size(sum(len(segment.text) for segment in transcript.segments), "the transcript")
    return transcript.render(asked.format, file_id=file.name, **asked.cue_limits())
