"""One call of `generate`: its requests, their streamers, and what happens when one of them fails."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from .. import _core
from .._core import GenerationStatus
from .._text.tokenizer import Tokenizer
from .handle import CoreStream
from .streamers import StreamerBase, as_streamer, to_core
from .waiting import wait

_GRACE = 1.0  # seconds that a failed or interrupted call waits for streamers that are busy

Finish = Callable[[_core.GenerationResult], Any]


class Prepared(NamedTuple):
    """An input that was found sound. One of the two functions queues it."""

    submit: Callable[[bool], tuple[_core.GenerationHandle, Finish]]
    """Is told whether a streamer will listen. Gives the handle, and the function that makes the public result."""
    stream: Callable[[], CoreStream]


class _Running(NamedTuple):
    handle: _core.GenerationHandle
    finish: Finish
    delivery: _core.Delivery


class Batch:
    def __init__(self, size: int, streamer: object, tokenizer: Tokenizer, return_exceptions: bool) -> None:
        self._return_exceptions = return_exceptions
        self._outcomes: list[Any] = [None] * size
        self._running: dict[int, _Running] = {}
        self._handles: list[_core.GenerationHandle] = []
        self._streamers = _one_streamer_each(streamer, size, tokenizer)
        # Unless exceptions are returned, one from a streamer ends the call, so the other requests need not go on.
        on_error = partial(_cancel, [] if return_exceptions else self._handles)
        self._feeds = {index: to_core(each, on_error) for index, each in self._streamers.items()}

    def run(self, prepare: Callable[[int], Prepared], drive: Callable[[_core.GenerationHandle], None]) -> list[Any]:
        """Nothing is queued until every input has been checked."""
        try:
            sound = {}
            for index in range(len(self._outcomes)):
                with self._attempt(index):
                    sound[index] = prepare(index)
            for index, prepared in sound.items():
                with self._attempt(index):
                    self._submit(index, prepared)
            for index, (handle, finish, delivery) in self._running.items():
                drive(handle)
                wait(delivery.wait)
                with self._attempt(index):
                    self._outcomes[index] = finish(delivery.result())
        except BaseException:
            self._abort()
            raise
        finally:
            _end([streamer for index, streamer in self._streamers.items() if index not in self._running])
        return self._outcomes

    @contextlib.contextmanager
    def _attempt(self, index: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._return_exceptions:
                raise
            self._outcomes[index] = error

    def _submit(self, index: int, prepared: Prepared) -> None:
        handle, finish = prepared.submit(index in self._feeds)
        self._handles.append(handle)
        if handle.get_status() is GenerationStatus.IGNORED:
            handle.result()
        self._running[index] = _Running(handle, finish, _core.Delivery(handle, self._feeds.get(index)))

    def _abort(self) -> None:
        for running in self._running.values():
            running.delivery.cancel()
        _cancel(self._handles)
        deadline = time.monotonic() + _GRACE
        for running in self._running.values():
            wait(running.delivery.wait, max(deadline - time.monotonic(), 0))


@contextlib.contextmanager
def ending_on_error(streamer: object) -> Iterator[None]:
    """A call that fails before it has begun still ends its streamers, since another thread may be waiting for that."""
    try:
        yield
    except BaseException:
        _end(_listed(streamer))
        raise


def _one_streamer_each(streamer: object, count: int, tokenizer: Tokenizer) -> dict[int, StreamerBase]:
    if streamer is None:
        return {}
    given = _listed(streamer)
    if len(given) != count:
        raise ValueError(f"streamer must be a list with one for each of the {count} inputs, not {len(given)}")
    streamers = {index: as_streamer(each, tokenizer) for index, each in enumerate(given) if each is not None}
    if len(set(map(id, streamers.values()))) < len(streamers):
        raise ValueError("one streamer cannot serve several inputs")
    return streamers


def _listed(streamer: object) -> Sequence[object]:
    return streamer if isinstance(streamer, list | tuple) else [streamer]


def _cancel(handles: Sequence[_core.GenerationHandle]) -> None:
    for handle in handles:
        handle.cancel()


def _end(streamers: Sequence[object]) -> None:
    for streamer in {id(each): each for each in streamers if isinstance(each, StreamerBase)}.values():
        with contextlib.suppress(Exception):  # the first error is the one to report
            streamer.end()
