"""Streamers: the user's code that takes a reply as it is made."""

from __future__ import annotations

import atexit
import contextlib
import inspect
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from .. import _core
from .._core import StreamingStatus
from .._options import warn
from .._text.tokenizer import Tokenizer

Answer: TypeAlias = "StreamingStatus | bool | None"
Streamer: TypeAlias = "StreamerBase | Callable[[Any], object]"


class StreamerBase:
    """Takes a reply's tokens as they are made, on a thread of its own. Override `put`, or `write` in its place."""

    _streaming_status = StreamingStatus.RUNNING

    def put(self, token: int | list[int]) -> Answer:
        """Takes the token of one step, or a list if it made several. `True` answers STOP; `None` and `False` go on."""
        return self.write(token)

    def write(self, token: int | list[int]) -> Answer:
        """OpenVINO GenAI's name for `put`."""
        raise NotImplementedError("a streamer must override put or write")

    def end(self) -> None:
        """Called exactly once, however the request ends."""

    def get_streaming_status(self) -> StreamingStatus:
        """The last answer."""
        return self._streaming_status


class ChunkStreamerBase(StreamerBase):
    """Deprecated: Whisper's streamer in earlier releases of OpenVINO GenAI. Lists go to `put_chunk`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> ChunkStreamerBase:
        _warn_of_chunk_streamer()
        return super().__new__(cls)

    def put_chunk(self, tokens: list[int]) -> Answer:
        raise NotImplementedError("a ChunkStreamerBase must override put_chunk")


def _warn_of_chunk_streamer() -> None:
    warn("ChunkStreamerBase is deprecated: derive from StreamerBase, whose put takes lists too", DeprecationWarning)


class TextStreamer(StreamerBase):
    """Turns tokens into pieces of text for `callback`, which answers as `put` does. It can be used again."""

    def __init__(self, tokenizer: Tokenizer, callback: Callable[[str], object]) -> None:
        if not isinstance(tokenizer, Tokenizer):
            raise TypeError(f"tokenizer must be a vinostream.Tokenizer, not {type(tokenizer).__name__}")
        if not callable(callback):
            raise TypeError(f"callback must be a function of a piece of text, not {type(callback).__name__}")
        _refuse_async(callback)
        self.__callback = callback
        this = weakref.proxy(self)  # the collector could not see a cycle through C++
        self._text_core = _core.TextStreamer(tokenizer._core, lambda piece: this.__deliver(piece))

    def write(self, token: int | list[int]) -> StreamingStatus:
        self._streaming_status = self._text_core.put(list(token) if isinstance(token, Iterable) else [token])
        return self._streaming_status

    def end(self) -> None:
        """Delivers what was withheld, unless the callback has answered STOP or CANCEL."""
        self._text_core.end()

    def __deliver(self, piece: str) -> StreamingStatus:
        self._streaming_status = _status_of(self.__callback(piece))
        return self._streaming_status


class ThreadedStreamerWrapper:
    """Feeds a streamer from a thread of its own, so that whoever makes the tokens never waits for it."""

    def __init__(self, streamer: StreamerBase) -> None:
        if not isinstance(streamer, StreamerBase):
            raise TypeError(f"streamer must be a StreamerBase, such as a TextStreamer, not {type(streamer).__name__}")
        self._core = _core.ThreadedStreamerWrapper(to_core(streamer))

    def start(self) -> None:
        self._core.start()

    def put(self, token: int | list[int]) -> StreamingStatus:
        """Queues the tokens and gives the streamer's latest answer, which may be to earlier ones."""
        return self._core.put(token)

    def end(self) -> None:
        """Waits until the streamer has had all that is queued, and its `end`. Raises what the streamer raised."""
        self._core.start()
        self._core.close()
        try:
            self._core.wait(None)
        except KeyboardInterrupt:
            self._core.cancel()
            raise
        self._core.end()

    def get_status(self) -> StreamingStatus:
        return self._core.get_status()


