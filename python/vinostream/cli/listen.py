import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from typing import Annotated

import typer

from .._speech.live import LiveEvent, LiveTranscriber
from .._speech.pipeline import ASRPipeline, WhisperGenerationConfig
from .._transcript.lines import plain
from ._options import Adapter, RuntimeOptions, device_of, option_groups
from ._recordings import STDIN
from ._report import usage_errors
from ._speech_options import MODEL_HELP, SpeakerModel, SpeechOptions


@option_groups
def listen(
    speech: SpeechOptions,
    runtime: RuntimeOptions,
    source: Annotated[
        str | None, typer.Argument(metavar="[-]", help="Read mono s16le from standard input, not the microphone.")
    ] = None,
    model: Annotated[str | None, typer.Option("--model", "-m", help=MODEL_HELP)] = None,
    pause: Annotated[float, typer.Option(help="The seconds of silence that end a turn, and so a line.")] = 0.8,
    sample_rate: Annotated[int, typer.Option(help="Of standard input.")] = 16000,
    microphone: Annotated[str | None, typer.Option(help="A device's number, or part of its name.")] = None,
    adapter: Adapter = None,
    speaker_model: SpeakerModel = None,
) -> None:
    """Show live captions. Committed text is never taken back."""
    with usage_errors():
        if source not in (None, STDIN):
            raise ValueError(f"listen takes - or nothing, not {source!r}: use `vinostream transcribe` for files")
        WhisperGenerationConfig(**speech.keywords()).validate()

    with contextlib.ExitStack() as stack:
        if source == STDIN:
            blocks: Iterator[bytes] = iter(lambda: os.read(0, 1 << 16), b"")
        else:
            from .._audio.microphone import open_microphone

            sample_rate, blocks = stack.enter_context(open_microphone(device_of(microphone)))
        with usage_errors():
            pipeline = stack.enter_context(
                ASRPipeline(model, adapter=adapter, speaker_model=speaker_model, **runtime.keywords())
            )
            live = pipeline.live(sample_rate, end_of_turn_pause=pause, **speech.keywords())
        if source is None:
            print("Listening. Ctrl-C ends it.", file=sys.stderr)
        _caption(live, blocks)


def _caption(live: LiveTranscriber, blocks: Iterator[bytes]) -> None:
    errors: list[Exception] = []

    def feed() -> None:
        try:
            for block in blocks:
                live.feed(block)
        except Exception as error:
            errors.append(error)
        live.finish()

    threading.Thread(target=feed, daemon=True).start()
    screen = _Screen()
    try:
        for event in live:
            screen.show(event)
    except KeyboardInterrupt:
        live.finish()  # the words that are under way still come; a second Ctrl-C gives them up
        for event in live:
            screen.show(event)
        raise
    if errors:
        raise errors[0]


class _Screen:
    """One line for each turn. A terminal also shows the tentative text, dimmed."""

    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        self._line = ""

    def show(self, event: LiveEvent) -> None:
        stable = event.stable if self._line else event.stable.lstrip()
        if event.speaker:  # it is known only once its sentence has ended
            stable += f" [{plain(event.speaker)}]"
        self._line += stable
        if self._terminal:
            self._redraw(event.tentative)
        else:
            sys.stdout.write(stable)
        if event.end_of_turn:
            sys.stdout.write("\n")
            self._line = ""
        sys.stdout.flush()

    def _redraw(self, tentative: str) -> None:
        """Only the last row can be redrawn, so rows are broken here and not by the terminal."""
        from rich.cells import cell_len, chop_cells

        width = max(shutil.get_terminal_size().columns - 1, 2)
        sys.stdout.write("\r\x1b[K")
        while cell_len(self._line) > width:
            row = chop_cells(self._line, width)[0]
            row = row.rpartition(" ")[0] or row
            print(row)
            self._line = self._line[len(row) :].lstrip()
        room = width - cell_len(self._line)
        guess = chop_cells(tentative, room)[0] if tentative and room > 1 else ""
        sys.stdout.write(f"{self._line}\x1b[2m{guess}\x1b[0m")
