"""A session's settings, and what they mean to the library."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..._conversation.reply import UNTHINKING, ReplyOptions
from .._errors import ApiError, checking_input, unsupported
from .._events import Json
from .._service import Service
from .._text_requests import Items
from .._voice import speaker_options

_LONGEST_SPEECH = 1024  # tokens, or five minutes; sound is made faster than it is played, and waits in memory
_EAGER_PAUSES = {"high": 0.4, "medium": 0.7, "auto": 0.7, "low": 1.5}
_SECTIONS = ("audio", "input", "output", "transcription", "turn_detection")

Milliseconds = Annotated[int, Field(ge=0, le=3_600_000)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class AudioFormat(Strict):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: Literal[24000, 8000] | None = None

    def model_post_init(self, _: Any) -> None:
        if self.rate not in (None, self.sample_rate):
            raise ApiError(400, f"the rate of {self.type} is {self.sample_rate}", param="rate")
        self.rate = 24000 if self.type == "audio/pcm" else None

    @property
    def name(self) -> str:
        return self.type.removeprefix("audio/")

    @property
    def sample_rate(self) -> int:
        return 24000 if self.type == "audio/pcm" else 8000


class Transcription(Strict):
    model: str | None = None
    language: str | None = None
    languages: Items[str] | None = None
    prompt: str | None = None
    keywords: Items[str] | None = None
    delay: Literal["minimal", "low", "medium", "high", "xhigh"] | None = None


class TurnDetection(Strict):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    create_response: bool = True
    interrupt_response: bool = True
    silence_duration_ms: Annotated[int, Field(ge=100, le=20_000)] = 500
    prefix_padding_ms: Milliseconds = 300
    idle_timeout_ms: Annotated[Milliseconds, Field(ge=100)] | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    eagerness: Literal["low", "medium", "high", "auto"] | None = None

    @property
    def pause(self) -> float:
        is_semantic = self.type == "semantic_vad"
        return _EAGER_PAUSES[self.eagerness or "auto"] if is_semantic else self.silence_duration_ms / 1000


class AudioInput(Strict):
    format: AudioFormat = AudioFormat()
    transcription: Transcription | None = None
    turn_detection: TurnDetection | None = TurnDetection()
    noise_reduction: Json | None = None

    def recognition_options(self, service: Service) -> dict[str, Any]:
        asked = self.transcription or Transcription()
        languages = list(filter(None, [asked.language, *(asked.languages or ())]))
        hotwords = ", ".join(asked.keywords or ())
        service.check_prompt_size(len(asked.prompt or "") + len(hotwords), "prompt")
        given = {"language": languages, "initial_prompt": asked.prompt, "hotwords": hotwords}
        threshold = {"vad_threshold": self.turn_detection.threshold} if self.turn_detection else {}
        return {name: value for name, value in given.items() if value} | threshold


class _VoiceId(Strict):
    id: str


class AudioOutput(Strict):
    format: AudioFormat = AudioFormat()
    voice: str | _VoiceId = "alloy"
    speed: Annotated[float, Field(ge=0.25, le=4)] = 1.0


class Audio(Strict):
    input: AudioInput = AudioInput()
    output: AudioOutput = AudioOutput()


class _Function(Strict):
    type: Literal["function"] = "function"
    name: str


class _Tool(_Function):
    description: str | None = None
    parameters: Json | None = None


class _Reasoning(Strict):
    effort: Literal["minimal", "low", "medium", "high", "xhigh"] | None = None


class _TokenLimits(Strict):
    post_instructions: Annotated[int, Field(ge=1)] | None = None


class Retention(Strict):
    type: Literal["retention_ratio"]
    retention_ratio: Annotated[float, Field(ge=0, le=1)]
    token_limits: _TokenLimits | None = None


class Settings(Strict):
    type: Literal["realtime", "transcription"] = "realtime"
    object: str = "realtime.session"
    id: str
    model: str | None = None
    instructions: str = ""
    output_modalities: Annotated[list[Literal["text", "audio"]], Field(min_length=1, max_length=1)] = ["audio"]
    audio: Audio = Audio()
    tools: Items[_Tool] = []
    tool_choice: Literal["auto", "none", "required"] | _Function = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: Annotated[int, Field(ge=1, le=4096)] | Literal["inf"] = "inf"
    reasoning: _Reasoning | None = None
    truncation: Literal["auto", "disabled"] | Retention = "auto"
    tracing: Any = None
    prompt: Any = None
    include: Items[str] | None = None

    def updated(self, changes: Json) -> "Settings":
        """A field that is left out stays as it is, and null gives it its default or turns it off."""
        settings = Settings.model_validate(_merged(self.model_dump(), changes) | {"id": self.id})
        if settings.prompt is not None:
            raise unsupported("prompt", "this server stores no prompts: give instructions")
        if settings.include:
            raise unsupported("include", "live transcripts have no log-probabilities")
        if settings.type == "transcription" and settings.audio.input.transcription is None:
            settings.audio.input.transcription = Transcription()
        return settings

    def without_effect(self) -> list[str]:
        """Hints that clients send by habit, and that would cost them the whole update if they were refused."""
        heard = self.audio.input
        hints = {
            "noise_reduction": heard.noise_reduction,
            "delay": heard.transcription and heard.transcription.delay,
        }
        return [name for name, is_given in hints.items() if is_given]

    def reply_options(self, service: Service) -> ReplyOptions:
        llm = service.text_model(self.model).pipeline
        service.check_prompt_size(len(self.instructions), "instructions")
        text, voice = dict(UNTHINKING), None
        if self.output_modalities == ["audio"]:
            name = asked if isinstance(asked := self.audio.output.voice, str) else asked.id
            voice = {"speed": self.audio.output.speed, **speaker_options(service.voice_model(None), name)}
            text["max_new_tokens"] = _LONGEST_SPEECH
        if self.max_output_tokens != "inf":
            text["max_new_tokens"] = self.max_output_tokens
        if effort := self.reasoning and self.reasoning.effort:
            text["chat_template_kwargs"] = {"reasoning_effort": effort, "enable_thinking": effort != "minimal"}
        if self.tools:
            text["tools"] = [tool.model_dump(exclude_none=True) for tool in self.tools]
            text["tool_choice"] = self.tool_choice if isinstance(self.tool_choice, str) else self.tool_choice.name
            text["parallel_tool_calls"] = self.parallel_tool_calls
            service.check_prompt_size(len(str(text["tools"])), "tools")
        with checking_input({name: name for name in ("tools", "tool_choice")}):
            llm._resolve_config(None, text)
        return ReplyOptions(self.instructions or None, text, voice)


def _merged(old: Json, changes: Json) -> Json:
    merged = dict(old)
    for name, value in changes.items():
        if name in _SECTIONS and isinstance(value, dict):
            merged[name] = _merged(old.get(name) or {}, value)
        elif value is None and name != "turn_detection":
            merged.pop(name, None)
        else:
            merged[name] = value
    return merged
