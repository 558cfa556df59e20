"""The models of an `ASRPipeline` that names none."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from pathlib import Path

from .._core import ASRRole, ModelError
from .._hub import is_cached, resolve_model

PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
TINY, BASE, SMALL = "openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small"

_DOWNLOADS = {PARAKEET: "2.5 GB", SMALL: "970 MB", BASE: "290 MB", TINY: "150 MB"}  # the most accurate first
_MODELS = {ASRRole.detector: TINY, ASRRole.parakeet: PARAKEET, ASRRole.whisper: SMALL, ASRRole.live_whisper: BASE}


class DefaultModels:
    """Gives the engine the model for each role when it is first needed. No model stands in for another."""

    def __init__(self, download: Callable[[str], object]) -> None:
        self._download, self._loading = download, threading.Lock()
        self.folders: list[Path] = []
        """Of those that have been loaded, in that order."""

    def __call__(self, role: ASRRole, need: str, load: Callable[[Path], None]) -> str | ModelError:
        """Gives the model's name, or the error for the engine to raise."""
        name = _MODELS[role]
        try:
            if not is_cached(name):
                print(f"vinostream: downloading {name} ({_DOWNLOADS[name]}) for {need}", file=sys.stderr, flush=True)
                self._download(name)
            folder = resolve_model(name)
            with self._loading:
                load(folder)
                self.folders.append(folder)
        except ModelError as error:
            return ModelError(f"{str(error).rstrip('.')}. It is needed for {need}{_way_out(role)}")
        return name


def _way_out(role: ASRRole) -> str:
    able = [name for name in _DOWNLOADS if name != PARAKEET or role == ASRRole.detector]
    cached = next((name for name in able if name != _MODELS[role] and is_cached(name)), None)
    if cached is None:
        return ""
    language = ", or name the language" if cached == PARAKEET else ""
    return f". To use a model that is in the cache, name it, as in -m {cached}{language}"
