"""Writes subtitles for every recording that matches a pattern, on any Beam runner.

python beam_subtitles.py 'talks/**.mp3' subtitles --runner=FnApiRunner

talks/2024/a.mp3 becomes subtitles/2024/a.mp3.srt. If it fails, a.mp3.error.txt there gives the cause.
Options that this script doesn't know go to Beam.
"""

import argparse
import re

import apache_beam as beam
from apache_beam.io import fileio
from apache_beam.io.filesystems import FileSystems
from apache_beam.ml.inference.base import RunInference
from apache_beam.options.pipeline_options import PipelineOptions
from vinostream.beam import SplitFailures, WhisperModelHandler


def write(path, text):
    with FileSystems.create(path) as file:
        file.write(text.encode())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("pattern")
    parser.add_argument("folder")
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--language", help="default: detect it in each file")
    args, beam_args = parser.parse_known_args()

    root = re.match(r"([^*?\[]*/)?", args.pattern).group()  # the folders before the first wildcard

    def output(recording, suffix):
        return FileSystems.join(args.folder, recording.removeprefix(root) + suffix)

    handler = WhisperModelHandler(args.model, min_batch_size=32, max_batch_weight=600)  # ten minutes a batch
    with beam.Pipeline(options=PipelineOptions(beam_args)) as pipeline:
        transcripts, failures = (
            pipeline
            | fileio.MatchFiles(args.pattern, fileio.EmptyMatchTreatment.DISALLOW)
            | beam.Map(lambda match: match.path)
            | beam.Reshuffle()  # or the worker that listed the files would transcribe them all
            | RunInference(handler, inference_args={"language": args.language})
            | SplitFailures()
        )
        subtitles = transcripts | beam.Map(lambda r: (output(r.example, ".srt"), r.inference.render("srt")))
        errors = failures | beam.Map(lambda r: (output(r.example, ".error.txt"), f"{r.inference}\n"))
        (subtitles, errors) | beam.Flatten() | beam.MapTuple(write)  # one last step, since Dask runs no other


if __name__ == "__main__":
    main()
