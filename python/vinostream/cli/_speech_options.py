"""The options that `transcribe` and `listen` share."""

import dataclasses
import enum
from typing import Annotated, Any

import typer

MODEL_HELP = "A Hugging Face id or a folder. Default: Parakeet for 24 languages, and Whisper for the rest."


class Task(str, enum.Enum):
    TRANSCRIBE = "transcribe"
    TRANSLATE = "translate"


@dataclasses.dataclass
class SpeechOptions:
    language: Annotated[
        list[str] | None,
        typer.Option("--language", "-l", help="A code or an English name. Repeat it for a choice. Default: detect it."),
    ] = None
    task: Annotated[
        Task | None, typer.Option(help="Write what is said (the default), or translate it into English.")
    ] = None
    initial_prompt: Annotated[str | None, typer.Option(help="Text whose spelling and style to follow.")] = None
    hotwords: Annotated[list[str] | None, typer.Option(help="Names and terms to expect. May be repeated.")] = None
    num_beams: Annotated[int, typer.Option(help="More than 1 searches with beams.")] = 1
    temperature: Annotated[float, typer.Option(help="0 is greedy.")] = 0.0
    vad_threshold: Annotated[
        float, typer.Option(help="The probability at which sound counts as speech. 0 sends everything to the model.")
    ] = 0.5

    def keywords(self) -> dict[str, Any]:
        """For a `WhisperGenerationConfig`. An option that is left out keeps the model's own setting."""
        options = dataclasses.asdict(self) | {"task": self.task and self.task.value, "language": self.language or None}
        return {name: value for name, value in options.items() if value is not None}
