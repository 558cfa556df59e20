"""What telling speakers apart needs of Python: the models' files, and the samples of the known voices."""

from __future__ import annotations

import numbers
import os
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import _core
from .._hub.networks import EMBEDDING, SEGMENTATION, cached_file, fetch
from .._selection import Selection

_DOWNLOADS = {SEGMENTATION: "6 MB", EMBEDDING: "28 MB"}
_KNOWN_SECONDS, _MOST_KNOWN = 30, 64


class SpeakerModels:
    """Loads them when they are first needed, or at once if the caller has named a file."""

    def __init__(self, embedding: str | os.PathLike[str] | None, download: Callable[[str], object]) -> None:
        if not isinstance(embedding, str | os.PathLike | None):
            raise TypeError(f"speaker_model must be the path of an .onnx file, not {type(embedding).__name__}")
        self._embedding = None if embedding is None else Path(embedding).expanduser()
        if self._embedding and not self._embedding.is_file():
            raise _core.ModelError(f"{self._embedding}: there is no such file: speaker_model is one .onnx file")
        self._download, self._loading, self._is_loaded = download, threading.Lock(), False

    def load_into(self, core: _core.ASRPipeline) -> None:
        if not self._is_loaded:
            files = self._file(SEGMENTATION), self._embedding or self._file(EMBEDDING)
            with self._loading:
                if not self._is_loaded:
                    core.load_speaker_models(*files)
                    self._is_loaded = True

    def _file(self, name: str) -> Path:
        if cached_file(name) is None:
            print(f"vinostream: downloading {name} ({_DOWNLOADS[name]}) for speakers", file=sys.stderr, flush=True)
            try:
                self._download(name)
            except _core.ModelError as error:
                way_out = ". speaker_model, or --speaker-model, names a file in its place" if name == EMBEDDING else ""
                message = f"{str(error).rstrip('.')}. It is needed to tell speakers apart{way_out}"
                raise _core.ModelError(message) from error
        return fetch(name)


def speaker_range(count: object) -> tuple[int, int] | None:
    if count is None:
        return None
    bounds: list[Any] = list(count) if isinstance(count, list | tuple) else [count, count]
    if len(bounds) != 2 or not all(isinstance(n, numbers.Integral) and not isinstance(n, bool) for n in bounds):
        raise ValueError(f"num_speakers must be a number or (least, most), not {count!r}")
    least, most = (min(max(int(n), 0), 1000) for n in bounds)  # the engine refuses what is out of its range
    return least, most


def check_known(known: object) -> Mapping[str, Any]:
    if known is not None and not (isinstance(known, Mapping) and all(isinstance(name, str) for name in known)):
        raise ValueError("known_speakers must map each name to its audio")
    if len(known or {}) > _MOST_KNOWN:
        raise ValueError(f"known_speakers may have at most {_MOST_KNOWN} names")
    return known or {}


def read_voice(name: str, audio: Any) -> Any:
    """The start of it, as an array at 16 kHz."""
    import numpy as np

    from .._audio import open_audio
    from .._audio.pcm import SAMPLE_RATE

    try:
        blocks = open_audio(audio, None, Selection(end=_KNOWN_SECONDS)).blocks
        return np.concatenate([np.zeros(0, np.float32), *blocks])[: _KNOWN_SECONDS * SAMPLE_RATE]
    except (_core.AudioError, ValueError, TypeError) as error:
        raise type(error)(f"known_speakers: {name!r}: {error}") from None
