"""Short-lived stand-ins for the key, which a site's server gets for its pages. One opens only a Realtime session."""

import contextlib
import secrets
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from pydantic import Field
from pydantic_core import to_json

from ..._streaming.slow_work import offload
from .._access import SECRET_PREFIX
from .._events import Json
from .._fields import JsonFields
from .._service import TheService
from .settings import Settings

router = APIRouter()


class _Expiry(JsonFields):
    anchor: Literal["created_at"] = "created_at"
    seconds: Annotated[int, Field(ge=10, le=7200)] = 600


class _SecretRequest(JsonFields):
    expires_after: _Expiry = _Expiry()
    session: Json = Field(default={})


@router.post("/v1/realtime/client_secrets")
async def create_secret(request: Request, service: TheService) -> Json:
    asked = await service.json_bodies.read(await request.body() or b"{}", _SecretRequest.model_validate)
    intent = "transcription" if asked.session.get("type") == "transcription" else None
    settings = Settings.at_start(service, None, intent).updated(asked.session)
    if settings.type == "realtime":
        with contextlib.ExitStack() as holding:  # refused now, and not in the browser
            llm, tts = settings.models(service)
            await service.models.hold(holding, *(model for model in (llm, tts) if model))
            await offload(settings.reply_options, service, llm, tts)
    secret = SECRET_PREFIX + secrets.token_hex(24)
    service.client_secrets.put(secret, to_json(asked.session), asked.expires_after.seconds)
    expiry = int(time.time()) + asked.expires_after.seconds
    return {"value": secret, "expires_at": expiry, "session": settings.describe()}
