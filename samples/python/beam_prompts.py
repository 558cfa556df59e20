"""Answers a JSON Lines file of prompts, on any Beam runner.

python beam_prompts.py prompts.jsonl out --runner=FnApiRunner

A line is {"id": ..., "prompt": ...}, where the prompt is a string or a list of messages. Replies go to
out/replies-*.jsonl, and lines that fail to out/failures-*.jsonl. Options that this script doesn't know go to Beam.
"""

import argparse
import json

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.ml.inference.base import KeyedModelHandler, RunInference
from apache_beam.options.pipeline_options import PipelineOptions
from vinostream.beam import LLMModelHandler, SplitFailures


def to_line(**fields):
    return json.dumps({"version": 1, **fields})


def parse(line):
    try:
        record = json.loads(line)
        yield record["id"], record["prompt"]
    except (ValueError, KeyError, TypeError) as error:
        yield beam.pvalue.TaggedOutput("unreadable", to_line(line=line.decode(errors="replace"), error=repr(error)))


def describe_reply(key, result):
    return to_line(id=key, text=result.inference.text, finish_reason=result.inference.finish_reason.name.lower())


def describe_failure(key, result):
    return to_line(id=key, error=str(result.inference))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("prompts")
    parser.add_argument("folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--max-new-tokens", type=int, default=200)
    args, beam_args = parser.parse_known_args()

    def write(name):
        return name >> beam.io.WriteToText(FileSystems.join(args.folder, name), file_name_suffix=".jsonl")

    handler = KeyedModelHandler(LLMModelHandler(args.model, min_batch_size=64, max_batch_weight=8192))
    with beam.Pipeline(options=PipelineOptions(beam_args)) as pipeline:
        prompts, unreadable = (
            pipeline
            | beam.io.ReadFromText(args.prompts, coder=beam.coders.BytesCoder())
            | beam.Filter(lambda line: line.strip())
            | beam.Reshuffle()  # or a small file would go to one worker
            | beam.FlatMap(parse).with_outputs("unreadable", main="prompts")
        )
        results = prompts | RunInference(handler, inference_args={"max_new_tokens": args.max_new_tokens})
        replies, failures = results | SplitFailures()
        replies | beam.MapTuple(describe_reply) | write("replies")
        (failures | beam.MapTuple(describe_failure), unreadable) | beam.Flatten() | write("failures")


if __name__ == "__main__":
    main()
