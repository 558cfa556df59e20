"""OpenAI's two requests for text, and what they mean to the library."""

import base64
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .. import GenerationConfig
from ._errors import ApiError, unsupported

Positive = Annotated[int, Field(ge=1)]
TopCount = Annotated[int, Field(ge=0, le=20)]
Penalty = Annotated[float, Field(ge=-2, le=2)]

# They concern OpenAI's accounts and storage, or are hints that change no reply.
_WITHOUT_EFFECT = {
    *("user", "metadata", "store", "service_tier", "safety_identifier"),
    *("prompt_cache_key", "prompt_cache_retention", "parallel_tool_calls", "prediction"),
}
# For each: why we can't honour it, and the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[str, list[Any]]] = {
    "tools": ("this server can't call tools", [[]]),
    "functions": ("this server can't call tools", [[]]),
    "tool_choice": ("this server can't call tools", ["none", "auto"]),
    "function_call": ("this server can't call tools", ["none", "auto"]),
    "response_format": ("replies can't be held to JSON or to a JSON schema", [{"type": "text"}]),
    "modalities": ("replies are text", [["text"]]),
    "audio": ("replies are text", []),
    "web_search_options": ("this server can't search", []),
    "reasoning_effort": ("use chat_template_kwargs for a model that can think", ["none"]),
    "verbosity": ("say it in the prompt", ["medium"]),
    "suffix": ("text can't be inserted", [""]),
    "best_of": ("use n or num_beams", [1]),
}
_SAMPLING_OPTIONS = ("temperature", "top_p", "top_k", "min_p", "rng_seed")


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class StreamOptions(_Strict):
    include_usage: bool | None = None


class TextRequest(_Strict):
    model_config = ConfigDict(extra="allow")

    model: str | None = None
    max_tokens: Positive | None = None
    max_completion_tokens: Positive | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: float | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    logit_bias: dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], float] | None = None
    seed: int | None = None
    stop: str | Annotated[list[str], Field(max_length=64)] | None = None
    n: Positive | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    def alternatives(self) -> int | None:
        """How many likely tokens to list beside each chosen one, or `None` for no log-probabilities at all."""
        raise NotImplementedError

    def generation_config(self, defaults: GenerationConfig) -> GenerationConfig:
        translated = {
            "max_new_tokens": self.max_completion_tokens or self.max_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
            "logit_bias": {int(token): bias for token, bias in (self.logit_bias or {}).items()} or None,
            "rng_seed": self.seed,
            "stop_strings": ([self.stop] if isinstance(self.stop, str) else self.stop) if self.stop else None,
            "logprobs": self.alternatives() or None,
        }
        options = {name: value for name, value in translated.items() if value is not None} | self._own_options()
        # OpenAI has no switch for sampling, so asking for any of its settings turns it on.
        asks_to_sample = any(name in options for name in _SAMPLING_OPTIONS) or (self.n or 1) > 1
        if options.get("temperature") == 0 or options.get("num_beams", 1) != 1:
            options.setdefault("do_sample", False)
        elif asks_to_sample:
            options.setdefault("do_sample", True)
        # Only a config's fields get through here, never a pipeline's other keywords, some of which take paths.
        config = defaults.replace(**options)
        config.validate()
        return config

    def _own_options(self) -> dict[str, Any]:
        options = {}
        for name, value in (self.model_extra or {}).items():
            if value is None or name in _WITHOUT_EFFECT:
                continue
            if name not in _UNSUPPORTED:
                options[name] = value
            elif value not in _UNSUPPORTED[name][1]:
                raise unsupported(name, _UNSUPPORTED[name][0])
        if "num_return_sequences" in options:
            raise unsupported("num_return_sequences", "use n")
        if "chat_template" in options.get("chat_template_kwargs", ()):
            raise unsupported("chat_template", "a request can't bring a template")
        return options


class _Picture(_Strict):
    url: str

    def content(self) -> bytes:
        header, _, data = self.url.partition(",")
        if not header.startswith("data:") or not header.endswith(";base64"):
            raise unsupported("image_url", "a picture must be a base64 data: address; nothing is fetched")
        try:
            return base64.b64decode(data)
        except ValueError:
            raise ApiError(400, "the picture is not valid base64", param="image_url") from None


class _Part(_Strict):
    type: Literal["text", "image_url"]
    text: str | None = None
    image_url: _Picture | None = None

    @model_validator(mode="after")
    def _has_its_content(self) -> "_Part":
        if getattr(self, self.type) is None:
            raise ValueError(f"a part of type {self.type} needs the field {self.type}")
        return self


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[_Part] | str | None = None
    tool_calls: list[Any] | None = None

    def parts(self) -> list[_Part]:
        return [_Part(type="text", text=self.content)] if isinstance(self.content, str) else self.content or []

    def for_template(self) -> dict[str, Any]:
        if self.tool_calls or self.role in ("tool", "function"):
            raise unsupported("tool_calls", _UNSUPPORTED["tools"][0])
        if self.content is None:
            raise ApiError(400, f"a message of the role {self.role} has no content", param="messages")
        parts = self.parts()
        content: str | list[dict[str, Any]] = "\n".join(part.text or "" for part in parts)
        if any(part.type == "image_url" for part in parts):
            content = [{"type": "text", "text": p.text} if p.type == "text" else {"type": "image"} for p in parts]
        return {"role": "system" if self.role == "developer" else self.role, "content": content}


class ChatRequest(TextRequest):
    messages: Annotated[list[_Message], Field(min_length=1)]
    logprobs: bool | None = None
    top_logprobs: TopCount | None = None

    def alternatives(self) -> int | None:
        if self.top_logprobs and not self.logprobs:
            raise ApiError(400, "top_logprobs needs logprobs to be true", param="top_logprobs")
        return (self.top_logprobs or 0) if self.logprobs else None

    def characters(self) -> int:
        return sum(len(part.text or "") for message in self.messages for part in message.parts())

    def pictures(self) -> list[bytes]:
        parts = (part for message in self.messages for part in message.parts() if part.type == "image_url")
        return [part.image_url.content() for part in parts if part.image_url]


class CompletionRequest(TextRequest):
    prompt: str | list[int] | list[str] | list[list[int]]
    logprobs: TopCount | None = None
    echo: bool | None = None

    def alternatives(self) -> int | None:
        if self.echo and self.logprobs is not None:
            raise unsupported("echo", "it can't be combined with logprobs")
        return self.logprobs

    def prompts(self) -> list[Any]:
        is_several = isinstance(self.prompt, list) and self.prompt and not isinstance(self.prompt[0], int)
        return list(self.prompt) if is_several else [self.prompt]
