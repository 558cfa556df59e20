"""The thread of a `VoiceAgent`: it leads the conversation, runs the tools and follows the playback."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from .._core import Error
from .._text.tool_loop import run_tool_loop
from .conversation import Conversation, Observer, Response
from .events import EventQueue, VoiceEvent
from .history import Item
from .playback import Playback
from .spoken_turn import SpokenTurn, ToolOptions

if TYPE_CHECKING:
    from .._speech.live import LiveEvent, LiveTranscriber
    from .._streaming.results import ToolCall
    from .._text.llm import ChatPipeline
    from .._voice.pipeline import Text2SpeechPipeline
    from .._voice.speech import Speech

Result = TypeVar("Result")


class Runner(Observer):
    stops_at_once = True

    def __init__(self, llm: ChatPipeline, tts: Text2SpeechPipeline, tools: ToolOptions) -> None:
        self.conversation, self.events, self.tools = Conversation(llm, tts, self), EventQueue(), tools
        self.is_replying = self.is_closed = False
        self.started: list[ToolCall] = []
        """The calls that are on a thread."""
        self._playback = Playback(is_cut=True)
        self._knows_position = False
        self._stopped: Literal["replying", "playing"] | None = None
        """What the voice was doing when a sound stopped it, until it is known what the sound is."""
        self._has_announced_turn = self._is_finishing = False
        self._tool_turns: set[asyncio.Task[Any]] = set()
        self._process = os.getpid()
        self._idle = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="vinostream-agent", daemon=True)
        self._calling = threading.RLock()  # the garbage collector may close the agent while it is held
        self._has_stopped = False

    def start(self, live: LiveTranscriber) -> None:
        self._live, self._loop = live, asyncio.new_event_loop()
        self._main = self._loop.create_task(self._converse())
        self._thread.start()

    def require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise Error("an agent cannot be used after fork(), because its threads stay in the parent")

    def call(self, function: Callable[[], Result]) -> Result:
        """Runs it on the agent's thread, or here if that has ended."""
        self.require_own_process()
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

        if os.getpid() != self._process:
            return
        if threading.current_thread() is not self._thread:
            self.call(end)
            self._thread.join()
        elif not self._has_stopped:  # the garbage collector, in the middle of anything
            self._loop.call_soon(end)

    def send(self, text: str) -> None:
        if self.is_closed:
            raise Error("the agent is closed")
        self.conversation.yield_floor()
        if not self._interrupt():
            self.conversation.calls.hear_request(text)
        self.conversation.items.append(Item("user", text))
        self.conversation.answer()

    def played(self, playback: Playback, seconds: float) -> None:
        """Any thread may call it."""
        playback.played, self._knows_position = playback.start + seconds, True
        if playback.is_cut:
            self.call(lambda: playback.is_cut and self._cut(playback))

    def is_free(self) -> bool:
        is_taken = self.conversation.turn or self.conversation.response
        return not is_taken and (self.is_replying or self._playback.is_over() or self._is_finishing)

    def follow_up(self, turn: SpokenTurn) -> None:
        self._start_tool_turn(turn.reply("none"))

    def positions(self, onset: LiveEvent) -> list[tuple[Item, float]]:
        return [] if self._playback.is_cut and self._stopped is None else self._playback.positions()

    def overlap_started(self) -> None:
        was_replying = self.is_replying
        self._stopped = ("replying" if was_replying else "playing") if self._stop_voice() else None
        self.events.put(VoiceEvent("speech_started"))
        self._has_announced_turn = True

    def overlap_passed(self) -> None:
        stopped, self._stopped, self._has_announced_turn = self._stopped, None, False
        if stopped is None:
            return
        self._playback.is_cut = False
        self._playback, rest = self._playback.resumed()
        self.is_replying = stopped == "replying"
        self.events.put(VoiceEvent("resumed"))
        self.events.put(VoiceEvent("reply_started"), self._playback)  # so that the player counts from here
        for piece in rest:
            self.events.put(VoiceEvent("audio", piece.text, piece), self._playback)
        if not self.is_replying:
            self.events.put(VoiceEvent("reply_ended", self._playback.text), self._playback)

    def speech_started(self, item: Item, event: LiveEvent) -> None:
        self._interrupt()
        if not self._has_announced_turn:
            self.events.put(VoiceEvent("speech_started"))
        self._has_announced_turn = False

    def transcribed(self, item: Item, new_text: str, tentative: str) -> None:
        if item.said or tentative:
            self.events.put(VoiceEvent("caption", item.said + tentative))

    def committed(self, item: Item) -> None:
        if item.said:
            self.events.put(VoiceEvent("turn", item.said))
        else:
            self.conversation.items.remove(item)

    def response_started(self, response: Response) -> None:
        if not self.is_replying:
            self.is_replying, self._playback = True, Playback(played=0 if self._knows_position else None)
            self.events.put(VoiceEvent("reply_started"), self._playback)

    def item_started(self, response: Response, item: Item) -> None:
        if item.is_spoken:
            self._playback.items.append(item)

    def said(self, response: Response, item: Item, piece: str | Speech) -> None:
        assert not isinstance(piece, str)
        self._playback.pieces.append(piece)
        self.events.put(VoiceEvent("audio", piece.text, piece), self._playback)

    def response_ended(self, response: Response) -> None:
        calls = [item.call for item in response.items if item.call]
        if response.details is not None:
            response.details.set_result(calls)
        elif calls:
            self._start_tool_turn(run_tool_loop(SpokenTurn(self, calls), self.tools.max_rounds))
        if not calls and response.status != "cancelled" and response.options.script is None:
            self._end_reply(response.error)

    def _end_reply(self, error: Exception | None = None) -> None:
        self.is_replying = False
        self._idle.set()
        self.events.put(error or VoiceEvent("reply_ended", self._playback.text), self._playback)

    def _start_tool_turn(self, turn: Coroutine[Any, Any, object]) -> None:
        def on_end(task: asyncio.Task[Any]) -> None:
            self._tool_turns.discard(task)
            if self.is_replying and not (self._tool_turns or self.conversation.response or self.is_closed):
                self._end_reply()  # its last call was one too many, or another reply has told the result
            self._idle.set()

        self._tool_turns.add(task := asyncio.ensure_future(turn))
        task.add_done_callback(on_end)

    def _interrupt(self) -> bool:
        self._stopped = None
        self.conversation.interrupt()
        return self._stop_voice()

    def _stop_voice(self) -> bool:
        """Says whether that cuts a reply short."""
        if (playback := self._playback).is_cut:
            return False
        was_replying, self.is_replying, playback.is_cut = self.is_replying, False, True
        if is_short := self._cut(playback) or was_replying:
            self.events.withdraw(playback)
            self.events.put(VoiceEvent("interrupted", playback.text), playback)
        return is_short

    def _cut(self, playback: Playback) -> bool:
        """Cuts its items at the listener's position, and says whether a word is lost."""
        return any([self.conversation.cut(item, seconds) for item, seconds in playback.positions()])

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
            self._is_finishing = True
            while self.is_replying or self._tool_turns:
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
        for task in self._tool_turns:
            task.cancel()
        never_run = [call for call in self.conversation.calls.running if call not in self.started]
        self.conversation.items = [item for item in self.conversation.items if item.call not in never_run]
        self.events.end()
