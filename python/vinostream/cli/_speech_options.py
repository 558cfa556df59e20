"""The options that `transcribe` and `listen` share."""

import dataclasses
import enum
from typing import Annotated, Any

import typer

MODEL_HELP = "A Hugging Face id or a folder. Default: Parakeet for 24 languages, and Whisper for the rest."


SpeakerModel = Annotated[
    str | None, typer.Option(metavar="FILE", help="A speaker-embedding .onnx file, in place of the default.")
]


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
    diarize: Annotated[bool, typer.Option("--diarize", help="Tell speakers apart. The next two imply it.")] = False
    num_speakers: Annotated[int | None, typer.Option(metavar="N", help="Default: find it.")] = None
    known_speaker: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="A few seconds of a voice. May be repeated.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """For a `WhisperGenerationConfig`. An option that is left out keeps the model's own setting."""
        options = dataclasses.asdict(self) | {"task": self.task and self.task.value, "language": self.language or None}
        pairs = [text.partition("=") for text in options.pop("known_speaker") or ()]
        options["known_speakers"] = {name: file for name, _, file in pairs if file} or None
        if len(options["known_speakers"] or ()) != len(pairs):
            raise ValueError("each --known-speaker must be NAME=FILE, with a name of its own")
        return {name: value for name, value in options.items() if value is not None}
