"""Reads the sound of any container with FFmpeg, on the container's own timeline, through any damage."""

from __future__ import annotations

import io
import itertools
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from .._core import AudioError
from .._selection import Selection
from .byte_clock import ByteClock
from .byte_source import ByteSource, is_pipe
from .mixer import Mixer, Samples
from .part import Part
from .pcm import SAMPLE_RATE, Resampler
from .timeline import UNTIMED_FORMATS, Timeline

# Timestamps are rounded, and encoders delay their first frame. A smaller step is no gap in the sound.
_JITTER = 0.1
# Decoding starts this long before a range, since a frame may draw on those before it.
_PREROLL = 0.5
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


class Recording:
    """A path or a binary file. Raises `AudioError` if it has no audio stream; for a pipe, `blocks` does."""

    def __init__(self, source: Any, selection: Selection) -> None:
        if isinstance(source, io.TextIOBase):
            raise TypeError("an audio file must be opened in binary mode")
        self._source = source
        self._is_path = not hasattr(source, "read")
        name = os.fspath(source) if self._is_path else getattr(source, "name", None)
        self.name = os.fsdecode(name) if isinstance(name, str | bytes) else None
        self._name = self.name or "<audio data>"
        self._splits = selection.channels == "split"
        self._part = Part(selection, self._name)
        self._mixer = Mixer(SAMPLE_RATE, self._part.channel, self._warn)
        self.channels = 0
        self._other_tracks: list[str] = []
        self.warnings: list[str] = []
        self.seconds: float | None = None
        # A pipe is left alone until its turn comes, since even its header may be long in coming.
        self._is_pipe = is_pipe(source)
        if not self._is_pipe:
            with self._open():
                self._rewind()
            if self.seconds and self._part.start >= self.seconds:
                next(self.blocks())  # raises, unless the header understates the length
                self._rewind()

    def blocks(self) -> Iterator[Samples]:
        """Where the channels are to be split, sound comes as `[samples, channels]`."""
        return self._part.cut(self._read())

    def point_to_other_tracks(self) -> None:
        if self._other_tracks and self._part.track is None:
            self._warn(f"its default audio track has no speech, and it has more: try {' or '.join(self._other_tracks)}")

    def _read(self) -> Generator[Samples, None, None]:
        """Gives the sound from time zero on, with silence in place of what lies well before the range."""
        target = self._part.start - _PREROLL
        for may_seek in (True, False):
            # Opened anew, because a batch may have more files than a process can hold open.
            with self._open() as (container, stream):
                timeline, packets = Timeline(container, stream), self._packets(container, stream)
                if may_seek and target > 0 and self._can_seek and timeline.is_continuous:
                    if (landed := timeline.seek(target)) is None:
                        self._rewind()
                        continue
                    packets = itertools.chain([landed], packets)
                yield from self._convert(container, stream, timeline, timeline.skip(packets, target))
                return

    def _rewind(self) -> None:
        if not self._is_path:
            self._bytes.seek(0)

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        with ExitStack() as resources:
            try:
                file = resources.enter_context(open(self._source, "rb")) if self._is_path else self._source
                self._bytes = ByteSource(file, resources)
            except (OSError, ValueError) as error:
                raise self._error(getattr(error, "strerror", None) or str(error)) from error
            if self._bytes.size == 0:
                raise self._error("the file is empty")
            self._cut_short = self._bytes.is_cut_short()
            self._can_seek = not self._is_pipe and not self._bytes.is_chained_ogg()
            try:
                # No protocol has this name, so a playlist can open neither a file nor an address.
                options = {"protocol_whitelist": "none"}
                container = av.open(self._bytes, "r", container_options=options, **_ANY_TAGS)
            except (av.FFmpegError, ValueError) as error:
                self._raise_read_error()
                cause = getattr(error, "strerror", None) or str(error)
                raise self._error(f"not audio or video in a known format, or damaged at its start ({cause})") from None
            resources.enter_context(container)
            yield container, self._choose_track(container)

    def _choose_track(self, container: InputContainer) -> av.AudioStream:
        streams = container.streams.audio
        if not streams:
            raise self._error("the file has no audio stream")
        track = _default_track(streams) if self._part.track is None else self._part.track
        self._part.check_track(len(streams))
        stream = streams[track]
        if stream.codec_context is None:
            raise self._error("FFmpeg has no decoder for its audio")
        if self._bytes.seekable() and container.duration:
            self.seconds = container.duration / av.time_base
        self.channels = max(stream.codec_context.layout.nb_channels, 1)
        self._part.check(self.channels, self.seconds)
        self._other_tracks = [f"track={other} (--track {other})" for other in range(len(streams)) if other != track]
        return stream

    def _convert(
        self, container: InputContainer, stream: av.AudioStream, timeline: Timeline, packets: Iterator[Any]
    ) -> Iterator[Samples]:
        """Resamples the frames, and puts silence wherever the timeline has no sound."""
        resampler, shape = Resampler(SAMPLE_RATE), None
        yield from _silence(skipped := timeline.position)
        for time, frame in self._decode(container, stream, timeline, packets):
            gap = timeline.gap_before(time)
            frame_shape = (frame.format.name, frame.layout.name, frame.sample_rate)
            if shape is not None and (gap > _JITTER or frame_shape != shape):
                yield from self._mixed(resampler.push(None))
                resampler = Resampler(SAMPLE_RATE)
            if gap > (0 if skipped and shape is None else _JITTER):
                if shape is not None:
                    self._warn(f"{gap:.1f} s of sound are missing at {timeline.position:.1f} s")
                yield from _silence(gap)
                timeline.position += gap
            shape, frame.pts = frame_shape, None
            yield from self._mixed(resampler.push(frame))
            timeline.position += frame.samples / frame.sample_rate
        yield from self._mixed(resampler.push(None))

        if shape is None and self.warnings and not skipped:
            raise self._error("none of its audio can be decoded")
        if self._cut_short or timeline.position + timeline.origin < self._promised_end(container, stream) - 0.5:
            self._warn(f"the file is cut short: its sound ends at {timeline.position:.1f} s")

    def _decode(
        self, container: InputContainer, stream: av.AudioStream, timeline: Timeline, packets: Iterator[Any]
    ) -> Iterator[tuple[float | None, av.AudioFrame]]:
        """Gives every frame that can be decoded, with its time if that is known."""
        stream.codec_context.thread_count = 1
        clock = ByteClock(self._bytes, timeline.position) if container.format.name in UNTIMED_FORMATS else None
        is_warming_up = timeline.position > 0  # the first packets after a seek may need some that were passed over
        for packet in packets:
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                if not bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX")):  # the tags of files that were joined
                    if not is_warming_up or timeline.time_of(packet) >= self._part.start:
                        self._warn("part of the audio is damaged and was skipped")
                    if clock:
                        clock.damaged = True
                continue
            is_warming_up = False
            for frame in frames:
                if frame.samples and frame.sample_rate:
                    yield clock.time_of(packet, frame) if clock else frame.time, frame

    def _packets(self, container: InputContainer, stream: av.AudioStream) -> Iterator[Any]:
        try:
            yield from container.demux(stream)
        except (av.FFmpegError, IndexError):  # PyAV's IndexError: damage made a stream appear
            self._warn("the file is damaged, and the rest of it cannot be read")
        self._raise_read_error()

    def _promised_end(self, container: InputContainer, stream: av.AudioStream) -> float:
        """Where the header says that the sound ends, or 0 if it does not say."""
        if container.format.name in UNTIMED_FORMATS:
            # Without a header, FFmpeg guesses a length from the size and the first frames' bit rate.
            guess = 8 * (self._bytes.size or 0) / (stream.bit_rate or 1)
            return self.seconds if self.seconds and self.seconds > 1.02 * guess > 0 else 0
        if container.format.name == "wav" and not self._bytes.seekable():
            return 0
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        return (self.seconds or 0) if len(container.streams) == 1 else 0

    def _mixed(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        try:
            for block in blocks:
                if not np.abs(block).max() < 1e6:
                    self._warn("samples that are NaN, infinite or absurdly large were replaced by silence")
                    block = np.where(np.abs(block) < 1e6, block, np.float32(0))
                if (self._splits or self._part.channel == 0) and block.shape[1] > self.channels:
                    self._warn(
                        f"it begins with {self.channels} channel(s), and the further ones that follow are not read"
                    )
                yield block if self._splits else self._mixer.mix(block)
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


def _default_track(streams: Sequence[av.AudioStream]) -> int:
    """The one that a player would choose."""
    return next((track for track, each in enumerate(streams) if each.disposition & av.stream.Disposition.default), 0)


def _silence(seconds: float) -> Iterator[Samples]:
    block = np.zeros(SAMPLE_RATE, np.float32)
    for remaining in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
        yield block[:remaining]
