"""A stream and a handle over a `Merge`. They keep the promises of those over a request in the engine."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Generator
from typing import Any

from .._core import GenerationFinishReason, GenerationStatus, RequestStatus
from .._streaming.handle import GenerationHandle
from .._streaming.results import GenerationOutput
from .._streaming.stream import Stream
from .._transcript.transcript import Segment, Transcript
from .merge import Merge


class _Reader:
    def __init__(self, merge: Merge) -> None:
        self._merge = merge
        self._taken = 0

    def __del__(self) -> None:
        self._merge.end(GenerationStatus.CANCEL)

    def _has_ended(self) -> bool:
        return self._merge.has_ended

    def _has_news(self) -> bool:
        return self._merge.has_ended or self._taken < len(self._merge.segments)

    def _block(self, until: Callable[[], bool], interrupt: Callable[[], None], timeout: float | None = None) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be 0 or more, not {timeout}")
        try:
            with self._merge.changed:
                in_time = self._merge.changed.wait_for(until, timeout and min(timeout, threading.TIMEOUT_MAX))
        except KeyboardInterrupt:
            interrupt()
            raise
        if not in_time:
            raise TimeoutError(f"the request gave nothing within {timeout} s")

    async def _suspend(self, until: Callable[[], bool], cancel: Callable[[], None]) -> None:
        import asyncio

        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop was closed
                loop.call_soon_threadsafe(changed.set)

        self._merge.listeners.add(wake)
        try:
            while not until():
                await changed.wait()
                changed.clear()
        except BaseException:
            cancel()
            raise
        finally:
            self._merge.listeners.discard(wake)


class MergedStream(_Reader, Stream[Segment, Transcript]):
    _exhausted = False
    _settled: tuple[int, GenerationStatus] | None = None
    """How many segments the result has, and its status."""

    def __next__(self) -> Segment:
        self._block(self._has_news, self._interrupt)
        self._merge.report_warnings()
        return self._next()

    def _next(self) -> Segment:
        with self._merge.changed:  # or another thread could take the news first
            self._block(self._has_news, self._interrupt)
            return self._take(StopIteration)

    def __aiter__(self) -> MergedStream:
        import asyncio

        # A task that is cancelled in the body of its loop leaves this stream alive, in the traceback.
        stream = weakref.ref(self)

        def on_done(task: asyncio.Task[Any]) -> None:
            if task.cancelled() and (alive := stream()):
                alive.cancel()

        if task := asyncio.current_task():
            task.add_done_callback(on_done)
            task_of_loop = weakref.ref(task)  # whose frames hold this stream
            weakref.finalize(self, lambda: (alive := task_of_loop()) and alive.remove_done_callback(on_done))
        return self

    async def __anext__(self) -> Segment:
        await self._suspend(self._has_news, self.cancel)
        self._merge.report_warnings()
        return self._take(StopAsyncIteration)

    def stop(self) -> None:
        self._cut(GenerationStatus.STOP)

    def cancel(self) -> None:
        self._cut(GenerationStatus.CANCEL)

    def result(self) -> Transcript:
        self._block(self._has_ended, self._interrupt)
        count, status = self._settle(len(self._merge.segments), self._merge.status)
        return self._merge.transcript(self._merge.segments[:count], status)

    def _interrupt(self) -> None:
        self._cut(GenerationStatus.STOP if self.stop_on_interrupt else GenerationStatus.CANCEL)

    def _take(self, end: type[Exception]) -> Segment:
        with self._merge.changed:
            if not self._exhausted:
                if self._taken < len(self._merge.segments):
                    self._taken += 1
                    return self._merge.segments[self._taken - 1]
                self._exhausted = True
                self._settle(self._taken, self._merge.status)
                self._merge.raise_failure()
        raise end

    def _cut(self, status: GenerationStatus) -> None:
        with self._merge.changed:
            self._exhausted = True
            self._settle(self._taken, status)
        self._merge.end(status)

    def _settle(self, count: int, status: GenerationStatus) -> tuple[int, GenerationStatus]:
        with self._merge.changed:
            self._settled = self._settled or (count, status)
            return self._settled


class MergedHandle(_Reader, GenerationHandle[Transcript]):
    _has_read_end = False

    def get_status(self) -> GenerationStatus:
        return self._merge.status

    @property
    def request_status(self) -> RequestStatus:
        usual = {GenerationStatus.RUNNING: RequestStatus.RUNNING, GenerationStatus.FINISHED: RequestStatus.COMPLETED}
        return usual.get(self._merge.status, RequestStatus.ABORTED)

    def is_finished(self) -> bool:
        return self._merge.has_ended

    def stop(self) -> None:
        self._merge.end(GenerationStatus.STOP)

    def cancel(self) -> None:
        self._merge.end(GenerationStatus.CANCEL)

    def can_read(self) -> bool:
        return self._taken < len(self._merge.segments) or self._has_unread_end()

    def read(self, timeout: float | None = None) -> list[GenerationOutput]:
        with self._merge.changed:
            self._block(self._has_news, self.cancel, timeout)
            return self._read_now()

    def read_all(self) -> list[GenerationOutput]:
        self._block(self._has_ended, self.cancel)
        return self._read_now()

    def result(self, timeout: float | None = None) -> Transcript:
        self._block(self._has_ended, self.cancel, timeout)
        return self._merge.transcript(self._merge.segments, self._merge.status)

    def __await__(self) -> Generator[Any, None, Transcript]:
        yield from self._suspend(self._has_ended, self.cancel).__await__()
        return self.result()

    async def __aiter__(self) -> AsyncIterator[list[GenerationOutput]]:
        while not self.is_finished() or self.can_read():
            await self._suspend(self._has_news, self.cancel)
            if outputs := self._read_now():
                yield outputs

    def _has_unread_end(self) -> bool:
        return self._merge.status is GenerationStatus.FINISHED and not self._has_read_end

    def _read_now(self) -> list[GenerationOutput]:
        """Segments keep only the mean of their tokens' log-probabilities, so `log_probs` is empty."""
        with self._merge.changed:
            if not self.can_read():
                return []
            segments = self._merge.segments
            news, self._taken = segments[self._taken :], len(segments)
            self._has_read_end = self._merge.status is GenerationStatus.FINISHED
            score = sum(segment.avg_logprob * len(segment.tokens) for segment in segments)
            reason = GenerationFinishReason.STOP if self._has_read_end else GenerationFinishReason.NONE
        tokens = [token for segment in news for token in segment.tokens]
        return [GenerationOutput(0, tokens, "".join(segment.text for segment in news), [], [], score, reason)]
