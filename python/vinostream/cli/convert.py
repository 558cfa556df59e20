import sys
from typing import Annotated

import typer

from .._transcript.transcript import Transcript
from ._options import option_groups
from ._output_options import Encoding, OutputOptions
from ._recordings import STDIN, find_transcripts
from ._report import Failures, usage_errors
from ._writers import open_writer


@option_groups
def convert(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Files in json, srt, vtt or ass, folders, or - for standard input."),
    ],
    output: OutputOptions,
    encoding: Encoding = None,
) -> None:
    """Write saved transcripts and subtitles in other formats, or as other cues. It needs no model."""
    failures = Failures()
    recordings = find_transcripts(inputs, failures.report)
    with usage_errors():
        writer = open_writer(output, inputs, recordings)
    for recording in writer.unfinished(recordings):
        try:
            source = sys.stdin.buffer if recording.source == STDIN else recording.source
            transcript = Transcript.load(source, encoding=encoding)
            for segment in transcript.segments:
                writer.add_segment(recording, segment)
            writer.finish(recording, transcript)
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            failures.report(error)
            writer.finish(recording, None)
    failures.exit_if_any()
