"""One run of the text model and the voice."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from .._core import Error, GenerationStatus
from .._streaming.slow_work import offload
from .._voice.text_feed import TextFeed
from .history import Message

if TYPE_CHECKING:
    from .._streaming.results import GenerationResult
    from .._text.llm import ChatPipeline
    from .._voice.pipeline import Text2SpeechPipeline
    from .._voice.speech import Speech

UNTHINKING: Mapping[str, Any] = {"parse_reasoning": True, "chat_template_kwargs": {"enable_thinking": False}}
"""A listener would wait in silence while the model thinks, and must never hear the thoughts."""


@dataclass(frozen=True)
class ReplyOptions:
    system: str | None = None
    text: Mapping[str, Any] = field(default_factory=dict)
    """The text model's options, with the tools."""
    voice: Mapping[str, Any] | None = None
    """The voice's options, or None for a reply in writing."""
    script: str | None = None
    """Exactly what to say, in place of what the text model would."""
    may_repeat_calls: bool = False

    def with_text(self, **options: Any) -> ReplyOptions:
        return replace(self, text={**self.text, **options})


class Reply:
    """Both models start at once and run ahead of the reader. Until it is read, a reply has no effect."""

    def __init__(
        self, llm: ChatPipeline | None, tts: Text2SpeechPipeline | None, messages: list[Message], options: ReplyOptions
    ) -> None:
        self.messages, self.options = messages, options
        self._pieces: asyncio.Queue[str | Speech | None] = asyncio.Queue()
        if tts is None or options.voice is None:
            self._task = _start(self._write(llm, self._pieces.put_nowait))
        else:
            self._task = _start(self._speak(llm, tts, options.voice))
        self._task.add_done_callback(lambda _: self._pieces.put_nowait(None))

    async def __aiter__(self) -> AsyncIterator[str | Speech]:
        while (piece := await self._pieces.get()) is not None:
            yield piece

    async def result(self) -> GenerationResult | None:
        """None for a script."""
        return await self._task

    def cancel(self) -> None:
        self._task.cancel()

    async def _write(self, llm: ChatPipeline | None, write: Callable[[str], None]) -> GenerationResult | None:
        if self.options.script is not None:
            write(self.options.script)
            return None
        assert llm is not None
        with await offload(llm.stream, self.messages, **self.options.text) as stream:
            async for piece in stream:
                write(piece)
            result = stream.result()
        if result.status is GenerationStatus.CANCEL:
            raise Error("the text model was closed during a reply")
        return result

    async def _speak(
        self, llm: ChatPipeline | None, tts: Text2SpeechPipeline, options: Mapping[str, Any]
    ) -> GenerationResult | None:
        feed = TextFeed()
        with tts.stream(feed, **options) as stream:
            writing = _start(self._write(llm, feed.write))
            writing.add_done_callback(lambda _: feed.close())
            try:
                async for speech in stream:
                    self._pieces.put_nowait(speech)
                if stream.result().status is GenerationStatus.CANCEL:
                    raise Error("the voice was closed during a reply")
                return await writing
            finally:
                writing.cancel()


def _start(work: Coroutine[Any, Any, GenerationResult | None]) -> asyncio.Task[GenerationResult | None]:
    """Its failure is not logged if nobody asks for it: a draft may never be read."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task
