"""Finds the folder of Kokoro, or the file of a Piper voice. All the published ones of those share one repository."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
from pathlib import Path

from .._core import ModelError, check_piper_language, use_piper_package
from . import ModelName, cached_snapshot, check_revision

DEFAULT_VOICE = "en_US-ljspeech-medium"
VOICES = "rhasspy/piper-voices"
KOKORO = "kokoro"
KOKORO_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
_KOKORO_NEEDS = ("tokenizer.json", "voices/af_heart.bin", "onnx/model.onnx")
# Other programs fetch only the speakers that they use.
_KOKORO_LAST_SPEAKER = "voices/pm_santa.bin"

_NAME = re.compile(
    r"(?P<locale>(?P<family>[a-z]{2,3})_[A-Z]{2})-(?P<speaker>[\w-]+)-(?P<quality>x_low|low|medium|high)"
)


def is_voice_name(name: str) -> bool:
    return _is_kokoro(name) or bool(_NAME.fullmatch(name))


def _is_kokoro(name: str) -> bool:
    return name.lower() in (KOKORO, KOKORO_REPOSITORY.lower())


def resolve_voice(voice: ModelName, revision: str | None = None) -> Path:
    """The file or the folder of `voice`, which is downloaded unless the cache has it."""
    if not isinstance(voice, str | os.PathLike):
        raise TypeError(f"voice must be a name such as {DEFAULT_VOICE!r}, or a path, not {type(voice).__name__}")
    name = os.fspath(voice)
    check_revision(revision)
    _adopt_piper_package()
    path = os.path.expanduser(name)
    if isinstance(voice, str) and _is_kokoro(name) and not os.path.exists(os.path.join(path, "onnx")):
        return _resolve_kokoro(revision)
    if os.path.exists(path):
        if revision is not None:
            raise ValueError(f"revision is for a voice on the Hugging Face Hub, and {name} is a path")
        return Path(path)
    if not (parts := _NAME.fullmatch(name)):
        raise ModelError(
            f"{name!r} is no file, not {KOKORO!r}, and not the name of a Piper voice, such as {DEFAULT_VOICE}"
        )

    file = "/".join([*parts.group("family", "locale", "speaker", "quality"), f"{name}.onnx"])
    snapshot = cached_snapshot(VOICES, revision or "main")
    # Downloading a second voice may move `main` on, which leaves the first in an earlier snapshot.
    for folder in [snapshot, *([] if revision else sorted(snapshot.parent.glob("*")))]:
        if (folder / file).is_file() and (folder / f"{file}.json").is_file():
            return folder / file

    from .download import download_voice

    check_piper_language(parts["family"], name)
    return download_voice(VOICES, file, revision)


def _resolve_kokoro(revision: str | None) -> Path:
    snapshot = cached_snapshot(KOKORO_REPOSITORY, revision or "main")
    is_usable = all((snapshot / file).is_file() for file in _KOKORO_NEEDS)
    if is_usable and (snapshot / _KOKORO_LAST_SPEAKER).is_file():
        return snapshot

    from .download import download_kokoro

    try:
        return download_kokoro(KOKORO_REPOSITORY, revision)
    except ModelError:
        if is_usable:
            return snapshot
        raise


@functools.cache
def _adopt_piper_package() -> None:
    """Where piper-tts is installed, its own build of espeak-ng gives exactly its phonemes. None of it is imported."""
    spec = importlib.util.find_spec("piper")
    if not (spec and spec.origin and (library := Path(spec.origin).with_name("espeakbridge.so")).is_file()):
        return
    # espeak-ng keeps its language in globals. A copy has its own, which Piper cannot change if the program uses both.
    descriptor = os.memfd_create("espeak-ng")
    with open(descriptor, "wb", closefd=False) as copy:
        copy.write(library.read_bytes())
    use_piper_package(library.parent, f"/proc/self/fd/{descriptor}")
