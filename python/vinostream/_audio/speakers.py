from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from .._core import AudioError
from .._extras import needs_extra


@contextlib.contextmanager
def open_speakers() -> Iterator[tuple[int, Callable[[bytes], object]]]:
    """Gives the sample rate, and a function that plays mono 16-bit samples and waits while the device is full."""
    try:
        with needs_extra("voice", "playing sound"):
            import sounddevice
    except OSError as error:
        raise AudioError(f"speakers: {error} (on Debian or Ubuntu: apt install libportaudio2)") from None

    try:
        rate = int(sounddevice.query_devices(None, "output")["default_samplerate"])
        stream = sounddevice.RawOutputStream(rate, channels=1, dtype="int16")
        stream.start()
    except (sounddevice.PortAudioError, ValueError) as error:
        raise AudioError(f"speakers: none were found, or they cannot be opened ({error}): -o writes a file") from None
    with contextlib.closing(stream):
        yield rate, stream.write
        stream.stop()  # plays what is left, which closing would drop
