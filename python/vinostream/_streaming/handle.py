"""The caller's end of a request: handles and streams."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Generator
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from .. import _core
from .._core import GenerationStatus, RequestStatus
from .results import GenerationOutput
from .waiting import wait, woken

if TYPE_CHECKING:
    import asyncio

Item = TypeVar("Item")
Result = TypeVar("Result")


class GenerationHandle(Generic[Result]):
    """A request that runs in the background. Await it for its result, or `async for` over what `read` would give.

    Dropping the last reference cancels the request. So do Ctrl-C in a call that waits, and cancelling a task that does.
    """

    def __init__(
        self, core: _core.GenerationHandle, finish: Callable[[_core.GenerationResult], Result], pipeline: object
    ) -> None:
        self._core = core
        self._finish = finish
        self._pipeline = pipeline  # keeps the engine alive

    def __del__(self) -> None:
        self._core.cancel()

    def get_status(self) -> GenerationStatus:
        return self._core.get_status()

    @property
    def request_status(self) -> RequestStatus:
        return self._core.request_status()

    def is_finished(self) -> bool:
        """Whether the request has ended, in whatever way."""
        return self._core.is_finished()

    def is_stopped(self) -> bool:
        return self.get_status() is GenerationStatus.STOP

    def is_cancelled(self) -> bool:
        return self.get_status() is GenerationStatus.CANCEL

    def stop(self) -> None:
        """Ends the request at once, unless it has ended. What was made before stays readable."""
        self._core.stop()

    def cancel(self) -> None:
        self._core.cancel()

    def can_read(self) -> bool:
        return self._core.can_read()

    def read(self, timeout: float | None = None) -> list[GenerationOutput]:
        """Waits for something new, and gives one entry for each sequence that has some.

        An empty list means that the request has ended and all is read. Raises `TimeoutError`.
        """
        while True:  # again only if another thread read first
            self._wait(self._core.wait_readable, timeout)
            ended = self.is_finished()
            if (outputs := self._read_now()) or ended:
                return outputs

    def read_all(self) -> list[GenerationOutput]:
        """Waits for the end and gives all that is unread."""
        self._wait(self._core.wait, None)
        return self._read_now()

    def result(self, timeout: float | None = None) -> Result:
        """Waits for the end. Raises `TimeoutError`, `ValueError` if the request was IGNORED, or why it FAILED."""
        self._wait(self._core.wait, timeout)
        return self._finish(self._core.result())

    def __await__(self) -> Generator[Any, None, Result]:
        if not self.is_finished():
            yield from self._sleep(self._core.wake_at_end).__await__()
        return self.result()

    async def __aiter__(self) -> AsyncIterator[list[GenerationOutput]]:
        while not self.is_finished() or self.can_read():
            if outputs := self._read_now():
                yield outputs
            else:
                await self._sleep(self._core.wake_when_readable)

    def __repr__(self) -> str:
        return f"<GenerationHandle {self.get_status().name}, {self.request_status.name}>"

    def _read_now(self) -> list[GenerationOutput]:
        return [GenerationOutput._from_core(output) for output in self._core.read()]

    def _wait(self, done_within: Callable[[float | None], bool], timeout: float | None) -> None:
        try:
            in_time = wait(done_within, timeout)
        except KeyboardInterrupt:
            self.cancel()
            raise
        if not in_time:
            raise TimeoutError(f"the request gave nothing within {timeout} s")

    async def _sleep(self, arrange: Callable[[_core.Waker, int], None]) -> None:
        try:
            await woken(arrange)
        except BaseException:
            self.cancel()
            raise


class CoreStream(Protocol):
    """A bound `vinostream::Stream`."""

    @property
    def handle(self) -> _core.GenerationHandle: ...
    def poll(self) -> Any: ...
    def is_exhausted(self) -> bool: ...
    def stop(self) -> None: ...
    def cancel(self) -> None: ...
    def result(self) -> Any: ...


class Stream(Generic[Item, Result]):
    """A reply to iterate over, with `for` or `async for`. The engine runs ahead of it.

    Closing it, dropping it, Ctrl-C while it waits and cancelling its task all cancel the request.
    """

    stop_on_interrupt = False
    """Makes Ctrl-C while it waits a `stop()`, which keeps the turn of a chat."""

    def __init__(
        self, core: CoreStream, convert_item: Callable[[Any], Item], convert_result: Callable[[Any], Result]
    ) -> None:
        self._core = core
        self._handle = core.handle
        self._convert_item = convert_item
        self._convert_result = convert_result
        self._ending = threading.RLock()
        self._on_end: list[Callable[[Any], object]] = []

    def __del__(self) -> None:
        with contextlib.suppress(_core.Error):  # in a child of fork there is nothing to cancel
            self.cancel()

    def __iter__(self) -> Stream[Item, Result]:
        return self

    def __next__(self) -> Item:
        try:
            while (item := self._poll()) is None:
                if self._core.is_exhausted():
                    raise StopIteration
                wait(self._handle.wait_readable)
        except KeyboardInterrupt:
            self._interrupt()
            raise
        return item

    def __aiter__(self) -> Stream[Item, Result]:
        import asyncio

        # A task that is cancelled in the body of its loop leaves this stream alive, in the traceback.
        stream = weakref.ref(self)

        def on_done(task: asyncio.Task[Any]) -> None:
            if task.cancelled() and (alive := stream()):
                alive.cancel()

        if (task := asyncio.current_task()) and not self._core.is_exhausted():
            task.add_done_callback(on_done)
            self._on_end.append(lambda _: task.remove_done_callback(on_done))
        return self

    async def __anext__(self) -> Item:
        while (item := self._poll()) is None:
            if self._core.is_exhausted():
                raise StopAsyncIteration
            try:
                await woken(self._handle.wake_when_readable)
            except BaseException:
                self.cancel()
                raise
        return item

    def stop(self) -> None:
        """Ends the result with the last item that was yielded, even if the engine has finished."""
        self._core.stop()
        self._announce_end()

    def cancel(self) -> None:
        """Like `stop`, but a chat drops the turn."""
        self._core.cancel()
        self._announce_end()

    def close(self) -> None:
        self.cancel()

    async def aclose(self) -> None:
        self.cancel()

    def __enter__(self) -> Stream[Item, Result]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def result(self) -> Result:
        """Waits for the end of the request. Items that were not yielded yet can still be had."""
        try:
            wait(self._handle.wait)
        except KeyboardInterrupt:
            self._interrupt()
            raise
        self._announce_end()
        return self._convert_result(self._core.result())

    def _poll(self) -> Item | None:
        try:
            item = self._core.poll()
        finally:
            if self._core.is_exhausted():
                self._announce_end()
        return None if item is None else self._convert_item(item)

    def _interrupt(self) -> None:
        if self.stop_on_interrupt:
            self.stop()
        else:
            self.cancel()

    def _announce_end(self) -> None:
        """Gives the core's result, or `None` if the request failed, to those who asked."""
        with self._ending:
            while self._on_end:
                result = None
                with contextlib.suppress(Exception):  # whoever reads the stream gets it
                    result = self._core.result()
                self._on_end.pop()(result)
