"""Word error rate and time of short clips, with the padding that is the default and with Whisper's own 30 s.

Needs jiwer and whisper-normalizer.
"""

import csv
import json
import os
import time
from pathlib import Path

import jiwer
import numpy as np
import vinostream as vs
from recordings import RATE, argument_parser, load
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

WITHOUT_SPACES = ("ja", "zh")
Clips = list[tuple[np.ndarray, str]]


def listed(folder: Path) -> Clips:
    with (folder / "manifest.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [(load(folder / row["file"]), row["reference"]) for row in rows if row.get("language") not in WITHOUT_SPACES]


def turns(folder: Path) -> Clips:
    """The longest turn of each call and meeting."""
    clips = []
    for path in sorted([*folder.glob("hvb_*.json"), *folder.glob("ami_*.json")]):
        turn = max(json.loads(path.read_text()), key=lambda turn: turn["end"] - turn["start"])
        samples = load(path.with_suffix(".flac"))
        clips.append((samples[int(turn["start"] * RATE) : int(turn["end"] * RATE)], turn["text"]))
    return clips


GROUPS = {
    "books": lambda speech: listed(speech / "short"),
    "languages": lambda speech: listed(speech / "multilingual"),
    "accents": lambda speech: [
        (load(path), path.with_suffix(".txt").read_text()) for path in sorted(speech.glob("talk/cv_*.mp3"))
    ],
    "turns": lambda speech: turns(speech / "talk"),
    "words": lambda speech: [(load(path), path.name[0]) for path in sorted(speech.glob("sounds/digits/*_0.wav"))],
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    arguments = parser.parse_args()
    pipelines = {}
    for padding, full in ("default", "0"), ("30 s", "1"):
        os.environ["VINOSTREAM_FULL_WINDOW"] = full
        pipelines[padding] = vs.WhisperPipeline(arguments.model)

    for group in arguments.groups:
        clips, references = zip(*GROUPS[group](arguments.speech), strict=True)
        language, normalise = (None, BasicTextNormalizer()) if group == "languages" else ("en", EnglishTextNormalizer())
        for padding, asr in pipelines.items():
            start = time.perf_counter()
            texts = [normalise(transcript.text) for transcript in asr.generate(list(clips), language=language)]
            seconds = time.perf_counter() - start
            errors = jiwer.process_words([*map(normalise, references)], texts)
            words = errors.hits + errors.substitutions + errors.deletions
            print(
                f"{group}, {len(clips)} clips, {words} words, {padding}: WER {100 * errors.wer:.2f} in {seconds:.0f} s"
            )


if __name__ == "__main__":
    main()
