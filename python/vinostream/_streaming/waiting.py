"""Waiting for C++: on a thread that must see Ctrl-C, and in an asyncio loop."""

from __future__ import annotations

import itertools
import math
import threading
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from .. import _core

if TYPE_CHECKING:
    import asyncio

_SPELL = 0.05  # seconds; each wake-up takes a core from the model for a moment


def wait(done_within: Callable[[float | None], bool], timeout: float | None = None) -> bool:
    """Waits by a function that blocks in C++, and says whether that was done in time."""
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout must be 0 or more, not {timeout}")
    if threading.current_thread() is not threading.main_thread():
        return done_within(timeout)
    # Python runs signal handlers only on this thread, and only between calls.
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while not done_within(min(_SPELL, max(deadline - time.monotonic(), 0))):
        if time.monotonic() >= deadline:
            return False
    return True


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


async def woken(arrange: Callable[[_core.Waker, int], None]) -> None:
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
    finally:
        del waiters.futures[waiter]
