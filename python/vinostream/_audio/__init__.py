"""Turns whatever a caller has into blocks of mono floats at 16 kHz, a little at a time."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .pcm import SAMPLE_RATE, Samples, array_blocks, check_sample_rate


@dataclass
class Audio:
    """An input that has been checked, and is read as `blocks` is advanced."""

    blocks: Iterator[Samples]
    seconds: float | None
    """Its length as far as that is known beforehand."""
    warnings: list[str] = field(default_factory=list)
    """What was found damaged. It grows during reading."""


def open_audio(source: Any, sample_rate: int | None = None) -> Audio:
    """Raises `AudioError`, `ValueError` or `TypeError` for whatever is wrong before the first sample."""
    rate = SAMPLE_RATE if sample_rate is None else check_sample_rate(sample_rate)
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        from .container import Recording

        recording = Recording(source)
        return Audio(recording.blocks(), recording.seconds, recording.warnings)
    return Audio(*array_blocks(source, rate))
