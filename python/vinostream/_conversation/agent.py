"""A voice assistant: live recognition, a chat with tools, and a voice."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._speech.pipeline import ASRPipeline
from .._text.llm import ChatPipeline
from .._text.prompts import system_text
from .._text.tokenizer import to_utf8
from .._text.tools import Toolbox
from .._voice.pipeline import Text2SpeechPipeline
from .events import VoiceEvent

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_LONGEST_REPLY = 300  # tokens, or a minute and a half of speech


class VoiceAgent:
    """Takes the microphone's sound through `feed`, and gives events, the reply's sound among them, to `for` or `async
    for`. When the user interrupts, the history keeps what `played` says was heard.

    A turn that seems finished ends after `end_of_turn_pause`, and any after `max_turn_pause`.
    `language` is the user's, and `voice_options` go to the voice. Further keywords go to the text model.
    Closing it or dropping it ends it; the pipelines stay open.
    """

    def __init__(
        self,
        asr: ASRPipeline,
        llm: ChatPipeline,
        tts: Text2SpeechPipeline,
        system: str | None = None,
        tools: Sequence[Callable[..., Any]] | None = None,
        end_of_turn_pause: float = 0.5,
        *,
        sample_rate: int = 16000,
        language: str | None = None,
        voice_options: Mapping[str, Any] | None = None,
        max_history_tokens: int | None = 2048,
        max_tool_rounds: int = 8,
        max_turn_pause: float = 2.0,
        holding_phrase: str | None = "One moment.",
        tool_timeout: float | None = 30,
        **options: Any,
    ) -> None:
        from .reply import UNTHINKING, ReplyOptions  # these import asyncio, which is slow
        from .runner import Runner
        from .spoken_turn import ToolOptions

        for name, given, kind in (
            ("asr", asr, ASRPipeline),
            ("llm", llm, ChatPipeline),
            ("tts", tts, Text2SpeechPipeline),
        ):
            if not isinstance(given, kind):
                wanted = "LLMPipeline" if kind is ChatPipeline else kind.__name__
                raise TypeError(f"{name} must be an instance of {wanted}, not {type(given).__name__}")
        for name, limit in ("max_history_tokens", max_history_tokens), ("max_tool_rounds", max_tool_rounds):
            if limit is not None and limit < 1:
                raise ValueError(f"{name} must be at least 1, not {limit}")
        if not all(map(callable, tools or ())):
            raise TypeError("an agent runs its tools, so each must be a function")
        if tool_timeout is not None and not tool_timeout > 0:
            raise ValueError(f"tool_timeout must be above 0 or None, not {tool_timeout}")
        if not isinstance(holding_phrase, str | None):
            raise TypeError(f"holding_phrase must be a str or None, not {type(holding_phrase).__name__}")
        system_text(system)
        toolbox = Toolbox(tools or ())
        options = {"max_new_tokens": _LONGEST_REPLY, **UNTHINKING, **options}
        if tools:
            options["tools"] = toolbox.definitions
        llm._resolve_config(None, options)
        tts._resolve_config(None, voice_options or {})

        self.sample_rate = sample_rate
        """Of the sound that is fed. The voice has its own, in each `Speech`."""
        chosen: dict[str, Any] = {"language": language} if language else {}
        self._runner = Runner(llm, tts, ToolOptions(toolbox, max_tool_rounds, holding_phrase, tool_timeout))
        conversation = self._runner.conversation
        conversation.options = ReplyOptions(system, options, dict(voice_options or {}))
        conversation.budget.max_tokens = max_history_tokens
        self._live = asr.live(sample_rate, **conversation.live_options(end_of_turn_pause, max_turn_pause), **chosen)
        self._runner.start(self._live)
        self._close = weakref.finalize(self, self._runner.close)

    @property
    def history(self) -> list[dict[str, Any]]:
        """A copy of the messages that the text model sees. A reply is cut when it is interrupted."""
        return self._runner.call(lambda: copy.deepcopy(self._runner.conversation.messages()))

    def feed(self, pcm: bytes | bytearray | memoryview | ArrayLike) -> None:
        """Takes a chunk of any size, from any thread: bytes of mono little-endian 16-bit samples, or an array."""
        self._runner.require_own_process()
        self._live.feed(pcm)

    def send(self, text: str) -> None:
        """A turn in writing. It interrupts, as speech does."""
        if not to_utf8(text).strip():
            raise ValueError("the text of a turn is empty")
        self._runner.call(lambda: self._runner.send(text))

    def played(self, seconds: float) -> None:
        """Says how much has sounded of the reply whose "reply_started" was read last.

        Call it as the sound plays. A last call after "interrupted" corrects the cut.
        """
        if not seconds >= 0:
            raise ValueError(f"seconds must be 0 or more, not {seconds}")
        self._runner.require_own_process()
        self._runner.played(self._runner.events.playback, float(seconds))

    def talk(
        self, microphone: int | str | None = None, speakers: int | str | None = None, *, cancel_echo: bool = True
    ) -> Generator[VoiceEvent, None, None]:
        """Runs on the sound devices, given by number or by part of a name, for as long as its events are iterated over.

        It then closes the agent. With headphones there is no echo to cancel.
        """
        from .devices import SoundDevices

        self._runner.require_own_process()
        with self, SoundDevices(microphone, speakers, self.sample_rate, cancel_echo) as devices:
            yield from devices.run(self._runner, self.feed)

    def finish(self) -> None:
        """Says that no more sound comes, which ends the turn. The events end after its reply."""
        self._runner.require_own_process()
        self._live.finish()

    def close(self) -> None:
        """Ends at once. A reply that is playing is cut, as by an interruption."""
        self._close()

    def __enter__(self) -> VoiceAgent:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> VoiceAgent:
        return self

    def __next__(self) -> VoiceEvent:
        self._runner.require_own_process()
        return next(self._runner.events)

    def __aiter__(self) -> VoiceAgent:
        return self

    async def __anext__(self) -> VoiceEvent:
        self._runner.require_own_process()
        return await anext(self._runner.events)
