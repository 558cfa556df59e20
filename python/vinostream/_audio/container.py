"""Reads the sound of any container with FFmpeg, on the container's own timeline, through any damage."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from .._core import AudioError
from .byte_source import ByteSource, is_seekable
from .pcm import SAMPLE_RATE, Resampler, Samples

# Timestamps are rounded, and encoders delay their first frame. A smaller step is no gap in the sound.
_JITTER = 0.1
# A longer step is a clock that was set, not a pause.
_LONGEST_GAP = 6 * 3600
# Bare streams of frames. FFmpeg makes up their timestamps by counting, so damage would shift all that follows.
_UNTIMED_FORMATS = {"mp3", "aac", "ac3", "eac3"}
# Broadcast formats, whose clock starts anywhere.
_FREE_RUNNING_FORMATS = {"mpegts", "mpeg", "ogg", "flv"}


class Recording:
    """A path or a binary file. Raises `AudioError` if it has no audio stream; for a pipe, `blocks` does."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, io.TextIOBase):
            raise TypeError("an audio file must be opened in binary mode")
        self._source = source
        self._is_path = not hasattr(source, "read")
        name = os.fspath(source) if self._is_path else getattr(source, "name", None)
        self._name = os.fsdecode(name) if isinstance(name, str | bytes) else "<audio data>"
        self.warnings: list[str] = []
        self.seconds: float | None = None
        # A pipe is left alone until its turn comes, since even its header may be long in coming.
        if not _is_pipe(source):
            with self._open() as container:
                self.seconds = container.duration / av.time_base if container.duration else None
                if not self._is_path:
                    self._bytes.seek(0)

    def blocks(self) -> Iterator[Samples]:
        # Opened a second time, because a batch may have more files than a process can hold open.
        with self._open() as container:
            yield from self._convert(container)

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        with ExitStack() as resources:
            try:
                file = resources.enter_context(open(self._source, "rb")) if self._is_path else self._source
                self._bytes = ByteSource(file, resources)
            except (OSError, ValueError) as error:
                raise self._error(getattr(error, "strerror", None) or str(error)) from error
            if self._bytes.size == 0:
                raise self._error("the file is empty")
            self._cut_short = self._bytes.is_cut_short()
            try:
                # No protocol has this name, so a playlist can open neither a file nor an address.
                options = {"protocol_whitelist": "none"}
                container = av.open(self._bytes, "r", container_options=options, metadata_errors="ignore")
            except (av.FFmpegError, ValueError) as error:
                self._raise_read_error()
                cause = getattr(error, "strerror", None) or str(error)
                raise self._error(f"not audio or video in a known format, or damaged at its start ({cause})") from None
            resources.enter_context(container)
            if not container.streams.audio:
                raise self._error("the file has no audio stream")
            yield container

    def _convert(self, container: InputContainer) -> Iterator[Samples]:
        """Resamples the frames, and puts silence wherever the timeline has no sound."""
        resampler, shape = Resampler(SAMPLE_RATE), None
        position = 0.0
        origin = 0.0
        if container.format.name in _FREE_RUNNING_FORMATS:
            origin = (container.start_time or 0) / av.time_base

        for time, frame in self._decode(container):
            gap = 0.0 if time is None else time - origin - position
            if gap < -1 or gap > _LONGEST_GAP:
                origin, gap = origin + gap, 0.0
            frame_shape = (frame.format.name, frame.layout.name, frame.sample_rate)
            if shape is not None and (gap > _JITTER or frame_shape != shape):
                yield from self._checked(resampler.push(None))
                resampler = Resampler(SAMPLE_RATE)
            if gap > _JITTER:
                if shape is not None:
                    self._warn(f"{gap:.1f} s of sound are missing at {position:.1f} s")
                yield from _silence(gap)
                position += gap
            shape, frame.pts = frame_shape, None
            yield from self._checked(resampler.push(frame))
            position += frame.samples / frame.sample_rate
        yield from self._checked(resampler.push(None))

        if shape is None and self.warnings:
            raise self._error("none of its audio can be decoded")
        if self._cut_short or position + origin < self._promised_end(container) - 0.5:
            self._warn(f"the file is cut short: its sound ends at {position:.1f} s")

    def _decode(self, container: InputContainer) -> Iterator[tuple[float | None, av.AudioFrame]]:
        """Gives every frame that can be decoded, with its time if that is known."""
        stream = _main_stream(container)
        if stream.codec_context is None:
            raise self._error("FFmpeg has no decoder for its audio")
        stream.codec_context.thread_count = 1
        clock = _ByteClock(self._bytes) if container.format.name in _UNTIMED_FORMATS else None
        for packet in self._packets(container, stream):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                if not bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX")):  # the tags of files that were joined
                    self._warn("part of the audio is damaged and was skipped")
                    if clock:
                        clock.damaged = True
                continue
            for frame in frames:
                if frame.samples and frame.sample_rate:
                    yield clock.time_of(packet, frame) if clock else frame.time, frame

    def _packets(self, container: InputContainer, stream: av.AudioStream) -> Iterator[Any]:
        try:
            yield from container.demux(stream)
        except (av.FFmpegError, IndexError):  # PyAV's IndexError: damage made a stream appear
            self._warn("the file is damaged, and the rest of it cannot be read")
        self._raise_read_error()

    def _promised_end(self, container: InputContainer) -> float:
        """Where the header says that the sound ends, or 0 if it does not say."""
        stream = _main_stream(container)
        if container.format.name in _UNTIMED_FORMATS:
            # Without a header, FFmpeg guesses a length from the size and the first frames' bit rate.
            guess = 8 * (self._bytes.size or 0) / (stream.bit_rate or 1)
            return self.seconds if self.seconds and self.seconds > 1.02 * guess > 0 else 0
        if container.format.name == "wav" and not self._bytes.seekable():
            return 0
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        return (self.seconds or 0) if len(container.streams) == 1 else 0

    def _checked(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        try:
            for block in blocks:
                if not np.abs(block).max() < 1e6:
                    self._warn("samples that are NaN, infinite or absurdly large were replaced by silence")
                    block = np.where(np.abs(block) < 1e6, block, np.float32(0))
                yield block
        except (av.FFmpegError, ValueError) as error:
            raise self._error(f"its samples cannot be converted ({error})") from None

    def _raise_read_error(self) -> None:
        if self._bytes.error is not None:
            raise self._error(f"reading failed: {self._bytes.error}") from self._bytes.error

    def _error(self, cause: str) -> AudioError:
        return AudioError(f"{self._name}: {cause}")

    def _warn(self, problem: str) -> None:
        message = f"{self._name}: {problem}"
        if message not in self.warnings and len(self.warnings) < 10:
            self.warnings.append(message)


class _ByteClock:
    """Times the frames of a bare stream. Bytes that gave no sound last as long as the others do on average."""

    def __init__(self, source: ByteSource) -> None:
        self.damaged = False
        self._source = source
        self._sound = self._lost = 0.0
        self._good_bytes = 0
        # FFmpeg's positions leave out what it skips in search of a frame. The true ones are this much further on.
        self._skipped = 0
        self._expected_at = 0

    def time_of(self, packet: Any, frame: av.AudioFrame) -> float:
        if packet.pos is not None:
            if self.damaged and self._good_bytes:
                found = self._source.find(bytes(packet), packet.pos + self._skipped)
                self._skipped = self._skipped if found is None else found - packet.pos
                self._lost += max(0, packet.pos + self._skipped - self._expected_at) * self._sound / self._good_bytes
            self.damaged = False
            self._expected_at = packet.pos + self._skipped + packet.size
            self._good_bytes += packet.size
        time = self._sound + self._lost
        self._sound += frame.samples / frame.sample_rate
        return time


def _is_pipe(source: Any) -> bool:
    if hasattr(source, "read"):
        return not getattr(source, "closed", False) and not is_seekable(source)
    return os.path.exists(source) and not os.path.isfile(source) and not os.path.isdir(source)


def _main_stream(container: InputContainer) -> av.AudioStream:
    """The track that a player would choose."""
    streams = container.streams.audio
    return next((stream for stream in streams if stream.disposition & av.stream.Disposition.default), streams[0])


def _silence(seconds: float) -> Iterator[Samples]:
    block = np.zeros(SAMPLE_RATE, np.float32)
    for remaining in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
        yield block[:remaining]
