"""The options that every route which recognises speech shares."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from .. import ASRPipeline
from ._events import Json
from ._fields import Fields, ignore
from ._service import Service

_LISTS = (
    "timestamp_granularities",
    "include",
    "languages",
    "keywords",
    "known_speaker_names",
    "known_speaker_references",
)
_TUNING = ("chunking_strategy[prefix_padding_ms]", "chunking_strategy[silence_duration_ms]")
_OTHER_NAMES = {"chunking_strategy[type]": "chunking_strategy", "chunking_strategy[threshold]": "vad_threshold"}


class SpeechOptions(Fields):
    """In a form or a query every value arrives as a string, and is converted here."""

    model: str | None = None
    language: str | None = None
    languages: list[str] = Field(default=[])
    prompt: str | None = None
    hotwords: str | None = None
    terms: list[str] = Field(default=[], alias="keywords")
    vad_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    diarize: bool | None = None
    num_speakers: int | None = None

    def keywords(self, service: Service) -> dict[str, Any]:
        hotwords = ", ".join(filter(None, [self.hotwords, *self.terms]))
        service.check_prompt_size(len(self.prompt or "") + len(hotwords), "prompt")
        given = {"language": list(filter(None, [self.language, *self.languages])), "hotwords": hotwords}
        keywords = {name: value for name, value in given.items() if value}
        if self.prompt and self._can_follow(service, "prompt", initial_prompt="."):
            keywords["initial_prompt"] = self.prompt
        return keywords | self.model_dump(include={"vad_threshold", "diarize", "num_speakers"}, exclude_none=True)

    def field_names(self) -> dict[str, str]:
        """For `checking_input`."""
        renamed = {"initial_prompt": "prompt"} | ({"language": "languages"} if self.languages else {})
        return (
            {name: name for name in self.model_fields_set} | renamed | ({"hotwords": "keywords"} if self.terms else {})
        )

    def _can_follow(self, service: Service, hint: str, **options: Any) -> bool:
        if not (can := takes(service.speech_model(self.model).pipeline, **options)):
            ignore(f"a transcription's {hint}", "only a Whisper model can follow it")
        return can


def takes(pipeline: ASRPipeline, **options: Any) -> bool:
    try:
        pipeline._resolve_config(None, options)
    except ValueError:
        return False
    return True


def read_fields(items: Iterable[tuple[str, Any]]) -> Json:
    """Of a form or a query."""
    fields: Json = {}
    for written, value in items:
        name = _OTHER_NAMES.get(written, written.removesuffix("[]"))
        if name == "file" or value == "":
            continue
        if name in _TUNING:
            ignore(name, "audio is cut at pauses, which cannot be tuned")
        elif name in _LISTS:
            fields.setdefault(name, []).append(value)
        else:
            fields[name] = value
    return fields
