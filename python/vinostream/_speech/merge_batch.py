"""A call of `generate` whose requests are merges."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from .._core import GenerationStatus, StreamingStatus
from .._streaming.streamers import StreamerBase, _Feed, end_streamers, one_streamer_each, to_core
from .._text.tokenizer import Tokenizer
from .._transcript.transcript import Segment, Transcript
from .merge import Merge
from .merge_readers import MergedStream

_GRACE = 1.0  # seconds that a failed or interrupted call waits for streamers that are busy


def generate_merged(
    prepare: Callable[[int], Merge], count: int, streamer: object, tokenizer: Tokenizer, return_exceptions: bool
) -> list[Any]:
    """Nothing is queued until every input has been checked."""
    outcomes: list[Any] = [None] * count
    streamers: list[Any] = (
        list(streamer) if isinstance(streamer, list | tuple) else [streamer] * (count if streamer is None else 1)
    )
    running: dict[int, _Delivery] = {}

    @contextlib.contextmanager
    def attempt(index: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not return_exceptions:
                raise
            outcomes[index] = error

    def cancel_all() -> None:
        for delivery in list(running.values()):
            delivery.stream.cancel()

    try:
        streamers = one_streamer_each(streamer, count, tokenizer)
        for each in streamers:
            if each is not None:
                to_core(each)  # which checks it
        sound = {}
        for index in range(count):
            with attempt(index):
                sound[index] = prepare(index)
        for index, merge in sound.items():
            with attempt(index):
                on_error = (lambda: None) if return_exceptions else cancel_all
                running[index] = _Delivery(MergedStream(merge.start()), streamers[index], on_error)
        for index, delivery in running.items():
            with attempt(index):
                outcomes[index] = delivery.result(tokenizer)
    except BaseException:
        cancel_all()
        deadline = time.monotonic() + _GRACE
        for delivery in running.values():
            delivery.ended.wait(max(deadline - time.monotonic(), 0))
        raise
    finally:
        end_streamers(each for index, each in enumerate(streamers) if index not in running)
    return outcomes


class _Delivery:
    """Gives a stream to a streamer token by token, on a thread of its own, and ends the result where it answered."""

    def __init__(self, stream: MergedStream, streamer: StreamerBase | None, on_error: Callable[[], None]) -> None:
        self.stream = stream
        self.ended = threading.Event()
        self._on_error = on_error
        self._error: BaseException | None = None
        self._tokens_of_last: int | None = None
        if streamer is None:
            self.ended.set()
        else:
            threading.Thread(target=self._run, args=[_Feed(streamer)], daemon=True).start()

    def result(self, tokenizer: Tokenizer) -> Transcript:
        self.ended.wait()
        if self._error:
            raise self._error
        transcript = self.stream.result()
        if self._tokens_of_last is not None:
            *whole, last = transcript.segments
            last = _cut(last, self._tokens_of_last, tokenizer)
            transcript.segments = [*whole, last] if last.text else whole
            transcript.text = "".join(segment.text for segment in transcript.segments)
            transcript.tokens = [token for segment in (*whole, last) for token in segment.tokens]
        return transcript

    def _run(self, feed: _Feed) -> None:
        for step in (self._put_all, _Feed.end):
            try:
                step(feed)
            except BaseException as error:
                self._error = self._error or error
                self.stream.cancel()
                self._on_error()
        self.ended.set()

    def _put_all(self, feed: _Feed) -> None:
        for segment in iter(self.stream._next, None):  # warnings are left for the caller's thread
            for count, token in enumerate(segment.tokens, 1):
                if self.stream._exhausted:
                    return
                if (answer := feed.put(token)) is not StreamingStatus.RUNNING:
                    self._tokens_of_last = count
                    self.stream._cut(GenerationStatus[answer.name])


def _cut(segment: Segment, tokens: int, tokenizer: Tokenizer) -> Segment:
    """As far as so many tokens, which may end inside a word or a character."""
    text = tokenizer.decode(segment.tokens[:tokens])
    if not segment.text.startswith(text):
        text = text.rstrip("\N{REPLACEMENT CHARACTER}")
    words, rest = [], text
    for word in segment._timed_words:
        if rest:
            words.append(dataclasses.replace(word, text=rest[: len(word.text)]))
            rest = rest[len(word.text) :]
    end = words[-1].end if words else segment.end
    part = dataclasses.replace(segment, end=end, text=text, words=words if segment.words else [])
    part.tokens, part._timed_words = segment.tokens[:tokens], words
    return part
