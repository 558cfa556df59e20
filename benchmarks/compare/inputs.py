"""The recordings and the token ids that every engine is given."""

import csv
import hashlib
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


@cache
def recordings(speech: Path, work: Path, group: str) -> list[Recording]:
    """Gives the recordings of the group "long" or "short", shortest first."""
    folder = speech / group
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is missing: give the folder of recordings with --speech")
    if group == "long":
        references = {path.name: path.with_suffix(".txt").read_text() for path in folder.glob("*.flac")}
    else:
        with (folder / "manifest.tsv").open(newline="") as manifest:
            references = {line["file"]: line["reference"] for line in csv.DictReader(manifest, delimiter="\t")}

    found = []
    for name, reference in references.items():
        samples = work / "audio" / f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()[:16]}.npy"
        if not samples.exists():
            samples.parent.mkdir(parents=True, exist_ok=True)
            np.save(samples.with_suffix(".partial.npy"), decode_audio(str(folder / name)))
            samples.with_suffix(".partial.npy").rename(samples)
        found.append(Recording(name, reference, str(samples), len(np.load(samples, mmap_mode="r")) / 16000))
    return sorted(found, key=lambda recording: (recording.seconds, recording.name))


def passages(model: str, text: Path | None, length: int, count: int) -> list[list[int]]:
    """Gives `count` runs of `length` token ids, spread evenly over the text."""
    ids = _token_ids(model, text)
    if len(ids) < length + count:
        raise ValueError(f"the text has {len(ids)} tokens, and {length + count} are needed")
    stride = (len(ids) - length) // count
    return [ids[i * stride : i * stride + length] for i in range(count)]


@cache
def _token_ids(model: str, text: Path | None) -> list[int]:
    from pydoc_data.topics import topics

    words = text.read_text(encoding="utf-8") if text else "\n".join(topics.values())
    return Tokenizer.from_file(str(checkpoint(model) / "tokenizer.json")).encode(words).ids
