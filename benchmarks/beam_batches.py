"""Throughput and peak memory on Beam, with batches by count and by weight, beside the plain pipeline.

The inputs are of mixed length: prompts of 30 to 600 tokens, or with --audio, a folder of recordings. Beam runs one
worker process a core on its FnApiRunner. These listen on every interface, so on a shared network use `unshare --net`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import vinostream as vs

SENTENCE = "The ferry leaves the island at nine and returns before dark. "
BATCH_COUNT = 16


def peak_megabytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def workload(args: argparse.Namespace) -> tuple[str, list[str], dict]:
    if args.audio:
        files = sorted(str(path) for path in args.audio.iterdir() if path.suffix in (".flac", ".wav", ".mp3", ".ogg"))
        return "openai/whisper-base", files[: args.inputs], {"language": "en"}
    chance = random.Random(0)
    prompts = [f"{n}. Summarise: " + SENTENCE * chance.choice([0, 1, 2, 4, 8, 45]) for n in range(args.inputs)]
    return "HuggingFaceTB/SmolLM2-135M-Instruct", prompts, {"max_new_tokens": 32, "ignore_eos": True}


def run_plain(args: argparse.Namespace) -> dict:
    model, inputs, options = workload(args)
    with (vs.WhisperPipeline if args.audio else vs.LLMPipeline)(model) as pipeline:
        start = time.time()
        results = pipeline.generate(inputs, **options)
        seconds = time.time() - start
    work = sum(r.duration if args.audio else r.perf_metrics.num_input_tokens + len(r.tokens) for r in results)
    weight = sum(r.duration if args.audio else r.perf_metrics.num_input_tokens for r in results)
    return {"seconds": seconds, "peak": peak_megabytes(), "batches": 1, "work": work, "mean": weight / len(inputs)}


def run_beam(args: argparse.Namespace, batching: dict) -> dict:
    import apache_beam as beam
    from apache_beam.ml.inference.base import RunInference
    from apache_beam.options.pipeline_options import PipelineOptions
    from vinostream.beam import LLMModelHandler, WhisperModelHandler

    model, inputs, options = workload(args)
    workers = len(os.sched_getaffinity(0))
    runner = ["--runner=FnApiRunner", f"--direct_num_workers={workers}", "--direct_running_mode=multi_processing"]
    with tempfile.TemporaryDirectory() as folder:

        class Timed(WhisperModelHandler if args.audio else LLMModelHandler):
            def load_model(self):
                loaded = super().load_model()
                Path(folder, f"{uuid.uuid4()}.loaded").write_text(str(time.time()))
                return loaded

            def run_inference(self, batch, model, inference_args=None):
                results = super().run_inference(batch, model, inference_args)
                if failed := [result.inference for result in results if isinstance(result.inference, Exception)]:
                    raise failed[0]
                record = [os.getpid(), time.time(), peak_megabytes()]
                Path(folder, f"{uuid.uuid4()}.batch").write_text(json.dumps(record))
                return results

        with beam.Pipeline(options=PipelineOptions(runner)) as pipeline:
            pipeline | beam.Create(inputs) | RunInference(Timed(model, **batching), inference_args=options)
        loaded = min(float(path.read_text()) for path in Path(folder).glob("*.loaded"))
        batches = sorted(json.loads(path.read_text()) for path in Path(folder).glob("*.batch"))
    peaks = {process: peak for process, _, peak in batches}
    return {"seconds": max(end for _, end, _ in batches) - loaded, "peak": max(peaks.values()), "batches": len(batches)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", type=Path, help="a folder of English recordings")
    parser.add_argument("--inputs", type=int, default=64)
    parser.add_argument("--large-model", action="store_true", help="share one model between the workers")
    parser.add_argument("--case", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case is not None:
        print(json.dumps(run_beam(args, args.case) if args.case else run_plain(args)))
        return

    def in_new_process(batching: dict) -> dict:  # so that each has its own peak of memory
        command = [sys.executable, *sys.argv, "--case", json.dumps(batching)]
        done = subprocess.run(command, capture_output=True, text=True)  # Beam's workers log a great deal
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(done.stdout.splitlines()[-1])

    def report(name: str, result: dict) -> None:
        rate, share = plain["work"] / result["seconds"], plain["seconds"] / result["seconds"]
        print(f"| {name} | {result['batches']} | {rate:.0f} | {share:.0%} | {result['peak']:.0f} MB |", flush=True)

    plain = in_new_process({})
    unit = "Seconds of audio" if args.audio else "Tokens read and written"
    print(f"| | Batches | {unit} per second | Of plain | Peak memory of the largest process |\n|---|---|---|---|---|")
    report("Plain pipeline", plain)
    weight = round(BATCH_COUNT * plain["mean"])  # the same batch on average
    for name, batching in {
        f"Beam, {BATCH_COUNT} elements": {"min_batch_size": BATCH_COUNT, "max_batch_size": BATCH_COUNT},
        f"Beam, weight {weight}": {"min_batch_size": args.inputs, "max_batch_weight": weight},
    }.items():
        report(name, in_new_process(batching | {"large_model": args.large_model}))


if __name__ == "__main__":
    main()
