"""Word error rate and time of short clips, padded to the 15 s that is the default and to Whisper's own 30 s.

Needs jiwer and whisper-normalizer.
"""

import csv
import os
import time

import jiwer
import vinostream as vs
from recordings import argument_parser, load
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

WITHOUT_SPACES = ("ja", "zh")


def read_clips(folder):
    with (folder / "manifest.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [(load(folder / row["file"]), row["reference"]) for row in rows if row.get("language") not in WITHOUT_SPACES]


def main():
    arguments = argument_parser(__doc__).parse_args()
    pipelines = {}
    for context, full in ("15 s", "0"), ("30 s", "1"):
        os.environ["VINOSTREAM_FULL_WINDOW"] = full
        pipelines[context] = vs.WhisperPipeline(arguments.model)

    for group, normalise in ("short", EnglishTextNormalizer()), ("multilingual", BasicTextNormalizer()):
        clips, references = zip(*read_clips(arguments.speech / group), strict=True)
        for context, asr in pipelines.items():
            start = time.perf_counter()
            texts = [normalise(transcript.text) for transcript in asr.generate(list(clips))]
            seconds = time.perf_counter() - start
            errors = 100 * jiwer.wer([*map(normalise, references)], texts)
            print(f"{group}, {len(clips)} clips, {context}: WER {errors:.2f} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
