"""A reply to iterate over."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .. import _core
from .waiting import woken

if TYPE_CHECKING:
    import asyncio

Item = TypeVar("Item")
Result = TypeVar("Result")


class Stream(Generic[Item, Result]):
    """A reply to iterate over, with `for` or `async for`. The engine runs ahead of it.

    Closing it, dropping it, Ctrl-C while it waits and cancelling its task all cancel the request.
    """

    stop_on_interrupt = False
    """Makes Ctrl-C while it waits a `stop()`, which keeps the turn of a chat."""
    _pipeline: object = None  # keeps the engine alive
    _on_end: Callable[[Any], None] | None = None

    def __init__(
        self,
        core: _core.TextStream,
        convert_item: Callable[[Any], Item | None],
        convert_result: Callable[[Any], Result],
    ) -> None:
        """`convert_item` also sees the `None` that says that there is no item."""
        self._core = core
        self._convert_item = convert_item
        self._convert_result = convert_result
        self._unwatch: Callable[[], object] = lambda: None

    def __del__(self) -> None:
        self._unwatch()
        with contextlib.suppress(_core.Error):  # in a child of fork there is nothing to cancel
            self.cancel()

    def __iter__(self) -> Stream[Item, Result]:
        return self

    def __next__(self) -> Item:
        if (item := self._convert_item(self._wait(self._core.next))) is None:
            self._report_end()
            raise StopIteration
        return item

    def __aiter__(self) -> Stream[Item, Result]:
        import asyncio

        # A task that is cancelled in the body of its loop leaves this stream alive, in the traceback.
        stream = weakref.ref(self)

        def on_done(task: asyncio.Task[Any]) -> None:
            if task.cancelled() and (alive := stream()):
                alive.cancel()

        if task := asyncio.current_task():
            task.add_done_callback(on_done)
            self._unwatch()
            self._unwatch = partial(task.remove_done_callback, on_done)
        return self

    async def __anext__(self) -> Item:
        while (item := self._convert_item(self._core.poll())) is None:
            if self._core.is_exhausted():
                self._report_end()
                raise StopAsyncIteration
            await woken(self._core.handle.wake_when_readable, on_cancel=self.cancel)
        return item

    def stop(self) -> None:
        """Ends the result with the last item that was yielded, even if the engine has finished."""
        self._core.stop()

    def cancel(self) -> None:
        """Like `stop`, but a chat drops the turn."""
        self._core.cancel()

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
        return self._convert_result(self._wait(self._core.result))

    def _report_end(self) -> None:
        on_end, self._on_end = self._on_end, None
        if on_end:
            on_end(self._core.result())

    def _wait(self, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except KeyboardInterrupt:
            (self.stop if self.stop_on_interrupt else self.cancel)()
            raise
