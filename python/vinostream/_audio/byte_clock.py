from __future__ import annotations

from typing import Any

import av

from .byte_source import ByteSource


class ByteClock:
    """Times the frames of a bare stream. Bytes that gave no sound last as long as the others do on average."""

    def __init__(self, source: ByteSource, start: float) -> None:
        self.damaged = False
        self._source, self._start = source, start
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
        time = self._start + self._sound + self._lost
        self._sound += frame.samples / frame.sample_rate
        return time
