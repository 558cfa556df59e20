"""The recordings and the token ids that every engine is given."""

import csv
import hashlib
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from faster_whisper import decode_audio
from tokenizers import Tokenizer

from .models import checkpoint


@dataclass(frozen=True)
class Recording:
    name: str
    reference: str
    samples: str  # a .npy file at 16 kHz: two peers read no audio files, so decoding is left out for all
    seconds: float
    language: str


# The corpora whose references lie beside their recordings.
PATTERNS = {
    "long": "long/*.flac",
    "calls": "talk/hvb_*.flac",
    "meetings": "talk/ami_*.flac",
    "accents": "talk/cv_*.mp3",
}
# Each is one recording, of all the clips in its language.
JOINED = {"German": "de", "French": "fr"}
PAUSE = np.zeros(8000, np.float32)


@cache
def recordings(speech: Path, work: Path, group: str) -> list[Recording]:
    """Gives the recordings of "short", or of a group in `PATTERNS` or `JOINED`, shortest first."""
    if group in PATTERNS:
        found = [
            _recording(work, [path], path.with_suffix(".txt").read_text()) for path in speech.glob(PATTERNS[group])
        ]
    elif group in JOINED:
        clips = {path: line for path, line in _manifest(speech / "multilingual") if line["language"] == JOINED[group]}
        found = [_recording(work, list(clips), " ".join(line["reference"] for line in clips.values()), JOINED[group])]
    else:
        found = [_recording(work, [path], line["reference"]) for path, line in _manifest(speech / group)]
    if not found:
        raise FileNotFoundError(f"{speech / PATTERNS[group]} is missing: give the folder of recordings with --speech")
    return sorted(found, key=lambda recording: (recording.seconds, recording.name))


def _manifest(folder: Path) -> list[tuple[Path, dict[str, str]]]:
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is missing: give the folder of recordings with --speech")
    with (folder / "manifest.tsv").open(newline="", encoding="utf-8") as manifest:
        lines = csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [(folder / line["file"], line) for line in lines]


def _recording(work: Path, files: list[Path], reference: str, language: str = "en") -> Recording:
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    samples = work / "audio" / f"{digest[:16]}.npy"
    if not samples.exists():
        samples.parent.mkdir(parents=True, exist_ok=True)
        parts = [part for file in files for part in (PAUSE, decode_audio(str(file)))]
        np.save(samples.with_suffix(".partial.npy"), np.concatenate(parts[1:]))
        samples.with_suffix(".partial.npy").rename(samples)
    return Recording(files[0].name, reference, str(samples), len(np.load(samples, mmap_mode="r")) / 16000, language)


def passages(model: str, text: Path | None, length: int, count: int) -> list[list[int]]:
    """Gives `count` runs of `length` token ids, spread evenly over the text."""
    ids = _token_ids(model, text)
    if len(ids) < length + count:
        raise ValueError(f"the text has {len(ids)} tokens, and {length + count} are needed")
    stride = (len(ids) - length) // count
    return [ids[i * stride : i * stride + length] for i in range(count)]


def snippets(model: str, text: Path | None, words: tuple[int, int], count: int) -> list[str]:
    """Runs of words, whose lengths are spread evenly on a logarithmic scale. None is too long for the model."""
    tokenizer, every = Tokenizer.from_file(str(checkpoint(model) / "tokenizer.json")), _words(text).split()
    tokenizer.no_padding(), tokenizer.no_truncation()
    chance, found = random.Random(0), []
    while len(found) < count:
        length = round(words[0] * (words[1] / words[0]) ** chance.random())
        start = chance.randrange(len(every) - length)
        if len(tokenizer.encode(snippet := " ".join(every[start : start + length]))) <= 256:
            found.append(snippet)
    return found


def _words(text: Path | None) -> str:
    from pydoc_data.topics import topics

    return text.read_text(encoding="utf-8") if text else "\n".join(topics.values())


@cache
def _token_ids(model: str, text: Path | None) -> list[int]:
    return Tokenizer.from_file(str(checkpoint(model) / "tokenizer.json")).encode(_words(text)).ids
