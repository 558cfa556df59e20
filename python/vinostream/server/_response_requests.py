"""A request to OpenAI's Responses API, as the chat request that means the same."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ._errors import ApiError, unsupported
from ._events import Json
from ._text_requests import MAX_MESSAGES, ChatRequest, Items

_STORED = "this server stores no responses, so send the whole history in input"
_REFUSED = {
    "previous_response_id": _STORED,
    "conversation": _STORED,
    "background": "this server stores no responses, so wait for one or stream it",
    "prompt": "this server stores no prompts, so send instructions",
    "context_management": "the history is used as it is sent",
    "max_tool_calls": "it concerns built-in tools, and this server has none",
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
    type: Literal["input_text", "output_text", "reasoning_text", "input_image"]
    text: str | None = None
    image_url: str | None = None

    def for_chat(self) -> Json:
        if self.type == "input_image":
            return {"type": "image_url", "image_url": {"url": self.image_url or ""}}
        return {"type": "text", "text": self.text}


class _Item(_Strict):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Items[_Part] | str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: Items[_Part] | str | None = None


class _Text(_Strict):
    format: Json | None = None
    verbosity: str | None = None


class _Reasoning(_Strict):
    effort: str | None = None


class ResponseRequest(_Strict):
    """Its other fields are spelled as in a chat request."""

    model_config = ConfigDict(extra="allow")

    input: Items[_Item] | str
    instructions: str | None = None
    max_output_tokens: int | None = None
    text: _Text | None = None
    reasoning: _Reasoning | None = None
    include: Items[str] | None = None
    truncation: Literal["disabled"] | None = None
    stream_options: Json | None = None

    @classmethod
    def read(cls, fields: Json) -> "ResponseRequest":
        for name, reason in _REFUSED.items():
            if fields.get(name):
                raise unsupported(name, reason)
        if isinstance(items := fields.get("input"), list):
            lists = (each.get(key) for each in items if isinstance(each, dict) for key in ("content", "output"))
            if len(items) > MAX_MESSAGES or sum(len(each) for each in lists if isinstance(each, list)) > MAX_MESSAGES:
                raise ApiError(400, f"input is too long: the limit is {MAX_MESSAGES} items or parts", param="input")
        return cls.model_validate(fields)

    def as_chat(self) -> ChatRequest:
        if "message.output_text.logprobs" in (self.include or ()):
            raise unsupported("include", "for log-probabilities, use /v1/chat/completions")
        text = self.text or _Text()
        form = text.format and {"type": text.format.get("type")}
        if form and form["type"] == "json_schema":
            form["json_schema"] = text.format
        translated = {
            "messages": self._messages(),
            "max_completion_tokens": self.max_output_tokens,
            "response_format": form,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "verbosity": text.verbosity,
        }
        given = {name: value for name, value in translated.items() if value is not None}
        return ChatRequest.model_validate((self.model_extra or {}) | given)

    def _messages(self) -> list[Json]:
        """One reply is several items: its reasoning, its text and its calls."""
        items = [_Item(role="user", content=self.input)] if isinstance(self.input, str) else self.input
        messages: list[Json] = [{"role": "system", "content": self.instructions}] if self.instructions else []
        reasoning = ""
        for item in items:
            if item.type == "reasoning":
                reasoning = "".join(part.text or "" for part in item.content) if isinstance(item.content, list) else ""
                continue
            if item.type == "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item.call_id, "content": _content(item.output)})
            elif item.type == "message":
                messages.append({"role": item.role, "content": _content(item.content)})
            else:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
                messages[-1].setdefault("tool_calls", []).append(call)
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
