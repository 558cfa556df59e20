"""Samples in arrays: their type, their channels and their rate."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .mixer import Mixer, Samples

if TYPE_CHECKING:
    from av import AudioFrame

SAMPLE_RATE = 16000
_MAX_CHANNELS = 64
# Lossy codecs and effects overshoot 1 a little. Far beyond that, integers were cast without being scaled.
_MAX_PEAK = 16
# An array up to this size is copied, so that a caller of `submit` may reuse a recording buffer at once.
_COPY_BYTES = 32 << 20


def check_sample_rate(rate: Any) -> int:
    if not isinstance(rate, numbers.Real) or not 1000 <= float(rate) <= 768000 or float(rate) % 1:
        raise ValueError(f"sample_rate must be a whole number of hertz from 1000 to 768000, not {rate!r}")
    return int(float(rate))


def check_array(audio: Any, channels: int | None = None) -> NDArray[Any]:
    """Gives `audio` as `[samples, channels]`, whichever way round it came. `channels` settles a tiny chunk's way."""
    array = np.asarray(audio)
    if array.ndim == 0:
        raise TypeError(f"audio must be a path, bytes, a binary file or an array, not {type(audio).__name__}")
    if array.dtype.kind != "f" and (array.dtype.kind != "i" or array.itemsize not in (2, 4)):
        raise ValueError(f"audio samples must be floats, int16 or int32, not dtype {array.dtype}")
    if array.ndim > 2 or (array.ndim == 2 and min(array.shape) > _MAX_CHANNELS):
        raise ValueError(f"audio of shape {array.shape} is neither [samples] nor samples by channels")
    if array.ndim == 1 or array.size == 0:
        array = array.reshape(-1, 1)
    elif array.shape[1] != channels and (array.shape[0] == channels or array.shape[0] < array.shape[1]):
        array = array.T
    if array.dtype.kind == "f" and array.size:
        peak = np.maximum(array.max(), -array.min())
        if not np.isfinite(peak):
            raise ValueError("the audio contains NaN or infinity")
        if peak > _MAX_PEAK:
            raise ValueError(f"float samples must lie in the range -1 to 1, but these reach {peak:g}: scale them")
    return array


def array_blocks(array: NDArray[Any], rate: int, mixer: Mixer) -> Iterator[Samples]:
    """Converts a checked array, as its blocks are asked for."""
    if array.nbytes <= _COPY_BYTES:
        array = array.copy()

    def blocks() -> Iterator[Samples]:
        converter = Converter(rate, mixer)
        for start in range(0, len(array), rate):
            yield from converter.convert(array[start : start + rate])
        yield from converter.flush()

    return blocks()


class Resampler:
    """Brings frames of one format, layout and rate to `[samples, channels]` at 16 kHz."""

    def __init__(self, block_size: int | None = None) -> None:
        import av

        self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=block_size)

    def push(self, frame: AudioFrame | None) -> Iterator[Samples]:
        """`None` gives what the filter still holds."""
        for out in self._resampler.resample(frame):
            yield out.to_ndarray().astype(np.float32, copy=False).reshape(out.samples, -1)


class Converter:
    """Converts consecutive checked arrays of one recording."""

    def __init__(self, rate: int, mixer: Mixer | None = None) -> None:
        self._rate = rate
        self._mixer = mixer or Mixer(rate)
        self._resampler = None if rate == SAMPLE_RATE else Resampler()

    def convert(self, array: NDArray[Any]) -> Iterator[Samples]:
        if not len(array):
            return
        block = array.astype(np.float32, copy=False)
        if array.dtype.kind == "i":
            block /= 1 << (8 * array.itemsize - 1)
        mono = self._mixer.mix(block)
        if self._resampler is None:
            yield mono
            return
        import av

        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(mono)[None], format="flt", layout="mono")
        frame.sample_rate = self._rate
        yield from map(np.ravel, self._resampler.push(frame))

    def flush(self) -> Iterator[Samples]:
        if self._resampler is not None:
            yield from map(np.ravel, self._resampler.push(None))
