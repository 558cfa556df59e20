from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Sequence
from typing import Any, cast

from .. import _core
from .._streaming.results import GenerationResult, ToolCall
from .._streaming.stream import Stream
from .._streaming.streamers import Streamer, ending_on_error, one_streamer_each
from .chat_turn import BlockingTurn, OneRound, StreamedTurn, ToolStream
from .config import GenerationConfig
from .messages import for_history, to_call
from .pipeline import TextPipeline
from .prompts import system_text
from .tokenizer import to_utf8
from .tools import Tool, Toolbox


class Chat:
    """A conversation, one turn at a time.

    A turn joins the history with exactly the text that was delivered, unless it is cancelled or fails. The tools that
    are functions run on the caller's thread. After `max_tool_rounds` replies with calls, the model must use words.
    """

    def __init__(
        self,
        pipeline: TextPipeline,
        system: str | None = None,
        tools: Sequence[Tool] | None = None,
        max_tool_rounds: int = 8,
    ) -> None:
        if not isinstance(max_tool_rounds, int) or max_tool_rounds < 1:
            raise ValueError(f"max_tool_rounds must be at least 1, not {max_tool_rounds!r}")
        self._pipeline, self._max_tool_rounds = pipeline, max_tool_rounds
        self._options = {"tools": tools} if tools else {}
        pipeline._resolve_config(None, self._options)
        self._core = cast(_core.LLMPipeline, pipeline._core).chat(system_text(system))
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
            config = self._config_to_run_tools(generation_config, options)

        def first(streamer: object) -> GenerationResult:
            reply: GenerationResult = self._pipeline._generate(
                self._core, input, generation_config, streamer, False, options
            )
            return reply

        return self._run(config, first, streamer) if config else first(streamer)

    def stream(
        self, input: str, generation_config: GenerationConfig | None = None, **options: Any
    ) -> Stream[str, GenerationResult]:
        """The turn is open until the stream is read to its end, stopped, cancelled or dropped."""
        options = self._begin_turn(input, options)
        config = self._config_to_run_tools(generation_config, options)
        stream = self._pipeline._stream(self._core, input, generation_config, options)
        if config:
            core, convert = self._core, self._pipeline._result_converter(config)
            turn = StreamedTurn(core, config, self._max_tool_rounds)
            turn.open(stream, lambda later: Stream(core.resume_stream(later._to_core()), lambda piece: piece, convert))
            stream = ToolStream(turn)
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
        with ending_on_error(streamer):
            self._send_edits()
            config = self._pipeline._resolve_config(generation_config, self._options | options)
        return self._run(config, lambda streamer: self._resume(config, streamer), streamer)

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

    def _config_to_run_tools(self, config: Any, options: dict[str, Any]) -> GenerationConfig | None:
        """None if there is no function to run."""
        tools = options.get("tools", getattr(config or self._pipeline._config, "tools", None))
        if not tools or not Toolbox(tools).functions:
            return None
        return self._pipeline._resolve_config(config, self._pipeline._split_options(options)[0])

    def _resume(self, config: GenerationConfig, streamer: Any) -> GenerationResult:
        reply = self._core.resume(config._to_core(), streamer and self._pipeline._core_streamer(streamer))
        return self._pipeline._result_converter(config)(reply)

    def _run(
        self, config: GenerationConfig, first: Callable[[Any], GenerationResult], given: object
    ) -> GenerationResult:
        def generate(later: GenerationConfig | None) -> GenerationResult:
            feed = streamer and OneRound(streamer)
            return first(feed) if later is None else self._resume(later, feed)

        with ending_on_error(given):
            (streamer,) = one_streamer_each(given, 1, self._pipeline._function_streamer)
            result = BlockingTurn(self._core, config, self._max_tool_rounds).run(generate)
        if streamer:
            streamer.end()
        return result

    def _settled(self) -> list[dict[str, Any]]:
        return [for_history(message) for message in self._core.history()]

    def _send_edits(self) -> None:
        if self._origin is not None and (history := self.history) != self._origin:
            self._core.set_history(self._pipeline._messages(history) if history else [])
            self._origin = None
