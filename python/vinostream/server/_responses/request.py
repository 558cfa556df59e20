"""A request to the Responses API, as the chat request that means the same."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from .._errors import ApiError, unsupported
from .._events import Json
from .._fields import Items, ignore
from .._text_requests import MAX_MESSAGES, ChatRequest, Message

_REFUSED = {
    "conversation": "use previous_response_id, or send the whole history in input",
    "background": "wait for the response, or stream it",
    "prompt": "this server stores no prompts, so send instructions",
    "top_logprobs": "use /v1/chat/completions",
    "n": "use /v1/chat/completions",
}
_CHAT_NAMES = {
    "messages": "input",
    "max_completion_tokens": "max_output_tokens",
    "response_format": "text.format",
    "reasoning_effort": "reasoning.effort",
    "verbosity": "text.verbosity",
}


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Part(_Strict):
    type: Literal["input_text", "output_text", "reasoning_text", "refusal", "input_image"]
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None

    def for_chat(self) -> Json:
        if self.type == "input_image":
            return {"type": "image_url", "image_url": {"url": self.image_url or ""}}
        return {"type": "text", "text": self.refusal or self.text}


class Item(_Strict):
    type: Literal["message", "function_call", "function_call_output", "reasoning", "item_reference"] | None = None
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Items[_Part] | str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: Items[_Part] | str | None = None

    @property
    def reference(self) -> str | None:
        """The id of the stored item that it stands for."""
        return self.id if self.type == "item_reference" or (self.type, self.role) == (None, None) else None


class _Text(_Strict):
    format: Json | None = None
    verbosity: str | None = None


class _Reasoning(_Strict):
    effort: str | None = None


class _CacheOptions(_Strict):
    prewarm: bool | None = None


class ResponseRequest(_Strict):
    """Its other fields are spelled as in a chat request."""

    model_config = ConfigDict(extra="allow")

    input: Items[Item] | str = []
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool | None = None
    generate: bool | None = None
    prompt_cache_options: _CacheOptions | None = None
    max_output_tokens: int | None = None
    text: _Text | None = None
    reasoning: _Reasoning | None = None
    include: Items[str] | None = None
    truncation: Literal["auto", "disabled"] | None = None
    stream_options: Json | None = None
    context_management: Any = None
    max_tool_calls: int | None = None  # of built-in tools, and this server has none

    @classmethod
    def read(cls, fields: Json) -> "ResponseRequest":
        for name, reason in _REFUSED.items():
            if fields.get(name):
                raise unsupported(name, reason)
        if isinstance(items := fields.get("input"), list):
            lists = (each.get(key) for each in items if isinstance(each, dict) for key in ("content", "output"))
            if len(items) > MAX_MESSAGES or sum(len(each) for each in lists if isinstance(each, list)) > MAX_MESSAGES:
                raise ApiError(400, f"input is too long: the limit is {MAX_MESSAGES} items or parts", param="input")
        asked = cls.model_validate({name: value for name, value in fields.items() if name not in _REFUSED})
        if "message.output_text.logprobs" in (asked.include or ()):
            raise unsupported("include", "for log-probabilities, use /v1/chat/completions")
        if asked.context_management:
            ignore("context_management", 'a history is never summarised, but truncation="auto" shortens it')
        return asked

    @property
    def items(self) -> list[Item]:
        return [Item(role="user", content=self.input)] if isinstance(self.input, str) else self.input

    @property
    def only_warms_up(self) -> bool:
        return self.generate is False or bool(self.prompt_cache_options and self.prompt_cache_options.prewarm)

    def as_chat(self, history: list[Message]) -> ChatRequest:
        text = self.text or _Text()
        form = text.format and {"type": text.format.get("type")}
        if form and form["type"] == "json_schema":
            form["json_schema"] = text.format
        instructions = [Message(role="system", content=self.instructions)] if self.instructions else []
        translated = {
            "messages": instructions + history,
            "max_completion_tokens": 1 if self.only_warms_up else self.max_output_tokens,
            "response_format": form,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "verbosity": text.verbosity,
        }
        given = {name: value for name, value in translated.items() if value is not None}
        return ChatRequest.model_validate((self.model_extra or {}) | given)


def to_messages(items: Sequence[Item]) -> list[Json]:
    """One reply is several items: its reasoning, its text and its calls."""
    messages: list[Json] = []
    reasoning = ""
    for item in items:
        if item.type == "reasoning":
            reasoning = "".join(part.text or "" for part in item.content) if isinstance(item.content, list) else ""
            continue
        if item.type == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": _content(item.output)})
        elif item.type == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
            messages[-1].setdefault("tool_calls", []).append(call)
        else:
            messages.append({"role": item.role, "content": _content(item.content)})
        if reasoning and messages[-1]["role"] == "assistant":
            messages[-1]["reasoning_content"] = reasoning
        reasoning = ""
    return messages


def _content(content: list[_Part] | str | None) -> Any:
    return [part.for_chat() for part in content] if isinstance(content, list) else content


def in_own_words(error: ApiError) -> ApiError:
    """For an error that names a field of the chat request."""
    if error.param in _CHAT_NAMES:
        error.args = (str(error).replace(error.param, _CHAT_NAMES[error.param], 1),)
        error.param = _CHAT_NAMES[error.param]
    return error
