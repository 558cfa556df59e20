"""Speaks the first sentences of `short/` in turns with Piper on ONNX Runtime, and has Parakeet listen to ours.

It needs piper-tts, jiwer and whisper-normalizer.
"""

import argparse
import csv
import time
from pathlib import Path

import jiwer
import piper
import vinostream as vs
from vinostream._hub.voices import resolve_voice
from whisper_normalizer.english import EnglishTextNormalizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--speech", type=Path, required=True)
    parser.add_argument("--sentences", type=int, default=50)
    arguments = parser.parse_args()
    with open(arguments.speech / "short" / "manifest.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[: arguments.sentences]
    sentences = [row["reference"].capitalize() + "." for row in rows]

    ours, theirs = vs.Text2SpeechPipeline(arguments.voice), piper.PiperVoice.load(resolve_voice(arguments.voice))
    engines = {
        "vinostream": lambda text: len(ours.generate(text).samples),
        "Piper": lambda text: sum(len(chunk.audio_float_array) for chunk in theirs.synthesize(text)),
    }
    samples, seconds = dict.fromkeys(engines, 0), dict.fromkeys(engines, 0.0)
    for number, sentence in enumerate([sentences[0], *sentences]):
        for name, speak in engines.items():
            time.sleep(0.1)  # the other's threads stop spinning
            start = time.perf_counter()
            count = speak(sentence)
            if number > 0:
                samples[name] += count
                seconds[name] += time.perf_counter() - start
    for name in engines:
        print(f"{name}: {samples[name] / ours.sample_rate / seconds[name]:.1f} times real time")

    asr, normalise = vs.ASRPipeline("nvidia/parakeet-tdt-0.6b-v3"), EnglishTextNormalizer()
    heard = [asr.generate(ours.generate(text).samples, sample_rate=ours.sample_rate).text for text in sentences]
    print(f"word error rate: {jiwer.wer([*map(normalise, sentences)], [*map(normalise, heard)]):.1%}")


if __name__ == "__main__":
    main()
