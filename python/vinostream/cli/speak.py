import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import Speech, SpeechGenerationConfig, Text2SpeechPipeline
from .._hub.voices import DEFAULT_VOICE
from ._options import RuntimeOptions, option_groups
from ._report import report_warning, usage_errors
from ._streams import check_utf8

VOICE_HELP = "A Piper voice: its name, or its .onnx file."


@option_groups
def speak(
    text: Annotated[str, typer.Argument(help="The text, or - to speak standard input as it arrives.")],
    runtime: RuntimeOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, or - for standard output. Default: the speakers.")
    ] = None,
    format: Annotated[
        str | None, typer.Option("--format", "-f", help="wav, mp3, opus, aac, flac or pcm. Default: by the name.")
    ] = None,
    voice: Annotated[str, typer.Option(help=VOICE_HELP)] = DEFAULT_VOICE,
    speaker: Annotated[str | None, typer.Option(help="A name or a number, for a voice that has several.")] = None,
    speed: Annotated[float, typer.Option(help="From 0.25 to 4.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Another one gives another reading.", min=0)] = 0,
) -> None:
    """Speak a text, on the speakers or into a file."""
    from .._audio.speakers import open_speakers
    from .._voice.encoding import Encoder, format_of, write_audio

    with usage_errors():
        config = SpeechGenerationConfig(speed=speed, rng_seed=seed)
        config.validate()
        if not check_utf8(text, "the text").strip():
            raise ValueError("the text is empty")
        if output is None and format is not None:
            raise ValueError("--format needs --output")
        format = format_of(output or Path(), format)

    with load_voice(voice, runtime, runtime.revision) as tts:
        is_number = speaker is not None and speaker.isdecimal() and speaker not in tts.speakers
        with usage_errors():
            config.speaker = int(speaker) if speaker and is_number else speaker
            blocks = _samples_of(tts.stream(_standard_input() if text == "-" else text, config))
        if output is None:
            with open_speakers() as (rate, play):
                for data in Encoder("pcm", tts.sample_rate, rate=rate).encode_all(blocks):
                    play(data)
        elif output == Path("-"):
            for data in Encoder(format, tts.sample_rate).encode_all(blocks):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
        else:
            write_audio(output, format, tts.sample_rate, blocks)


def load_voice(voice: str, runtime: RuntimeOptions, revision: str | None = None) -> Text2SpeechPipeline:
    """A voice has one precision, so --weights is left to the other models of a command."""
    kernels, threads = runtime.kernels.value, runtime.threads
    return Text2SpeechPipeline(voice, runtime.device, kernels=kernels, threads=threads, revision=revision)


def _standard_input() -> Iterator[str]:
    """Unbuffered, since a buffer would wait to fill, and Python aborts if a thread holds its lock at exit."""
    blocks = iter(lambda: os.read(0, 1 << 16), b"")
    for piece in codecs.iterdecode(blocks, "utf-8-sig", "surrogateescape"):
        yield check_utf8(piece, "standard input")


def _samples_of(items: Iterable[Speech]) -> Iterator[Any]:
    has_words = False
    for item in items:
        has_words |= bool(item.words)
        yield item.samples
    if not has_words:
        report_warning("the text has no words to speak")
