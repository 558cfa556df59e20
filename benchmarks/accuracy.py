"""Word error rates on the reference recordings, and how often sounds without speech get text or a warning.

Each recording runs at a few small delays, since a shift of milliseconds moves a rate by more than most changes do.
`--against` compares with a run that `--save` kept, and gives the difference with its standard error over recordings.
Tune on `--part tune` alone. Needs jiwer and whisper-normalizer.
"""

import json
import time
import warnings
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
import vinostream as vs
from corpora import CORPORA, DIGITS, PARTS, Case
from recordings import RATE, argument_parser
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

DELAYS_MS = (0, 7, 19)
ENGLISH, BASIC = EnglishTextNormalizer(), BasicTextNormalizer()

Run = dict[str, list[dict[str, Any]]]
"""For each recording's name, what came out at each delay."""


def score(case: Case, transcript: vs.Transcript) -> dict[str, Any]:
    normalise = ENGLISH if case.language == "en" else BASIC
    said, heard = normalise(case.text).strip(), normalise(transcript.text).strip()
    if case.text in DIGITS:  # a lone word is right or wrong
        errors = int(heard not in (said, str(DIGITS.index(case.text))))
    elif said:
        counts = jiwer.process_words(said, heard)
        errors = counts.substitutions + counts.deletions + counts.insertions
    else:
        errors = int(bool(transcript.text))
    lost = [warning for warning in transcript.warnings if "has no text" in warning]
    return {"errors": errors, "words": max(len(said.split()), 1), "text": transcript.text, "warnings": lost}


def transcribe(asr: vs.ASRPipeline, cases: list[Case], delays: int, options: dict[str, Any]) -> Run:
    run: Run = {case.name: [] for case in cases}
    for delay in DELAYS_MS[:delays]:
        delayed = [np.pad(case.samples, (delay * RATE // 1000, 0)) for case in cases]
        for case, transcript in zip(cases, asr.generate(delayed, **options), strict=True):
            run[case.name].append(score(case, transcript))
    return run


def means(run: Run, field: str) -> np.ndarray:
    return np.array([np.mean([each[field] for each in results]) for results in run.values()])


def summary(run: Run, earlier: Run | None) -> str:
    errors, words = means(run, "errors"), means(run, "words")
    warned = np.mean([bool(each["warnings"]) for results in run.values() for each in results])
    line = f"{len(run):3} recordings  errors {errors.sum() / words.sum():6.2%}  warned {warned:6.1%}"
    if earlier:
        change = errors - means(earlier, "errors")
        rate = change.sum() / words.sum()
        noise = np.std(change - rate * words, ddof=1) * np.sqrt(len(words)) / words.sum()
        line += f"  change {100 * rate:+6.2f} ± {100 * noise:.2f}"
    return line


def main() -> None:
    parser = argument_parser(__doc__)
    parser.set_defaults(model=None)
    parser.add_argument("corpora", nargs="*", default=list(CORPORA), help=", ".join(CORPORA))
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--delays", type=int, choices=range(1, len(DELAYS_MS) + 1), default=len(DELAYS_MS))
    parser.add_argument("--options", type=json.loads, default={}, help='such as {"language": "en"}')
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    asr = vs.ASRPipeline(arguments.model)
    earlier = json.loads(arguments.against.read_text()) if arguments.against else {}

    runs: dict[str, Run] = {}
    for name in arguments.corpora:
        cases = CORPORA[name](arguments.speech, arguments.part)
        start = time.perf_counter()
        runs[name] = transcribe(asr, cases, arguments.delays, arguments.options)
        print(f"{name:13}{summary(runs[name], earlier.get(name))}  ({time.perf_counter() - start:.0f} s)", flush=True)
        if arguments.save:
            arguments.save.write_text(json.dumps(runs))


if __name__ == "__main__":
    main()
