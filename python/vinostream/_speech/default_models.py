"""The models of an `ASRPipeline` that names none."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

from .._core import ASRRole, ModelError
from .._hub import is_cached, loading, resolve_model

PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
TINY, BASE, SMALL = "openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small"

_DOWNLOADS = {PARAKEET: "2.5 GB", TINY: "150 MB", BASE: "290 MB", SMALL: "970 MB"}
# The first is wanted. If it cannot be had, the next that is in the cache stands in.
_CHOICES = {
    ASRRole.detector: (TINY, BASE, SMALL),
    ASRRole.parakeet: (PARAKEET, SMALL, BASE, TINY),
    ASRRole.whisper: (SMALL, BASE, TINY),
    ASRRole.live_whisper: (BASE, TINY, SMALL),
}


class DefaultModels:
    """Gives the engine the model for each role when it is first needed."""

    def __init__(self, device: str) -> None:
        self._runs_parakeet = device == "CPU"
        self.detector = self._find_detector()

    def __call__(self, role: ASRRole, need: str, load: Callable[[Path], None]) -> str:
        name = self.detector if role == ASRRole.detector and self.detector else self._choose(role, need)
        with loading(name) as folder:
            load(folder)
        return name

    def _choose(self, role: ASRRole, need: str) -> str:
        wanted, *others = (name for name in _CHOICES[role] if name != PARAKEET or self._runs_parakeet)
        if is_cached(wanted):
            return wanted
        _say(f"downloading {wanted} ({_DOWNLOADS[wanted]}) for {need}")
        try:
            resolve_model(wanted)
        except ModelError as error:
            stand_in = next(filter(is_cached, others), None)
            if stand_in is None:
                raise
            _say(f"using {stand_in} from the cache instead. {error}")
            return stand_in
        return wanted

    def _find_detector(self) -> str | None:
        """`None` if no Whisper can be had, but Parakeet can do without."""
        try:
            return self._choose(ASRRole.detector, "telling languages apart")
        except ModelError as error:
            if not (self._runs_parakeet and is_cached(PARAKEET)):
                raise
            _say(f"using {PARAKEET} from the cache for everything, though it knows only 25 languages. {error}")
            return None


def _say(message: str) -> None:
    print(f"vinostream: {message}", file=sys.stderr, flush=True)
