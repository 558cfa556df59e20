import contextlib
import enum
import queue
import sys
import threading
from collections import deque
from typing import Annotated, Any

import typer

from .._core import GenerationStatus
from .._speech.pipeline import ASRPipeline, WhisperGenerationConfig
from .._transcript.segment import Segment
from .._transcript.transcript import Transcript
from ._options import Adapter, RuntimeOptions, option_groups
from ._output_options import OutputOptions
from ._part_options import PartOptions
from ._progress import Progress
from ._recordings import Recording, find_recordings, open_source
from ._report import Failures, report_warning, usage_errors
from ._speech_options import MODEL_HELP, SpeakerModel, SpeechOptions
from ._writers import FileWriter, Printer, open_writer

# Enough that short files fill the engine's batches too.
_FILES_AT_ONCE = 8


class Style(str, enum.Enum):
    verbatim = "verbatim"
    clean = "clean"


@option_groups
def transcribe(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Audio or video files, folders, or - for standard input.")
    ],
    speech: SpeechOptions,
    part: PartOptions,
    output: OutputOptions,
    runtime: RuntimeOptions,
    model: Annotated[str | None, typer.Option("--model", "-m", help=MODEL_HELP)] = None,
    word_timestamps: Annotated[bool, typer.Option("--word-timestamps", help="List words in the json format.")] = False,
    style: Annotated[
        Style, typer.Option(help="clean leaves out fillers and stutters, and writes numbers in digits.")
    ] = Style.verbatim,
    adapter: Adapter = None,
    speaker_model: SpeakerModel = None,
) -> None:
    """Transcribe recordings, or whole folders of them, to text or subtitles."""
    with usage_errors():
        options: dict[str, Any] = (
            speech.keywords() | part.keywords() | {"word_timestamps": word_timestamps, "style": style.value}
        )
        options["diarize"] |= output.needs_speakers and options["channels"] != "split"
        WhisperGenerationConfig(**options).validate()
    failures = Failures()
    recordings = find_recordings(inputs, failures.report)
    with usage_errors():
        writer = open_writer(output, inputs, recordings)
    recordings = writer.unfinished(recordings)
    if recordings:
        with usage_errors():
            pipeline = ASRPipeline(model, adapter=adapter, speaker_model=speaker_model, **runtime.keywords())
            pipeline.set_generation_config(None, **options)
            if pipeline.get_generation_config()._labels_speakers:
                pipeline._speaker_models.load_into(pipeline._core)  # so that a failure is told once
        with pipeline:
            _Batch(pipeline, recordings, writer, failures).run()
    failures.exit_if_any()


class _Batch:
    """Several recordings run at once, each on a thread. All their output is written from the calling thread."""

    def __init__(
        self, pipeline: ASRPipeline, recordings: list[Recording], writer: FileWriter | Printer, failures: Failures
    ) -> None:
        self._pipeline, self._writer, self._failures = pipeline, writer, failures
        self._waiting = deque(recordings)
        self._unfinished = set(recordings)
        self._progress = Progress(recordings, *pipeline.get_generation_config()._range)
        self._announce = isinstance(writer, FileWriter) or len(recordings) > 1
        self._news: queue.SimpleQueue[tuple[Recording, Segment | Transcript | Exception]] = queue.SimpleQueue()
        self._unsaved: dict[Recording, Transcript] = {}

    def run(self) -> None:
        for _ in range(min(_FILES_AT_ONCE, len(self._unfinished))):
            threading.Thread(target=self._work, daemon=True).start()
        with_bar = sys.stderr.isatty() and (isinstance(self._writer, FileWriter) or not sys.stdout.isatty())
        try:
            with self._progress.bar() if with_bar else contextlib.nullcontext():
                while self._unfinished:
                    self._handle(*self._news.get())
        except KeyboardInterrupt:
            for recording, transcript in self._unsaved.copy().items():
                self._writer.finish(recording, transcript)
            raise
        finally:
            self._waiting.clear()

    def _work(self) -> None:
        while True:
            try:
                recording = self._waiting.popleft()
            except IndexError:
                return
            try:
                self._news.put((recording, self._transcribe(recording)))
            except Exception as error:
                self._news.put((recording, error))

    def _transcribe(self, recording: Recording) -> Transcript:
        stream = self._pipeline.stream(open_source(recording.source))
        for segment in stream:
            self._news.put((recording, segment))
        transcript = stream.result()
        if transcript.status == GenerationStatus.FINISHED:
            self._unsaved[recording] = transcript
        return transcript

    def _handle(self, recording: Recording, news: Segment | Transcript | Exception) -> None:
        if isinstance(news, Segment):
            self._progress.reach(recording, news.end)
            self._writer.add_segment(recording, news)
            return
        try:
            self._writer.finish(recording, news if isinstance(news, Transcript) else None)
        except BrokenPipeError:
            raise
        except OSError as error:
            news = error
        self._unsaved.pop(recording, None)
        self._unfinished.remove(recording)
        self._progress.finish(recording, announce=self._announce and isinstance(news, Transcript))
        if isinstance(news, Exception):
            self._failures.report(news)
        elif not news.text:
            report_warning(f"{recording.source}: no speech was found")
