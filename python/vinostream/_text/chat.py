from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from .._streaming.results import GenerationResult
from .._streaming.stream import Stream
from .._streaming.streamers import Streamer, ending_on_error
from .config import GenerationConfig
from .prompts import system_text
from .tokenizer import to_utf8

if TYPE_CHECKING:
    from .llm import ChatPipeline


class Chat:
    """A conversation, one turn at a time.

    A turn joins the history with exactly the text that was delivered, unless it is cancelled or fails.
    """

    def __init__(self, pipeline: ChatPipeline, system: str | None = None) -> None:
        self._pipeline = pipeline
        self._core = pipeline._core.chat(system_text(system))
        # The list that the caller may change, and what C++ held when it was made.
        self._history: list[dict[str, Any]] = []
        self._origin: list[dict[str, Any]] | None = None

    @property
    def history(self) -> list[dict[str, Any]]:
        """The messages so far. Between turns you may change them, for instance to drop old ones."""
        if (settled := self._core.history()) != self._origin:
            self._origin, self._history = settled, copy.deepcopy(settled)
        return self._history

    @history.setter
    def history(self, messages: list[dict[str, Any]]) -> None:
        self._origin, self._history = self._core.history(), messages

    def generate(
        self,
        input: str,
        generation_config: GenerationConfig | None = None,
        streamer: Streamer | None = None,
        **options: Any,
    ) -> GenerationResult:
        with ending_on_error(streamer):
            self._begin_turn(input)
        reply: GenerationResult = self._pipeline._generate(
            self._core, input, generation_config, streamer, False, options
        )
        return reply

    def stream(
        self, input: str, generation_config: GenerationConfig | None = None, **options: Any
    ) -> Stream[str, GenerationResult]:
        """The turn is open until the stream is read to its end, stopped, cancelled or dropped."""
        self._begin_turn(input)
        return self._pipeline._stream(self._core, input, generation_config, options)

    def keep(self, text: str) -> None:
        """Cuts the reply of the last turn to `text`, the start of it that the listener really got.

        An open stream is stopped first, and a turn that was cancelled or dropped joins the history after all.
        """
        self._send_edits()
        self._core.keep(to_utf8(text))

    def _begin_turn(self, text: object) -> None:
        if not isinstance(text, str):
            raise ValueError(f"a turn of a chat is one str, not a {type(text).__name__}")
        self._send_edits()

    def _send_edits(self) -> None:
        if self._origin is not None and (history := self.history) != self._origin:
            self._core.set_history(self._pipeline._messages(history) if history else [])
            self._origin = None
