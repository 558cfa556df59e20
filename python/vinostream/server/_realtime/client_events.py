"""What a client can send."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from .._errors import ApiError, unsupported
from .._events import Json
from .._fields import JsonFields
from .items import ClientItem, Id
from .settings import Milliseconds

_MAX_ITEMS = 1024


class ClientEvent(JsonFields):
    type: str
    event_id: Annotated[str, Field(max_length=512)] | None = None


class UpdateSession(ClientEvent):
    session: Json


class AppendAudio(ClientEvent):
    audio: str


class CommitAudio(ClientEvent): ...


class ClearAudio(ClientEvent): ...


class CreateItem(ClientEvent):
    item: ClientItem
    previous_item_id: Id | None = None


class RetrieveItem(ClientEvent):
    item_id: Id


class DeleteItem(ClientEvent):
    item_id: Id


class TruncateItem(ClientEvent):
    item_id: Id
    content_index: Literal[0] = 0
    audio_end_ms: Milliseconds


class ResponseRequest(JsonFields):
    """Its further fields stand in for the session's."""

    model_config = ConfigDict(extra="allow")

    conversation: Literal["auto", "none"] | None = None
    input: Annotated[list[ClientItem], Field(max_length=_MAX_ITEMS, fail_fast=True)] | None = None
    metadata: Annotated[dict[str, str], Field(max_length=16)] | None = None


class CreateResponse(ClientEvent):
    response: ResponseRequest | None = None


class CancelResponse(ClientEvent):
    response_id: Id | None = None


_KINDS: dict[str, type[ClientEvent]] = {
    "session.update": UpdateSession,
    "input_audio_buffer.append": AppendAudio,
    "input_audio_buffer.commit": CommitAudio,
    "input_audio_buffer.clear": ClearAudio,
    "conversation.item.create": CreateItem,
    "conversation.item.retrieve": RetrieveItem,
    "conversation.item.delete": DeleteItem,
    "conversation.item.truncate": TruncateItem,
    "response.create": CreateResponse,
    "response.cancel": CancelResponse,
}


def to_event(fields: Json) -> ClientEvent:
    if (kind := fields.get("type")) == "output_audio_buffer.clear":
        raise unsupported(kind, "over a WebSocket the client holds the sound: send conversation.item.truncate")
    if not isinstance(kind, str) or kind not in _KINDS:
        message = f"type must be one of {', '.join(_KINDS)}, not {kind!r:.100}"
        raise ApiError(400, message, param="type", code="invalid_event")
    return _KINDS[kind].model_validate(fields)
