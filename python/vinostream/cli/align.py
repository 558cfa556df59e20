from pathlib import Path
from typing import Annotated

import typer

from .._speech.pipeline import ASRPipeline, WhisperGenerationConfig
from .._speech.script import read_script, text_of
from ._options import Adapter, RuntimeOptions, option_groups
from ._output_options import Encoding, OutputOptions
from ._part_options import PartOptions
from ._recordings import STDIN, Recording, open_source
from ._report import usage_errors
from ._speech_options import MODEL_HELP, SpeakerModel, SpeechOptions
from ._writers import open_writer


@option_groups
def align(
    audio: Annotated[str, typer.Argument(metavar="AUDIO", help="An audio or video file, or - for standard input.")],
    script: Annotated[
        Path, typer.Argument(metavar="SCRIPT", help="Plain text, or subtitles or a transcript to time afresh.")
    ],
    speech: SpeechOptions,
    part: PartOptions,
    output: OutputOptions,
    runtime: RuntimeOptions,
    model: Annotated[str | None, typer.Option("--model", "-m", help=MODEL_HELP)] = None,
    encoding: Encoding = None,
    adapter: Adapter = None,
    speaker_model: SpeakerModel = None,
) -> None:
    """Find the times at which a script is spoken. Without -f or a suffix to go by, it writes srt."""
    recording = Recording(audio, Path("stdin" if audio == STDIN else Path(audio).stem))
    text_of(text := read_script(script, encoding))  # a bad one is refused before any model loads
    with usage_errors():
        options = speech.keywords() | part.keywords()
        options["diarize"] |= output.needs_speakers and options["channels"] != "split"
        WhisperGenerationConfig(**options).validate()
        writer = open_writer(output, [audio], [recording], "srt")
    if not writer.unfinished([recording]):
        return
    with usage_errors():
        pipeline = ASRPipeline(model, adapter=adapter, speaker_model=speaker_model, **runtime.keywords())
        pipeline.set_generation_config(None, **options)
    with pipeline:
        transcript = pipeline.align(open_source(audio), text)
    for segment in transcript.segments:
        writer.add_segment(recording, segment)
    writer.finish(recording, transcript)
