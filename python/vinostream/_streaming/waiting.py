"""Waiting for C++ in an asyncio loop."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from .. import _core

if TYPE_CHECKING:
    import asyncio


class _Waiters:
    """The futures of one event loop that wait for C++. They share one file descriptor."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.waker = _core.Waker()
        self.futures: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.waker.fileno(), self._resolve)

    def _resolve(self) -> None:
        for waiter in self.waker.take():
            future = self.futures.get(waiter)
            if future is not None and not future.done():
                future.set_result(None)


_loops: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Waiters] = weakref.WeakKeyDictionary()
_waiter_ids = itertools.count()


async def woken(arrange: Callable[[_core.Waker, int], None], on_cancel: Callable[[], None] = lambda: None) -> None:
    """Sleeps until C++ calls `waker.wake(waiter)`, which `arrange(waker, waiter)` has told it to do."""
    import asyncio

    loop = asyncio.get_running_loop()
    if loop not in _loops:
        _loops[loop] = _Waiters(loop)
    waiters, waiter = _loops[loop], next(_waiter_ids)
    waiters.futures[waiter] = loop.create_future()
    try:
        arrange(waiters.waker, waiter)
        await waiters.futures[waiter]
    except BaseException:
        on_cancel()
        raise
    finally:
        del waiters.futures[waiter]
