"""The thread of a `VoiceAgent`: it leads the conversation, runs the tools and follows the playback."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from .._core import Error
from .._streaming.results import ToolCall
from .._text.tool_loop import run_tool_loop
from .conversation import Conversation, Observer, Response
from .events import EventQueue, Playback, VoiceEvent
from .history import Item

if TYPE_CHECKING:
    from .._speech.live import LiveEvent, LiveTranscriber
    from .._text.llm import ChatPipeline
    from .._text.tools import Toolbox
    from .._voice.pipeline import Text2SpeechPipeline
    from .._voice.speech import Speech

Result = TypeVar("Result")


class Runner(Observer):
    def __init__(
        self, live: LiveTranscriber, llm: ChatPipeline, tts: Text2SpeechPipeline, tools: Toolbox, max_tool_rounds: int
    ) -> None:
        self.conversation = Conversation(llm, tts, self)
        self.events = EventQueue()
        self._knows_position = False
        """Until the player reports, audio counts as heard once it is read."""
        self._live, self._tools, self._max_tool_rounds = live, tools, max_tool_rounds
        self._playback: Playback | None = None
        self._running_tools: set[asyncio.Task[None]] = set()
        self._is_replying = self.is_closed = False
        self._idle = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="vinostream-agent", daemon=True)
        self._calling = threading.RLock()  # the garbage collector may close the agent while it is held
        self._has_stopped = False

    def start(self) -> None:
        self._main = self._loop.create_task(self._converse())
        self._thread.start()

    def call(self, function: Callable[[], Result]) -> Result:
        """Runs it on the agent's thread, or here if that has ended."""
        outcome: concurrent.futures.Future[Result] = concurrent.futures.Future()

        def run() -> None:
            try:
                outcome.set_result(function())
            except Exception as error:
                outcome.set_exception(error)

        with self._calling:
            if self._has_stopped:
                return function()
            self._loop.call_soon_threadsafe(run)
        return outcome.result()

    def close(self) -> None:
        def end() -> None:
            self._interrupt()
            self._shut()
            self._main.cancel()

        if threading.current_thread() is not self._thread:
            self.call(end)
            self._thread.join()
        elif not self._has_stopped:  # the garbage collector, in the middle of anything
            self._loop.call_soon(end)

    def send(self, text: str) -> None:
        if self.is_closed:
            raise Error("the agent is closed")
        self._interrupt()
        self.conversation.items.append(Item("user", text))
        self.conversation.answer()

    def played(self, playback: Playback, seconds: float) -> None:
        """Any thread may call it."""
        playback.played, self._knows_position = seconds, True
        if playback.is_cut:
            self.call(lambda: self._cut(playback))

    def speech_started(self, item: Item, event: LiveEvent) -> None:
        self._interrupt()
        self.events.put(VoiceEvent("speech_started"))

    def transcribed(self, item: Item, new_text: str, tentative: str) -> None:
        if item.said or tentative:
            self.events.put(VoiceEvent("caption", item.said + tentative))

    def committed(self, item: Item) -> None:
        if item.said:
            self.events.put(VoiceEvent("turn", item.said))
        else:
            self.conversation.items.remove(item)

    def response_started(self, response: Response) -> None:
        if not self._is_replying:
            self._is_replying, self._playback = True, Playback()
            self.events.put(VoiceEvent("reply_started"), self._playback)

    def item_started(self, response: Response, item: Item) -> None:
        if item.is_spoken and self._playback:
            self._playback.items.append(item)

    def said(self, response: Response, item: Item, piece: str | Speech) -> None:
        assert not isinstance(piece, str)
        self.events.put(VoiceEvent("audio", piece.text, piece), self._playback)

    def response_ended(self, response: Response) -> None:
        results = [Item("tool", "The tool is still running.", call=item.call) for item in response.items if item.call]
        self.conversation.items += results  # so that the history is whole if the user speaks meanwhile
        if response.details is not None:
            response.details.set_result(results)
        elif results:
            task = asyncio.ensure_future(run_tool_loop(_SpokenTurn(self, results), self._max_tool_rounds))
            self._running_tools.add(task)
            task.add_done_callback(self._running_tools.discard)
            task.add_done_callback(lambda _: self._idle.set())
        if results or response.status == "cancelled":
            return
        self._is_replying = False
        self._idle.set()
        self.events.put(response.error or VoiceEvent("reply_ended", self._reply_text()), self._playback)

    def _interrupt(self) -> None:
        if (playback := self._playback) is None or playback.is_cut:
            return
        was_replying, self._is_replying = self._is_replying, False
        self.conversation.interrupt()
        playback.is_cut = True
        if self._cut(playback) or was_replying:
            self.events.withdraw(playback)
            self.events.put(VoiceEvent("interrupted", self._reply_text()), playback)

    def _cut(self, playback: Playback) -> bool:
        """Cuts its items at the listener's position, and says whether a word is lost."""
        seconds, is_lost = min(playback.played, playback.read) if self._knows_position else playback.read, False
        for item in playback.items:
            is_lost |= self.conversation.cut(item, seconds)
            seconds -= item.seconds
        return is_lost

    def _reply_text(self) -> str:
        return " ".join(item.text.strip() for item in self._playback.items if item.text) if self._playback else ""

    def _run(self) -> None:
        self._loop.run_until_complete(asyncio.wait([self._main]))
        with self._calling:
            self._loop.run_until_complete(asyncio.sleep(0))  # the calls that were on their way
            self._has_stopped = True
        if tasks := asyncio.all_tasks(self._loop):
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()

    async def _converse(self) -> None:
        try:
            self.conversation.prefill()
            async for event in self._live:
                self.conversation.hear(event)
            while self._is_replying or self._running_tools:
                self._idle.clear()
                await self._idle.wait()
        except Exception as error:
            self.events.put(error)
        finally:
            self._shut()

    def _shut(self) -> None:
        self.is_closed = True
        self._live.close()
        self.conversation.close()
        for task in self._running_tools:
            task.cancel()
        self.events.end()


class _SpokenTurn:
    """A reply that has made calls, and those that follow their results."""

    def __init__(self, runner: Runner, results: list[Item]) -> None:
        self._runner, self._results, self._playback = runner, results, runner._playback

    async def reply(self, tool_choice: str | None) -> list[ToolCall]:
        if tool_choice is not None:
            conversation, ended = self._runner.conversation, asyncio.get_running_loop().create_future()
            conversation.respond(Response(conversation.options.with_text(tool_choice=tool_choice), details=ended))
            self._results = await asyncio.shield(ended)
        return [result.call for result in self._results if result.call]

    async def answer(self, calls: Sequence[ToolCall]) -> bool:
        runner = self._runner
        for call, result in zip(calls, self._results, strict=True):
            runner.events.put(VoiceEvent("tool_call", tool_call=call))
            result.said = await asyncio.to_thread(runner._tools.run, call)
        if self._playback is runner._playback and not runner._is_replying:  # interrupted, and nothing answered since
            runner.conversation.answer()
            return False
        return self._playback is runner._playback
