import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import ModelError, SpeechGenerationConfig, Text2SpeechPipeline
from .._hub.voices import DEFAULT_VOICE, KOKORO, resolve_voice
from ._options import RuntimeOptions, Weights, option_groups
from ._reading import Reading, Source, progress_bar, read_pronunciations
from ._report import report_warning, usage_errors
from ._streams import check_utf8

VOICE_HELP = "kokoro, a Piper voice's name, or the folder or the file of either."


@option_groups
def speak(
    runtime: RuntimeOptions,
    text: Annotated[str | None, typer.Argument(help="The text, or - to speak standard input as it arrives.")] = None,
    input: Annotated[Path | None, typer.Option("--input", "-i", help="A file to read, in place of the text.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, or - for standard output. Default: the speakers.")
    ] = None,
    format: Annotated[
        str | None, typer.Option("--format", "-f", help="wav, mp3, opus, aac, flac or pcm. Default: by the name.")
    ] = None,
    subtitles: Annotated[Path | None, typer.Option(help="Also write what was said, as .srt, .vtt or .json.")] = None,
    voice: Annotated[str | None, typer.Option(help=f"{VOICE_HELP} Default: {KOKORO}.")] = None,
    speaker: Annotated[str | None, typer.Option(help="A name or a number, for a voice that has several.")] = None,
    speed: Annotated[float, typer.Option(help="From 0.25 to 4.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Another one gives other samples.", min=0)] = 0,
    pronunciations: Annotated[
        Path | None, typer.Option(help="A file with lines such as 'Nguyen = win', or a JSON object.")
    ] = None,
    markdown: Annotated[bool, typer.Option(help="Leave out Markdown's marks, or read the text as it stands.")] = True,
) -> None:
    """Speak a text, on the speakers or into a file."""
    from .._audio.speakers import open_speakers
    from .._voice.encoding import Encoder, format_of, write_audio
    from .._voice.subtitles import transcript_of

    with usage_errors():
        config = SpeechGenerationConfig(speed=speed, rng_seed=seed, markdown=markdown)
        config.pronunciations = read_pronunciations(pronunciations) if pronunciations else None
        config.validate()
        if (text is None) == (input is None):
            raise ValueError("give either a text, or a file with --input")
        if text is not None and not check_utf8(text, "the text").strip():
            raise ValueError("the text is empty")
        if output is None and format is not None:
            raise ValueError("--format needs --output")
        format = format_of(output or Path(), format)
        _check_outputs(output, subtitles, [input, pronunciations])
    if text == "-" or input == Path("-"):
        source = Source.of_file(0, "standard input")
    elif input is None:
        source = Source.of_text(text or "")
    elif input.is_dir():
        raise ValueError(f"{input} is a folder")
    else:
        source = Source.of_file(os.open(input, os.O_RDONLY), str(input))

    is_to_file = output not in (None, Path("-"))
    with (
        load_voice(voice or _default_voice(runtime.revision), runtime, runtime.revision) as tts,
        progress_bar(source.length, is_to_file) as advance,
    ):
        is_number = speaker is not None and speaker.isdecimal() and speaker not in tts.speakers
        with usage_errors():
            config.speaker = int(speaker) if speaker and is_number else speaker
            reading = Reading(tts, source, config)
        blocks = (item.samples for item in reading.items(advance))
        if output is None:
            with open_speakers() as (rate, play):
                for data in Encoder("pcm", tts.sample_rate, rate=rate).encode_all(blocks):
                    play(data)
        elif is_to_file:
            write_audio(output, format, tts.sample_rate, blocks)
        else:
            for data in Encoder(format, tts.sample_rate).encode_all(blocks):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
        if subtitles:
            transcript_of(reading.result(), tts.language, markdown=markdown).save(subtitles)


def load_voice(voice: str, runtime: RuntimeOptions, revision: str | None = None) -> Text2SpeechPipeline:
    """--weights is for a command's other models too, so a voice takes only f32 from it and warns of nothing."""
    weights, kernels = "f32" if runtime.weights is Weights.f32 else None, runtime.kernels.value
    return Text2SpeechPipeline(
        voice, runtime.device, weights=weights, kernels=kernels, threads=runtime.threads, revision=revision
    )


def _default_voice(revision: str | None) -> str:
    try:
        resolve_voice(KOKORO, revision)
    except ModelError as error:
        report_warning(f"{error}. Speaking with {DEFAULT_VOICE} instead")
        return DEFAULT_VOICE
    return KOKORO


def _check_outputs(output: Path | None, subtitles: Path | None, inputs: list[Path | None]) -> None:
    from .._transcript.transcript import FORMATS, format_of

    if subtitles and not format_of(subtitles):
        raise ValueError(f"the ending of {subtitles} must be one of {', '.join(FORMATS)}")
    taken = [os.path.realpath(path) for path in inputs if path]
    for path in (output, subtitles):
        if path and path != Path("-"):
            if path.is_dir():
                raise ValueError(f"{path} is a folder")
            if os.path.realpath(path) in taken:
                raise ValueError(f"{path} is named twice, and writing it would lose the other")
            taken.append(os.path.realpath(path))
