"""The caller's end of a request."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Generator
from typing import Any, Generic, TypeVar

from .. import _core
from .._core import GenerationStatus, RequestStatus
from .results import GenerationOutput
from .waiting import woken

Result = TypeVar("Result")


class GenerationHandle(Generic[Result]):
    """A request that runs in the background. Await it for its result, or `async for` over what `read` would give.

    Dropping the last reference cancels the request. So do Ctrl-C in a call that waits, and cancelling a task that does.
    """

    def __init__(
        self,
        core: _core.GenerationHandle,
        finish: Callable[[Any], Result],
        pipeline: object,
        convert_item: Callable[[Any], Any] = GenerationOutput._from_core,
    ) -> None:
        self._core = core
        self._convert_item = convert_item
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
        return self.get_status() is not GenerationStatus.RUNNING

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
        return self._outputs(self._wait(self._core.read, timeout))

    def read_all(self) -> list[GenerationOutput]:
        """Waits for the end and gives all that is unread."""
        return self._outputs(self._wait(self._core.read_all))

    def result(self, timeout: float | None = None) -> Result:
        """Waits for the end. Raises `TimeoutError`, `ValueError` if the request was IGNORED, or why it FAILED."""
        return self._finish(self._wait(self._core.result, timeout))

    def __await__(self) -> Generator[Any, None, Result]:
        if not self.is_finished():
            yield from woken(self._core.wake_at_end, on_cancel=self.cancel).__await__()
        return self.result()

    async def __aiter__(self) -> AsyncIterator[list[GenerationOutput]]:
        while not self.is_finished() or self.can_read():
            if outputs := self._outputs(self._core.poll()):
                yield outputs
            else:
                await woken(self._core.wake_when_readable, on_cancel=self.cancel)

    def __repr__(self) -> str:
        return f"<GenerationHandle {self.get_status().name}, {self.request_status.name}>"

    def _wait(self, call: Callable[..., Any], *timeout: float | None) -> Any:
        try:
            return call(*timeout)
        except KeyboardInterrupt:
            self.cancel()
            raise

    def _outputs(self, outputs: list[_core.GenerationOutput]) -> list[GenerationOutput]:
        return [self._convert_item(output) for output in outputs]
