from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._streaming.results import GenerationResult, ToolCall
from .._streaming.stream import Stream
from .._streaming.streamers import Streamer, ending_on_error, one_streamer_each
from .config import GenerationConfig
from .messages import for_history, to_call
from .prompts import system_text
from .tokenizer import to_utf8
from .tool_loop import OneRound, ToolLoop, ToolStream
from .tools import Tool, Toolbox

if TYPE_CHECKING:
    from .llm import ChatPipeline


class Chat:
    """A conversation, one turn at a time.

    A turn joins the history with exactly the text that was delivered, unless it is cancelled or fails. The tools that
    are functions run on the caller's thread. After `max_tool_rounds` replies with calls, the model must use words.
    """

    def __init__(
        self,
        pipeline: ChatPipeline,
        system: str | None = None,
        tools: Sequence[Tool] | None = None,
        max_tool_rounds: int = 8,
    ) -> None:
        if not isinstance(max_tool_rounds, int) or max_tool_rounds < 1:
            raise ValueError(f"max_tool_rounds must be at least 1, not {max_tool_rounds!r}")
        self._pipeline, self._max_tool_rounds = pipeline, max_tool_rounds
        self._options = {"tools": tools} if tools else {}
        pipeline._resolve_config(None, self._options)
        self._core = pipeline._core.chat(system_text(system))
        self._tool_stream: Callable[[], ToolStream | None] = lambda: None
        # The list that the caller may change, and what C++ held when it was made.
        self._history: list[dict[str, Any]] = []
        self._origin: list[dict[str, Any]] | None = None

    @property
    def history(self) -> list[dict[str, Any]]:
        """The messages so far. Between turns you may change them, for instance to drop old ones."""
        if (settled := self._settled()) != self._origin:
            self._origin, self._history = settled, copy.deepcopy(settled)
        return self._history

    @history.setter
    def history(self, messages: list[dict[str, Any]]) -> None:
        self._origin, self._history = self._settled(), messages

    def generate(
        self,
        input: str,
        generation_config: GenerationConfig | None = None,
        streamer: Streamer | None = None,
        **options: Any,
    ) -> GenerationResult:
        with ending_on_error(streamer):
            options = self._begin_turn(input, options)
            loop = self._tool_loop(generation_config, options)

        def first(streamer: object) -> GenerationResult:
            reply: GenerationResult = self._pipeline._generate(
                self._core, input, generation_config, streamer, False, options
            )
            return reply

        return self._run(loop, first, streamer) if loop else first(streamer)

    def stream(
        self, input: str, generation_config: GenerationConfig | None = None, **options: Any
    ) -> Stream[str, GenerationResult]:
        """The turn is open until the stream is read to its end, stopped, cancelled or dropped."""
        options = self._begin_turn(input, options)
        loop = self._tool_loop(generation_config, options)
        stream = self._pipeline._stream(self._core, input, generation_config, options)
        if loop:
            stream = ToolStream(loop, stream)
            self._tool_stream = weakref.ref(stream)
        return stream

    def add_result(self, call: ToolCall, result: str) -> None:
        """Answers a call of a tool that is no function. The next turn drops the calls that have no result."""
        self._send_edits()
        self._core.add_result(to_call(call), to_utf8(result))

    def resume(
        self, generation_config: GenerationConfig | None = None, streamer: Streamer | None = None, **options: Any
    ) -> GenerationResult:
        """Goes on with the last turn, once its calls have their results or with `continue_final_message`."""
        pipeline = self._pipeline
        with ending_on_error(streamer):
            self._send_edits()
            config = pipeline._resolve_config(generation_config, self._options | options)

        def first(streamer: Any) -> GenerationResult:
            reply = self._core.resume(config._to_core(), streamer and pipeline._core_streamer(streamer))
            return pipeline._result_converter(config)(reply)

        return self._run(ToolLoop(pipeline, self._core, config, self._max_tool_rounds), first, streamer)

    def keep(self, text: str) -> None:
        """Cuts the reply of the last turn to `text`, the start of it that the listener really got.

        An open stream is stopped first, and a turn that was cancelled or dropped joins the history after all.
        """
        if stream := self._tool_stream():
            stream.stop()
        self._send_edits()
        self._core.keep(to_utf8(text))

    def _begin_turn(self, text: object, options: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(text, str):
            raise ValueError(f"a turn of a chat is one str, not a {type(text).__name__}")
        self._send_edits()
        return self._options | options

    def _tool_loop(self, config: Any, options: dict[str, Any]) -> ToolLoop | None:
        """None if there is no function to run."""
        tools = options.get("tools", getattr(config or self._pipeline._config, "tools", None))
        if not tools or not Toolbox(tools).functions:
            return None
        resolved = self._pipeline._resolve_config(config, self._pipeline._split_options(options)[0])
        return ToolLoop(self._pipeline, self._core, resolved, self._max_tool_rounds)

    def _run(self, loop: ToolLoop, first: Callable[[Any], GenerationResult], given: object) -> GenerationResult:
        with ending_on_error(given):
            (streamer,) = one_streamer_each(given, 1, self._pipeline._function_streamer)
            round_ = first
            while True:
                loop.replies.append(round_(streamer and OneRound(streamer)))
                for call in loop.calls_to_run():
                    loop.add_result(call, loop.tools.run(call))
                if not loop.goes_on():
                    break
                round_ = loop.resume
        if streamer:
            streamer.end()
        return loop.result()

    def _settled(self) -> list[dict[str, Any]]:
        return [for_history(message) for message in self._core.history()]

    def _send_edits(self) -> None:
        if self._origin is not None and (history := self.history) != self._origin:
            self._core.set_history(self._pipeline._messages(history) if history else [])
            self._origin = None
