"""OpenAI's two requests for text, and what they mean to the library."""

import base64
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from .. import GenerationConfig
from .._text.tools import choice_name
from ._errors import ApiError, unsupported
from ._fields import Items, ignore_unknown
from ._template_hints import Effort, TemplateHints

Positive = Annotated[int, Field(ge=1)]
TopCount = Annotated[int, Field(ge=0, le=20)]
Penalty = Annotated[float, Field(ge=-2, le=2)]

MAX_MESSAGES = 16_384  # and parts of them
_MAX_ENTRIES = 1024  # of an option that is a list
_MAX_STOP_LENGTH = 4096

# They concern OpenAI's accounts and storage, or are hints that change no reply.
_WITHOUT_EFFECT = {
    *("user", "metadata", "store", "service_tier", "safety_identifier"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "prediction"),
}
# For each: why we can't honour it, and the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[str, list[Any]]] = {
    "functions": ("use tools", [[]]),
    "function_call": ("use tool_choice", ["none", "auto"]),
    "modalities": ("replies are text", [["text"]]),
    "audio": ("replies are text", []),
    "web_search_options": ("this server can't search", []),
    "moderation": ("this server has no model for it", []),
    "suffix": ("text can't be inserted", [""]),
    "best_of": ("use n or num_beams", [1]),
}
_SAMPLING_OPTIONS = ("temperature", "top_p", "top_k", "min_p", "rng_seed")
_OPENAI_NAMES = {
    "rng_seed": "seed",
    "stop_strings": "stop",
    "num_return_sequences": "n",
    "json_schema": "response_format",
}


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class StreamOptions(_Strict):
    include_usage: bool | None = None


class _NamedSchema(_Strict):
    schema_: dict[str, Any] = Field({"type": "object"}, alias="schema")


