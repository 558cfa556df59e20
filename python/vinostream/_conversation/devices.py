"""The microphone and the speakers of a `VoiceAgent`."""

from __future__ import annotations

import collections
import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import av
import numpy as np

from .._audio.microphone import import_sounddevice
from .._audio.mixer import Samples
from .._core import AudioError
from .._extras import needs_extra
from .events import VoiceEvent
from .playback import Playback
from .runner import Runner

_BLOCKS_PER_SECOND = 50


class _Position(NamedTuple):
    playback: Playback
    samples: int


class _Block(NamedTuple):
    recorded: Samples
    played: Samples
    position: _Position


class SoundDevices:
    """One duplex stream, so that the echo canceller (WebRTC's AEC3) gets both directions in step."""

    def __init__(self, microphone: int | str | None, speakers: int | str | None, rate: int, cancel_echo: bool) -> None:
        """`rate` is that at which the microphone's sound is wanted."""
        sounddevice = import_sounddevice("voice", "talking")
        with needs_extra("voice", "talking"):
            from pywebrtc_audio import AudioProcessor
        try:
            # Many devices run only at their own rate.
            self._rate = int(sounddevice.query_devices(microphone, "input")["default_samplerate"])
            self._stream = sounddevice.Stream(
                self._rate,
                self._rate // 100 * (100 // _BLOCKS_PER_SECOND),  # the canceller takes multiples of 10 ms
                (microphone, speakers),
                channels=1,
                dtype="float32",
                latency=2 / _BLOCKS_PER_SECOND,
                callback=self._exchange,
                finished_callback=lambda: self._blocks.put(None),
            )
        except (sounddevice.PortAudioError, ValueError) as error:
            raise AudioError(f"microphone and speakers: not found, or they cannot be opened ({error})") from None
        self._canceller = _Canceller(AudioProcessor(self._rate, echo_cancellation=True)) if cancel_echo else None
        self._to_agent = _Resampler(rate)
        self._blocks: queue.SimpleQueue[_Block | None] = queue.SimpleQueue()
        self._lock = threading.Lock()  # for the next two
        self._unplayed: collections.deque[Samples] = collections.deque()
        self._position = _Position(Playback(), 0)

    def __enter__(self) -> SoundDevices:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()
        self._blocks.put(None)

    def run(self, runner: Runner, feed: Callable[[Samples], None]) -> Iterator[VoiceEvent]:
        """Both directions have a thread, so that a slow reader of the events never holds up the sound."""
        news: queue.SimpleQueue[VoiceEvent | Exception | None] = queue.SimpleQueue()

        def guarded(work: Callable[[], None]) -> None:
            try:
                work()
                news.put(None)
            except Exception as error:
                news.put(None if runner.is_closed and work is record else error)

        def record() -> None:
            self._record(runner, feed)

        for work in record, lambda: self._play(runner, news.put):
            threading.Thread(target=guarded, args=(work,), name="vinostream-sound", daemon=True).start()
        self._stream.start()
        while (event := news.get()) is not None:
            if isinstance(event, Exception):
                raise event
            yield event

    def _exchange(self, recorded: Samples, out: Samples, count: int, *_: Any) -> None:
        """On the sound card's thread."""
        out.fill(0)
        filled = 0
        with self._lock:
            while self._unplayed and filled < count:
                samples = self._unplayed.popleft()
                taken = min(len(samples), count - filled)
                out[filled : filled + taken, 0] = samples[:taken]
                filled += taken
                if taken < len(samples):
                    self._unplayed.appendleft(samples[taken:])
            self._position = position = _Position(self._position.playback, self._position.samples + filled)
        self._blocks.put(_Block(recorded[:, 0].copy(), out[:, 0].copy(), position))

    def _record(self, runner: Runner, feed: Callable[[Samples], None]) -> None:
        # A block sounds once the card's buffer has run out.
        on_the_way: collections.deque[_Position] = collections.deque()
        reported = None
        while (block := self._blocks.get()) is not None:
            on_the_way.append(block.position)
            if len(on_the_way) > self._stream.latency[1] * _BLOCKS_PER_SECOND:
                if (position := on_the_way.popleft()) != reported:
                    runner.played(position.playback, position.samples / self._rate)
                reported = position
            near = self._canceller.process(block.recorded, block.played) if self._canceller else block.recorded
            feed(self._to_agent.convert(near, self._rate))
        raise AudioError("microphone and speakers: the sound stopped. Was a device unplugged?")

    def _play(self, runner: Runner, report: Callable[[VoiceEvent], None]) -> None:
        to_speakers = _Resampler(self._rate)
        for event in runner.events:
            if event.speech is not None:
                samples = to_speakers.convert(event.speech.samples, event.speech.sample_rate)
                with self._lock:
                    self._unplayed.append(samples)
            elif event.type in ("interrupted", "reply_started"):
                with self._lock:
                    self._unplayed.clear()
                    if event.type == "reply_started":
                        self._position = _Position(runner.events.playback, 0)
            report(event)


class _Canceller:
    """AEC3 lets whole syllables through while it learns the room. So at first the voice mutes the microphone."""

    _LEARNING, _ECHO = 2 * _BLOCKS_PER_SECOND, _BLOCKS_PER_SECOND // 4

    def __init__(self, processor: Any) -> None:
        self._processor, self._learnt, self._deaf = processor, 0, 0

    def process(self, recorded: Samples, played: Samples) -> Samples:
        near: Samples = self._processor.process(recorded, played)
        if self._learnt < self._LEARNING and played.any():
            self._learnt, self._deaf = self._learnt + 1, self._ECHO
        self._deaf = max(self._deaf - 1, 0)
        return np.zeros_like(near) if self._deaf else near


class _Resampler:
    def __init__(self, rate: int) -> None:
        self._resampler = av.AudioResampler("flt", "mono", rate)

    def convert(self, samples: Samples, rate: int) -> Samples:
        if not len(samples):
            return samples
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = rate
        return np.concatenate([samples[:0], *(out.to_ndarray()[0] for out in self._resampler.resample(frame))])
