"""The reference recordings as corpora, each split once into a part to tune on and a part to report on."""

import csv
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from recordings import RATE, load

PARTS = ("tune", "report")
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
NOISE_DECIBELS = 5


@dataclass
class Case:
    name: str
    samples: np.ndarray
    text: str = ""
    language: str = "en"


def _share(paths: Iterator[Path], part: str, source: Callable[[str], str] = str) -> list[Path]:
    """Every other source, so that no speaker or field recording is in both parts."""
    files = sorted(paths)
    sources = sorted({source(path.stem) for path in files})[PARTS.index(part) :: 2]
    return [path for path in files if source(path.stem) in sources]


def _manifest(folder: Path) -> dict[str, dict[str, str]]:
    with open(folder / "manifest.tsv", encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)}


def _beside_text(pattern: str) -> Callable[[Path, str], list[Case]]:
    return lambda speech, part: [
        Case(path.stem, load(path), path.with_suffix(".txt").read_text()) for path in _share(speech.glob(pattern), part)
    ]


def short(speech: Path, part: str) -> list[Case]:
    rows = _manifest(speech / "short")
    paths = _share(speech.glob("short/*.flac"), part, lambda name: name.split("-")[0])
    return [Case(path.stem, load(path), rows[path.name]["reference"]) for path in paths]


def multilingual(speech: Path, part: str) -> list[Case]:
    """Those written with spaces, which have words to count."""
    rows = _manifest(speech / "multilingual")
    paths = _share(speech.glob("multilingual/*.ogg"), part)
    return [Case(path.stem, load(path), rows[path.name]["reference"], rows[path.name]["language"]) for path in paths]


