"""Loads OpenVINO's shared libraries from its wheel, wherever that is installed.

The `openvino` package itself is never imported, because importing it sends telemetry.
"""

import ctypes
import importlib.util
from pathlib import Path


def _load_libraries() -> None:
    spec = importlib.util.find_spec("openvino")
    if spec is None or spec.origin is None:
        return  # a build against a system OpenVINO finds it by its own run path
    folder = Path(spec.origin).parent / "libs"
    for pattern in ("libtbb.so.*", "libopenvino.so.*"):
        for library in folder.glob(pattern):
            ctypes.CDLL(str(library))


_load_libraries()
