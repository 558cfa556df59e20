"""A turn of a chat that runs its tools: a reply, the results of its calls, the next reply, and so on."""

from __future__ import annotations

import collections
import dataclasses
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .. import _core
from .._core import GenerationStatus
from .._streaming.results import GenerationResult, ToolCall
from .._streaming.stream import Stream
from .._streaming.streamers import Answer, StreamerBase, feed_for
from .config import GenerationConfig
from .messages import to_call
from .tools import Toolbox

if TYPE_CHECKING:
    from .llm import ChatPipeline


class ToolLoop:
    def __init__(self, pipeline: ChatPipeline, chat: _core.Chat, config: GenerationConfig, max_rounds: int) -> None:
        self._pipeline, self._chat, self._config, self._max_rounds = pipeline, chat, config, max_rounds
        self.tools = Toolbox(config.tools or ())
        self.replies: list[GenerationResult] = []
        self.ended_as: GenerationStatus | None = None
        """Set if the turn was ended between two replies."""

    def calls_to_run(self) -> Iterator[ToolCall]:
        last = self.replies[-1]
        for call in last.tool_calls if last.status is GenerationStatus.FINISHED else ():
            if self.ended_as is None and call.name in self.tools.functions and len(self.replies) <= self._max_rounds:
                yield call

    def add_result(self, call: ToolCall, result: str) -> None:
        if self.ended_as is not GenerationStatus.CANCEL and any(c.id == call.id for c in self._chat.pending_calls()):
            self._chat.add_result(to_call(call), result.encode())

    def goes_on(self) -> bool:
        """Not while a call is left for the caller to answer."""
        return any(self.calls_to_run()) and not self._chat.pending_calls()

    def resume(self, streamer: StreamerBase | None) -> GenerationResult:
        feed = streamer and self._pipeline._core_streamer(streamer)
        return self._pipeline._result_converter(self._config)(self._chat.resume(self._next_config(), feed))

    def resume_stream(self) -> Stream[str, GenerationResult]:
        core = self._chat.resume_stream(self._next_config())
        return Stream(core, lambda piece: piece, self._pipeline._result_converter(self._config))

    def result(self) -> GenerationResult:
        """The text runs through all the replies, as it was delivered. The calls are those of the last."""
        outputs = [reply.sequences[0] for reply in self.replies]
        joined = {}
        for name in "text", "tokens", "log_probs", "top_log_probs", "score", "reasoning", "num_reasoning_tokens":
            joined[name] = getattr(outputs[0], name)
            for output in outputs[1:]:
                joined[name] = joined[name] + getattr(output, name)
        last = self.replies[-1]
        sequences = [dataclasses.replace(outputs[-1], **joined), *last.sequences[1:]]
        return GenerationResult(sequences, self.ended_as or last.status, last.perf_metrics)

    def _next_config(self) -> _core.GenerationConfig:
        choice = "auto" if len(self.replies) < self._max_rounds else "none"
        return self._config.replace(tool_choice=choice, continue_final_message=False)._to_core()


class OneRound(StreamerBase):
    """Stands in for a streamer during one reply, since its `end` is for the whole turn."""

    def __init__(self, streamer: StreamerBase) -> None:
        self._feed = feed_for(streamer)
        self._text_core: Any = getattr(streamer, "_text_core", None)

    def put(self, token: int | list[int]) -> Answer:
        return self._feed.put(token)

    def end(self) -> None:
        if self._text_core:
            self._text_core.end()


class ToolStream(Stream[str, GenerationResult]):
    """Functions run while the consumer waits for a piece or the result, so none runs after it has stopped."""

    def __init__(self, loop: ToolLoop, first: Stream[str, GenerationResult]) -> None:
        self._loop, self._unread = loop, collections.deque([first])
        self._lock = threading.RLock()
        self._is_between = self._is_over = False
        self._unwatch = lambda: None

    def __next__(self) -> str:
        while (piece := next(self._reading(), None)) is None:
            if len(self._unread) == 1 and not self._run_round():
                raise StopIteration
            self._unread.popleft()
        return piece

    async def __anext__(self) -> str:
        while (piece := await anext(self._reading(), None)) is None:
            if len(self._unread) == 1:
                try:
                    for call in self._end_round():
                        self._loop.add_result(call, await self._loop.tools.run_async(call))
                except BaseException:
                    self.cancel()
                    raise
                if not self._start_round():
                    raise StopAsyncIteration
            self._unread.popleft()
        return piece

    def stop(self) -> None:
        self._end(GenerationStatus.STOP)

    def cancel(self) -> None:
        self._end(GenerationStatus.CANCEL)

    def result(self) -> GenerationResult:
        while self._run_round():
            pass
        return self._loop.result()

    def _reading(self) -> Stream[str, GenerationResult]:
        self._unread[0].stop_on_interrupt = self.stop_on_interrupt
        return self._unread[0]

    def _run_round(self) -> bool:
        for call in self._end_round():
            self._loop.add_result(call, self._wait(lambda: self._loop.tools.run(call)))  # noqa: B023
        return self._start_round()

    def _end_round(self) -> Iterator[ToolCall]:
        if self._is_over:
            return
        reply = self._unread[-1].result()
        with self._lock:
            if not self._is_between:
                self._loop.replies.append(reply)
            self._is_between = True
        yield from self._loop.calls_to_run()

    def _start_round(self) -> bool:
        with self._lock:
            is_over, self._is_over = self._is_over, True  # also if the next reply is refused
            if not is_over and self._loop.goes_on():
                self._unread.append(self._loop.resume_stream())
                self._is_between = self._is_over = False
            return not self._is_over

    def _end(self, status: GenerationStatus) -> None:
        with self._lock:
            if self._is_over or self._loop.ended_as is not None:
                return
            current = self._unread[-1]
            (current.stop if status is GenerationStatus.STOP else current.cancel)()
            if current._core.handle.get_status() is GenerationStatus.FAILED:
                return
            if current.result().status is GenerationStatus.FINISHED:  # too late for the reply, but not for its calls
                self._loop.ended_as = status
                if status is GenerationStatus.CANCEL:
                    self._loop._chat.drop_turn()
