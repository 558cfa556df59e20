"""Work that may take long: it shares no thread with other work, and ends when nobody waits for it."""

from __future__ import annotations

import _thread
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _core

if TYPE_CHECKING:
    import asyncio

Value = TypeVar("Value")

_SLICE = 0.005  # seconds on a core
_slow_turn = threading.Lock()
_this_thread = threading.local()

# Most work is quick, and a burst of it all at once would only take the cores from the loop. So a few start at a time,
# and one that is slow gives up its place.
_STARTING, _QUICK = 2, 0.02
_places: weakref.WeakValueDictionary[int, asyncio.Semaphore] = weakref.WeakValueDictionary()  # by the loop's id


async def offload(function: Callable[..., Value], /, *arguments: Any, **keywords: Any) -> Value:
    """As `asyncio.to_thread`, but on a thread of its own, which cancelling interrupts in the library's slow calls.

    A cancelled task ends when the thread has, so whatever limits the tasks also limits the threads.
    """
    import asyncio
    import concurrent.futures

    outcome: concurrent.futures.Future[Value] = concurrent.futures.Future()
    is_abandoned = False

    def check() -> None:
        if is_abandoned:
            raise asyncio.CancelledError

    def run() -> None:
        _this_thread.is_offloaded = True
        try:
            outcome.set_result(_core.call_interruptibly(partial(function, *arguments, **keywords), check))
        except BaseException as error:
            outcome.set_exception(error)

    ended = asyncio.wrap_future(outcome)
    ended.add_done_callback(lambda _: ended.exception())  # or a failure that nobody waits for is logged
    places = _places.setdefault(id(asyncio.get_running_loop()), asyncio.Semaphore(_STARTING))
    has_started = False
    try:
        async with places:
            _thread.start_new_thread(run, ())  # `Thread.start` would hold up the loop until the thread has had a core
            has_started = True
            await asyncio.wait([ended], timeout=_QUICK)
        if not ended.done():
            await asyncio.wait([ended])
    except asyncio.CancelledError:
        is_abandoned = True
        if has_started:
            await asyncio.wait([ended])
        raise
    return ended.result()


def paced(steps: Iterable[Value], seconds: float = float("inf")) -> list[Value]:
    """The list of what `steps` makes, for Python code that may hold the GIL for long. Raises `TimeoutError`.

    When it is offloaded, all such work together leaves the GIL to the event loop for half of the time.
    """
    made: list[Value] = []
    remaining, start = iter(steps), time.thread_time()

    def run_slice() -> bool:
        end = time.thread_time() + _SLICE
        for step in remaining:
            made.append(step)
            if time.thread_time() > end:
                return False
        return True

    is_done = run_slice()
    while not is_done:
        if time.thread_time() - start > seconds:
            raise TimeoutError(f"it takes longer than the limit of {seconds:g} s")
        _core.check_interrupt()
        if not hasattr(_this_thread, "is_offloaded"):
            is_done = run_slice()
            continue
        with _slow_turn:
            time.sleep(_SLICE)
            is_done = run_slice()
        time.sleep(0)  # a lock goes to whoever asks first
    return made