def one_streamer_each(
    streamer: object, count: int, wrap: Callable[[Callable[[Any], object]], StreamerBase]
) -> list[StreamerBase | None]:
    """`wrap` makes a streamer of a function."""
    given = [None] * count if streamer is None else _listed(streamer)
    if len(given) != count:
        raise ValueError(f"streamer must be a list with one for each of the {count} inputs, not {len(given)}")
    streamers = [None if each is None else _as_streamer(each, wrap) for each in given]
    if len({id(each) for each in streamers if each is not None}) + streamers.count(None) < count:
        raise ValueError("one streamer cannot serve several inputs")
    return streamers


@contextlib.contextmanager
def ending_on_error(streamer: object) -> Iterator[None]:
    """A call that fails before it has begun still ends its streamers, since another thread may be waiting for that."""
    try:
        yield
    except BaseException:
        end_streamers(_listed(streamer))
        raise


def end_streamers(streamers: Iterable[object]) -> None:
    for streamer in {id(each): each for each in streamers if isinstance(each, StreamerBase)}.values():
        with contextlib.suppress(Exception):  # the first error is the one to report
            streamer.end()


def _listed(streamer: object) -> Sequence[object]:
    return streamer if isinstance(streamer, list | tuple) else [streamer]


def _as_streamer(streamer: object, wrap: Callable[[Callable[[Any], object]], StreamerBase]) -> StreamerBase:
    if isinstance(streamer, StreamerBase):
        return streamer
    if callable(streamer) and not isinstance(streamer, type):
        _refuse_async(streamer)
        return wrap(streamer)
    raise TypeError(f"streamer must be a function or a StreamerBase object, not {streamer!r}")


def to_core(streamer: StreamerBase) -> _core.Streamer:
    feed = feed_for(streamer)
    return _core.Streamer(feed.put, feed.end, getattr(streamer, "_text_core", None))


def feed_for(streamer: StreamerBase) -> _Feed:
    """Checks a streamer, and makes it ready for one reply."""
    if isinstance(streamer, ChunkStreamerBase):
        _warn_of_chunk_streamer()
    elif streamer.put == StreamerBase.put.__get__(streamer) and streamer.write == StreamerBase.write.__get__(streamer):
        raise TypeError(f"{type(streamer).__name__} must override put or write")
    for method in (streamer.put, streamer.write, streamer.end):
        _refuse_async(method)
    streamer._streaming_status = StreamingStatus.RUNNING
    return _Feed(streamer)


class _Feed:
    """The calls that C++ makes to a streamer."""

    def __init__(self, streamer: StreamerBase) -> None:
        self.streamer = streamer
        self.busy = threading.Lock()
        self.muted = False
        _feeds.add(weakref.ref(self, _feeds.discard))

    def put(self, token: int | list[int]) -> StreamingStatus:
        streamer = self.streamer
        put: Callable[[Any], object] = streamer.put
        if isinstance(token, list) and isinstance(streamer, ChunkStreamerBase):
            put = streamer.put_chunk
        streamer._streaming_status = _status_of(self._call(put, token))
        return streamer._streaming_status

    def end(self) -> None:
        self._call(self.streamer.end)

    def _call(self, method: Callable[..., object], *arguments: object) -> object:
        with self.busy:
            return None if self.muted else method(*arguments)


_feeds: set[weakref.ref[_Feed]] = set()


@atexit.register
def _mute_feeds() -> None:
    """Python aborts if it exits while another thread is in `print`, so streamers that are still open fall silent."""
    deadline = time.monotonic() + 0.2
    feeds = [feed for reference in _feeds.copy() if (feed := reference())]
    for feed in feeds:
        feed.muted = True
    for feed in feeds:
        if feed.busy.acquire(timeout=max(deadline - time.monotonic(), 0)):
            feed.busy.release()


_ASYNC = "a streamer cannot be async: use `async for piece in pipeline.stream(...)`"


def _refuse_async(function: object) -> None:
    for candidate in (function, type(function).__call__):
        if inspect.iscoroutinefunction(candidate) or inspect.isasyncgenfunction(candidate):
            raise TypeError(_ASYNC)


def _status_of(answer: object) -> StreamingStatus:
    """Goes by type, so that a function such as `sys.stdout.write` can return 1 and not mean STOP."""
    if isinstance(answer, StreamingStatus):
        return answer
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError(_ASYNC)
    return StreamingStatus.STOP if answer is True else StreamingStatus.RUNNING
