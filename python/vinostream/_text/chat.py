from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING, Any

from .._core import Error, GenerationStatus
from .._streaming.batch import ending_on_error
from .._streaming.handle import Stream
from .._streaming.pipeline import Pipeline
from .._streaming.results import GenerationResult
from .._streaming.streamers import Streamer
from .config import GenerationConfig

if TYPE_CHECKING:
    from .llm import ChatPipeline


class Chat:
    """A conversation, one turn at a time.

    A turn joins the history with exactly the text that was delivered, unless it is cancelled or fails.
    """

    history: list[dict[str, Any]]
    """The messages so far. Between turns you may change them, for instance to drop old ones."""

    def __init__(self, pipeline: ChatPipeline, system: str | None = None) -> None:
        if not isinstance(system, str | None):
            raise TypeError(f"system must be a str, not {type(system).__name__}")
        self.history = [] if system is None else [{"role": "system", "content": system}]
        self._pipeline = pipeline  # its turns go to `Pipeline`'s methods, past the chat that `start_chat` sets
        self._turn = threading.Lock()
        self._last_stream: weakref.ref[Stream[str, GenerationResult]] | None = None

    def generate(
        self,
        input: str,
        generation_config: GenerationConfig | None = None,
        streamer: Streamer | None = None,
        **options: Any,
    ) -> GenerationResult:
        with ending_on_error(streamer):
            messages = self._open_turn(input, options)
        reply = None
        try:
            reply = Pipeline._generate(self._pipeline, messages, generation_config, streamer, False, options)
        finally:
            self._close_turn(messages, reply)
        assert isinstance(reply, GenerationResult)
        return reply

    def stream(
        self, input: str, generation_config: GenerationConfig | None = None, **options: Any
    ) -> Stream[str, GenerationResult]:
        """The turn is open until the stream is read to its end, stopped, cancelled or dropped."""
        messages = self._open_turn(input, options)
        try:
            stream = Pipeline._stream(self._pipeline, messages, generation_config, options)
        except BaseException:
            self._close_turn(messages, None)
            raise
        stream._on_end.append(lambda reply: self._close_turn(messages, reply))
        self._last_stream = weakref.ref(stream)
        return stream

    def keep(self, text: str) -> None:
        """Cuts the last reply to `text`, the start of it that the listener really got. An open stream is stopped."""
        if self._last_stream and (stream := self._last_stream()):
            stream.stop()
        self._acquire()
        try:
            if not self.history or self.history[-1]["role"] != "assistant":
                raise ValueError("the chat has no reply to keep a part of")
            if not self.history[-1]["content"].startswith(text):
                raise ValueError(f"the text to keep is not the start of the last reply: {text!r}")
            self.history = [*self.history[:-1], {"role": "assistant", "content": text}]
        finally:
            self._turn.release()

    def _acquire(self) -> None:
        if not self._turn.acquire(blocking=False):
            raise Error("the chat's last turn is still open: read it to its end, or stop or cancel it")

    def _open_turn(self, text: object, options: dict[str, Any]) -> list[dict[str, Any]]:
        """Takes the options that belong to the message out of `options`."""
        if not isinstance(text, str):
            raise ValueError(f"a turn of a chat is one str, not a {type(text).__name__}")
        of_input = {name: options.pop(name) for name in self._pipeline._input_options if name in options}
        message = self._pipeline._user_message(text, **of_input)
        self._acquire()
        return [*self.history, message]

    def _close_turn(self, messages: list[dict[str, Any]], reply: Any) -> None:
        if reply is not None and reply.status is not GenerationStatus.CANCEL:
            self.history = [*messages, {"role": "assistant", "content": reply.text}]
        self._turn.release()
