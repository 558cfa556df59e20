"""How well `align` times a script, how little a faulty script moves the rest, and what it costs.

The meeting has AMI's own word times. Its first half was used to choose the aligner's constants, and the second was not.
The utterances of `short/` are joined as a chapter's are, so where each lies is known.
The chapters come without that knowledge.
"""

import csv
import json
import random
import resource
import statistics
import tempfile
import time
import warnings
import wave

import numpy as np
import vinostream as vs
from recordings import RATE, argument_parser, load

TOLERANCE = 0.15
FAULTY = 0.05


def words_of(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def meeting(asr, speech):
    path = next(speech.glob("meeting/*.flac"))
    truth = np.array([word[0] for turn in json.loads(path.with_suffix(".json").read_text()) for word in turn["words"]])
    words = words_of(asr.align(path, path.with_suffix(".txt")))
    near = np.abs([word.start for word in words] - truth) <= TOLERANCE + 1e-6
    heard, first = np.array([word.probability > 0 for word in words]), truth < 300
    print(
        f"meeting: {near.mean():.1%} of {len(words)} words start within {TOLERANCE} s (first half "
        f"{near[first].mean():.1%}, second {near[~first].mean():.1%}); of the {heard.mean():.0%} that were heard, "
        f"{near[heard].mean():.1%}"
    )


def utterances(asr, speech):
    with open(speech / "short" / "manifest.tsv", encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE), key=lambda row: row["file"])
    sounds = [load(speech / "short" / row["file"]) for row in rows]
    edges = np.cumsum([0, *map(len, sounds)]) / RATE
    own = np.array([number for number, row in enumerate(rows) for _ in row["reference"].split()])
    aligned = asr.align(np.concatenate(sounds), " ".join(row["reference"] for row in rows))
    starts, ends = np.transpose([(word.start, word.end) for word in words_of(aligned)])
    inside = (starts >= edges[own]) & (ends <= edges[own + 1])
    print(f"utterances: {inside.mean():.2%} of {len(own)} words lie wholly in theirs; {len(aligned.warnings)} warnings")


def spoiled(words, vocabulary, seed):
    """Each word, with its place among the true ones."""
    choose = random.Random(seed)
    for place, word in enumerate(words):
        fault = choose.choice(["changed", "added", "left out"]) if choose.random() < FAULTY else None
        if fault in ("changed", "added"):
            yield choose.choice(vocabulary), None
        if fault in ("added", None):
            yield word, place


def faults(asr, speech):
    moves, warned = [], 0
    for seed, path in enumerate(sorted(speech.glob("long/*.flac"))):
        script = path.with_suffix(".txt").read_text().split()
        aligned = asr.align(path, " ".join(script))
        right, warned = words_of(aligned), warned + len(aligned.warnings)
        faulty, places = zip(*spoiled(script, script, seed), strict=True)
        for word, place in zip(words_of(asr.align(path, " ".join(faulty))), places, strict=True):
            if place is not None:
                moves.append(max(abs(word.start - right[place].start), abs(word.end - right[place].end)))
    print(
        f"chapters with {FAULTY:.0%} faults: of {len(moves)} other words, {np.mean(np.array(moves) <= 0.01):.2%} stay "
        f"within 0.01 s, and {np.mean(np.array(moves) <= TOLERANCE):.2%} within {TOLERANCE} s; "
        f"{warned} warnings with the true scripts"
    )


def memory(asr, speech):
    """It comes first, since the peak is that of the process."""
    path = speech / "long" / "32-21631.flac"
    sound, script = (load(path) * 32767).astype("<i2").tobytes(), path.with_suffix(".txt").read_text()
    for times in 2, 14:
        with tempfile.NamedTemporaryFile() as file:
            with wave.open(file, "w") as wav:
                wav.setparams((1, 2, RATE, 0, "NONE", ""))
                for _ in range(times):
                    wav.writeframes(sound)
            aligned = asr.align(file.name, f"{script}\n" * times)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{aligned.duration / 60:.0f} minutes: a peak of {peak:.0f} MB; {len(aligned.warnings)} warnings")


def speed(asr, speech):
    for name in "long/1272-128104", "meeting/ami_ES2002a_120":
        samples, script = load(speech / f"{name}.flac"), (speech / f"{name}.txt").read_text()
        asr.generate(samples[: 30 * RATE])
        ratios = []
        for _ in range(3):
            start = time.perf_counter()
            asr.generate(samples)
            middle = time.perf_counter()
            asr.align(samples, script)
            ratios.append((time.perf_counter() - middle) / (middle - start))
        print(f"{name}: {statistics.median(ratios):.2f} of transcribing ({min(ratios):.2f} to {max(ratios):.2f})")


def main():
    measures = {measure.__name__: measure for measure in (memory, meeting, utterances, faults, speed)}
    parser = argument_parser(__doc__)
    parser.set_defaults(model=None)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with vs.ASRPipeline(arguments.model) as asr:
        for name in arguments.only:
            measures[name](asr, arguments.speech)


if __name__ == "__main__":
    main()