class ResponseFormat(_Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None

    def required_schema(self) -> dict[str, Any] | None:
        if self.type != "json_schema":
            return {"type": "object"} if self.type == "json_object" else None
        if self.json_schema is None:
            raise ApiError(400, "response_format needs the field json_schema", param="response_format")
        return self.json_schema.schema_


class _AllowedTools(_Strict):
    mode: Literal["auto", "required"] = "auto"
    tools: Annotated[list[dict[str, Any]], Field(max_length=128, fail_fast=True)]


class TextRequest(_Strict):
    model_config = ConfigDict(extra="allow")

    model: str | None = None
    max_tokens: Positive | None = None
    max_completion_tokens: Positive | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    repetition_penalty: float | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    logit_bias: dict[int, float] | None = None
    seed: int | None = None
    stop: str | Annotated[list[str], Field(max_length=64, fail_fast=True)] | None = None
    n: Positive | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    reasoning_effort: Effort | None = None
    verbosity: Literal["low", "medium", "high"] | None = None
    chat_template_kwargs: dict[str, Any] | None = None
    tools: Annotated[list[dict[str, Any]], Field(max_length=128, fail_fast=True)] | None = None
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None

    @field_validator("logit_bias", mode="before")
    @classmethod
    def _by_token_id(cls, biases: Any) -> Any:
        if not isinstance(biases, dict):
            return biases
        for token, bias in biases.items():
            if not (token.isdecimal() and len(token) < 10 and type(bias) in (int, float) and abs(bias) < 1e30):
                raise ApiError(400, "logit_bias must map token ids to finite numbers", param="logit_bias")
        return {int(token): bias for token, bias in biases.items()}

    def field_names(self) -> dict[str, str]:
        """For `checking_input`."""
        limit = "max_completion_tokens" if self.max_completion_tokens else "max_tokens"
        renamed = (_OPENAI_NAMES | {"max_new_tokens": limit}).items()
        given = self.model_fields_set - {"model"}  # a word in many messages
        return {ours: theirs for ours, theirs in renamed if theirs in given} | dict(zip(given, given, strict=True))

    def alternatives(self) -> int | None:
        """How many likely tokens to list beside each chosen one, or `None` for no log-probabilities at all."""
        raise NotImplementedError

    def generation_config(self, defaults: GenerationConfig, hints: TemplateHints) -> GenerationConfig:
        translated = {
            "max_new_tokens": self.max_completion_tokens or self.max_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p or None,
            "repetition_penalty": self.repetition_penalty,
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
            "logit_bias": self.logit_bias or None,
            "rng_seed": None if self.seed == -1 else self.seed,  # llama.cpp's and vLLM's way to ask for any
            "stop_strings": ([self.stop] if isinstance(self.stop, str) else self.stop) if self.stop else None,
            "logprobs": self.alternatives() or None,
            "chat_template_kwargs": self._template_arguments(hints) or None,
            **self._tool_options(),
            "parallel_tool_calls": self.parallel_tool_calls,
            "json_schema": self.response_format and self.response_format.required_schema(),
            "parse_reasoning": isinstance(self, ChatRequest),
        }
        options = {name: value for name, value in translated.items() if value is not None} | self._own_options(defaults)
        _check_stop_strings(options.get("stop_strings"))
        # OpenAI has no switch for sampling, so asking for any of its settings turns it on.
        asks_to_sample = any(name in options for name in _SAMPLING_OPTIONS) or self.seed == -1 or (self.n or 1) > 1
        if 0 in (self.temperature, self.top_p) or options.get("num_beams", 1) != 1:
            options.setdefault("do_sample", False)
        elif asks_to_sample:
            options.setdefault("do_sample", True)
        # Only a config's fields get through here, never a pipeline's other keywords, some of which take paths.
        config = defaults.replace(**options)
        config.validate()
        return config

    def _tool_options(self) -> dict[str, Any]:
        tools, choice = self.tools, self.tool_choice
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            allowed = _AllowedTools.model_validate(choice.get("allowed_tools", choice))  # Responses has it at the top
            names = [choice_name(tool) for tool in allowed.tools]
            tools, choice = [tool for tool in tools or () if choice_name(tool) in names], allowed.mode
        return {"tools": tools or None, "tool_choice": choice}

    def _template_arguments(self, hints: TemplateHints) -> dict[str, Any]:
        own = self.chat_template_kwargs or {}
        if "chat_template" in own:
            raise unsupported("chat_template", "a request can't bring a template")
        return hints.arguments(self.reasoning_effort, self.verbosity) | own

    def _own_options(self, defaults: GenerationConfig) -> dict[str, Any]:
        options, unknown = {}, []
        for name, value in (self.model_extra or {}).items():
            if value is None or name in _WITHOUT_EFFECT:
                continue
            if name in _UNSUPPORTED:
                if value not in _UNSUPPORTED[name][1]:
                    raise unsupported(name, _UNSUPPORTED[name][0])
            elif name not in vars(defaults):
                unknown.append(name)
            elif isinstance(value, list | dict) and len(value) > _MAX_ENTRIES:
                raise ApiError(400, f"{name} has {len(value)} entries, and the limit is {_MAX_ENTRIES}", param=name)
            else:
                options[name] = value
        ignore_unknown(unknown, [*vars(defaults), *type(self).model_fields])
        if "num_return_sequences" in options:
            raise unsupported("num_return_sequences", "use n")
        return options


def _check_stop_strings(stops: Any) -> None:
    """Each sequence has a copy of them, and searches for them after every token."""
    for stop in stops if isinstance(stops, list) else [stops]:
        if isinstance(stop, str) and len(stop) > _MAX_STOP_LENGTH:
            raise ValueError(f"stop_strings holds one of {len(stop)} characters, and the limit is {_MAX_STOP_LENGTH}")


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
    type: Literal["text", "refusal", "image_url"]
    text: str | None = None
    refusal: str | None = None
    image_url: _Picture | None = None

    @model_validator(mode="after")
    def _has_its_content(self) -> "_Part":
        if getattr(self, self.type) is None:
            raise ValueError(f"a part of type {self.type} needs the field {self.type}")
        self.text = self.refusal or self.text
        return self


class Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Items[_Part] | str | None = None
    tool_calls: Items[dict[str, Any]] | None = None
    function_call: dict[str, Any] | None = None
    refusal: str | None = None
    tool_call_id: str | None = None
    name: str | None = None
    reasoning_content: str | None = None

    def parts(self) -> list[_Part]:
        return self.content if isinstance(self.content, list) else []

    def text(self) -> str:
        if self.content is None:
            return self.refusal or ""
        return self.content if isinstance(self.content, str) else "\n".join(part.text or "" for part in self.parts())

    def characters(self) -> int:
        return (
            len(self.text()) + len(self.reasoning_content or "") + len(str(self.tool_calls or self.function_call or ""))
        )

    def for_template(self) -> dict[str, Any]:
        if self.content is None and self.role not in ("assistant", "function"):
            raise ApiError(400, f"a message of the role {self.role} has no content", param="messages")
        parts = self.parts()
        content: str | list[dict[str, Any]] = self.text()
        if any(part.type == "image_url" for part in parts):
            content = [{"type": "text", "text": p.text} if p.type != "image_url" else {"type": "image"} for p in parts]
        more = {
            name: value
            for name in ("tool_calls", "tool_call_id", "name", "reasoning_content")
            if (value := getattr(self, name))
        }
        if self.function_call:
            more["tool_calls"] = [self.function_call]
        return {"role": "tool" if self.role == "function" else self.role, "content": content} | more


class ChatRequest(TextRequest):
    messages: Annotated[list[Message], Field(min_length=1, fail_fast=True)]
    logprobs: bool | None = None
    top_logprobs: TopCount | None = None

    @field_validator("messages", mode="before")
    @classmethod
    def _not_too_many(cls, messages: Any) -> Any:
        """Even an empty one takes time to check and to render."""
        if isinstance(messages, list):
            dicts = [each for each in messages[:MAX_MESSAGES] if isinstance(each, dict)]
            contents = (each.get(key) for each in dicts for key in ("content", "tool_calls"))
            if len(messages) + sum(len(each) for each in contents if isinstance(each, list)) > MAX_MESSAGES:
                message = f"messages is too long: the limit is {MAX_MESSAGES} messages and parts"
                raise ApiError(400, message, param="messages", code="context_length_exceeded")
        return messages

    def alternatives(self) -> int | None:
        if self.top_logprobs and not self.logprobs:
            raise ApiError(400, "top_logprobs needs logprobs to be true", param="top_logprobs")
        return (self.top_logprobs or 0) if self.logprobs else None

    def pictures(self) -> list[bytes]:
        parts = (part for message in self.messages for part in message.parts() if part.type == "image_url")
        return [part.image_url.content() for part in parts if part.image_url]


class CompletionRequest(TextRequest):
    prompt: str | Items[int] | Items[str] | Items[Items[int]]
    logprobs: TopCount | None = None
    echo: bool | None = None

    def alternatives(self) -> int | None:
        if self.echo and self.logprobs is not None:
            raise unsupported("echo", "it can't be combined with logprobs")
        return self.logprobs

    def prompts(self) -> list[Any]:
        is_several = isinstance(self.prompt, list) and self.prompt and not isinstance(self.prompt[0], int)
        prompts: list[Any] = list(self.prompt) if is_several else [self.prompt]
        if not all(prompts):
            raise ApiError(400, "the prompt is empty", param="prompt")
        return prompts
