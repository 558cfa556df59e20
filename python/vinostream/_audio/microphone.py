from __future__ import annotations

import contextlib
import queue
from collections.abc import Iterator
from typing import Any

from .._core import AudioError
from .._extras import needs_extra


def import_sounddevice(extra: str, feature: str) -> Any:
    try:
        with needs_extra(extra, feature):
            import sounddevice
    except OSError as error:
        raise AudioError(f"microphone: {error} (on Debian or Ubuntu: apt install libportaudio2)") from None
    return sounddevice


@contextlib.contextmanager
def open_microphone(device: int | str | None = None) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Gives the sample rate, and the sound as blocks of mono 16-bit samples."""
    sounddevice = import_sounddevice("mic", "the microphone")
    blocks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    try:
        # Many devices record only at their own rate.
        rate = int(sounddevice.query_devices(device, "input")["default_samplerate"])
        stream = sounddevice.RawInputStream(
            rate, rate // 20, device, channels=1, dtype="int16", callback=lambda data, *_: blocks.put(bytes(data))
        )
        stream.start()
    except (sounddevice.PortAudioError, ValueError) as error:
        raise AudioError(f"microphone: none was found, or it cannot be opened ({error})") from None
    with contextlib.closing(stream):
        yield rate, iter(blocks.get, None)
