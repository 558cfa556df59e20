"""The native libraries: loads others' from their wheels, wherever those are installed, and says where ours is.

The `openvino` package itself is never imported, because importing it sends telemetry.
"""

import ctypes
import functools
import importlib.util
from pathlib import Path


def get_cmake_path() -> str:
    """The folder to give CMake as `vinostream_DIR`, so that a C++ project uses this installation."""
    return str(Path(__file__).with_name("cmake"))


def _load_libraries() -> None:
    spec = importlib.util.find_spec("openvino")
    if spec is None or spec.origin is None:
        return  # a build against a system OpenVINO finds it by its own run path
    folder = Path(spec.origin).parent / "libs"
    for pattern in ("libtbb.so.*", "libopenvino.so.*"):
        for library in folder.glob(pattern):
            ctypes.CDLL(str(library))


@functools.cache
def load_llguidance() -> None:
    """The module in its wheel exports the C API, which the engine looks up by name."""
    spec = importlib.util.find_spec("llguidance")
    if spec is None or spec.origin is None:
        raise ImportError("constraints and tools need llguidance: pip install llguidance")
    ctypes.CDLL(str(next(Path(spec.origin).parent.glob("_lib*.so"))), ctypes.RTLD_GLOBAL)


_load_libraries()
