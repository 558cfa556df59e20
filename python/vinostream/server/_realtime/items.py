"""The conversation's items, as the protocol writes them."""

import base64
import json
from typing import Annotated, Literal

from pydantic import Field
from pydantic_core import from_json

from ... import ToolCall
from ..._conversation.history import Item, new_id
from .._errors import ApiError, unsupported
from .._events import Json
from .._fields import JsonFields

Id = Annotated[str, Field(min_length=1, max_length=256)]

_NEEDED = {
    "message": ("role", "content"),
    "function_call": ("name", "arguments"),
    "function_call_output": ("call_id", "output"),
    "item_reference": ("id",),
}


class Part(JsonFields):
    type: Literal["input_text", "input_audio", "input_image", "output_text", "output_audio", "text"]
    text: str | None = None
    audio: str | None = None
    transcript: str | None = None
    image_url: str | None = None
    detail: str | None = None


class ClientItem(JsonFields):
    type: Literal["message", "function_call", "function_call_output", "item_reference"]
    id: Id | None = None
    object: str | None = None
    status: Literal["completed", "incomplete", "in_progress"] | None = None
    role: Literal["user", "assistant", "system"] | None = None
    content: Annotated[list[Part], Field(max_length=64, fail_fast=True)] | None = None
    call_id: Id | None = None
    name: Id | None = None
    arguments: str | None = None
    output: str | None = None

    def check(self) -> None:
        for name in _NEEDED[self.type]:
            if getattr(self, name) is None:
                raise ApiError(400, f"an item of the type {self.type} needs {name}", param=f"item.{name}")
        for part in self.content or ():
            if part.type == "input_image":
                raise unsupported("input_image", "send pictures to /v1/chat/completions")
            if part.audio and (self.role, part.type) != ("user", "input_audio"):
                raise unsupported("audio", "only a user's input_audio can bring sound: give the transcript")
            if part.text is None and part.transcript is None and not part.audio:
                raise ApiError(400, f"a part of the type {part.type} is empty", param="item.content")

    def to_item(self, earlier: list[Item]) -> Item:
        """Its audio must have been given a transcript."""
        id = self.id or new_id("item")
        if self.type == "item_reference":
            return find(earlier, id)
        if self.type == "function_call":
            return Item(
                "assistant", id=id, call=ToolCall(self.call_id or new_id("call"), self.name or "", self._parsed())
            )
        if self.type == "function_call_output":
            if call := next((item.call for item in earlier if item.call and item.call.id == self.call_id), None):
                return Item("tool", self.output or "", id, call)
            raise ApiError(400, f"the conversation has no call {self.call_id!r}", param="item.call_id")
        parts = self.content or []
        text = "\n".join(filter(None, (part.text or part.transcript for part in parts)))
        return Item(self.role or "user", text, id, is_spoken=any(part.type == "input_audio" for part in parts))

    def _parsed(self) -> Json:
        try:
            if isinstance(arguments := from_json(self.arguments or "{}", allow_inf_nan=False), dict):
                return arguments
        except ValueError:
            pass
        raise ApiError(400, "arguments must be a JSON object, as text", param="item.arguments")


def find(items: list[Item], id: str, param: str = "item_id") -> Item:
    if item := next((item for item in items if item.id == id), None):
        return item
    raise ApiError(400, f"the conversation has no item {id!r}", param=param, code="item_not_found")


def from_base64(audio: str) -> bytes:
    try:
        return base64.b64decode(audio, validate=True)
    except ValueError:
        raise ApiError(400, "audio is not valid base64", param="audio", code="invalid_value") from None


def arguments_of(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def to_wire(item: Item) -> Json:
    head = {"id": item.id, "object": "realtime.item", "status": item.status}
    if (call := item.call) and item.role == "tool":
        return head | {"type": "function_call_output", "call_id": call.id, "output": item.text}
    if call:
        arguments = "" if item.status == "in_progress" else arguments_of(call)
        return head | {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
    direction = "output" if item.role == "assistant" else "input"
    kind, field = ("audio", "transcript") if item.is_spoken else ("text", "text")
    is_blank = item.status == "in_progress" and not item.text
    content = [] if is_blank else [{"type": f"{direction}_{kind}", field: item.text}]
    return head | {"type": "message", "role": item.role, "content": content}