def meeting(speech: Path, part: str) -> list[Case]:
    """One half, in pieces of over a minute that end between turns."""
    path = next(speech.glob("meeting/*.flac"))
    samples, turns = load(path), json.loads(path.with_suffix(".json").read_text())
    cases, said, start, reached = [], [], 0.0, 0.0
    for turn in [*turns, {"start": len(samples) / RATE + 1, "end": 0, "text": ""}]:
        if turn["start"] > reached + 0.3 and (reached > start + 60 or not turn["text"]):
            end = (reached + turn["start"]) / 2
            cases.append(Case(f"meeting_{start:.0f}", samples[round(start * RATE) : round(end * RATE)], " ".join(said)))
            said, start = [], end
        said.append(turn["text"])
        reached = max(reached, turn["end"])
    return cases[: len(cases) // 2] if part == "tune" else cases[len(cases) // 2 :]


def digits(speech: Path, part: str) -> list[Case]:
    paths = _share(speech.glob("sounds/digits/*.wav"), part, lambda name: name[2:])
    return [Case(path.stem, load(path), DIGITS[int(path.name[0])]) for path in paths]


def noise(speech: Path, part: str) -> list[Case]:
    return [Case(path.stem, load(path)) for path in _share(speech.glob("noise/*.ogg"), part, lambda name: name[:-2])]


def music(speech: Path, part: str) -> list[Case]:
    """One half of each piece: whole, and in bars of 5 s."""
    cases = []
    for path in sorted(speech.glob("sounds/*.ogg")):
        half = np.array_split(load(path), 2)[PARTS.index(part)]
        bars = range(0, len(half) - 5 * RATE, 5 * RATE)
        cases += [Case(path.stem, half), *(Case(f"{path.stem}_{at // RATE}", half[at:][: 5 * RATE]) for at in bars)]
    return cases


def noisy(speech: Path, part: str) -> list[Case]:
    """Each utterance under a noise."""
    cases, noises = short(speech, part), noise(speech, part)
    for case, index in zip(cases, np.linspace(0, len(noises) - 1, len(cases)).astype(int), strict=True):
        sound = np.resize(noises[index].samples, len(case.samples))
        gain = case.samples.std() / max(sound.std(), 1e-6) * 10 ** (-NOISE_DECIBELS / 20)
        case.samples = (case.samples + gain * sound).clip(-1, 1).astype(np.float32)
    return cases


CORPORA: dict[str, Callable[[Path, str], list[Case]]] = {
    "long": _beside_text("long/*.flac"),
    "short": short,
    "calls": _beside_text("talk/hvb_*.flac"),
    "overlaps": _beside_text("talk/ami_*.flac"),
    "accents": _beside_text("talk/cv_*.mp3"),
    "meeting": meeting,
    "multilingual": multilingual,
    "noisy": noisy,
    "digits": digits,
    "noise": noise,
    "music": music,
}


@dataclass
class Turn(Case):
    question: str = ""
    """What the other speaker said before it."""


def _turns_in(path: Path, is_apart: bool) -> Iterator[Turn]:
    """Each runs until another speaker begins. Where all share one channel, only those that nobody overlaps."""
    said, turns = json.loads(path.with_suffix(".json").read_text()), []
    for each in said:
        if turns and turns[-1]["speaker"] == each["speaker"]:
            turns[-1] |= {"end": each["end"], "text": f"{turns[-1]['text']} {each['text']}"}
        else:
            turns.append(dict(each))
    sides = {"caller": load(path, 0), "agent": load(path, 1)} if is_apart else {}
    mixed, margin = load(path), 0.5 if is_apart else 0.15
    for before, turn in zip([{"text": ""}, *turns], turns, strict=False):
        start, end = max(turn["start"] - margin, 0), turn["end"] + margin
        others = (each for each in said if each["speaker"] != turn["speaker"])
        if is_apart or not any(each["start"] < end and start < each["end"] for each in others):
            samples = sides.get(turn["speaker"], mixed)[round(start * RATE) : round(end * RATE)]
            yield Turn(f"{path.stem}_{start:.0f}", samples, turn["text"], question=before["text"])


def call_turns(speech: Path, part: str) -> list[Turn]:
    return [turn for path in _share(speech.glob("talk/hvb_*.flac"), part) for turn in _turns_in(path, True)]


def meeting_turns(speech: Path, part: str) -> list[Turn]:
    turns = [turn for path in _share(speech.glob("talk/ami_*.flac"), part) for turn in _turns_in(path, False)]
    long = _turns_in(next(speech.glob("meeting/*.flac")), False)
    return turns + [turn for turn in long if (int(turn.name.rpartition("_")[2]) < 300) == (part == "tune")]


@dataclass
class Conversation:
    name: str
    samples: np.ndarray
    turns: list[tuple[float, float, str]]
    """When who speaks."""


def _conversation(path: Path) -> Conversation:
    turns = json.loads(path.with_suffix(".json").read_text())
    return Conversation(path.stem, load(path), [(turn["start"], turn["end"], turn["speaker"]) for turn in turns])


def joined(speech: Path, part: str) -> list[Conversation]:
    """Readers of `short/` take turns in a seeded order, with little or no pause."""
    cases, conversations = short(speech, part), []
    readers = sorted({case.name.split("-")[0] for case in cases})
    for seed, count in enumerate([1, 2, 3, 5, len(readers)]):
        random = np.random.default_rng(seed)
        chosen, parts, turns = random.permutation(readers)[:count], [], []
        for index in random.permutation(len(cases)):
            if (reader := cases[index].name.split("-")[0]) in chosen:
                loud = np.flatnonzero(abs(cases[index].samples) > abs(cases[index].samples).max() / 20)
                samples, start = cases[index].samples[loud[0] : loud[-1]], sum(map(len, parts)) / RATE
                turns.append((start, start + len(samples) / RATE, reader))
                parts += [samples, np.zeros(random.integers(RATE // 2), np.float32)]
        conversations.append(Conversation(f"joined_{count}", np.concatenate(parts), turns))
    return conversations


def conversations(speech: Path, part: str) -> dict[str, list[Conversation]]:
    whole = _conversation(next(speech.glob("meeting/*.flac")))
    start = 300 * PARTS.index(part)
    turns = [(max(begin - start, 0), min(end - start, 300), who) for begin, end, who in whole.turns]
    half = Conversation(whole.name, whole.samples[start * RATE :][: 300 * RATE], [t for t in turns if t[0] < t[1]])
    return {
        "meeting": [half],
        "calls": [*map(_conversation, _share(speech.glob("talk/hvb_*.flac"), part))],
        "short meetings": [*map(_conversation, _share(speech.glob("talk/ami_*.flac"), part))],
        "joined": joined(speech, part),
    }
