"""A session's settings, and what they mean to the library."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ... import Text2SpeechPipeline
from ..._conversation.history import new_id
from ..._conversation.reply import UNTHINKING, ReplyOptions
from ..._text.llm import ChatPipeline
from .._errors import ApiError, checking_input, unsupported
from .._events import Json
from .._fields import Items, JsonFields, ignore
from .._served import Served, hosted_kind
from .._service import Service
from .._speech_options import SpeechOptions
from .._template_hints import Effort
from .._voice import speaker_options

_LONGEST_SPEECH = 1024  # tokens, or five minutes; sound is made faster than it is played, and waits in memory
_EAGER_PAUSES = {"high": (0.4, 1.0), "medium": (0.5, 2.0), "auto": (0.5, 2.0), "low": (0.8, 4.0)}
_SECTIONS = ("audio", "input", "output", "transcription", "turn_detection")
# Ignored, they would leave a session that works otherwise than its client thinks.
_BETA_NAMES = {
    "modalities": "output_modalities",
    "voice": "audio.output.voice",
    "turn_detection": "audio.input.turn_detection",
    "input_audio_format": "audio.input.format",
    "output_audio_format": "audio.output.format",
    "input_audio_transcription": "audio.input.transcription",
}

Milliseconds = Annotated[int, Field(ge=0, le=3_600_000)]


class AudioFormat(JsonFields):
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


class Transcription(JsonFields):
    model: str | None = None
    language: str | None = None
    languages: Items[str] | None = None
    prompt: str | None = None
    keywords: Items[str] | None = None
    delay: Literal["minimal", "low", "medium", "high", "xhigh"] | None = None


class TurnDetection(JsonFields):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    create_response: bool = True
    interrupt_response: bool = True
    silence_duration_ms: Annotated[int, Field(ge=100, le=20_000)] = 500
    prefix_padding_ms: Milliseconds = 300
    idle_timeout_ms: Annotated[Milliseconds, Field(ge=100)] | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    eagerness: Literal["low", "medium", "high", "auto"] | None = None

    @property
    def pauses(self) -> tuple[float, float]:
        """The one that ends a turn which seems finished, and the one that ends any."""
        timer = self.silence_duration_ms / 1000
        return _EAGER_PAUSES[self.eagerness or "auto"] if self.type == "semantic_vad" else (timer, timer)


class AudioInput(JsonFields):
    format: AudioFormat = AudioFormat()
    transcription: Transcription | None = None
    turn_detection: TurnDetection | None = TurnDetection()
    noise_reduction: Json | None = None

    def speech_options(self) -> SpeechOptions:
        asked = self.transcription.model_dump(exclude={"delay"}, exclude_none=True) if self.transcription else {}
        return SpeechOptions(**asked, vad_threshold=self.turn_detection.threshold if self.turn_detection else None)


class _VoiceId(JsonFields):
    id: str


class AudioOutput(JsonFields):
    format: AudioFormat = AudioFormat()
    voice: str | _VoiceId = "alloy"
    speed: Annotated[float, Field(ge=0.25, le=4)] = 1.0


class Audio(JsonFields):
    input: AudioInput = AudioInput()
    output: AudioOutput = AudioOutput()


class _Function(JsonFields):
    type: Literal["function"] = "function"
    name: str


class _Tool(_Function):
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Reasoning(JsonFields):
    effort: Effort | None = None


class _TokenLimits(JsonFields):
    post_instructions: Annotated[int, Field(ge=1)] | None = None


class Retention(JsonFields):
    type: Literal["retention_ratio"]
    retention_ratio: Annotated[float, Field(ge=0, le=1)]
    token_limits: _TokenLimits | None = None


class Settings(JsonFields):
    type: Literal["realtime", "transcription"] = "realtime"
    object: str = "realtime.session"
    id: str
    model: str | None = None
    instructions: str = ""
    output_modalities: Annotated[list[Literal["text", "audio"]], Field(min_length=1, max_length=1)] = Field(
        default=["audio"]
    )
    audio: Audio = Audio()
    tools: Items[_Tool] = Field(default=[])
    tool_choice: Literal["auto", "none", "required"] | _Function = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: Annotated[int, Field(ge=1, le=4096)] | Literal["inf"] = "inf"
    reasoning: _Reasoning | None = None
    truncation: Literal["auto", "disabled"] | Retention = "auto"
    tracing: Any = None
    prompt: Any = None
    include: Items[str] | None = None

    @classmethod
    def at_start(cls, service: Service, model: str | None, intent: str | None) -> "Settings":
        """A server with a voice and no text model can still read aloud."""
        llms, voices, recognisers = service.models.of("text"), service.models.of("voice"), service.models.of("speech")
        settings = cls(id=new_id("sess"), output_modalities=["audio" if voices else "text"])
        names_recogniser = bool(model and service.models.named("speech", model))
        reads = voices and (hosted_kind(model) == "text" if model else not recognisers)
        if intent != "transcription" and not names_recogniser and (llms or reads):
            return settings.updated({"model": model or (llms[0].name if llms else None)})
        name = service.speech_model(model if names_recogniser else None).name
        return settings.updated({"type": "transcription", "audio": {"input": {"transcription": {"model": name}}}})

    def describe(self) -> Json:
        described = self.model_dump()
        if self.type == "realtime":
            return described
        own = {"object": "realtime.transcription_session", "audio": {"input": described["audio"]["input"]}}
        return {name: described[name] for name in ("type", "id", "include")} | own

    def updated(self, changes: Json) -> "Settings":
        """A field that is left out stays as it is, and null gives it its default or turns it off."""
        for name in _BETA_NAMES.keys() & changes.keys():
            raise unsupported(name, f"that is the beta protocol's name for {_BETA_NAMES[name]}")
        settings = Settings.model_validate(_merged(self.model_dump(), changes) | {"id": self.id})
        if settings.prompt is not None:
            raise unsupported("prompt", "this server stores no prompts: give instructions")
        if settings.type == "transcription" and settings.audio.input.transcription is None:
            settings.audio.input.transcription = Transcription()
        heard = settings.audio.input
        hints = {"noise_reduction": heard.noise_reduction, "delay": heard.transcription and heard.transcription.delay}
        for name, is_given in (hints | {"include": settings.include}).items():
            if is_given:
                ignore(f"a Realtime session's {name}", "it has no effect here")
        return settings

    def models(self, service: Service) -> tuple[Served[ChatPipeline] | None, Served[Text2SpeechPipeline] | None]:
        """Those that replies need."""
        if self.type != "realtime":
            return None, None
        llms, voices = service.models.of("text"), service.models.of("voice")
        llm = None if voices and not llms else service.text_model(self.model)
        return llm, service.voice_model(None, self._voice_name) if voices else None

    @property
    def _voice_name(self) -> str:
        return asked if isinstance(asked := self.audio.output.voice, str) else asked.id

    def reply_options(
        self, service: Service, llm: Served[ChatPipeline] | None, tts: Served[Text2SpeechPipeline] | None
    ) -> ReplyOptions:
        """The caller holds the two models."""
        service.check_prompt_size(len(self.instructions), "instructions")
        text, voice = dict(UNTHINKING), None
        if self.output_modalities == ["audio"]:
            tts = tts or service.voice_model(None)  # which says that there is none
            voice = {"speed": self.audio.output.speed, **speaker_options(tts, self._voice_name)}
            text["max_new_tokens"] = _LONGEST_SPEECH
        if self.max_output_tokens != "inf":
            text["max_new_tokens"] = self.max_output_tokens
        if llm and self.reasoning and self.reasoning.effort:
            text["chat_template_kwargs"] = llm.hints.arguments(self.reasoning.effort)
        if self.tools:
            text["tools"] = [tool.model_dump(exclude_none=True) for tool in self.tools]
            text["tool_choice"] = self.tool_choice if isinstance(self.tool_choice, str) else self.tool_choice.name
            text["parallel_tool_calls"] = self.parallel_tool_calls
            service.check_prompt_size(len(str(text["tools"])), "tools")
        if llm:
            with checking_input({name: name for name in ("tools", "tool_choice")}):
                llm.pipeline._resolve_config(None, text)
        return ReplyOptions(self.instructions or None, text, voice, may_repeat_calls=self.tool_choice != "auto")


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
