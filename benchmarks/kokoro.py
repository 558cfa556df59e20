"""Kokoro on our kernels, in turns with ONNX Runtime and OpenVINO's stock ops on the same file and the same phonemes.

A speed is our seconds of speech over each engine's time, so the silence that we cut counts for nobody. Our time
includes making the phonemes. It needs onnxruntime.
"""

import argparse
import csv
import os
import statistics
import time
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import onnxruntime
import openvino
import vinostream as vs
from vinostream._hub.voices import resolve_voice


def log_mel(samples: np.ndarray) -> np.ndarray:
    """80 bands, in dB."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, 1024)[::256] * np.hanning(1024)
    mels = np.log1p(np.fft.rfftfreq(1024, 1 / 24000) / 700)
    centres, width = np.linspace(0, mels[-1], 82, retstep=True)
    bands = np.maximum(0, 1 - abs(mels - centres[1:-1, None]) / width)
    return 10 * np.log10(abs(np.fft.rfft(frames)) ** 2 @ bands.T + 1e-20)


def distance(reference: np.ndarray, other: np.ndarray) -> float:
    """The mean difference of the top 60 dB, over the frames within 40 dB of the loudest. The two end together."""
    length = min(len(reference), len(other))
    ours, theirs = log_mel(reference[-length:]), log_mel(other[-length:])
    floor = ours.max() - 60
    return float(abs(np.maximum(ours, floor) - np.maximum(theirs, floor))[ours.max(1) > floor + 20].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="kokoro")
    parser.add_argument("--speech", type=Path, required=True)
    parser.add_argument("--sentences", type=int, default=8)
    arguments = parser.parse_args()
    with open(arguments.speech / "short" / "manifest.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    sentences = [row["reference"].capitalize() + "." for row in rows[-arguments.sentences :]]

    folder, threads = resolve_voice(arguments.voice), len(os.sched_getaffinity(0))
    model, styles = folder / "onnx" / "model.onnx", np.fromfile(folder / "voices" / "af_heart.bin", np.float32)
    ours, exact = vs.Text2SpeechPipeline(folder), vs.Text2SpeechPipeline(folder, weights="f32")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    stock = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    by_default = openvino.Core().compile_model(model, "CPU")  # bf16, where the CPU has it

    def inputs_of(text: str) -> list[dict[str, np.ndarray]]:
        return [
            {"input_ids": np.array([ids]), "style": styles.reshape(-1, 1, 256)[len(ids) - 3], "speed": np.float32([1])}
            for phrase in ours.pronounce(text)
            for ids in phrase.ids
        ]

    engines = {
        "vinostream": lambda text, _: ours.generate(text),
        "vinostream at f32": lambda text, _: exact.generate(text),
        "ONNX Runtime": lambda _, inputs: [session.run(None, each) for each in inputs],
        "OpenVINO at f32": lambda _, inputs: [stock(each) for each in inputs],
        "OpenVINO by default": lambda _, inputs: [by_default(each) for each in inputs],
    }
    seconds = dict.fromkeys(engines, 0.0)
    for number, text in enumerate(["This one warms up.", *sentences]):
        for name in list(seconds):
            inputs = inputs_of(text)
            time.sleep(0.1)  # the last one's threads stop spinning
            start = time.perf_counter()
            try:
                engines[name](text, inputs)
            except RuntimeError as error:
                print(f"{name} fails: {str(error).strip().splitlines()[-1]}")
                del seconds[name]
                continue
            seconds[name] += (time.perf_counter() - start) * (number > 0)
    speech = sum(ours.generate(text).duration for text in sentences)
    for name, taken in seconds.items():
        print(f"{name}: {speech / taken:.2f} times real time, {taken / seconds['vinostream']:.2f} times our time")

    waits = []
    for row in rows[:20]:
        time.sleep(0.6)  # as after a listener's turn: the engine has given its working memory back
        start = time.perf_counter()
        with ours.stream(row["reference"].capitalize() + ".") as stream:
            next(iter(stream))
            waits.append(time.perf_counter() - start)
        ours.generate("Rest.")
    print(f"first sound: {statistics.median(waits):.2f} s at the median, {max(waits):.2f} s at most")

    distances: dict[str, list[float]] = {}
    for text in (" ".join(sentence.rstrip(".").split()[:6]) + "." for sentence in sentences):
        reference, inputs = exact.generate(text).samples, inputs_of(text)[0]
        theirs = session.run(None, inputs)[0][0]
        nudged = session.run(None, inputs | {"style": inputs["style"] * np.float32(1 + 1e-6)})[0][0]
        seeded = [exact.generate(text, rng_seed=seed).samples for seed in (1, 2)]
        for name, pair in {
            "int8 from f32": (reference, ours.generate(text).samples),
            "one seed from another, at f32": seeded,
            "f32 from ONNX Runtime": (theirs, reference),
            "OpenVINO from ONNX Runtime": (theirs, stock(inputs)[0][0]),
            "ONNX Runtime from itself, with the style a millionth larger": (theirs, nudged),
        }.items():
            distances.setdefault(name, []).append(distance(*pair))
    for name, values in distances.items():
        print(f"log-mel distance of {name}: {statistics.mean(values):.2f} dB")


if __name__ == "__main__":
    main()
