"""Follows a track's timestamps, and gets to a time without decoding what lies before it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

# Bare streams of frames. FFmpeg makes up their timestamps by counting, so damage would shift all that follows.
UNTIMED_FORMATS = {"mp3", "aac", "ac3", "eac3"}
# Broadcast formats, whose clock starts anywhere.
_FREE_RUNNING_FORMATS = {"mpegts", "mpeg", "ogg", "flv"}
# A longer step is a clock that was set, not a pause.
_LONGEST_GAP = 6 * 3600


class Timeline:
    def __init__(self, container: InputContainer, stream: av.AudioStream) -> None:
        self._container, self._stream = container, stream
        self._tick = float(stream.time_base or 0)
        name = container.format.name
        self.is_continuous = name not in ("mpegts", "mpeg")
        """False where the clock may be set in mid-file, so that a timestamp does not tell the time."""
        self.origin = (container.start_time or 0) / av.time_base if name in _FREE_RUNNING_FORMATS else 0.0
        """The timestamp of time zero, in seconds."""
        self.position = 0.0
        """How far the track has been read."""
        # The decoder drops the encoder's delay, which a bare stream's timestamps count.
        self._delay = (stream.start_time or 0) * self._tick if name in UNTIMED_FORMATS else 0.0

    def gap_before(self, timestamp: float | None) -> float:
        """How far a timestamp lies after `position`. One that jumps sets the clock instead."""
        gap = 0.0 if timestamp is None else timestamp - self.origin - self.position
        if gap < -1 or gap > _LONGEST_GAP:
            self.origin, gap = self.origin + gap, 0.0
        return gap

    def time_of(self, packet: Any) -> float:
        timestamp = self._timestamp(packet)
        return self.position if timestamp is None else timestamp - self.origin

    def seek(self, time: float) -> Any:
        """Gives the packet that it lands on, or `None` if that is not provably at or before `time`."""
        try:
            self._container.seek(round((time + self.origin) * av.time_base))
            packet = next(self._container.demux(self._stream))
        except (av.FFmpegError, IndexError, StopIteration):
            return None
        if packet.pts is None or self.time_of(packet) > time + 0.1:
            return None
        self.position = self.time_of(packet)
        return packet

    def skip(self, packets: Iterator[Any], time: float) -> Iterator[Any]:
        """Passes over the packets that end before `time`, and gives the rest."""
        if time <= 0:
            return packets
        for packet in packets:
            self.position = max(self.position + self.gap_before(self._timestamp(packet)), 0)
            length = (packet.duration or 0) * self._tick
            if self.position + length > time or (packet.pts is None and not length):
                return itertools.chain([packet], packets)
            self.position += length
        return packets

    def _timestamp(self, packet: Any) -> float | None:
        return None if packet.pts is None else packet.pts * self._tick - self._delay
