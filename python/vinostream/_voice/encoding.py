"""Encodes samples as they come."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import av
import numpy as np
from numpy.typing import NDArray

from .._files import open_atomically


class Format(NamedTuple):
    container: str
    codec: str
    media_type: str
    sample_rate: int | None = None
    """By default the voice's own."""
    bit_rate: int = 0


FORMATS = {
    "wav": Format("wav", "pcm_s16le", "audio/wav"),
    "mp3": Format("mp3", "libmp3lame", "audio/mpeg", bit_rate=64000),
    "opus": Format("ogg", "libopus", "audio/ogg", 48000, 48000),
    "aac": Format("adts", "aac", "audio/aac", bit_rate=64000),
    "flac": Format("flac", "flac", "audio/flac"),
    # These have no header, so their rates are those of OpenAI's protocols.
    "pcm": Format("s16le", "pcm_s16le", "audio/pcm", 24000),
    "pcmu": Format("mulaw", "pcm_mulaw", "audio/pcmu", 8000),
    "pcma": Format("alaw", "pcm_alaw", "audio/pcma", 8000),
}


def format_of(path: Path, format: str | None = None) -> str:
    """By default the name's ending says which."""
    chosen = format or path.suffix.lower().removeprefix(".") or "wav"
    if chosen not in (*FORMATS, "ogg"):
        raise ValueError(f"{'format' if format else f'the ending of {path}'} must be one of {', '.join(FORMATS)}")
    return "opus" if chosen == "ogg" else chosen


def write_audio(path: Path, format: str, sample_rate: int, blocks: Iterable[NDArray[np.float32]]) -> None:
    with open_atomically(path) as file:
        target = _QuietFile(file)
        encoder = Encoder(format, sample_rate, cast(BinaryIO, target) if file.seekable() else None)
        with contextlib.closing(encoder):
            for data in encoder.encode_all(blocks):
                if target.error:
                    raise target.error
                file.write(data)


class _QuietFile:
    """Keeps the first error for its owner to raise. PyAV would go on, and print a traceback for each failure."""

    def __init__(self, file: BinaryIO) -> None:
        self.error: OSError | None = None
        self.write, self.seek, self.tell = (partial(self._call, each) for each in (file.write, file.seek, file.tell))

    def _call(self, function: Callable[..., int], *arguments: Any) -> int:
        try:
            return function(*arguments)
        except OSError as error:
            self.error = self.error or error
            return 0


def to_pcm16(samples: NDArray[np.float32]) -> NDArray[np.int16]:
    return np.rint(np.clip(samples, -1, 1) * 32767).astype(np.int16)


class _Pipe(io.BytesIO):
    """Since it cannot seek, a header says that the length is unknown."""

    def seekable(self) -> bool:
        return False

    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


class Encoder:
    """Each call gives the bytes that are ready. With a `file` they go there instead, and its header gets the length.

    `sample_rate` is that of the samples, and `rate` that of the output, if it is not to be the format's.
    """

    def __init__(self, format: str, sample_rate: int, file: BinaryIO | None = None, rate: int | None = None) -> None:
        container, codec, _, usual_rate, bit_rate = FORMATS[format]
        self._pipe, self._sample_rate, self._position = _Pipe(), sample_rate, 0
        # Bit-exact output names no encoder, which leaves a WAV file the header of 44 bytes that simple readers skip.
        options = {"flush_packets": "1", "fflags": "+bitexact"} | (
            {"page_duration": "100000"} if container == "ogg" else {}
        )
        self._container = av.open(file or self._pipe, "w", format=container, container_options=options)
        self._stream: Any = self._container.add_stream(codec, rate=rate or usual_rate or sample_rate, layout="mono")
        self._stream.codec_context.bit_rate = bit_rate
        self._container.start_encoding()

    def encode(self, samples: NDArray[np.float32]) -> bytes:
        if len(samples):
            frame = av.AudioFrame.from_ndarray(to_pcm16(samples)[None], format="s16", layout="mono")
            frame.sample_rate, frame.time_base, frame.pts = (
                self._sample_rate,
                Fraction(1, self._sample_rate),
                self._position,
            )
            self._position += len(samples)
            self._container.mux(self._stream.encode(frame))
        return self._pipe.drain()

    def encode_all(self, blocks: Iterable[NDArray[np.float32]]) -> Iterator[bytes]:
        yield from map(self.encode, blocks)
        yield self.finish()

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode(None))
        self._container.close()
        return self._pipe.drain()

    def close(self) -> None:
        """For an encoder that may not have finished, which would otherwise write to its file whenever it is freed."""
        with contextlib.suppress(av.FFmpegError):
            self._container.close()
