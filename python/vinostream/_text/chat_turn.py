"""A turn of a chat that runs its tools. It needs no event loop: its consumer moves the tool loop on, step by step."""

from __future__ import annotations

import dataclasses
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._core import GenerationStatus
from .._streaming.results import GenerationResult, ToolCall
from .._streaming.stream import Stream
from .._streaming.streamers import Answer, StreamerBase, feed_for
from .config import GenerationConfig
from .messages import to_call
from .tool_loop import run_tool_loop
from .tools import Toolbox, wait_for

TextStream = Stream[str, GenerationResult]


@types.coroutine
def _consumer(task: Awaitable[str] | None) -> Generator[Awaitable[str] | None, Any, Any]:
    """Hands the consumer an async tool to wait for, or with `None` a stream to read."""
    return (yield task)


class ChatTurn:
    def __init__(self, chat: _core.Chat, config: GenerationConfig, max_rounds: int) -> None:
        self.chat, self._config, self._max_rounds = chat, config, max_rounds
        self._tools = Toolbox(config.tools or ())
        self.ended_as: GenerationStatus | None = None
        """Set if the turn was ended between two replies."""

    def steps(self) -> Coroutine[Any, Any, None]:
        return run_tool_loop(self, self._max_rounds)

    async def reply(self, tool_choice: str | None) -> list[ToolCall]:
        config = self._config.replace(tool_choice=tool_choice, continue_final_message=False) if tool_choice else None
        result = await self._reply(config)
        calls = result.tool_calls if result.status is GenerationStatus.FINISHED else []
        return [call for call in calls if call.name in self._tools.functions]

    async def answer(self, calls: Sequence[ToolCall]) -> bool:
        """The turn does not go on while a call is left for the caller to answer."""
        for call in calls:
            if self.ended_as is not None:
                return False
            outcome = self._tools.start(call)
            result = outcome if isinstance(outcome, str) else await _consumer(outcome)
            if any(pending.id == call.id for pending in self.chat.pending_calls()):
                self.chat.add_result(to_call(call), result.encode())
        return not self.chat.pending_calls()

    async def _reply(self, config: GenerationConfig | None) -> GenerationResult:
        """Without a config, the first."""
        raise NotImplementedError

    def _joined(self, replies: list[GenerationResult]) -> GenerationResult:
        """The text runs through all the replies, as it was delivered. The calls are those of the last."""
        outputs = [reply.sequences[0] for reply in replies]
        joined = {}
        for name in "text", "tokens", "log_probs", "top_log_probs", "score", "reasoning", "num_reasoning_tokens":
            joined[name] = getattr(outputs[0], name)
            for output in outputs[1:]:
                joined[name] = joined[name] + getattr(output, name)
        last = replies[-1]
        sequences = [dataclasses.replace(outputs[-1], **joined), *last.sequences[1:]]
        return GenerationResult(sequences, self.ended_as or last.status, last.perf_metrics)


class BlockingTurn(ChatTurn):
    def run(self, generate: Callable[[GenerationConfig | None], GenerationResult]) -> GenerationResult:
        self._generate = generate
        self._replies: list[GenerationResult] = []
        _advance(self.steps())
        return self._joined(self._replies)

    async def _reply(self, config: GenerationConfig | None) -> GenerationResult:
        self._replies.append(self._generate(config))
        return self._replies[-1]


class StreamedTurn(ChatTurn):
    def open(self, first: TextStream, resume: Callable[[GenerationConfig], TextStream]) -> None:
        self.streams, self._resume = [first], resume
        self._lock = threading.RLock()

    def end(self, status: GenerationStatus) -> None:
        with self._lock:
            if self.ended_as is not None:
                return
            current = self.streams[-1]
            (current.stop if status is GenerationStatus.STOP else current.cancel)()
            if current._core.handle.get_status() is GenerationStatus.FAILED:
                return
            if current.result().status is GenerationStatus.FINISHED:  # too late for the reply, but not for its calls
                self.ended_as = status
                if status is GenerationStatus.CANCEL:
                    self.chat.drop_turn()

    def result(self) -> GenerationResult:
        return self._joined([stream.result() for stream in self.streams])

    async def _reply(self, config: GenerationConfig | None) -> GenerationResult:
        if config is not None:
            with self._lock:
                if self.ended_as is None:
                    self.streams.append(self._resume(config))
            await _consumer(None)
        return self.streams[-1].result()


def _advance(steps: Coroutine[Any, Any, None]) -> bool:
    """To the next stream, and says whether there is one."""
    try:
        task = steps.send(None)
        while task is not None:
            task = steps.send(wait_for(task))
    except StopIteration:
        return False
    return True


async def _advance_async(steps: Coroutine[Any, Any, None]) -> bool:
    try:
        task = steps.send(None)
        while task is not None:
            task = steps.send(await task)
    except StopIteration:
        return False
    return True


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


class ToolStream(TextStream):
    """Functions run while the consumer waits for a piece or the result, so none runs after it has stopped."""

    def __init__(self, turn: StreamedTurn) -> None:
        self._turn, self._read = turn, 0
        self._steps: Coroutine[Any, Any, None] | None = None
        self._is_over = False
        self._unwatch = lambda: None

    def __next__(self) -> str:
        while (piece := next(self._reading(), None)) is None:
            if self._has_read_all() and not self._next_round():
                raise StopIteration
            self._read = min(self._read + 1, len(self._turn.streams) - 1)
        return piece

    async def __anext__(self) -> str:
        while (piece := await anext(self._reading(), None)) is None:
            if self._has_read_all() and not await self._next_round_async():
                raise StopAsyncIteration
            self._read = min(self._read + 1, len(self._turn.streams) - 1)
        return piece

    def stop(self) -> None:
        if not self._is_over:
            self._turn.end(GenerationStatus.STOP)

    def cancel(self) -> None:
        if not self._is_over:
            self._turn.end(GenerationStatus.CANCEL)

    def result(self) -> GenerationResult:
        while self._next_round():
            pass
        return self._turn.result()

    def _reading(self) -> TextStream:
        self._turn.streams[self._read].stop_on_interrupt = self.stop_on_interrupt
        return self._turn.streams[self._read]

    def _has_read_all(self) -> bool:
        return self._read + 1 == len(self._turn.streams)

    def _next_round(self) -> bool:
        if self._is_over:
            return False
        self._steps, goes_on = self._steps or self._turn.steps(), False
        try:
            goes_on = bool(self._wait(partial(_advance, self._steps)))
        finally:
            self._is_over = not goes_on  # also if the next reply is refused
        return goes_on

    async def _next_round_async(self) -> bool:
        if self._is_over:
            return False
        self._steps, goes_on = self._steps or self._turn.steps(), False
        try:
            goes_on = await _advance_async(self._steps)
        except BaseException as error:
            if not isinstance(error, Exception):
                self.cancel()
            raise
        finally:
            self._is_over = not goes_on
        return goes_on
