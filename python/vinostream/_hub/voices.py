"""Finds the file of a Piper voice. All the published ones share one repository."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .._core import ModelError
from . import ModelName, cached_snapshot, check_revision

DEFAULT_VOICE = "en_US-ljspeech-medium"
VOICES = "rhasspy/piper-voices"

_NAME = re.compile(
    r"(?P<locale>(?P<family>[a-z]{2,3})_[A-Z]{2})-(?P<speaker>[\w-]+)-(?P<quality>x_low|low|medium|high)"
)


def is_voice_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def resolve_voice(voice: ModelName, revision: str | None = None) -> Path:
    """The file or the folder of `voice`, which is downloaded unless the cache has it."""
    if not isinstance(voice, str | os.PathLike):
        raise TypeError(f"voice must be a name such as {DEFAULT_VOICE!r}, or a path, not {type(voice).__name__}")
    name = os.fspath(voice)
    check_revision(revision)
    if os.path.exists(path := os.path.expanduser(name)):
        if revision is not None:
            raise ValueError(f"revision is for a voice on the Hugging Face Hub, and {name} is a path")
        return Path(path)
    if not (parts := _NAME.fullmatch(name)):
        raise ModelError(f"{name!r} is no file, and not the name of a Piper voice, such as {DEFAULT_VOICE}")

    file = "/".join([*parts.group("family", "locale", "speaker", "quality"), f"{name}.onnx"])
    snapshot = cached_snapshot(VOICES, revision or "main")
    # Downloading a second voice may move `main` on, which leaves the first in an earlier snapshot.
    for folder in [snapshot, *([] if revision else sorted(snapshot.parent.glob("*")))]:
        if (folder / file).is_file() and (folder / f"{file}.json").is_file():
            return folder / file

    from .download import download_voice

    return download_voice(VOICES, file, revision)
