"""Streaming speech recognition and text generation on OpenVINO."""

from . import _runtime  # noqa: F401  (must come first: it loads the libraries that _core links to)
from ._core import AudioError, Error, ModelError
from ._tokenizer import Tokenizer

__version__ = "0.1.0"

__all__ = [
    "AudioError",
    "Error",
    "ModelError",
    "Tokenizer",
]
