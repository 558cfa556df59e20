"""Stand-ins for a voice agent's models, which say what a test tells them to, and for a room with speakers in it."""

import asyncio
import dataclasses
import queue
import threading
import time
import types

import numpy as np
import vinostream as vs


class Ears(vs.ASRPipeline):
    """Its live transcriber is itself, and `feed` takes events."""

    def __init__(self):
        self._events = queue.SimpleQueue()

    def live(self, *arguments, **options):
        return self

    def feed(self, event):
        self._events.put(event)

    def finish(self):
        self._events.put(None)

    close = finish

    async def __aiter__(self):
        while event := await asyncio.to_thread(self._events.get):
            yield event


def event(stable="", tentative="", **marks):
    return vs.LiveEvent(stable, tentative, 0, 0, False, "en", **marks)


START, GOES_ON = event(speech_started=True), event()


def pause(text):
    return event(tentative=text, paused=True)


def stop(text=""):
    return event(text, speech_stopped=True)


class Script(vs.LLMPipeline):
    """Gives its replies in turn, and then the last again. One is a text, a `ToolCall`, both, or an exception."""

    def __init__(self, folder, *replies):
        super().__init__(folder, threads=1)
        self.replies, self.requests, self.streams = list(replies), [], []

    def stream(self, messages, **options):
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        parts = reply if isinstance(reply, tuple) else (reply,)
        calls = [part for part in parts if isinstance(part, vs.ToolCall)]
        result = types.SimpleNamespace(status=vs.GenerationStatus.FINISHED, finish_reason=None, tool_calls=calls)
        self.streams.append(_Lines(parts, result))
        self.requests.append((messages, options))
        return self.streams[-1]


ENDLESS = object()
"""As the last part of a reply, it keeps the stream open."""


@dataclasses.dataclass
class _Lines:
    parts: tuple
    outcome: object
    was_read: bool = False
    is_closed: bool = False

    def __enter__(self):
        self.was_read = True
        return self

    def __exit__(self, *exception):
        self.is_closed = True

    async def __aiter__(self):
        for part in self.parts:
            if isinstance(part, Exception):
                raise part
            if part is ENDLESS:
                await asyncio.Event().wait()
            if isinstance(part, str):
                yield part

    def result(self):
        return self.outcome


class Recorded(vs.Text2SpeechPipeline):
    """A voice that says the same items whatever it is given, and at once."""

    def __init__(self, items):
        self._items = items

    def _resolve_config(self, config, options):
        pass

    def stream(self, text, **options):
        return _Items(self._items, types.SimpleNamespace(status=vs.GenerationStatus.FINISHED))


class _Items(_Lines):
    async def __aiter__(self):
        for item in self.parts:
            yield item


def until(events, type):
    """The events up to the first of that type."""
    seen = []
    for each in events:
        seen.append(each)
        if each.type == type:
            return seen
    raise AssertionError(f"no {type} among {seen}")


def hear(agent, *events):
    for each in events:
        agent.feed(each)


def said(agent):
    return [message["content"] for message in agent.history]


def kinds(events):
    return [event.type for event in events if event.type not in ("audio", "caption")]


class Room:
    """Stands in for the module `sounddevice`. The microphone hears the speakers 60 ms later, with reverberation."""

    PortAudioError = type("PortAudioError", (Exception,), {})
    RATE = 16000
    latency = 0.02, 0.02

    def __init__(self, gain=0.5, pace=1.0, seed=0):
        self._random, self._pace = np.random.default_rng(seed), pace
        tail = self._random.standard_normal(3200) * np.exp(-np.arange(3200) / 500)
        self._response = gain * np.concatenate([np.zeros(960), [0.8], 0.6 * tail / np.linalg.norm(tail)])
        self._air = np.zeros(60 * self.RATE)
        self._lock, self._is_open = threading.Lock(), True
        self.played = []

    def query_devices(self, device, kind):
        return {"default_samplerate": self.RATE}

    def Stream(self, rate, size, devices, callback, finished_callback, **options):
        self._size, self._callback, self._finished = size, callback, finished_callback
        return self

    def say(self, samples):
        with self._lock:
            self._air[: len(samples)] += samples

    def wait(self, seconds):
        """On the room's clock."""
        goal = len(self.played) + seconds * self.RATE / self._size
        while len(self.played) < goal:
            time.sleep(0.01)

    def start(self):
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._is_open = False

    def _run(self):
        size = self._size
        while self._is_open:
            time.sleep(size / self.RATE / self._pace)
            with self._lock:
                heard, self._air = self._air[:size], np.concatenate([self._air[size:], np.zeros(size)])
            heard = np.clip(heard + 1e-3 * self._random.standard_normal(size), -1, 1).astype(np.float32)
            self._callback(heard[:, None], out := np.empty((size, 1), np.float32), size, None, None)
            self.played.append(out[:, 0])
            if out.any():
                self.say(np.convolve(out[:, 0], self._response))
        self._finished()
